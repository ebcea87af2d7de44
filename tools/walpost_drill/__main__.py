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
from walpost_drill.schema_change import campaign
from walpost_drill.servers import FIRST_WITH_FAILOVER_SLOTS
from walpost_lab import LabError, postgres_versions

_DESCRIPTION = """\
Injects a fault into real, throwaway servers under load, then compares what was committed with
what reached Kafka. Exits 0 if the promise held, 1 if it was broken, and 2 if it could not run.
"""


_SUMMARIES = {name: drill.inject.__doc__ for name, drill in DRILLS.items()}
_SUMMARIES[campaign.NAME] = campaign.SUMMARY


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/drill",
        description=_DESCRIPTION,
        epilog="drills:\n"
        + "\n".join(f"  {name:16}{summary}" for name, summary in _SUMMARIES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("drills", nargs="*", metavar="NAME", help="the drills to run (default: all)")
    add("--relay", choices=RELAYS, default="walpost")
    add("--exactly-once", action="store_true", help="use Kafka transactions, and allow no repeats")
    add(
        "--bulk",
        action="store_true",
        help="have walpost read any lag in bulk, and aim the faults at its passes",
    )
    add(
        "--backlog",
        type=int,
        default=0,
        metavar="MIB",
        help="write this much WAL before each fault, and aim it at the bulk pass that follows",
    )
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
    add = parser.add_argument_group(
        campaign.NAME, "Each seed has its own delivery mode, kind of table and publication."
    ).add_argument
    add("--seeds", type=int, default=7, metavar="N", help="seeds, from --seed on (default 7)")
    add("--steps", type=int, default=50, metavar="N", help="steps of each seed (default 50)")
    add("--jobs", type=int, default=8, metavar="N", help="seeds that run at once (default 8)")
    arguments = parser.parse_args()
    arguments.drills = arguments.drills or list(_SUMMARIES)
    for option in ("faults", "seeds", "steps", "jobs"):
        if getattr(arguments, option) < 1:
            parser.error(f"--{option} must be at least 1")
    for option in ("seed", "backlog"):
        if getattr(arguments, option) < 0:
            parser.error(f"--{option} must be at least 0")
    for option in ("bulk", "backlog"):
        if getattr(arguments, option) and arguments.relay != "walpost":
            parser.error(f"--{option} is for --relay walpost")
    too_old = (arguments.postgres_version or FIRST_WITH_FAILOVER_SLOTS) < FIRST_WITH_FAILOVER_SLOTS
    for name in arguments.drills:
        if name not in _SUMMARIES:
            parser.error(f"no drill is named {name}: choose from {', '.join(_SUMMARIES)}")
        if too_old and name in DRILLS and DRILLS[name].needs.standby:
            parser.error(f"{name} needs --postgres-version {FIRST_WITH_FAILOVER_SLOTS} or later")
    return arguments


def _run(
    arguments: argparse.Namespace, plan: Plan, results: list[Result | campaign.Report]
) -> None:
    plan.logs.mkdir(parents=True, exist_ok=True)
    for name in arguments.drills:
        print(f"==> {name} on {plan.relay}, with --seed {plan.seed}", file=sys.stderr)
        if name == campaign.NAME:
            seeds = range(plan.seed, plan.seed + arguments.seeds)
            size = (seeds, arguments.steps, arguments.jobs)
            whole = campaign.Campaign(
                plan.relay, *size, plan.postgres_version, plan.logs, plan.bulk, plan.backlog_mib
            )
            results.append(campaign.run_campaign(whole))
            continue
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
        bulk=arguments.bulk,
        backlog_mib=arguments.backlog,
    )
    results: list[Result | campaign.Report] = []
    try:
        _run(arguments, plan, results)
    except (LabError, OSError, KeyboardInterrupt) as error:
        print(f"tools/drill: {str(error) or 'interrupted'}", file=sys.stderr)
    if arguments.json:
        print(json.dumps([result.to_json() for result in results], indent=1))
    elif results:
        of_faults = [result for result in results if isinstance(result, Result)]
        tables = [result.table() for result in results if isinstance(result, campaign.Report)]
        print("\n\n".join([table(of_faults), *tables] if of_faults else tables))
    if any(result.broken for result in results):
        return 1
    return 0 if len(results) == len(arguments.drills) else 2


if __name__ == "__main__":
    sys.exit(main())
