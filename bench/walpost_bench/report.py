"""The results as Markdown that also reads well in a terminal."""

from walpost_bench.results import (
    BUSY,
    COMMAND,
    CONNECTIONS,
    CONTROL,
    CPU,
    DATABASE_CPU,
    DDL_BYTES,
    DDL_CPU,
    FIRST_EVENT,
    IDLE,
    P50,
    P99,
    POSITION_BYTES,
    RATE,
    READ_P99,
    RESTARTS,
    RSS,
    RSS_AFTER,
    THREADS,
    TRANSACTIONS,
    WALPOST,
    Results,
    Spread,
)
from walpost_bench.targets import judge
from walpost_lab.table import markdown_table

_HEADINGS = {
    RATE: "Events/s",
    P50: "p50 ms",
    P99: "p99 ms",
    READ_P99: "p99 ms to the relay",
    FIRST_EVENT: "First event ms",
    IDLE: "Idle % of a core",
    CPU: "CPU µs/event",
    DATABASE_CPU: "Database µs/event",
    RSS: "Peak RSS MiB",
    RSS_AFTER: "RSS afterwards MiB",
    BUSY: "% of a core",
    POSITION_BYTES: "Positions, bytes/s",
    DDL_BYTES: "SQL bytes/new table",
    DDL_CPU: "CPU ms/new table",
    RESTARTS: "Restarts",
    CONNECTIONS: "SQL connections",
    THREADS: "Threads",
    TRANSACTIONS: "Transactions/s",
}


def number(value: float) -> str:
    """Three significant digits, and never an exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:.4f}".rstrip("0").rstrip(".")


def _cell(spread: Spread | None) -> str:
    if spread is None:
        return ""
    if spread.low == spread.high:
        return number(spread.median)
    return f"{number(spread.median)} ({number(spread.low)}-{number(spread.high)})"


def workload_section(results: Results, name: str) -> str:
    """One workload's medians and ranges."""
    workload = results.workloads[name]
    measures = [m for m in _HEADINGS if any(results.spread(name, c, m) for c in workload.runs)]
    table = markdown_table(
        ["Contender", "Runs", *(_HEADINGS[measure] for measure in measures)],
        [
            [contender, str(len(runs))]
            + [_cell(results.spread(name, contender, measure)) for measure in measures]
            for contender, runs in workload.runs.items()
        ],
    )
    section = f"### {name}\n\n{workload.description}\n\n{table}\n"
    own, control = (results.median(name, contender, RATE) for contender in (WALPOST, CONTROL))
    if own and control:
        section += f"\nNoise: walpost against itself gives {own / control:.2f}x.\n"
    ratios = [
        f"{_HEADINGS[measure]} {said / seen:.2f}x"
        for measure in measures
        if (said := results.median(name, COMMAND, measure))
        and (seen := results.median(name, WALPOST, measure))
    ]
    if ratios:
        section += f"\n`walpost bench` to this benchmark: {', '.join(ratios)}.\n"
    return section


def setup_section(results: Results) -> str:
    """The machine, and every setting that differs from a default."""
    lines = ["### Set-up", ""]
    lines += [f"- {name}: {value}" for name, value in results.machine.items()]
    for name, settings in results.settings.items():
        lines.append(f"- {name}: " + ", ".join(f"`{k}={v}`" for k, v in settings.items()))
    return "\n".join(lines) + "\n"


def targets_section(results: Results) -> str:
    """Each target that was measured, and whether it is met."""
    rows = [
        [j.target, j.goal, number(j.measured), "met" if j.met else "MISSED"] for j in judge(results)
    ]
    return f"### Targets\n\n{markdown_table(['Measure', 'Target', 'Measured', 'Result'], rows)}\n"


def full_report(results: Results) -> str:
    """Targets, workloads and set-up."""
    workloads = [workload_section(results, name) for name in results.workloads]
    return "\n".join([targets_section(results), *workloads, setup_section(results)])
