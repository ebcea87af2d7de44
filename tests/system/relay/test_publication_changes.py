"""Changes that the publication left out are noticed, or made up for with a snapshot."""

import pytest

from tests.system.relay.plain import behind, capture, changes, ids
from tests.system.relay.rig import EXACTLY_ONCE
from walpost_lab import postgres_versions

MODE = "publication.autocreate.mode"
NARROW = "ALTER PUBLICATION dbz_publication SET (publish = 'update')"
WIDEN = "ALTER PUBLICATION dbz_publication SET (publish = 'insert, update, delete, truncate')"
TENANT = "CREATE SCHEMA t2; CREATE TABLE t2.outbox (LIKE public.outbox INCLUDING ALL)"


@pytest.mark.parametrize("running", [True, False], ids=["running", "behind"])
@pytest.mark.parametrize("new_owner", [False, True], ids=["same_owner", "new_owner"])
def test_operations_that_were_left_out_for_a_moment_are_a_gap(versioned_rig, running, new_owner):
    rig = versioned_rig
    relay = rig.start()
    if not running:
        rig.stop(relay)
    with rig.database.connect(autocommit=False) as connection:
        connection.execute(NARROW)
        skipped = rig.insert(connection, 3)
        connection.execute(WIDEN)
        if new_owner:
            connection.execute(f"ALTER PUBLICATION dbz_publication OWNER TO {rig.role}")
    rig.committed.update(skipped.numbers)

    assert "was altered" in rig.refusal(relay if running else None)
    assert rig.confirmed_lsn <= skipped.lsn
    rig.recover("--snapshot")
    rig.start()
    rig.assert_nothing_lost(once=True)


def test_changes_of_the_publication_that_lose_nothing_are_no_gap(versioned_rig):
    rig = versioned_rig
    relay = behind(rig, f"ALTER PUBLICATION dbz_publication OWNER TO {rig.role}")
    for statement in ("SET (publish = 'insert')", "ADD TABLE noise", "OWNER TO current_user"):
        rig.wait_for_acknowledgement()
        rig.database.execute(f"ALTER PUBLICATION dbz_publication {statement}")
        rig.commit()

    rig.assert_nothing_lost(once=True)
    rig.wait_for_acknowledgement()
    assert relay.running


def test_a_table_that_was_unlogged_for_a_moment_is_a_gap_and_other_rewrites_are_none(versioned_rig):
    rig = versioned_rig
    rig.publish("ALL TABLES")
    rig.commit(3)
    relay = behind(
        rig,
        "ALTER TABLE outbox ALTER type TYPE varchar(20)",
        "ALTER TABLE outbox ADD luck float8 DEFAULT random()",
        "VACUUM FULL outbox",
        "CLUSTER outbox USING outbox_pkey",
    )
    rig.wait_for_acknowledgement()
    rig.stop(relay)

    rig.database.execute("ALTER TABLE outbox SET UNLOGGED")
    rig.commit(3)
    rig.database.execute("ALTER TABLE outbox SET LOGGED")
    assert "was unlogged" in rig.refusal()
    rig.recover("--snapshot")
    rig.start()
    rig.assert_nothing_lost()


def test_a_table_that_left_a_published_schema_for_a_moment_is_a_gap(rig):
    rig.publish("TABLES IN SCHEMA public")
    relay = behind(
        rig,
        "CREATE SCHEMA away; ALTER TABLE outbox SET SCHEMA away",
        "ALTER TABLE away.outbox SET SCHEMA public",
    )

    assert "public.outbox left" in rig.refusal(relay)


def test_a_new_tenants_event_arrives_though_it_is_deleted_at_once(versioned_rig):
    rig = versioned_rig
    rig.as_superuser()
    rig.config["table.include.list"] = r".*\.outbox"
    del rig.config[MODE]
    rig.start()
    rig.write_noise()
    with rig.database.connect(autocommit=False) as connection:
        connection.execute(f"{TENANT}; SET search_path = t2")
        rig.committed.update(rig.insert(connection).numbers)
        connection.execute("DELETE FROM outbox")

    rig.assert_nothing_lost(once=True)
    rig.database.execute("UPDATE noise SET n = 0; DELETE FROM noise")


