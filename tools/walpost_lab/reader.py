"""Reads a topic back, exactly as it is on the broker."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Mapping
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

# A lone broker that is fenced, as after a freeze, answers that there are no brokers. librdkafka
# 2.10 and later then forgets it, and now and then never goes back to the bootstrap list. So a
# client that has heard nothing for this long, and gets no answer when it asks, is replaced.
PATIENCE_SECONDS = 5
_ANSWER_SECONDS = 2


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
        self._settings = {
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
        self._consumer = Consumer(self._settings)
        self._silent_seconds = 0.0
        # Both by partition. Empty until the topic exists.
        self._next_offsets: dict[int, int] = {}
        self._end_offsets: dict[int, int] = {}

    def poll(self, timeout: float = 0.05) -> list[Record]:
        """The next records, which may be none. Rides out a broker that is down."""
        if not self._next_offsets and not (self._ask(self._find_partitions) and self._next_offsets):
            time.sleep(timeout)
            return []
        records = []
        for message in self._consumer.consume(10_000, timeout):
            error = message.error()
            if error is None:
                records.append(record := _to_record(message))
                self._next_offsets[record.partition] = record.offset + 1
            elif error.code() == KafkaError._PARTITION_EOF:
                self._end_offsets[message.partition() or 0] = message.offset() or 0
        if records:
            self._silent_seconds = 0
        else:
            self._note_silence(timeout)
        return records

    def to_end(self, timeout: float = 120) -> Iterator[Record]:
        """The records not yet returned, up to the topic's present end at least."""
        ends: dict[int, int] = {}

        def find_ends() -> None:
            if not self._next_offsets:
                self._find_partitions()
            for number in self._next_offsets.keys() - ends.keys():
                partition = TopicPartition(self.topic, number)
                ends[number] = self._consumer.get_watermark_offsets(partition, _ANSWER_SECONDS)[1]

        wait_until(lambda: self._ask(find_ends), f"the end of {self.topic}", timeout)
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

    def _ask(self, question: Callable[[], None]) -> bool:
        """Whether the broker answered."""
        try:
            question()
        except KafkaException:
            self._note_silence(_ANSWER_SECONDS)
            return False
        return True

    def _note_silence(self, seconds: float) -> None:
        self._silent_seconds += seconds
        if self._silent_seconds < PATIENCE_SECONDS:
            return
        self._silent_seconds = 0
        try:
            self._consumer.list_topics(self.topic, _ANSWER_SECONDS)
        except KafkaException:
            self._consumer.close()
            self._consumer = Consumer(self._settings)
            self._assign()

    def _find_partitions(self) -> None:
        metadata = self._consumer.list_topics(self.topic, _ANSWER_SECONDS).topics[self.topic]
        self._next_offsets = dict.fromkeys(sorted(metadata.partitions), OFFSET_BEGINNING)
        self._assign()

    def _assign(self) -> None:
        self._consumer.assign(
            [TopicPartition(self.topic, *place) for place in self._next_offsets.items()]
        )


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
