"""Runs one seed, in a database of its own on the shared servers."""

import contextlib
import dataclasses
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import psycopg

from walpost_drill.relays import ALWAYS_IN_BULK, BULK_PASS
from walpost_drill.schema_change import column_steps, publication_steps, table_steps, topic_steps
from walpost_drill.schema_change.application import FILLER_PREFIX, Application
from walpost_drill.schema_change.checker import Received, Verdict, check
from walpost_drill.schema_change.ledger import Change, Duty
from walpost_drill.schema_change.operators import DebeziumOperator, Operator, WalpostOperator
from walpost_drill.schema_change.relays import Connector, Debezium, Walpost
from walpost_drill.schema_change.scenario import Mode, Scenario, scenario_of
from walpost_drill.schema_change.topic import Topic
from walpost_drill.schema_change.world import World
from walpost_lab import Connect, Kafka, LabError, Postgres, roles

STEPS = [*column_steps.STEPS, *table_steps.STEPS, *publication_steps.STEPS, *topic_steps.STEPS]

# The chances, at each step.
_GOES_AWAY = 0.2
_COMES_BACK = 0.25
_CATCHES_UP = 0.08
_SHARES_A_TRANSACTION = 0.35
_ROLLS_BACK = 0.2

_EXAMPLES = 3


@dataclass(frozen=True)
class Lab:
    """The servers that all seeds share. With `connect` they run on Debezium."""

    postgres: Postgres
    kafka: Kafka
    connect: Connect | None
    logs: Path
    bulk: bool = False
    backlog_mib: int = 0


@dataclass(frozen=True)
class SeedResult:
    seed: int
    scenario: str
    steps: Counter[str]
    committed: int
    wrong: dict[str, int]  # By the kinds of `Verdict`.
    lost_by_step: Counter[str]  # The step during or just after which they were written.
    stops: Counter[str]
    bulk_passes: int
    broken: list[str]
    script: Path
    log: Path


def run_seed(lab: Lab, seed: int, steps: int) -> SeedResult:
    scenario = scenario_of(seed, lab.postgres.version)
    rng, name = random.Random(seed), f"seed_{seed}_"
    stem = lab.logs / f"schema-change-{'debezium' if lab.connect else 'walpost'}-{seed}"
    taken: Counter[str] = Counter()
    with contextlib.ExitStack() as stack:
        database = lab.postgres.create_database(name)
        stack.callback(_remove, lab, name)
        login = roles.relay(database)
        if scenario.polls:
            database.execute(f"ALTER ROLE {login.user} NOREPLICATION")
        topic = Topic(lab.kafka, f"{name}.events", outboxes=scenario.outboxes)
        stack.callback(topic.close)
        app = Application(database, scenario, rng, stack)
        app.note(f"seed {seed}: {scenario}")
        config = scenario.connector_config(login, topic.name)
        backlog_mib = 0 if scenario.polls else lab.backlog_mib
        if backlog_mib:
            config["message.prefix.exclude.list"] = FILLER_PREFIX
        relay: Connector
        operator: Operator
        if lab.connect:
            relay = Debezium(config, scenario, database, lab.connect, stack)
            operator = DebeziumOperator(relay, app, topic, scenario)
        else:
            relay = Walpost(config | (ALWAYS_IN_BULK if lab.bulk else {}), lab.kafka, stack)
            operator = WalpostOperator(relay, app, topic, scenario)
        try:
            world = World(scenario, rng, app, topic, operator, login.user)
            world.catch_up()
            while taken.total() < steps:
                _take_step(world, taken, backlog_mib)
            world.catch_up()
            relay.stop()
        except (LabError, TimeoutError, psycopg.Error) as error:
            operator.failings.append(f"could not finish, so undelivered counts as lost: {error}")
        topic.read_to_end()
        changes, records = app.ledger.changes, topic.records
        if isinstance(relay, Debezium):
            records = _as_debezium_names_them(records, changes, operator, scenario)
        verdict = check(changes, records)
        stem.with_suffix(".sql").write_text("\n".join(app.script) + "\n")
        stem.with_suffix(".log").write_text(relay.log)
    once = scenario.mode is Mode.EXACTLY_ONCE and not lab.connect
    broken = [*dict.fromkeys(operator.failings), *_describe(verdict, changes, records, once=once)]
    return SeedResult(
        seed=seed,
        scenario=str(scenario),
        steps=taken,
        committed=sum(change.duty is not Duty.NEVER for change in changes.values()),
        wrong={kind: len(stamps) for kind, stamps in dataclasses.asdict(verdict).items()},
        lost_by_step=Counter(changes[stamp].step for stamp in verdict.lost),
        stops=operator.stops,
        bulk_passes=relay.log.count(BULK_PASS),
        broken=broken,
        script=stem.with_suffix(".sql"),
        log=stem.with_suffix(".log"),
    )


