"""/readyz, the metrics and `status` claim nothing that they do not know."""

import json
import re
import time

import pytest

from tests.system.api import small_slot
from tests.system.api.views import (
    health,
    overview,
    pause,
    wait_for_health,
    wait_for_metric,
    wait_for_state,
)
from walpost_lab import wait_until

REASSURANCE = re.compile("Nothing is lost|keeps (the|every) event")
PENDING_ROWS = "walpost_outbox_pending_rows"


def warnings(entry):
    return " ".join(warning["problem"] for warning in entry.get("warnings", []))


@pytest.mark.parametrize("state", ["paused", pytest.param("stalled", marks=pytest.mark.full)])
def test_a_slot_that_runs_out_is_warned_of_and_its_loss_has_a_cure(make_rig, state):
    rig = make_rig(settings=small_slot.SETTINGS)
    relay = rig.start()
    rig.commit()
    rig.wait_for_acknowledgement()
    if state == "paused":
        pause(relay, rig.name)
    else:
        rig.kafka.freeze()
    rig.commit(10)
    wait_for_state(relay, rig.name, state)

    small_slot.write_a_segment(rig)
    small_slot.write_a_segment(rig)
    warned = wait_for_health(relay, rig.name, lambda e: "more WAL" in warnings(e), "a warning", 20)
    assert "max_slot_wal_keep_size" in warned["warnings"][0]["cure"]
    assert (warned["state"], warned["ready"]) == (state, state == "paused")
    assert not REASSURANCE.search(str(warned))
    relay.wait_for_log("its events will be lost")

    small_slot.lose_the_slot(rig)
    lost = wait_for_health(relay, rig.name, lambda entry: entry.get("slot_lost"), "the loss", 20)
    assert not lost["ready"]
    assert "invalidated" in lost["problem"]
    assert "walpost recover " in lost["cure"]
    assert not re.search(f"{REASSURANCE.pattern}|by itself", str(lost))
    assert relay.metrics().value("walpost_connector_ready") == 0
    assert relay.http("GET", "/healthz").status == 200
    relay.wait_for_log("invalidated")
    if state == "stalled":
        return

    rig.recover("--snapshot")
    relay.http("PUT", f"/connectors/{rig.name}/resume")
    rig.assert_nothing_lost()
    wait_for_health(relay, rig.name, lambda e: e["ready"] and not warnings(e), "all to be well")


@pytest.mark.full
def test_status_warns_before_the_headroom_is_gone(make_rig):
    rig = make_rig(settings=small_slot.SETTINGS)
    rig.start()
    with rig.database.connect(autocommit=False) as open_transaction:
        rig.insert(open_transaction)
        small_slot.write_a_segment(rig)
        small_slot.write_a_segment(rig)
        rig.write_noise(12)
        done = rig.command("status", "--json")
    status = json.loads(done.stdout)
    assert (status["state"], done.returncode) == ("streaming", 1)
    assert status["slot"]["headroom_bytes"] > 0
    assert "more WAL" in status["slot"]["findings"][0]


@pytest.mark.full
def test_a_pause_promises_nothing_once_the_slot_is_dropped(rig):
    relay = rig.start()
    pause(relay, rig.name)
    wait_for_health(relay, rig.name, lambda e: REASSURANCE.search(e["cure"]), "the promise", 20)
    assert overview(relay)["pending"] is None
    assert relay.metrics().value("walpost_oldest_unconfirmed_age_seconds") is None
    rig.wait_for_idle_slot()
    rig.drop_slot()

    gone = wait_for_health(relay, rig.name, warnings, "a warning", 20)
    assert "does not exist" in warnings(gone)
    assert not REASSURANCE.search(str(gone))


@pytest.mark.full
def test_the_figures_of_a_server_that_went_silent_are_withdrawn(rig):
    proxy = rig.proxy_database()
    relay = rig.start()
    pause(relay, rig.name)
    wait_for_metric(relay, "walpost_slot_server_up", bool)
    proxy.swallow()

    blind = wait_for_health(relay, rig.name, warnings, "a warning", 20)
    assert "no answer from PostgreSQL" in warnings(blind)
    assert not REASSURANCE.search(str(blind))
    assert relay.metrics().value("walpost_slot_lag_bytes") is None
    proxy.heal()
    wait_for_health(relay, rig.name, lambda entry: not warnings(entry), "the slot to be read")


