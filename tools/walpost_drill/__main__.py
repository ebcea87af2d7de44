"""tools/drill: runs the named drills, and reports."""

import argparse
import json
import random
import signal
import sys
from pathlib import Path

from walpost_drill.faults import DRILLS
from walpost_drill.relays import RELAYS
from walpost_drill.result import Result, table
from walpost_drill.runner import Plan, run_drill
from walpost_drill.servers import FIRST_WITH_FAILOVER_SLOTS
from walpost_lab import LabError, postgres_versions

_DESCRIPTION = """\
Injects a fault into real, throwaway servers under load, then compares what was committed with
what reached Kafka. Exits 0 if the promise held, 1 if it was broken, and 2 if it could not run.
"""


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/drill",
        description=_DESCRIPTION,
        epilog="drills:\n"
        + "\n".join(f"  {name:16}{drill.inject.__doc__}" for name, drill in DRILLS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("drills", nargs="*", metavar="NAME", help="the drills to run (default: all)")
    add("--relay", choices=RELAYS, default="walpost")
    add("--exactly-once", action="store_true", help="use Kafka transactions, and allow no repeats")
    add("--faults", type=int, default=4, metavar="N", help="faults in each drill (default 4)")
    add("--seed", type=int, default=random.randrange(10**6), help="repeats writes and pauses")
    add("--json", action="store_true", help="print JSON instead of a table")
    add("--postgres-version", type=int, choices=postgres_versions.SUPPORTED)
    add(
        "--logs",
        type=Path,
        default=Path(__file__).parents[2] / "build" / "drill",
        help="folder for the relay's logs (default build/drill)",
    )
    arguments = parser.parse_args()
    arguments.drills = arguments.drills or list(DRILLS)
    if arguments.faults < 1:
        parser.error("--faults must be at least 1")
    too_old = (arguments.postgres_version or FIRST_WITH_FAILOVER_SLOTS) < FIRST_WITH_FAILOVER_SLOTS
    for name in arguments.drills:
        if name not in DRILLS:
            parser.error(f"no drill is named {name}: choose from {', '.join(DRILLS)}")
        if too_old and DRILLS[name].needs.standby:
            parser.error(f"{name} needs --postgres-version {FIRST_WITH_FAILOVER_SLOTS} or later")
    return arguments


def _run(names: list[str], plan: Plan, results: list[Result]) -> None:
    plan.logs.mkdir(parents=True, exist_ok=True)
    for name in names:
        print(f"==> {name} on {plan.relay}, with --seed {plan.seed}", file=sys.stderr)
        results.append(result := run_drill(name, plan))
        for reason in result.broken:
            print(f"    BROKEN: {reason}", file=sys.stderr)
        if result.broken:
            print(f"    The relay's log is {result.log}", file=sys.stderr)


def main() -> int:
    arguments = _parse_arguments()
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    plan = Plan(
        relay=arguments.relay,
        exactly_once=arguments.exactly_once,
        faults=arguments.faults,
        seed=arguments.seed,
        postgres_version=arguments.postgres_version,
        logs=arguments.logs.absolute(),
    )
    results: list[Result] = []
    try:
        _run(arguments.drills, plan, results)
    except (LabError, OSError, KeyboardInterrupt) as error:
        print(f"tools/drill: {str(error) or 'interrupted'}", file=sys.stderr)
    if arguments.json:
        print(json.dumps([result.to_json() for result in results], indent=1))
    elif results:
        print(table(results))
    if any(result.broken for result in results):
        return 1
    return 0 if len(results) == len(arguments.drills) else 2


if __name__ == "__main__":
    sys.exit(main())
