"""How each relay is set up and started."""

import contextlib
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cached_property

from walpost_bench.events import AvroEvents, Events, OutboxEvents
from walpost_bench.results import DEBEZIUM, TUNED
from walpost_lab import Connect, Database, Kafka, Process, Relay, outbox
from walpost_lab.converters import CONFLUENT_AVRO
from walpost_lab.registry import Registry

PUBLICATION = "dbz_publication"
HEAP = "2g"  # The limit in Connect's own start script.

_TUNED = {
    "statistics.metrics.enabled": "false",
    # Connect's default producer keeps one request in flight; idempotence makes five safe.
    "producer.override.enable.idempotence": "true",
    "producer.override.max.in.flight.requests.per.connection": "5",
    "producer.override.batch.size": "524288",
    "producer.override.buffer.memory": "134217728",
    "producer.override.send.buffer.bytes": "-1",
}
TUNED_FOR_RATE = _TUNED | {
    "max.batch.size": "4096",
    "max.queue.size": "16384",
    "poll.interval.ms": "2",
    "snapshot.fetch.size": "20480",
    "producer.override.linger.ms": "20",
    # These two matter only for exactly-once.
    "transaction.boundary": "interval",
    "transaction.boundary.interval.ms": "200",
}
TUNED_FOR_LATENCY = _TUNED | {
    "poll.interval.ms": "1",
    "producer.override.batch.size": "16384",
    "producer.override.linger.ms": "0",
}
TUNED_JVM_FOR_RATE = f"-Xms{HEAP} -XX:-UseG1GC -XX:+UseParallelGC"


@dataclass(frozen=True)
class Job:
    """What a relay is asked to do."""

    events: Events
    snapshot: bool = False
    exactly_once: bool = False
    delayed: bool = False  # Reach the broker through its proxy.
    encrypted: bool = False  # Reach it over TLS.
    scraped: bool = False  # Have its metrics read every second.
    tuning: Mapping[str, str] = field(default_factory=lambda: TUNED_FOR_RATE)
    config: Mapping[str, str] = field(default_factory=dict)  # More of the connector's keys.
    env: Mapping[str, str] = field(default_factory=dict)  # For walpost.

    @property
    def in_avro(self) -> bool:
        """Whether it needs a registry, and a worker that has Confluent's converter."""
        return isinstance(self.events, AvroEvents)


def cpu_seconds(process: Process) -> float:
    """User and system time of all its threads, to the nanosecond, where /proc has only ticks."""
    return time.clock_gettime(~process.pid << 3 | 2)  # As clock_getcpuclockid(3) computes it.


@contextlib.contextmanager
def _scraping(relay: Relay) -> Iterator[None]:
    done = threading.Event()

    def scrape() -> None:
        while not done.wait(1):
            with urllib.request.urlopen(f"{relay.url}/metrics") as reply:
                reply.read()

    with ThreadPoolExecutor(1) as pool:
        scraper = pool.submit(scrape)
        try:
            yield
        finally:
            done.set()
        scraper.result()


class Relays:
    """Starts relays. Connect workers stay up between runs, so that their JVMs stay warm."""

    def __init__(self, database: Database, kafka: Kafka, stack: contextlib.ExitStack) -> None:
        self._database = database
        self._kafka = kafka
        self._stack = stack
        self._workers: dict[tuple[str, bool, bool], Connect] = {}

    def is_cold(self, contender: str, job: Job) -> bool:
        """Whether its next run would be a JVM's first."""
        is_warm = (contender, job.exactly_once, job.in_avro) in self._workers
        return contender in (DEBEZIUM, TUNED) and not is_warm

    @contextlib.contextmanager
    def run(self, contender: str, job: Job, slot: str) -> Iterator[Process]:
        """Relays from `slot` until the block ends, and yields the process that does the work."""
        config = self.config(contender, job, slot)
        if contender not in (DEBEZIUM, TUNED):
            with Relay(config, self._bootstrap(job), env=job.env) as relay:
                with _scraping(relay) if job.scraped else contextlib.nullcontext():
                    yield relay
                relay.stop()
            return
        if self.is_cold(contender, job):
            new_worker = self._stack.enter_context(self._worker(contender, job))
            self._workers[contender, job.exactly_once, job.in_avro] = new_worker
        worker = self._workers[contender, job.exactly_once, job.in_avro]
        worker.register(slot, config, wait=False)
        yield worker.process
        worker.stop_connector(slot)  # Deleting alone does not wait for the task to end.
        worker.delete(slot)

    @contextlib.contextmanager
    def run_cold(self, contender: str, job: Job, slot: str) -> Iterator[Process]:
        """Like `run`, in a process that has just been started."""
        with (
            contextlib.ExitStack() as stack,
            Relays(self._database, self._kafka, stack).run(contender, job, slot) as process,
        ):
            yield process

    @cached_property
    def _registry(self) -> Registry:
        return self._stack.enter_context(Registry())

    def _worker(self, contender: str, job: Job) -> Connect:
        return Connect(
            self._kafka,
            standalone=not job.exactly_once,
            exactly_once=job.exactly_once,
            properties={"offset.flush.interval.ms": 60_000},  # Connect's default.
            converters=["confluent"] if job.in_avro else [],
            env={"_JAVA_OPTIONS": TUNED_JVM_FOR_RATE} if contender == TUNED else None,
            full_speed=True,
            heap=HEAP,
        )

    def _bootstrap(self, job: Job) -> str:
        return self._kafka.address(
            "PROXIED" if job.delayed else "TLS" if job.encrypted else "PLAINTEXT"
        )

    def config(self, contender: str, job: Job, slot: str) -> dict[str, str]:
        """The connector's keys."""
        config = outbox.connector_config(self._database, slot) | {
            "topic.prefix": "orders",
            "table.include.list": f"public.{job.events.table}",
            "snapshot.mode": "initial" if job.snapshot else "no_data",
        }
        if not isinstance(job.events, OutboxEvents):
            config = {k: v for k, v in config.items() if not k.startswith("transforms")}
            config["key.converter"] = config["value.converter"]
            config["key.converter.schemas.enable"] = "false"
        if job.in_avro:
            config = {k: v for k, v in config.items() if ".converter" not in k}
            for converter in ("key.converter", "value.converter"):
                config[converter] = CONFLUENT_AVRO
                config[f"{converter}.schema.registry.url"] = self._registry.confluent_url
        config |= job.config
        if job.exactly_once:
            config["exactly.once.support"] = "required"
        if contender in (DEBEZIUM, TUNED) and (job.delayed or job.encrypted):
            config["producer.override.bootstrap.servers"] = self._bootstrap(job)
        return config | dict(job.tuning) if contender == TUNED else config
