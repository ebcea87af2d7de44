"""Changing the files under a running relay."""

import json
import os
import signal

import pytest

from tests.system.api.views import health, register, wait_for_state
from tests.system.relay.plain import capture, ids, include

STARTED = "starts the connector"


class Folder:
    """A folder of connector files, and a relay that runs it."""

    def __init__(self, rig, path, start_relay):
        self.rig, self.path, self._start_relay = rig, path, start_relay
        self.file = path / "first.json"

    def write(self, file=None, **changes):
        """Keys of `changes` have _ for dots."""
        config = self.rig.connector()[0] | {k.replace("_", "."): v for k, v in changes.items()}
        (self.path / (file or self.file)).write_text(json.dumps(config))

    def write_sibling(self, file, name):
        own = f"{self.rig.name}_{name}"
        route = {"transforms.outbox.route.topic.replacement": f"{own}.events"}
        self.write(file, name=name, slot_name=own, topic_prefix=own, **route)

    def start(self, *arguments):
        brokers = self.rig.connector()[1]
        relay = self._start_relay(self.path, brokers, arguments=arguments, retries=True)
        relay.wait_for_log("streaming from")
        return relay


@pytest.fixture
def folder(rig, tmp_path, start_relay):
    (tmp_path / "connectors").mkdir()
    made = Folder(rig, tmp_path / "connectors", start_relay)
    made.write()
    return made


def hang_up(relay) -> str:
    count = relay.log.count("reloaded: ")
    relay.signal(signal.SIGHUP)
    return relay.wait_for_log("reloaded: ", count + 1).split("reloaded: ")[1]


def reload(relay) -> dict:
    """What it did, without the empty lists."""
    reply = relay.http("POST", "/reload")
    assert reply.status == (400 if reply.json["refused"] else 200)
    return {key: value for key, value in reply.json.items() if value}


def differs(relay, name) -> bool:
    said = health(relay, name).get("file_differs", False)
    assert relay.metrics().value("walpost_config_file_differs", connector=name) == said
    assert ("note" in relay.http("GET", f"/connectors/{name}/status").json["connector"]) == said
    return said


def test_sighup_adds_changes_and_removes_and_spares_the_rest(rig, folder):
    rig.config["slot.drop.on.stop"] = "true"
    folder.write()
    relay = folder.start()
    holder = rig.slot["active_pid"]
    with rig.load():
        folder.file.write_text(json.dumps(json.loads(folder.file.read_text()), indent=4))
        folder.write_sibling("second.json", "second")
        for ignored in (".hidden.json", "notes.txt"):
            (folder.path / ignored).write_text("no config")
        assert not differs(relay, rig.name)
        assert hang_up(relay) == "added second; 1 unchanged; 0 refused"
        rig.kafka.wait_for_records(f"{rig.name}_second.events", 1)

        (folder.path / "second.json").unlink()
        assert hang_up(relay) == "removed second; 1 unchanged; 0 refused"
        assert relay.http("GET", "/connectors").json == [rig.name]
        assert rig.database.slot(f"{rig.name}_second") is not None
        assert f"reads the slot {rig.name}_second any more" in relay.log
        assert rig.slot["active_pid"] == holder

        folder.write(heartbeat_interval_ms="7000")
        assert differs(relay, rig.name)
        assert hang_up(relay) == f"changed {rig.name}; 0 unchanged; 0 refused"
        relay.wait_for_log(f"on slot {rig.name}", 3)
        assert not differs(relay, rig.name)
        config = relay.http("GET", f"/connectors/{rig.name}/config").json
        assert config["heartbeat.interval.ms"] == "7000"
    rig.assert_nothing_lost(once=True)
    assert relay.stop() == 0


def test_a_bad_file_leaves_the_old_config_running(rig, folder):
    relay = folder.start()
    holder = rig.slot["active_pid"]
    own = f"/connectors/{rig.name}"
    for change, cause in (
        ({"snapshot_mode": "sometimes"}, "snapshot.mode"),
        ({"publication_name": "absent"}, "absent"),
        ({"database_password": "not-the-password"}, "password"),
    ):
        folder.write(**change)
        assert "file_refused" not in health(relay, rig.name)
        (refusal,) = reload(relay)["refused"]
        assert (refusal["file"], cause in refusal["error"]) == (str(folder.file), True)
        entry = health(relay, rig.name)
        assert (entry["state"], entry["file_refused"]) == ("streaming", refusal["error"])
    for restart in (f"{own}/restart", f"{own}/tasks/0/restart"):
        reply = relay.http("POST", restart)
        assert (reply.status, "keeps its config" in reply.text) == (400, True)
    assert rig.slot["active_pid"] == holder
    assert "keeping the config" in relay.log
    assert "not-the-password" not in relay.log + reply.text

    # Nor does a resume take it.
    relay.http("PUT", f"{own}/pause")
    wait_for_state(relay, rig.name, "paused")
    relay.http("PUT", f"{own}/resume")
    rig.commit(3)
    rig.assert_nothing_lost(once=True)
    assert differs(relay, rig.name)

    folder.write(heartbeat_interval_ms="7000")
    assert relay.http("POST", f"{own}/restart").status == 204
    wait_for_state(relay, rig.name, "streaming")
    assert not differs(relay, rig.name)


