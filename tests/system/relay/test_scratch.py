"""What `walpost drill` and `walpost bench` create, leave alone and remove."""

import json
import signal
from pathlib import Path

import pytest

from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.scratch import TOPIC_RIGHTS, allow_scratch, assert_gone, scratch_objects
from walpost_lab import Kafka, Process, acls, run_walpost, wait_until, walpost_binary


def report(rig, command, *arguments):
    done = rig.command(command, "--json", *arguments)
    return done.returncode, json.loads(done.stdout)


def test_the_plan_names_what_is_missing_and_changes_nothing(rig):
    rig.database.execute("CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = 'insert')")
    config, bootstrap = rig.connector("verify")
    done = run_walpost("drill", config, bootstrap, arguments=["--yes"])
    assert done.returncode == 1
    assert done.stdout.startswith("A failover does not look safe")
    assert f'GRANT CREATE ON DATABASE "{rig.name}" TO "{rig.role}";' in done.stdout
    assert "--topic walpost-scratch. --operation Create" in done.stdout
    assert "The publication everything is FOR ALL TABLES" in done.stdout

    allow_scratch(rig)
    code, shown = report(rig, "bench")
    assert (code, shown["plan"]["obstacles"]) == (0, [])
    assert_gone(rig, shown["plan"])
    assert rig.config["database.password"] not in done.stdout + done.stderr + json.dumps(shown)


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--set=table.include.list="], "Add walpost_scratch_.* to schema.exclude.list"),
        (["--set=table.include.list=.*events"], "would itself capture"),
        (["--set=walpost.source=polling"], "the connector polls"),
        (["--for=2h", "--rate=10000"], "more than the limit"),
        (["--size=1MB"], "--size must be"),
    ],
)
def test_refuses_what_could_do_harm(rig, arguments, advice):
    done = rig.command("drill", "--yes", *arguments)
    assert done.returncode == 2
    assert advice in done.stderr
    assert scratch_objects(rig.database) == []


def test_a_drill_is_judged_after_ctrl_c_and_cleanup_removes_only_a_killed_one(rig, start_drill):
    allow_scratch(rig)
    rig.database.execute("ALTER TABLE noise REPLICA IDENTITY FULL")
    rig.publish("ALL TABLES")
    rig.stop(rig.start())
    alike = "walpost_scratch_0123456789abcdef01"
    rig.database.execute(f"CREATE SCHEMA {alike} AUTHORIZATION {rig.role}")
    killed, running = start_drill(rig), start_drill(rig, "--for=10m")
    killed.kill()
    rig.commit(5)

    def found():
        return report(rig, "drill", "--cleanup")[1]["cleanup"]["found"]

    assert len(wait_until(found, "the killed drill's sessions to end")) == 5
    code, cleaned = report(rig, "bench", "--cleanup", "--yes")
    assert (code, cleaned["cleanup"]["running"]) == (0, [running.slot])
    assert set(scratch_objects(rig.database)) == {alike, running.slot}
    wait_until(lambda: killed.topic not in rig.kafka.topics(), "its topic to go")

    running.go_on()
    running.wait_for_log("command 1 has ended")
    running.signal(signal.SIGINT)
    code, result = running.result()
    assert (code, result["verdict"]) == (0, "kept")
    assert result["events"]["delivered"] == result["events"]["committed"] > 0
    assert result["events"]["judged"] > result["events"]["committed"], "some are rolled back"
    rig.database.execute(f"DROP SCHEMA {alike}")
    assert_gone(rig, result["plan"])

    # The connector's own slot has carried both scratch tables, which are gone by now.
    rig.start()
    rig.commit(5)
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_bench_measures_a_backlog_and_a_steady_load(rig):
    allow_scratch(rig)
    rig.config |= EXACTLY_ONCE
    code, result = report(rig, "bench", "--yes", "--backlog=3000", "--for=1s", "--rate=100")
    assert code == 0
    backlog, steady = result["backlog"], result["steady"]
    assert backlog["events"] == 3000
    assert backlog["cpu_us_per_event"] > 0
    assert backlog["bottleneck"] in ("database", "relay", "network", "broker")
    assert 0 < steady["p50_ms"] <= steady["p99_ms"] <= steady["max_ms"]
    assert_gone(rig, result["plan"])
    assert rig.slot is None
    assert not [topic for topic in rig.kafka.topics() if rig.name in topic]


@pytest.mark.full
def test_a_command_that_fails_or_hangs_proves_nothing(rig, tmp_path):
    allow_scratch(rig)
    later = tmp_path / "later"
    done = rig.command("drill", "--yes", "--inject=: hunter2; exit 7", f"--inject=touch {later}")
    assert done.returncode == 1
    assert "command 1 exited with 7" in done.stdout
    assert "hunter2" not in done.stdout + done.stderr
    assert not later.exists()

    hang = f"--inject=trap '' TERM; sleep 600 & echo $! > {later}; wait"
    code, result = report(rig, "drill", "--yes", "--timeout=10s", hang)
    assert (code, result["verdict"]) == (1, "inconclusive")
    assert "--timeout" in result["error"]
    state = Path(f"/proc/{int(later.read_text())}/cmdline")
    assert not state.exists() or not state.read_text()
    assert_gone(rig, result["plan"])


