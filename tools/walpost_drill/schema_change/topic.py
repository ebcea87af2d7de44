"""A seed's one event topic: its administration, and all the records that it has ever held."""

import json
from collections.abc import Mapping

from confluent_kafka.admin import NewPartitions

from walpost_drill.schema_change.checker import TOMBSTONE, Received
from walpost_drill.schema_change.tables import ALT_OFFSET
from walpost_lab import Kafka, Reader, Record, wait_until

_SIZE_LIMIT = "max.message.bytes"
# Many seeds read at once, and each empty fetch costs the broker time.
_PATIENT = {"fetch.wait.max.ms": 200}


class Topic:
    def __init__(self, kafka: Kafka, name: str, *, outboxes: bool) -> None:
        self.name = name
        self.partitions = 2
        self.too_small = False
        self.arrived: set[int] = set()  # Stamps.
        self._kafka = kafka
        self._parse = _parse_event if outboxes else _parse_change
        self._incarnation = 0
        self._records: dict[tuple[int, int, int], Received] = {}
        kafka.create_topic(name, self.partitions)
        self._reader = self._new_reader()

    @property
    def records(self) -> list[Received]:
        return [self._records[place] for place in sorted(self._records)]

    def poll(self) -> None:
        """Waits a moment for more records."""
        for record in self._reader.poll():
            self._note(record)

    def read_to_end(self) -> None:
        for record in self._reader.to_end():
            self._note(record)

    def grow(self) -> None:
        self.partitions += 1
        admin = self._kafka.admin()
        admin.create_partitions([NewPartitions(self.name, self.partitions)])[self.name].result()
        wait_until(lambda: self._kafka.topics()[self.name] == self.partitions, "more partitions")
        self._read_afresh()

    def recreate(self, partitions: int) -> None:
        self.read_to_end()
        self._kafka.replace_topic(self.name, partitions)
        self.partitions = partitions
        self._incarnation += 1
        self._read_afresh()

    def configure(self, config: Mapping[str, str]) -> None:
        self._kafka.alter_topic(self.name, config)

    def limit_size(self, *, too_small: bool) -> None:
        """No record of the drill fits in 100 bytes."""
        self.too_small = too_small
        self.configure({_SIZE_LIMIT: "100" if too_small else "1000000"})

    def close(self) -> None:
        self._reader.close()

    def _new_reader(self) -> Reader:
        return Reader(self._kafka.bootstrap, self.name, settings=_PATIENT)

    def _read_afresh(self) -> None:
        self._reader.close()
        self._reader = self._new_reader()

    def _note(self, record: Record) -> None:
        received = self._parse(record, (self._incarnation, record.partition))
        self._records[self._incarnation, record.partition, record.offset] = received
        if received.op != TOMBSTONE:
            self.arrived.add(received.stamp)


def _parse_event(record: Record, place: object) -> Received:
    key = record.key and record.key.decode()
    row = {"key": key, "type": record.header("eventType"), "payload": record.json()}
    return Received(place, _number(record.header("id")), {"key": key}, row)


def _parse_change(record: Record, place: object) -> Received:
    key = json.loads(record.key or b"null") or {}
    if (event := record.json()) is None:
        return Received(place, -_row_id(key), key, None, TOMBSTONE)
    table = f"{event['source']['schema']}.{event['source']['table']}"
    if event["op"] == "d":
        before = event["before"] or {}
        return Received(place, -(_row_id(before) or _row_id(key)), key, before, "d", table)
    row = event["after"] or {}
    return Received(place, _number(row.get("stamp")), key, row, event["op"], table)


def _row_id(columns: Mapping[str, object]) -> int:
    """0 if neither unique column has a true value."""
    values = (value for name, value in columns.items() if name.startswith(("id", "alt")))
    return next(filter(None, map(_number, values)), 0) % ALT_OFFSET


def _number(value: object) -> int:
    """0, which is no change's stamp, for anything but a number."""
    return int(str(value)) if str(value).isdigit() else 0