@pytest.mark.full
def test_a_connector_follows_its_file_through_moves_and_renames(rig, folder):
    relay = folder.start()
    moved = folder.path / "moved.json"
    with rig.load():
        # The broken file may be the missing one.
        folder.file.unlink()
        moved.write_text("{")
        assert len(reload(relay)["refused"]) == 2
        folder.write(moved, database_password="wrong")
        assert len(reload(relay)["refused"]) == 1
        assert relay.log.count(STARTED) == 1

        folder.write(moved)
        assert reload(relay) == {"changed": [rig.name]}
        wait_for_state(relay, rig.name, "streaming")
        folder.write(moved, name="renamed")
        assert "takes a reload" in relay.http("POST", f"/connectors/{rig.name}/restart").text
        assert reload(relay) == {"added": ["renamed"], "removed": [rig.name]}
        wait_for_state(relay, "renamed", "streaming")

        folder.write("twin.json", name="twin")
        assert "another connector has the same" in reload(relay)["refused"][0]["error"]
        away = folder.path.rename(folder.path.with_name("away"))
        assert reload(relay).keys() == {"refused"}
        away.rename(folder.path)

        for file in folder.path.iterdir():
            file.unlink()
        assert reload(relay) == {"removed": ["renamed"]}
        folder.write()
        assert reload(relay) == {"added": [rig.name]}
    rig.assert_nothing_lost(once=True)
    assert relay.log.count("created the replication slot") == 1


@pytest.mark.full
def test_a_reload_adds_a_table_and_refuses_an_older_file(rig, folder):
    rig.database.execute("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a)")
    capture(rig, "a")
    rig.own_tables()
    folder.write()
    relay = folder.start()
    include(rig, "a,b")
    folder.write()
    assert "reload" in rig.command("status").stdout
    assert "ALTER PUBLICATION" in reload(relay)["refused"][0]["error"]
    rig.database.execute("ALTER TABLE b ADD PRIMARY KEY (id)")
    assert reload(relay) == {"changed": [rig.name]}
    relay.wait_for_log("streaming from", 2)
    rig.database.execute("INSERT INTO b VALUES (1)")
    assert ids(rig, "b") == [1]
    assert "reload" not in rig.command("status").stdout

    include(rig, "a")
    folder.write()
    os.utime(folder.file, (1e9, 1e9))
    assert "touch it" in reload(relay)["refused"][0]["error"]
    folder.file.touch()
    assert reload(relay) == {"changed": [rig.name]}
    relay.wait_for_log("streaming from", 3)


@pytest.mark.full
def test_a_standby_takes_over_with_its_old_config_if_the_file_is_bad(rig, folder, start_relay):
    active = folder.start()
    standby = start_relay(folder.file, rig.connector()[1], retries=True)
    standby.wait_for_log("waiting as a standby")
    folder.write(database_password="wrong")
    active.kill()
    rig.commit(3)
    rig.assert_nothing_lost()
    assert "password" in health(standby, rig.name)["file_refused"]


@pytest.mark.full
def test_the_workers_file_is_reloaded_for_registered_connectors(rig, start_worker, tmp_path):
    file = tmp_path / "worker.properties"
    file.write_text("producer.linger.ms=20\n")
    worker = start_worker("--worker", file)
    register(worker, rig.config)
    file.write_text("# A comment.\nproducer.linger.ms = 20\n")
    assert reload(worker) == {"unchanged": [rig.name]}
    file.write_text("producer.security.protocol=PIGEON\n")
    assert "security.protocol" in reload(worker)["refused"][0]["error"]
    assert worker.log.count(STARTED) == 1
    file.write_text("producer.linger.ms=30\n")
    assert reload(worker) == {"changed": [rig.name]}
    worker.wait_for_log(STARTED, 2)
    rig.commit(3)
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_restart_is_refused_if_a_provider_has_gone_bad(rig, folder, tmp_path):
    (tmp_path / "password").write_text(rig.config["database.password"])
    folder.write(database_password=f"${{dir:{tmp_path}:password}}")
    relay = folder.start()
    (tmp_path / "password").write_text("wrong")
    assert relay.http("POST", f"/connectors/{rig.name}/restart").status == 400
    rig.commit(3)
    rig.assert_nothing_lost(once=True)
    assert relay.log.count(STARTED) == 1


@pytest.mark.full
def test_a_polling_standby_reads_its_file_before_it_takes_over(shaped, start_relay, tmp_path):
    rig = shaped("B", "polling")
    folder = Folder(rig, tmp_path, start_relay)
    folder.write()
    active = start_relay(folder.file, rig.connector()[1], retries=True)
    wait_for_state(active, rig.name, "polling")
    standby = start_relay(folder.file, rig.connector()[1], retries=True)
    wait_for_state(standby, rig.name, "standby")
    folder.write(transforms_outbox_table_fields_additional_placement="type:header:added")
    assert active.stop() == 0
    rig.commit()
    (record,) = rig.kafka.wait_for_records(rig.topic, 1)
    assert "added" in dict(record.headers)


@pytest.mark.full
def test_a_reload_leaves_neither_a_slot_nor_a_gap_behind(rig, folder):
    rig.config["snapshot.mode"] = "no_data"
    folder.write()
    relay = folder.start()
    other = f"{rig.name}_2"
    with rig.load():
        folder.write(slot_name=other)
        assert "`slot.name` has changed" in reload(relay)["refused"][0]["error"]
        relay.http("PUT", f"/connectors/{rig.name}/pause")
        wait_for_state(relay, rig.name, "paused")
        rig.wait_for_more_commits()
        relay.http("PUT", f"/connectors/{rig.name}/resume")
    rig.assert_nothing_lost(once=True)

    relay.http("PUT", f"/connectors/{rig.name}/pause")
    wait_for_state(relay, rig.name, "paused")
    folder.write()
    rig.wait_for_idle_slot()
    rig.drop_slot()
    relay.http("PUT", f"/connectors/{rig.name}/resume")
    wait_for_state(relay, rig.name, "failed")
    for change in ({"slot_name": other}, {"topic_prefix": other}):
        folder.write(**change)
        assert "would pass the gap" in reload(relay)["refused"][0]["error"]
    assert (rig.slot, rig.database.slot(other)) == (None, None)
