"""`walpost backfill` sends rows again while the stream goes on."""

import json

import pytest

from tests.system.relay import plain, tables
from tests.system.relay.held_commit import ABSENT_STANDBY, held_commit
from tests.system.relay.rig import EXACTLY_ONCE, holds_for
from walpost_lab import wait_until


def start(rig, rows, **shape):
    tables.capture(rig, rows, **shape)
    rig.config["snapshot.mode"] = "no_data"
    return rig.start()


def backfill(rig, *arguments) -> dict:
    done = rig.command("backfill", *arguments, "--json")
    assert done.returncode == 0
    return json.loads(done.stdout)["backfills"][-1]


def test_it_shows_its_plan_and_sends_the_chosen_rows_only_when_told_to(rig):
    relay = start(rig, 100)
    assert "public.t (about 100 in all)" in rig.command("backfill", "T").stdout
    assert tables.count(rig) == 0

    done = backfill(rig, "public.t", "--where", "id <= 10 OR padding = ';' -- a remark", "--yes")
    assert (done["state"], done["rows_sent"]) == ("done", 10)
    topic = tables.Topic(rig)
    assert sorted(topic.reads) == [*range(1, 11)]
    assert topic.marks() == {"incremental": 10}
    assert relay.log.count("streaming from") == 1


def test_a_table_without_statistics_is_not_read_again_for_each_chunk(rig):
    rows = 50_000
    rig.database.execute(
        f"""CREATE TABLE t (id uuid PRIMARY KEY) WITH (autovacuum_enabled = off);
        INSERT INTO t SELECT md5(n::text)::uuid FROM generate_series(1, {rows}) n;
        GRANT SELECT ON t TO {rig.role}"""
    )
    plain.capture(rig, "t", snapshot_mode="no_data")
    relay = rig.start()

    assert backfill(rig, "t", "--yes")["rows_sent"] == rows

    # A session has reported what it read once it has ended.
    rig.stop(relay)
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE usename = %s"
    wait_until(lambda: rig.database.value(sessions, [rig.role]) == 0, "the sessions to end")
    read = """SELECT seq_tup_read + idx_tup_read
        FROM pg_stat_user_tables t JOIN pg_stat_user_indexes USING (relid) WHERE t.relname = 't'"""
    assert rows <= rig.database.value(read) < 3 * rows


def test_a_condition_can_neither_write_nor_reach_beyond_its_table(rig):
    relay = start(rig, 10, padding=0)
    rig.database.execute(
        f"UPDATE t SET padding = 'secret'; CREATE SEQUENCE s; GRANT ALL ON s, noise TO {rig.role}"
    )
    for condition in (
        "true; DELETE FROM noise",
        "true) TO STDOUT; COMMIT; DELETE FROM noise; --",
        "false) UNION SELECT 1, 1, 'x' WHERE (true",
        "false UNION SELECT",
        "true /*",
        "no_such_column",
    ):
        refused = rig.command("backfill", "t", "--where", condition, "--yes")
        assert (refused.returncode, "--where" in refused.stderr) == (2, True), condition
    assert "captures no table" in rig.command("backfill", "noise").stderr

    for condition, cause in (("nextval('s') > 0", "read-only"), ("padding::int > 0", "22P02")):
        failed = rig.command("backfill", "t", "--where", condition, "--yes")
        assert (failed.returncode, cause in failed.stdout) == (1, True)
        assert "secret" not in failed.stdout + relay.log
    rig.database.execute("INSERT INTO t VALUES (11)")
    topic = tables.Topic(rig)
    assert not topic.reads
    assert [event["after"]["id"] for event in topic.events if event["op"] == "c"] == [11]


@pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["key", "no key"])
def test_no_stale_row_lands_on_a_newer_change(rig, key):
    # Without a key, a row's records would not stay in one partition.
    rig.kafka.create_topic(f"{rig.name}.public.t", partitions=1)
    start(rig, 10_000, key=key)
    rig.database.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    with tables.churn(rig, 10_000):
        assert backfill(rig, "t", "--rate", "5000", "--yes")["state"] == "done"

    topic = tables.Topic(rig)
    topic.assert_rebuilds()
    assert topic.stale_rows() == []


def test_a_change_that_is_streamed_but_not_yet_visible_is_waited_for(make_rig):
    rig = make_rig(settings=ABSENT_STANDBY)
    relay = start(rig, 10)
    rig.database.execute("UPDATE t SET version = 1")
    rig.wait_for_acknowledgement()
    update = "SET synchronous_commit = on; UPDATE t SET version = 2 WHERE id = 5"
    with held_commit(rig.database, rig.database.execute, update):
        wait_until(lambda: tables.count(rig) == 11, "the update")
        backfill(rig, "t", "--yes", "--no-wait")
        relay.wait_for_log("waiting for the open transaction")
    relay.wait_for_log("finished")

    tables.Topic(rig).assert_rebuilds()


