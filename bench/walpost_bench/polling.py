"""Drains a polled table: walpost, and the loop that teams write, which takes one row at a time."""

import time

from confluent_kafka import Producer

from walpost_bench.drain import mark, peak_memory, speed
from walpost_bench.results import EVENTS, RATE, WALPOST, Sample
from walpost_bench.rig import Backlog, Rig
from walpost_bench.topics import Tally, Topics
from walpost_lab import LabError, Relay, outbox
from walpost_lab.reader import client_settings

_CLAIM_ONE = """
    SELECT id::text, aggregatetype, aggregateid, type, payload::text FROM outbox_event
    WHERE published_at IS NULL ORDER BY created_at LIMIT 1 FOR UPDATE SKIP LOCKED"""
_MARK_ONE = "UPDATE outbox_event SET published_at = now() WHERE id = %s"
_ANY_PENDING = "SELECT FROM outbox_event WHERE published_at IS NULL ORDER BY created_at LIMIT 1"


def drain_by_polling(rig: Rig, contender: str, backlog: Backlog, loop_seconds: float) -> Sample:
    """walpost lists the backlog before it sends, so its clock runs from its very start."""
    _load(rig, backlog)
    with Topics(rig.kafka, backlog.events) as topics:
        if contender == WALPOST:
            sample = _run_walpost(rig, topics, backlog.count)
        else:
            sample = _run_loop(rig, loop_seconds)
        tally = Tally(backlog.events, backlog.count, ordered=contender == WALPOST)
        for record in topics.records():
            tally.add(record)
    marked = rig.database.value("SELECT count(published_at) FROM outbox_event")
    rig.database.execute("DROP TABLE outbox_event")
    if tally.count != marked:
        raise LabError(f"{marked} rows are marked, and {tally.count} events reached the broker")
    return sample | {EVENTS: marked}


def _load(rig: Rig, backlog: Backlog) -> None:
    last, step = backlog.count - 1, backlog.per_transaction
    numbers = f"SELECT generate_series(low, least(low + {step} - 1, {last}))"
    insert = backlog.events.insert(numbers).replace("INTO outbox ", "INTO outbox_event ")
    rig.forget_backlog()  # This WAL would lie behind the slots' backlog.
    rig.database.execute(outbox.POLLED_TABLE)
    with rig.database.connect() as connection:
        connection.execute("SET synchronous_commit = off")
        loop = f"FOR low IN 0..{last} BY {step} LOOP {insert}; COMMIT; END LOOP"
        connection.execute(f"DO $$ BEGIN {loop}; END $$".encode())
        connection.execute("ANALYZE outbox_event")
        connection.execute("CHECKPOINT")


def _run_walpost(rig: Rig, topics: Topics, count: int) -> Sample:
    config = outbox.connector_config(rig.database, "polling") | {
        "table.include.list": "public.outbox_event",
        "walpost.source": "polling",
    }
    with Relay(config, rig.kafka.bootstrap) as relay, rig.database.connect() as connection:
        first = mark(relay, 0)
        relay.wait_until(lambda: topics.count() >= count, "the backlog", timeout=1800)
        relay.wait_until(lambda: not connection.execute(_ANY_PENDING).rowcount, "the last mark")
        return speed(first, mark(relay, count)) | peak_memory(relay)


def _run_loop(rig: Rig, seconds: float) -> Sample:
    """As fast as such a loop gets: prepared statements, no linger, and no pause."""
    settings = {"enable.idempotence": True, "linger.ms": 0, "socket.nagle.disable": True}
    producer = Producer(client_settings(rig.kafka.bootstrap) | settings)
    times: list[float] = []
    with rig.database.connect(autocommit=False) as connection:
        while len(times) < 2 or times[-1] - times[0] < seconds:
            if not (row := connection.execute(_CLAIM_ONE, prepare=True).fetchone()):
                break
            event_id, route, key, event_type, payload = row
            value = payload.replace(": ", ":").replace(", ", ",")
            headers = [("id", event_id), ("eventType", event_type)]
            producer.produce(f"{route}.events", value, key, headers=headers)
            producer.flush()
            connection.execute(_MARK_ONE, [event_id], prepare=True)
            connection.commit()
            times.append(time.monotonic())
    return {RATE: (len(times) - 1) / (times[-1] - times[0])}