def _take_step(world: World, taken: Counter[str], backlog_mib: int) -> None:
    rng, app, operator = world.rng, world.app, world.operator
    operator.attend()
    chance = rng.random()
    if rng.random() < _CATCHES_UP:
        world.catch_up()
    elif operator.away and chance < _COMES_BACK:
        operator.bring_back()
    if not operator.away and chance > 1 - _GOES_AWAY:
        operator.send_away(rng.choice(["freeze", "stop", "kill"]))
        app.fill_wal(backlog_mib // 2)
    if operator.away:
        # Between the steps, so that they fall into different ranges of a bulk pass.
        app.fill_wal(backlog_mib // 8)

    table = rng.choice(world.tables)
    steps = [step for step in STEPS if step.fits(world, table)]
    (step,) = rng.choices(steps, [step.weight for step in steps])
    taken[step.name] += 1
    app.step = step.name
    app.note(f"step {taken.total()}: {step.name}, {table.name}")
    shared = step.atomic and rng.random() < _SHARES_A_TRANSACTION
    with app.transaction() if shared else contextlib.nullcontext():
        app.write(table)
        step.act(world, table)
        app.write(table, 3)
    if rng.random() < _ROLLS_BACK:
        app.roll_back(table)
    app.write(rng.choice(world.tables))


def _as_debezium_names_them(
    records: list[Received], changes: dict[int, Change], operator: Operator, scenario: Scenario
) -> list[Received]:
    """Its config lists the partitions, so it is right to send them as tables, even if detached."""
    if scenario.via_root:
        return records
    result = []
    for record in records:
        change = changes.get(record.stamp)
        if change and not change.lineage and re.fullmatch(r"app\.part_\d+", change.table):
            continue
        if record.table and re.fullmatch(r"app\.part_\d+", record.table):
            parent = operator.lineages[record.table].captured_names[0]
            record = dataclasses.replace(record, table=parent)
        result.append(record)
    return result


def _describe(
    verdict: Verdict, changes: dict[int, Change], records: list[Received], *, once: bool
) -> list[str]:
    lines = []
    for kind, stamps in dataclasses.asdict(verdict).items():
        if not stamps or (kind == "duplicated" and not once):
            continue
        line = f"{len(stamps)} {kind.replace('_', ' ')}, such as:"
        for stamp in list(dict.fromkeys(stamps))[:_EXAMPLES]:
            if change := changes.get(stamp):
                line += f"\n  written in {change.step}: {stamp} {change.op} {change.table}"
                line += f" key {change.image.key_columns} {change.image.row}"
            for record in [record for record in records if record.stamp == stamp][:_EXAMPLES]:
                line += f"\n    received: {record.op} {record.table} key {record.key} {record.row}"
        lines.append(line)
    return lines


def _remove(lab: Lab, name: str) -> None:
    lab.postgres.drop_database(name)
    lab.kafka.delete_topics(*(topic for topic in lab.kafka.topics() if name in topic))
