"""walpost verify."""

import json
import subprocess

import pytest
from confluent_kafka.admin import NewPartitions

from tests.system.relay.audit import event_id, event_number
from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.shapes import EVERY_WAY, ShapedRig, nonzero
from tests.system.relay.test_verify_tables import CONFLUENT, write_avro
from walpost_lab import Kafka, Process, wait_until, walpost_binary


def ids(report):
    return [event["id"] for event in report["events"]]


def counts(rig, *arguments, code=0):
    return nonzero(rig.report("verify", *arguments, code=code)["counts"])


@pytest.mark.parametrize(("shape", "source"), EVERY_WAY)
def test_finds_planted_faults_and_repairs_the_missing(shaped, shape, source):
    rig = shaped(shape, source)
    rig.deliver()
    rig.commit(10)
    missing = rig.commit_unseen(2)
    rig.deliver()
    assert counts(rig, code=1) == {"delivered": 10, "missing": 2}
    records = {event_number(record): record for record in rig.kafka.read(rig.topic)}
    rig.produce(records[1])
    rig.produce(records[2], value=b'{"n":-2}')
    rig.database.execute(f"UPDATE {rig.table} SET payload = '[]' WHERE id = %s", [event_id(3)])

    report = rig.report("verify", code=1)

    planted = {1: "duplicated", 2: "altered", 3: "altered", 11: "missing", 12: "missing"}
    found = {event["id"]: event["state"] for event in report["events"]}
    assert found == {event_id(number): state for number, state in planted.items()}
    assert report["counts"]["delivered"] == 7
    parts = {event["id"]: event["differences"] for event in report["events"]}
    assert parts[event_id(2)] == [{"part": "value n"}, {"part": "value padding"}]

    rig.database.execute(
        f"DELETE FROM {rig.table} WHERE id IN (%s, %s)", [event_id(2), event_id(3)]
    )
    assert rig.report("verify", "--repair")["repaired"] == 2
    repaired = [r for r in rig.kafka.read(rig.topic) if event_number(r) in missing.numbers]
    assert sorted(record.json()["n"] for record in repaired) == [11, 12]
    assert not any(record.header("walpost.replay") for record in repaired)
    assert counts(rig) == {"delivered": 9, "duplicated": 1}


@pytest.mark.parametrize(("shape", "source"), [("A", "slot"), ("B", "polling")])
def test_tells_in_flight_and_dead_lettered_from_missing(shaped, shape, source):
    rig = shaped(shape, source)
    rig.config["errors.tolerance"] = "all"
    rig.commit(3)
    assert counts(rig) == {"in_flight": 3}
    rig.deliver()
    missing = rig.commit_unseen()
    letter = rig.commit(route="no topic")
    with rig.database.connect(autocommit=False) as slow:
        # Older than all that follows by its time and its transaction id, and yet not sent.
        slow.execute("SAVEPOINT inner_part")
        rig.insert(slow, age="1 day")
        rig.commit(2)
        rig.deliver()
    rig.commit(4)

    done = rig.command("verify")

    assert done.returncode == 1
    assert f"missing        {missing.id}" in done.stdout
    assert f"dead-lettered  {letter.id}" in done.stdout
    assert counts(rig, code=1) == {"delivered": 5, "missing": 1, "dead_lettered": 1, "in_flight": 5}
    slots = rig.database.rows("SELECT slot_name FROM pg_replication_slots WHERE temporary")
    assert slots == []


def test_beside_a_busy_exactly_once_relay_nothing_is_missing(shaped):
    rig = shaped("A", "slot")
    rig.config |= EXACTLY_ONCE
    relay = rig.start()
    with rig.load():
        rig.wait_for_more_commits()
        assert counts(rig, "--repair").keys() <= {"delivered", "in_flight"}
    rig.assert_nothing_lost(once=True)
    assert "reconnecting" not in relay.log


def test_after_a_lost_slot_the_gap_is_missing(shaped):
    rig = shaped("A", "slot")
    rig.commit(2)
    rig.deliver()
    rig.commit(3)
    rig.drop_slot()
    report = rig.report("verify", code=1)
    assert nonzero(report["counts"]) == {"delivered": 2, "missing": 3}
    assert "there is a gap" in report["notes"][0]


