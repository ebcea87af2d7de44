"""The generator's picture of the tables: enough to write to them and to choose a valid step."""

import random
from dataclasses import dataclass, field

from walpost_drill.schema_change.ledger import Lineage

# A row's second unique column is its id plus this, so a key of either tells the row.
ALT_OFFSET = 1_000_000

PLAIN_COLUMNS = "id integer NOT NULL, alt integer NOT NULL, stamp integer NOT NULL, body text"
OUTBOX_COLUMNS = """id integer NOT NULL, alt integer NOT NULL, aggregatetype text NOT NULL,
  {key} text NOT NULL, type text NOT NULL, payload jsonb NOT NULL, body text,
  created_at timestamptz NOT NULL DEFAULT clock_timestamp(), published_at timestamptz"""


@dataclass
class Column:
    """A column that the config does not name. Its values look alike in to_jsonb and in a record."""

    name: str
    kind: str  # "number", "boolean", "text" or "enum".
    own_type: str | None = None  # The enum or domain that was made for it.
    labels: list[str] = field(default_factory=list)
    not_null: bool = False

    def literal(self, rng: random.Random) -> str:
        """Never NULL."""
        if self.kind == "enum":
            return f"'{rng.choice(self.labels)}'"
        if self.kind == "boolean":
            return rng.choice(["true", "false"])
        number = rng.randrange(1, 1000)
        return str(number) if self.kind == "number" else f"'text {number}'"


@dataclass
class Partition:
    name: str
    bucket: int
    seen: bool = False  # The relay has caught up since it was made.


@dataclass(eq=False)
class Table:
    name: str
    number: int
    lineage: Lineage | None = None  # None if it is not captured.
    columns: list[Column] = field(default_factory=list)
    partitions: list[Partition] = field(default_factory=list)  # Empty unless it is partitioned.
    alt: str = "alt"
    key: tuple[str, ...] = ("id",)
    identity: str = "DEFAULT"  # Or "FULL", or "INDEX" for the unique index `identity_index` on alt.
    identity_index: str = ""
    published: bool = True
    indexes: list[str] = field(default_factory=list)
    checks: list[str] = field(default_factory=list)
    rows: dict[int, int] = field(default_factory=dict)  # A plain table's ids, and their buckets.

    # What has happened since the relay last caught up.
    seen: bool = False
    columns_changed: bool = False
    key_moved: bool = False
    had_other_identity: bool = False

    @property
    def schema(self) -> str:
        return self.name.partition(".")[0]

    @property
    def only(self) -> str:
        """Its name for a statement that must reach its partitions, but no child that inherits."""
        return self.name if self.partitions else f"ONLY {self.name}"

    @property
    def identity_columns(self) -> tuple[str, ...] | None:
        return {"DEFAULT": self.key, "INDEX": (self.alt,), "FULL": None}[self.identity]

    def like(self, name: str, number: int) -> "Table":
        """What CREATE TABLE ... (LIKE ... INCLUDING ALL) makes."""
        return Table(name, number, columns=self.columns, alt=self.alt, key=self.key)


def unqualified(name: str) -> str:
    return name.partition(".")[2]
