"""What the workloads of flat costs share: a database of their own, and gauges on a process."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

from walpost_bench.contenders import cpu_seconds
from walpost_bench.rig import Rig
from walpost_lab import Database, Process, outbox

# Room for a hundred connectors, and for a publication of 20,000 tables.
POSTGRES = {
    "max_connections": 400,
    "max_wal_senders": 120,
    "max_replication_slots": 120,
    "max_locks_per_transaction": 256,
}
WINDOW_SECONDS = 5  # Over which a steady cost is measured.

_numbers = itertools.count()


@contextlib.contextmanager
def own_database(rig: Rig) -> Iterator[Database]:
    """An empty one. Its name, which no other run has, also starts those of its topics."""
    name = f"flat{next(_numbers)}"
    yield rig.postgres.create_database(name)
    rig.postgres.drop_database(name)
    rig.kafka.delete_topics(*(topic for topic in rig.kafka.topics() if f"{name}." in topic))


def outbox_config(database: Database) -> dict[str, str]:
    """The usual connector, with the database's name for its own."""
    return outbox.connector_config(database, database.name) | {"snapshot.mode": "no_data"}


def create_tables(database: Database, statements: str, count: int) -> None:
    """Runs `statements` for each number below `count`, which {n} stands for."""
    with database.connect() as connection:
        for first in range(0, count, 200):
            numbers = range(first, min(first + 200, count))
            connection.execute(";".join(statements.format(n=n) for n in numbers).encode())


def process_status(process: Process, field: str) -> int:
    """A number of /proc/PID/status."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))


def rss_mib(process: Process) -> float:
    return process_status(process, "VmRSS") / 1024


def percent_of_core(process: Process, seconds: float = WINDOW_SECONDS) -> float:
    """What it uses from now on."""
    started, before = time.monotonic(), cpu_seconds(process)
    time.sleep(seconds)
    return 100 * (cpu_seconds(process) - before) / (time.monotonic() - started)
