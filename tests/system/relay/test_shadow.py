"""`walpost shadow` beside a live walpost. tests/system/differential runs it beside Debezium."""

import itertools
import json
import signal

import pytest
from confluent_kafka import Producer

from tests.system.relay.rig import EXACTLY_ONCE
from walpost_lab import acls, wait_until
from walpost_lab.fake_registry import FakeRegistry
from walpost_lab.shadow import Shadow

UNTIL_INTERRUPTED = "--for=1h"


@pytest.fixture
def shadow(rig, stack):
    """Starts one with the rights that the manual lists, and waits until it compares."""

    def start(*arguments, wait=True, user=acls.RECONCILER, text=False):
        config = rig.config | acls.login(user)
        flags = arguments if text else ("--json", *arguments)
        process = stack.enter_context(Shadow(config, rig.kafka.address("LOGIN"), *flags))
        stack.callback(lambda: print(f"--- walpost shadow\n{process.log[-6000:]}"))
        if wait:
            process.wait_until_comparing()
        return process

    return start


def slots(rig) -> set[str]:
    sql = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    return {name for (name,) in rig.database.rows(sql)}


def kinds(report) -> dict:
    return {(found["kind"], found["field"]): found["count"] for found in report["findings"]}


def test_it_compares_under_load_and_leaves_nothing_behind(rig, shadow):
    rig.start()
    with rig.load():
        rig.wait_for_deliveries(6)
        publications = rig.database.rows("SELECT xmin::text, * FROM pg_publication")
        topics = {topic for topic in rig.kafka.topics() if rig.name in topic}
        interrupted, killed = shadow(UNTIL_INTERRUPTED), shadow(UNTIL_INTERRUPTED)
        assert len(slots(rig)) == 3
        killed.signal(signal.SIGKILL)
        interrupted.wait_for_log(" identical")
        report = interrupted.interrupt()
    assert report["ok"]
    assert report["identical"] > 0
    wait_until(lambda: slots(rig) == {rig.name}, "the temporary slots to go")
    assert rig.database.rows("SELECT xmin::text, * FROM pg_publication") == publications
    assert {topic for topic in rig.kafka.topics() if rig.name in topic} - topics <= {
        f"__debezium-heartbeat.{rig.name}"
    }
    rig.assert_nothing_lost()


def test_it_catches_a_missing_record_a_header_and_a_digit(rig, shadow):
    """The topic that it reads is a copy of the live one, with faults."""
    rig.start()
    copy = f"{rig.name}.copy"
    rig.database.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [rig.role])
    rig.config |= {"slot.name": rig.role, "transforms.outbox.route.topic.replacement": copy}
    quiet = shadow(UNTIL_INTERRUPTED)
    telling = shadow(UNTIL_INTERRUPTED, "--show-values", text=True)
    rig.commit(5, keys=1, padding=3, filler="secret")
    producer = Producer({"bootstrap.servers": rig.kafka.bootstrap, "enable.idempotence": True})
    for n, record in enumerate(rig.kafka.wait_for_records(rig.topic, 5), 1):
        value = record.value.replace(b'"n":4', b'"n":7')
        headers = [header for header in record.headers if (n, header[0]) != (3, "eventType")]
        if n != 2:
            producer.produce(copy, value, record.key, record.partition, headers=headers)
    assert producer.flush(60) == 0
    for process in (quiet, telling):
        process.wait_for_log("only walpost sends it")
        process.wait_for_log("differs in value n")
        process.wait_until(lambda p=process: "2 identical" in p.log, "the last record")

    report = quiet.interrupt()
    assert (report["ok"], report["identical"], report["different"]) == (False, 2, 2)
    assert kinds(report) == {
        ("only_walpost", None): 1,
        ("different", "header eventType"): 1,
        ("different", "value n"): 1,
    }
    assert {found["table"] for found in report["findings"]} == {"public.outbox"}
    assert "secret" not in quiet.log
    assert "Created" not in quiet.log
    telling.signal(signal.SIGINT)
    assert telling.wait(60) == 1
    assert "walpost     4\n           Live        7\n" in telling.log


def test_with_no_live_connector_or_no_change_it_does_not_pass(rig, shadow):
    alone = shadow(wait=False)
    assert alone.wait(60) == 1
    assert "no live connector to compare with" in alone.log
    rig.create_slot()
    idle = shadow("--for=1s", text=True)
    assert idle.wait(60) == 1
    assert "Nothing was compared" in idle.log


