"""A standby becomes the primary."""

import pytest

from tests.system.relay.rig import EXACTLY_ONCE
from walpost_lab import wait_until


def list_both_hosts(rig, standby):
    """The standby goes first, so that walpost has to look for the primary."""
    rig.config["database.hostname"] = f"{standby.address},{rig.postgres.address}"
    del rig.config["database.port"]


def promote(rig, standby):
    standby.promote()
    rig.postgres, rig.database = standby, standby.database(rig.name)


def copy_slot(rig, standby):
    rig.database.execute("CHECKPOINT")
    standby.wait_for_replay(rig.postgres)
    standby.stop()
    standby.copy_slot_from(rig.postgres, rig.name)
    standby.start()


def rig_with_copied_slot(make_rig, version, stack):
    rig = make_rig(version, settings={"hot_standby_feedback": "on"})
    standby = stack.enter_context(rig.postgres.standby())
    list_both_hosts(rig, standby)
    relay = rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()
    copy_slot(rig, standby)
    return rig, standby, relay


@pytest.mark.full
@pytest.mark.parametrize("version", [17, 18])
@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
def test_a_failover_slot_carries_the_relay_to_the_new_primary(make_rig, stack, version, mode):
    rig = make_rig(version)
    standby = stack.enter_context(rig.postgres.standby(failover_slots=True))
    list_both_hosts(rig, standby)
    rig.config |= {"slot.failover": "true", **mode}
    relay = rig.start()
    standby.wait_for_synced_slot(rig.name, rig.postgres)

    with rig.load():
        rig.wait_for_deliveries(60)
        rig.postgres.crash()
    promote(rig, standby)
    # The truth is now what the new primary has: commits that never reached it are rolled back.
    survivors = rig.database.rows("SELECT (payload->>'n')::int FROM outbox")
    rig.committed, rig.optional = {number for (number,) in survivors}, set()
    rig.commit(30)

    rig.assert_nothing_lost(once=bool(mode))
    rig.wait_for_acknowledgement()
    assert relay.running


def test_a_switchover_to_a_copied_slot_needs_no_one(make_rig, version, stack):
    rig, standby, relay = rig_with_copied_slot(make_rig, version, stack)
    with rig.load():
        rig.wait_for_more_commits()
        standby.wait_for_replay(rig.postgres)
        rig.postgres.stop(timeout=30)
    promote(rig, standby)
    rig.commit(10)

    rig.assert_nothing_lost(once=True)
    assert relay.running


def test_a_new_primary_without_the_slot_stops_the_relay(make_rig, stack):
    rig = make_rig()
    standby = stack.enter_context(rig.postgres.standby())
    list_both_hosts(rig, standby)
    relay = rig.start()
    standby.wait_for_replay(rig.postgres)
    rig.postgres.stop()
    promote(rig, standby)
    rig.commit(10)

    assert "missing" in rig.refusal(relay)
    assert rig.slot is None


def test_a_fork_stops_the_relay_and_consent_resumes_at_the_fork(make_rig, version, stack):
    rig, standby, relay = rig_with_copied_slot(make_rig, version, stack)
    standby.stop()
    rig.write_noise()
    rig.commit(60)
    rig.assert_nothing_lost()
    rig.wait_for_acknowledgement()
    stored = rig.confirmed_lsn
    rig.postgres.crash()

    standby.start()
    promote(rig, standby)
    # New events fall on both sides of the stored position, where a blind resume loses some.
    assert rig.commit(30).lsn < stored
    rig.write_noise(3)
    assert rig.commit(30).lsn > stored

    reason = rig.refusal(relay)
    assert "fork" in reason
    assert "timeline 1" in reason
    assert "--resume-at-fork" in rig.command("recover").stdout
    assert "fork" in rig.refusal()

    rig.recover("--resume-at-fork")
    rig.start()
    rig.commit(10)
    rig.assert_nothing_lost(once=True)


def copy_slot_that_starts_inside_a_transaction(rig, standby, relay):
    """The standby lacks the primary's saved snapshots, so it cannot decode until that one ends."""
    open_since = rig.database.current_lsn()

    def restarts_inside():
        rig.database.execute("CHECKPOINT")
        rig.write_noise()
        rig.wait_for_acknowledgement()
        sql = "SELECT restart_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = %s"
        return rig.database.value(sql, [rig.name]) >= open_since

    wait_until(restarts_inside, "the slot to give up older WAL")
    rig.stop(relay)
    copy_slot(rig, standby)


def switch_over(rig, standby):
    standby.wait_for_replay(rig.postgres)
    rig.postgres.stop(timeout=30)
    promote(rig, standby)


@pytest.mark.parametrize("decodable", ["not_yet", "too_late"])
def test_a_copied_slot_that_skips_events_stops_the_relay(make_rig, version, stack, decodable):
    rig, standby, relay = rig_with_copied_slot(make_rig, version, stack)
    with rig.database.connect(autocommit=False) as slow:
        slow.execute("SELECT txid_current()")
        copy_slot_that_starts_inside_a_transaction(rig, standby, relay)
        rig.commit(10)
    if decodable == "too_late":
        rig.database.execute("CHECKPOINT")
        rig.commit(10)
    switch_over(rig, standby)
    acknowledged = rig.confirmed_lsn

    assert "consistent point" in rig.refusal()
    assert rig.confirmed_lsn == acknowledged

    rig.recover("--snapshot")
    rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()


def test_a_copied_slot_that_skips_only_delivered_events_needs_no_one(make_rig, version, stack):
    rig, standby, relay = rig_with_copied_slot(make_rig, version, stack)
    with rig.database.connect(autocommit=False) as slow:
        slow.execute("SELECT txid_current()")
        copy_slot_that_starts_inside_a_transaction(rig, standby, relay)
        relay = rig.start()
        rig.commit(10)
    rig.database.execute("CHECKPOINT")
    rig.write_noise()
    rig.wait_for_acknowledgement()
    switch_over(rig, standby)
    rig.commit(10)

    rig.assert_nothing_lost(once=True)
    assert relay.running
