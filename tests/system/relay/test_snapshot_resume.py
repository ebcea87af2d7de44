"""A snapshot goes on from where it was, whatever interrupts it."""

import json

import pytest

from tests.system.relay import plain, tables
from tests.system.relay.audit import event_id
from tests.system.relay.rig import EXACTLY_ONCE, holds_for
from walpost_lab import wait_until

ROWS = 20_000


def stall(rig, row_bytes: int, rows: int):
    """Launches a relay whose snapshot gets no further than about `rows` rows."""
    proxy = rig.proxy_database()
    proxy.ration(row_bytes * rows)
    relay = rig.launch()
    wait_until(lambda: tables.stored_rows(rig) > rows // 2, "the snapshot to make progress")
    return relay, proxy


def interrupt(relay, proxy, ending="kill") -> None:
    assert "snapshot finished" not in relay.log
    getattr(relay, ending)()
    proxy.cut()
    proxy.heal()


@pytest.mark.parametrize(
    ("ending", "mode"),
    [("stop", {}), ("kill", EXACTLY_ONCE), pytest.param("kill", {}, marks=pytest.mark.full)],
)
def test_an_interrupted_snapshot_goes_on_while_rows_change(rig, ending, mode):
    tables.capture(rig, ROWS)
    rig.config |= mode
    relay, proxy = stall(rig, 110, ROWS * 85 // 100)
    with tables.churn(rig, ROWS):
        done = tables.stored_rows(rig)
        interrupt(relay, proxy, ending)
        relay = rig.launch()
        relay.wait_for_log("snapshot finished")

    topic = tables.Topic(rig)
    topic.assert_rebuilds()
    assert "snapshot resumed after" in relay.log
    repeated = {key for key, times in topic.reads.items() if times > 1}
    assert min(repeated, default=ROWS) > done
    if mode or ending == "stop":
        assert not repeated
        assert max(topic.reads) <= ROWS
        assert topic.stale_rows() == []


@pytest.mark.parametrize(
    "shape",
    [
        pytest.param("CREATE TABLE t (id int, version int, padding text)", id="no key"),
        pytest.param(
            "CREATE TABLE t (id int, version int, padding text) PARTITION BY HASH (id);"
            "CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
            "CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
            id="no key, partitioned",
            marks=pytest.mark.full,
        ),
        pytest.param(
            "CREATE TABLE t (id int, version int, padding text, "
            "odd text DEFAULT E'''\\\\\\té' || md5(random()::text), PRIMARY KEY (odd, id))",
            id="awkward key",
        ),
        pytest.param("SELECT * FROM t WHERE id > 0", id="select", marks=pytest.mark.full),
        pytest.param("SELECT * FROM t ORDER BY id DESC;", id="ordered select"),
    ],
)
def test_every_shape_of_table_resumes_with_each_row_once(rig, shape):
    is_select = shape.startswith("SELECT")
    table = "CREATE TABLE t (id int PRIMARY KEY, version int, padding text)" if is_select else shape
    rig.database.execute(
        f"{table}; GRANT SELECT ON t TO {rig.role};"
        f"INSERT INTO t SELECT n, 0, repeat('x', 300) FROM generate_series(1, {ROWS // 2}) n"
    )
    plain.capture(rig, "t", snapshot_max_threads="1", **EXACTLY_ONCE)
    if is_select:
        rig.config["snapshot.select.statement.overrides"] = "public.t"
        rig.config["snapshot.select.statement.overrides.public.t"] = shape
    interrupt(*stall(rig, 310, ROWS // 4))
    rig.launch().wait_for_log("snapshot finished")

    topic = tables.Topic(rig)
    assert topic.reads == dict.fromkeys(range(1, ROWS // 2 + 1), 1)
    assert topic.marks() == {"first": 1, "true": ROWS // 2 - 2, "last": 1}


@pytest.mark.parametrize("change", ["VACUUM FULL t", "ALTER TABLE t ALTER id TYPE bigint"])
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""], ids=["key", "no key"])
@pytest.mark.full
def test_a_table_that_is_rewritten_meanwhile_loses_no_row(rig, key, change):
    # Without a key, a row's records would not stay in one partition.
    rig.kafka.create_topic(f"{rig.name}.public.t", partitions=1)
    tables.capture(rig, ROWS, key=key)
    rig.database.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    interrupt(*stall(rig, 110, ROWS // 2))
    rig.database.execute(f"DELETE FROM t WHERE id < {ROWS // 4}")
    rig.database.execute(change)
    rig.launch().wait_for_log("snapshot finished")

    tables.Topic(rig).assert_rebuilds()


def test_several_readers_send_each_row_once(rig):
    tables.capture(rig, ROWS)
    rig.config["snapshot.max.threads"] = "3"
    proxy = rig.proxy_database()
    proxy.ration(50_000)
    relay = rig.launch()
    copying = "SELECT count(*) FROM pg_stat_activity WHERE datname = %s AND query LIKE 'COPY (%%'"
    wait_until(lambda: rig.database.value(copying, [rig.name]) == 3, "three readers")
    proxy.heal()
    relay.wait_for_log("snapshot finished")

    assert tables.Topic(rig).reads == dict.fromkeys(range(1, ROWS + 1), 1)


def test_fewer_connections_than_readers_are_enough(rig):
    tables.capture(rig, ROWS)
    rig.database.execute(f"ALTER ROLE {rig.role} CONNECTION LIMIT 6")
    rig.config["snapshot.max.threads"] = "8"
    rig.launch().wait_for_log("snapshot finished")

    assert tables.Topic(rig).reads == dict.fromkeys(range(1, ROWS + 1), 1)


@pytest.mark.full
def test_an_old_row_without_a_key_is_not_taken_for_its_new_twin(rig):
    tables.capture(rig, 3000, key="", padding=300)
    rig.database.execute("ALTER TABLE t REPLICA IDENTITY FULL; DELETE FROM t WHERE id < 100")
    rig.database.execute("VACUUM t")
    interrupt(*stall(rig, 330, 1200))
    rig.database.execute("INSERT INTO t SELECT * FROM t WHERE id = 2999")
    rig.launch().wait_for_log("snapshot finished")

    ops = [e["op"] for e in tables.Topic(rig).events if e["after"]["id"] == 2999]
    assert sorted(ops) == ["c", "r"]


@pytest.mark.full
def test_rows_without_a_key_that_move_while_nothing_streams_are_not_missed(rig):
    tables.capture(rig, 3000, key="", padding=300)
    rig.database.execute("ALTER TABLE t REPLICA IDENTITY FULL")
    rig.config["snapshot.mode"] = "initial_only"
    interrupt(*stall(rig, 310, 1500))
    rig.database.execute("DELETE FROM t WHERE id <= 300")
    rig.database.execute("VACUUM t")
    rig.database.execute("UPDATE t SET version = 1 WHERE id > 2800")
    assert rig.launch().wait() == 0

    sent = {r.json()["after"]["id"] for r in rig.kafka.read(f"{rig.name}.public.t")}
    assert sent == {*range(1, 3001)}


@pytest.mark.full
def test_as_a_synchronous_standby_it_hangs_no_commit_while_a_snapshot_is_owed(make_rig):
    rig = make_rig(settings={"synchronous_standby_names": "*", "synchronous_commit": "local"})
    rig.commit(3000, padding=200)
    interrupt(*stall(rig, 350, 1500))
    with rig.database.connect(autocommit=False) as writer:
        writer.execute("SET LOCAL synchronous_commit = on")
        rig.committed.update(rig.insert(writer).numbers)
        relay = rig.launch()
        relay.wait_for_log("waiting for the open transaction")
    relay.wait_for_log("snapshot finished")

    rig.assert_nothing_lost()


def test_an_outbox_sends_its_old_events_in_the_order_of_writing_and_before_new_ones(rig):
    rig.config |= EXACTLY_ONCE
    # The first events are deleted, so that the last take their places at the start of the table.
    rig.write_off(rig.commit(2000, padding=200))
    rig.commit(4000, padding=200)
    rig.database.execute("DELETE FROM outbox WHERE id <= %s", [event_id(2000)])
    rig.database.execute("VACUUM outbox")
    rig.commit(2000, padding=200)
    rig.database.execute("ALTER TABLE outbox DROP CONSTRAINT outbox_pkey")
    rig.database.execute("ALTER TABLE outbox ADD random uuid PRIMARY KEY DEFAULT gen_random_uuid()")
    rig.database.execute("ALTER TABLE outbox REPLICA IDENTITY FULL")
    relay, proxy = stall(rig, 350, 3000)
    rig.commit(50)
    rig.commit(50, then=f"DELETE FROM outbox WHERE id > '{event_id(8050)}'")
    interrupt(relay, proxy)
    rig.commit(50)
    rig.launch().wait_for_log("snapshot finished")

    rig.assert_nothing_lost(once=True)


def test_an_old_event_that_is_updated_while_the_relay_is_down_is_still_sent(rig):
    rig.commit(6000, padding=200)
    interrupt(*stall(rig, 300, 2000))
    rig.database.execute("UPDATE outbox SET type = 'Seen' WHERE id = %s", [event_id(6000)])
    rig.launch().wait_for_log("snapshot finished")

    rig.assert_nothing_lost()


def test_a_delete_that_is_rolled_back_hides_no_old_event(rig):
    with rig.database.connect(autocommit=False) as connection:
        for _ in range(30):
            rig.committed.update(rig.insert(connection, 100, padding=200).numbers)
    interrupt(*stall(rig, 350, 1500))
    rig.database.execute("BEGIN; DELETE FROM outbox; ROLLBACK")
    rig.launch().wait_for_log("snapshot finished")

    rig.assert_nothing_lost()


@pytest.mark.full
def test_a_wait_for_a_writer_does_not_make_an_outbox_forget_what_was_streamed(rig):
    rig.config |= EXACTLY_ONCE
    rig.commit(3000, padding=200)
    interrupt(*stall(rig, 350, 1500))
    with rig.database.connect(autocommit=False) as writer:
        rig.insert(writer)
        relay = rig.launch()
        relay.wait_for_log("waiting for the open transaction")
        events = rig.commit(50)
        rig.wait_for_deliveries(3050)
        holds_for(4, lambda: rig.confirmed_lsn < events.lsn)
        rig.stop(relay)
        writer.rollback()
    rig.launch().wait_for_log("snapshot finished")

    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_key_that_gets_another_collation_loses_no_row(rig):
    rig.database.execute(
        'CREATE TABLE t (key text COLLATE "C" PRIMARY KEY, id int, version int, padding text);'
        "INSERT INTO t SELECT CASE WHEN mod(n, 2) = 0 THEN 'Z' ELSE 'a' END || n, n, 0, "
        f"repeat('x', 300) FROM generate_series(1, 3000) n; GRANT SELECT ON t TO {rig.role}"
    )
    plain.capture(rig, "t")
    interrupt(*stall(rig, 320, 1200))
    rig.database.execute('ALTER TABLE t ALTER key TYPE text COLLATE "en-x-icu"')
    rig.launch().wait_for_log("snapshot finished")

    tables.Topic(rig).assert_rebuilds()


def test_a_row_whose_key_moves_out_of_reach_keeps_its_large_value(rig):
    tables.capture(rig, 3000, padding=300)
    large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"
    rig.database.execute(f"UPDATE t SET padding = {large} WHERE id = 2999")
    interrupt(*stall(rig, 310, 1200))
    rig.database.execute("UPDATE t SET id = 9000 WHERE id = 2999")
    rig.launch().wait_for_log("snapshot finished")

    rows = [e["after"] for e in tables.Topic(rig).events if e["after"]]
    assert [row["padding"] for row in rows if row["id"] == 9000][-1] == rig.database.value(
        f"SELECT {large}"
    )


def test_a_later_table_that_is_rewritten_is_not_read_ahead_of_its_changes(rig):
    tables.create(rig, 3000, table="a", padding=300)
    tables.create(rig, 3)
    plain.capture(rig, "a,t")
    relay, proxy = stall(rig, 310, 1200)
    rig.database.execute("VACUUM FULL t")
    rig.database.execute("INSERT INTO t VALUES (4)")
    rig.database.execute("UPDATE t SET version = 1 WHERE id = 4")
    proxy.heal()
    relay.wait_for_log("snapshot finished")

    assert [e["op"] for e in tables.Topic(rig).events if e["after"]["id"] == 4] == ["c", "u"]


@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
def test_a_refused_row_holds_quietly_and_locks_nothing(rig, mode):
    tables.capture(rig, 3000)
    rig.config |= mode
    topic = f"{rig.name}.public.t"
    rig.kafka.create_topic(topic, config={"max.message.bytes": "200000"})
    rig.database.execute("UPDATE t SET padding = repeat('y', 300000) WHERE id = 2000")
    relay = rig.launch()
    relay.wait_for_log("held at event")
    rig.database.execute("SET lock_timeout = '30s'; ALTER TABLE t ADD extra int")
    holds_for(2, lambda: tables.count(rig) == 1999)

    rig.kafka.alter_topic(topic, {"max.message.bytes": "1000000"})
    relay.wait_for_log("snapshot finished")
    assert tables.Topic(rig).reads == dict.fromkeys(range(1, 3001), 1)
    assert json.loads(rig.command("status", "--json").stdout)["held_event"] is None


def test_a_refusal_that_could_not_be_foreseen_does_not_start_the_snapshot_again(rig):
    route = f"unknown-{rig.name}"
    rig.kafka.create_topic(f"{route}.events", partitions=1, config={"max.message.bytes": "50000"})
    rig.allow("topic", f"{route}.events", "Write")
    rig.commit(3000, route=route)
    rig.commit(route=route, padding=60_000)
    rig.commit(3000, route=route)
    relay = rig.launch()
    relay.wait_for_log("held at event")
    held = len(rig.kafka.read(f"{route}.events"))
    holds_for(2, lambda: len(rig.kafka.read(f"{route}.events")) == held)

    rig.kafka.alter_topic(f"{route}.events", {"max.message.bytes": "1000000"})
    relay.wait_for_log("snapshot finished")
    values = [record.value for record in rig.kafka.read(f"{route}.events")]
    assert len(set(values)) == 6001
    assert len(values) < 2 * 6001


@pytest.mark.full
def test_an_exactly_once_snapshot_may_outlast_any_transaction(rig):
    tables.capture(rig, ROWS)
    rig.config |= EXACTLY_ONCE | {"producer.override.transaction.timeout.ms": "3000"}
    relay, proxy = stall(rig, 110, ROWS // 2)
    # The broker looks for transactions that have timed out every ten seconds.
    holds_for(14, lambda: "snapshot finished" not in relay.log)
    proxy.heal()
    relay.wait_for_log("snapshot finished")

    assert tables.Topic(rig).reads == dict.fromkeys(range(1, ROWS + 1), 1)


def test_a_snapshot_needs_the_locks_of_one_table_only(make_rig, full):
    # Even the small size needs more locks than this server has, if they are all taken at once.
    few_locks = {"max_locks_per_transaction": 10, "max_connections": 12, "max_wal_senders": 3}
    count, rig = (4000, make_rig()) if full else (150, make_rig(settings=few_locks))
    with rig.database.connect() as connection:
        for n in range(count):
            connection.execute(
                f"CREATE TABLE t{n} (id int PRIMARY KEY, a int UNIQUE, b int UNIQUE);"
                f"INSERT INTO t{n} VALUES ({n}, 1, 1); GRANT SELECT ON t{n} TO {rig.role}"
            )
    plain.capture(rig, r"t\d+", "ALL TABLES", transforms="one")
    rig.config |= {
        "transforms.one.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.one.regex": ".*public.*",
        "transforms.one.replacement": f"{rig.name}.public.t",
    }
    rig.launch().wait_for_log("snapshot finished", timeout=600)

    assert plain.ids(rig, "t") == [*range(count)]
