"""What many connectors, and many requests, cost one process."""

import json
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from walpost_bench.drain import peak_memory
from walpost_bench.flat_rig import outbox_config, own_database, percent_of_core, process_status
from walpost_bench.results import CONNECTIONS, IDLE, THREADS, Sample
from walpost_bench.rig import Rig
from walpost_lab import Database, LabError, Relay, outbox

_SETTLE_SECONDS = 12  # A connector closes the Kafka client that read its position after 10.
_FROZEN_SECONDS = 3
_BUSY_EVENTS = 3000
_BUSY_PADDING_BYTES = 4000
_BODY_BYTES = 1_000_000


@contextmanager
def _connectors(rig: Rig, database: Database, count: int) -> Iterator[Relay]:
    """Each has a slot and a topic of its own, and all read one outbox."""
    database.execute(f"{outbox.DEBEZIUM_TABLE}; CREATE PUBLICATION dbz_publication FOR ALL TABLES")
    with tempfile.TemporaryDirectory(prefix="walpost-bench-") as folder:
        for n in range(count):
            name = f"{database.name}.{n}"
            config = outbox_config(database) | {
                "name": name,
                "topic.prefix": name,
                "slot.name": f"{database.name}_{n}",
                "transforms.outbox.route.topic.replacement": f"{name}.events",
            }
            del config["heartbeat.interval.ms"]
            Path(folder, f"{n}.json").write_text(json.dumps(config))
        files = sorted(Path(folder).iterdir())
        with Relay(None, rig.kafka.bootstrap, arguments=files) as relay:
            relay.wait_for_log("streaming from", count, timeout=600)
            yield relay


def idle_connectors(rig: Rig, count: int) -> Sample:
    with own_database(rig) as database, _connectors(rig, database, count) as relay:
        time.sleep(_SETTLE_SECONDS)
        connections = database.value(
            """SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
            AND backend_type = 'client backend' AND application_name = 'walpost'"""
        )
        sample = {CONNECTIONS: connections, THREADS: process_status(relay, "Threads")}
        return sample | {IDLE: percent_of_core(relay)} | peak_memory(relay)


def busy_connectors(rig: Rig, count: int) -> Sample:
    """The broker freezes for a moment, so that each holds as much as it may."""

    def await_events(events: int) -> None:
        def confirmed() -> bool:
            series = relay.metrics().series("walpost_events_published_total")
            return sum(value for _, value in series) >= count * events

        relay.wait_until(confirmed, "the events", 600)

    with own_database(rig) as database, _connectors(rig, database, count) as relay:
        outbox.insert_events(database, 1)
        await_events(1)
        rig.kafka.freeze()
        try:
            outbox.insert_events(database, _BUSY_EVENTS, padding_bytes=_BUSY_PADDING_BYTES)
            time.sleep(_FROZEN_SECONDS)
        finally:
            rig.kafka.thaw()
        await_events(1 + _BUSY_EVENTS)
        return peak_memory(relay)


def large_requests(rig: Rig, count: int) -> Sample:
    """Configs of about as many keys as walpost takes, and of as many as fit, which it refuses."""

    def body(keys: int) -> bytes:
        config = {f"key.{n:06}": "v" * (_BODY_BYTES // keys - 18) for n in range(keys)}
        return json.dumps(config | {"connector.class": "PostgresConnector"}).encode()

    bodies = [body(4900), body(45_000)]
    paths = ["/connectors/large/config", "/connector-plugins/PostgresConnector/config/validate"]

    def put(number: int) -> int:
        try:
            return relay.http("PUT", paths[number % 2], bodies[number // 2 % 2]).status
        except ConnectionError:  # Past its limit of connections, walpost closes the slowest.
            return 0

    with Relay(None, rig.kafka.bootstrap) as relay, ThreadPoolExecutor(count) as pool:
        relay.http("GET", "/healthz")
        statuses = set(pool.map(put, range(count)))
        if not statuses & {200, 400} or relay.http("GET", "/healthz").status != 200:
            raise LabError(f"no request was read: {statuses}")
        return peak_memory(relay)
