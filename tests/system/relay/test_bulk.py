"""A backlog that is read in bulk, through temporary copies of the slot."""

import contextlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from tests.system.relay import tables
from tests.system.relay.rig import EXACTLY_ONCE, holds_for
from walpost_lab import Proxy, wait_until

THRESHOLD = "walpost.bulk.backlog.bytes"
ENTERS, RETURNS = "in bulk, from", "returning to the stream"
REFUSED = "cannot be read in bulk"
ADVANCE = "SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())"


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


@pytest.mark.full
def test_a_range_whose_connection_goes_silent_is_left_to_the_stream(rig):
    relay, proxy = start_held_inside_a_range(rig, 12_000)

    for pid in readers(rig):
        proxy.swallow_one(
            rig.database.value("SELECT client_port FROM pg_stat_activity WHERE pid = %s", [pid])
        )
    proxy.heal()

    relay.wait_for_log(REFUSED)
    rig.assert_nothing_lost(once=True)


class SilentAtReturn(Proxy):
    """Every open connection goes silent when the relay first moves its slot on after a pass."""

    struck = False

    async def _pump(self, link, source, sink):
        async def read(size):
            chunk = await source.read(size)
            if b"pg_replication_slot_advance(slot_name" in chunk and not self.struck:
                self.struck = True
                self.swallow()
                self.heal()
            return chunk

        await super()._pump(link, SimpleNamespace(read=read), sink)


@pytest.mark.full
def test_a_network_that_goes_silent_between_transports_is_noticed(rig):
    proxy = rig.proxy_database(SilentAtReturn)
    fall_behind(rig, threshold=1)
    commit_singly(rig, 500)
    relay = rig.launch()

    relay.wait_for_log("has stopped answering")

    assert proxy.struck
    rig.commit()
    rig.assert_nothing_lost(once=True, timeout=90)


def test_an_outage_within_a_pass_does_not_turn_bulk_reading_off(rig):
    relay, proxy = start_held_inside_a_range(rig, 24_000)

    proxy.cut()
    proxy.heal()

    rig.assert_nothing_lost(once=True)
    assert relay.log.count(ENTERS) >= 2
    assert REFUSED not in relay.log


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


def test_a_standby_takes_over_from_a_frozen_relay_whose_sender_is_terminated(rig):
    frozen = rig.start()
    standby = rig.launch()
    standby.wait_for_log("waiting as a standby")
    frozen.freeze()
    rig.commit(30, padding=900_000)  # The rest of a row then fits in no gap of the socket.
    sender = rig.database.slot(rig.name)["active_pid"]
    state = "SELECT wait_event FROM pg_stat_activity WHERE pid = %s"
    wait_until(lambda: rig.database.value(state, [sender]) == "WalSenderWriteData", "a full socket")

    rig.database.execute("SELECT pg_terminate_backend(%s)", [sender])

    standby.wait_for_log("streaming from")
    assert f"ended the server process {sender}" in standby.log
    frozen.kill()
    rig.assert_nothing_lost()


class Watchful(Proxy):
    """Lets a test act before each new connection reaches the server."""

    def before_connection(self):
        pass

    async def opening(self, client):
        self.before_connection()
        return b""


@pytest.mark.parametrize(
    "fate",
    ["advanced", *(pytest.param(f, marks=pytest.mark.full) for f in ("recreated", "missing"))],
)
def test_a_slot_that_loses_its_place_between_transports_is_a_gap(versioned_rig, fate):
    rig = versioned_rig
    proxy = rig.proxy_database(Watchful)
    fall_behind(rig, threshold=1)
    commit_singly(rig, 500)
    missed = []

    def interfere():
        if missed or RETURNS not in relay.log or rig.slot["active"]:
            return
        missed.append(rig.commit())
        if fate == "advanced":
            rig.database.execute(ADVANCE, [rig.name])
            return
        rig.drop_slot()
        if fate == "recreated":
            rig.create_slot()

    relay = rig.launch()
    proxy.before_connection = interfere

    assert fate in rig.refusal(relay)
    rig.write_off(missed[0])
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_new_slot_that_is_advanced_before_its_stream_starts_costs_no_event(rig):
    proxy = rig.proxy_database(Watchful)

    def interfere():
        slot = rig.slot
        if not rig.committed and slot and not slot["active"]:
            rig.commit()
            rig.database.execute(ADVANCE, [rig.name])

    proxy.before_connection = interfere
    rig.start()

    assert rig.committed
    rig.assert_nothing_lost()


@pytest.mark.full
@pytest.mark.parametrize("rival", ["drop", "polling"])
def test_walpost_itself_takes_the_slot_for_busy_between_transports(shaped, stack, rival):
    rig = shaped("B", "slot")
    rig.allow_polling(rig.table)
    direct = dict(rig.config)
    proxy = rig.proxy_database(Watchful)
    rig.config["database.connectTimeout"] = "60"
    fall_behind(rig, threshold=1)
    for _ in range(30):
        rig.commit()
    pool = stack.enter_context(ThreadPoolExecutor(1))
    waiting = "SELECT true FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
    rivals = []

    def interfere():
        if rivals or RETURNS not in relay.log or rig.slot["active"]:
            return
        rig.config = direct
        if rival == "drop":
            rivals.append(pool.submit(rig.command, "drop", "--yes"))
        else:
            rivals.append(rig.launch(arguments=["--set", "walpost.source=polling"]))
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: rig.database.value(waiting), "the rival to wait", 20)

    relay = rig.launch()
    proxy.before_connection = interfere
    wait_until(lambda: rivals, "the relay to return to the stream")

    if rival == "drop":
        assert rivals[0].result().returncode != 0
    else:
        rivals[0].wait_for_log("another relay streams from the slot")
    rig.commit()
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_backfill_beside_passes_lands_no_stale_row(rig):
    tables.capture(rig, 20_000)
    rig.config |= {"snapshot.mode": "no_data", THRESHOLD: "1"}
    relay = rig.start()

    with tables.churn(rig, 20_000):
        relay.wait_for_log(ENTERS)
        assert rig.command("backfill", "t", "--yes").returncode == 0

    topic = tables.Topic(rig)
    topic.assert_rebuilds()
    assert topic.stale_rows() == []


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
    # The WAL sender sends nothing while the standby lags, so a pass must have begun before that.
    relay, proxy = start_held_inside_a_range(rig, 24_000)
    standby.stop()
    unreplicated = rig.commit(2000, padding=250)

    proxy.heal()

    relay.wait_for_log(RETURNS)
    rig.wait_for_deliveries(20_000)
    holds_for(3, lambda: rig.delivered().isdisjoint(unreplicated.numbers))
    standby.start()
    rig.assert_nothing_lost(once=True)
