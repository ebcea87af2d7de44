"""The tables' owner: runs statements, and notes each write in the ledger."""

import contextlib
import itertools
import json
import random
from collections.abc import Callable, Iterator
from typing import Any

from psycopg.rows import TupleRow

from walpost_drill.schema_change.ledger import Change, Duty, Image, Ledger, Row
from walpost_drill.schema_change.scenario import Scenario, is_captured
from walpost_drill.schema_change.tables import ALT_OFFSET, Table
from walpost_lab import Database

_KEYS_PER_OUTBOX = 3
# A statement that waits longer than this for the relay's locks counts as harm to the database.
_SESSION = "SET statement_timeout = '60s'; SET deadlock_timeout = '10s'"
FILLER_PREFIX = "filler"
_FILLER_PER_MIB = 2048

Guard = Callable[[], contextlib.AbstractContextManager[object]]


class Application:
    def __init__(
        self,
        database: Database,
        scenario: Scenario,
        rng: random.Random,
        stack: contextlib.ExitStack,
    ) -> None:
        self.ledger = Ledger()
        self.script: list[str] = []  # All that was run, as SQL with comments.
        self.tables: list[Table] = []  # The captured ones.
        self.step = "setup"
        self.router_column = "aggregateid"
        self.guard: Guard = contextlib.nullcontext  # Is around each statement that needs locks.
        self._scenario, self._rng = scenario, rng
        self._stamps = itertools.count(1)
        self._connection, self._spare = (stack.enter_context(database.connect()) for _ in range(2))
        for connection in (self._connection, self._spare):
            connection.execute(_SESSION.encode())
        self._uncommitted: list[Change] | None = None
        self._altered = False

    def note(self, comment: str) -> None:
        self.script.append("-- " + " ".join(comment.split()))

    def query(self, sql: str) -> list[TupleRow]:
        return self._connection.execute(sql.encode()).fetchall()

    def administer(self, *statements: str) -> None:
        """Runs them in the open transaction, or else each in its own. Update the `Table` first."""
        for statement in statements:
            with self.guard():
                self._run(statement)
        self._altered = True
        if self._uncommitted is None:
            self._note_images()

    @contextlib.contextmanager
    def transaction(self, ending: str = "COMMIT") -> Iterator[None]:
        """Joins the open transaction, if there is one."""
        if self._uncommitted is not None:
            yield
            return
        changes: list[Change] = []
        self._uncommitted = changes
        self._run("BEGIN")
        yield
        self._run(ending)
        self._uncommitted = None
        end_lsn = self.insert_lsn()
        for change in changes:
            change.end_lsn = end_lsn
            change.duty = change.duty if ending == "COMMIT" else Duty.NEVER
            self.ledger.add(change)
        if self._altered:
            self._note_images()

    @contextlib.contextmanager
    def other_session(self) -> Iterator[None]:
        """Leaves the open transaction waiting, while the block works in a second session."""
        waiting, self._uncommitted = self._uncommitted, None
        self._connection, self._spare = self._spare, self._connection
        self.note("in another session:")
        yield
        self.note("back in the first session:")
        self._connection, self._spare = self._spare, self._connection
        self._uncommitted = waiting

    def insert_lsn(self) -> int:
        return int(self.query("SELECT pg_current_wal_insert_lsn() - '0/0'")[0][0])

    def fill_wal(self, size_mib: int) -> None:
        """With logical messages, which any publication carries and which change no table."""
        if size_mib:
            self._run(
                f"""SELECT count(pg_logical_emit_message(true, '{FILLER_PREFIX}', repeat('x', 450)))
                FROM generate_series(1, {size_mib * _FILLER_PER_MIB})"""
            )

    def write(self, table: Table, count: int = 2) -> None:
        """Inserts a row, and then inserts, updates or deletes at random."""
        with self.transaction():
            self.insert(table)
            writes: list[Callable[[Table], object]] = [self.insert, self.update, self.delete]
            for _ in range(count - 1):
                self._rng.choice(writes)(table)

    def roll_back(self, table: Table) -> None:
        rows = dict(table.rows)
        with self.transaction("ROLLBACK"):
            self.insert(table)
        table.rows = rows

    def insert(self, table: Table, bucket: int | None = None) -> int:
        """Returns the row's id."""
        stamp = next(self._stamps)
        values = {"id": str(stamp), table.alt: str(stamp + ALT_OFFSET)} | self._values(table, stamp)
        if bucket is None and table.partitions:
            bucket = self._rng.choice(table.partitions).bucket
        if "bucket" in table.key:
            values["bucket"] = str(bucket := bucket or 0)
        table.rows[stamp] = bucket or 0
        columns, literals = ", ".join(values), ", ".join(values.values())
        sql = f"INSERT INTO {table.name} AS t ({columns}) VALUES ({literals})"
        self._change(table, "c", stamp, sql)
        return stamp

    def update(self, table: Table) -> None:
        if self._scenario.outboxes or not table.rows:
            self.insert(table)
            return
        stamp = next(self._stamps)
        values = ", ".join(
            f"{name} = {value}" for name, value in self._values(table, stamp).items()
        )
        row = self._rng.choice(list(table.rows)[-5:])
        self._change(table, "u", stamp, f"UPDATE {table.only} t SET {values} WHERE id = {row}")

    def delete(self, table: Table) -> None:
        """Deletes one of the latest rows, which may be of this very transaction."""
        if not table.rows:
            return
        row = self._rng.choice(list(table.rows)[-5:])
        del table.rows[row]
        sql = f"DELETE FROM {table.only} t WHERE id = {row}"
        if self._scenario.polls:
            with self.guard():
                self._run(f"{sql} AND published_at IS NOT NULL")
        elif self._scenario.outboxes:
            self._run(sql)
        else:
            self._change(table, "d", -row, sql)

    def stamps_in_tables(self) -> set[int]:
        column = "id" if self._scenario.outboxes else "stamp"
        sql = " UNION ALL ".join(f"SELECT {column} FROM {table.only}" for table in self.tables)
        return {stamp for (stamp,) in self.query(sql)}

    def _run(self, sql: str, suffix: str = "") -> Any:
        self.script.append(f"{' '.join(sql.split())};")
        return self._connection.execute(f"{sql}{suffix}".encode(), prepare=False)

    def _values(self, table: Table, stamp: int) -> dict[str, str]:
        rng = self._rng
        values = {"body": f"'body {stamp}'"}
        if self._scenario.outboxes:
            values |= {
                "aggregatetype": "'thing'",
                self.router_column: f"'key-{table.number}-{rng.randrange(_KEYS_PER_OUTBOX)}'",
                "type": f"'Type{rng.randrange(9)}'",
                "payload": f"'{json.dumps({'stamp': stamp, 'n': rng.randrange(1000)})}'",
            }
        else:
            values["stamp"] = str(stamp)
        for column in table.columns:
            null = not column.not_null and rng.random() < 0.3
            values[column.name] = "NULL" if null else column.literal(rng)
        return values

    def _change(self, table: Table, op: str, stamp: int, sql: str) -> None:
        with self.transaction():
            (row,) = self._run(sql, " RETURNING to_jsonb(t)").fetchone()
            duty = Duty.MUST if table.published else Duty.WHILE_IN_TABLE
            # The stream names a partition, or else goes on naming its root as before a rename.
            own_name = is_captured(table.name) and not table.partitions
            change = Change(
                stamp,
                op,
                table.name,
                self._image(table, row),
                duty if table.lineage else Duty.NEVER,
                table.lineage,
                step=self.step,
                sent_as=table.name if own_name else None,
                identity=table.identity_columns,
                router_column=self.router_column,
            )
            assert self._uncommitted is not None
            self._uncommitted.append(change)

    def _image(self, table: Table, row: Row) -> Image:
        if not self._scenario.outboxes:
            return Image(table.key, row)
        event = {"key": row[self.router_column], "type": row["type"], "payload": row["payload"]}
        return Image(("key",), event)

    def _note_images(self) -> None:
        """A snapshot sends a plain table's rows in the form that they have by then."""
        self._altered = False
        for table in [] if self._scenario.outboxes else self.tables:
            assert table.lineage
            for (row,) in self.query(f"SELECT to_jsonb(t) FROM {table.only} t"):
                self.ledger.note_image(row["stamp"], table.lineage, Image(table.key, row))
