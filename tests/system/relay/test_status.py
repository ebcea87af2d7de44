"""`walpost status`, in each state that a connector can be in."""

import json

import pytest

from walpost_lab import Process, free_port, wait_until, walpost_binary


def status(rig, state, exit_code):
    done = rig.command("status", "--json", "--interval=100ms")
    report = json.loads(done.stdout)
    assert (report["state"], done.returncode, report["ok"]) == (state, exit_code, not exit_code)
    assert rig.database.password not in done.stdout + done.stderr
    return report


def test_from_new_to_a_gap(versioned_rig):
    rig = versioned_rig
    assert status(rig, "new", 0)["slot"] is None
    assert rig.position_topic not in rig.kafka.topics()
    relay = rig.start()
    events = rig.commit()
    rig.wait_for_acknowledgement()
    report = status(rig, "streaming", 0)
    assert rig.database.value("SELECT %s::pg_lsn - '0/0'", [report["position"]["lsn"]]) > events.lsn
    age = "SELECT extract(epoch FROM now() - %s::timestamptz)"
    assert 0 < rig.database.value(age, [report["position"]["last_commit_time"]]) < 600
    assert report["slot"]["client_pid"] == rig.slot["active_pid"]

    rig.stop(relay)
    rig.write_noise(2)
    lag = status(rig, "stopped", 1)["slot"]["lag_bytes"]
    assert 2_000_000 < lag <= rig.database.current_lsn() - rig.confirmed_lsn
    text = rig.command("status", "--interval=100ms").stdout
    assert all(part in text for part in (rig.name, "stopped", "MiB", "no limit"))

    rig.drop_slot()
    assert "walpost recover" in status(rig, "gap", 1)["detail"]


def test_watching_sees_a_hold_come_and_go(rig, stack, tmp_path):
    rig.start()
    config = tmp_path / "connector.json"
    keys, bootstrap = rig.connector("status")
    config.write_text(json.dumps(keys))
    command = [walpost_binary(), "status", config, "--bootstrap-servers", bootstrap]
    watch = Process([*command, "--watch", "--json", "--interval=100ms"], tmp_path / "watch.log")
    stack.callback(watch.kill)

    def wait_for(state):
        def latest():
            lines = [line for line in watch.log.split("\n")[:-1] if line.startswith("{")]
            return lines and json.loads(lines[-1])["state"] == state and json.loads(lines[-1])

        return watch.wait_until(latest, f"the state {state}")

    wait_for("streaming")
    bad = rig.commit(route="not a topic")
    assert wait_for("held")["held_event"] == bad.id
    assert rig.command("skip", "--id", bad.id).returncode == 0
    wait_for("streaming")
    assert watch.stop() == 0


def test_a_slot_that_walpost_has_not_taken_over(rig):
    rig.create_slot()
    rig.commit()
    assert status(rig, "foreign", 1)["slot"]["lag_bytes"] > 0


def test_a_database_that_cannot_be_reached(rig):
    rig.config["database.port"] = str(free_port())
    done = rig.command("status", "--json")
    assert done.returncode == 1
    assert "PostgreSQL" in json.loads(done.stdout)["error"]


@pytest.mark.full
def test_the_lag_is_shown_while_kafka_is_down(rig):
    rig.stop(rig.start())
    rig.write_noise(2)
    rig.bootstrap = f"127.0.0.1:{free_port()}"
    report = status(rig, "unknown", 1)
    assert report["slot"]["lag_bytes"] > 2_000_000
    assert report["position"] is None


@pytest.mark.full
def test_a_snapshot_under_way_and_one_that_is_all_there_is(rig):
    rig.commit(2000, padding=1000)
    direct = rig.config["database.port"]
    proxy = rig.proxy_database()
    proxy.ration(500_000)
    rig.config["snapshot.mode"] = "initial"
    relay = rig.launch()
    rig.config["database.port"] = direct
    wait_until(lambda: (rig.slot or {}).get("confirmed_flush_lsn") and rig.delivered(), "rows")
    status(rig, "snapshotting", 0)
    relay.kill()
    rig.wait_for_idle_slot()
    assert rig.command("drop", "--yes").returncode == 0

    rig.config["snapshot.mode"] = "initial_only"
    assert rig.launch().wait() == 0
    status(rig, "finished", 0)
