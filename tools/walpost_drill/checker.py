"""Judges what a consumer saw against what the application wrote. It knows no relay."""

import enum
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


class Outcome(enum.Enum):
    """What became of a write, and so whether its event may or must arrive."""

    COMMITTED = "must arrive"
    ROLLED_BACK = "must not arrive"
    UNKNOWN = "may arrive: the connection broke during COMMIT"
    DESTROYED = "may arrive: it was committed, but the fault erased it from the database"


@dataclass
class Write:
    """One event that the application tried to commit."""

    event_id: str
    key: str
    transaction: int
    outcome: Outcome = Outcome.UNKNOWN
    deleted: bool = False  # In its own transaction, so only the WAL ever holds it.
    ordered: bool = True  # False for a row that a snapshot sends: those have no commit order.


@dataclass(frozen=True)
class Delivery:
    """One record that a consumer read."""

    event_id: str
    key: str


@dataclass(frozen=True)
class Verdict:
    """The ids of the events that went wrong, by kind."""

    lost: list[str]
    phantom: list[str]
    duplicated: list[str]  # Once for each repeat.
    reordered: list[str]
    destroyed: list[str]  # Never arrived, and no relay could have sent them.


def settle(writes: Iterable[Write], surviving: set[int], *, forked: bool) -> None:
    """Corrects outcomes by the transactions that the database holds in the end.

    A transaction that a failover undid must not be in Kafka, unless the drill forked the
    database on purpose after the relay had read it.
    """
    for write in writes:
        if write.outcome in (Outcome.COMMITTED, Outcome.UNKNOWN):
            if write.transaction in surviving:
                write.outcome = Outcome.COMMITTED
            else:
                write.outcome = Outcome.DESTROYED if forked else Outcome.ROLLED_BACK


def check(writes: Sequence[Write], deliveries: Sequence[Delivery]) -> Verdict:
    """Compares the two. Each key's writes are in commit order, its deliveries in log order."""
    sent = {
        Delivery(write.event_id, write.key): rank
        for rank, write in enumerate(writes)
        if write.outcome is not Outcome.ROLLED_BACK
    }
    times_seen = Counter(deliveries)  # Iterates in order of first delivery.
    reordered = []
    latest: dict[str, int] = {}
    for delivery in times_seen:
        rank = sent.get(delivery)
        if rank is None or not writes[rank].ordered:
            continue
        if rank < latest.get(delivery.key, -1):
            reordered.append(delivery.event_id)
        else:
            latest[delivery.key] = rank
    absent = [writes[rank] for event, rank in sent.items() if event not in times_seen]
    return Verdict(
        lost=[write.event_id for write in absent if write.outcome is Outcome.COMMITTED],
        phantom=[event.event_id for event in times_seen if event not in sent],
        duplicated=[event.event_id for event, n in times_seen.items() for _ in range(n - 1)],
        reordered=reordered,
        destroyed=[write.event_id for write in absent if write.outcome is Outcome.DESTROYED],
    )
