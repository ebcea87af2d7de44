"""Connectors that are registered over the REST API."""

import json
import select
import socket
import stat
import subprocess
import urllib.parse

import pytest

from tests.system.api.views import health, register, wait_for_state
from walpost_lab import acls, run_walpost

MASK = "********"
VALIDATE = "/connector-plugins/PostgresConnector/config/validate"


def sibling(rig, name, **changes):
    """Another connector on the rig's database, with topics of its own."""
    own = {"name": name, "slot.name": f"{rig.name}_2", "topic.prefix": f"{rig.name}_2"}
    own["transforms.outbox.route.topic.replacement"] = f"{rig.name}.other"
    return rig.config | own | changes


def test_curl_registers_a_connector_that_survives_a_crash(rig, start_worker, tmp_path):
    worker = start_worker()
    body = tmp_path / "connector.json"
    # Longer than the most that the HTTP library takes of a form, which is what curl calls this.
    config = rig.config | {"//": "x" * 20_000, "tasks.max": 1}
    text = json.dumps({"name": rig.name, "config": config}, indent=2).replace("\n", "\r\n")
    body.write_text(f"\ufeff{text}")
    curl = ["curl", "--silent", "--fail", "--noproxy", "*", "--max-time", "60", "-X"]
    subprocess.run([*curl, "POST", f"{worker.url}/connectors", "-d", f"@{body}"], check=True)
    odd_name = '../a/b %41 "é" ?#'
    register(worker, sibling(rig, odd_name))
    path = f"/connectors/{urllib.parse.quote(odd_name, safe='')}"
    subprocess.run([*curl, "PUT", f"{worker.url}{path}/pause"], check=True)
    wait_for_state(worker, rig.name, "streaming")
    rig.commit(5)
    rig.assert_nothing_lost()

    worker.kill()
    rig.commit(5)
    worker = start_worker()
    rig.assert_nothing_lost()
    assert worker.http("GET", "/connectors").json == [odd_name, rig.name]
    wait_for_state(worker, odd_name, "paused")
    state = tmp_path / "state"
    modes = sorted(stat.S_IMODE(each.stat().st_mode) for each in [state, *state.rglob("*")])
    assert modes == [0o600, 0o600, 0o700, 0o700]

    saved = state / "connectors" / f"{rig.name}.json"
    assert run_walpost("status", saved, rig.bootstrap).returncode == 0
    intruder = start_worker()
    assert (intruder.wait(), "another walpost is using" in intruder.log) == (1, True)
    assert worker.http("DELETE", path).status == 204
    assert list(saved.parent.iterdir()) == [saved]
    assert worker.stop() == 0


def test_saved_connectors_open_and_a_damaged_one_harms_no_other(rig, start_worker, tmp_path):
    folder = tmp_path / "state" / "connectors"
    folder.mkdir(parents=True, mode=0o755)
    version_1 = '{"walpost":{"version":1,"state":"RUNNING"},"name":"%s","config":%s}'
    (folder / "a.json").write_text(version_1 % (rig.name, json.dumps(rig.config)))
    (folder / "cut.json").write_text('{"walpost":')
    newer = '{"walpost":{"version":2}}'
    (folder / "newer.json").write_text(newer)
    worker = start_worker()

    wait_for_state(worker, rig.name, "streaming")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert "cut.json" in wait_for_state(worker, "cut.json", "failed")["problem"]
    assert "a newer walpost" in wait_for_state(worker, "newer.json", "failed")["problem"]
    assert worker.http("PUT", "/connectors/newer.json/pause").status == 409
    assert (folder / "newer.json").read_text() == newer
    assert worker.http("DELETE", "/connectors/cut.json").status == 204
    assert not (folder / "cut.json").exists()


def test_one_connector_fails_and_the_rest_go_on(rig, start_worker):
    worker = start_worker()
    register(worker, rig.config)
    twin = {"name": "twin", "config": rig.config | {"name": "twin", "topic.prefix": "twin"}}
    reply = worker.http("POST", "/connectors", twin)
    assert (reply.status, rig.name in reply.text) == (409, True)
    changes = {"publication.name": "later", "publication.autocreate.mode": "disabled"}
    assert "later" in register(worker, sibling(rig, "other", **changes), "failed")["problem"]

    rig.commit(5)
    rig.assert_nothing_lost()
    assert worker.http("GET", "/readyz").status == 503
    assert worker.http("GET", "/healthz").status == 200
    assert health(worker, rig.name)["ready"]

    rig.database.execute("CREATE PUBLICATION later FOR TABLE outbox")
    worker.http("POST", "/connectors/other/restart?includeTasks=true&onlyFailed=true")
    wait_for_state(worker, "other", "streaming")
    assert worker.http("GET", "/readyz").status == 200


