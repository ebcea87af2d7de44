"""Judges what a consumer saw against the ledger. It knows no relay."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from walpost_drill.schema_change.ledger import Change, Duty, Image, Lineage, Row

TOMBSTONE = "tombstone"
SNAPSHOT = "r"


@dataclass(frozen=True)
class Received:
    """One record."""

    place: object  # Its partition. Only records of one place have an order.
    stamp: int
    key: Row
    row: Row | None
    op: str | None = None  # An outbox's records tell neither this nor their table.
    table: str | None = None


@dataclass(frozen=True)
class Verdict:
    """The stamps of the changes that went wrong, by kind."""

    lost: list[int] = field(default_factory=list)
    phantom: list[int] = field(default_factory=list)
    reordered: list[int] = field(default_factory=list)
    wrong_key: list[int] = field(default_factory=list)
    wrong_value: list[int] = field(default_factory=list)  # Or operation, or table.
    duplicated: list[int] = field(default_factory=list)  # Once for each repeat.


def check(changes: Mapping[int, Change], records: Sequence[Received]) -> Verdict:
    """`changes` are by stamp and in commit order, and each place's records are in log order."""
    verdict = Verdict()
    genuine = []
    for record in records:
        change = changes.get(record.stamp)
        if change is None:
            # A delete that names no row of ours has an invented key.
            deletes = record.op in ("d", TOMBSTONE)
            (verdict.wrong_key if deletes else verdict.phantom).append(record.stamp)
        elif not (forms := _allowed_forms(change, record)):
            verdict.phantom.append(record.stamp)
        else:
            if not any(_has_key(record, *form) for form in forms):
                verdict.wrong_key.append(record.stamp)
            if record.op != TOMBSTONE:
                genuine.append(record)
                if not any(_has_values(record, change, *form) for form in forms):
                    verdict.wrong_value.append(record.stamp)
    arrived = {record.stamp for record in genuine}
    verdict.lost.extend(s for s, c in changes.items() if c.duty is Duty.MUST and s not in arrived)
    streamed = Counter(r.stamp for r in genuine if _is_streamed(r, changes[r.stamp]))
    verdict.duplicated.extend(stamp for stamp, n in streamed.items() for _ in range(n - 1))
    verdict.reordered.extend(_reordered(changes, genuine))
    return verdict


def _allowed_forms(change: Change, record: Received) -> list[tuple[Lineage, Image]]:
    """None if the change must not be sent in this way."""
    written = []
    if change.lineage and change.duty is not Duty.NEVER:
        written.append((change.lineage, change.image))
    return written + change.later_images if record.op == SNAPSHOT else written


def _has_key(record: Received, lineage: Lineage, image: Image) -> bool:
    return any(
        record.key == {column: image.row.get(column) for column in columns}
        for columns in (image.key_columns, *lineage.chosen_keys)
    )


def _has_values(record: Received, change: Change, lineage: Lineage, image: Image) -> bool:
    if record.op is None:
        return record.row == image.row
    names = [change.sent_as] if change.sent_as and record.op != SNAPSHOT else lineage.captured_names
    if record.table not in names or record.op not in (change.op, SNAPSHOT):
        return False
    # The WAL has only the replica identity's columns of a deleted row.
    columns = change.identity if change.op == "d" else None
    if columns is None:
        return record.row == image.row
    return all((record.row or {}).get(column) == image.row[column] for column in columns)


def _is_streamed(record: Received, change: Change) -> bool:
    return not change.maybe_in_snapshot if record.op is None else record.op != SNAPSHOT


def _reordered(changes: Mapping[int, Change], records: Sequence[Received]) -> Iterable[int]:
    rank = {stamp: number for number, stamp in enumerate(changes)}
    by_key: dict[tuple[object, str], list[Received]] = defaultdict(list)
    for record in records:
        by_key[record.place, repr(sorted(record.key.items()))].append(record)
    for history in by_key.values():
        streamed = [r.stamp for r in history if _is_streamed(r, changes[r.stamp])]
        latest = -1
        for stamp in dict.fromkeys(streamed):
            if rank[stamp] < latest:
                yield stamp
            latest = max(latest, rank[stamp])
        # A snapshot may overtake the stream, but must not leave a consumer with an old row.
        newest, last = max(history, key=lambda record: rank[record.stamp]), history[-1]
        if last.stamp != newest.stamp and SNAPSHOT in (last.op, newest.op):
            yield last.stamp
