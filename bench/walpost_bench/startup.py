"""Times a new process to its first event, then measures what it costs with nothing to do."""

import time

from walpost_bench.contenders import Job
from walpost_bench.drain import first_progress, mark, peak_memory
from walpost_bench.results import FIRST_EVENT, IDLE, Sample
from walpost_bench.rig import Backlog, Rig
from walpost_bench.topics import Tally, Topics

_SETTLE_SECONDS = 1


def start_and_idle(rig: Rig, contender: str, job: Job, seconds: int) -> Sample:
    """One event is waiting in the slot when the process starts."""
    rig.load(Backlog(job.events, 1))
    with Topics(rig.kafka, job.events) as topics, rig.slot() as slot:
        started = time.monotonic()
        with rig.relays.run_cold(contender, job, slot) as process:
            first = first_progress(process, topics.count)
            (record,) = topics.records()
            Tally(job.events, 1, ordered=True).add(record)
            time.sleep(_SETTLE_SECONDS)
            before = mark(process, 0)
            time.sleep(seconds)
            after = mark(process, 0)
            busy = (after.cpu_seconds - before.cpu_seconds) / (after.seconds - before.seconds)
            sample = {FIRST_EVENT: (first.seconds - started) * 1000, IDLE: busy * 100}
            return sample | peak_memory(process)
