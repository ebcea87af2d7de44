"""The speed and size that walpost aims for, judged on medians."""

from dataclasses import dataclass

from walpost_bench.results import (
    BASELINE,
    CONNECTIONS,
    CPU,
    DATABASE_CPU,
    DDL_BYTES,
    DDL_CPU,
    DEBEZIUM,
    FIRST_EVENT,
    IDLE,
    LIMIT,
    LOOP,
    P99,
    POSITION_BYTES,
    RATE,
    RESTARTS,
    RSS,
    RSS_AFTER,
    TRANSACTIONS,
    TUNED,
    WALPOST,
    Results,
)


@dataclass(frozen=True)
class Target:
    """A bound on one of walpost's measures, or on its ratio to another's."""

    title: str
    workload: str
    measure: str
    bound: float
    rival: str | None = None
    rival_workload: str | None = None  # If it is not `workload`.

    @property
    def goal(self) -> str:
        """The bound in words."""
        side = "at least" if self.measure == RATE else "at most"
        return f"{side} {self.bound:g}{'x' if self.rival else ''}"

    def value(self, results: Results) -> float | None:
        """None if a contender that it needs did not run."""
        own = results.median(self.workload, WALPOST, self.measure)
        if own is None or self.rival is None:
            return own
        other = results.median(self.rival_workload or self.workload, self.rival, self.measure)
        return own / other if other else None

    def met_by(self, value: float) -> bool:
        """Whether `value` is within the bound."""
        return value >= self.bound if self.measure == RATE else value <= self.bound


def _row_bound_mib(row_mb: int) -> int:
    return int(32 + 3 * row_mb * 1e6 / 2**20)