def test_a_role_that_cannot_publish_all_tables_gets_the_sql_or_is_told_of_the_window(rig):
    rig.own_tables()
    rig.config["table.include.list"] = r".*\.outbox"
    assert "window in which events can be lost" in rig.command("check").stdout

    del rig.config[MODE]
    sql = """CREATE PUBLICATION "dbz_publication" FOR ALL TABLES WITH (publish = 'insert');"""
    assert f"A superuser must run: {sql}" in rig.command("check").stdout
    relay = rig.launch()
    assert relay.wait() == 1
    assert sql in relay.log
    assert rig.slot is None


@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
def test_a_transaction_that_is_open_while_its_table_joins_is_delivered(versioned_rig, mode):
    rig = versioned_rig
    capture(rig, "t.*", "TABLE outbox")
    rig.config |= mode
    relay = rig.start()
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    with rig.database.connect(autocommit=False) as slow:
        slow.execute("INSERT INTO t VALUES (2)")
        rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE t")
        rig.database.execute("INSERT INTO t VALUES (3)")
        relay.wait_for_log("waiting for the open transaction")

    assert ids(rig, "t") == [1, 2, 3]


def test_a_snapshot_that_waits_for_a_rewrite_has_every_row(rig):
    rig.commit(5)
    rig.stop(rig.start())
    rig.recover("--snapshot")
    with rig.database.connect(autocommit=False) as migration:
        migration.execute("ALTER TABLE outbox ALTER payload TYPE json")
        relay = rig.launch()
        relay.wait_for_log("waiting for a lock")

    assert "5 rows" in relay.wait_for_log("snapshot finished")


def test_a_snapshot_keeps_to_the_publications_columns_and_rows(rig):
    rig.database.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, v text, secret text);
        INSERT INTO t VALUES (1, 'a', 'x'), (11, 'a', 'x');
        REVOKE ALL ON t FROM {rig.role}; GRANT SELECT (id, v) ON t TO {rig.role}
    """)
    capture(rig, "t", "TABLE t (id, v) WHERE (id < 10)")
    assert rig.command("check").returncode == 0
    rig.start()
    rig.database.execute("INSERT INTO t VALUES (2, 'a', 'x'), (12, 'a', 'x')")

    assert changes(rig, "t") == [
        (op, {"id": n}, {"id": n, "v": "a"}) for op, n in (("r", 1), ("c", 2))
    ]


def test_a_connector_refuses_a_publication_that_lacks_what_it_needs(rig):
    capture(rig, "outbox", "TABLE outbox WITH (publish = 'insert')")
    refused = rig.launch()
    assert refused.wait() == 1
    assert "does not publish updates and deletes" in refused.log
    assert rig.slot is None

    rig.config["skipped.operations"] = "u,d,t"
    rig.start()


def test_all_tables_are_not_published_if_that_breaks_an_uncaptured_one(rig):
    capture(rig, "outbox")
    rig.as_superuser()
    rig.config[MODE] = "all_tables"
    refused = rig.launch()

    assert refused.wait() == 1
    assert "public.noise has no replica identity" in refused.log
    rig.database.execute("UPDATE noise SET n = 1")


@pytest.mark.full
@pytest.mark.skipif(not postgres_versions.available(18), reason="needs micromamba on PATH")
def test_a_generated_column_in_the_identity_is_not_published(make_rig):
    rig = make_rig(18)
    rig.database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id) STORED);
        ALTER TABLE t REPLICA IDENTITY FULL
    """)
    capture(rig, "t")
    rig.own_tables()
    refused = rig.launch()

    assert refused.wait() == 1
    assert "generated column in its replica identity" in refused.log
    rig.database.execute("UPDATE t SET id = 1; DELETE FROM t")


