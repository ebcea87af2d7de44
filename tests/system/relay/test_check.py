"""`walpost check` finds what would stop a relay, says what mends it, and changes nothing."""

import json
import re

import pytest

from tests.system.relay.test_startup import Pooler
from walpost_lab import Kafka


def check(rig, *arguments):
    done = rig.command("check", "--json", *arguments)
    report = json.loads(done.stdout)
    assert report["ok"] == (not findings(report, "fail")) == (done.returncode == 0)
    return report


def findings(report, level, subject=None):
    return [
        finding["message"]
        for finding in report["findings"]
        if finding["level"] == level and subject in (None, finding["subject"])
    ]


def statements(messages):
    return re.findall(r"\b(?:ALTER|CREATE|GRANT) [^;]*;", " ".join(messages))


def test_a_sound_setup_passes_and_is_left_as_it_was(rig):
    rig.own_tables()
    # With the ACLs alone `check` cannot tell whether the brokers create topics, and so it warns.
    rig.log_in_to_kafka = False
    rig.commit(3)
    report = check(rig)

    assert not findings(report, "fail") + findings(report, "warn")
    assert {f["subject"] for f in report["findings"] if f["level"] == "pass"} >= {
        *("config", "database", "wal_level", "replication", "publication", "table", "slot"),
        *("kafka", "position", "topic", "size"),
    }
    assert rig.slot is None
    assert not rig.published_tables()
    assert [topic for topic in rig.kafka.topics() if rig.name in topic] == []


def test_the_preview_is_the_record_that_the_newest_row_becomes(rig):
    rig.kafka.create_topic(rig.topic, partitions=50)
    rig.commit(20)
    # The newest row takes the place of the oldest on its page.
    rig.database.execute("DELETE FROM outbox WHERE ctid = '(0,1)'")
    rig.database.execute("VACUUM outbox")
    newest = rig.commit(padding=1, filler="private")

    assert "private" not in rig.command("check").stdout + rig.command("check", "--json").stdout
    assert "private" in rig.command("check", "--show-payload").stdout
    (preview,) = check(rig, "--show-payload")["previews"]

    rig.start()
    records = rig.kafka.wait_for_records(rig.topic, 20)
    (sent,) = [r for r in records if dict(r.headers)["id"].decode() == newest.id]
    assert (preview["topic"], preview["partition"]) == (sent.topic, sent.partition)
    assert (preview["key"].encode(), preview["value"].encode()) == (sent.key, sent.value)
    shown = [(header["name"], header["value"].encode()) for header in preview["headers"]]
    assert [h for h in shown if "runId" not in h[0]] == [
        h for h in sent.headers if "runId" not in h[0]
    ]


def test_only_the_end_of_a_large_table_is_read(rig):
    rig.database.execute("ALTER TABLE outbox SET (fillfactor = 10)")
    rig.commit(9000, padding=700)
    newest = rig.commit()
    # The most recent write is now on the first page.
    rig.database.execute("UPDATE outbox SET type = 'Changed' WHERE ctid = '(0,1)'")

    (preview,) = check(rig)["previews"]
    assert {"name": "id", "value": newest.id} in preview["headers"]


def test_a_binary_payload_is_previewed_in_hexadecimal(rig):
    rig.commit()
    rig.database.execute(r"ALTER TABLE outbox ALTER payload TYPE bytea USING '\x00ff'")
    rig.config["value.converter"] = "io.debezium.converters.BinaryDataConverter"

    assert check(rig, "--show-payload")["previews"][0]["value"] == r"\x00ff"


def test_one_report_holds_all_the_sql_that_a_new_role_and_server_need(make_rig):
    rig = make_rig(settings={"wal_level": "replica"})
    rig.unpublish()
    rig.database.execute(f"CREATE ROLE {rig.name} LOGIN PASSWORD '{rig.database.password}'")
    rig.config["database.user"] = rig.name
    rig.commit(3)

    cures = statements(findings(check(rig), "fail"))
    assert "ALTER SYSTEM SET wal_level = logical;" in cures
    for statement in cures:
        rig.database.execute(statement)
    rig.postgres.restart()

    assert check(rig)["ok"]
    rig.start()
    rig.assert_nothing_lost(once=True)


