"""Times one contender over a backlog.

The clock runs from the first event to the last, so that nobody's start-up counts.
"""

import math
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from walpost_bench.contenders import PUBLICATION, Job, cpu_seconds
from walpost_bench.results import CPU, DATABASE_CPU, EVENTS, RATE, RSS, Sample
from walpost_bench.rig import Backlog, Rig
from walpost_bench.topics import Tally, Topics
from walpost_lab import LabError, Process
from walpost_lab.database import format_lsn

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.005, 0.5
_PATIENCE_SECONDS = 120
_FREEZE_SECONDS = 2
_EVENTS_BEFORE_FREEZE = 5000
_LAST_COMMIT_SECONDS = 0.3


@dataclass(frozen=True)
class Mark:
    """How far a process had got at one moment."""

    done: float
    seconds: float
    cpu_seconds: float


def mark(process: Process, done: float) -> Mark:
    """Reads the clocks."""
    return Mark(done, time.monotonic(), cpu_seconds(process))


def speed(first: Mark, last: Mark, events_per_unit: float = 1) -> Sample:
    """The rate and the cost between two marks."""
    events = (last.done - first.done) * events_per_unit
    if not events:
        raise LabError("the backlog was gone before it could be timed: make it larger")
    return {
        RATE: events / (last.seconds - first.seconds),
        CPU: (last.cpu_seconds - first.cpu_seconds) * 1e6 / events,
    }


def peak_memory(process: Process) -> Sample:
    """The most that the process has held so far."""
    return {RSS: process.peak_rss_bytes / 2**20}


def first_progress(process: Process, progress: Callable[[], int], least: int = 1) -> Mark:
    """Waits for `progress` to reach `least`, looking often enough to time it."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while (done := progress()) < least:
        _check_alive(process, deadline)
        time.sleep(_SHORTEST_PAUSE)
    return mark(process, done)


def drain(rig: Rig, contender: str, job: Job, backlog: Backlog, limit_seconds: float) -> Sample:
    """Runs a relay until the broker has the backlog, or until `limit_seconds` are up."""
    with Topics(rig.kafka, job.events) as topics, rig.slot(copy=not job.snapshot) as slot:
        database_seconds = rig.database_cpu_seconds()
        with rig.relays.run(contender, job, slot) as process:
            # Finding each topic's leader for the first time is part of starting up.
            first = first_progress(process, topics.count, len(job.events.topics))
            last = watch(process, topics, first, backlog.count, first.seconds + limit_seconds)
            sample = speed(first, last) | peak_memory(process)
            if last.done >= backlog.count and not job.snapshot:
                # After a bulk pass a new WAL sender reads the WAL once more, which is a cost too.
                process.wait_until(lambda: rig.is_streamed(slot), "the stream to reach the end")
            if job.exactly_once:
                time.sleep(_LAST_COMMIT_SECONDS)  # Markers in the count can hide a last few events.
        database_seconds = rig.database_cpu_seconds() - database_seconds
        arrived = tally(topics, backlog, ordered=not job.snapshot)
        sample[DATABASE_CPU] = database_seconds * 1e6 / arrived
        if arrived < backlog.count and limit_seconds == math.inf:
            raise LabError(f"only {arrived} of {backlog.count} events reached the broker")
    return sample | {EVENTS: arrived}


def drain_frozen(rig: Rig, contender: str, job: Job, backlog: Backlog) -> Sample:
    """Freezes the broker once a relay is under way, and measures what the relay piles up."""
    with Topics(rig.kafka, job.events) as topics, rig.slot() as slot:
        with rig.relays.run(contender, job, slot) as process:
            # Until each partition has confirmed a record, walpost would pile up nothing.
            first_progress(process, topics.count, min(_EVENTS_BEFORE_FREEZE, backlog.count))
            rig.kafka.freeze()
            time.sleep(_FREEZE_SECONDS)
            sample = peak_memory(process)
            rig.kafka.thaw()
        arrived = tally(topics, backlog, ordered=True)
    return sample | {EVENTS: arrived}


def drain_to_nowhere(rig: Rig, backlog: Backlog) -> Sample:
    """Has pg_recvlogical read the backlog as a relay would, and throw it away."""
    with rig.slot() as slot:
        command: list[str | Path] = [rig.postgres.bin / "pg_recvlogical", "--start", "--no-loop"]
        command += [f"--dbname={rig.database.dsn}", f"--slot={slot}", f"--file={os.devnull}"]
        command += ["--fsync-interval=0", f"--endpos={format_lsn(rig.backlog_end_lsn)}"]
        command += ["--option=proto_version=1", f"--option=publication_names={PUBLICATION}"]
        process = Process(command, rig.postgres.directory / "pg_recvlogical.log")

        def bytes_written() -> int:
            return int(Path(f"/proc/{process.pid}/io").read_text().split()[3])

        first = first_progress(process, bytes_written)
        # Its counters stay readable for as long as it is not reaped.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        last = mark(process, bytes_written())
        process.check()
    return speed(first, last, backlog.count / last.done) | {EVENTS: backlog.count}


def watch(process: Process, topics: Topics, first: Mark, count: int, until: float) -> Mark:
    """Asks the broker seldom, and more often only as the end draws near."""
    last, pause = first, _SHORTEST_PAUSE
    deadline = first.seconds + _PATIENCE_SECONDS
    while last.done < count and (last.seconds < until or last.done == first.done):
        time.sleep(pause)
        _check_alive(process, deadline)
        previous, last = last, mark(process, topics.count())
        if last.done > previous.done:
            deadline = last.seconds + _PATIENCE_SECONDS
        rate = (last.done - first.done) / (last.seconds - first.seconds)
        remaining = (count - last.done) / rate if rate else math.inf
        pause = max(_SHORTEST_PAUSE, min(remaining / 3, pause * 2, _LONGEST_PAUSE))
    return last


def _check_alive(process: Process, deadline: float) -> None:
    if not process.running or time.monotonic() > deadline:
        raise LabError(f"{process.name} stopped delivering. Its log ends:\n{process.log[-3000:]}")


def tally(topics: Topics, backlog: Backlog, *, ordered: bool) -> int:
    """Checks every record that arrived, and returns how many did."""
    seen = Tally(backlog.events, backlog.count, ordered=ordered)
    for record in topics.records():
        seen.add(record)
    return seen.count
