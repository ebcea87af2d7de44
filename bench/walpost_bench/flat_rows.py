"""What one huge row costs, and whether the memory comes back."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from walpost_bench.drain import peak_memory
from walpost_bench.flat_rig import outbox_config, own_database, percent_of_core, rss_mib
from walpost_bench.results import IDLE, RSS_AFTER, Sample
from walpost_bench.rig import Rig
from walpost_lab import Database, LabError, Relay, outbox
from walpost_lab.reader import Reader

_LIMIT_BYTES = "104000000"  # Within the broker's socket.request.max.bytes.
_LARGE_RECORDS = {"producer.override.max.request.size": _LIMIT_BYTES}
_GIVE_BACK_SECONDS = 6
_SMALL_MIB = 32


@contextmanager
def _relay_of_one_row(
    rig: Rig, payload: str, config: Mapping[str, str]
) -> Iterator[tuple[Relay, Database]]:
    """`payload` is SQL. An ordinary row follows it."""
    with own_database(rig) as database:
        database.execute(outbox.DEBEZIUM_TABLE)
        rig.kafka.create_topic(f"{database.name}.events", 1, {"max.message.bytes": _LIMIT_BYTES})
        with Relay(outbox_config(database) | dict(config), rig.kafka.bootstrap) as relay:
            relay.wait_for_log("streaming from")
            for value in (payload, "'{}'"):
                row = f"gen_random_uuid(), '{database.name}', 'key', 'Created', {value}"
                database.execute(f"INSERT INTO outbox VALUES ({row})")
            yield relay, database


def _values(rig: Rig, topic: str) -> list[bytes]:
    settings = {"receive.message.max.bytes": 2 * int(_LIMIT_BYTES)}
    with Reader(rig.kafka.bootstrap, topic, settings=settings) as reader:
        return [record.value or b"" for record in reader.to_end()]


def _memory_afterwards(relay: Relay, database: Database) -> Sample:
    lsn = database.current_lsn()
    relay.wait_until(lambda: database.confirmed_lsn(database.name) >= lsn, "the rows to pass", 300)
    deadline = time.monotonic() + _GIVE_BACK_SECONDS
    while rss_mib(relay) > _SMALL_MIB and time.monotonic() < deadline:
        time.sleep(0.1)
    return {RSS_AFTER: rss_mib(relay)} | peak_memory(relay)


def _text_payload(size_bytes: int) -> str:
    return f"jsonb_build_object('text', repeat('0123456789', {size_bytes // 10}))"


def sent_row(rig: Rig, size_bytes: int) -> Sample:
    with _relay_of_one_row(rig, _text_payload(size_bytes), _LARGE_RECORDS) as (relay, database):
        sample = _memory_afterwards(relay, database)
        wanted = b'{"text":"' + b"0123456789" * (size_bytes // 10) + b'"}'
        if _values(rig, f"{database.name}.events") != [wanted, b"{}"]:
            raise LabError("the row did not arrive as it was written")
        return sample


def held_row(rig: Rig, size_bytes: int) -> Sample:
    with _relay_of_one_row(rig, _text_payload(size_bytes), {}) as (relay, _):
        relay.wait_for_log("held at event", timeout=300)
        return {IDLE: percent_of_core(relay)} | peak_memory(relay)


def dead_lettered_row(rig: Rig, size_bytes: int) -> Sample:
    config = {"errors.tolerance": "all"}
    with _relay_of_one_row(rig, _text_payload(size_bytes), config) as (relay, database):
        sample = _memory_afterwards(relay, database)
        parts = _values(rig, f"__walpost-dead-letters.{database.name}.{database.name}")
        payload = json.loads(json.loads(b"".join(parts))["after"]["payload"])
        if payload != {"text": "0123456789" * (size_bytes // 10)}:
            raise LabError("the dead letter does not hold the row")
        return sample


def json_array(rig: Rig, size_bytes: int) -> Sample:
    """Of one-digit numbers, so that it has as many elements as its size allows."""
    count = size_bytes // len("0, ")
    payload = f"('[' || repeat('0,', {count - 1}) || '0]')::jsonb"
    config = _LARGE_RECORDS | {"value.converter.schemas.enable": "true"}
    with _relay_of_one_row(rig, payload, config) as (relay, database):
        sample = _memory_afterwards(relay, database)
        record = json.loads(_values(rig, f"{database.name}.events")[0])
        if record["schema"]["items"]["type"] != "int32" or record["payload"] != [0] * count:
            raise LabError("the array did not arrive with its schema")
        return sample
