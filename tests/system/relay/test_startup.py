"""What walpost says when it cannot start, and what it leaves behind."""

import re
import struct

import pytest

from walpost_lab import Proxy, outbox, run_walpost, wait_until

BAD_CONFIG = 2


@pytest.mark.parametrize(
    ("key", "value", "cure"),
    [
        ("database.dbname", None, "database.dbname"),
        ("database.port", "fifty", "number"),
        ("snapshot.mode", "sometimes", "no_data"),
        ("slot.name", "Orders-Slot", "underscore"),
        ("publication.autocreate.mode", "some", "filtered"),
        ("table.include.list", "public.(outbox", "regular expression"),
        ("database.password", "${env:LAB_NO_SUCH_VARIABLE}", "LAB_NO_SUCH_VARIABLE"),
        ("value.converter", "com.example.HouseConverter", "JsonConverter"),
        ("transforms.outbox.type", "com.example.HouseTransform", "EventRouter"),
        ("transforms.outbox.table.op.invalid.behavior", "explode", "fatal"),
    ],
)
def test_a_bad_config_names_the_key_and_the_cure(shared_kafka, shared_postgres, key, value, cure):
    config = outbox.connector_config(shared_postgres.admin, "refused") | {key: value}
    config = {key: value for key, value in config.items() if value is not None}

    done = run_walpost("run", config, shared_kafka.bootstrap, timeout=30)

    assert done.returncode == BAD_CONFIG
    assert key in done.stderr
    assert cure in done.stderr
    assert shared_postgres.admin.slot("refused") is None


def test_a_file_that_is_missing_or_cut_short_is_a_bad_config(tmp_path):
    path = tmp_path / "connector.json"
    missing = run_walpost("run", path)
    path.write_text('{"name": "orders", "config": {"database.hostname": ')
    cut_short = run_walpost("run", path)

    for done in (missing, cut_short):
        assert done.returncode == BAD_CONFIG
        assert path.name in done.stderr


def test_a_wrong_password_is_not_retried_or_shown(rig):
    rig.config["database.password"] = "not-the-password"
    relay = rig.launch()

    assert relay.wait() in (1, BAD_CONFIG)
    assert "password authentication failed" in relay.log
    assert "not-the-password" not in relay.log


def test_a_server_without_logical_wal_is_told_what_to_set(make_rig):
    relay = make_rig(settings={"wal_level": "replica"}).launch()

    assert relay.wait() in (1, BAD_CONFIG)
    assert re.search(r"wal_level *= *'?logical", relay.log)


def test_a_slot_of_another_plugin_is_refused_and_kept(rig):
    rig.create_slot("test_decoding")
    relay = rig.launch()

    assert relay.wait() != 0
    assert "test_decoding" in relay.log
    assert "pgoutput" in relay.log
    assert rig.slot["plugin"] == "test_decoding"


def test_a_start_blocked_by_an_open_transaction_names_it_and_stops_cleanly(rig):
    senders = (
        "SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'walsender' AND datname = %s"
    )
    with rig.database.connect(autocommit=False) as blocker:
        blocker.execute("INSERT INTO noise VALUES (1)")
        relay = rig.launch()
        named = re.compile(rf"(pid|process)\D*\b{blocker.info.backend_pid}\b", re.IGNORECASE)
        relay.wait_until(lambda: named.search(relay.log), "the blocking pid to be named")

        assert relay.stop(timeout=10) == 0
        wait_until(lambda: not rig.database.value(senders, [rig.name]), "no WAL sender", 5)
        assert rig.slot is None

    rig.commit(3)
    rig.start()
    rig.assert_nothing_lost(once=True)


def test_a_role_that_owns_nothing_is_given_the_sql_that_an_owner_must_run(versioned_rig):
    rig = versioned_rig
    rig.unpublish()
    rig.database.execute(f"CREATE ROLE {rig.name} LOGIN PASSWORD '{rig.database.password}'")
    rig.config["database.user"] = rig.name
    rig.commit(3)

    # Do what each refusal says, word for word, and nothing else.
    for _ in range(4):
        relay = rig.launch()
        wait_until(lambda r=relay: "streaming from" in r.log or not r.running, "an outcome")
        if relay.running:
            break
        statements = re.findall(r"\b(?:ALTER|CREATE|GRANT) [^;\n]*;", relay.log)
        assert statements
        for statement in statements:
            # Managed services have a role for this; a plain server has the attribute.
            if "rds_replication" not in statement:
                rig.database.execute(statement)

    assert relay.running
    rig.commit(3)
    rig.assert_nothing_lost(once=True)
    assert not rig.database.value("SELECT rolsuper FROM pg_roles WHERE rolname = %s", [rig.name])


def test_a_role_is_judged_by_what_the_server_allows_it(rig):
    """On managed services the role catalog says no, and the server says yes."""
    rig.database.execute("""
        SET allow_system_table_mods = on;
        ALTER VIEW pg_catalog.pg_roles RENAME TO real_roles
    """)
    columns = rig.database.rows(
        "SELECT attname FROM pg_attribute WHERE attrelid = 'real_roles'::regclass ORDER BY attnum"
    )
    masked = [f"false AS {c}" if c in ("rolsuper", "rolreplication") else c for (c,) in columns]
    rig.database.execute(f"""
        SET allow_system_table_mods = on;
        CREATE VIEW pg_catalog.pg_roles AS SELECT {", ".join(masked)} FROM real_roles;
        GRANT SELECT ON pg_catalog.pg_roles TO PUBLIC
    """)
    rig.commit(3)
    rig.start()
    rig.commit(3)

    rig.assert_nothing_lost(once=True)


class Pooler(Proxy):
    """Leaves `replication` out of the startup packet, as a connection pooler does."""

    async def opening(self, client):
        (size,) = struct.unpack("!I", await client.readexactly(4))
        packet = await client.readexactly(size - 4)
        packet = packet.replace(b"replication\0database\0", b"")
        return struct.pack("!I", len(packet) + 4) + packet


def test_a_pooler_in_the_way_is_answered_with_the_need_for_a_direct_connection(rig):
    rig.proxy_database(Pooler)
    rig.config["database.sslmode"] = "disable"
    relay = rig.launch()

    assert relay.wait() in (1, BAD_CONFIG)
    assert "direct" in relay.log
    assert "pooler" in relay.log
    assert rig.slot is None


def test_a_relay_that_starts_before_its_database_waits_for_it(rig):
    rig.commit(3)
    rig.postgres.stop()
    relay = rig.launch()
    relay.wait_for_log("reconnecting")
    rig.postgres.start()

    rig.assert_nothing_lost(once=True)