@pytest.mark.full
def test_a_stall_is_as_long_as_it_says(rig):
    relay = rig.start()
    rig.commit()
    rig.assert_nothing_lost()
    rig.kafka.freeze()
    rig.commit()
    wait_for_state(relay, rig.name, "stalled")
    noticed = time.monotonic()

    def says_at_least(seconds):
        least = 5 + int(time.monotonic() - noticed)
        (said,) = re.findall(r"nothing for (\d+)s", health(relay, rig.name)["problem"])
        assert int(said) >= least
        return int(said) >= seconds

    wait_until(lambda: says_at_least(13), "the stall to grow")


def test_a_paused_poller_counts_the_rows_that_wait(shaped):
    rig = shaped("B", "polling")
    relay = rig.start()
    pause(relay, rig.name)
    rig.commit(50, age="1 hour")

    relay.wait_until(lambda: overview(relay)["pending"] == 50, "the count", 20)
    metrics = relay.metrics()
    assert metrics.value(PENDING_ROWS) == 50
    assert 3600 <= metrics.value("walpost_outbox_oldest_pending_age_seconds") < 7200
    assert not rig.delivered()

    relay.http("PUT", f"/connectors/{rig.name}/resume")
    rig.assert_nothing_lost(once=True)
    wait_for_metric(relay, PENDING_ROWS, lambda rows: rows == 0)


@pytest.mark.full
def test_a_count_that_cannot_be_renewed_is_withdrawn(shaped):
    rig = shaped("B", "polling")
    rig.config["walpost.poll.interval.ms"] = "3600000"
    rig.commit()
    relay = rig.start()
    rig.wait_until_done()
    rig.commit(7)
    relay.wait_until(lambda: overview(relay)["pending"] == 7, "a count between two polls", 20)

    with rig.database.connect(autocommit=False) as migration:
        migration.execute(f"LOCK TABLE {rig.table}")
        relay.wait_until(lambda: overview(relay)["pending"] is None, "the count to go")
        assert relay.metrics().value(PENDING_ROWS) is None
    wait_for_metric(relay, PENDING_ROWS, lambda rows: rows == 7)


@pytest.mark.full
def test_a_poller_that_starts_paused_counts_a_renamed_outbox(shaped, start_worker):
    rig = shaped("B", "polling")
    rig.commit()
    rig.deliver()
    rig.commit(3)
    rig.database.execute(f"ALTER TABLE {rig.table} RENAME TO moved")
    worker = start_worker()
    body = {"name": rig.name, "config": rig.config, "initial_state": "PAUSED"}
    assert worker.http("POST", "/connectors", body).status == 201

    worker.wait_until(lambda: overview(worker)["pending"] == 3, "the count", 20)


@pytest.mark.full
def test_rows_without_a_time_have_no_age(shaped):
    rig = shaped("B", "polling")
    rig.commit(2)
    rig.database.execute(f"ALTER TABLE {rig.table} DROP created_at")
    (table,) = json.loads(rig.command("status", "--json").stdout)["tables"]
    assert (table["pending_rows"], table["oldest_pending_age_seconds"]) == (2, None)


@pytest.mark.full
@pytest.mark.parametrize("source", ["slot", "polling"])
def test_an_idle_pair_is_not_ready_while_kafka_is_down(shaped, source):
    rig = shaped("B", source)
    pair = rig.start(), rig.launch()
    wait_for_state(pair[1], rig.name, "standby")
    rig.kafka.freeze()
    for relay in pair:
        assert not wait_for_state(relay, rig.name, "stalled")["ready"]
    rig.kafka.thaw()
    for relay in pair:
        wait_for_health(relay, rig.name, lambda entry: entry["ready"], "Kafka to answer")
    rig.commit(3)
    rig.assert_nothing_lost(once=True)
