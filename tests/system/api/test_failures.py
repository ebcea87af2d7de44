"""A connector that has failed stays reachable, and goes on once the cause is gone."""

import json

import pytest

from tests.system.api.views import health, wait_for_state
from tests.system.relay.rig import holds_for
from walpost_lab import wait_until


def assert_reachable_but_not_ready(relay):
    for path, status in (("/healthz", 200), ("/readyz", 503), ("/overview", 200)):
        assert relay.http("GET", path).status == status
    assert relay.http("GET", "/", Accept="text/html").status == 200
    assert relay.metrics().value("walpost_connector_state", state="failed") == 1


def test_a_refused_login_is_tried_again_and_shows_as_one_failure(rig):
    rig.database.execute(f"ALTER ROLE {rig.role} NOLOGIN")
    relay = rig.launch(retries=True)
    assert "by itself" in wait_for_state(relay, rig.name, "failed")["cure"]
    assert_reachable_but_not_ready(relay)
    rig.commit(3)

    rig.database.execute(f"ALTER ROLE {rig.role} LOGIN")
    states = set()

    def streams():
        states.add(health(relay, rig.name)["state"])
        return "streaming" in states

    relay.wait_until(streams, "a retry")
    assert states <= {"failed", "snapshot", "streaming"}
    rig.assert_nothing_lost(once=True)
    assert relay.log.count("starts the connector") == 1
    assert relay.stop() == 0


def test_at_a_gap_it_waits_for_recover(rig):
    rig.stop(rig.start())
    rig.drop_slot()
    rig.commit(3)
    relay = rig.launch(retries=True)
    assert "walpost recover" in wait_for_state(relay, rig.name, "failed")["cure"]
    assert_reachable_but_not_ready(relay)
    assert (rig.slot, rig.delivered()) == (None, set())

    rig.recover("--snapshot")
    rig.commit(3)
    rig.assert_nothing_lost()
    wait_for_state(relay, rig.name, "streaming")
    assert relay.stop() == 0


@pytest.mark.full
def test_a_relay_and_its_standby_leave_the_slot_free_at_a_gap(rig):
    relays = rig.start(retries=True), rig.launch(retries=True)
    wait_for_state(relays[1], rig.name, "standby")
    rig.database.execute("ALTER PUBLICATION dbz_publication DROP TABLE outbox")
    rig.commit(3)
    rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE outbox")
    rig.commit(3)
    for relay in relays:
        wait_for_state(relay, rig.name, "failed")
    rig.wait_for_idle_slot()
    holds_for(6, lambda: not rig.slot["active"])
    assert all(health(relay, rig.name)["state"] == "failed" for relay in relays)

    rig.recover("--snapshot")
    states = {wait_for_state(r, rig.name, "streaming", "standby")["state"] for r in relays}
    assert states == {"streaming", "standby"}
    wait_until(lambda: rig.delivered() == rig.committed, "the events of the gap")


@pytest.mark.full
def test_a_connector_that_is_dropped_at_a_gap_makes_no_new_slot(rig):
    rig.stop(rig.start())
    rig.drop_slot()
    relay = rig.launch(retries=True)
    wait_for_state(relay, rig.name, "failed")
    assert rig.command("drop", "--yes").returncode == 0
    holds_for(8, lambda: rig.slot is None)


@pytest.mark.full
def test_a_failed_connector_takes_up_its_mended_file(rig, start_relay, tmp_path):
    config, brokers = rig.connector()
    file = tmp_path / "connector.json"
    file.write_text(json.dumps(config | {"database.password": "wrong"}))
    relay = start_relay(file, brokers, retries=True)
    wait_for_state(relay, rig.name, "failed")
    file.write_text("{")
    relay.wait_until(lambda: "file_refused" in health(relay, rig.name), "a retry")
    file.write_text(json.dumps(config))
    rig.commit(3)
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_retry_repeats_no_snapshot(rig):
    rig.config["snapshot.mode"] = "always"
    rig.commit(3)
    relay = rig.start(retries=True)
    rig.wait_for_acknowledgement()
    rig.database.execute(f"ALTER ROLE {rig.role} NOREPLICATION")
    rig.database.execute("SELECT pg_terminate_backend(%s)", [rig.slot["active_pid"]])
    wait_for_state(relay, rig.name, "failed")
    rig.database.execute(f"ALTER ROLE {rig.role} REPLICATION")
    rig.commit(3)
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_with_nothing_to_stay_up_for_it_exits(rig):
    password = rig.config["database.password"]
    rig.config |= {"database.password": "wrong"}
    relay = rig.launch(retries=True)
    wait_for_state(relay, rig.name, "failed")
    assert relay.stop() == 1
    assert rig.launch(arguments=["--no-retry"], retries=True).wait() == 1

    rig.config["snapshot.mode"] = "initial_only"
    assert rig.launch(retries=True).wait() == 1
    rig.config["database.password"] = password
    assert rig.launch(retries=True).wait() == 0
    rig.config["snapshot.mode"] = "sometimes"
    assert rig.launch(retries=True).wait() == 2
