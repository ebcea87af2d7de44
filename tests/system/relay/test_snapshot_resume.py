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
