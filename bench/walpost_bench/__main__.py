"""bench/run: runs the contenders in turn, and reports."""

import argparse
import contextlib
import signal
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path

from walpost_bench import backfill, chart, contenders, flat, flat_rig, report
from walpost_bench.events import MAX_PAYLOAD_BYTES, MIN_PAYLOAD_BYTES
from walpost_bench.results import CONTENDERS, DEBEZIUM, Results, WorkloadResult
from walpost_bench.rig import Rig
from walpost_bench.targets import judge
from walpost_bench.workloads import QUICK, Catalogue, Workload
from walpost_lab import LabError, postgres_versions

_DESCRIPTION = """\
Measures walpost beside Debezium and pg_recvlogical, on the same WAL and the same real broker, and
checks each event at the broker. All workloads take about 50 minutes. Keep the machine quiet.
"""
_SETTINGS = {
    "Tuned Debezium, backlogs": contenders.TUNED_FOR_RATE,
    "Tuned Debezium, steady loads": contenders.TUNED_FOR_LATENCY,
    "Tuned Debezium, backfills": backfill.TUNED_FOR_BACKFILL,
    "Debezium's JVM": {"heap": contenders.HEAP, "tuned": contenders.TUNED_JVM_FOR_RATE},
}


def _between(kind: type[float], low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:,} to {high:,}")
        return value

    return number


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", description=_DESCRIPTION)
    add = parser.add_argument
    standard, large = ", ".join(Catalogue(1, 1).standard()), ", ".join(Catalogue(1, 1).large())
    large += f", {', '.join(flat.large())} and those of --flat"
    add("workloads", nargs="*", metavar="WORKLOAD", help=f"{standard}; only if named, {large}")
    add("--quick", action="store_true", help=f"two runs of {' and '.join(QUICK)}: two minutes")
    every_flat = ", ".join(flat.standard())
    add("--flat", action="store_true", help=f"one run of {every_flat}: three minutes")
    add("--runs", type=_between(int, 1, 1000), help="for each contender (default 5)")
    add("--contenders", nargs="+", choices=CONTENDERS, metavar="NAME", help=", ".join(CONTENDERS))
    payload = _between(int, MIN_PAYLOAD_BYTES, MAX_PAYLOAD_BYTES)
    add("--payload-bytes", type=payload, help="run a backlog and a steady load of this size")
    add("--rate", type=_between(int, 10, 100_000), help="likewise, at so many events a second")
    add("--scale", type=_between(float, 0.01, 100), default=1, help="multiplies every backlog")
    add(
        "--seconds",
        type=_between(int, 1, 3600),
        help="length of a steady load, and of Debezium's turn at a backlog (default 10)",
    )
    add("--postgres-version", type=int, choices=postgres_versions.SUPPORTED)
    add(
        "--out",
        type=Path,
        default=Path(__file__).parents[2] / "build" / "bench",
        help="folder for results.json, results.md and chart.svg (default build/bench)",
    )
    return parser


def _select(parser: argparse.ArgumentParser, arguments: argparse.Namespace) -> dict[str, Workload]:
    catalogue = Catalogue(arguments.scale, arguments.seconds or (3 if arguments.quick else 10))
    standard, custom = catalogue.standard(), {}
    known = standard | catalogue.large() | flat.standard() | flat.large()
    if unknown := [name for name in arguments.workloads if name not in known]:
        parser.error(f"no workload is named {unknown[0]}: choose from {', '.join(known)}")
    if arguments.payload_bytes or arguments.rate:
        custom = catalogue.custom(arguments.payload_bytes or 256, arguments.rate or 1000)
    named = [*arguments.workloads, *(flat.standard() if arguments.flat else ())]
    names = named or (() if custom else QUICK if arguments.quick else standard)
    return {name: workload for name, workload in known.items() if name in names} | custom


def _measure(rig: Rig, workload: Workload, chosen: Sequence[str], runs: int) -> WorkloadResult:
    result = WorkloadResult(workload.description)
    for run in range(runs):
        for contender in chosen:
            sample = workload.measure(rig, contender)
            result.runs.setdefault(contender, []).append(sample)
            figures = ", ".join(f"{name} {report.number(n)}" for name, n in sample.items())
            print(f"    run {run + 1}, {contender}: {figures}", file=sys.stderr)
    rig.delete_event_topics()
    return result


def _save(results: Results, folder: Path) -> None:
    results.save(folder / "results.json", targets=[asdict(j) for j in judge(results)])
    (folder / "results.md").write_text(report.full_report(results))
    if svg := chart.draw(results):
        (folder / "chart.svg").write_text(svg)


def _run(workloads: dict[str, Workload], arguments: argparse.Namespace) -> Results:
    started = time.monotonic()
    # Each Debezium takes about a minute to start and warm up.
    usual = [c for c in CONTENDERS if not (arguments.quick and c == DEBEZIUM)]
    with contextlib.ExitStack() as stack:
        print("==> Starting PostgreSQL and Kafka", file=sys.stderr)
        flats = workloads.keys() & (flat.standard() | flat.large())
        rig = Rig(stack, arguments.postgres_version, flat_rig.POSTGRES if flats else None)
        results = Results(rig.describe(), _SETTINGS)
        for name, workload in workloads.items():
            chosen = [c for c in workload.contenders if c in (arguments.contenders or usual)]
            if not chosen:
                continue
            minutes = (time.monotonic() - started) / 60
            print(f"==> {name} (at {minutes:.1f} min): {workload.description}", file=sys.stderr)
            runs = arguments.runs or (1 if name in flats else 2 if arguments.quick else 5)
            results.workloads[name] = _measure(rig, workload, chosen, runs)
            _save(results, arguments.out)
    return results


def main() -> None:
    parser = _parser()
    arguments = parser.parse_args()
    workloads = _select(parser, arguments)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
        print(report.full_report(_run(workloads, arguments)), end="")
    except (LabError, OSError) as error:
        sys.exit(f"bench/run: {error}")
    except KeyboardInterrupt:
        sys.exit(f"bench/run: interrupted. The finished workloads are in {arguments.out}")
    print(f"==> The results are in {arguments.out}", file=sys.stderr)


if __name__ == "__main__":
    main()
