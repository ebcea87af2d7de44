"""The commands that take a connector's name, and ask its relay."""

import json
import socket
from pathlib import Path

import pytest

from tests.system.api.responder import printed
from tests.system.api.views import health, register, wait_for_state
from tests.system.relay import plain, tables
from walpost_lab import Process, wait_until, walpost_binary

TOKEN = "0123456789abcdef0123456789abcdef"
QUICK = "--interval=100ms"


def start_on_table(rig, rows, **options):
    tables.capture(rig, rows)
    rig.config["snapshot.mode"] = "no_data"
    return rig.start(**options)


def test_a_hold_is_seen_and_skipped_by_name_as_by_file(rig, responder):
    relay = rig.start()
    bad = rig.commit(route="not a topic")
    rig.commit(3)
    wait_for_state(relay, rig.name, "held")

    by_name = responder.ask(relay, "status", rig.name, "--json", QUICK)
    by_file = rig.command("status", "--json", QUICK)
    assert (by_name.returncode, by_file.returncode) == (1, 1)
    named, filed = json.loads(by_name.stdout), json.loads(by_file.stdout)
    assert (list(named), list(named["slot"])) == (list(filed), list(filed["slot"]))
    for member in ("state", "held_event", "config", "connector"):
        assert named[member] == filed[member]
    assert named["held_event"] == bad.id
    assert named["slot"]["lag_bytes_per_second"] is not None
    assert rig.database.password not in by_name.stdout + by_name.stderr

    wrong = responder.ask(relay, "skip", rig.name, "--id", "another")
    assert (wrong.returncode, "only that event" in wrong.stderr) == (1, True)
    assert responder.paste(printed(named["detail"], "skip")).returncode == 0
    rig.assert_nothing_lost()
    assert len(rig.kafka.read(rig.dead_letter_topic)) == 1

    # Beside the relay, as in its container, its own environment says where it is.
    address = relay.url.replace("http://127.0.0.1", "0.0.0.0")
    beside = responder.walpost("status", rig.name, QUICK, WALPOST_LISTEN=address)
    assert (beside.returncode, "streaming" in beside.stdout) == (0, True)
    unknown = responder.ask(relay, "status", "other")
    assert (unknown.returncode, f"it has {rig.name}" in unknown.stderr) == (2, True)


def test_with_no_token_no_sql_is_run_and_status_tells_of_an_edited_file(rig, responder):
    relay = start_on_table(rig, 3)

    refused = responder.ask(relay, "backfill", rig.name, "t", "--where", "true", "--yes")
    assert (refused.returncode, "--token-file" in refused.stderr) == (1, True)
    assert tables.count(rig) == 0

    assert "file differs" not in responder.ask(relay, "status", rig.name, QUICK).stderr
    file = Path(Path(f"/proc/{relay.pid}/cmdline").read_text().split("\0")[2])
    file.write_text(json.dumps(json.loads(file.read_text()) | {"heartbeat.interval.ms": "12345"}))
    assert "file differs" in responder.ask(relay, "status", rig.name, QUICK).stderr


def test_with_no_relay_it_says_what_to_give_instead(responder):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        done = responder.walpost("recover", "orders", "--relay", address)
        as_json = responder.walpost("status", "orders", "--json", WALPOST_RELAY=address)
        for arguments in (["--set", "a=b"], ["--worker", "w"]):
            assert responder.walpost("status", "a", "--relay", address, *arguments).returncode == 2
        login = responder.walpost("status", "a", "--relay", f"http://me:hunter2@{address}")
    assert done.returncode == as_json.returncode == 1
    assert all(words in done.stderr for words in (address, "--relay", "connector's file"))
    assert address in json.loads(as_json.stdout)["error"]
    assert (login.returncode, "hunter2" in login.stderr) == (2, False)
    for file in ("orders.json", "./orders"):
        missing = responder.walpost("status", file)
        assert (missing.returncode, "cannot read" in missing.stderr) == (2, True)


