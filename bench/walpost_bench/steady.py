"""Times events from their commit to a consumer, under a steady load."""

import gc
import math
import statistics
import time
from pathlib import Path

from confluent_kafka import Consumer, Message

from walpost_bench.contenders import Job
from walpost_bench.drain import first_progress, mark, peak_memory, speed
from walpost_bench.results import EVENTS, P50, P99, READ_P99, Sample
from walpost_bench.rig import Backlog, Rig
from walpost_bench.topics import Tally, Topics
from walpost_lab import LabError, Process

# More commits than this would have pgbench and the server take the cores from the relay.
_MOST_COMMITS_PER_SECOND = 1000
_WARM_UP_SECONDS = 1
_QUIET_SECONDS = 30


def events_per_transaction(rate: int) -> int:
    """How the load is cut into transactions."""
    return math.ceil(rate / _MOST_COMMITS_PER_SECOND)


def steady(rig: Rig, contender: str, job: Job, rate: int, seconds: int) -> Sample:
    """Commits `rate` events a second at random moments, from four connections."""
    rig.load(Backlog(job.events, 1))
    rig.forget_backlog()
    with (
        Topics(rig.kafka, job.events) as topics,
        rig.slot() as slot,
        rig.relays.run(contender, job, slot) as process,
    ):
        load = SteadyLoad(rig, job, process, topics, rate, seconds)
        load.listen()
    return load.latency()


class SteadyLoad:
    """A load on the outbox, which starts once the relay has sent row 0."""

    def __init__(
        self, rig: Rig, job: Job, relay: Process, topics: Topics, rate: int, seconds: int
    ) -> None:
        self._rig, self._job, self._relay = rig, job, relay
        self._first = first_progress(relay, topics.count)
        self._consumer = topics.follow()
        self._pgbench = start_load(rig, job, rate, _WARM_UP_SECONDS + seconds)

    def listen(self) -> None:
        """Returns when the load is over, and all of it has arrived."""
        self._records, self._arrivals = _listen(self._rig, self._consumer, self._pgbench)
        last = mark(self._relay, len(self._records))
        self._cost = speed(self._first, last) | peak_memory(self._relay)

    def latency(self, between: tuple[float, float] | None = None) -> Sample:
        """Of the events that were committed between two times, or else after the warm-up."""
        commits: dict[int, float] = dict(
            self._rig.database.rows(
                """SELECT right(id::text, 12)::int,
                    extract(epoch FROM pg_xact_commit_timestamp(xmin))::float8 FROM outbox"""
            )
        )
        tally = Tally(self._job.events, len(commits), ordered=False)
        committed = [commits[tally.add(record)] for record in self._records]
        since, until = between or (commits[1] + _WARM_UP_SECONDS, math.inf)

        def percentiles_ms(ends: list[float]) -> list[float]:
            pairs = zip(committed, ends, strict=True)
            delays = [(end - at) * 1000 for at, end in pairs if since < at < until]
            if len(delays) < 2:
                raise LabError("too few events fell into the timed period: make it longer")
            return statistics.quantiles(delays, n=100, method="inclusive")

        arrived = percentiles_ms(self._arrivals)
        # Both relays stamp a record as they read its change, in whole milliseconds.
        read = percentiles_ms([(record.timestamp()[1] + 0.5) / 1000 for record in self._records])
        figures = {P50: arrived[49], P99: arrived[98], READ_P99: read[98]}
        return self._cost | figures | {EVENTS: len(self._records)}


def start_load(rig: Rig, job: Job, rate: int, seconds: int) -> Process:
    batch = events_per_transaction(rate)
    rig.database.execute("DROP SEQUENCE IF EXISTS numbers; CREATE SEQUENCE numbers")
    insert = job.events.insert(f"SELECT nextval('numbers') FROM generate_series(1, {batch})")
    # pgbench would take the colons in the payload for its own variables.
    rig.database.execute(
        f"CREATE OR REPLACE PROCEDURE place() LANGUAGE plpgsql AS $$ BEGIN {insert}; END $$"
    )
    script = rig.postgres.directory / "load.sql"
    script.write_text("CALL place()")
    command: list[str | Path] = [rig.postgres.bin / "pgbench", "--no-vacuum", f"--file={script}"]
    command += ["--protocol=prepared", "--client=4", f"--rate={rate / batch}", f"--time={seconds}"]
    return Process([*command, rig.database.dsn], rig.postgres.directory / "pgbench.log")


def _listen(rig: Rig, consumer: Consumer, pgbench: Process) -> tuple[list[Message], list[float]]:
    """Notes each record and the time it came, and does nothing else until the load is over."""
    records: list[Message] = []
    arrivals: list[float] = []
    expected = None
    gc.disable()  # A collection would pause the consumer, and count against the relay.
    try:
        while expected is None or len(records) < expected:
            if (record := consumer.poll(0.1)) is not None:
                arrivals.append(time.time())
                records.append(record)
            elif expected is None and not pgbench.running:
                pgbench.check()
                expected = rig.database.value("SELECT count(*) FROM outbox")
            elif expected and arrivals and time.time() > arrivals[-1] + _QUIET_SECONDS:
                raise LabError(f"only {len(records)} of {expected} events arrived")
    finally:
        gc.enable()
    return records, arrivals
