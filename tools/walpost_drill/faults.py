"""The faults. Each breaks something, mends it, and returns once the relay delivers again.

A fault with several forms takes them in turn: `turn` counts from zero.
"""

import signal
from collections.abc import Callable
from dataclasses import dataclass

from walpost_drill.load import TOPIC
from walpost_drill.relays import Choice
from walpost_drill.servers import SLOT, Needs
from walpost_drill.stage import Stage
from walpost_lab import wait_until

_SHUTDOWN_SECONDS = 30


def relay_kill(stage: Stage, turn: int) -> None:
    """kill -9 the relay; every other time with the broker frozen, so that much is in flight."""
    kafka = stage.servers.kafka
    if turn % 2:
        with stage.aimed():
            kafka.freeze()
        stage.linger(0.2, 1.5)
    else:
        stage.aim()
    stage.relay.process.kill()
    kafka.thaw()
    stage.linger(0, 0.2)
    with stage.recovery():
        stage.relay.start()


def relay_freeze(stage: Stage, turn: int) -> None:
    """Freeze the relay until it loses the slot; every other time a standby takes over meanwhile."""
    stage.aim()
    stage.relay.process.freeze()
    if turn % 2 and stage.relay.has_standby:
        frozen = stage.relay.replace_frozen()
        stage.servers.evict_reader()
        stage.await_delivery()
        frozen.thaw()
        stage.linger(0.5, 1)  # It now sends what it had queued, to a topic that has moved on.
        frozen.kill()
        return
    stage.linger(0.2, 1)
    stage.servers.evict_reader()
    with stage.recovery():
        stage.relay.process.thaw()


def broker_kill(stage: Stage, turn: int) -> None:
    """kill -9 one broker of three; every other time also the relay, before a leader is elected."""
    servers = stage.servers
    wait_until(servers.replicas_in_sync, "the cluster to be whole", 120)
    victims = servers.leaders(TOPIC)
    with_relay = turn % 2 == 0
    if with_relay:
        # The worst case: the relay can still store its position, but not all of its events.
        victims -= servers.leaders("__walpost-position")
    broker = servers.kafka.brokers[stage.rng.choice(sorted(victims)) - 1]
    with stage.aimed():
        broker.kill()
    stage.linger(1.5, 2.5)
    if with_relay:
        stage.relay.process.kill()
    broker.start()
    with stage.recovery():
        if with_relay:
            stage.relay.start()


def broker_outage(stage: Stage, turn: int) -> None:
    """Take the only broker away: kill -9 and restart it, or freeze it."""
    kafka = stage.servers.kafka
    if turn % 2:
        with stage.aimed():
            kafka.freeze()
        stage.linger(2, 6)
        kafka.thaw()
    else:
        with stage.aimed():
            kafka.kill()
        stage.linger(0, 2)
        kafka.start()
    with stage.recovery():
        pass


def postgres_crash(stage: Stage, _turn: int) -> None:
    """End PostgreSQL with no checkpoint, so that it recovers with an older slot."""
    with stage.aimed():
        stage.servers.primary.crash()
    stage.linger(0, 0.5)
    stage.servers.primary.start()
    with stage.recovery():
        pass


def switchover(stage: Stage, _turn: int) -> None:
    """Shut the primary down cleanly, and promote its standby."""
    stage.servers.ready_standby()
    stage.linger(0, 0.5)
    with stage.aimed():
        stage.servers.primary.process.signal(signal.SIGINT)
    try:
        stage.servers.primary.stop(timeout=_SHUTDOWN_SECONDS)
    except TimeoutError:
        stage.failings.append(f"kept the primary from shutting down for {_SHUTDOWN_SECONDS} s")
        stage.servers.primary.crash()
    stage.servers.promote()
    with stage.recovery():
        pass


