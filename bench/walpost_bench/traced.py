"""What exporting spans costs a backlog."""

import math

from walpost_bench.contenders import Job
from walpost_bench.drain import drain
from walpost_bench.events import TracedEvents
from walpost_bench.results import WALPOST, Sample
from walpost_bench.rig import Backlog, Rig
from walpost_lab import LabError
from walpost_lab.collector import HttpCollector

_SPANS_PER_EVENT = 3


def drain_traced(rig: Rig, backlog: Backlog, *, export: bool) -> Sample:
    """Either way the rows' context becomes a header. A run that drops a span does not count."""
    rig.load(backlog)
    with HttpCollector() as collector:
        env = collector.env | {"OTEL_TRACES_EXPORTER": "otlp" if export else "none"}
        job = Job(backlog.events, config={"walpost.trace.column": "traceparent"}, env=env)
        sample = drain(rig, WALPOST, job, backlog, math.inf)
    due = _SPANS_PER_EVENT * TracedEvents.sampled(backlog.count) if export else 0
    if (spans := len(collector.spans())) != due:
        raise LabError(f"{spans} spans reached the receiver, and {due} should have")
    return sample
