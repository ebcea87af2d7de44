"""The workloads, and who runs each."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from walpost_bench import backfill
from walpost_bench.command import bench_command
from walpost_bench.contenders import TUNED_FOR_LATENCY, Job
from walpost_bench.drain import drain, drain_frozen, drain_to_nowhere
from walpost_bench.events import AvroEvents, OutboxEvents, PlainEvents, TracedEvents
from walpost_bench.features import SCHEMAS, UNWRAP, MixedEvents, compressed
from walpost_bench.polling import drain_by_polling
from walpost_bench.results import (
    BASELINE,
    COMMAND,
    CONTROL,
    CPU,
    DEBEZIUM,
    LIMIT,
    LOOP,
    TUNED,
    WALPOST,
    Sample,
)
from walpost_bench.rig import Backlog, Rig
from walpost_bench.shadow import shadow
from walpost_bench.startup import start_and_idle
from walpost_bench.steady import events_per_transaction, steady
from walpost_bench.traced import drain_traced

QUICK = ("backlog-100", "steady-1k")
_EVERYONE = (WALPOST, LIMIT, TUNED, DEBEZIUM)
_ROUND_TRIP_SECONDS = 0.010
_EVENTS = OutboxEvents()
_WARM_UP_EVENTS = 300_000
_WARM_UP_SECONDS = 10
_MOST_WARM_UP_ROUNDS = 5
_REHEARSAL_LENGTH = 3  # Of an untimed steady load, in timed ones.
_SETTLED = 0.8  # A round that costs more than this share of the one before ends the warm-up.


@dataclass(frozen=True)
class Workload:
    """`measure` runs one contender once."""

    description: str
    contenders: tuple[str, ...]
    measure: Callable[[Rig, str], Sample]


@dataclass(frozen=True)
class Catalogue:
    """Makes workloads of one size."""

    scale: float  # Multiplies the length of every backlog.
    seconds: int  # For a steady load, for idling, and for Debezium on a backlog.

    def standard(self) -> dict[str, Workload]:
        """By name. Those that share a backlog are neighbours, so that it is written once."""
        hundreds, million = Backlog(_EVENTS, 300_000), Backlog(_EVENTS, 1_000_000)
        relays = (WALPOST, TUNED, DEBEZIUM)
        handicapped = (WALPOST, BASELINE, TUNED)
        return {
            "backlog-100": self._drain(hundreds, (*_EVERYONE, CONTROL)),
            "snapshot": self._drain(hundreds, relays, Job(_EVENTS, snapshot=True)),
            "exactly-once": self._drain(hundreds, handicapped, Job(_EVENTS, exactly_once=True)),
            "broker-delay": self._drain(hundreds, handicapped, Job(_EVENTS, delayed=True)),
            "scraped": self._drain(hundreds, (WALPOST, BASELINE), Job(_EVENTS, scraped=True)),
            "traced": self._traced(Backlog(TracedEvents(), 300_000)),
            "backlog-1": self._drain(Backlog(_EVENTS, 150_000, 1), (*_EVERYONE, CONTROL)),
            "payload-4k": self._drain(Backlog(OutboxEvents(4096), 50_000), _EVERYONE),
            "plain": self._drain(Backlog(PlainEvents(), 250_000), _EVERYONE),
            "avro": self._drain(Backlog(AvroEvents(), 250_000), (WALPOST, LIMIT, TUNED)),
            **self._whole_table(1_000_000, "1m", (WALPOST, TUNED)),
            "steady-backfill": self._steady_backfill(Backlog(PlainEvents(), 1_000_000), 1000),
            "steady-1k": self._steady(_EVENTS, 1000),
            "steady-10k": self._steady(_EVENTS, 10_000),
            "start-idle": Workload(
                f"A new process finds one event in its slot, then idles for {self.seconds} s.",
                (WALPOST, DEBEZIUM),
                lambda rig, contender: start_and_idle(rig, contender, Job(_EVENTS), self.seconds),
            ),
            "polling": self._polling(Backlog(_EVENTS, 200_000)),
            "frozen": self._frozen(Backlog(_EVENTS, 100_000)),
            "frozen-10x": self._frozen(million),
            "long-backlog": self._drain(million, (WALPOST, LIMIT)),
            "one-transaction": self._drain(
                replace(million, per_transaction=million.count), (WALPOST, LIMIT, TUNED)
            ),
            "topics-1000": self._drain(
                Backlog(OutboxEvents(topic_count=1000), 200_000), (WALPOST, TUNED)
            ),
        }

    def large(self) -> dict[str, Workload]:
        """Those that run only if they are named."""
        command = self._bench_command(Backlog(_EVENTS, 300_000), 1000)
        commands = {"bench-command": command, "shadow": self._shadow(20_000)}
        return self.features() | self._whole_table(10_000_000, "10m", (WALPOST,)) | commands

    def features(self) -> dict[str, Workload]:
        """One backlog for each feature that costs CPU."""
        outbox, mixed = Backlog(_EVENTS, 300_000), Backlog(MixedEvents(), 150_000)
        jobs = {
            "tls": (outbox, Job(_EVENTS, encrypted=True)),
            **{
                codec: (outbox, Job(_EVENTS, config=compressed(codec)))
                for codec in ("lz4", "zstd", "gzip")
            },
            "mixed": (mixed, None),
            "schemas": (mixed, Job(mixed.events, config=SCHEMAS)),
            "unwrap": (mixed, Job(mixed.events, config=UNWRAP)),
            "wide": (Backlog(MixedEvents(columns=100), 40_000), None),
            "updates": (Backlog(MixedEvents(updates=True), 100_000), None),
        }
        return {
            name: self._drain(backlog, (WALPOST, TUNED), job)
            for name, (backlog, job) in jobs.items()
        }

    def custom(self, payload_bytes: int, rate: int) -> dict[str, Workload]:
        """A backlog and a steady load, with a user's own numbers."""
        events = OutboxEvents(payload_bytes)
        backlog = Backlog(events, min(300_000, 200_000_000 // payload_bytes))
        return {
            "custom-backlog": self._drain(backlog, (*_EVERYONE, CONTROL)),
            "custom-steady": self._steady(events, rate),
        }

    def _scaled(self, backlog: Backlog) -> Backlog:
        count = math.ceil(backlog.count * self.scale)
        return Backlog(backlog.events, count, min(count, backlog.per_transaction))

    def _warm_up(self, rig: Rig, contender: str, job: Job) -> None:
        """Gives a new JVM untimed backlogs, until its compiler has stopped making it cheaper."""
        if not rig.relays.is_cold(contender, job):
            return
        events = job.events if job.in_avro else _EVENTS
        backlog = self._scaled(Backlog(events, _WARM_UP_EVENTS))
        rig.load(backlog)
        warm_up_job = Job(events, exactly_once=job.exactly_once)
        cost = math.inf
        for _ in range(_MOST_WARM_UP_ROUNDS):
            before, cost = cost, drain(rig, contender, warm_up_job, backlog, _WARM_UP_SECONDS)[CPU]
            print(f"    warming up {contender}: {CPU} {cost:.0f}", file=sys.stderr)
            if cost > before * _SETTLED:
                return

    def _drain(
        self, full: Backlog, contenders: tuple[str, ...], job: Job | None = None
    ) -> Workload:
        backlog, asked = self._scaled(full), job or Job(full.events)

        def measure(rig: Rig, contender: str) -> Sample:
            job = Job(backlog.events) if contender == BASELINE else asked
            if job.encrypted:
                job = replace(job, config=rig.tls_keys())
            self._warm_up(rig, contender, job)
            rig.load(backlog)
            if contender == LIMIT:
                return drain_to_nowhere(rig, backlog)
            rig.kafka.proxies[0].delay(_ROUND_TRIP_SECONDS / 2)
            limit = self.seconds if contender in (TUNED, DEBEZIUM) else math.inf
            return drain(rig, contender, job, backlog, limit)

        topics = len(backlog.events.topics)
        notes = [
            (f"{backlog}.", True),
            (f"{topics:,} topics, timed once that many events have arrived.", topics > 1),
            ("Read from the table by the initial snapshot.", asked.snapshot),
            ("Exactly-once; the baseline is at-least-once.", asked.exactly_once),
            ("A 10 ms round trip to the broker; the baseline has none.", asked.delayed),
            ("Over TLS to the broker.", asked.encrypted),
            (f"With {', '.join(map('='.join, asked.config.items()))}.", bool(asked.config)),
            ("Metrics are scraped every second; the baseline's are not.", asked.scraped),
            (f"Debezium is timed for at most {self.seconds} s of it.", TUNED in contenders),
        ]
        return Workload(" ".join(note for note, applies in notes if applies), contenders, measure)

    def _bench_command(self, full: Backlog, rate: int) -> Workload:
        backlog, latency = self._drain(full, (WALPOST,)), self._steady(_EVENTS, rate)

        def measure(rig: Rig, contender: str) -> Sample:
            if contender == COMMAND:
                return bench_command(rig, _EVENTS, self._scaled(full).count, rate, self.seconds)
            return latency.measure(rig, contender) | backlog.measure(rig, contender)

        description = f"{backlog.description} {latency.description}"
        return Workload(description, (WALPOST, COMMAND), measure)

    def _whole_table(
        self, rows: int, size: str, backfillers: tuple[str, ...]
    ) -> dict[str, Workload]:
        full = Backlog(PlainEvents(), rows)
        backlog = self._scaled(full)

        def send_again(rig: Rig, contender: str) -> Sample:
            self._warm_up(rig, contender, Job(backlog.events))
            rig.load(backlog)
            if contender == WALPOST:
                return backfill.backfill(rig, backlog)
            return backfill.incremental_snapshot(rig, contender, backlog, self.seconds)

        def verify(rig: Rig, _contender: str) -> Sample:
            rig.load(backlog)
            return backfill.verify(rig, backlog)

        rival = (
            f" Debezium's incremental snapshot is timed for at most {self.seconds} s, with "
            "watermark rows and with read.only, and the faster counts."
        )
        return {
            f"backfill-{size}": Workload(
                f"{backlog}, sent again by a backfill.{rival if TUNED in backfillers else ''}",
                backfillers,
                send_again,
            ),
            f"snapshot-{size}": self._drain(full, (WALPOST,), Job(full.events, snapshot=True)),
            f"verify-{size}": Workload(
                f"{backlog}, compared with their topic. The whole command is timed.",
                (WALPOST,),
                verify,
            ),
        }

    def _steady_backfill(self, full: Backlog, rate: int) -> Workload:
        backlog = self._scaled(full)

        def measure(rig: Rig, _contender: str) -> Sample:
            rig.load(backlog)
            return backfill.steady_during_backfill(rig, backlog, rate, self.seconds)

        description = (
            f"{rate:,} {_EVENTS} a second, while a backfill of {backlog.count:,} rows of another "
            "table is under way. Timed from commit to a consumer."
        )
        return Workload(description, (WALPOST,), measure)

    def _shadow(self, full_rate: int) -> Workload:
        rate = math.ceil(full_rate * self.scale)
        return Workload(
            f"{rate:,} {_EVENTS} a second for {self.seconds} s, which `walpost shadow` compares "
            "with a live walpost's. The figures are the shadow's.",
            (WALPOST,),
            lambda rig, _contender: shadow(rig, Job(_EVENTS), rate, self.seconds),
        )

    def _polling(self, full: Backlog) -> Workload:
        backlog = self._scaled(full)
        return Workload(
            f"{backlog}, pending in a polled table. The loop is timed for {self.seconds} s of it.",
            (WALPOST, LOOP),
            lambda rig, contender: drain_by_polling(rig, contender, backlog, self.seconds),
        )

    def _traced(self, full: Backlog) -> Workload:
        backlog = self._scaled(full)
        return Workload(
            f"{backlog}. Their spans go to a receiver over HTTP; the baseline exports none.",
            (WALPOST, BASELINE),
            lambda rig, contender: drain_traced(rig, backlog, export=contender == WALPOST),
        )

    def _frozen(self, full: Backlog) -> Workload:
        backlog = self._scaled(full)

        def measure(rig: Rig, contender: str) -> Sample:
            rig.load(backlog)
            return drain_frozen(rig, contender, Job(backlog.events), backlog)

        return Workload(f"{backlog}. The broker freezes early on.", (WALPOST,), measure)

    def _steady(self, events: OutboxEvents, rate: int) -> Workload:
        job = Job(events, tuning=TUNED_FOR_LATENCY)
        rehearsed: set[str] = set()

        def measure(rig: Rig, contender: str) -> Sample:
            self._warm_up(rig, contender, job)
            # Backlogs leave the code for small requests uncompiled, in the broker's JVM too.
            if contender not in rehearsed:
                rehearsed.add(contender)
                steady(rig, contender, job, rate, _REHEARSAL_LENGTH * self.seconds)
            return steady(rig, contender, job, rate, self.seconds)

        description = (
            f"{rate:,} {events} a second, {events_per_transaction(rate)} per transaction, for "
            f"{self.seconds} s after a second of warm-up. Timed from commit to a consumer."
        )
        return Workload(description, (WALPOST, TUNED, DEBEZIUM), measure)