def failover(stage: Stage, _turn: int) -> None:
    """Crash the primary, and promote a standby that has a failover slot."""
    stage.servers.ready_standby()
    stage.linger(0, 0.5)
    with stage.aimed():
        stage.servers.primary.crash()
    stage.servers.promote()
    with stage.recovery():
        pass


def fork(stage: Stage, turn: int) -> None:
    """Promote a standby that has less WAL than the relay has read."""
    servers = stage.servers
    standby = servers.ready_standby()
    standby.stop()
    servers.primary.configure(synchronized_standby_slots="")
    stage.linger(0.2, 1)
    stage.await_acknowledgement()
    with stage.aimed():
        old_end = servers.database.current_lsn()
        servers.primary.crash()
    if turn % 2:
        stage.relay.process.freeze()
    standby.start()
    servers.promote()
    if turn % 2:
        # By now the relay's position exists on the new timeline too, and looks harmless.
        while servers.database.current_lsn() <= old_end:
            stage.build_backlog()
        stage.relay.process.thaw()
    stage.expect_stop("fork", Choice.RESUME_AT_FORK)


def partition(stage: Stage, turn: int) -> None:
    """Cut the relay off from the database or the broker: with a reset, or in silence for good."""
    servers = stage.servers
    proxy = servers.kafka.proxies[0] if turn % 2 else servers.database_proxy
    with stage.aimed():
        if turn % 4 < 2:
            proxy.cut(stay_down=True)
        else:
            proxy.swallow()
    stage.linger(0.5, 2)
    proxy.heal()
    with stage.recovery():
        pass


def slot_loss(stage: Stage, turn: int) -> None:
    """While the relay is stopped, its slot is dropped, made anew, or invalidated."""
    database = stage.servers.database
    gap_start = stage.load.oldest_open_transaction()
    stage.await_delivery()
    stage.aim()
    stage.relay.stop()
    # The application's routine clean-up. A snapshot would send these rows again.
    sent = [record.header("id") for record in stage.servers.kafka.read(TOPIC)]
    database.execute("DELETE FROM outbox WHERE id = ANY(%s::uuid[])", [sent])
    stage.linger(0.2, 0.5)
    if turn % 3 == 2:
        _invalidate_slot(stage)
    else:
        stage.servers.drop_slot()
    overlap_start = stage.load.oldest_open_transaction()
    if turn % 3 == 1:
        database.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [SLOT])
    stage.relay.start()
    stage.expect_stop("slot", Choice.SNAPSHOT)
    stage.overlaps.update(range(overlap_start, stage.load.next_transaction))
    stage.gaps.append(range(gap_start, stage.load.next_transaction))
    stage.await_acknowledgement()


def _invalidate_slot(stage: Stage) -> None:
    database = stage.servers.database

    def lost() -> bool:
        database.execute("SELECT pg_switch_wal()")
        database.execute("CHECKPOINT")
        return (database.slot(SLOT) or {}).get("wal_status") == "lost"

    stage.servers.primary.configure(max_slot_wal_keep_size=0)
    wait_until(lost, "the slot to be invalidated")
    stage.servers.primary.configure(max_slot_wal_keep_size=-1)


@dataclass(frozen=True)
class Drill:
    """A fault and the servers that it needs."""

    inject: Callable[[Stage, int], None]
    needs: Needs = Needs()  # noqa: RUF009 (it is frozen)
    forks: bool = False  # The database itself loses commits that the relay has sent.


DRILLS = {
    "relay-kill": Drill(relay_kill),
    "relay-freeze": Drill(relay_freeze),
    "broker-kill": Drill(broker_kill, Needs(brokers=3)),
    "broker-outage": Drill(broker_outage),
    "postgres-crash": Drill(postgres_crash),
    "switchover": Drill(switchover, Needs(standby=True)),
    "failover": Drill(failover, Needs(standby=True)),
    "fork": Drill(fork, Needs(standby=True), forks=True),
    "partition": Drill(partition, Needs(proxies=True)),
    "slot-loss": Drill(slot_loss),
}
