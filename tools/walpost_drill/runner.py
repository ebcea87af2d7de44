"""Runs one drill from an empty lab to a verdict."""

import contextlib
import random
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from walpost_drill.aim import Phase
from walpost_drill.checker import Delivery, Outcome, Verdict, check, settle
from walpost_drill.faults import DRILLS, Drill
from walpost_drill.load import TOPIC, Load
from walpost_drill.observer import Observer
from walpost_drill.relays import ALWAYS_IN_BULK, RELAYS
from walpost_drill.result import Result
from walpost_drill.servers import Servers
from walpost_drill.stage import Stage
from walpost_lab import LabError

_CLIENT_OUTCOMES = (Outcome.COMMITTED, Outcome.ROLLED_BACK, Outcome.UNKNOWN)


@dataclass(frozen=True)
class Plan:
    """What all the drills of one run share."""

    relay: str
    exactly_once: bool
    faults: int
    seed: int
    postgres_version: int | None
    logs: Path
    bulk: bool = False
    backlog_mib: int = 0


def run_drill(name: str, plan: Plan) -> Result:
    """Raises LabError or TimeoutError if the drill cannot be set up."""
    drill = DRILLS[name]
    mode = "exactly-once" if plan.exactly_once else "at-least-once"
    log_path = plan.logs / f"{name}-{plan.relay}-{mode}-{plan.seed}.log"
    with contextlib.ExitStack() as stack:
        servers = Servers(drill.needs, plan.postgres_version, stack)
        relay = RELAYS[plan.relay](servers, plan.exactly_once, stack, log_path)
        relay.configure(ALWAYS_IN_BULK if plan.bulk else {})
        relay.start()
        relay.process.wait_until(servers.streaming, "the relay to stream")
        observer = stack.enter_context(Observer(servers.kafka))
        load = stack.enter_context(Load(lambda: servers.database, plan.seed, trailing=plan.bulk))
        stage = Stage(servers, relay, load, observer, random.Random(plan.seed), plan.backlog_mib)
        faults = _inject(stage, drill, plan)
        outcomes = Counter(write.outcome for write in load.writes)
        return Result(
            drill=name,
            relay=plan.relay,
            exactly_once=plan.exactly_once,
            seed=plan.seed,
            postgres_version=servers.primary.version,
            faults=faults,
            writes={outcome.name.lower(): outcomes[outcome] for outcome in _CLIENT_OUTCOMES},
            verdict=_judge(stage, drill),
            stops=stage.stops,
            bulk_passes=relay.bulk_passes(),
            landed=dict(stage.landed),
            recovery_seconds=[round(seconds, 3) for seconds in stage.recoveries],
            failings=stage.failings,
            log=str(log_path),
        )


def _inject(stage: Stage, drill: Drill, plan: Plan) -> int:
    """Injects the faults and lets the relay finish. Returns how many it got to."""
    injected = 0
    try:
        stage.await_delivery()
        stage.await_acknowledgement()
        while injected < plan.faults:
            stage.linger(0.05, 0.5)
            if plan.bulk or plan.backlog_mib:
                stage.target = list(Phase)[injected % len(Phase)]
            injected += 1
            print(f"    fault {injected} of {plan.faults}", file=sys.stderr)
            drill.inject(stage, injected - 1)
        stage.load.stop()
        # Once each key's last event is there, whatever is missing before it will not come.
        last = {write.event_id for write in stage.load.write_every_key()}
        stage.await_relay(lambda: last <= stage.observer.seen)
        stage.relay.stop()
    except (LabError, TimeoutError) as error:
        stage.failings.append(f"the drill could not finish, so undelivered counts as lost: {error}")
        stage.load.stop()
        stage.servers.kafka.thaw()
        stage.servers.kafka.start()
        stage.servers.primary.start()
    return injected


def _judge(stage: Stage, drill: Drill) -> Verdict:
    """Reads the topic afresh, as a consumer that starts now would."""
    writes = stage.load.writes
    witnesses = stage.servers.database.rows("SELECT transaction FROM witness")
    settle(writes, {transaction for (transaction,) in witnesses}, forked=drill.forks)
    in_gaps = {transaction for gap in stage.gaps for transaction in gap}
    for write in writes:
        if write.transaction in in_gaps:
            write.ordered = False
            if write.deleted and write.outcome is Outcome.COMMITTED:
                write.outcome = Outcome.DESTROYED
    deliveries = [
        Delivery(record.header("id") or "", (record.key or b"").decode())
        for record in stage.servers.kafka.read(TOPIC)
    ]
    verdict = check(writes, deliveries)
    # What is written between a new slot's start and its snapshot comes once from each.
    in_both = Counter(write.event_id for write in writes if write.transaction in stage.overlaps)
    return replace(verdict, duplicated=list((Counter(verdict.duplicated) - in_both).elements()))