@pytest.mark.full
@pytest.mark.parametrize("delivery", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
def test_restarts_ddl_new_topics_and_strangers_are_no_findings(rig, shadow, delivery):
    rig.config |= delivery | {"heartbeat.interval.ms": "100"}
    rig.config["provide.transaction.metadata"] = "true"
    relay = rig.start()
    with rig.load(deleting=True):
        rig.wait_for_deliveries(6)
        process = shadow("--for=12s")
        for step in ("ADD COLUMN note text", "ALTER COLUMN type TYPE text"):
            rig.wait_for_more_commits()
            relay.kill()
            rig.database.execute(f"ALTER TABLE outbox {step}")
            relay = rig.start()
            rig.kafka.write(rig.topic, "key-1", "of another producer")
        rig.database.execute(
            "INSERT INTO outbox VALUES (gen_random_uuid(), %s, 'k', 'Made', '{}')",
            [f"{rig.name}-later"],
        )
        report = process.report()
    assert report["findings"] == []
    assert report["identical"] > 100


@pytest.mark.full
def test_plain_rows_beside_a_backfill_and_a_stranger(rig, shadow):
    rig.config = {key: value for key, value in rig.config.items() if "transforms" not in key}
    rig.config["key.converter"] = rig.config["value.converter"]
    rig.commit(500)
    rig.start()
    process = shadow(UNTIL_INTERRUPTED)
    rig.commit(20, then="DELETE FROM outbox WHERE aggregateid = 'key-3'")
    assert rig.command("backfill", "public.outbox", "--yes").returncode == 0
    rig.kafka.write(f"{rig.name}.public.outbox", "key", "of another producer")
    rig.commit(20)
    process.wait_for_log("144 identical")
    report = process.interrupt()
    assert report["ok"]
    assert (report["not_compared"]["resent"], report["not_compared"]["foreign"]) == (468, 1)


@pytest.mark.full
def test_it_waits_for_an_open_transaction_and_leaves_no_slot_if_killed_meanwhile(rig, shadow):
    rig.start()
    with rig.database.connect(autocommit=False) as connection:
        rig.insert(connection, 5)
        killed, patient = shadow(wait=False), shadow("--for=5s", wait=False)
        for process in (killed, patient):
            process.wait_for_log("waiting for the open transactions")
        killed.signal(signal.SIGKILL)
        wait_until(lambda: len(slots(rig)) == 2, "the killed one's slot to go")
    patient.wait_until_comparing()
    rig.commit(7)
    assert patient.report()["identical"] == 7


@pytest.mark.full
def test_beside_a_stalled_connector_memory_and_wal_are_bounded(rig, shadow):
    rig.stop(rig.start())
    waiting = shadow("--for=3s", "--wait=2s")
    bounded = shadow(UNTIL_INTERRUPTED, "--max-memory=8MB", "--max-wal=40MB")
    rig.commit(3)
    assert kinds(waiting.report()) == {("unanswered", None): 3}
    while bounded.running:
        rig.commit(5000, padding=1000)
        assert bounded.peak_rss_bytes < 100 << 20
    assert "would hold more than 40.0 MiB of WAL" in bounded.report()["gave_up"]
    assert slots(rig) == {rig.name}


@pytest.mark.full
def test_a_connector_with_a_backlog_is_waited_for(rig, shadow):
    rig.stop(rig.start())
    rig.commit(20_000)
    roomy, cramped = shadow("--for=5s"), shadow("--for=5s", "--max-memory=2MB")
    rig.commit(2000)
    roomy.wait_for_log("waiting for the live connector")
    rig.start()
    report = roomy.report()
    assert (report["ok"], report["identical"]) == (True, 2000)
    assert report["not_compared"]["outside"] == 20_000
    report = cramped.report()
    assert report["ok"]
    assert report["identical"] + report["not_compared"]["overflowed"] >= 2000


@pytest.mark.full
def test_it_rides_out_a_broker_restart_and_reports_when_the_database_stops(rig, shadow):
    rig.start()
    process = shadow(UNTIL_INTERRUPTED)
    rig.commit(5)
    process.wait_for_log("5 identical")
    rig.kafka.kill()
    rig.commit(5)
    rig.kafka.start()
    process.wait_for_log("10 identical", timeout=180)
    rig.postgres.stop()
    report = process.report()
    assert (report["ok"], report["identical"], report["findings"]) == (False, 10, [])
    assert report["gave_up"]


@pytest.mark.full
def test_missing_rights_are_named(rig, shadow):
    rig.start()
    writer = shadow(UNTIL_INTERRUPTED, user=acls.RELAY)
    rig.commit()
    assert f"needs the Read right on the topic {rig.topic}" in writer.report()["gave_up"]
    rig.database.execute(f"ALTER ROLE {rig.role} NOREPLICATION")
    refused = shadow(wait=False)
    assert refused.wait(60) == 1
    assert "REPLICATION" in refused.log
    assert rig.config["database.password"] not in refused.log + writer.log


@pytest.mark.full
def test_no_free_slot_is_named(make_rig):
    rig = make_rig(settings={"max_replication_slots": 1})
    rig.start()
    done = rig.command("shadow")
    assert done.returncode == 1
    assert "no free replication slot" in done.stderr


@pytest.mark.full
def test_it_registers_no_schema(rig, shadow):
    with FakeRegistry() as registry:
        rig.config |= {
            "value.converter": "io.confluent.connect.avro.AvroConverter",
            "value.converter.schema.registry.url": registry.confluent_url,
        }
        rig.stop(rig.start())
        before = registry.subjects(rig.name)
        process = shadow(UNTIL_INTERRUPTED)
        unanswered = shadow("--for=3s", "--wait=2s")
        rig.commit(3)
        (found,) = unanswered.report()["findings"]
        assert (found["kind"], found["count"]) == ("held", 3), json.dumps(found)
        assert registry.subjects(rig.name) == before
        rig.start()
        process.wait_for_log("3 identical")
        assert process.interrupt()["ok"]


def unwrap_rows(rig) -> None:
    """The records then have no id, no LSN and no context headers."""
    rig.database.execute(
        "CREATE TABLE a (id int PRIMARY KEY, n numeric); CREATE TABLE b (id int PRIMARY KEY)"
    )
    rig.publish("TABLE a, b")
    rig.config = {key: value for key, value in rig.config.items() if "transforms" not in key}
    rig.config |= {
        "table.include.list": "public.a,public.b",
        "key.converter": rig.config["value.converter"],
        "extended.headers.enabled": "false",
        "transforms": "unwrap",
        "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    }


@pytest.mark.full
def test_ctrl_c_does_not_forget_a_record_that_waits(rig, shadow):
    unwrap_rows(rig)
    relay = rig.start()
    process = shadow(UNTIL_INTERRUPTED)
    rig.database.execute("INSERT INTO a VALUES (1, 1)")
    process.wait_for_log("1 identical")
    rig.stop(relay)
    rig.database.execute("INSERT INTO a VALUES (2, 2)")
    process.wait_for_log("1 wait for the live connector")
    report = process.interrupt()
    assert not report["ok"]
    assert "1 records had no counterpart" in report["gave_up"]


@pytest.mark.full
def test_a_table_that_only_the_live_connector_sends_is_found_without_headers(rig, shadow):
    unwrap_rows(rig)
    rig.start()
    rig.database.execute("INSERT INTO b VALUES (0)")
    rig.kafka.wait_for_records(f"{rig.name}.public.b", 1)
    rig.kafka.write(f"{rig.name}.payments", "key", "of another producer")
    rig.config["table.include.list"] = "public.a"
    process = shadow("--for=15s")
    for n in itertools.takewhile(lambda _: process.running, itertools.count(1)):
        rig.database.execute(f"INSERT INTO a VALUES ({n}, 1); INSERT INTO b VALUES ({n})")
        rig.kafka.write(f"{rig.name}.payments", "key", "of another producer")
        rig.wait_for_acknowledgement()
    report = process.report()
    assert [(found["kind"], found["table"]) for found in report["findings"]] == [
        ("only_live", "public.b")
    ]


@pytest.mark.full
def test_it_alters_and_creates_nothing_even_with_the_right_to(rig, shadow):
    rig.own_tables()
    rig.config |= {
        "table.include.list": "public.outbox.*",
        "publication.autocreate.mode": "filtered",
        "heartbeat.interval.ms": "100",
        "heartbeat.action.query": "INSERT INTO noise VALUES (1, 'beat')",
    }
    rig.stop(rig.start())
    rig.database.execute(
        f"CREATE TABLE outbox2 (LIKE outbox INCLUDING ALL); ALTER TABLE outbox2 OWNER TO {rig.role}"
    )

    def state():
        topics = {topic for topic in rig.kafka.topics() if rig.name in topic}
        beats = rig.database.value("SELECT count(*) FROM noise")
        records = len(rig.kafka.read(rig.position_topic))
        return rig.published_tables(), beats, rig.confirmed_lsn, topics, records

    before = state()
    with Shadow(rig.config, rig.kafka.bootstrap, "--json", "--for=6s", "--wait=2s") as process:
        process.wait_until_comparing()
        rig.commit(3)
        assert kinds(process.report()) == {("unanswered", None): 3}
    assert state() == before


@pytest.mark.full
def test_suspended_or_taken_for_a_standby_it_lets_go_of_its_slot(make_rig, stack):
    rig = make_rig()
    rig.create_slot()
    suspended, running = (
        stack.enter_context(Shadow(rig.config, rig.kafka.bootstrap, "--json", UNTIL_INTERRUPTED))
        for _ in range(2)
    )
    for process in (suspended, running):
        process.wait_until_comparing()
    suspended.freeze()
    wait_until(lambda: len(slots(rig)) == 2, "the server to drop the suspended one's slot")
    rig.database.execute("ALTER SYSTEM SET synchronous_standby_names = '*'")
    rig.database.execute("SELECT pg_reload_conf()")
    assert "synchronous_standby_names has changed" in running.report(60)["gave_up"]
    wait_until(lambda: slots(rig) == {rig.name}, "the other slot to go")