def test_it_is_paused_resumed_by_the_standby_and_cancelled(rig):
    rig.config |= EXACTLY_ONCE
    relay = start(rig, 5000)
    standby = rig.launch()
    standby.wait_for_log("waiting as a standby")
    first = backfill(rig, "t", "--rate", "20", "--yes", "--no-wait")
    wait_until(lambda: tables.count(rig) > 0, "the first rows")
    paused = backfill(rig, "--pause")
    assert (paused["id"], paused["state"]) == (first["id"], "paused")

    relay.kill()
    standby.wait_for_log("streaming from")
    holds_for(1, lambda: tables.count(rig) == paused["rows_sent"])
    backfill(rig, "--resume", "--id", first["id"], "--rate", "0")
    standby.wait_for_log(f"backfill {first['id']} finished")
    assert tables.Topic(rig).reads == dict.fromkeys(range(1, 5001), 1)

    backfill(rig, "t", "--rate", "10", "--yes", "--no-wait")
    cancelled = backfill(rig, "--cancel")
    assert cancelled["state"] == "cancelled"
    holds_for(1, lambda: tables.count(rig) == 5000 + cancelled["rows_sent"])
    assert "no unfinished backfill" in rig.command("backfill", "--cancel").stderr


def test_a_request_waits_for_a_relay_and_for_a_lock_and_the_stream_does_not(rig):
    tables.create(rig, 3, table="other")
    tables.create(rig, 3)
    plain.capture(rig, "t,other", snapshot_mode="no_data")
    rig.stop(rig.start())
    assert "No relay is running" in rig.command("backfill", "t", "--yes").stdout

    with rig.database.connect(autocommit=False) as locker:
        locker.execute("LOCK TABLE t")
        relay = rig.start()
        relay.wait_for_log("waiting for a lock on public.t")
        rig.database.execute("INSERT INTO other VALUES (4)")
        wait_until(lambda: tables.count(rig, "other") == 1, "the stream")
        locker.execute("ALTER TABLE t ALTER version TYPE bigint")
    relay.wait_for_log("finished")
    assert plain.ids(rig, "t") == [1, 2, 3]


def test_a_condition_that_waits_does_not_stall_the_stream(rig):
    relay = start(rig, 3)
    rig.database.execute(
        "CREATE FUNCTION gate() RETURNS bool LANGUAGE sql "
        "AS 'SELECT pg_advisory_xact_lock_shared(1) IS NOT NULL'"
    )
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND wait_event = 'advisory'"
    with rig.database.connect() as gate:
        gate.execute("SELECT pg_advisory_lock(1)")
        backfill(rig, "t", "--where", "gate()", "--yes", "--no-wait")
        wait_until(lambda: rig.database.value(waiting, [rig.name]), "the chunk to wait")
        rig.database.execute("UPDATE t SET version = 1 WHERE id = 2")
        wait_until(lambda: tables.count(rig) == 1, "the update")
    relay.wait_for_log("finished")

    tables.Topic(rig).assert_rebuilds()


def test_cancelling_releases_a_stream_that_is_held_at_one_of_its_rows(rig):
    rig.kafka.create_topic(f"{rig.name}.public.t", config={"max.message.bytes": "100000"})
    relay = start(rig, 1, padding=200_000)
    backfill(rig, "t", "--yes", "--no-wait")
    relay.wait_for_log("held at event")

    assert backfill(rig, "--cancel")["state"] == "cancelled"
    rig.database.execute("INSERT INTO t VALUES (2)")
    assert plain.ids(rig, "t") == [2]
    assert relay.http("GET", "/readyz").status == 200


@pytest.mark.parametrize(
    ("declaration", "value"),
    [
        ("other.citext", "CASE WHEN mod(n, 2) = 0 THEN 'A' ELSE 'a' END || md5(n::text)"),
        pytest.param("pair", "ROW(n, 'x')::pair", marks=pytest.mark.full),
        pytest.param("float4", "n / 7.0", marks=pytest.mark.full),
        pytest.param("int[]", "ARRAY[mod(n, 3), n]", marks=pytest.mark.full),
    ],
)
def test_a_key_of_any_type_finds_every_row(rig, declaration, value):
    rig.database.execute(
        "CREATE SCHEMA other; CREATE EXTENSION citext SCHEMA other;"
        "CREATE TYPE pair AS (a int, b text);"
        f"CREATE TABLE t (key {declaration} PRIMARY KEY, id int); GRANT SELECT ON t TO {rig.role};"
        f"INSERT INTO t SELECT {value}, n FROM generate_series(1, 300) n"
    )
    plain.capture(rig, "t", snapshot_mode="no_data", include_unknown_datatypes="true")
    rig.config["incremental.snapshot.chunk.size"] = "50"
    rig.start()
    backfill(rig, "t", "--yes")

    assert tables.Topic(rig).reads == dict.fromkeys(range(1, 301), 1)


def test_an_outbox_is_sent_again_in_order(rig):
    rig.config["snapshot.mode"] = "no_data"
    for _ in range(5):
        rig.commit(20)
    rig.start()
    assert backfill(rig, "outbox", "--yes")["rows_sent"] == 100

    rig.assert_nothing_lost(once=True)
