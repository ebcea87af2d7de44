"""Runs many seeds at once on one set of servers, and sums them up."""

import contextlib
import dataclasses
import sys
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

from walpost_drill.schema_change.checker import Verdict
from walpost_drill.schema_change.publication_steps import SECOND_OWNER
from walpost_drill.schema_change.scenario import scenario_of
from walpost_drill.schema_change.seed import Lab, SeedResult, run_seed
from walpost_lab import Connect, Kafka, Postgres
from walpost_lab.ports import HOST
from walpost_lab.table import markdown_table

NAME = "schema-change"
SUMMARY = (
    "Random administration of tables, publications and topics, while the relay comes and goes."
)

_KINDS = [field.name for field in dataclasses.fields(Verdict)]
_LOG_LINES_SHOWN = 30
_WRITES = ("INSERT", "UPDATE", "DELETE")


@dataclass(frozen=True)
class Campaign:
    relay: str
    seeds: range
    steps: int  # For each seed.
    jobs: int
    postgres_version: int | None
    logs: Path
    bulk: bool = False
    backlog_mib: int = 0


@dataclass(frozen=True)
class Report:
    campaign: Campaign
    postgres_version: int
    seconds: float
    results: Sequence[SeedResult]

    @property
    def broken(self) -> list[int]:
        """The seeds that failed."""
        return [result.seed for result in self.results if result.broken]

    def to_json(self) -> dict[str, object]:
        results = self.results
        return {
            "drill": NAME,
            "relay": self.campaign.relay,
            "postgres_version": self.postgres_version,
            "seed": self.campaign.seeds.start,
            "seeds": len(results),
            "steps": sum(result.steps.total() for result in results),
            "committed": sum(result.committed for result in results),
            **{kind: sum(result.wrong[kind] for result in results) for kind in _KINDS},
            "seeds_with_loss": sum(result.wrong["lost"] > 0 for result in results),
            "bulk_passes": sum(result.bulk_passes for result in results),
            "stops": _total(result.stops for result in results),
            "lost_by_step": _total(result.lost_by_step for result in results),
            "steps_by_kind": _total(result.steps for result in results),
            "seconds": round(self.seconds),
            "failed_seeds": self.broken,
            "ok": not self.broken,
        }

    def table(self) -> str:
        totals = self.to_json()
        counts = ["seeds", "steps", "committed", *_KINDS]
        headings = [count.replace("_", " ").capitalize() for count in counts]
        promise = f"BROKEN in {len(self.broken)} seeds" if self.broken else "kept"
        row = [NAME, *(f"{totals[count]:,}" for count in counts), promise]
        stops = _total(result.stops for result in self.results)
        by_cause = [[cause, f"{count:,}"] for cause, count in stops.items()] or [["none", "0"]]
        return "\n\n".join(
            [
                markdown_table(["Drill", *headings, "Promise"], [row]),
                markdown_table(["Cause of a stop, hold or restart", "Times"], by_cause),
            ]
        )


def run_campaign(campaign: Campaign) -> Report:
    started = time.monotonic()
    with contextlib.ExitStack() as stack:
        lab = _start_lab(campaign, stack)
        version = lab.postgres.version
        seeds = [s for s in campaign.seeds if not (lab.connect and scenario_of(s, version).polls)]
        # Its threads, unlike an executor's, do not keep an interrupted drill alive.
        pool = stack.enter_context(ThreadPool(campaign.jobs))
        results = []
        for result in pool.imap_unordered(lambda seed: run_seed(lab, seed, campaign.steps), seeds):
            results.append(result)
            print(_account(result, campaign), file=sys.stderr)
    results.sort(key=lambda result: result.seed)
    return Report(campaign, version, time.monotonic() - started, results)


def _start_lab(campaign: Campaign, stack: contextlib.ExitStack) -> Lab:
    slots = 4 * campaign.jobs + 8
    settings = {"max_connections": 4 * slots, "max_wal_senders": slots}
    postgres = Postgres(
        campaign.postgres_version,
        settings=settings | {"max_replication_slots": slots},
        # Hashing a password at each of thousands of logins would take much of the time.
        hba=[f"host all all {HOST}/32 trust"],
    )
    stack.enter_context(postgres).admin.execute(f"CREATE ROLE {SECOND_OWNER} SUPERUSER")
    # A client that asks about a deleted topic must not create it before the step does.
    properties = {"auto.create.topics.enable": "false"}
    kafka = stack.enter_context(Kafka(properties=properties, authorizing=True))
    connect = None
    if campaign.relay == "debezium":
        # A standalone worker deadlocks when several of its connectors are stopped and resumed.
        connect = stack.enter_context(Connect(kafka, log_level="warn"))
    return Lab(postgres, kafka, connect, campaign.logs, campaign.bulk, campaign.backlog_mib)


def _account(result: SeedResult, campaign: Campaign) -> str:
    lines = [f"    seed {result.seed}, {result.scenario}: {'BROKEN' if result.broken else 'kept'}"]
    if result.broken:
        lines += [f"BROKEN: {reason}" for reason in result.broken]
        lines.append(f"Its steps. {result.script} has the writes too:")
        script = result.script.read_text().splitlines()
        lines += [f"  {line}" for line in script if not line.startswith(_WRITES)]
        lines.append(f"The end of the relay's log, {result.log}:")
        lines += [f"  {line}" for line in result.log.read_text().splitlines()[-_LOG_LINES_SHOWN:]]
        options = (
            f"--relay {campaign.relay} --seed {result.seed} --seeds 1 --steps {campaign.steps}"
        )
        options += " --bulk" if campaign.bulk else ""
        options += f" --backlog {campaign.backlog_mib}" if campaign.backlog_mib else ""
        lines.append(f"Run it again with: tools/drill {NAME} {options}")
    return "\n".join(lines)


def _total(counters: Iterable[Counter[str]]) -> dict[str, int]:
    return dict(sum(counters, Counter[str]()).most_common())
