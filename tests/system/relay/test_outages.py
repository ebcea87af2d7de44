"""Crashes and outages of the relay, the broker, the database and the network."""

import time

import pytest

from tests.system.api.views import wait_for_state
from tests.system.relay.audit import event_id
from tests.system.relay.rig import MEMORY_BOUND_BYTES, holds_for
from walpost_lab import wait_until


def test_the_slot_never_passes_events_that_a_frozen_broker_has_not_confirmed(rig, full):
    relay = rig.start()
    rig.commit()
    rig.assert_nothing_lost()
    rig.kafka.freeze()
    events = rig.commit(10)
    rig.write_noise(200 if full else 20)

    relay.wait_for_log("Kafka has confirmed nothing")
    holds_for(30 if full else 1, lambda: rig.confirmed_lsn <= events.lsn)
    relay.kill()
    assert rig.confirmed_lsn <= events.lsn
    rig.kafka.thaw()
    rig.start()

    rig.assert_nothing_lost()
    rig.wait_for_acknowledgement()


def test_kills_inside_a_copy_whose_rows_share_lsns_lose_nothing(rig):
    proxy = rig.proxy_database()
    rig.stop(rig.start())
    numbers = rig.take_numbers(100_000)
    columns = "id, aggregatetype, aggregateid, type, payload"
    with (
        rig.database.connect() as app,
        app.cursor().copy(f"COPY outbox ({columns}) FROM STDIN") as copy,
    ):
        for number in numbers:
            copy.write_row((event_id(number), rig.name, f"key-{number % 100}", "Created", "{}"))
    rig.committed.update(numbers)

    for share in (0.2, 0.4, 0.6, 0.8):
        proxy.ration(int(share * len(numbers) * 150))
        relay = rig.start()
        rig.wait_for_deliveries(int((share - 0.1) * len(numbers)))
        relay.kill()
        proxy.cut()
        assert len(rig.delivered()) < len(numbers)
    proxy.heal()
    rig.start()

    rig.assert_nothing_lost()


