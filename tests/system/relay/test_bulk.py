"""A backlog that is read in bulk, through temporary copies of the slot."""

import json

import pytest

from tests.system.relay import plain
from tests.system.relay.rig import EXACTLY_ONCE, holds_for
from walpost_lab import wait_until

THRESHOLD = "walpost.bulk.backlog.bytes"
ENTERS, RETURNS = "in bulk, from", "returning to the stream"
REFUSED = "cannot be read in bulk"


def commit_singly(rig, count, padding=250):
    """One event a transaction, as applications write them."""
    numbers = rig.take_numbers(count)
    rig.database.execute(
        f"""DO $$ BEGIN FOR n IN {numbers[0]}..{numbers[-1]} LOOP
          INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
          VALUES (lpad(to_hex(n), 32, '0')::uuid, '{rig.name}', 'key-' || mod(n, 10), 'Created',
                  jsonb_build_object('n', n, 'padding', repeat('x', {padding})));
          COMMIT;
        END LOOP; END $$"""
    )
    rig.committed.update(numbers)


def fall_behind(rig, threshold=None):
    rig.stop(rig.start())
    if threshold:
        rig.config[THRESHOLD] = str(threshold)


def readers(rig):
    sql = "SELECT active_pid FROM pg_replication_slots WHERE temporary AND database = %s"
    return [pid for (pid,) in rig.database.rows(sql, [rig.database.name])]


