"""`walpost check` reports every fault in one run, and names what was probably meant."""

import json

import pytest

from tests.system.relay.test_check import check, findings

FIVE_FAULTS = {
    "heartbeat.interval.ms": "often",
    "transforms": "outbox,later",
    "transforms.later.type": "org.example.Nonesuch",
    "key.converter": "io.confluent.connect.protobuf.ProtobufConverter",
    "database.password": "wrong",
    "producer.override.sasl.mechanism": "ROT13",
}


def check_bad_config(rig):
    done = rig.command("check", "--json")
    assert done.returncode == 2
    return json.loads(done.stdout)


def assert_one_each(messages, *phrases):
    assert [sum(phrase in m for m in messages) for phrase in phrases] == [1] * len(phrases)
    assert len(messages) == len(phrases)


def test_five_faults_of_five_kinds_come_in_one_run(rig):
    rig.config |= FIVE_FAULTS

    assert_one_each(
        findings(check_bad_config(rig), "fail"),
        "`heartbeat.interval.ms`",
        "`transforms.later.type`",
        "`key.converter`",
        "password authentication failed",
        "sasl.mechanism`",
    )
    done = rig.command("check")
    assert sum(line.startswith("fail") for line in done.stdout.splitlines()) == 5


def test_the_servers_are_checked_beside_a_bad_config_and_no_row_is_shown(rig):
    rig.commit()
    rig.kafka.create_topic(rig.position_topic, partitions=3)
    rig.kafka.create_topic(rig.dead_letter_topic, config={"cleanup.policy": "compact"})
    rig.database.execute("ALTER TABLE outbox RENAME aggregateid TO aggregate_id")
    rig.database.execute("ALTER TABLE outbox RENAME aggregatetype TO aggregate_type")
    rig.publish("TABLE noise WITH (publish = 'update')")
    rig.config |= {k: v for k, v in FIVE_FAULTS.items() if k.startswith(("transforms", "key"))}

    report = check_bad_config(rig)
    assert_one_each(
        findings(report, "fail"),
        "`transforms.later.type`",
        "`key.converter`",
        "does not publish inserts",
        "leaves out tables",
        "table.field.event.key",
        rig.position_topic,
        rig.dead_letter_topic,
    )
    assert "route.by.field" in findings(report, "fail", "table")[0]
    assert report["previews"] == []


def test_a_server_whose_keys_are_at_fault_is_not_asked(rig):
    # Without its TLS mode the login would work, and with less protection than was meant.
    rig.config["database.sslmode"] = "verify-ful"
    rig.config["producer.override.security.protocol"] = "SASL_TLS"

    report = check_bad_config(rig)
    assert {finding["subject"] for finding in report["findings"]} == {"config"}
    assert len(findings(report, "fail")) == 2
    assert "the database, the brokers" in findings(report, "note")[0]


def test_every_table_without_an_identity_is_named_with_its_missing_key(rig):
    rig.database.execute("CREATE TABLE first (n int); CREATE TABLE second (n int)")
    rig.own_tables()
    rig.config = {k: v for k, v in rig.config.items() if not k.startswith("transforms")}
    rig.config["table.include.list"] = "public.first,public.second,public.outbox"

    report = check(rig)
    assert_one_each(findings(report, "fail"), "public.first has no", "public.second has no")
    assert_one_each(
        findings(report, "warn", "table"), "first has no primary key", "second has no primary key"
    )


def test_a_list_entry_that_matches_nothing_is_given_the_nearest_name(rig):
    rig.config |= {
        "table.include.list": r"public\.outbox,public.outbx,noise,public.zzzzzzzz,public.out.*",
        "schema.exclude.list": "pubilc",
        "snapshot.include.collection.list": f"{rig.database.name}.public.outbox",
        "message.key.columns": "public.outbocks:id",
        "column.mask.hash.SHA-256.with.salt.pepper": "public.outbox.tpye",
    }

    warnings = findings(check(rig), "warn", "list")
    assert sorted(warnings) == [
        "`column.mask.hash.SHA-256.with.salt.********`: public.outbox.tpye matches no column of a"
        " captured table; did you mean public.outbox.type?",
        "`message.key.columns`: public.outbocks matches no captured table;"
        " did you mean public.outbox?",
        "`schema.exclude.list`: pubilc matches no schema that has a table; did you mean public?",
        f"`snapshot.include.collection.list`: {rig.database.name}.public.outbox matches no"
        " captured table; did you mean public.outbox?",
        "`table.include.list`: noise matches no table; did you mean public.noise?",
        "`table.include.list`: public.outbx matches no table; did you mean public.outbox?",
        "`table.include.list`: public.zzzzzzzz matches no table",
    ]


@pytest.mark.parametrize("key", ["database.password", "table.include.list"])
def test_a_missing_key_is_named_as_the_cause(rig, key):
    del rig.config[key]
    assert any(f"`{key}` is missing" in message for message in findings(check(rig), "fail"))


@pytest.mark.full
def test_a_missing_protocol_is_named_when_the_brokers_hang_up(rig):
    rig.bootstrap = rig.kafka.address("LOGIN")
    (failure,) = findings(check(rig), "fail")
    assert failure.startswith("`producer.override.security.protocol` is missing")