def test_a_huge_transaction_passes_once_through_a_broker_freeze(make_rig, full):
    count, freeze_seconds = (2_000_000, 30) if full else (200_000, 7)
    rig = make_rig(settings={"wal_sender_timeout": "5s"})
    proxy = rig.proxy_database()
    relay = rig.start()
    proxy.ration(count * 100)
    rig.commit(count, padding=250)
    rig.wait_for_deliveries(count // 10, timeout=300)
    sender = rig.slot["active_pid"]

    rig.kafka.freeze()
    proxy.heal()
    holds_for(freeze_seconds, lambda: rig.slot["active_pid"] == sender)
    rig.kafka.thaw()

    rig.assert_nothing_lost(once=True)
    assert relay.log.count("streaming from") == 1
    assert relay.peak_rss_bytes <= MEMORY_BOUND_BYTES


def test_memory_stays_bounded_behind_a_stopped_broker(rig, make_rig, full):
    count = 140_000 if full else 7_000
    unstarted = make_rig(name=f"{rig.name}_snapshot")
    survivor = make_rig(name=f"{rig.name}_survivor")
    running = survivor.start()
    first = rig.start()
    rig.kafka.stop()
    survivor.commit(100)
    for _ in range(count // 1000):
        rig.commit(1000, padding=18_000)
        unstarted.commit(1000, padding=18_000)
    first.wait_for_log("Kafka has confirmed nothing")
    first.kill()
    restarted, snapshotting = rig.launch(), unstarted.launch()
    rig.kafka.start()

    for each in (survivor, rig, unstarted):
        each.assert_nothing_lost(timeout=120)
    assert "snapshot started" in snapshotting.log
    for relay in (first, restarted, snapshotting, running):
        assert 0 < relay.peak_rss_bytes <= MEMORY_BOUND_BYTES


def test_a_killed_broker_under_load_loses_nothing(rig):
    relay = rig.start()
    with rig.load():
        rig.wait_for_deliveries(30)
        rig.kafka.kill()
        rig.kafka.start()
        rig.wait_for_more_commits()

    rig.assert_nothing_lost()
    rig.wait_for_acknowledgement()
    assert relay.stop() == 0


@pytest.mark.parametrize("ending", ["stop", "crash"])
def test_a_database_restart_under_load_is_ridden_out(versioned_rig, ending):
    rig = versioned_rig
    rig.config["heartbeat.interval.ms"] = "100"
    rig.config["heartbeat.action.query"] = "INSERT INTO noise VALUES (1)"
    rig.database.execute(f"GRANT INSERT ON noise TO {rig.role}")
    relay = rig.start()
    with rig.load():
        for restart in (1, 2):
            rig.wait_for_more_commits()
            getattr(rig.postgres, ending)()
            rig.postgres.start()
            relay.wait_for_log("streaming from", restart + 1)
        rig.wait_for_more_commits()

    rig.assert_nothing_lost(once=True)
    rig.database.execute("TRUNCATE noise")
    wait_until(lambda: rig.database.value("SELECT count(*) FROM noise"), "the heartbeat query")


def test_an_idle_relay_does_not_hold_up_a_shutdown(versioned_rig):
    rig = versioned_rig
    rig.start()
    rig.write_noise()

    rig.postgres.stop(timeout=5)
    rig.postgres.start()
    rig.commit(10)
    rig.assert_nothing_lost(once=True)


@pytest.mark.parametrize("backlog", [10, pytest.param(200_000, marks=pytest.mark.full)])
def test_a_frozen_broker_does_not_hold_up_a_shutdown(versioned_rig, backlog):
    rig = versioned_rig
    relay = rig.start()
    rig.commit()
    rig.assert_nothing_lost()
    rig.kafka.freeze()
    rig.commit(backlog, padding=250)

    rig.postgres.stop(timeout=30)
    rig.postgres.start()
    rig.kafka.thaw()
    rig.assert_nothing_lost()
    assert relay.running


def test_sigterm_during_a_broker_outage_ends_the_relay_and_loses_nothing(rig):
    relay = rig.start()
    rig.kafka.freeze()
    events = rig.commit(10)

    # Within the grace period that Kubernetes gives by default.
    assert relay.stop(timeout=30) in (0, 1)
    assert rig.confirmed_lsn <= events.lsn
    rig.kafka.thaw()
    rig.start()
    rig.assert_nothing_lost()


def test_a_connection_that_goes_silent_is_noticed_and_replaced(make_rig, full):
    rig = make_rig(settings={} if full else {"wal_sender_timeout": "5s"})
    proxy = rig.proxy_database()
    relay = rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()

    proxy.swallow()
    swallowed_at = time.monotonic()
    rig.commit(10)
    assert "PostgreSQL" in wait_for_state(relay, rig.name, "reconnecting", timeout=30)["problem"]
    print(f"noticed after {time.monotonic() - swallowed_at:.0f} s")
    assert relay.http("GET", "/healthz").status == 200
    proxy.heal()

    rig.assert_nothing_lost(once=True, timeout=120)
    wait_for_state(relay, rig.name, "streaming")
    assert relay.metrics().value("walpost_reconnects_total") >= 1


def test_a_second_relay_waits_and_then_takes_over(rig):
    first = rig.start()
    with rig.load():
        second = rig.launch()
        second.wait_for_log("waiting as a standby")
        rig.wait_for_deliveries(len(rig.committed) + 30)
        assert "streaming from" not in second.log
        assert first.log.count("streaming from") == 1

        first.kill()
        second.wait_for_log("streaming from")
        rig.wait_for_more_commits()

    rig.assert_nothing_lost()


def test_two_relays_that_start_together_send_one_snapshot(rig):
    rig.commit(1000)
    relays = [rig.launch(), rig.launch()]
    wait_until(lambda: any("waiting as a standby" in r.log for r in relays), "one to stand by")
    wait_until(lambda: any("streaming from" in r.log for r in relays), "one to stream")
    rig.commit(10)

    rig.assert_nothing_lost(once=True)
    assert all(relay.running for relay in relays)
