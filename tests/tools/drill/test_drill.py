"""tools/drill as a user runs it, on real servers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from walpost_drill.faults import DRILLS
from walpost_drill.schema_change.risks import Cause
from walpost_lab import walpost_binary

TOOLS = Path(__file__).parents[3] / "tools"


@pytest.fixture
def drill(tmp_path):
    def run(*arguments, binary=None):
        env = os.environ | {"PYTHONPATH": str(TOOLS)} | ({"WALPOST": str(binary)} if binary else {})
        command = [sys.executable, "-m", "walpost_drill", "--seed=1", f"--logs={tmp_path}"]
        return subprocess.run([*command, *arguments], env=env, capture_output=True, text=True)

    return run


def assert_kept(done, faults):
    assert done.returncode == 0, done.stderr
    (result,) = json.loads(done.stdout)
    assert (result["lost"], result["phantom"], result["reordered"]) == (0, 0, 0)
    assert result["duplicated"] == 0 or not result["exactly_once"]
    assert result["faults"] == faults
    assert result["writes"]["committed"] > 0
    assert result["writes"]["rolled_back"] > 0
    assert result["recovery_seconds"]
    return result


def test_exactly_once_survives_kills(drill):
    assert_kept(drill("relay-kill", "--exactly-once", "--faults=4", "--json"), faults=4)


def test_catches_a_relay_that_acknowledges_early(drill):
    planted = walpost_binary().parent / "tests" / "walpost_planted"
    done = drill("broker-kill", "--faults=1", "--json", binary=planted)
    assert done.returncode == 1, done.stderr
    (result,) = json.loads(done.stdout)
    assert result["lost"] > 0
    assert any(reason.startswith(f"{result['lost']} lost") for reason in result["broken"])


def assert_accounted_for(done, steps):
    assert done.returncode == 0, done.stderr
    (result,) = json.loads(done.stdout)
    kinds = ("lost", "phantom", "reordered", "wrong_key", "wrong_value")
    assert {kind: result[kind] for kind in kinds} == dict.fromkeys(kinds, 0)
    assert result["steps"] == steps
    assert result["committed"] > 4 * steps
    return result


def test_every_change_is_accounted_for_under_administration(drill):
    """One seed leaves inserts out of the publication, and the other renames a plain table."""
    done = drill("schema-change", "--seed=7", "--seeds=2", "--steps=12", "--json")
    result = assert_accounted_for(done, steps=24)
    assert result["stops"] == {Cause.GAP.value: 1, Cause.RENAMED.value: 1}


@pytest.mark.full
def test_every_change_is_accounted_for_in_every_scenario(drill):
    done = drill("schema-change", "--seeds=28", "--steps=50", "--json")
    assert assert_accounted_for(done, steps=1400)["stops"]


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["relay-kil"], "choose from relay-kill"),
        (["--faults=0"], "at least 1"),
        (["schema-change", "--seeds=0"], "at least 1"),
        (["fork", "--postgres-version=15"], "17 or later"),
    ],
)
def test_refuses_bad_usage(drill, arguments, advice):
    done = drill(*arguments)
    assert done.returncode == 2
    assert advice in done.stderr


@pytest.mark.full
@pytest.mark.parametrize("mode", [[], ["--exactly-once"]], ids=["at-least-once", "exactly-once"])
@pytest.mark.parametrize("name", DRILLS)
def test_walpost_keeps_its_promise(drill, name, mode):
    result = assert_kept(drill(name, *mode, "--faults=4", "--json"), faults=4)
    assert result["stops"] == (4 if name in ("fork", "slot-loss") else 0)


@pytest.mark.full
@pytest.mark.parametrize("mode", [[], ["--exactly-once"]], ids=["at-least-once", "exactly-once"])
@pytest.mark.parametrize("lag", ["--bulk", "--backlog=48"])
@pytest.mark.parametrize("name", DRILLS)
def test_walpost_keeps_its_promise_in_bulk(drill, name, lag, mode):
    result = assert_kept(drill(name, *mode, lag, "--faults=4", "--json"), faults=4)
    assert result["stops"] == (4 if name in ("fork", "slot-loss") else 0)
    assert result["landed"].keys() >= {"leaving", "inside", "returning"}


@pytest.mark.full
def test_every_change_is_accounted_for_in_bulk(drill, tmp_path):
    done = drill("schema-change", "--bulk", "--seeds=14", "--steps=50", "--json")
    assert_accounted_for(done, steps=700)


@pytest.mark.full
def test_every_change_is_accounted_for_in_large_backlogs(drill):
    done = drill("schema-change", "--backlog=48", "--jobs=2", "--json")
    assert_accounted_for(done, steps=350)
    assert json.loads(done.stdout)[0]["bulk_passes"] >= 7


@pytest.mark.full
def test_drills_debezium_too(drill):
    assert_kept(drill("postgres-crash", "--relay=debezium", "--faults=1", "--json"), faults=1)
