"""The servers that every contender shares, and the WAL that each of them replays."""

import contextlib
import itertools
import os
import platform
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from walpost_bench.contenders import PUBLICATION, Relays
from walpost_bench.events import ORDERS_TABLE, TRACED_TABLE, Events
from walpost_bench.features import MixedEvents
from walpost_lab import Kafka, Postgres, outbox, wait_until
from walpost_lab.certificates import Identity
from walpost_lab.java import jars

_ORIGINAL_SLOT = "backlog"
_POSTGRES = {
    "fsync": "on",
    "shared_buffers": "512MB",
    "max_wal_size": "8GB",
    "checkpoint_timeout": "1d",
    "autovacuum": "off",
    "track_commit_timestamp": "on",
}
_KAFKA = {
    # Frees the disk as soon as a run's topic is deleted.
    "log.segment.delete.delay.ms": 0,
    # The broker is also its own controller, and must outlast being frozen.
    "broker.session.timeout.ms": 60_000,
    "broker.heartbeat.interval.ms": 2000,
}


@dataclass(frozen=True)
class Backlog:
    """Rows 0 to `count` - 1, committed before any relay starts."""

    events: Events
    count: int
    per_transaction: int = 100

    def __str__(self) -> str:
        return f"{self.count:,} {self.events}, {self.per_transaction:,} per transaction"


class Rig:
    """One PostgreSQL server and one broker, which live as long as `stack`."""

    def __init__(
        self,
        stack: contextlib.ExitStack,
        postgres_version: int | None = None,
        postgres_settings: Mapping[str, object] | None = None,
    ) -> None:
        settings = {**_POSTGRES, **(postgres_settings or {})}
        self.postgres = stack.enter_context(Postgres(postgres_version, settings=settings))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="walpost-bench-")))
        self.authority = Identity.authority(folder, "authority")
        tls = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.authority.issue("broker").pem_bundle(),
        }
        self.kafka = stack.enter_context(
            Kafka(properties=_KAFKA | tls, listeners={"TLS": "SSL"}, proxied=True, full_speed=True)
        )
        self.database = self.postgres.create_database("orders")
        self.database.execute(f"{outbox.DEBEZIUM_TABLE}; {ORDERS_TABLE}; {TRACED_TABLE}")
        self.relays = Relays(self.database, self.kafka, stack)
        self.backlog_end_lsn = 0
        self._backlog: Backlog | None = None
        self._slot_numbers = itertools.count()

    def load(self, backlog: Backlog) -> None:
        """Makes `backlog` all that the tables hold, and all the WAL that the next slots see."""
        if backlog == self._backlog:
            return
        self._backlog = backlog
        self._drop_slot(_ORIGINAL_SLOT)
        if isinstance(backlog.events, MixedEvents):
            self.database.execute(backlog.events.set_up(backlog.count))
        self.database.execute(
            f"""TRUNCATE outbox, orders, traced_outbox; DROP PUBLICATION IF EXISTS {PUBLICATION};
            CREATE PUBLICATION {PUBLICATION} FOR TABLE {backlog.events.table}"""
        )
        self.database.execute(
            "SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [_ORIGINAL_SLOT]
        )
        last, step = backlog.count - 1, backlog.per_transaction
        numbers = f"SELECT generate_series(low, least(low + {step} - 1, {last}))"
        with self.database.connect() as connection:
            connection.execute("SET synchronous_commit = off")
            connection.execute(
                f"""DO $$ BEGIN FOR low IN 0..{last} BY {step} LOOP
                    {backlog.events.insert(numbers)}; COMMIT;
                END LOOP; END $$""".encode()
            )
            connection.execute("CHECKPOINT")
        self.backlog_end_lsn = self.database.current_lsn()

    def tls_keys(self) -> dict[str, str]:
        """The keys for the broker's TLS listener, whose certificate names no host."""
        return {
            "producer.override.security.protocol": "SSL",
            "producer.override.ssl.truststore.type": "PEM",
            "producer.override.ssl.truststore.location": str(self.authority.certificate),
            "producer.override.ssl.endpoint.identification.algorithm": "",
        }

    def forget_backlog(self) -> None:
        """Call this after writing to the tables."""
        self._backlog = None

    @contextlib.contextmanager
    def slot(self, *, copy: bool = True) -> Iterator[str]:
        """Names a new slot: a copy at the start of the backlog, or one for the relay to create."""
        name = f"run{next(self._slot_numbers)}"
        if copy:
            sql = "SELECT pg_copy_logical_replication_slot(%s, %s)"
            self.database.execute(sql, [_ORIGINAL_SLOT, name])
        yield name
        self._drop_slot(name)

    def is_streamed(self, slot: str) -> bool:
        """Whether the slot's WAL sender has reached the end of the backlog."""
        sql = """SELECT sent_lsn - '0/0' >= %s FROM pg_stat_replication
            JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = %s"""
        return bool(self.database.value(sql, [self.backlog_end_lsn, slot]))

    def database_cpu_seconds(self) -> float:
        """Of all the server's processes, those that have ended too."""
        postmaster = (self.postgres.data / "postmaster.pid").read_text().split()[0]
        ticks = 0
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                _state, parent, *fields = path.read_text().rpartition(")")[2].split()
                if postmaster in (path.parent.name, parent):
                    ticks += sum(map(int, fields[9:13]))  # Its own, and its ended children's.
        return ticks / os.sysconf("SC_CLK_TCK")

    def delete_event_topics(self) -> None:
        """Leaves the broker as the next workload expects it."""
        self.kafka.delete_topics(*(t for t in self.kafka.topics() if t.startswith("order")))

    def describe(self) -> dict[str, str]:
        """The hardware and the versions."""
        cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
        memory_gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
        congestion = Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip()
        java = subprocess.run(["java", "--version"], capture_output=True, text=True, check=True)
        return {
            "Machine": f"{len(os.sched_getaffinity(0))} cores of "
            f"{cpu[1] if cpu else platform.machine()}, {memory_gib:.0f} GiB, shared by all servers",
            "System": f"Linux {platform.release()}, TCP over loopback with {congestion}",
            "PostgreSQL": self.database.value("SHOW server_version"),
            "Kafka": f"{_jar_version('kafka', 'kafka-clients')}, one broker, acks=all",
            "Debezium": _jar_version("debezium", "debezium-connector-postgres"),
            "Java": java.stdout.splitlines()[0],
        }

    def _drop_slot(self, name: str) -> None:
        def gone() -> bool:
            self.database.execute(
                """SELECT CASE WHEN active THEN pg_terminate_backend(active_pid)::text
                    ELSE pg_drop_replication_slot(slot_name)::text END
                FROM pg_replication_slots WHERE slot_name = %s""",
                [name],
            )
            return self.database.slot(name) is None

        wait_until(gone, f"the slot {name} to be dropped")


def _jar_version(profile: str, artifact: str) -> str:
    return next(jars(profile).glob(f"{artifact}-[0-9]*.jar")).stem.removeprefix(f"{artifact}-")
