"""The main job, while nothing goes wrong."""

import json
import time

import pytest
from confluent_kafka import murmur2

from tests.system.relay.audit import event_id, event_number
from walpost_lab import outbox, wait_until


def test_a_row_becomes_the_record_that_debezium_would_send(rig):
    rig.start()
    before_ms = time.time() * 1000
    rig.database.execute(
        "INSERT INTO outbox VALUES (%s, %s, '1001', 'OrderPaid', %s)",
        [event_id(7), rig.name, '{"total": 25, "items": ["tea", "café"]}'],
    )

    (record,) = rig.kafka.wait_for_records(rig.topic, 1)
    assert record.key == b"1001"
    assert record.value.decode() == '{"items":["tea","café"],"total":25}'
    assert [name for name, _ in record.headers] == [
        "__debezium.context.connectorLogicalName",
        "__debezium.context.taskId",
        "__debezium.context.connectorName",
        "__debezium.context.runId",
        "id",
        "eventType",
    ]
    assert (record.header("id"), record.header("eventType")) == (event_id(7), "OrderPaid")
    assert before_ms - 1 <= record.timestamp_ms <= time.time() * 1000


def test_keys_go_to_the_partitions_that_java_picks(rig):
    rig.start()
    rig.commit(200, keys=200)

    for record in rig.kafka.wait_for_records(rig.topic, 200):
        assert record.partition == murmur2(record.key, 6)


def test_exactly_the_committed_inserts_arrive(versioned_rig):
    rig = versioned_rig
    rig.commit(20)
    rig.start()
    rig.roll_back(5)
    rig.commit(20, then="UPDATE outbox SET type = 'Changed'")
    rig.commit(20, then="DELETE FROM outbox")
    with rig.database.connect(autocommit=False) as connection:
        rig.committed.update(rig.insert(connection).numbers)
        connection.execute("SAVEPOINT attempt")
        rig.insert(connection)
        connection.execute("ROLLBACK TO attempt")
    rig.database.execute("TRUNCATE outbox")
    rig.commit(padding=500_000)

    rig.assert_nothing_lost(once=True)
    rig.wait_for_acknowledgement()


def test_overlapping_transactions_arrive_in_commit_order(rig):
    relay = rig.start()
    with rig.database.connect(autocommit=False) as slow:
        written_first = rig.insert(slow, keys=1)
        committed_first = rig.commit(keys=1)
        rig.wait_for_deliveries(1)
        rig.wait_for_acknowledgement()
        rig.stop(relay)
    rig.start()

    arrived = [record.header("id") for record in rig.kafka.wait_for_records(rig.topic, 2)]
    assert arrived == [committed_first.id, written_first.id]


def test_a_clean_restart_under_load_makes_no_duplicates(rig):
    relay = rig.start()
    with rig.load():
        for _ in range(3):
            rig.wait_for_more_commits()
            rig.stop(relay)
            relay = rig.start()

    rig.assert_nothing_lost(once=True)


def test_a_clean_restart_inside_a_large_transaction_makes_no_duplicates(rig):
    proxy = rig.proxy_database()
    relay = rig.start()
    proxy.ration(2 << 20)
    rig.commit(20_000, padding=200)
    rig.wait_for_deliveries(1000)
    assert relay.stop() == 0
    proxy.cut()
    proxy.heal()
    rig.start()

    rig.assert_nothing_lost(once=True)


def test_column_changes_need_no_restart(rig):
    relay = rig.start()
    rig.commit()
    rig.commit(then="ALTER TABLE outbox ADD COLUMN tenant text DEFAULT 'acme'")
    rig.commit(then="ALTER TABLE outbox DROP COLUMN created_at")
    # This moves the column to the end of the row.
    rig.commit(then="ALTER TABLE outbox DROP COLUMN type, ADD COLUMN type text")
    rig.commit(then="ALTER TABLE outbox ALTER COLUMN payload TYPE text")
    rig.commit()

    rig.assert_nothing_lost(once=True)
    for record in rig.kafka.read(rig.topic):
        assert record.header("eventType") == "Created"
        assert record.json()["n"] == event_number(record)
    assert relay.log.count("streaming from") == 1


def test_the_slot_follows_the_wal_while_the_outbox_is_idle(versioned_rig):
    rig = versioned_rig
    del rig.config["heartbeat.interval.ms"]
    rig.postgres.admin.execute(outbox.NOISE_TABLE)
    rig.start()

    for database in (rig.database, rig.postgres.admin):
        rig.write_noise(5, database)
        rig.wait_for_acknowledgement()
    rig.postgres.admin.execute("DROP TABLE noise")

    # What frees WAL is restart_lsn, which moves after the server's next checkpoint.
    written = rig.database.current_lsn()
    retained = "SELECT restart_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = %s"

    def released():
        rig.database.execute("CHECKPOINT")
        rig.wait_for_acknowledgement()
        return rig.database.value(retained, [rig.name]) >= written

    wait_until(released, "the slot to let go of the WAL")