def test_a_change_needs_what_any_change_over_rest_needs(rig, responder, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    relay = start_on_table(rig, 20, arguments=["--token-file", tmp_path / "token"])
    path = f"/connectors/{rig.name}/commands/"
    login = {"Authorization": f"Bearer {TOKEN}"}
    send = {"tables": ["t"], "yes": True}

    for verb in ("skip", "decide", "recover", "backfill"):
        assert relay.http("POST", path + verb, send).status == 401
    assert relay.http("POST", path + "backfill", send, Origin=relay.url, **login).status == 403
    assert relay.http("GET", path + "skip?id=1").status == 405
    assert relay.http("GET", path + "decide").status == 405
    for query in ("recover?choice=snapshot", "backfill?action=cancel", "backfill?where=true"):
        assert relay.http("GET", path + query).status == 400
    for body in ({"tables": "t"}, {"rate": -1}, {"where": "a\0"}, {"newer": 1}, {"choice": "x"}):
        assert relay.http("POST", path + "backfill", send | body, **login).status == 400
    assert relay.http("POST", path + "drop", {}, **login).status == 400

    # Even a plan runs the caller's SQL.
    refused = responder.ask(relay, "backfill", rig.name, "t", "--where", "true")
    assert (refused.returncode, "--token-file" in refused.stderr) == (1, True)
    assert responder.ask(relay, "backfill", rig.name).stdout == "There is no backfill.\n"
    assert tables.count(rig) == 0

    arguments = ("t", "--where", "id <= 5", "--yes", "--json")
    done = responder.ask(relay, "backfill", rig.name, *arguments, WALPOST_TOKEN=TOKEN)
    (backfill,) = json.loads(done.stdout)["backfills"]
    assert (done.returncode, backfill["state"], backfill["rows_sent"]) == (0, "done", 5)
    assert sorted(tables.Topic(rig).reads) == [1, 2, 3, 4, 5]


@pytest.mark.full
def test_a_condition_that_comes_over_rest_cannot_write(rig, responder, tmp_path):
    (tmp_path / "token").write_text(TOKEN)
    relay = start_on_table(rig, 3, arguments=["--token-file", tmp_path / "token"])
    rig.write_noise()
    rig.database.execute(
        f"""UPDATE t SET padding = 'secret'; GRANT ALL ON noise TO {rig.role};
        CREATE FUNCTION wipe() RETURNS bool LANGUAGE sql AS 'DELETE FROM noise; SELECT true'"""
    )
    for condition, code, cause in (
        ("true; DELETE FROM noise", 2, "--where"),
        ("true) TO STDOUT; COMMIT; DELETE FROM noise; --", 2, "--where"),
        ("wipe()", 1, "read-only"),
        ("padding::int > 0", 1, "22P02"),
    ):
        done = responder.ask(
            relay, "backfill", rig.name, "t", "--where", condition, "--yes", WALPOST_TOKEN=TOKEN
        )
        assert (done.returncode, cause in done.stdout + done.stderr) == (code, True), condition
        assert "secret" not in done.stdout + done.stderr + relay.log
    assert rig.database.value("SELECT count(*) FROM noise") == 1000


@pytest.mark.full
def test_an_interrupted_backfill_prints_how_to_end_it(rig, responder, stack, tmp_path):
    relay = start_on_table(rig, 1000)
    command = [walpost_binary(), "backfill", rig.name, "t", "--rate=10", "--yes"]
    waiting = Process([*command, "--relay", relay.url], tmp_path / "backfill.log")
    stack.callback(waiting.kill)
    waiting.wait_for_log("of 1000")
    assert waiting.stop() == 1

    assert "cancelled" in responder.paste(printed(waiting.log, "--cancel")).stdout
    assert tables.count(rig) < 1000


@pytest.mark.full
def test_a_standby_answers_for_the_pair_but_recovers_nothing(rig, responder):
    active = rig.start()
    standby = rig.launch()
    wait_for_state(standby, rig.name, "standby")
    bad = rig.commit(route="not a topic")
    rig.commit(3)
    wait_for_state(active, rig.name, "held")

    skipped = responder.ask(standby, "skip", rig.name, "--id", bad.id)
    assert (skipped.returncode, "is the standby" in skipped.stderr) == (0, True)
    rig.assert_nothing_lost()

    refusals = {}
    for relay, words in ((standby, "is the standby"), (active, "is running")):
        refused = responder.ask(relay, "recover", rig.name, "--snapshot")
        assert (refused.returncode, words in refused.stderr) == (1, True)
        refusals[relay] = refused.stderr
    for relay, refusal in refusals.items():
        assert responder.paste(printed(refusal, "curl")).returncode == 0
        wait_for_state(relay, rig.name, "paused")
    rig.wait_for_idle_slot()
    rig.database.execute("DELETE FROM outbox WHERE id = %s", [bad.id])
    done = responder.ask(active, "recover", rig.name, "--snapshot")
    assert (done.returncode, health(active, rig.name)["state"]) == (0, "paused")
    assert responder.paste(printed(done.stderr, "curl")).returncode == 0
    wait_until(lambda: rig.delivered() and rig.duplicates == 3, "the snapshot")


@pytest.mark.full
def test_a_relay_that_hangs_is_given_up(rig, responder):
    relay = rig.start()
    relay.freeze()
    done = responder.ask(relay, "skip", rig.name, "--id", "1")
    assert (done.returncode, "did not answer within 5s" in done.stderr) == (1, True)


@pytest.mark.full
def test_the_question_about_a_renamed_table_is_answered_as_printed(rig, responder):
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY)")
    plain.capture(rig, "t")
    relay = rig.start()
    rig.database.execute(
        """ALTER TABLE t RENAME TO "it's `t`"; INSERT INTO "it's `t`" VALUES (1)"""
    )
    line = relay.wait_for_log("--send-as").split("Either send")[1]
    assert responder.paste(printed(line, "--send-as")).returncode == 0
    assert plain.ids(rig, "t") == [1]


@pytest.mark.full
def test_a_registered_connector_keeps_its_providers_values_to_itself(rig, start_worker, responder):
    name = "it's a/b?$(touch x)"
    worker = start_worker("--allow-env", "DB_.*", env={"DB_NAME": rig.name, "DB_APP": "walpost"})
    references = {"database.dbname": "${env:DB_NAME}", "driver.ApplicationName": "${env:DB_APP}"}
    register(worker, rig.config | references | {"name": name})
    rig.commit(route="not a topic")
    wait_for_state(worker, name, "held")

    report = responder.ask(worker, "status", name, QUICK).stdout
    assert ("database   ${env:DB_NAME}" in report, rig.name in report) == (True, False)
    assert responder.paste(printed(report, "skip")).returncode == 0
    wait_for_state(worker, name, "streaming")
    assert list(responder.folder.iterdir()) == []
