"""What one drill showed, and whether the promise held."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from walpost_drill.checker import Verdict
from walpost_lab.table import markdown_table

_EXAMPLES = 5


@dataclass(frozen=True)
class Result:
    """One drill of one relay."""

    drill: str
    relay: str
    exactly_once: bool
    seed: int
    postgres_version: int
    faults: int
    writes: dict[str, int]  # Events by outcome, as the application saw it.
    verdict: Verdict
    stops: int
    bulk_passes: int
    landed: dict[str, int]  # Aimed faults, by the phase of the bulk pass that they met.
    recovery_seconds: list[float]
    failings: list[str]
    log: str

    @property
    def broken(self) -> list[str]:
        """Each way in which the promise was broken."""
        kinds = ["lost", "phantom", "reordered", *(["duplicated"] if self.exactly_once else [])]
        wrong: dict[str, list[str]] = asdict(self.verdict)
        return self.failings + [
            f"{len(wrong[kind])} {kind}, such as {', '.join(wrong[kind][:_EXAMPLES])}"
            for kind in kinds
            if wrong[kind]
        ]

    def to_json(self) -> dict[str, object]:
        """With a count in place of each list of ids."""
        members = asdict(self)
        counts = {kind: len(ids) for kind, ids in members.pop("verdict").items()}
        del members["failings"]
        return members | counts | {"broken": self.broken, "ok": not self.broken}


def table(results: Sequence[Result]) -> str:
    """One row for each drill."""
    headings = ["Drill", "Faults", "Committed", "Lost", "Phantom", "Duplicated", "Reordered"]
    headings += ["Destroyed", "Recovery s (worst)", "Promise"]
    return markdown_table(headings, [_row(result) for result in results])


def _row(result: Result) -> list[str]:
    counts = [result.faults, result.writes["committed"], *map(len, asdict(result.verdict).values())]
    times = result.recovery_seconds
    return [
        result.drill,
        *(f"{count:,}" for count in counts),
        f"{statistics.median(times):.2f} ({max(times):.2f})" if times else "",
        "BROKEN" if result.broken else "kept",
    ]
