"""bench/run at small sizes. Nothing here depends on how fast anything is."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from walpost_bench.workloads import Catalogue

ROOT = Path(__file__).parents[3]


@pytest.fixture
def bench(tmp_path):
    def run(*arguments):
        env = os.environ | {"PYTHONPATH": f"{ROOT / 'tools'}:{ROOT / 'bench'}"}
        command = [sys.executable, "-m", "walpost_bench", "--runs=1", f"--out={tmp_path}"]
        return subprocess.run([*command, *arguments], env=env, capture_output=True, text=True)

    return run


def test_counts_a_backlog_and_times_a_steady_load(bench, tmp_path):
    sizes = ["--scale=0.1", "--seconds=1"]
    done = bench("backlog-100", "steady-1k", *sizes, "--contenders", "walpost", "pg_recvlogical")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text())
    (backlog,) = results["workloads"]["backlog-100"]["runs"]["walpost"]
    (steady,) = results["workloads"]["steady-1k"]["runs"]["walpost"]
    assert backlog["events"] == 30_000
    assert 0 < steady["p50_ms"] <= steady["p99_ms"]
    (target,) = results["targets"]
    assert target["target"] in done.stdout
    assert "walpost" in (tmp_path / "chart.svg").read_text()


@pytest.mark.parametrize(
    ("argument", "advice"),
    [("backlog", "choose from backlog-100"), ("--payload-bytes=1", "from 64")],
)
def test_refuses_bad_usage(bench, argument, advice):
    done = bench(argument)
    assert done.returncode == 2
    assert advice in done.stderr


@pytest.mark.full
def test_every_contender_passes_every_workload(bench, tmp_path):
    done = bench("--scale=0.2", "--seconds=1")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "results.json").read_text())["workloads"]
    assert {name: tuple(result["runs"]) for name, result in results.items()} == {
        name: workload.contenders for name, workload in Catalogue(1, 1).standard().items()
    }