def test_tells_retention_from_missing_and_keeps_to_the_range(shaped):
    rig = shaped("B", "polling")
    rig.commit(4, keys=1, age="3 days")
    rig.deliver()
    rig.expire_records()
    rig.commit(2, keys=1)
    rig.deliver()
    rig.commit_unseen(keys=1)

    assert counts(rig, code=1) == {"expired": 4, "delivered": 2, "missing": 1}
    assert counts(rig, "--until", "2d") == {"expired": 4}
    assert counts(rig, "--since", "1 hour ago", code=1) == {"delivered": 2, "missing": 1}
    assert counts(rig, "--since", "2001-01-01", "--until", "2001-01-02T00:00:00Z") == {}
    for bad in ["7", "soon", "2025-13-45", "'; SELECT 1 --x"]:
        done = rig.command("verify", "--since", bad)
        assert (done.returncode, "such as 90s" in done.stderr) == (2, True)
    assert rig.command("verify", "--since", "1h", "--until", "2h").returncode == 2


def test_on_a_compacted_topic_only_a_keys_last_event_can_be_missing(shaped):
    rig = shaped("B", "polling")
    rig.kafka.create_topic(rig.topic, config={"cleanup.policy": "compact"})
    rig.commit_unseen(2, keys=1)
    rig.commit(keys=1)
    last = rig.commit_unseen(keys=1)
    rig.deliver()
    report = rig.report("verify", code=1)
    assert nonzero(report["counts"]) == {"compacted": 2, "delivered": 1, "missing": 1}
    assert ids(report) == [last.id]


def test_without_its_config_no_key_of_a_topic_is_rolled_back(shaped):
    rig = shaped("B", "polling")
    rig.topic = f"hidden-{rig.name}"
    rig.config["transforms.outbox.route.topic.replacement"] = rig.topic
    rig.kafka.create_topic(rig.topic, config={"cleanup.policy": "compact"})
    rig.allow("topic", rig.topic, "Read", "Write")
    rig.commit_unseen(keys=1)
    newer = rig.commit(keys=1)
    alone = rig.commit_unseen(keys=10)
    rig.deliver()

    report = rig.report("verify", "--repair", code=1)

    assert (nonzero(report["counts"]), report["repaired"]) == ({"delivered": 1, "missing": 2}, 1)
    assert "Grant DescribeConfigs" in report["notes"][0]
    assert sorted(map(event_number, rig.kafka.read(rig.topic))) == [*newer.numbers, *alone.numbers]


def test_on_a_compacted_topic_only_what_is_surely_a_keys_last_event_is_repaired(shaped):
    rig = shaped("B", "polling")
    rig.kafka.create_topic(rig.topic, config={"cleanup.policy": "compact"})
    # A transaction that began earlier than another may still be the later one to commit.
    rig.commit_unseen(keys=1)
    rig.commit(keys=1, age="1 minute")
    rig.deliver()
    assert rig.report("verify", "--repair", code=1)["repaired"] == 0

    last = rig.commit_unseen(keys=1)
    assert rig.report("verify", "--repair", code=1)["repaired"] == 1
    assert event_number(rig.kafka.read(rig.topic)[-1]) == last.numbers[0]

    rig.commit_unseen(keys=1)
    rig.commit(keys=1)
    report = rig.report("verify", "--repair", code=1)
    assert (report["counts"]["in_flight"], report["repaired"]) == (1, 0)


def test_what_expired_before_partitions_were_added_is_not_resent(shaped):
    rig = shaped("B", "polling")
    rig.kafka.create_topic(rig.topic, 1)
    rig.commit(10, age="3 days")
    rig.deliver()
    rig.expire_records()
    admin = rig.kafka.admin()
    admin.create_partitions([NewPartitions(rig.topic, 5)])[rig.topic].result()
    wait_until(lambda: rig.kafka.topics()[rig.topic] == 5, "the new partitions")
    newer = rig.commit(10)
    rig.deliver()

    report = rig.report("verify", "--repair", code=1)

    assert (report["repaired"], "partitions were added" in report["notes"][0]) == (0, True)
    assert sorted(map(event_number, rig.kafka.read(rig.topic))) == list(newer.numbers)


