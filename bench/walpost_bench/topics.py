"""Counts records at the broker cheaply during a run, and reads every one of them afterwards."""

import contextlib
import time
from collections.abc import Iterator
from typing import Self

from confluent_kafka import (
    OFFSET_END,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)
from confluent_kafka.cimpl import NewTopic

from walpost_bench.events import Events
from walpost_lab import Kafka, LabError, wait_until
from walpost_lab.kafka import PARTITIONS
from walpost_lab.reader import client_settings

_PATIENCE_SECONDS = 1800


class Tally:
    """Checks that each record is the exact image of a row, and that no row comes twice."""

    def __init__(self, events: Events, rows: int, *, ordered: bool) -> None:
        """With `ordered`, the row numbers on each partition must rise."""
        self.count = 0
        self._events = events
        self._seen = bytearray(rows)
        self._ordered = ordered
        self._latest: dict[tuple[str | None, int | None], int] = {}

    def add(self, record: Message) -> int:
        """Returns the record's row number, or raises LabError."""
        n = self._events.number_of(record)
        if n is None or not 0 <= n < len(self._seen):
            content = (record.key(), record.headers(), (record.value() or b"")[:500])
            raise LabError(f"{record.topic()} holds a record that no row explains: {content}")
        if self._seen[n]:
            raise LabError(f"row {n} arrived twice")
        partition = (record.topic(), record.partition())
        if self._ordered and n < self._latest.get(partition, -1):
            raise LabError(f"row {n} arrived after row {self._latest[partition]}")
        self._latest[partition] = n
        self._seen[n] = True
        self.count += 1
        return n


class Topics:
    """One run's view of the events' topics: only what is committed to them after it is entered."""

    def __init__(self, kafka: Kafka, events: Events) -> None:
        self._kafka = kafka
        self._names = events.topics
        self._partitions = PARTITIONS if len(self._names) == 1 else 1
        self._consumer = self._new_consumer(tell_of_ends=False)

    def __enter__(self) -> Self:
        if self._names[0] not in self._kafka.topics():
            admin = self._kafka.admin()
            topics = [NewTopic(name, self._partitions) for name in self._names]
            for creation in admin.create_topics(topics, request_timeout=120).values():
                creation.result()
        self._start = wait_until(self._ends, "the topics to have leaders", 120)
        return self

    def __exit__(self, *_: object) -> None:
        self._consumer.close()
        # Making a thousand topics takes longer than a run, so those serve all of their workload.
        if len(self._names) == 1:
            self._kafka.delete_topics(*self._names)

    def count(self) -> int:
        """One request to the broker. Transaction markers count too: there are few of them."""
        ends = wait_until(self._ends, "the end offsets")
        return sum(end.offset for end in ends) - sum(start.offset for start in self._start)

    def follow(self) -> Consumer:
        """A consumer of this run's records."""
        self._consumer.assign(self._start)
        return self._consumer

    def records(self) -> Iterator[Message]:
        """Every record of this run that has been committed by now."""
        unread: set[tuple[object, object]] = {(s.topic, s.partition) for s in self._start}
        with contextlib.closing(self._new_consumer(tell_of_ends=True)) as consumer:
            consumer.assign(self._start)
            deadline = time.monotonic() + _PATIENCE_SECONDS
            while unread:
                for record in consumer.consume(2000, 0.05):
                    if (error := record.error()) is None:
                        yield record
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unread.discard((record.topic(), record.partition()))
                if time.monotonic() > deadline:
                    raise LabError(f"could not read {len(unread)} partitions to their ends")

    def _new_consumer(self, *, tell_of_ends: bool) -> Consumer:
        settings = {
            "group.id": "walpost-bench",
            "enable.auto.commit": False,
            "enable.partition.eof": tell_of_ends,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 100,
            "fetch.queue.backoff.ms": 10,
        }
        return Consumer(client_settings(self._kafka.bootstrap) | settings)

    def _ends(self) -> list[TopicPartition] | None:
        wanted = [
            TopicPartition(name, partition, OFFSET_END)
            for name in self._names
            for partition in range(self._partitions)
        ]
        try:
            ends: list[TopicPartition] = self._consumer.offsets_for_times(wanted, 10)
        except KafkaException:
            return None
        return ends if all(end.offset >= 0 for end in ends) else None
