"""With exactly.once.support=required, a read_committed consumer sees each event once."""

import pytest

from tests.system.relay.rig import EXACTLY_ONCE, MEMORY_BOUND_BYTES
from walpost_lab import wait_until


@pytest.fixture
def rig(rig):
    rig.config |= EXACTLY_ONCE
    return rig


def test_kills_under_load(rig, full):
    relay = rig.start()
    with rig.load():
        for _ in range(20 if full else 4):
            rig.wait_for_deliveries(len(rig.committed) + 10)
            relay.kill()
            relay = rig.start()

    rig.assert_nothing_lost(once=True)


def test_kills_inside_a_transaction_larger_than_memory(rig, full):
    count = 1_000_000 if full else 100_000
    proxy = rig.proxy_database()
    rig.stop(rig.start())
    rig.commit(count, padding=1000)

    relays = []
    for share in (0.3, 0.6):
        proxy.ration(int(share * count * 1000))
        relays.append(rig.start())
        rig.wait_for_deliveries(int((share - 0.2) * count), timeout=120)
        relays[-1].kill()
        proxy.cut()
    proxy.heal()
    relays.append(rig.start())

    rig.assert_nothing_lost(once=True, timeout=120)
    assert max(relay.peak_rss_bytes for relay in relays) <= MEMORY_BOUND_BYTES


def test_a_kill_inside_the_snapshot(rig, full):
    count = 200_000 if full else 20_000
    rig.commit(count, padding=200)
    proxy = rig.proxy_database()
    proxy.ration(count * 100)
    relay = rig.launch()
    rig.kafka.wait_for_records(rig.topic, count // 10, read_committed=False)

    with rig.load(deleting=True):
        rig.wait_for_more_commits()
        assert "snapshot finished" not in relay.log
        relay.kill()
        proxy.cut()
        proxy.heal()
        rig.wait_for_more_commits()
        rig.start()
        rig.wait_for_more_commits()

    rig.assert_nothing_lost(once=True)


def test_an_old_instance_that_wakes_up_adds_nothing(make_rig):
    rig = make_rig(settings={"wal_sender_timeout": "3s"})
    rig.config |= EXACTLY_ONCE
    old = rig.start()
    with rig.load():
        rig.wait_for_deliveries(30)
        old.freeze()
        new = rig.start()
        rig.wait_for_deliveries(len(rig.committed) + 30)
        old.thaw()
        wait_until(lambda: "waiting as a standby" in old.log or not old.running, "it to give way")
        rig.wait_for_more_commits()

    rig.assert_nothing_lost(once=True)
    assert new.log.count("streaming from") == 1


def test_a_standby_does_not_fence_the_live_relay(rig):
    live = rig.start()
    with rig.load():
        rig.launch().wait_for_log("waiting as a standby")
        rig.wait_for_deliveries(len(rig.committed) + 30)

    rig.assert_nothing_lost(once=True)
    assert live.log.count("streaming from") == 1
    assert "reconnecting" not in live.log


def test_a_database_crash_that_rewinds_the_slot(rig):
    relay = rig.start()
    with rig.load():
        rig.wait_for_deliveries(60)
        relay.kill()
        rig.postgres.crash()
        rig.postgres.start()
        rig.start()
        rig.wait_for_more_commits()

    rig.assert_nothing_lost(once=True)


def test_a_broker_crash(rig):
    relay = rig.start()
    with rig.load():
        rig.wait_for_deliveries(30)
        rig.kafka.kill()
        rig.kafka.start()
        rig.wait_for_more_commits()

    rig.assert_nothing_lost(once=True, timeout=120)
    assert relay.running


def test_the_mode_can_be_switched_off_and_on_again(rig):
    for mode in ("required", "requested", "required"):
        rig.config["exactly.once.support"] = mode
        relay = rig.start()
        rig.commit(10)
        rig.assert_nothing_lost(once=True)
        rig.stop(relay)