def test_pause_restart_and_update_lose_nothing_and_keep_the_slot(rig, start_worker):
    rig.config |= {"slot.drop.on.stop": "true", "snapshot.mode": "no_data"}
    worker = start_worker()
    register(worker, rig.config)
    own = f"/connectors/{rig.name}"
    with rig.load():
        rig.wait_for_deliveries(3)
        worker.http("PUT", f"{own}/pause")
        wait_for_state(worker, rig.name, "paused")
        delivered = rig.delivered()
        rig.wait_for_more_commits(9)
        assert rig.delivered() == delivered
        for change in (
            ("PUT", f"{own}/resume"),
            ("POST", f"{own}/restart"),
            ("PATCH", f"{own}/config", {"heartbeat.interval.ms": 5000}),
        ):
            assert worker.http(*change).status < 300
            wait_for_state(worker, rig.name, "streaming")
    rig.assert_nothing_lost(once=True)
    assert worker.log.count("created the replication slot") == 1
    worker.http("DELETE", own)
    assert rig.slot is None


def test_replies_hold_no_secret_and_a_config_put_back_keeps_them(rig, start_worker, tmp_path):
    rig.database.execute("ALTER TABLE outbox ADD a text, ADD b text")
    secrets = {
        "database.pasword": "misspelt-secret",
        "producer.override.ssl.key.password": "key-secret",
        "value.converter.url": "https://user:url-secret@example.org",
        "column.mask.hash.SHA-256.with.salt.first-secret": "public.outbox.a",
        "column.mask.hash.SHA-256.with.salt.second-secret": "public.outbox.b",
    }
    config = rig.config | secrets
    worker = start_worker()
    own = f"/connectors/{rig.name}"
    replies = [worker.http("PUT", VALIDATE, config), worker.http("PUT", f"{own}/config", config)]
    wait_for_state(worker, rig.name, "streaming")
    shown = worker.http("GET", f"{own}/config").json
    assert shown["database.password"] == MASK

    replies.append(worker.http("PUT", f"{own}/config", shown))
    assert "updated" not in worker.log
    assert worker.http("PUT", VALIDATE, shown).json["error_count"] == 0
    replies.append(worker.http("PUT", f"{own}/config", shown | {"tasks.max": "1"}))
    replies.append(worker.http("PATCH", f"{own}/config", {"heartbeat.interval.ms": None}))
    del config["heartbeat.interval.ms"]
    (saved,) = (tmp_path / "state" / "connectors").iterdir()
    assert json.loads(saved.read_text())["config"] == config | {"tasks.max": "1"}
    rig.commit(3)
    rig.assert_nothing_lost()

    for path in (own, f"{own}/tasks", f"{own}/status", "/connectors?expand=info", "/metrics"):
        replies.append(worker.http("GET", path))
    assert all(reply.status < 300 for reply in replies)
    for text in [worker.log, *(reply.text for reply in replies)]:
        assert "-secret" not in text
        assert rig.database.password not in text

    copy = worker.http("PUT", "/connectors/copy/config", shown | {"name": "copy"})
    assert (copy.status, "is masked" in copy.text) == (400, True)


def test_providers_read_only_what_the_operator_allowed(rig, start_worker, tmp_path):
    allowed, other = tmp_path / "allowed", tmp_path / "allowed-not"
    for folder in (allowed, other):
        folder.mkdir()
        (folder / "db.properties").write_text(f"password={rig.database.password}\n")
        (folder / "password").write_text(rig.database.password)
    (allowed / "link").symlink_to(other / "password")
    # The operator's own references need no permission.
    (other / "brokers").write_text("walpost")
    (tmp_path / "worker.properties").write_text(f"producer.client.id=${{dir:{other}:brokers}}\n")
    env = {"DB_PASSWORD": rig.database.password, "OTHER_DB_PASSWORD": rig.database.password}
    flags = ["--allow-path", allowed, "--allow-env", "DB_.*"]
    worker = start_worker(*flags, "--worker", tmp_path / "worker.properties", env=env)

    def faults(value, key="database.password"):
        reply = worker.http("PUT", VALIDATE, rig.config | {key: value})
        assert rig.database.password not in reply.text
        return " ".join(e for each in reply.json["configs"] for e in each["value"]["errors"])

    good = f"${{file:{allowed}/db.properties:password}}"
    for value in (good, f"${{dir:{allowed}:password}}", "${env:DB_PASSWORD}", "${DB_PASSWORD}"):
        assert faults(value) == ""
    for value in (
        f"${{file:{other}/db.properties:password}}",
        f"${{file:{other}/absent:password}}",
        f"${{file:{allowed}/../allowed-not/db.properties:password}}",
        f"${{dir:{other}:password}}",
        f"${{dir:{allowed}:link}}",
    ):
        assert "--allow-path" in faults(value)
    for value in ("${env:OTHER_DB_PASSWORD}", "${OTHER_DB_PASSWORD}"):
        assert "--allow-env" in faults(value)
    # Messages that would quote the value.
    for key in ("database.user", "value.converter", "transforms.outbox.type"):
        assert good in faults(good, key)

    register(worker, rig.config | {"database.password": good})
    assert worker.http("GET", f"/connectors/{rig.name}/config").json["database.password"] == good
    worker.stop()
    assert "--allow-path" in wait_for_state(start_worker(), rig.name, "failed")["problem"]


