"""The commands that the README gives newcomers, and the lab under them."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.system.relay.audit import event_number
from walpost_lab import Reader, wait_until, walpost_binary

TOOLS = Path(__file__).parents[2] / "tools"


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_demo_shows_the_committed_orders():
    env = os.environ | {"WALPOST": str(walpost_binary())}
    done = subprocess.run([TOOLS / "demo"], env=env, capture_output=True, text=True, timeout=300)

    assert done.returncode == 0, done.stdout + done.stderr
    assert '{"order":1001,"status":"shipped"}' in done.stdout
    assert '"order":1003' not in done.stdout
    assert "with a lag of" in done.stdout


@pytest.mark.full
def test_a_reader_whose_client_has_lost_the_cluster_goes_on_where_it_was(rig):
    relay = rig.start()
    rig.commit(20)
    rig.assert_nothing_lost()
    rig.stop(relay)
    # This client tries again only after ten minutes, as good as never.
    stubborn = {"reconnect.backoff.ms": 600_000, "reconnect.backoff.max.ms": 600_000}
    stubborn |= {"metadata.recovery.strategy": "none"}
    with Reader(rig.bootstrap, rig.topic, settings=stubborn) as reader:
        first = list(reader.to_end())
        rig.kafka.kill()
        rig.kafka.start()
        rig.commit(20)
        rig.start()
        rig.assert_nothing_lost()
        numbers = [event_number(record) for record in [*first, *reader.to_end(timeout=30)]]

    assert sorted(numbers) == list(range(1, 41))


def test_the_lab_prints_its_broker_first_and_leaves_nothing_even_when_killed():
    command = [TOOLS / "lab", "kafka", "--quick-start"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as lab:
        try:
            address = lab.stdout.readline().strip()
            assert re.fullmatch(r"127\.0\.0\.1:\d+", address)
            with Reader(address, "absent") as reader:
                assert list(reader.to_end()) == []
            told = (re.search(r"Process (\d+) logs to (.*)", line) for line in lab.stderr)
            pid, log = next(filter(None, told)).groups()
            os.kill(int(pid), signal.SIGSTOP)
        finally:
            lab.kill()

    wait_until(lambda: has_ended(pid), "the broker to be ended")
    wait_until(lambda: not Path(log).parents[1].exists(), "its folder to be removed")
