"""What the application wrote, as the database itself returned it. No relay has a say in it."""

import enum
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

Row = Mapping[str, object]


class Duty(enum.Enum):
    """Whether a change has to arrive."""

    MUST = "committed to a captured table"
    NEVER = "rolled back, or written to another table"
    WHILE_IN_TABLE = "only a snapshot or a poll can send it, so it is due if its row stays"
    EXCUSED = "its row was gone before a snapshot or a poll had to see it"


@dataclass(eq=False)
class Lineage:
    """One captured table, through all its renames and swaps."""

    names: set[str] = field(default_factory=set)
    captured_names: list[str] = field(default_factory=list)  # The latest is last.
    chosen_keys: set[tuple[str, ...]] = field(default_factory=set)  # By message.key.columns.


@dataclass(frozen=True)
class Image:
    """A row and the columns of its key, at one time."""

    key_columns: tuple[str, ...]
    row: Row


@dataclass(eq=False)
class Change:
    """One insert, update or delete."""

    stamp: int  # Unique, and a value of the row. A delete has minus the id of its row.
    op: str  # "c", "u" or "d".
    table: str  # The name that the statement used.
    image: Image  # The new row, or the old one of a delete.
    duty: Duty
    lineage: Lineage | None = None  # None if the table was not a captured one.
    step: str = ""
    # The name that the stream has to send it under. If None, any of the lineage's will do.
    sent_as: str | None = None
    identity: tuple[str, ...] | None = None  # The replica identity's columns; None for FULL.
    router_column: str = ""  # What an outbox's column for the key was called.
    # What a snapshot may have seen of this row since, in a captured table.
    later_images: list[tuple[Lineage, Image]] = field(default_factory=list)
    # An outbox's record does not say whether a snapshot sent it, and those have no commit order.
    maybe_in_snapshot: bool = False
    end_lsn: int = 0  # At or after the end of its commit.


class Ledger:
    def __init__(self) -> None:
        self.changes: dict[int, Change] = {}  # By stamp, in commit order.
        self._unsettled: list[Change] = []
        self._snapshot_running = False
        self._gap_announced = False
        self._backlog_is_lost = False

    def add(self, change: Change) -> None:
        self.changes[change.stamp] = change
        self._unsettled.append(change)
        change.maybe_in_snapshot = self._snapshot_running
        if self._backlog_is_lost:
            self.lose_backlog()

    def note_image(self, stamp: int, lineage: Lineage, image: Image) -> None:
        later = self.changes[stamp].later_images
        if not later or later[-1] != (lineage, image):
            later.append((lineage, image))

    def lose_backlog(self) -> None:
        """The slot can no longer be read, up to the snapshot that replaces it."""
        self._backlog_is_lost = True
        for change in self._unsettled:
            if change.duty is Duty.MUST:
                change.duty = Duty.WHILE_IN_TABLE

    def note_gap(self) -> None:
        """The relay has stopped at a gap, and has been asked for a snapshot."""
        self._gap_announced = self._snapshot_running = True
        for change in self.changes.values():
            change.maybe_in_snapshot = True

    def awaited(self, in_tables: Collection[int]) -> set[int]:
        """The stamps since the last `settle` that have to arrive, given the rows that exist."""
        return {
            change.stamp
            for change in self._unsettled
            if change.duty is Duty.MUST
            or (change.duty is Duty.WHILE_IN_TABLE and change.stamp in in_tables)
        }

    def unsettled(self, arrived: Collection[int]) -> Iterator[Change]:
        """The captured changes since the last `settle` that have not arrived, oldest first."""
        return (c for c in self._unsettled if c.duty is not Duty.NEVER and c.stamp not in arrived)

    def settle(self, in_tables: Collection[int], *, polled: bool) -> None:
        """The relay has caught up. What it cannot send is excused only if it has said so."""
        for change in self._unsettled:
            if change.duty is Duty.WHILE_IN_TABLE:
                excused = change.stamp not in in_tables and (polled or self._gap_announced)
                change.duty = Duty.EXCUSED if excused else Duty.MUST
        self._unsettled = []
        self._snapshot_running = self._gap_announced = self._backlog_is_lost = False

    @property
    def snapshot_running(self) -> bool:
        return self._snapshot_running