def test_the_position_is_in_kafka_before_the_slot_is_acknowledged(rig):
    rig.start()
    with rig.load():
        for _ in range(5):
            rig.wait_for_more_commits(10)
            confirmed = rig.confirmed_lsn
            position = rig.kafka.read(rig.position_topic)[-1].json()
            stored = rig.database.value("SELECT %s::pg_lsn - '0/0'", [position["lsn"]])
            assert stored >= confirmed

    system_id = rig.database.value("SELECT system_identifier::text FROM pg_control_system()")
    assert (position["system_id"], position["database"]) == (system_id, rig.name)
    assert rig.kafka.topics()[rig.position_topic] == 1
    assert rig.kafka.topic_config(rig.position_topic)["cleanup.policy"] == "compact"


def test_heartbeats_are_sent_and_run_their_query(rig):
    rig.config["heartbeat.interval.ms"] = "100"
    rig.config["heartbeat.action.query"] = "INSERT INTO noise VALUES (1)"
    rig.database.execute(f"GRANT INSERT ON noise TO {rig.role}")
    rig.start()

    for beat in rig.kafka.wait_for_records(f"__debezium-heartbeat.{rig.name}", 3):
        assert (beat.partition, beat.key) == (0, f"Struct{{serverName={rig.name}}}".encode())
        assert list(beat.json()) == ["ts_ms"]
    wait_until(lambda: rig.database.value("SELECT count(*) FROM noise") >= 3, "the query to run")


@pytest.mark.parametrize("delegate", [True, False], ids=["delegate", "no_delegate"])
def test_binary_payloads_pass_unchanged_beside_heartbeats(rig, delegate):
    rig.database.execute("ALTER TABLE outbox ALTER COLUMN payload TYPE bytea USING ''")
    del rig.config["transforms.outbox.table.expand.json.payload"]
    del rig.config["value.converter.schemas.enable"]
    rig.config["heartbeat.interval.ms"] = "100"
    rig.config["value.converter"] = "io.debezium.converters.BinaryDataConverter"
    if delegate:
        json_converter = "org.apache.kafka.connect.json.JsonConverter"
        rig.config["value.converter.delegate.converter.type"] = json_converter
        rig.config["value.converter.delegate.converter.type.schemas.enable"] = "false"
    rig.config["heartbeat.action.query"] = "INSERT INTO noise VALUES (1)"
    rig.database.execute(f"GRANT INSERT ON noise TO {rig.role}")
    payloads = [bytes(range(256)), b"", b"\0" * 100_000]
    insert = "INSERT INTO outbox VALUES (gen_random_uuid(), %s, 'key', 'Created', %s)"
    rig.database.execute(insert, [rig.name, payloads[0]])
    relay = rig.start()
    wait_until(lambda: rig.database.value("SELECT count(*) FROM noise") >= 3, "heartbeats")
    for payload in payloads[1:]:
        rig.database.execute(insert, [rig.name, payload])

    assert [record.value for record in rig.kafka.wait_for_records(rig.topic, 3)] == payloads
    if delegate:
        beat = rig.kafka.wait_for_records(f"__debezium-heartbeat.{rig.name}", 1)[0]
        assert "ts_ms" in beat.json()
    assert relay.stop() == 0


def test_providers_and_overrides_complete_a_config_file(rig, start_relay, tmp_path):
    secrets = tmp_path / "db.properties"
    secrets.write_text(f"password={rig.database.password}\n")
    config = rig.config | {
        "database.port": "1",
        "database.user": "${env:LAB_DATABASE_USER}",
        "database.password": f"${{file:{secrets}:password}}",
    }
    connector = tmp_path / "connector.json"
    connector.write_text(json.dumps({"name": config.pop("name"), "config": config}))
    rig.commit(3, padding=1, filler="private-payload")

    relay = start_relay(
        connector,
        rig.bootstrap,
        arguments=["--set", f"database.port={rig.database.port}"],
        env={"LAB_DATABASE_USER": rig.role},
    )
    rig.assert_nothing_lost(once=True)
    assert relay.stop() == 0
    assert rig.database.password not in relay.log
    assert "private-payload" not in relay.log


def test_the_databases_own_display_settings_change_no_byte(rig):
    for setting in ("DateStyle = 'SQL, DMY'", "TimeZone = 'Asia/Tokyo'", "bytea_output = escape"):
        rig.database.execute(f"ALTER DATABASE {rig.name} SET {setting}")
    rig.database.execute(
        "ALTER TABLE outbox ADD COLUMN trace bytea DEFAULT '\\x00ff',"
        " ALTER COLUMN created_at SET DEFAULT '2024-03-04 05:06:07.000008+00'"
    )
    placement = "created_at:header,trace:header"
    rig.config["transforms.outbox.table.fields.additional.placement"] = placement
    rig.commit()
    rig.start()
    rig.commit()

    for record in rig.kafka.wait_for_records(rig.topic, 2):
        assert record.header("created_at") == "2024-03-04T05:06:07.000008Z"
        assert record.header("trace") == "AP8="
