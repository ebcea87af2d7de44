"""Takes a case through Debezium or walpost."""

import contextlib
import dataclasses
import re
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

from walpost_lab import Connect, Database, Kafka, Postgres, Relay, acls, roles, wait_until
from walpost_lab.registry import RegistryClient

from .case import AWAIT, CATCH_UP, FILE_SIGNAL, KAFKA_SIGNAL, REGISTRY, Case
from .registered import Decoder
from .transcript import Capture


class Connector(Protocol):
    def stopped(self) -> bool:
        """Whether a bad event has stopped it."""

    def has_sent(self, last_change: range) -> bool:
        """Whether Kafka has the last change, which lies between these WAL positions."""


Start = Callable[[Database, Mapping[str, str]], contextlib.AbstractContextManager[Connector]]


class Debezium:
    def __init__(self, connect: Connect, name: str) -> None:
        self._connect, self._name = connect, name

    def stopped(self) -> bool:
        return self._connect.task_status(self._name).get("state") == "FAILED"

    def has_sent(self, last_change: range) -> bool:
        time.sleep(0.4)  # Each question makes the worker read its offsets topic to the end.
        offsets = [entry["offset"] for entry in self._connect.offsets(self._name)]
        return any(o.get("lsn", 0) >= last_change.start and "snapshot" not in o for o in offsets)


REFUSED_CONFIG = 2


class Walpost:
    def __init__(self, relay: Relay, database: Database, slot: str) -> None:
        self._relay, self._database, self._slot = relay, database, slot

    def stopped(self) -> bool:
        if not self._relay.running:
            assert self._relay.wait(0) == REFUSED_CONFIG, self._relay.log
            return True
        # A busy broker can take long enough over a new topic for the relay to say so.
        return bool(re.search("held at event (?!.*does not exist)", self._relay.log))

    def has_sent(self, last_change: range) -> bool:
        return self._database.confirmed_lsn(self._slot) >= last_change.stop


def debezium(connect: Connect) -> Start:
    @contextlib.contextmanager
    def start(_: Database, config: Mapping[str, str]) -> Iterator[Connector]:
        name = config["name"]
        connect.register(name, config, wait=False)
        try:
            yield Debezium(connect, name)
            trace = connect.task_status(name).get("trace", "ran to the end").splitlines()
            print(name, *(line[:600] for line in trace if not line.startswith("\t")), sep="\n  ")
        finally:
            connect.stop_connector(name)
            connect.delete(name)

    return start


def walpost(kafka: Kafka) -> Start:
    @contextlib.contextmanager
    def start(database: Database, config: Mapping[str, str]) -> Iterator[Connector]:
        with Relay(*with_least_rights(config, database, kafka)) as relay:
            try:
                connector = Walpost(relay, database, config["slot.name"])
                # Unlike Debezium it opens its stream before its snapshot, so only its log tells.
                wait_until(
                    lambda: "streaming from" in relay.log or connector.stopped(),
                    "the snapshot",
                    180,
                )
                yield connector
            except TimeoutError as error:
                raise TimeoutError(f"{error}\n{relay.log}") from None
            print(*re.findall(".*held at event.*", relay.log), sep="\n", end="")

    return start


def with_least_rights(
    config: Mapping[str, str], database: Database, kafka: Kafka
) -> tuple[dict[str, str], str]:
    """The config and the brokers for a walpost that has only the rights that the manual lists."""
    if not database.rows("SELECT FROM pg_publication"):
        database.execute(_debeziums_publication(config, database))
    # The transforms of a case may put the prefix anywhere in a topic's name.
    kafka.allow_connector(config["topic.prefix"], "*")
    login = {"database.user": roles.relay(database).user} | acls.login()
    if "signal.kafka.topic" in config:
        kafka.allow(acls.RELAY, "topic", config["signal.kafka.topic"], "Read")
        login["signal.kafka.bootstrap.servers"] = kafka.address("LOGIN")
    return {**config, **login}, kafka.address("LOGIN")


def _debeziums_publication(config: Mapping[str, str], database: Database) -> str:
    """The statement by which the owner makes what Debezium, as a superuser, makes by itself."""
    mode = config.get("publication.autocreate.mode", "all_tables")
    target = "FOR ALL TABLES" if mode == "all_tables" else ""
    if mode == "filtered":
        sql = """SELECT string_agg(format('%%I.%%I', schemaname, tablename), ', ') FROM pg_tables
                 WHERE schemaname = 'public' AND schemaname || '.' || tablename ~* %s"""
        patterns = config.get("table.include.list", ".*").replace(",", "|")
        patterns += "|" + config.get("signal.data.collection", "")
        target = f"FOR TABLE {database.value(sql, [f'^({patterns})$'])}"
    skipped = config.get("skipped.operations", "").split(",")
    names = {"c": "insert", "u": "update", "d": "delete", "t": "truncate"}
    operations = ", ".join(name for letter, name in names.items() if letter not in skipped)
    via_root = config.get("publish.via.partition.root", "false")
    options = f"publish = '{operations}', publish_via_partition_root = {via_root}"
    return f"CREATE PUBLICATION {roles.PUBLICATION} {target} WITH ({options})"


