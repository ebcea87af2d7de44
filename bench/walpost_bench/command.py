"""Runs `walpost bench` on the benchmark's servers, so that the two can be compared."""

import json

from walpost_bench.contenders import Job
from walpost_bench.events import OutboxEvents
from walpost_bench.results import CPU, EVENTS, P50, P99, RATE, RSS, WALPOST, Sample
from walpost_bench.rig import Rig
from walpost_lab import LabError, run_walpost


def bench_command(rig: Rig, events: OutboxEvents, count: int, rate: int, seconds: int) -> Sample:
    """What the command says of a backlog of `count` events, and of a steady load."""
    # The next backlog must not be followed by the WAL that the command writes.
    rig.forget_backlog()
    sizes = [f"--backlog={count}", f"--size={events.payload_bytes}", f"--rate={rate}"]
    done = run_walpost(
        "bench",
        rig.relays.config(WALPOST, Job(events), "unused"),
        rig.kafka.bootstrap,
        arguments=["--yes", "--json", f"--for={seconds}s", *sizes],
        timeout=3600,
    )
    if done.returncode:
        raise LabError(f"walpost bench failed:\n{done.stdout}{done.stderr}")
    result = json.loads(done.stdout)
    backlog, steady = result["backlog"], result["steady"]
    return {
        RATE: backlog["events_per_second"],
        CPU: backlog["cpu_us_per_event"],
        RSS: backlog["peak_memory_bytes"] / 2**20,
        P50: steady["p50_ms"],
        P99: steady["p99_ms"],
        EVENTS: backlog["events"],
    }