_FLAT_TARGETS = (
    Target("Bytes/s of positions, 2,000 tables", "flat-tables-2000", POSITION_BYTES, 10_000),
    Target("Peak RSS in MiB, 2,000 tables", "flat-tables-2000", RSS, 48),
    Target("Stream restarts for new and dropped tables", "flat-tables-2000", RESTARTS, 0),
    *(
        Target(
            f"{cost} for a new table among 2,000, to among 200",
            "flat-tables-2000",
            measure,
            1.5,
            WALPOST,
            "flat-tables-200",
        )
        for cost, measure in (("SQL bytes", DDL_BYTES), ("CPU", DDL_CPU))
    ),
    Target("Bytes/s of positions, 20,000 tables", "flat-tables-20000", POSITION_BYTES, 10_000),
    Target("Transactions/s, idle polling of 200 tables", "flat-polled-200", TRANSACTIONS, 140),
    Target("SQL connections of 100 idle connectors", "flat-idle-100", CONNECTIONS, 101),
    Target("CPU of 100 idle connectors in % of a core", "flat-idle-100", IDLE, 3),
    Target("Peak RSS in MiB, 20 busy connectors", "flat-busy-20", RSS, 64),
    Target("Peak RSS in MiB, 40 REST bodies of 1 MB", "flat-requests-40", RSS, 64),
    *(
        Target(
            f"Peak RSS in MiB, {what} of {mb} MB", f"flat-{name}-{mb}mb", RSS, _row_bound_mib(mb)
        )
        for name, what, largest in (
            ("sent", "a sent row", 100),
            ("held", "a held row", 100),
            ("dead", "a dead-lettered row", 100),
            ("array", "a JSON array", 10),
        )
        for mb in (largest // 10, largest)
    ),
    Target("RSS in MiB after a sent row of 100 MB", "flat-sent-100mb", RSS_AFTER, 32),
    Target("RSS in MiB after a dead-lettered row of 100 MB", "flat-dead-100mb", RSS_AFTER, 32),
    Target("CPU in % of a core while a row of 100 MB is held", "flat-held-100mb", IDLE, 2),
)

TARGETS = (
    Target("Backlog rate, 1 per transaction, to pg_recvlogical", "backlog-1", RATE, 2.2, LIMIT),
    Target("Backlog rate, 1 per transaction, to tuned Debezium", "backlog-1", RATE, 2.5, TUNED),
    Target("Backlog rate, 100 per transaction, to pg_recvlogical", "backlog-100", RATE, 1.7, LIMIT),
    Target("Backlog rate, 100 per transaction, to tuned Debezium", "backlog-100", RATE, 3, TUNED),
    Target("Long backlog rate, to pg_recvlogical", "long-backlog", RATE, 0.8, LIMIT),
    Target("One transaction's rate, to pg_recvlogical", "one-transaction", RATE, 0.8, LIMIT),
    *(
        Target(
            f"{whose} per event, {shape} per transaction, to tuned Debezium",
            f"backlog-{shape}",
            measure,
            bound,
            TUNED,
        )
        for whose, measure, bound in (
            ("CPU", CPU, 0.125),
            ("The database's CPU", DATABASE_CPU, 0.5),
        )
        for shape in (1, 100)
    ),
    Target("Rate on 1,000 topics, to tuned Debezium", "topics-1000", RATE, 2, TUNED),
    Target("Peak RSS in MiB, 1,000 topics", "topics-1000", RSS, 128),
    Target("CPU per 4 KB event, to tuned Debezium", "payload-4k", CPU, 0.1, TUNED),
    Target("Snapshot rate, to tuned Debezium", "snapshot", RATE, 3, TUNED),
    Target("Backfill rate, to tuned Debezium", "backfill-1m", RATE, 5, TUNED),
    Target("p99 latency in ms during a backfill", "steady-backfill", P99, 100),
    Target("p99 latency at 1,000 events/s, to tuned Debezium", "steady-1k", P99, 0.5, TUNED),
    Target("Exactly-once rate, to at-least-once", "exactly-once", RATE, 0.8, BASELINE),
    Target("Rate with 10 ms to the broker, to no delay", "broker-delay", RATE, 0.8, BASELINE),
    Target("Rate when scraped every second, to never", "scraped", RATE, 0.97, BASELINE),
    Target("Rate when exporting spans for 1% of events, to none", "traced", RATE, 0.97, BASELINE),
    Target("Plain change events' rate, to tuned Debezium", "plain", RATE, 3, TUNED),
    Target("Plain change events' rate, to pg_recvlogical", "plain", RATE, 0.9, LIMIT),
    Target("Avro change events' rate, to tuned Debezium", "avro", RATE, 3, TUNED),
    Target("Peak RSS in MiB, Avro change events", "avro", RSS, 32),
    Target("Polling rate, to a row-by-row loop", "polling", RATE, 20, LOOP),
    Target("Peak RSS in MiB, long backlog", "long-backlog", RSS, 32),
    Target("Peak RSS in MiB, one transaction", "one-transaction", RSS, 32),
    Target("Peak RSS in MiB, frozen broker", "frozen", RSS, 32),
    Target("Peak RSS in MiB, frozen broker, ten times the backlog", "frozen-10x", RSS, 32),
    Target("Peak RSS at ten times the backlog, to once", "frozen-10x", RSS, 1.1, WALPOST, "frozen"),
    *(
        Target(f"Peak RSS in MiB, {job} of {size.upper()} rows", f"{job}-{size}", RSS, bound)
        for job, bound in (("snapshot", 48), ("backfill", 48), ("verify", 96))
        for size in ("1m", "10m")
    ),
    Target("Start to first event, to Debezium", "start-idle", FIRST_EVENT, 0.05, DEBEZIUM),
    Target("Idle CPU in % of a core", "start-idle", IDLE, 0.5),
    *_FLAT_TARGETS,
)


@dataclass(frozen=True)
class Judgement:
    """One target against what was measured."""

    target: str
    goal: str
    measured: float
    met: bool


def judge(results: Results) -> list[Judgement]:
    """Judges the targets that the results cover."""
    return [
        Judgement(target.title, target.goal, value, target.met_by(value))
        for target in TARGETS
        if (value := target.value(results)) is not None
    ]