def connector_config(case: Case, database: Database) -> dict[str, str]:
    return {
        # Connect keeps an offset under this name for good.
        "name": f"{case.prefix}-{time.time_ns()}",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": database.host,
        "database.port": str(database.port),
        "database.dbname": database.name,
        "database.user": database.user,
        "database.password": database.password,
        "plugin.name": "pgoutput",
        "slot.name": case.prefix,
        "topic.prefix": case.prefix,
        **{key: case.fill(value) for key, value in case.config.items()},
    }


def wait_for_stream(connector: Connector, database: Database, slot: str) -> None:
    sql = """SELECT true FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
             WHERE slot_name = %s AND state = 'streaming'"""
    wait_until(lambda: connector.stopped() or database.value(sql, [slot]), "the stream", 180)


def commit(database: Database, sql: str) -> range:
    """Returns the stretch of WAL that holds the transaction."""
    end = "SELECT pg_current_wal_insert_lsn() - '0/0'"
    before = int(database.value(end))
    database.execute(sql)
    return range(before, database.current_lsn())


def wait_until_sent(connector: Connector, last_change: range) -> None:
    wait_until(
        lambda: connector.stopped() or connector.has_sent(last_change), "the last change", 120
    )


def read_topics(kafka: Kafka, prefix: str, stopped: bool, started_ms: int) -> Capture:
    """Leaves out the position record, which is walpost's own."""
    topics = {
        topic: partitions
        for topic, partitions in sorted(kafka.topics().items())
        if prefix in topic and not topic.startswith("__walpost-position")
    }
    records = [record for topic in topics for record in kafka.read(topic)]
    return Capture(records, topics, stopped, range(started_ms, time.time_ns() // 10**6 + 1))


def run(
    case: Case,
    start: Start,
    postgres: Postgres,
    kafka: Kafka,
    registry: RegistryClient | None = None,
) -> Capture:
    """Leaves nothing behind but its schemas, so that the same case can run again."""
    started_ms = time.time_ns() // 10**6
    database = postgres.create_database(case.prefix)
    signal_file = Path(tempfile.gettempdir(), f"{database.port}-{case.prefix}-signals")
    places = {"BROKERS": kafka.bootstrap, "SIGNAL_FILE": str(signal_file)}
    config = {k: places.get(v, v) for k, v in connector_config(case, database).items()}
    try:
        database.execute(case.fill(case.setup))
        if registry:
            config = {key: value.replace(REGISTRY, registry.url) for key, value in config.items()}
        if "signal.kafka.topic" in config:
            kafka.create_topic(config["signal.kafka.topic"], partitions=1)
        with start(database, config) as connector:
            wait_for_stream(connector, database, case.prefix)
            last_change = range(0)
            for sql in [*case.changes, CATCH_UP]:
                if sql == CATCH_UP:
                    wait_until_sent(connector, last_change)
                elif sql.startswith(KAFKA_SIGNAL):
                    signal = sql.removeprefix(KAFKA_SIGNAL)
                    kafka.write(config["signal.kafka.topic"], case.prefix, signal)
                elif sql.startswith(FILE_SIGNAL):
                    signal_file.write_text(sql.removeprefix(FILE_SIGNAL) + "\n")
                elif sql.startswith(AWAIT):
                    _await_notifications(kafka, case.prefix, *sql.removeprefix(AWAIT).split())
                else:
                    last_change = commit(database, case.fill(sql))
            if "heartbeat.interval.ms" in case.config:
                wait_until(lambda: _has_heartbeat(kafka, case.prefix), "a heartbeat")
            stopped = connector.stopped()
        capture = _without(case.ignored, read_topics(kafka, case.prefix, stopped, started_ms))
        if not registry:
            return capture
        records = Decoder(registry, config).in_key_order(capture.records)
        return dataclasses.replace(
            capture, records=records, subjects=registry.subjects(case.prefix)
        )
    finally:
        signal_file.unlink(missing_ok=True)
        postgres.drop_database(case.prefix)
        kafka.delete_topics(*(topic for topic in kafka.topics() if case.prefix in topic))


def _without(pattern: str, capture: Capture) -> Capture:
    if not pattern:
        return capture
    kept = [r for r in capture.records if not re.search(pattern.encode(), r.value or b"")]
    return dataclasses.replace(capture, records=kept)


def _await_notifications(kafka: Kafka, prefix: str, count: str, kind: str) -> None:
    def arrived() -> bool:
        topics = [t for t in kafka.topics() if t.startswith(f"{prefix}.notifications")]
        values = [record.value or b"" for topic in topics for record in kafka.read(topic)]
        return sum(f'"type":"{kind}"'.encode() in value for value in values) >= int(count)

    wait_until(arrived, f"{count} notifications of {kind}", 120)


def _has_heartbeat(kafka: Kafka, prefix: str) -> bool:
    return any(kafka.read(t) for t in kafka.topics() if prefix in t and "heartbeat" in t)
