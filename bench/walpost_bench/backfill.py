"""Times a backfill, a stream beside one, and `verify`."""

import contextlib
import json
import math
import time
from collections.abc import Iterator

from walpost_bench.contenders import PUBLICATION, Job
from walpost_bench.drain import first_progress, peak_memory, speed, tally, watch
from walpost_bench.events import OutboxEvents
from walpost_bench.results import EVENTS, RATE, WALPOST, Sample
from walpost_bench.rig import Backlog, Rig
from walpost_bench.steady import SteadyLoad
from walpost_bench.topics import Topics
from walpost_lab import LabError, Process, walpost_binary

_PATIENCE_SECONDS = 3600
_SIGNAL_TABLE = """
    CREATE TABLE IF NOT EXISTS signals (id text PRIMARY KEY, type text NOT NULL, data text)"""
TUNED_FOR_BACKFILL = {
    "signal.data.collection": "public.signals",
    "incremental.snapshot.chunk.size": "51200",
}
_OUTBOX_AND_ORDERS = {
    "table.include.list": "public.outbox,public.orders",
    "transforms.outbox.predicate": "outbox",
    "predicates": "outbox",
    "predicates.outbox.type": "org.apache.kafka.connect.transforms.predicates.TopicNameMatches",
    "predicates.outbox.pattern": ".*outbox",
}


@contextlib.contextmanager
def _streaming(rig: Rig, contender: str, job: Job) -> Iterator[tuple[Process, str]]:
    """A relay that has made its slot and reads it, and that slot."""
    sql = """SELECT true FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
        WHERE slot_name = %s AND state = 'streaming'"""
    with rig.slot(copy=False) as slot, rig.relays.run(contender, job, slot) as process:
        process.wait_until(lambda: rig.database.value(sql, [slot]), "its stream", _PATIENCE_SECONDS)
        yield process, slot


@contextlib.contextmanager
def _command(rig: Rig, job: Job, slot: str, name: str, *arguments: str) -> Iterator[Process]:
    connector = rig.postgres.directory / "connector.json"
    connector.write_text(json.dumps(rig.relays.config(WALPOST, job, slot)))
    brokers = f"--bootstrap-servers={rig.kafka.bootstrap}"
    process = Process(
        [walpost_binary(), name, connector, *arguments, brokers, "--json"],
        rig.postgres.directory / f"{name}.log",
    )
    try:
        yield process
    finally:
        process.kill()


@contextlib.contextmanager
def _also_publishing(rig: Rig, table: str) -> Iterator[None]:
    rig.database.execute(f"ALTER PUBLICATION {PUBLICATION} ADD TABLE {table}")
    yield
    rig.database.execute(f"TRUNCATE {table}; ALTER PUBLICATION {PUBLICATION} DROP TABLE {table}")


def _time_rows(process: Process, topics: Topics, backlog: Backlog, limit_seconds: float) -> Sample:
    first = first_progress(process, topics.count)
    last = watch(process, topics, first, backlog.count, first.seconds + limit_seconds)
    return speed(first, last) | peak_memory(process)


def backfill(rig: Rig, backlog: Backlog) -> Sample:
    """Has a streaming walpost send the whole table again."""
    job = Job(backlog.events)
    with Topics(rig.kafka, job.events) as topics:
        with (
            _streaming(rig, WALPOST, job) as (relay, slot),
            _command(rig, job, slot, "backfill", f"public.{job.events.table}", "--yes") as command,
        ):
            sample = _time_rows(relay, topics, backlog, math.inf)
            command.check()
        if (arrived := tally(topics, backlog, ordered=False)) < backlog.count:
            raise LabError(f"only {arrived} of {backlog.count} rows reached the broker")
    return sample | {EVENTS: arrived}


def incremental_snapshot(rig: Rig, contender: str, backlog: Backlog, seconds: int) -> Sample:
    """Debezium's backfill, with watermark rows and with read.only: the faster of the two."""
    signal = json.dumps({"data-collections": [f"public.{backlog.events.table}"]})
    rig.database.execute(_SIGNAL_TABLE)
    samples = []
    # The first also warms up the JVM's code for this.
    for read_only in ("false", "true", "false"):
        job = Job(backlog.events, config=TUNED_FOR_BACKFILL | {"read.only": read_only})
        with _also_publishing(rig, "signals"), Topics(rig.kafka, job.events) as topics:
            with _streaming(rig, contender, job) as (process, slot):
                sql = "INSERT INTO signals VALUES (%s, 'execute-snapshot', %s)"
                rig.database.execute(sql, [slot, signal])
                sample = _time_rows(process, topics, backlog, seconds)
            samples.append(sample | {EVENTS: tally(topics, backlog, ordered=False)})
    return max(samples, key=lambda sample: sample[RATE])


def steady_during_backfill(rig: Rig, backlog: Backlog, rate: int, seconds: int) -> Sample:
    """The latency of the outbox events that commit between a backfill's first and last record."""
    job = Job(OutboxEvents(), config=_OUTBOX_AND_ORDERS)
    with (
        _also_publishing(rig, "outbox"),
        Topics(rig.kafka, job.events) as events,
        Topics(rig.kafka, backlog.events) as rows,
    ):
        with _streaming(rig, WALPOST, job) as (relay, slot):
            rig.database.execute(job.events.insert("SELECT 0"))
            load = SteadyLoad(rig, job, relay, events, rate, seconds)
            table = f"public.{backlog.events.table}"
            with _command(rig, job, slot, "backfill", table, "--yes") as command:
                load.listen()
                command.check(_PATIENCE_SECONDS)
        times = [record.timestamp()[1] / 1000 for record in rows.records()]
        if len(times) != backlog.count:
            raise LabError(f"{len(times)} records came of {backlog.count} rows")
        return load.latency(between=(min(times), max(times)))


def verify(rig: Rig, backlog: Backlog) -> Sample:
    """Times the whole command, on the topic that a first snapshot has filled."""
    job = Job(backlog.events, snapshot=True)
    with Topics(rig.kafka, job.events) as topics, _streaming(rig, WALPOST, job) as (relay, slot):
        watch(relay, topics, first_progress(relay, topics.count), backlog.count, math.inf)
        started = time.monotonic()
        with _command(rig, job, slot, "verify") as command:
            while command.running:
                peak_memory(command)  # It can be read only while the process lives.
                time.sleep(0.02)
            seconds = time.monotonic() - started
            report = json.loads(command.check().splitlines()[-1])
    if report["key_counts"]["matching"] != backlog.count:
        raise LabError(f"verify found {report['key_counts']} in {backlog.count} rows")
    return {RATE: backlog.count / seconds, EVENTS: backlog.count} | peak_memory(command)
