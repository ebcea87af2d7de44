"""Judges what a consumer saw against what the application committed."""

import uuid
from collections.abc import Iterable


def event_id(number: int) -> str:
    """Events are numbered in commit order, and an event's id is its number."""
    return str(uuid.UUID(int=number))


def event_number(record) -> int:
    return int(record.header("id").replace("-", ""), 16)


class Audit:
    """Takes deliveries in the order that they have on their partitions."""

    def __init__(self):
        self.seen: set[int] = set()
        self.duplicates = 0
        self.reordered: list[int] = []
        self._newest: dict[bytes, int] = {}

    def add(self, key: bytes, number: int) -> None:
        if number in self.seen:
            self.duplicates += 1
            return
        self.seen.add(number)
        if number < self._newest.get(key, 0):
            self.reordered.append(number)
        else:
            self._newest[key] = number

    def faults(self, committed: set[int], optional: set[int]) -> dict[str, str]:
        """How the promise was broken, if it was. `optional` events may arrive or not."""
        kinds = {
            "lost": committed - optional - self.seen,
            "phantom": self.seen - committed - optional,
            "reordered": self.reordered,
        }
        return {kind: _summary(numbers) for kind, numbers in kinds.items() if numbers}


def _summary(numbers: Iterable[int]) -> str:
    ordered = sorted(numbers)
    return f"{len(ordered)}, from event {ordered[0]} to {ordered[-1]}"
