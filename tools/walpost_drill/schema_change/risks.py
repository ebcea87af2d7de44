"""The steps that are not routine, and so may rightly hold or stop a relay."""

import enum
import re
from collections.abc import Collection


class Cause(enum.Enum):
    RENAMED = "a table's new name is not captured"
    PARTITION = "a table may have been a partition"
    DETACHED = "a poller may not mark the rows of a detached partition"
    KEY = "the key is not in the WAL"
    ROUTER = "the router's column was renamed"
    TOPIC = "the topic's size limit"
    GAP = "a gap"
    OTHER = "another cause"


class Risks:
    """Those since the relay last caught up."""

    def __init__(self) -> None:
        self._tables: dict[Cause, list[Collection[str] | None]] = {}

    def add(self, cause: Cause, names: Collection[str] | None = None) -> None:
        """With `names`, it explains only a halt that is about one of them. They may yet grow."""
        self._tables.setdefault(cause, []).append(names)

    def __contains__(self, cause: Cause) -> bool:
        return cause in self._tables

    def explain(self, cause: Cause, words: str) -> bool:
        named = tables_in(words)
        return any(names is None or named & {*names} for names in self._tables.get(cause, []))

    def clear(self) -> None:
        """A poller may find a partition detached only after it has caught up with the parent."""
        self._tables = {c: names for c, names in self._tables.items() if c is Cause.DETACHED}


def tables_in(words: str) -> set[str]:
    return set(re.findall(r"\b(?:app|other)\.\w+", words))
