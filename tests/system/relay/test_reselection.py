"""Values that an update leaves out of the WAL: reselection, and setting the replica identity."""

import pytest

from tests.system.relay import tables
from tests.system.relay.plain import behind, capture, changes
from tests.system.relay.test_check import check, findings
from walpost_lab import wait_until

RESELECT = {
    "post.processors": "again",
    "post.processors.again.type": "io.debezium.processors.reselect.ReselectColumnsPostProcessor",
}
MODE = "post.processors.again.reselect.error.handling.mode"
AUTOSET = "replica.identity.autoset.values"
SAMPLES = [n + 0.5 for n in range(400)]
BODY = "b" * 3000
PLACEHOLDER = "__debezium_unavailable_value"
# The key needs quoting. EXTERNAL keeps the values out of line, however well they compress.
TABLE = f"""
    CREATE TABLE t (id text PRIMARY KEY, n int, samples float8[], body text, secret text);
    ALTER TABLE t ALTER samples SET STORAGE EXTERNAL, ALTER body SET STORAGE EXTERNAL,
                  ALTER secret SET STORAGE EXTERNAL;
    INSERT INTO t VALUES ('o''\\é', 0, ARRAY{SAMPLES}, '{BODY}', repeat('s', 3000))"""
TOUCH = "UPDATE t SET n = n + 1"


def updates(rig, table="t"):
    return [row for op, _, row in changes(rig, table) if op == "u"]


def identities(rig):
    sql = "SELECT relname, relreplident FROM pg_class WHERE relname ~ '^t_?[0-9]?$'"
    return dict(rig.database.rows(sql))


@pytest.fixture
def large(rig):
    rig.database.execute(TABLE)
    capture(rig, "t", snapshot_mode="no_data")
    return rig


def test_check_warns_of_a_large_value_with_no_placeholder_and_reselection_fixes_it(large):
    (warning,) = findings(check(large), "warn", "table")
    assert "samples" in warning and "body" not in warning
    assert "REPLICA IDENTITY FULL;" in warning
    relay = large.start()
    large.database.execute(TOUCH)
    assert "ReselectColumnsPostProcessor" in relay.wait_for_log("held at event")
    large.stop(relay)

    cure = [word.split("=") for word in warning.split() if word.startswith("post.processors")]
    large.config |= dict(cure) | {"column.mask.with.3.chars": "public.t.secret"}
    assert findings(check(large), "warn", "table") == []
    large.start()
    assert updates(large) == [
        {"id": "o'\\é", "n": 1, "samples": SAMPLES, "body": BODY, "secret": "***"}
    ]


def test_an_outage_during_reselection_is_not_the_events_fault(large):
    large.config |= RESELECT | {MODE: "fail", "errors.tolerance": "all"}
    relay = large.start()
    large.database.execute(TOUCH)
    large.wait_for_acknowledgement()
    waiting = """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                 WHERE usename = %s AND wait_event_type = 'Lock' AND query LIKE 'COPY%%'"""
    # A change that commits just before its table is locked, for as long as the relay is frozen.
    with large.database.connect(autocommit=False) as locker:
        relay.freeze()
        large.database.execute(TOUCH)
        locker.execute("LOCK t")
        relay.thaw()
        wait_until(lambda: large.database.rows(waiting, [large.role]), "the look-up to wait")
    assert [(row["n"], row["body"]) for row in updates(large)] == [(1, BODY), (2, BODY)]
    assert large.dead_letter_topic not in large.kafka.topics()


def test_a_row_that_is_gone_holds_or_goes_without_its_values(large):
    large.config |= RESELECT | {MODE: "fail"}
    relay = behind(large, TOUCH, "DELETE FROM t")
    assert "the row no longer exists" in relay.wait_for_log("held at event")
    large.stop(relay)

    large.config[MODE] = "warn"
    large.start().wait_for_log("are not reselected")
    assert [(row["samples"], row["body"]) for row in updates(large)] == [(None, PLACEHOLDER)]


def test_a_column_that_has_taken_anothers_name_is_not_reselected(large):
    large.config |= RESELECT | {"column.exclude.list": "public.t.samples"}
    behind(large, TOUCH, "ALTER TABLE t DROP body; ALTER TABLE t RENAME secret TO body")
    assert [row["body"] for row in updates(large)] == [PLACEHOLDER]


@pytest.mark.full
def test_reselection_without_the_right_to_read_stops_the_relay(large):
    large.config |= RESELECT | {"errors.tolerance": "all"}
    large.database.execute("ALTER TABLE t ENABLE ROW LEVEL SECURITY")
    assert "BYPASSRLS" in findings(check(large), "fail", "table")[0]
    relay = large.start()
    large.database.execute(TOUCH)
    assert relay.wait(60) == 1
    assert "cannot reselect" in relay.log
    large.wait_for_idle_slot()
    large.database.execute("ALTER TABLE t DISABLE ROW LEVEL SECURITY")
    large.start()
    assert [row["body"] for row in updates(large)] == [BODY]


def test_replica_identities_are_set_before_the_tables_are_published(rig):
    rig.database.execute("""
        CREATE TABLE t1 (n int); INSERT INTO t1 VALUES (1);
        CREATE TABLE t2 (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
        CREATE TABLE t_3 PARTITION OF t2 DEFAULT; CREATE UNIQUE INDEX by_id ON t2 (id)""")
    capture(rig, "t1,t2", "TABLE outbox", snapshot_mode="no_data")
    rig.config[AUTOSET] = "PUBLIC.t1 : full, .*2:INDEX By_Id"
    refusals = findings(check(rig), "fail", "publication")
    assert sum("owner must run: ALTER TABLE" in refusal for refusal in refusals) == 1

    rig.own_tables()
    assert findings(check(rig), "fail") == []
    assert identities(rig) == {"t1": "d", "t2": "d", "t_3": "d"}
    relay = rig.start()
    assert identities(rig) == {"t1": "f", "t2": "i", "t_3": "i"}
    rig.database.execute("UPDATE t1 SET n = 2")
    assert updates(rig, "t1") == [{"n": 2}]
    rig.stop(relay)

    for harmful in ("public.t1:DEFAULT", "public.t2:NOTHING"):
        rig.config[AUTOSET] = harmful
        relay = rig.launch()
        assert relay.wait(60) != 0
        assert "UPDATE and DELETE would fail" in relay.log
    assert identities(rig) == {"t1": "f", "t2": "i", "t_3": "i"}


def test_a_key_of_any_type_finds_its_row_and_one_that_is_no_value_now_stops_nothing(rig):
    names = tables.capture_odd_keys(rig)
    rig.config |= RESELECT | {"snapshot.mode": "no_data"}
    relay = rig.start()
    rig.database.execute(";".join(f"UPDATE {name} SET n = 0 WHERE n = 2" for name in names))
    for name in names:
        assert [row["body"] for row in updates(rig, name)] == ["2" * 3000], name

    rig.stop(relay)
    rig.database.execute("UPDATE k1 SET n = 3 WHERE n = 0")
    rig.database.execute("ALTER TYPE mood RENAME VALUE 'high' TO 'up'")
    relay = rig.start()
    assert updates(rig, "k1")[-1]["body"] == PLACEHOLDER
    assert "reconnecting" not in relay.log
