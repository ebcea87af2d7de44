"""What the steps of one seed work with, and the registry of the steps."""

import itertools
import random
from collections.abc import Callable
from dataclasses import dataclass

from walpost_drill.schema_change.application import Application
from walpost_drill.schema_change.ledger import Lineage
from walpost_drill.schema_change.operators import Operator
from walpost_drill.schema_change.risks import Cause
from walpost_drill.schema_change.scenario import (
    OTHER_SCHEMA,
    SCHEMA,
    Publication,
    Scenario,
    is_captured,
)
from walpost_drill.schema_change.tables import OUTBOX_COLUMNS, PLAIN_COLUMNS, Partition, Table
from walpost_drill.schema_change.topic import Topic
from walpost_lab.roles import PUBLICATION


class World:
    """Only `rng` and the earlier steps decide what a step does, never the relay."""

    def __init__(
        self,
        scenario: Scenario,
        rng: random.Random,
        app: Application,
        topic: Topic,
        operator: Operator,
        relay_role: str,
    ) -> None:
        self.scenario, self.rng, self.app = scenario, rng, app
        self.topic, self.operator, self.relay_role = topic, operator, relay_role
        self.risks = operator.risks
        self.strays: list[str] = []  # Uncaptured tables that a step may drop at any time.
        self.detached: list[str] = []  # Those that it may drop once the relay has caught up.
        self.listed: list[str] = []  # Uncaptured tables in a FOR TABLE publication.
        self.owner_changed = False
        self._numbers = itertools.count(1)

        app.administer(f"CREATE SCHEMA {SCHEMA}", f"CREATE SCHEMA {OTHER_SCHEMA}")
        # No step singles it out, so a change of it shows how far any relay has come.
        self.beacon = self.create_table(f"{SCHEMA}.beacon")
        self.create_table(f"{SCHEMA}.first")
        self.create_table(self.new_name("wanted"))
        self.parted = self.create_table(f"{SCHEMA}.parted", partitioned=True)
        if not scenario.polls:
            self.create_publication()

    @property
    def tables(self) -> list[Table]:
        """Those that steps administer."""
        return [table for table in self.app.tables if table is not self.beacon]

    @property
    def lists_tables(self) -> bool:
        return self.scenario.publication is Publication.TABLES

    def number(self) -> int:
        return next(self._numbers)

    def new_name(self, kind: str, schema: str = SCHEMA) -> str:
        return f"{schema}.{kind}_{self.number()}"

    def create_table(self, name: str, *, partitioned: bool = False) -> Table:
        """A captured one, which the caller has yet to add to a FOR TABLE publication."""
        table = Table(name, self.number(), Lineage(), published=not self.scenario.polls)
        columns = PLAIN_COLUMNS
        if self.scenario.outboxes:
            columns = OUTBOX_COLUMNS.format(key=self.app.router_column)
        sql = f"CREATE TABLE {name} ({columns}, PRIMARY KEY (id))"
        if partitioned:
            table.key = ("id", "bucket")
            sql = f"""CREATE TABLE {name} ({columns}, bucket integer NOT NULL,
                      PRIMARY KEY (id, bucket)) PARTITION BY LIST (bucket)"""
        self.app.administer(sql)
        self.grant_polling(name)
        for _ in range(2 if partitioned else 0):
            self.create_partition(table)
        self.name_table(table, name)
        self.app.tables.append(table)
        return table

    def grant_polling(self, name: str) -> None:
        if self.scenario.polls:
            self.app.administer(f"GRANT UPDATE (published_at) ON {name} TO {self.relay_role}")

    def new_partition(self, table: Table) -> Partition:
        assert table.lineage
        partition = Partition(self.new_name("part"), self.number())
        self.operator.lineages[partition.name] = table.lineage
        return partition

    def create_partition(self, table: Table) -> Partition:
        partition = self.new_partition(table)
        table.partitions.append(partition)
        sql = f"CREATE TABLE {partition.name} PARTITION OF {table.name}"
        self.app.administer(f"{sql} FOR VALUES IN ({partition.bucket})")
        return partition

    def create_like(self, table: Table, name: str) -> Table:
        """An uncaptured table with the same columns."""
        self.app.administer(f"CREATE TABLE {name} (LIKE {table.name} INCLUDING ALL)")
        return table.like(name, self.number())

    def name_table(self, table: Table, name: str) -> None:
        assert table.lineage
        table.name = name
        table.lineage.names.add(name)
        self.operator.lineages[name] = table.lineage
        if is_captured(name):
            table.lineage.captured_names.append(name)
        self._note_standing_risks(table)

    def create_publication(self) -> None:
        targets = {
            Publication.TABLES: ", ".join([*(t.only for t in self.app.tables), *self.listed]),
            Publication.ALL_TABLES: "",
            Publication.IN_SCHEMA: SCHEMA,
        }
        kind = self.scenario.publication
        self.app.administer(f"""CREATE PUBLICATION {PUBLICATION} {kind.value} {targets[kind]}
            WITH (publish_via_partition_root = {self.scenario.via_root})""")

    def alter_publication(self, action: str) -> None:
        self.app.administer(f"ALTER PUBLICATION {PUBLICATION} {action}")

    def catch_up(self) -> None:
        """Lets the relay run until it has seen the database as it is now."""
        self.app.note("wait for the relay to catch up")
        beacon = self.app.insert(self.beacon)
        # Other databases write WAL too, so only a place before a later commit is sure to be passed.
        with self.app.transaction():
            self.app.insert(self.beacon)
            lsn = self.app.insert_lsn()
        self.operator.catch_up(beacon, lsn)
        self.owner_changed = False
        self.strays += self.detached
        self.detached = []
        for table in self.app.tables:
            table.seen, table.columns_changed, table.key_moved = True, False, False
            table.had_other_identity = table.identity != "DEFAULT"
            for partition in table.partitions:
                partition.seen = True
            self._note_standing_risks(table)

    def catch_up_after_a_gap(self) -> None:
        """Nothing shows that a table was out of the publication, once it has been dropped."""
        if Cause.GAP in self.risks:
            self.catch_up()

    def note_key_risk(self, table: Table) -> None:
        assert table.lineage
        table.had_other_identity |= table.identity != "DEFAULT"
        outside = table.identity == "INDEX" and table.key != (table.alt,)
        if outside or (table.key_moved and table.had_other_identity):
            self.risks.add(Cause.KEY, table.lineage.names)

    def _note_standing_risks(self, table: Table) -> None:
        self.note_key_risk(table)
        if not is_captured(table.name) and not self.scenario.outboxes:
            self.risks.add(Cause.RENAMED, [table.name])


Action = Callable[[World, Table], None]
Condition = Callable[[World, Table], object]


@dataclass(frozen=True)
class Step:
    act: Action
    fits: Condition
    weight: float
    atomic: bool  # It can share a transaction with writes.

    @property
    def name(self) -> str:
        return self.act.__name__


def step(
    act: Action, fits: Condition = lambda *_: True, *, weight: float = 1, atomic: bool = True
) -> Step:
    return Step(act, fits, weight, atomic)


def is_ordinary(_: World, table: Table) -> bool:
    return not table.partitions


def on_the_slot(world: World, _: Table) -> bool:
    return not world.scenario.polls
