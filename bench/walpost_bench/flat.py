"""The workloads whose cost must not grow with their size. Each also runs at a tenth of it."""

from collections.abc import Callable

from walpost_bench import flat_connectors, flat_rows, flat_tables
from walpost_bench.results import WALPOST, Sample
from walpost_bench.rig import Rig
from walpost_bench.workloads import Workload

_Load = Callable[[Rig, int], Sample]
_MB = 1_000_000
_TABLES = (
    "{:,} captured tables, sent to one topic: a row in each, then 20 rows a second, then a table "
    "is created, written to and dropped five times."
)
_LOADS: tuple[tuple[str, _Load, int, str], ...] = (
    ("tables", flat_tables.captured_tables, 2000, _TABLES),
    ("polled", flat_tables.idle_polling, 200, "{:,} polled tables, with nothing pending."),
    ("idle", flat_connectors.idle_connectors, 100, "{:,} idle connectors in one process."),
    (
        "busy",
        flat_connectors.busy_connectors,
        20,
        "{:,} connectors in one process, each with 12 MB to send while the broker freezes.",
    ),
    ("requests", flat_connectors.large_requests, 40, "{:,} REST bodies of 1 MB at once."),
    ("sent", flat_rows.sent_row, 100 * _MB, "A row of {:,} bytes is sent."),
    ("held", flat_rows.held_row, 100 * _MB, "A row of {:,} bytes holds the stream."),
    ("dead", flat_rows.dead_lettered_row, 100 * _MB, "A row of {:,} bytes is dead-lettered."),
    ("array", flat_rows.json_array, 10 * _MB, "A JSON array of {:,} bytes is sent with a schema."),
)


def _workload(name: str, load: _Load, size: int, description: str) -> dict[str, Workload]:
    label = f"{size // _MB}mb" if size >= _MB else str(size)
    workload = Workload(description.format(size), (WALPOST,), lambda rig, _: load(rig, size))
    return {f"flat-{name}-{label}": workload}


def standard() -> dict[str, Workload]:
    """Those of `--flat`, by name."""
    workloads: dict[str, Workload] = {}
    for name, load, size, description in _LOADS:
        workloads |= _workload(name, load, size // 10, description)
        workloads |= _workload(name, load, size, description)
    return workloads


def large() -> dict[str, Workload]:
    """Those that run only if they are named."""
    return _workload("tables", flat_tables.captured_tables, 20_000, _TABLES)
