"""A rig for each of the three table shapes in common use, on the slot or polling."""

import json
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_END, Producer, TopicPartition

from tests.system.relay.audit import event_id
from tests.system.relay.rig import Events, Rig
from walpost_lab import outbox, wait_until
from walpost_lab.reader import client_settings

SQL = Path(__file__).parents[3] / "sql"

# The shape A has nothing to poll by.
EVERY_WAY = [
    ("A", "slot"),
    ("B", "polling"),
    ("C", "slot"),
    pytest.param("B", "slot", marks=pytest.mark.full),
    pytest.param("C", "polling", marks=pytest.mark.full),
]

_OWN_NAMES = {
    "transforms.outbox.route.by.field": "aggregate_type",
    "transforms.outbox.table.field.event.key": "event_key",
    "transforms.outbox.table.fields.additional.placement": "event_type:header:eventType",
}
_INSERT = """
INSERT INTO {table} (id, payload, created_at, {columns})
SELECT lpad(to_hex(n), 32, '0')::uuid,
       jsonb_build_object('n', n, 'padding', repeat('x', %(padding)s)),
       now() - %(age)s::interval, %(route)s, 'key-' || mod(n, %(keys)s), %(type)s {extra}
FROM generate_series(%(first)s::int, %(last)s::int) n
"""


class ShapedRig(Rig):
    def reshape(self, shape: str, source: str) -> "ShapedRig":
        self.table, self._columns, self._extra = "outbox", "aggregatetype, aggregateid, type", ""
        if shape != "A":
            self.table = "outbox_event"
            self.database.execute(outbox.POLLED_TABLE if shape == "B" else outbox.METADATA_TABLE)
        if shape == "C":
            self._columns = "aggregate_type, event_key, event_type, aggregate_id, event_version"
            self._extra = ", n, 1"
            self.config |= _OWN_NAMES
        self.config["table.include.list"] = f"public.{self.table}"
        self.read_by(source)
        return self

    def read_by(self, source: str) -> None:
        """Gives walpost what "slot" or "polling" needs, and takes away what it does not."""
        self.config["walpost.source"] = source
        self.database.execute(f"ALTER ROLE {self.role} {'NO' if self.polls else ''}REPLICATION")
        if self.polls:
            self.unpublish()
            self.allow_polling(self.table)
        else:
            self.publish(f"TABLE {self.table} WITH (publish_via_partition_root)")

    @property
    def polls(self) -> bool:
        return self.config["walpost.source"] == "polling"

    def run_scripts(self, *scripts: str) -> None:
        """Replaces the table with what these files of sql/ make."""
        self.database.execute("DROP TABLE outbox")
        for script in scripts:
            self.database.execute((SQL / script).read_text())
        if "walpost.source" in self.config:
            self.read_by(self.config["walpost.source"])

    def start(self, **options):
        relay = self.launch(**options)
        relay.wait_for_log("polling public." if self.polls else "streaming from", timeout=300)
        return relay

    def insert(
        self, connection, count=1, *, keys=10, padding=0, route=None, age="0s", type="Created"
    ) -> Events:
        numbers = self.take_numbers(count)
        values = {"first": numbers[0], "last": numbers[-1], "keys": keys, "padding": padding}
        values |= {"route": self.name if route is None else route, "age": age, "type": type}
        sql = _INSERT.format(table=self.table, columns=self._columns, extra=self._extra)
        connection.execute(sql, values)
        return Events(numbers, 0)

    def numbers(self, condition: str = "true") -> set[int]:
        """The events whose rows are in the table."""
        rows = self.database.rows(f"SELECT id FROM {self.table} WHERE {condition}")
        return {uuid.int for (uuid,) in rows}

    def row(self, events: Events, columns: str) -> tuple:
        sql = f"SELECT {columns} FROM {self.table} WHERE id = %s"
        return self.database.rows(sql, [events.id])[0]

    def wait_until_done(self) -> None:
        """Waits until the relay has noted that all rows so far are sent."""
        if self.polls:
            wait_until(lambda: not self.numbers("published_at IS NULL"), "all rows to be marked")
        else:
            self.wait_for_acknowledgement()

    def deliver(self) -> None:
        """Runs a relay until it is done."""
        relay = self.start()
        self.wait_until_done()
        self.stop(relay)

    def commit_unseen(self, count=1, **shape) -> Events:
        """Commits rows that the relay is or will be done with, and that their topic lacks.

        On the slot they are inserted for another topic and then changed, which is no event.
        """
        route = self._columns.partition(",")[0]
        change = "published_at = now()" if self.polls else f"{route} = '{self.name}'"
        with self.database.connect(autocommit=False) as connection:
            elsewhere = None if self.polls else f"{self.name}-elsewhere"
            events = self.insert(connection, count, route=elsewhere, **shape)
            sql = f"UPDATE {self.table} SET {change} WHERE id >= %s"
            connection.execute(sql, [event_id(events.numbers[0])])
        return events

    def report(self, command: str, *arguments: str, code: int = 0) -> dict:
        done = self.command(command, "--json", *arguments)
        assert done.returncode == code
        return json.loads(done.stdout)

    def produce(self, record, **changes) -> None:
        """Writes a copy of `record` to its partition."""
        fields = {"key": record.key, "value": record.value, "headers": list(record.headers)}
        producer = Producer(client_settings(self.bootstrap))
        producer.produce(record.topic, partition=record.partition, **(fields | changes))
        assert producer.flush(60) == 0

    def expire_records(self) -> None:
        """Moves each partition's start to its end, as retention does."""
        admin = self.kafka.admin()
        partitions = range(self.kafka.topics()[self.topic])
        ends = [TopicPartition(self.topic, n, OFFSET_END) for n in partitions]
        for deletion in admin.delete_records(ends).values():
            deletion.result()


def nonzero(counts: dict) -> dict:
    return {name: count for name, count in counts.items() if count}