@pytest.mark.full
def test_what_the_brokers_own_cleaner_removes_is_not_missing(make_rig, stack):
    kafka = stack.enter_context(Kafka(properties={"log.cleaner.backoff.ms": 100}))
    rig = make_rig(kafka=kafka, kind=ShapedRig).reshape("A", "slot")
    eager = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    kafka.create_topic(rig.topic, 1, eager)
    rig.start()

    def compacted():
        rig.commit(keys=1)
        return len(kafka.read(rig.topic)) < len(rig.committed) - 5

    wait_until(compacted, "compaction", timeout=180)
    assert counts(rig)["compacted"] > 0


def test_records_that_hold_the_clock_or_a_schema_are_not_altered(shaped):
    rig = shaped("B", "polling")
    rig.config |= {
        "value.converter.schemas.enable": "true",
        "transforms.outbox.table.fields.additional.placement": "type:envelope",
    }
    rig.commit(route=f"{rig.name}-first")
    rig.commit(2)
    rig.deliver()
    rig.database.execute("DELETE FROM outbox_event WHERE id = %s", [event_id(1)])
    assert counts(rig) == {"delivered": 2}

    rig.config |= {
        "transforms": "outbox,stamp",
        "transforms.stamp.type": "org.apache.kafka.connect.transforms.InsertField$Value",
        "transforms.stamp.timestamp.field": "at",
    }
    rig.commit(2)
    rig.deliver()
    assert "only keys are compared" in rig.report("verify")["notes"][0]


def test_avro_records_are_compared_field_by_field(shaped, stack):
    rig = shaped("B", "polling")
    write_avro(rig, stack, CONFLUENT)
    rig.commit(3)
    rig.deliver()
    rig.commit_unseen()
    change = "UPDATE outbox_event SET payload = payload || '{\"n\": 9}' WHERE id = %s"
    rig.database.execute(change, [event_id(1)])

    report = rig.report("verify", "--show-values", "--repair", code=1)

    assert nonzero(report["counts"]) == {"delivered": 2, "altered": 1, "missing": 1}
    assert report["events"][1]["differences"] == [{"part": "value n", "row": "9", "record": "1"}]
    assert counts(rig, code=1) == {"delivered": 3, "altered": 1}


def test_refuses_a_connector_without_an_outbox_or_an_id(shaped):
    rig = shaped("B", "polling")
    rig.commit()
    plain = rig.command("verify", "--set", "transforms=")
    assert (plain.returncode, "EventRouter" in plain.stderr) == (2, True)
    rig.config |= {
        "transforms": "outbox,drop",
        "transforms.drop.type": "org.apache.kafka.connect.transforms.DropHeaders",
        "transforms.drop.headers": "id",
    }
    done = rig.command("verify")
    assert (done.returncode, "the header id" in done.stderr) == (2, True)


def test_memory_is_bounded(shaped, tmp_path, full):
    rows = 10_000_000 if full else 60_000
    rig = shaped("A", "slot")
    rig.config["extended.headers.enabled"] = "false"
    rig.database.execute("ALTER TABLE outbox DROP CONSTRAINT outbox_pkey, REPLICA IDENTITY FULL")
    rig.commit(rows, keys=1000)
    relay = rig.launch()
    relay.wait_for_log("streaming from", timeout=3600)
    missing = rig.commit_unseen()
    rig.wait_until_done()
    connector = tmp_path / "connector.json"
    connector.write_text(json.dumps(rig.config))
    command = [
        walpost_binary(),
        "verify",
        connector,
        "--bootstrap-servers",
        rig.bootstrap,
        "--json",
    ]

    verify = Process(command, tmp_path / "verify.log", env={"TMPDIR": str(tmp_path)})
    wait_until(lambda: verify.peak_rss_bytes and not verify.running, "verify", timeout=3600)

    report = json.loads(verify.log.splitlines()[-1])
    assert (report["counts"]["delivered"], ids(report)) == (rows, [missing.id])
    print(f"peak RSS {verify.peak_rss_bytes >> 20} MiB")
    assert verify.peak_rss_bytes < 128 << 20
    assert sorted(path.name for path in tmp_path.iterdir()) == ["connector.json", "verify.log"]
    env = {"TMPDIR": str(tmp_path / "absent")}
    no_room = subprocess.run(command, env=env, capture_output=True, text=True)
    assert (no_room.returncode, "set TMPDIR" in no_room.stderr) == (1, True)
