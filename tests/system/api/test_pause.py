"""The pause of a connector from a file, which the position topic keeps."""

import json

import pytest

from tests.system.api.views import health, wait_for_state
from tests.system.relay.rig import holds_for
from walpost_lab import wait_until


def steer(rig, relay, verb):
    return relay.http("PUT", f"/connectors/{rig.name}/{verb}").status


def all_reach(rig, relays, state):
    for relay in relays:
        wait_for_state(relay, rig.name, state)


def start_pair(rig):
    active, standby = rig.start(), rig.launch()
    wait_for_state(standby, rig.name, "standby")
    return active, standby


def test_a_pause_holds_for_the_standby_and_across_a_crash(rig):
    active, standby = start_pair(rig)
    assert steer(rig, active, "pause") == 202
    all_reach(rig, (active, standby), "paused")
    rig.commit(3)
    active.kill()
    restarted = rig.launch()
    wait_for_state(restarted, rig.name, "paused")
    status = restarted.http("GET", f"/connectors/{rig.name}/status").json
    assert status["connector"]["state"] == "PAUSED"
    assert json.loads(rig.command("status", "--json").stdout)["state"] == "paused"
    assert rig.delivered() == set()

    assert steer(rig, standby, "resume") == 202
    wait_until(
        lambda: (
            {health(relay, rig.name)["state"] for relay in (restarted, standby)}
            == {"streaming", "standby"}
        ),
        "one to stream and one to wait",
    )
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
@pytest.mark.parametrize("exactly_once", ["requested", "required"])
def test_a_stop_that_is_sent_to_the_standby_stops_the_active_relay(rig, exactly_once):
    rig.config["exactly.once.support"] = exactly_once
    active, standby = start_pair(rig)
    with rig.load():
        rig.wait_for_deliveries(3)
        assert steer(rig, standby, "stop") == 204
        all_reach(rig, (active, standby), "stopped")
        delivered = rig.delivered()
        assert (active.stop(), standby.stop()) == (0, 0)
        relay = rig.launch()
        wait_for_state(relay, rig.name, "stopped")
        assert rig.delivered() == delivered
        steer(rig, relay, "resume")
    rig.assert_nothing_lost(once=True)
    assert relay.stop() == 0
    wait_for_state(rig.launch(), rig.name, "streaming")


@pytest.mark.full
def test_a_poller_stays_paused(shaped):
    rig = shaped("B", "polling")
    active, standby = start_pair(rig)
    assert steer(rig, standby, "pause") == 409
    assert steer(rig, active, "pause") == 202
    all_reach(rig, (active, standby), "paused")
    rig.commit(3)
    assert (active.stop(), standby.stop()) == (0, 0)
    assert json.loads(rig.command("status", "--json").stdout)["state"] == "paused"
    relay = rig.launch()
    wait_for_state(relay, rig.name, "paused")
    assert rig.delivered() == set()
    steer(rig, relay, "resume")
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_pause_during_an_outage_is_stored_afterwards(rig):
    relay = rig.start()
    rig.kafka.freeze()
    assert steer(rig, relay, "pause") == 202
    assert "not stored" in wait_for_state(relay, rig.name, "paused", timeout=120)["problem"]
    rig.kafka.thaw()
    relay.wait_until(lambda: "not stored" not in health(relay, rig.name)["problem"], "the pause")
    relay.kill()
    wait_for_state(rig.launch(), rig.name, "paused")


@pytest.mark.full
def test_a_pause_outlasts_other_records_and_ends_with_drop(rig):
    relay = rig.start()
    steer(rig, relay, "pause")
    wait_for_state(relay, rig.name, "paused")

    def keys():
        return [record.key for record in rig.kafka.read(rig.position_topic)]

    (*_, position) = (r for r in rig.kafka.read(rig.position_topic) if r.key == b"position")
    for _ in range(130):
        rig.kafka.write(rig.position_topic, "position", position.value.decode())
    wait_until(lambda: b"pause" in keys()[-10:], "the pause to be stored again")
    assert relay.stop() == 0
    relay = rig.launch()
    wait_for_state(relay, rig.name, "paused")

    assert rig.command("drop", "--yes").returncode == 0
    holds_for(3, lambda: health(relay, rig.name)["state"] == "paused")
    wait_for_state(rig.launch(), rig.name, "streaming")


@pytest.mark.full
@pytest.mark.parametrize("source", ["slot", "polling"])
def test_a_pause_reaches_a_pair_that_is_held(shaped, source):
    rig = shaped("B", source)
    active, standby = start_pair(rig)
    rig.commit(route="not a topic")
    wait_for_state(active, rig.name, "held")
    assert steer(rig, active if rig.polls else standby, "pause") == 202
    all_reach(rig, (active, standby), "paused")


@pytest.mark.full
def test_a_poller_meets_a_pause_that_is_stored_after_it_took_over(shaped):
    rig = shaped("B", "polling")
    relay = rig.start()
    steer(rig, relay, "pause")
    wait_for_state(relay, rig.name, "paused")
    (*_, pause) = (r for r in rig.kafka.read(rig.position_topic) if r.key == b"pause")
    steer(rig, relay, "resume")
    wait_for_state(relay, rig.name, "polling")
    rig.kafka.write(rig.position_topic, "pause", pause.value.decode())
    wait_for_state(relay, rig.name, "paused")
