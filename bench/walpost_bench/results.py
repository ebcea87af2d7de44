"""What the benchmark measured, and the statistics over it."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

WALPOST = "walpost"
CONTROL = "walpost-control"  # The same again: the difference between the two is noise.
BASELINE = "walpost-baseline"  # walpost without the workload's handicap.
DEBEZIUM = "debezium-default"
TUNED = "debezium-tuned"
LIMIT = "pg_recvlogical"
LOOP = "row-by-row"  # Polls, sends and marks one row at a time.
COMMAND = "walpost-bench"  # `walpost bench`, which measures itself.
CONTENDERS = (WALPOST, LIMIT, TUNED, DEBEZIUM, CONTROL, BASELINE, LOOP, COMMAND)

RATE = "events_per_s"
CPU = "cpu_us_per_event"
DATABASE_CPU = "database_cpu_us_per_event"
RSS = "peak_rss_mib"
P50 = "p50_ms"
P99 = "p99_ms"
READ_P99 = "read_p99_ms"  # From the commit until the relay has read it, with the WAL flush.
FIRST_EVENT = "first_event_ms"
IDLE = "idle_percent_of_core"
EVENTS = "events"
BUSY = "percent_of_core"
RSS_AFTER = "rss_afterwards_mib"
POSITION_BYTES = "position_bytes_per_s"
DDL_BYTES = "database_bytes_per_table"  # To and from PostgreSQL, for a table created and dropped.
DDL_CPU = "cpu_ms_per_table"
RESTARTS = "stream_restarts"
CONNECTIONS = "sql_connections"
THREADS = "threads"
TRANSACTIONS = "transactions_per_s"

Sample = dict[str, float]  # One run's value of each measure.


@dataclass(frozen=True)
class Spread:
    """The median and range of one measure over the runs."""

    median: float
    low: float
    high: float


@dataclass
class WorkloadResult:
    """Every run of one workload, by contender."""

    description: str
    runs: dict[str, list[Sample]] = field(default_factory=dict)


@dataclass
class Results:
    """A whole benchmark, or as much of it as has run."""

    machine: dict[str, str]
    settings: dict[str, dict[str, str]]
    workloads: dict[str, WorkloadResult] = field(default_factory=dict)

    def spread(self, workload: str, contender: str, measure: str) -> Spread | None:
        """None if that was not measured."""
        runs = self.workloads[workload].runs if workload in self.workloads else {}
        values = [run[measure] for run in runs.get(contender, []) if measure in run]
        return Spread(statistics.median(values), min(values), max(values)) if values else None

    def median(self, workload: str, contender: str, measure: str) -> float | None:
        """None if that was not measured."""
        spread = self.spread(workload, contender, measure)
        return spread.median if spread else None

    def save(self, path: Path, **extra: object) -> None:
        """Writes JSON, with `extra` as further members."""
        path.write_text(json.dumps(asdict(self) | extra, indent=1) + "\n")