@pytest.mark.full
@pytest.mark.parametrize("missing", ["Write", "Read", "Delete", "transactional id"])
def test_a_missing_acl_is_named(rig, missing):
    allow_scratch(rig)
    rig.config |= EXACTLY_ONCE
    own = report(rig, "drill")[1]["plan"]["topic"][: len("walpost-scratch.") + 6] + "*"
    rig.kafka.allow(acls.RECONCILER, "topic", own, *(r for r in TOPIC_RIGHTS if r != missing))
    if missing != "transactional id":
        rig.kafka.allow(acls.RECONCILER, "transactional id", own, "Write")
    done = run_walpost("drill", *rig.connector("verify"), arguments=["--yes", "--for=0"])
    assert done.returncode == 1, done.stdout
    assert "The principal needs: kafka-acls.sh" in done.stdout
    assert scratch_objects(rig.database) == []
    assert ("Not removed: the topic" in done.stdout) == (missing == "Delete")
    code, cleaned = report(rig, "drill", "--cleanup", "--yes")
    assert (code, len(cleaned["cleanup"]["removed"])) == (0, 2 if missing == "Delete" else 0)


@pytest.mark.full
def test_a_second_ctrl_c_leaves_the_rest_to_cleanup(rig, start_drill):
    allow_scratch(rig)
    drill = start_drill(rig)
    with rig.database.connect(autocommit=False) as reader:
        reader.execute(f"LOCK {drill.slot}.events IN ACCESS SHARE MODE")
        drill.signal(signal.SIGINT)
        wait_until(lambda: not rig.database.slot(drill.slot), "the slot to go ahead of the table")
        drill.signal(signal.SIGINT)
        assert drill.wait() == -signal.SIGINT

    def cleaned():
        return rig.command("drill", "--cleanup", "--yes") and not scratch_objects(rig.database)

    wait_until(cleaned, "the drill's sessions to end")


@pytest.mark.full
def test_bench_blames_a_far_broker_that_creates_no_topics(make_rig, stack):
    kafka = stack.enter_context(
        Kafka(proxied=True, properties={"auto.create.topics.enable": "false"})
    )
    rig = make_rig(kafka=kafka)
    allow_scratch(rig)
    rig.bootstrap = kafka.address("PROXIED")
    rig.config["producer.override.batch.size"] = "100000"
    kafka.proxies[0].delay(0.05)
    sizes = ["--backlog=20000", "--for=2s", "--rate=100", "--partitions=1"]
    code, result = report(rig, "bench", "--yes", *sizes)
    assert (code, result["backlog"]["bottleneck"]) == (0, "network")
    assert result["steady"]["p50_ms"] >= 100


@pytest.mark.full
@pytest.mark.parametrize(
    ("command", "number", "phase"),
    [
        (["drill"], signal.SIGHUP, "ready"),
        (["drill"], signal.SIGTERM, "creating"),
        (["bench", "--backlog=2000000"], signal.SIGINT, "writing a backlog"),
        (["bench", "--backlog=100", "--for=10m"], signal.SIGHUP, "events a second\n"),
    ],
)
def test_a_signal_or_a_closed_terminal_leaves_nothing(rig, stack, tmp_path, command, number, phase):
    allow_scratch(rig)
    config, bootstrap = rig.connector()
    (tmp_path / "connector.json").write_text(json.dumps(config))
    words = [*command, tmp_path / "connector.json", f"--bootstrap-servers={bootstrap}"]
    # The tests themselves may run under nohup.
    launcher = ["env", "--default-signal=HUP", walpost_binary()]
    process = Process([*launcher, *words, "--yes", "--json"], tmp_path / "log")
    stack.callback(process.kill)
    process.wait_until(lambda: phase in process.log, phase, 120)
    process.signal(number)
    assert process.wait(120) in (0, 1), process.log
    assert_gone(rig, json.loads(process.log.splitlines()[-1])["plan"])


@pytest.mark.full
def test_the_logical_messages_of_the_application_are_not_relayed(rig, start_drill):
    allow_scratch(rig)
    rig.log_in_to_kafka = False
    drill = start_drill(rig, "--timeout=20s")
    for transactional in (True, False):
        rig.database.execute("SELECT pg_logical_emit_message(%s, 'orders', '{}')", [transactional])
    drill.go_on()
    code, result = drill.result()
    assert [topic for topic in rig.kafka.topics() if drill.slot in topic] == []
    assert (code, result["verdict"]) == (0, "kept")
