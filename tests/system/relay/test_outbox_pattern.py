"""The scripts of sql/, metadata and traces, and the checkout example."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.system.relay.held_commit import ABSENT_STANDBY, held_commit
from tests.system.relay.shapes import SQL, ShapedRig
from walpost_lab import Postgres, Process, run_walpost, wait_until, walpost_binary
from walpost_lab.checkout import SOURCES, TRACE, Story

METADATA = {"walpost.headers.column": "headers", "walpost.trace.column": "traceparent"}


def own_headers(record):
    return [(name, value and value.decode()) for name, value in record.headers if name[0] != "_"]


@pytest.mark.parametrize("source", SOURCES)
def test_metadata_and_the_trace_reach_the_consumer(shaped, source):
    rig = shaped("C", source)
    rig.database.execute("ALTER TABLE outbox_event ADD tracingspancontext text")
    rig.config |= {
        "walpost.headers.column": "headers",
        "transforms.outbox.tracing.span.context.field": "tracingspancontext",
        "transforms.outbox.table.fields.additional.placement": "tenant_id:header:tenantId,"
        "correlation_id:header:correlationId,causation_id:header:causationId",
    }
    event = rig.commit()
    rig.database.execute(
        "UPDATE outbox_event SET tenant_id = 't', correlation_id = 'co', causation_id = 'ca',"
        " headers = %s, tracingspancontext = %s",
        [
            json.dumps({"id": "forged", "région": "é", "n": [1, 2]}),
            f"#Thu Jan 01 00:00:00 UTC 2026\ntraceparent={TRACE}\ntracestate=a\\=b\n",
        ],
    )
    rig.deliver()

    (record,) = rig.kafka.read(rig.topic)
    assert own_headers(record) == [
        ("id", event.id),
        ("tenantId", "t"),
        ("correlationId", "co"),
        ("causationId", "ca"),
        ("traceparent", TRACE),
        ("tracestate", "a=b"),
        ("n", "[1,2]"),
        ("région", "é"),
    ]
    assert rig.report("verify")["counts"]["delivered"] == 1


@pytest.mark.parametrize("table", ["outbox.sql", "outbox_partitioned.sql"])
def test_the_tables_work_with_the_least_rights(make_rig, table):
    rig = make_rig(kind=ShapedRig).reshape("A", "slot")
    rig.run_scripts(table, "roles.sql")
    rig.database.execute("ALTER ROLE walpost PASSWORD 'p'; ALTER ROLE walpost_pruner PASSWORD 'p'")
    rig.config |= METADATA | {"database.user": "walpost", "database.password": "p"}
    rig.config |= {"publication.name": "outbox", "publication.autocreate.mode": "disabled"}
    rig.commit(2, age="10 days")
    rig.start()
    rig.commit(2)
    rig.assert_nothing_lost(once=True)
    with pytest.raises(psycopg.errors.CheckViolation):
        rig.commit(route="no topic")

    with rig.database.connect() as connection:
        answers = connection.execute((SQL / "slot_lag.sql").read_text())
        assert answers.fetchone()[:3] == (rig.name, True, "reserved")
        assert answers.nextset() and answers.fetchone()[2] == "walpost"

    assert rig.report("verify")["counts"]["delivered"] == 4
    denied = rig.command("prune", "--older-than", "7d", "--yes")
    assert (denied.returncode, "permission denied" in denied.stderr) == (1, True)
    rig.config["database.user"] = "walpost_pruner"
    assert rig.report("prune", "--older-than", "7d", "--yes")["removed_rows"] == 2


def test_an_event_without_a_table(shaped):
    rig = shaped("A", "slot")
    script = (SQL / "emit_event.sql").read_text()
    rig.database.execute(script)
    advice = [line[5:].split("=") for line in script.splitlines() if line.startswith("--   ")]
    rig.config |= METADATA | dict(advice) | {"table.include.list": "public.none"}
    rig.config["publication.autocreate.mode"] = "no_tables"
    rig.start()
    emit = "SELECT emit_event(%s, '7', 'Placed', %s, '{\"tenant\": \"t\"}', %s)::text"
    with rig.database.connect(autocommit=False) as connection:
        connection.execute(emit, [rig.name, '{"rolled": "back"}', None])
        connection.rollback()
    with pytest.raises(psycopg.errors.RaiseException):
        rig.database.execute(emit, ["no topic", "{}", None])
    emitted = rig.database.value(emit, [rig.name, '{"total": 10.50}', TRACE])

    (record,) = rig.kafka.wait_for_records(rig.topic, 1)
    assert (record.key, record.value) == (b"7", b'{"total":10.50}')
    assert dict(own_headers(record)) == {
        "id": emitted,
        "eventType": "Placed",
        "traceparent": TRACE,
        "tenant": "t",
    }


@pytest.mark.parametrize(("first_commits", "second_inserts"), [(True, 0), (False, 1)])
def test_the_inbox_lets_one_of_two_consumers_act(database, first_commits, second_inserts):
    database.execute((SQL / "inbox.sql").read_text())
    claim = "INSERT INTO inbox (consumer, event_id) VALUES ('c', 'e') ON CONFLICT DO NOTHING"
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE query = %s AND wait_event_type = 'Lock'"
    with (
        ThreadPoolExecutor() as pool,
        database.connect() as second,
        database.connect(autocommit=False) as first,
    ):
        assert first.execute(claim).rowcount == 1
        rival = pool.submit(lambda: second.execute(claim).rowcount)
        wait_until(lambda: database.value(waiting, [claim]), "the second to wait")
        first.commit() if first_commits else first.rollback()
        assert rival.result() == second_inserts


@pytest.mark.parametrize("source", SOURCES)
def test_the_checkout_story(stack, database, kafka, source):
    Story(stack, database, kafka, source).tell()

    fulfilled = [order for (order,) in database.rows("SELECT order_id FROM fulfilments ORDER BY 1")]
    assert fulfilled == [
        "last",
        "naive",
        "next",
        "outbox-crash",
        "plain",
        "relay-crash",
        "repeated",
    ]
    assert database.value("SELECT quantity FROM stock") == 100 - len(fulfilled) - 1


def test_an_order_is_fulfilled_though_its_event_arrives_before_it_is_visible(stack, kafka, name):
    database = stack.enter_context(Postgres(settings=ABSENT_STANDBY)).create_database(name)
    story = Story(stack, database, kafka, "slot")
    story.order("first")
    story.outcome("first", orders=1, records=1, fulfilments=1)
    # This holds up only the service, which connects for each request.
    database.execute(f"ALTER DATABASE {name} SET synchronous_commit = on")
    received = """SELECT EXISTS (SELECT FROM parked_events)
                      OR EXISTS (SELECT FROM pg_locks WHERE NOT granted)"""
    with held_commit(database, story.order, "early"):
        wait_until(lambda: database.value(received), "a consumer to get the event")

    story.outcome("early", orders=1, records=1, fulfilments=1)
    assert database.rows("SELECT * FROM parked_events") == []


@pytest.mark.full
def test_one_command_tells_the_story():
    env = os.environ | {"WALPOST": str(walpost_binary())}
    command = SQL.parent / "tools" / "checkout"
    done = subprocess.run([command], env=env, capture_output=True, text=True, timeout=600)
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("order 'relay-crash': orders 1, records 2, fulfilments 1") == 2


def test_the_guide_leads_to_an_idempotent_consumer(make_rig, start_relay, stack, tmp_path):
    rig = make_rig(kind=ShapedRig)
    guide = (SQL.parent / "docs/starting/outbox.md").read_text()
    guide = guide.replace("order.events", rig.topic).replace("'order'", f"'{rig.name}'")
    blocks = dict(reversed(re.findall(r"```(\w+)\n(.*?)```", guide, re.DOTALL)))
    rig.run_scripts("outbox.sql", "roles.sql", "inbox.sql")
    rig.database.execute("ALTER ROLE walpost PASSWORD 'p'")
    connector = tmp_path / "shop.properties"
    connector.write_text(blocks["properties"])
    here = {"hostname": rig.database.host, "port": rig.database.port, "dbname": rig.name}
    moved = [f"--set=database.{key}={value}" for key, value in here.items()]
    options = {"arguments": [*moved, f"--set=topic.prefix={rig.name}"], "env": {"DB_PASSWORD": "p"}}
    assert run_walpost("check", connector, rig.bootstrap, **options).returncode == 0
    start_relay(connector, rig.bootstrap, **options).wait_for_log("streaming from")

    rig.database.execute(blocks["sql"])

    (record,) = rig.kafka.wait_for_records(rig.topic, 1)
    assert (record.key, record.value) == (b"1001", b'{"total":10.50}')
    assert [name for name, _ in own_headers(record)] == ["id", "eventType", "tenantId"]
    env = {"DSN": rig.database.dsn, "BROKERS": rig.bootstrap}
    consumer = Process([sys.executable, "-c", blocks["python"]], tmp_path / "consumer.log", env=env)
    stack.callback(consumer.kill)
    options["arguments"] += ["--key", "1001", "--yes"]
    assert run_walpost("replay", connector, rig.bootstrap, **options).returncode == 0
    consumer.wait_for_log("dropped a repeat")
    assert rig.database.rows("SELECT * FROM shipments") == [("1001",)]
