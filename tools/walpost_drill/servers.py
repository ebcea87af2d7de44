"""The servers of one drill."""

import contextlib
from dataclasses import dataclass

from walpost_drill.load import TOPIC, WITNESS_TABLE
from walpost_lab import (
    Database,
    Kafka,
    Postgres,
    Proxy,
    outbox,
    postgres_versions,
    roles,
    wait_until,
)

SLOT = "orders_outbox"
FIRST_WITH_FAILOVER_SLOTS = 17
_DATABASE = "orders"
# Shorter than the defaults, so that a fault takes seconds. Every relay gets the same.
_POSTGRES = {"wal_sender_timeout": "15s"}
_CLUSTER = {
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
    "leader.imbalance.check.interval.seconds": 2,
}


@dataclass(frozen=True)
class Needs:
    """What a fault needs beyond one database server and one broker."""

    brokers: int = 1
    standby: bool = False
    proxies: bool = False  # Between the relay and both servers.


class Servers:
    """They live as long as `stack`."""

    def __init__(self, needs: Needs, version: int | None, stack: contextlib.ExitStack) -> None:
        self.needs = needs
        if not version:
            version = postgres_versions.system_version()
            if needs.standby and version < FIRST_WITH_FAILOVER_SLOTS:
                version = max(postgres_versions.SUPPORTED)
        self.primary = stack.enter_context(Postgres(version, settings=_POSTGRES))
        self.primary.create_database(_DATABASE)
        self.database.execute(f"{outbox.DEBEZIUM_TABLE}; {WITNESS_TABLE}")
        self.database.execute(f"CREATE PUBLICATION {roles.PUBLICATION} FOR TABLE outbox")
        self.relay_login = roles.relay(self.database)
        self.database_proxy = stack.enter_context(Proxy(self.primary.port))
        self.standby: Postgres | None = None
        if needs.standby:
            self.standby = stack.enter_context(self.primary.standby(failover_slots=True))
        properties = _CLUSTER if needs.brokers > 1 else {}
        self.kafka = stack.enter_context(
            Kafka(needs.brokers, properties=properties, proxied=needs.proxies, authorizing=True)
        )
        self.kafka.allow_connector(SLOT, TOPIC)
        self.kafka.create_topic(TOPIC)
        self.bootstrap = self.kafka.address("PROXIED" if needs.proxies else "LOGIN")

    @property
    def database(self) -> Database:
        """The application's database, on whichever server is the primary."""
        return self.primary.database(_DATABASE)

    def streaming(self) -> bool:
        """Whether some relay is reading the slot."""
        sql = """SELECT state IN ('catchup', 'streaming') FROM pg_stat_replication
            JOIN pg_replication_slots ON pid = active_pid WHERE slot_name = %s"""
        return bool(self.database.value(sql, [SLOT]))

    def evict_reader(self) -> None:
        """Ends the slot's WAL sender, as wal_sender_timeout would a little later."""
        sql = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name=%s"
        self.database.execute(sql, [SLOT])

    def drop_slot(self) -> None:
        """Does nothing if there is none."""
        wait_until(lambda: not (self.database.slot(SLOT) or {}).get("active"), "an idle slot")
        if self.database.slot(SLOT):
            self.database.execute("SELECT pg_drop_replication_slot(%s)", [SLOT])

    def ready_standby(self) -> Postgres:
        """The standby, rebuilt if need be, once its copy of the slot would survive a promotion."""
        assert self.standby
        if not self.standby.running:
            self.standby.copy_from(self.primary, failover_slots=True)
            self.standby.start()
        self.standby.wait_for_synced_slot(SLOT, self.primary)
        return self.standby

    def promote(self) -> None:
        """Swaps the roles. The old primary must be down."""
        assert self.standby
        self.standby.promote()
        self.primary, self.standby = self.standby, self.primary
        self.database_proxy.target_port = self.primary.port

    def leaders(self, topic_prefix: str) -> set[int]:
        """The brokers that lead a partition of a topic whose name starts so."""
        topics = self.kafka.metadata().topics
        return {
            partition.leader
            for name, topic in topics.items()
            if name.startswith(topic_prefix)
            for partition in topic.partitions.values()
        }

    def replicas_in_sync(self) -> bool:
        """Whether every partition has all its replicas, and is led by the first of them."""
        topics = self.kafka.metadata().topics
        return all(
            len(partition.isrs) == len(partition.replicas)
            and partition.leader == partition.replicas[0]
            for topic in topics.values()
            for partition in topic.partitions.values()
        )
