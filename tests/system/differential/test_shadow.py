"""`walpost shadow` beside real Debezium, under load."""

import contextlib
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from walpost_lab import Connect, Postgres, acls, roles
from walpost_lab.fake_registry import FakeRegistry
from walpost_lab.shadow import Shadow

from .case import COPY_DEBEZIUM, REGISTRY, Case
from .connectors import connector_config, debezium, wait_for_stream
from .shadowed import SHADOWED, Shadowed

pytestmark = pytest.mark.full

CONFIGS_AT_ONCE = 7
ROOM = {"max_replication_slots": 40, "max_wal_senders": 40, "max_connections": 200}
LONG_ENOUGH = ("--json", "--show-values", "--for=8s", "--wait=2m")


@contextlib.contextmanager
def beside_debezium(shadowed: Shadowed, postgres, kafka, connect, registry):
    """Yields a function that starts a shadow, and one that commits the load's next transaction."""
    case = Case(f"shadow_{shadowed.name}", shadowed.config, shadowed.setup, [])
    database = postgres.create_database(case.prefix)
    database.execute(case.fill(case.setup))
    config = connector_config(case, database) | {"snapshot.mode": "no_data"}
    config = {key: value.replace(REGISTRY, registry.confluent_url) for key, value in config.items()}
    kafka.allow(acls.RECONCILER, "topic", "*", "Read")
    with contextlib.ExitStack() as stack:
        connector = stack.enter_context(debezium(connect)(database, config))
        wait_for_stream(connector, database, case.prefix)
        connection = stack.enter_context(database.connect())
        login = {"database.user": roles.relay(database).user} | acls.login(acls.RECONCILER)

        def start(more: dict, *arguments: str) -> Shadow:
            brokers = kafka.address("LOGIN")
            return stack.enter_context(Shadow(config | login | more, brokers, *arguments))

        def commit() -> None:
            connection.execute(case.fill(next(shadowed.load)).encode())
            time.sleep(0.1)

        yield start, commit, config["name"]


@pytest.fixture(scope="module")
def servers(shared_kafka):
    with (
        Postgres(settings=ROOM) as postgres,
        Connect(shared_kafka, converters=["confluent"]) as connect,
        FakeRegistry() as registry,
    ):
        yield postgres, shared_kafka, connect, registry


def test_identical_with_the_key_and_only_documented_differences_without(servers):
    def faults(shadowed: Shadowed) -> list[str]:
        with beside_debezium(shadowed, *servers) as (start, commit, _):
            commit()
            keyed, plain = start(COPY_DEBEZIUM, *LONG_ENOUGH), start({}, *LONG_ENOUGH)
            while keyed.running or plain.running:
                commit()
            with_key, without = keyed.report(), plain.report()
        print(shadowed.name, with_key["identical"], without["identical"], without["different"])
        named = {(found["difference"], found["removed_by"]) for found in without["findings"]}
        documented = {(row, "walpost.compatibility=debezium") for row in shadowed.differences}
        unexpected = [
            found
            for found in without["findings"]
            if (found["difference"], found["removed_by"]) not in documented
        ]
        wrong = [with_key | {"findings": with_key["findings"][:4]}] if not with_key["ok"] else []
        if named != documented or without["ok"] == bool(documented):
            wrong.append(without | {"findings": unexpected[:4], "named": str(named)})
        return [f"{shadowed.name}: {json.dumps(report, ensure_ascii=False)}" for report in wrong]

    assert len(SHADOWED) >= 20
    with ThreadPoolExecutor(CONFIGS_AT_ONCE) as pool:
        results = {shadowed.name: pool.submit(faults, shadowed) for shadowed in SHADOWED}
    reports = [
        line
        for name, result in results.items()
        for line in ([f"{name}: {result.exception()}"] if result.exception() else result.result())
    ]
    if reports:
        pytest.fail("\n\n".join(reports), pytrace=False)


def test_a_restart_and_an_incremental_snapshot_are_no_findings(servers):
    signal = """INSERT INTO signals VALUES
        ('s', 'execute-snapshot', '{"data-collections": ["public.t"]}')"""

    def load():
        yield from ["UPDATE t SET n = n + 1 WHERE id < 5"] * 20
        yield signal
        while True:
            yield "UPDATE t SET n = n + 1 WHERE id < 5"

    shadowed = Shadowed(
        "restarted",
        {"signal.data.collection": "public.signals", "publication.autocreate.mode": "all_tables"},
        """CREATE TABLE signals (id text PRIMARY KEY, type text, data text);
           CREATE TABLE t (id int PRIMARY KEY, n int);
           INSERT INTO t SELECT generate_series(1, 50), 0""",
        load(),
    )
    connect = servers[2]
    with beside_debezium(shadowed, *servers) as (start, commit, name):
        stock = {
            f"{side}.converter": connect.properties[f"{side}.converter"]
            for side in ("key", "value")
        }
        process = start(stock, "--json", "--show-values", "--for=20s")
        process.wait_until_comparing()
        for _ in range(60):
            commit()
        connect.rest("POST", f"/connectors/{name}/tasks/0/restart")
        while process.running:
            commit()
        report = process.report()
    assert report["findings"] == []
    assert report["identical"] > 200
    assert report["not_compared"]["resent"] >= 45