def test_a_server_with_no_free_slot_is_told_what_to_set(make_rig):
    rig = make_rig(settings={"max_replication_slots": "1"})
    rig.database.execute("SELECT pg_create_physical_replication_slot('other')")

    (cure,) = statements(findings(check(rig), "fail", "slot"))
    rig.database.execute(cure)
    rig.postgres.restart()
    assert check(rig)["ok"]


def test_a_pooler_is_named(rig):
    rig.proxy_database(Pooler)
    rig.config["database.sslmode"] = "disable"

    (failure,) = findings(check(rig), "fail")
    assert "direct connection" in failure


def test_a_missing_column_is_named_with_its_key(rig):
    rig.database.execute("ALTER TABLE outbox RENAME aggregateid TO aggregate_id")

    (failure,) = findings(check(rig), "fail", "table")
    assert "aggregate_id" in failure
    assert "transforms.outbox.table.field.event.key" in failure


@pytest.mark.parametrize(("mode", "level"), [("initial", "fail"), ("no_data", "warn")])
def test_a_bad_row_fails_only_if_a_snapshot_would_meet_it(rig, mode, level):
    rig.config["snapshot.mode"] = mode
    bad = rig.commit(route="not a topic")
    rig.commit()

    report = check(rig)
    (finding,) = findings(report, level, "rows")
    assert bad.id in finding
    assert report["ok"] == (level == "warn")


def test_size_limits_come_with_settings_that_let_the_row_pass(rig):
    rig.kafka.create_topic(rig.topic, config={"max.message.bytes": "5000"})
    rig.commit()
    assert "up to 5000 bytes" in findings(check(rig), "warn", "size")[0]

    rig.commit(padding=2_000_000)
    failures = " ".join(findings(check(rig), "fail", "size"))
    rig.config |= re.findall(r"(producer\.override\.max\.request\.size)=(\d+)", failures)
    rig.kafka.alter_topic(rig.topic, dict(re.findall(r"(max\.message\.bytes)=(\d+)", failures)))
    assert not findings(check(rig), "fail", "size")
    rig.start()
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_topic_that_nobody_would_create_fails(make_rig, stack):
    rig = make_rig(
        kafka=stack.enter_context(Kafka(properties={"auto.create.topics.enable": "false"}))
    )
    del rig.config["heartbeat.interval.ms"]
    rig.commit()

    (failure,) = findings(check(rig), "fail")
    assert f"--create --topic {rig.topic}" in failure

    rig.config["topic.creation.default.partitions"] = "2"
    rig.config["topic.creation.default.replication.factor"] = "1"
    assert check(rig)["ok"]


@pytest.mark.full
def test_the_database_is_checked_though_no_broker_answers(rig):
    rig.commit()
    rig.kafka.freeze()

    report = check(rig)
    assert findings(report, "fail") == findings(report, "fail", "kafka") != []
    assert findings(report, "pass", "table")
    assert report["previews"][0]["topic"] == rig.topic


def test_a_running_relay_is_not_disturbed(rig):
    relay = rig.start()
    with rig.load():
        rig.wait_for_deliveries(10)
        assert "with no gap" in findings(check(rig), "pass", "position")[0]
    rig.assert_nothing_lost(once=True)
    assert relay.log.count("streaming from") == 1


def test_only_the_differences_that_apply_are_listed(rig):
    rig.own_tables()

    def subjects():
        return [text.split(":")[0] for text in findings(check(rig), "note", "difference")]

    rig.database.execute("ALTER TABLE outbox ADD note text DEFAULT 'none', ADD place pg_lsn")
    assert subjects() == ["JSON expansion"]

    rig.config["transforms.outbox.table.expand.json.payload"] = "false"
    rig.config["transforms.outbox.table.fields.additional.placement"] = "note:header,place:header"
    assert subjects() == ["NULL with a default", "Unknown type"]

    rig.config["value.converter.replace.null.with.default"] = "true"
    del rig.config["publication.autocreate.mode"]
    assert subjects() == ["Publication", "Unknown type"]
