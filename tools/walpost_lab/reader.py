"""Reads a topic back, exactly as it is on the broker."""

import json
import logging
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self, cast

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

from walpost_lab.waiting import wait_until

Header = tuple[str, bytes | None]

# librdkafka reports every lost connection, and the lab loses them on purpose.
_QUIET = logging.getLogger("walpost_lab.librdkafka")
_QUIET.disabled = True


def client_settings(bootstrap: str) -> dict[str, Any]:
    """Settings for a client that creates no topics by asking about them, and reconnects quickly."""
    return {
        "bootstrap.servers": bootstrap,
        "allow.auto.create.topics": False,
        "reconnect.backoff.max.ms": 250,
        "logger": _QUIET,
    }


@dataclass(frozen=True, slots=True)
class Record:
    topic: str
    partition: int
    offset: int
    key: bytes | None
    value: bytes | None
    headers: tuple[Header, ...]
    timestamp_ms: int

    def header(self, name: str) -> str | None:
        """The text of the last header of this name."""
        value = dict(self.headers).get(name)
        return None if value is None else value.decode()

    def json(self) -> Any:
        return None if self.value is None else json.loads(self.value)


class Reader:
    """Follows one topic from its beginning. The topic need not exist yet.

    Records of one partition come in their order. One thread may use it at a time.
    """

    def __init__(
        self,
        bootstrap: str,
        topic: str,
        *,
        read_committed: bool = True,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.topic = topic
        self._partitions: list[int] = []
        self._consumer = Consumer(
            {
                **client_settings(bootstrap),
                "group.id": "walpost-lab",
                "enable.auto.commit": False,
                "auto.offset.reset": "earliest",
                "enable.partition.eof": True,
                "isolation.level": "read_committed" if read_committed else "read_uncommitted",
                "fetch.wait.max.ms": 50,
                "fetch.queue.backoff.ms": 10,
                "fetch.error.backoff.ms": 50,
                **(settings or {}),
            }
        )
        self._end_offsets: dict[int, int] = {}

    def poll(self, timeout: float = 0.05) -> list[Record]:
        """The next records, which may be none. Rides out a broker that is down."""
        if not self._partitions:
            try:
                self._assign(timeout=1)
            except KafkaException:
                return []
        if not self._partitions:
            time.sleep(timeout)
            return []
        records = []
        for message in self._consumer.consume(10_000, timeout):
            error = message.error()
            if error is None:
                records.append(_to_record(message))
            elif error.code() == KafkaError._PARTITION_EOF:
                self._end_offsets[message.partition() or 0] = message.offset() or 0
        return records

    def to_end(self, timeout: float = 120) -> Iterator[Record]:
        """The records not yet returned, up to the topic's present end at least."""
        if not self._partitions:
            self._assign(timeout)
        ends = {partition: self._end_of(partition, timeout) for partition in self._partitions}
        deadline = time.monotonic() + timeout
        while any(self._end_offsets.get(partition, 0) < end for partition, end in ends.items()):
            if records := self.poll(0.02):
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                raise TimeoutError(f"waited {timeout:g} s for the rest of {self.topic}")
            yield from records

    def close(self) -> None:
        self._consumer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _assign(self, timeout: float) -> None:
        metadata = self._consumer.list_topics(self.topic, timeout).topics[self.topic]
        self._partitions = sorted(metadata.partitions)
        self._consumer.assign(
            [TopicPartition(self.topic, number, OFFSET_BEGINNING) for number in self._partitions]
        )

    def _end_of(self, partition: int, timeout: float) -> int:
        def offsets() -> tuple[int, int] | None:
            try:
                return self._consumer.get_watermark_offsets(
                    TopicPartition(self.topic, partition), 5
                )
            except KafkaException:
                return None  # The partition has no leader just now.

        return wait_until(offsets, f"the end of {self.topic}", timeout)[1]


def _to_record(message: Message) -> Record:
    return Record(
        topic=message.topic() or "",
        partition=message.partition() or 0,
        offset=message.offset() or 0,
        key=message.key(),
        value=message.value(),
        headers=tuple(cast(list[Header], message.headers() or [])),
        timestamp_ms=message.timestamp()[1],
    )
