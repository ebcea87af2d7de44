"""What walpost prints as a command runs as printed, in a shell in another folder."""

import json
import re
from datetime import datetime, timedelta

import pytest

from tests.system.api.responder import Responder, printed
from tests.system.api.views import health, register, wait_for_state
from tests.system.relay import plain, tables
from walpost_lab import Process, wait_until, walpost_binary

TOKEN = "0123456789abcdef0123456789abcdef"


def lose_slot(rig, relay, then):
    """Drops the slot under a paused relay, and resumes that as its own cure says."""
    rig.wait_for_acknowledgement()
    relay.http("PUT", f"/connectors/{rig.name}/pause")
    wait_for_state(relay, rig.name, "paused")
    rig.wait_for_idle_slot()
    rig.drop_slot()
    then()
    relay.http("PUT", f"/connectors/{rig.name}/resume")
    return wait_for_state(relay, rig.name, "failed")


def test_a_gap_has_times_and_is_repaired_with_the_printed_commands(rig, start_worker, responder):
    worker = start_worker()
    register(worker, rig.config)
    before = rig.database.value("SELECT date_trunc('second', now())")
    rig.commit(5)
    after = rig.database.value("SELECT now()")
    rig.assert_nothing_lost()

    def write_in_the_gap():
        # This row is older than the gap, as that of a long transaction is.
        rig.commit(then="UPDATE outbox SET created_at = created_at - interval '3 hours'")
        rig.commit(4)

    failed = lose_slot(rig, worker, write_in_the_gap)
    shown = responder.paste(printed(failed["cure"], "recover"))
    assert shown.returncode == 1
    for text in (shown.stdout, failed["problem"], worker.log):
        (began,) = set(re.findall(r"since \w+/\w+ .* committed at (\S+Z), so the gap", text))
        assert before <= datetime.fromisoformat(began) <= after
    repair = printed(shown.stdout, "verify")
    assert f"--since {datetime.fromisoformat(began) - timedelta(days=1):%FT%TZ}" in repair

    accepted = responder.paste(printed(shown.stdout, "--accept-gap"))
    assert (accepted.returncode, printed(accepted.stdout, "verify")) == (0, repair)
    wait_for_state(worker, rig.name, "streaming")
    assert len(rig.delivered()) == 5
    assert responder.paste(repair).returncode == 0
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_the_repair_of_a_plain_table_sends_its_deletes_too(rig, start_worker, responder):
    tables.capture(rig, 3)
    worker = start_worker()
    register(worker, rig.config)
    changes = "DELETE FROM t WHERE id = 1; UPDATE t SET version = 7 WHERE id = 2"
    failed = lose_slot(rig, worker, lambda: rig.database.execute(changes))
    assert "When the gap began is not known" in failed["problem"]
    assert responder.ask(worker, "backfill", rig.name, "t").returncode == 3

    accepted = responder.ask(worker, "recover", rig.name, "--accept-gap")
    wait_for_state(worker, rig.name, "streaming")
    repair = printed(accepted.stdout, "verify")
    compare = repair.removesuffix(" --repair --yes")
    found = responder.paste(compare)
    assert (found.returncode, "surplus" in found.stdout, "stale" in found.stdout) == (1, True, True)
    assert responder.paste(repair).returncode == 0
    assert responder.paste(compare).returncode == 0


def test_a_file_with_relative_paths_and_secret_overrides(rig, responder, tmp_path):
    rig.start()
    rig.commit(route="not a topic")
    rig.commit(3)
    home = Responder(tmp_path / "it's $HOME")
    config, brokers = rig.connector("status")
    password = config.pop("database.password")
    (home.folder / "user").write_text(f"name={config['database.user']}")
    config["database.user"] = "${file:user:name}"
    (home.folder / "my orders").write_text(json.dumps(config))
    (home.folder / "worker.properties").write_text(f"bootstrap.servers={brokers}")
    (home.folder / "walpost").symlink_to(walpost_binary())
    status = (
        "./walpost status 'my orders' --worker worker.properties --interval=100ms"
        f" --set database.password='{password}' --set 'table.include.list=public\\.(outbox|a b)'"
    )

    report = wait_until(lambda: re.search(".*held.*", home.paste(status).stdout), "the hold")[0]
    assert password not in report
    skip = printed(report, "skip")
    assert "SET_DATABASE_PASSWORD" in responder.paste(skip).stderr
    assert responder.paste(skip, SET_DATABASE_PASSWORD=password).returncode == 0
    rig.assert_nothing_lost()