def start_held_inside_a_range(rig, count):
    """The proxy lets each connection carry 1 MB, so the relay stops within a larger range."""
    proxy = rig.proxy_database()
    fall_behind(rig, threshold=1 << 20)
    for _ in range(count // 500):
        rig.commit(500, padding=250)
    proxy.ration(1 << 20)
    relay = rig.launch()
    relay.wait_for_log(ENTERS)
    rig.wait_for_deliveries(2000)
    return relay, proxy


def test_default_settings_read_a_large_backlog_once_and_return_to_the_stream(versioned_rig):
    rig = versioned_rig
    fall_behind(rig)
    commit_singly(rig, 25_000, padding=700)

    relay = rig.start()
    relay.wait_for_log(RETURNS)
    rig.commit()

    rig.assert_nothing_lost(once=True)
    rig.wait_for_acknowledgement()
    assert readers(rig) == []
    assert relay.log.count("streaming from") == 1
    assert REFUSED not in relay.log


WRITES = [
    "INSERT INTO item SELECT n, 'é' || n, NULL FROM generate_series({n}, {n} + 20) n",
    "UPDATE item SET body = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i)"
    " WHERE id = {n}",
    "UPDATE item SET name = 'changed' WHERE id = {n}",
    "SELECT pg_logical_emit_message(false, 'alone', '{n}')",
    "DELETE FROM item WHERE id = {n} + 1; SELECT pg_logical_emit_message(true, 'within', '{n}')",
    "ALTER TABLE item ADD c{n} timestamptz; UPDATE item SET c{n} = '2020-01-02' WHERE id = {n} + 2",
    "BEGIN; INSERT INTO item VALUES ({n} + 50); ROLLBACK",
    "SELECT pg_replication_origin_session_setup('{origin}');"
    " INSERT INTO item VALUES ({n} + 51); COMMIT; SELECT pg_replication_origin_session_reset()",
    "TRUNCATE item",
]


def test_the_records_are_those_of_the_stream(versioned_rig):
    rig = versioned_rig
    rig.database.execute("CREATE TABLE item (id int PRIMARY KEY, name text, body text)")
    rig.database.execute("SELECT pg_replication_origin_create(%s)", [rig.name])
    plain.capture(rig, "item", provide_transaction_metadata="true", skipped_operations="none")
    del rig.config["heartbeat.interval.ms"]
    rig.config |= {"snapshot.mode": "no_data", "value.converter.schemas.enable": "false"}
    rig.log_in_to_kafka = False
    configs = {
        threshold: rig.config
        | {THRESHOLD: threshold, "slot.name": name, "topic.prefix": name, "name": name}
        for threshold, name in (("0", f"{rig.name}_streamed"), ("1", f"{rig.name}_bulk"))
    }
    for config in configs.values():
        rig.config = config
        assert rig.start().stop() == 0
    for n in range(100, 1100, 100):
        for write in WRITES:
            with rig.database.connect() as connection:
                connection.execute(write.format(n=n, origin=rig.name))
    end = rig.database.current_lsn()
    rig.database.execute("SELECT pg_replication_origin_drop(%s)", [rig.name])

    def records(threshold):
        rig.config = configs[threshold]
        relay, name = rig.start(), rig.config["name"]
        wait_until(lambda: rig.database.confirmed_lsn(name) >= end, "the slot to be acknowledged")
        assert (ENTERS in relay.log) == (threshold == "1")
        found = []
        for topic in ("public.item", "message", "transaction"):
            for record in rig.kafka.read(f"{name}.{topic}"):
                value = json.loads((record.value or b"{}").replace(name.encode(), b""))
                # What remains of the time is the commit's, unless a message has no transaction.
                source = value.get("source", {})
                source.pop("sequence", None)  # It starts from where the slot was made.
                for part in [value] if source.get("txId") else [value, source]:
                    for clock in ("ts_ms", "ts_us", "ts_ns"):
                        part.pop(clock, None)
                found.append((topic, record.partition, record.key, value))
        return sorted(found, key=lambda record: record[:2])

    streamed = records("0")
    assert len(streamed) > 400
    assert records("1") == streamed


def test_the_slot_waits_for_the_broker_and_a_killed_relay_leaves_no_copy(rig):
    relay, proxy = start_held_inside_a_range(rig, 12_000)
    rig.kafka.freeze()
    last = rig.commit()
    proxy.heal()

    relay.wait_for_log("Kafka has confirmed nothing")
    assert rig.confirmed_lsn <= last.lsn
    relay.kill()
    wait_until(lambda: not readers(rig), "the copies to go")
    rig.kafka.thaw()
    rig.start()

    rig.assert_nothing_lost()


@pytest.mark.parametrize(
    "mode", [pytest.param({}, marks=pytest.mark.full), EXACTLY_ONCE], ids=["at-least-once", "once"]
)
def test_a_reader_that_is_ended_within_a_transaction_costs_no_event(rig, mode):
    rig.config |= mode
    relay, proxy = start_held_inside_a_range(rig, 12_000)

    assert readers(rig)
    for pid in readers(rig):
        proxy.cut_one(
            rig.database.value("SELECT client_port FROM pg_stat_activity WHERE pid = %s", [pid])
        )
    proxy.heal()

    relay.wait_for_log(REFUSED)
    rig.assert_nothing_lost(once=True)


def test_a_standby_does_not_get_the_slot_between_transports(rig):
    rig.config[THRESHOLD] = "1"
    relay = rig.start()
    standby = rig.launch()
    standby.wait_for_log("waiting as a standby")

    def has_changed_often():
        commit_singly(rig, 50)
        return relay.log.count(RETURNS) >= 15

    relay.wait_until(has_changed_often, "many passes")

    rig.assert_nothing_lost(once=True)
    assert "streaming from" not in standby.log
    assert relay.log.count("streaming from") == 1


def test_a_publication_that_was_dropped_in_the_backlog_is_a_gap(versioned_rig):
    rig = versioned_rig
    fall_behind(rig, threshold=1)
    commit_singly(rig, 100)
    rig.unpublish()
    rig.commit()
    rig.publish("TABLE outbox")

    assert "publication" in rig.refusal()


@pytest.mark.parametrize(
    "settings",
    [
        {"max_replication_slots": 4},
        pytest.param({"max_slot_wal_keep_size": "512MB"}, marks=pytest.mark.full),
    ],
    ids=["few slots", "little room for WAL"],
)
def test_it_streams_where_bulk_reading_could_do_harm(make_rig, settings):
    rig = make_rig(settings=settings)
    fall_behind(rig, threshold=1)
    commit_singly(rig, 500)

    relay = rig.start()

    rig.assert_nothing_lost(once=True)
    assert ENTERS not in relay.log


@pytest.mark.full
@pytest.mark.parametrize("limit", ["CONNECTION LIMIT", "EXECUTE"])
def test_it_streams_without_the_right(rig, limit):
    fall_behind(rig, threshold=4096)
    commit_singly(rig, 2000)
    rig.database.execute(
        "REVOKE EXECUTE ON FUNCTION pg_logical_slot_get_binary_changes FROM PUBLIC"
        if limit == "EXECUTE"
        else f"ALTER ROLE {rig.role} CONNECTION LIMIT 2"
    )

    rig.start().wait_for_log(REFUSED)

    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_stalled_relay_frees_the_servers_copies(rig):
    fall_behind(rig, threshold=1 << 20)
    commit_singly(rig, 150_000)
    relay = rig.launch()
    relay.wait_for_log(ENTERS)
    rig.kafka.freeze()

    wait_until(lambda: not readers(rig), "the copies to go")
    rig.kafka.thaw()

    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_nothing_is_sent_that_a_synchronized_standby_lacks(make_rig, stack):
    rig = make_rig(17)
    rig.config["slot.failover"] = "true"
    standby = stack.enter_context(rig.postgres.standby(failover_slots=True))
    fall_behind(rig, threshold=1)
    commit_singly(rig, 2000)
    standby.wait_for_replay(rig.postgres)
    standby.stop()
    commit_singly(rig, 2000)

    rig.launch().wait_for_log(ENTERS)

    holds_for(3, lambda: len(rig.delivered()) <= 2000)
    standby.start()
    rig.assert_nothing_lost(once=True)
