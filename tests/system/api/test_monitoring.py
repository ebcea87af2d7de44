"""Metrics, health and logs tell the truth."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from tests.system.api import small_slot
from tests.system.api.views import health, register, wait_for_metric, wait_for_state
from walpost_lab import outbox

PUBLISHED = "walpost_events_published_total"
READY_WITHIN_SECONDS = 30
MANUAL = Path(__file__).parents[3] / "docs/operating/monitoring.md"


def test_the_figures_agree_with_what_reached_kafka(rig):
    rig.commit(300)
    relay = rig.start(arguments=["--debezium-metrics"])
    rig.commit(7, padding=5000)
    odd_type = 'a "quoted"\\\n{é}'
    rig.database.execute(
        "INSERT INTO outbox VALUES (gen_random_uuid(), %s, 'k', %s, '{}')",
        [f"{rig.name}-odd", odd_type],
    )
    rig.database.execute("DELETE FROM outbox")
    rig.wait_for_acknowledgement()
    wait_for_metric(relay, "walpost_slot_server_up", bool)
    metrics = wait_for_metric(relay, PUBLISHED, lambda events: events == 308)

    records = rig.kafka.read(rig.topic)
    own = {"connector": rig.name, "topic": rig.topic, "type": "Created"}
    assert metrics.value(PUBLISHED, **own) == len(records) == 307
    sizes = [len(record.key) + len(record.value) for record in records]
    assert metrics.value("walpost_published_bytes_total", **own) == sum(sizes)
    assert metrics.value(PUBLISHED, type=odd_type) == 1
    assert metrics.value("walpost_event_size_bytes_bucket", le="4096") == 301
    assert metrics.value("walpost_event_size_bytes_bucket", le="16384") == 308
    assert metrics.value("walpost_delivery_latency_seconds_count") == 8
    assert 0 < metrics.value("walpost_delivery_latency_seconds_sum") < 8 * 120
    for name, value in {
        "walpost_events_pending": 0,
        "walpost_oldest_unconfirmed_age_seconds": 0,
        "walpost_failures_total": 0,
        "walpost_snapshot_rows_sent": 300,
        "walpost_snapshot_tables_done": 1,
        "walpost_snapshot_running": 0,
        "walpost_connector_state": 1,
        "walpost_connector_ready": 1,
    }.items():
        assert metrics.value(name, connector=rig.name) == value, name
    assert 1 << 20 < metrics.value("process_resident_memory_bytes") <= relay.peak_rss_bytes * 1.1

    def bean(context, attribute, **labels):
        labels |= {"plugin": "postgres", "name": rig.name, "context": context}
        return metrics.value(f"debezium_metrics_{attribute}", **labels)

    assert bean("streaming", "Connected") == 1
    assert bean("streaming", "TotalNumberOfCreateEventsSeen") == 8
    assert bean("streaming", "QueueRemainingCapacity") == bean("streaming", "QueueTotalCapacity")
    assert bean("snapshot", "SnapshotCompleted") == 1
    assert bean("snapshot", "RowsScanned", table="public.outbox") == 300

    # Debezium's names break Prometheus's conventions.
    native = re.sub(r".*debezium_metrics_.*\n", "", metrics.text)
    subprocess.run(["promtool", "check", "metrics"], input=native, text=True, check=True)
    for name in re.findall(r"# TYPE (?:debezium_metrics_)?(\S+)", metrics.text):
        assert name.startswith("walpost_slot_") or f"`{name}`" in MANUAL.read_text()


def test_a_masked_type_column_stays_out_of_the_labels(rig):
    rig.config["column.mask.with.3.chars"] = "public.outbox.type"
    relay = rig.start()
    rig.commit()
    metrics = wait_for_metric(relay, PUBLISHED, bool)
    assert "Created" not in metrics.text
    assert "debezium_metrics" not in metrics.text


def test_a_frozen_broker_shows_and_the_slots_figures_stay_true(rig):
    relay = rig.start()
    rig.commit()
    rig.assert_nothing_lost()
    rig.kafka.freeze()
    rig.commit(10)
    rig.write_noise(2)

    stalled = wait_for_state(relay, rig.name, "stalled", timeout=READY_WITHIN_SECONDS)
    assert "Kafka" in stalled["problem"]
    assert relay.http("GET", "/healthz").status == 200
    lag = (
        "SELECT pg_current_wal_lsn() - confirmed_flush_lsn FROM pg_replication_slots"
        " WHERE slot_name = %s"
    )
    metrics = wait_for_metric(
        relay, "walpost_slot_lag_bytes", lambda shown: shown == rig.database.value(lag, [rig.name])
    )
    assert metrics.value("walpost_slot_lag_bytes") > 2_000_000
    # It may have stalled at a heartbeat, before it read the events.
    assert metrics.value("walpost_events_pending") <= 10
    wait_for_metric(relay, "walpost_oldest_unconfirmed_age_seconds", lambda age: age > 1)
    assert metrics.value("walpost_failures_total", cause="kafka_stall") == 1

    rig.kafka.thaw()
    wait_for_state(relay, rig.name, "streaming")
    metrics = wait_for_metric(relay, PUBLISHED, lambda events: events == 11)
    assert metrics.value("walpost_oldest_unconfirmed_age_seconds") == 0


@pytest.mark.full
@pytest.mark.parametrize("support", ["requested", "required"])
def test_a_frozen_broker_shows_even_with_nothing_to_send(make_rig, support):
    rig = make_rig(settings={"autovacuum": "off", "bgwriter_lru_maxpages": 0})
    del rig.config["heartbeat.interval.ms"]
    rig.config["exactly.once.support"] = support
    relay = rig.start()
    rig.wait_for_acknowledgement()
    rig.kafka.freeze()
    wait_for_state(relay, rig.name, "stalled", "reconnecting", timeout=READY_WITHIN_SECONDS)
    rig.kafka.thaw()
    wait_for_state(relay, rig.name, "streaming")


@pytest.mark.full
def test_a_stream_that_is_swallowed_shows_though_queries_still_work(rig):
    proxy = rig.proxy_database()
    relay = rig.start()
    sender = "SELECT client_port FROM pg_stat_replication WHERE pid = %s"
    proxy.swallow_one(rig.database.value(sender, [rig.slot["active_pid"]]))
    rig.commit(10)
    # The proxy lets new connections through, so the state lasts only a moment.
    failures = "walpost_failures_total"
    relay.wait_until(
        lambda: relay.metrics().value(failures, cause="connection"),
        "a failure",
        READY_WITHIN_SECONDS,
    )
    rig.assert_nothing_lost()


def test_a_held_event_is_named_in_health_and_in_a_json_log_without_its_payload(rig):
    rig.database.execute(outbox.METADATA_TABLE)
    router = {"route.by.field": "aggregate_type", "table.field.event.key": "aggregate_id"}
    router["table.fields.additional.placement"] = "event_type:header"
    rig.config |= {f"transforms.outbox.{key}": value for key, value in router.items()}
    rig.config["table.include.list"] = "public.outbox_event"
    rig.publish("TABLE outbox_event")
    relay = rig.start(arguments=["--log-format", "JSON"])
    event_id = rig.database.value(
        """INSERT INTO outbox_event (id, aggregate_type, aggregate_id, event_type, event_key,
             event_version, payload, trace_id, correlation_id)
           VALUES (gen_random_uuid(), 'no topic!', E'order"\\n7', 'Paid', E'order"\\n7', 1,
             '{"card": "private-payload"}', 'trace-1', 'corr-1') RETURNING id::text"""
    )

    held = wait_for_state(relay, rig.name, "held", timeout=READY_WITHIN_SECONDS)
    assert event_id in held["problem"]
    (task,) = relay.http("GET", f"/connectors/{rig.name}/status").json["tasks"]
    assert (task["state"], event_id in task["trace"]) == ("FAILED", True)
    assert relay.http("GET", "/healthz").status == 200
    metrics = relay.metrics()
    assert metrics.value("walpost_events_pending") == 1
    assert metrics.value("walpost_oldest_unconfirmed_age_seconds") > 0

    # The cure can be pasted into a shell.
    subprocess.run(held["cure"].split("`")[1], shell=True, check=True, env={})
    wait_for_state(relay, rig.name, "streaming")
    metrics = relay.metrics()
    assert metrics.value("walpost_failures_total", cause="bad_event") == 1
    assert metrics.value("walpost_dead_letters_total") == 1
    assert metrics.value("walpost_retries_total") >= 1
    assert metrics.value(PUBLISHED) is None

    assert relay.stop() == 0
    lines = [json.loads(line) for line in relay.log.splitlines()]
    assert all({"time", "level", "message"} <= line.keys() for line in lines)
    first, last = [line for line in lines if "event_id" in line]
    expected = {
        "level": "error",
        "connector": rig.name,
        "event_id": event_id,
        "event_type": "Paid",
        "key": 'order"\n7',
        "correlation": {"correlation_id": "corr-1", "trace_id": "trace-1"},
        "attempt": 1,
    }
    assert {key: first[key] for key in expected} == expected
    assert "no topic!" in first["cause"]
    assert last["attempt"] > 1
    assert "private-payload" not in relay.log + str(held)


def test_a_standby_is_ready_and_says_what_it_is(rig):
    first = rig.start()
    second = rig.launch()
    assert wait_for_state(second, rig.name, "standby")["ready"]
    wait_for_metric(second, "walpost_slot_state", bool, state="active")
    first.kill()
    wait_for_state(second, rig.name, "streaming")


def test_headroom_shows_before_the_slot_is_lost(make_rig, start_worker):
    rig = make_rig(settings=small_slot.SETTINGS)
    worker = start_worker()
    register(worker, rig.config)
    worker.http("PUT", f"/connectors/{rig.name}/pause")
    wait_for_state(worker, rig.name, "paused")

    headroom = "walpost_slot_headroom_bytes"
    before = wait_for_metric(worker, headroom, lambda left: left > 30 << 20).value(headroom)
    small_slot.write_a_segment(rig)
    wait_for_metric(worker, headroom, lambda left: 0 < left < before)
    small_slot.lose_the_slot(rig)
    wait_for_metric(worker, "walpost_slot_state", bool, state="invalid")

    worker.http("PUT", f"/connectors/{rig.name}/resume")
    failed = wait_for_state(worker, rig.name, "failed")
    assert "invalidated" in failed["problem"]
    assert "walpost recover" in failed["cure"]
    assert worker.http("GET", "/healthz").status == 200
    assert rig.slot["wal_status"] == "lost"


@pytest.mark.full
def test_only_a_thread_that_is_stuck_asks_for_a_restart(rig, tmp_path):
    secret = tmp_path / "password"
    secret.write_text(rig.database.password)
    rig.config["database.password"] = f"${{dir:{tmp_path}:password}}"
    relay = rig.start()
    # Like a file on a mount that hangs.
    secret.unlink()
    os.mkfifo(secret)
    rig.database.execute("SELECT pg_terminate_backend(%s)", [rig.slot["active_pid"]])

    relay.wait_until(lambda: relay.http("GET", "/healthz").status == 503, "/healthz to fail", 120)
    assert health(relay, rig.name)["state"] == "stuck"
    secret.write_text(rig.database.password)
    wait_for_state(relay, rig.name, "streaming")
    assert relay.http("GET", "/healthz").status == 200