@pytest.mark.parametrize("mode", ["initial", "no_data"])
def test_offsets_move_and_reset_as_debeziums_do(rig, start_worker, mode):
    worker = start_worker()
    register(worker, rig.config | {"snapshot.mode": mode})
    own = f"/connectors/{rig.name}"

    def move(lsn):
        entry = {"partition": {"server": rig.name}, "offset": {"lsn_commit": lsn}}
        return worker.http("PATCH", f"{own}/offsets", {"offsets": [entry]})

    rig.commit(3)
    rig.assert_nothing_lost()
    worker.http("PUT", f"{own}/stop")
    wait_for_state(worker, rig.name, "stopped")
    (entry,) = worker.http("GET", f"{own}/offsets").json["offsets"]
    assert entry["offset"]["lsn_commit"] == rig.confirmed_lsn
    skipped = rig.commit(2)
    rig.write_off(skipped)
    lsn = rig.database.current_lsn()
    rig.commit(3)
    assert [move(wrong).status for wrong in (1, lsn + (1 << 40), "soon")] == [400, 400, 400]
    assert move(lsn).status == 200
    worker.http("PUT", f"{own}/resume")
    rig.assert_nothing_lost(once=True)

    worker.http("PUT", f"{own}/stop")
    assert worker.http("DELETE", f"{own}/offsets").status == 200
    assert worker.http("GET", f"{own}/offsets").json == {"offsets": []}
    rig.commit(1, then="DELETE FROM outbox WHERE payload->>'n' = '9'")
    if mode == "initial":
        rig.committed.update(skipped.numbers)
    worker.http("PUT", f"{own}/resume")
    wait_for_state(worker, rig.name, "streaming")
    rig.wait_for_acknowledgement()
    assert rig.delivered() == rig.committed
    assert rig.duplicates == (6 if mode == "initial" else 0)


def test_a_stored_secret_goes_to_no_other_server(rig, start_worker, stack):
    worker = start_worker()
    own = f"/connectors/{rig.name}/config"
    assert worker.http("PUT", own, rig.config).status == 201
    listener = stack.enter_context(socket.create_server((rig.database.host, 0)))
    moved = {"database.port": str(listener.getsockname()[1])}
    shown = worker.http("GET", own).json

    for reply in (worker.http("PUT", own, shown | moved), worker.http("PATCH", own, moved)):
        assert (reply.status, "`database.password`: is masked" in reply.text) == (400, True)
    assert worker.http("PUT", VALIDATE, shown | moved).json["error_count"] == 1
    assert select.select([listener], [], [], 0)[0] == []

    rig.proxy_database()
    assert worker.http("PUT", own, rig.config).status == 200


def test_a_connector_from_a_file_can_be_steered_but_not_replaced(rig):
    relay = rig.start()
    own = f"/connectors/{rig.name}"
    assert relay.http("GET", f"{own}/config").json["database.password"] == MASK
    for change in (("PUT", f"{own}/config", rig.config), ("DELETE", own)):
        reply = relay.http(*change)
        assert (reply.status, "connector.json" in reply.text) == (409, True)
    reply = relay.http("PUT", "/connectors/other/config", sibling(rig, "other"))
    assert (reply.status, "--state-dir" in reply.text) == (409, True)

    relay.http("PUT", f"{own}/stop")
    wait_for_state(relay, rig.name, "stopped")
    rig.commit(3)
    relay.http("PUT", f"{own}/resume")
    rig.assert_nothing_lost(once=True)
    assert relay.stop() == 0


def test_of_several_files_one_may_fail_and_none_may_share_a_slot(rig, tmp_path):
    rig.log_in_to_kafka = False
    second = tmp_path / "second.json"
    changes = {"publication.name": "absent", "publication.autocreate.mode": "disabled"}
    rig.kafka.allow_connector(f"{rig.name}_2")
    second.write_text(json.dumps(sibling(rig, "other", **changes) | acls.login()))
    relay = rig.start(arguments=[second])
    wait_for_state(relay, "other", "failed")
    rig.commit(3)
    rig.assert_nothing_lost()
    assert relay.stop() == 1

    for config in (rig.config | {"name": "other"}, sibling(rig, rig.name)):
        second.write_text(json.dumps(config))
        done = rig.command("run", str(second))
        assert (done.returncode, "another connector has the same" in done.stderr) == (2, True)
