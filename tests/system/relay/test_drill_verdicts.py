"""`walpost drill` across real faults, beside the lab's own checker."""

import pytest

from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.scratch import allow_scratch, assert_gone, scratch_objects
from tests.system.relay.test_failover import list_both_hosts, promote
from walpost_drill.checker import Delivery, Outcome, Write, check, settle
from walpost_lab import wait_until, walpost_binary

pytestmark = pytest.mark.full

KEYS = 16


def finish_beside_the_checker(rig, drill, *, forked=False):
    """Lets the drill end, and judges its table and its topic again before it removes them."""
    with rig.database.connect(autocommit=False) as lock:
        lock.execute(f"LOCK {drill.slot}.events IN ACCESS SHARE MODE")
        drill.go_on()
        drill.wait_for_log("removing", timeout=300)
        stored = {number for (number,) in lock.execute(f"SELECT id FROM {drill.slot}.events")}
        records = rig.kafka.read(drill.topic)
    code, result = drill.result()
    events = result["events"]
    writes = [Write(str(n), f"order-{n % KEYS}", n) for n in range(events["judged"])]
    settle(writes, stored, forked=forked)
    deliveries = [Delivery(record.header("id"), record.key.decode()) for record in records]
    deliveries = [each for each in deliveries if int(each.event_id) < events["judged"]]
    verdict = check(writes, deliveries)
    arrived = {each.event_id for each in deliveries}
    orphans = [w for w in writes if w.outcome is Outcome.DESTROYED and w.event_id in arrived]
    theirs = {
        "committed": sum(write.outcome is Outcome.COMMITTED for write in writes),
        "lost": len(verdict.lost),
        "repeated": len(verdict.duplicated),
        "reordered": len(verdict.reordered),
        "phantom": len(verdict.phantom),
        "orphaned": len(orphans),
    }
    assert {kind: events[kind] for kind in theirs} == theirs
    assert_gone(rig, result["plan"])
    return code, result


def wait_for_more_events(rig, drill, count=200):
    def stored():
        return rig.database.value(f"SELECT count(*) FROM {drill.slot}.events")

    target = stored() + count
    wait_until(lambda: stored() >= target, "the drill to write")


def wait_for_lag_to_clear(rig, drill):
    lsn = rig.database.current_lsn()
    wait_until(lambda: rig.database.confirmed_lsn(drill.slot) >= lsn, "the scratch slot")


@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
def test_a_failover_keeps_the_promise(make_rig, stack, start_drill, mode):
    rig = make_rig(17)
    standby = stack.enter_context(rig.postgres.standby(failover_slots=True))
    list_both_hosts(rig, standby)
    rig.config |= {"slot.failover": "true", **mode}
    allow_scratch(rig)
    relay = rig.start()
    standby.wait_for_synced_slot(rig.name, rig.postgres)
    drill = start_drill(rig)
    assert not standby.admin.slot(drill.slot)["temporary"]

    old = rig.postgres
    old.crash()
    drill.wait_for_log("delivery is interrupted")
    promote(rig, standby)
    code, result = finish_beside_the_checker(rig, drill)

    assert (code, result["verdict"], result["plan"]["failover_safe"]) == (0, "kept", True)
    assert {each["of"] for each in result["interruptions"]} == {"writes", "delivery"}
    rig.commit(10)
    rig.assert_nothing_lost()
    assert relay.running
    # The old primary was down, and still has its slot.
    assert old.address in result["cleanup"]["unchecked"][0]
    rig.stop(relay)
    old.start()
    assert rig.command("drill", "--cleanup", "--yes").returncode == 0
    assert scratch_objects(old.database(rig.name)) == []


def test_a_fork_stops_the_relay_and_loses_nothing_that_the_database_has(
    make_rig, stack, start_drill
):
    rig = make_rig(settings={"hot_standby_feedback": "on"})
    standby = stack.enter_context(rig.postgres.standby())
    list_both_hosts(rig, standby)
    allow_scratch(rig)
    drill = start_drill(rig)
    rig.database.execute("CHECKPOINT")
    standby.wait_for_replay(rig.postgres)
    standby.copy_slot_from(rig.postgres, drill.slot)
    standby.stop()
    wait_for_more_events(rig, drill)
    wait_for_lag_to_clear(rig, drill)
    rig.postgres.crash()
    standby.start()
    promote(rig, standby)
    code, result = finish_beside_the_checker(rig, drill, forked=True)

    assert (code, result["verdict"], result["plan"]["failover_safe"]) == (3, "stopped", False)
    assert [stop["remedy"] for stop in result["stops"]] == ["resume-at-fork"]
    assert result["events"]["orphaned"] >= 200
    assert result["events"]["erased"] >= 200


def test_events_in_a_gap_are_lost(rig, start_drill):
    allow_scratch(rig)
    drill = start_drill(rig)
    rig.kafka.freeze()
    wait_for_more_events(rig, drill)
    # While the brokers are frozen, the relay cannot start a new session and take the slot again.
    rig.database.execute(
        """SELECT pg_terminate_backend(active_pid, 5000), pg_drop_replication_slot(slot_name)
        FROM pg_replication_slots WHERE slot_name = %s""",
        [drill.slot],
    )
    wait_for_more_events(rig, drill)
    rig.kafka.thaw()
    code, result = finish_beside_the_checker(rig, drill)

    assert (code, result["verdict"]) == (1, "broken")
    assert result["events"]["lost"] > 0
    assert [stop["remedy"] for stop in result["stops"]] == ["accept-gap"]


@pytest.mark.parametrize("planted", [False, True], ids=["sound", "planted"])
def test_a_broker_kill_exposes_only_an_early_acknowledgement(rig, start_drill, planted):
    allow_scratch(rig)
    binary = walpost_binary().parent / "tests" / "walpost_planted" if planted else None
    drill = start_drill(rig, binary=binary)
    rig.kafka.kill()
    drill.wait_for_log("delivery is interrupted")
    wait_for_more_events(rig, drill, 600)
    rig.kafka.start()
    code, result = finish_beside_the_checker(rig, drill)

    assert (code, result["verdict"]) == ((1, "broken") if planted else (0, "kept"))
    assert result["early_acknowledgement"] == planted
    assert max(each["seconds"] for each in result["interruptions"] if each["of"] == "delivery") > 3
