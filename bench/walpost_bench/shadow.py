"""Whether `walpost shadow` keeps up with a steady load, beside a live walpost."""

import contextlib
import time

from walpost_bench.contenders import Job, cpu_seconds
from walpost_bench.drain import first_progress, peak_memory
from walpost_bench.results import CPU, EVENTS, RATE, WALPOST, Sample
from walpost_bench.rig import Backlog, Rig
from walpost_bench.steady import start_load
from walpost_bench.topics import Topics
from walpost_lab import LabError
from walpost_lab.shadow import Shadow

_MARGIN_SECONDS = 3  # For the load to start and end within the shadow's time.


def shadow(rig: Rig, job: Job, rate: int, seconds: int) -> Sample:
    """The rate is over the load's time, plus any that the shadow needs beyond its own."""
    rig.load(Backlog(job.events, 1))
    rig.forget_backlog()
    with contextlib.ExitStack() as stack:
        topics = stack.enter_context(Topics(rig.kafka, job.events))
        slot = stack.enter_context(rig.slot())
        first_progress(stack.enter_context(rig.relays.run(WALPOST, job, slot)), topics.count)
        config, length = rig.relays.config(WALPOST, job, slot), seconds + _MARGIN_SECONDS
        process = stack.enter_context(
            Shadow(config, rig.kafka.bootstrap, f"--for={length}s", "--json")
        )
        process.wait_until_comparing()
        started, cpu = time.monotonic(), 0.0
        pgbench = start_load(rig, job, rate, seconds)
        stack.callback(pgbench.kill)
        while process.running:
            peak_memory(process)  # Both can be read only while the process lives.
            with contextlib.suppress(OSError):
                cpu = cpu_seconds(process)
            time.sleep(0.05)
        late_seconds = max(time.monotonic() - started - length, 0)
        report = process.report()
        pgbench.check()
    events = rig.database.value("SELECT count(*) - 1 FROM outbox")
    if not report["ok"] or report["identical"] != events:
        raise LabError(f"of {events} events, shadow reports {report}")
    figures = {RATE: events / (seconds + late_seconds), CPU: cpu / events * 1e6, EVENTS: events}
    return figures | peak_memory(process)