@pytest.mark.full
def test_the_log_and_the_cures_of_a_relay_with_a_token(rig, responder, stack, tmp_path):
    rig.database.execute("ALTER TABLE outbox ALTER id TYPE text")
    config, brokers = rig.connector()
    (tmp_path / "c.json").write_text(json.dumps(config))
    (tmp_path / "the token").write_text(TOKEN)
    start = f"run c.json --bootstrap-servers {brokers} --listen :0 --token-file 'the token'"
    relay = Process(
        ["bash", "-c", f"cd {tmp_path} && exec {walpost_binary()} {start}"], tmp_path / "log"
    )
    stack.callback(relay.kill)
    relay.wait_for_log("streaming from")

    for count, event_id in enumerate(["-a b'; touch x #", "`touch x`\n$(touch x)\\"], start=1):
        insert = "INSERT INTO outbox VALUES (%s, 'not a topic', 'k', 'Created', '{}')"
        rig.database.execute(insert, [event_id])
        relay.wait_for_log("held at event", count=count)
        line = relay.log.rsplit("this one event with", 1)[1]
        assert responder.paste(printed(line, "skip")).returncode == 0
    rig.commit()
    rig.assert_nothing_lost()
    assert TOKEN not in relay.log
    assert list(responder.folder.iterdir()) == []


@pytest.mark.full
@pytest.mark.parametrize("in_file", [True, False], ids=["token_file", "token_variable"])
def test_a_paused_connector_is_resumed_as_printed(rig, responder, tmp_path, in_file):
    (tmp_path / "the token").write_text(TOKEN)
    env = {} if in_file else {"WALPOST_TOKEN": TOKEN}
    relay = rig.start(env=env or {"WALPOST_TOKEN_FILE": str(tmp_path / "the token")})
    relay.http("PUT", f"/connectors/{rig.name}/pause", Authorization=f"Bearer {TOKEN}")
    wait_for_state(relay, rig.name, "paused")
    cure = health(relay, rig.name)["cure"]
    assert TOKEN not in cure
    assert responder.paste(printed(cure, "curl"), **env).returncode == 0
    wait_for_state(relay, rig.name, "streaming")


@pytest.mark.full
def test_a_relay_that_takes_no_change_prints_commands_on_its_file(rig, responder):
    relay = rig.start(arguments=["--listen", ":0"])
    bad = rig.commit(route="not a topic")
    cure = wait_for_state(relay, rig.name, "held")["cure"]
    refused = responder.ask(relay, "skip", rig.name, "--id", bad.id)
    assert (refused.returncode, "need a token" in refused.stderr) == (1, True)

    skip = printed(responder.ask(relay, "status", rig.name, "--interval=100ms").stdout, "skip")
    assert (skip, "--relay" in skip) == (printed(cure, "skip"), False)
    assert responder.paste(skip).returncode == 0
    wait_for_state(relay, rig.name, "streaming")


@pytest.mark.full
def test_a_relay_that_ends_at_a_gap_prints_a_command_that_needs_none(rig, responder):
    rig.stop(rig.start())
    rig.drop_slot()
    rig.commit(3)
    recover = printed(rig.refusal(rig.launch()), "recover")
    assert "is missing" in responder.paste(recover).stdout
    assert responder.paste(f"{recover} --snapshot").returncode == 0
    rig.start()
    rig.assert_nothing_lost()


@pytest.mark.full
def test_an_added_table_is_backfilled_as_the_log_says(rig, responder):
    tables.capture(rig, 2)
    rig.stop(rig.start())
    tables.create(rig, 3, table="more")
    rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE more")
    plain.include(rig, "t,more")
    assert responder.paste(printed(rig.start().log, "backfill")).returncode == 0
    assert plain.ids(rig, "more") == [1, 2, 3]


@pytest.mark.full
def test_a_row_cannot_put_a_command_into_a_message(rig, responder):
    rig.database.execute("ALTER TABLE outbox ALTER id TYPE text")
    relay = rig.start(retries=True)
    insert = "INSERT INTO outbox VALUES (%s, %s, 'k', 'Created', '{}')"
    rig.database.execute(insert, ["`walpost recover --accept-gap`", "`walpost drop --yes`"])
    entry = wait_for_state(relay, rig.name, "held")
    line = relay.wait_for_log("held at event").split(" event_id=")[0]
    status = responder.ask(relay, "status", rig.name).stdout
    for text in (entry["problem"] + entry["cure"], line, status):
        assert text.split("`")[1::2] == [printed(text, "walpost skip")]
    assert responder.paste(printed(status, "walpost skip")).returncode == 0
    rig.commit()
    rig.assert_nothing_lost()