def test_row_security_is_named_before_a_slot_is_made(rig):
    rig.commit(3)
    rig.database.execute("ALTER TABLE outbox ENABLE ROW LEVEL SECURITY")
    cure = f'ALTER ROLE "{rig.role}" BYPASSRLS;'
    assert cure in rig.command("check").stdout
    refused = rig.launch()
    assert refused.wait() == 1
    assert cure in refused.log
    assert rig.slot is None

    rig.database.execute(cure)
    rig.start()
    rig.assert_nothing_lost(once=True)


def test_a_two_phase_slot_is_refused_by_name(rig):
    create = "SELECT pg_create_logical_replication_slot(%s, 'pgoutput', false, true)"
    rig.database.execute(create, [rig.name])
    checked = rig.command("check")

    assert checked.returncode == 1
    assert "two-phase slot" in checked.stdout
    assert "new slot.name" in checked.stdout
    assert rig.launch().wait() == 1


def test_a_table_that_is_filled_and_moved_into_the_published_schema_at_once_gets_a_snapshot(rig):
    rig.database.execute("CREATE SCHEMA staging; CREATE TABLE t (id int PRIMARY KEY)")
    capture(rig, "t,moved,born", "TABLES IN SCHEMA public")
    relay = rig.start()
    rig.database.execute(
        """CREATE TABLE born (id int PRIMARY KEY); INSERT INTO born VALUES (1);
        CREATE TABLE staging.moved (id int PRIMARY KEY); INSERT INTO staging.moved VALUES (1);
        ALTER TABLE staging.moved SET SCHEMA public; INSERT INTO moved VALUES (2)"""
    )
    relay.wait_for_log("snapshot started: 1 table")
    assert ids(rig, "moved") == [1, 2]
    assert ids(rig, "born") == [1]


def test_a_table_that_is_filled_and_made_logged_at_once_gets_a_snapshot(rig):
    capture(rig, "t,logged", "ALL TABLES")
    rig.database.execute("DROP TABLE noise; CREATE TABLE t (id int PRIMARY KEY)")
    relay = rig.start()
    rig.database.execute(
        """CREATE UNLOGGED TABLE logged (id int PRIMARY KEY, v text); INSERT INTO logged VALUES (1);
        ALTER TABLE logged SET LOGGED; INSERT INTO logged VALUES (2)"""
    )
    relay.wait_for_log("snapshot started: 1 table", count=2)
    assert ids(rig, "logged") == [1, 2]


def test_a_table_that_was_a_partition_of_an_uncaptured_parent_in_between_is_a_gap(rig):
    rig.database.execute(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE p (LIKE t) PARTITION BY RANGE (id)"
    )
    capture(rig, "t", "TABLE t, p WITH (publish_via_partition_root)")
    attach, detach = "ALTER TABLE p ATTACH PARTITION t DEFAULT", "ALTER TABLE p DETACH PARTITION t"

    assert "attached" in rig.refusal(behind(rig, attach, "INSERT INTO t VALUES (1)", detach))
    rig.recover("--snapshot")
    rig.start().wait_for_log("snapshot started")
    assert ids(rig, "t") == [1]


def test_the_snapshot_has_the_last_word_however_often_it_is_asked_for(rig):
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    capture(rig, "t")
    rig.stop(rig.start())
    rig.recover("--snapshot")
    rig.database.execute("INSERT INTO t VALUES (1, 'old')")
    rig.database.execute("ALTER PUBLICATION dbz_publication DROP TABLE t")
    rig.database.execute("UPDATE t SET v = 'new'")
    rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE t")
    rig.recover("--snapshot")
    rig.recover("--snapshot")

    rig.start().wait_for_log("snapshot finished")
    assert [row["v"] for _, _, row in changes(rig, "t")] == ["old", "new"]
