"""What a fault works with: the servers, the relay, the load, and a record of what happened."""

import contextlib
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from walpost_drill.aim import Phase, freeze_in
from walpost_drill.load import Load
from walpost_drill.observer import Observer
from walpost_drill.relays import Choice, DrilledRelay, Halt
from walpost_drill.servers import SLOT, Servers
from walpost_lab import LabError, wait_until

# Longer than the clients' own timeouts for a dead connection.
PATIENCE_SECONDS = 90
_HALT_CHECK_SECONDS = 0.25
_SMALL_BACKLOG_SECONDS = 0.3


@dataclass
class Stage:
    """One drill in progress."""

    servers: Servers
    relay: DrilledRelay
    load: Load
    observer: Observer
    rng: random.Random
    backlog_mib: int = 0  # With 0, a backlog is what the writers commit in a moment.
    recoveries: list[float] = field(default_factory=list)  # In seconds.
    failings: list[str] = field(default_factory=list)  # Broken promises that no count shows.
    gaps: list[range] = field(default_factory=list)  # Transactions that only a snapshot can send.
    overlaps: set[int] = field(default_factory=set)  # Those that a new slot may have as well.
    stops: int = 0  # Times that the relay rightly stopped and named the cause.
    target: Phase | None = None  # Where in a bulk pass the next fault is to land.
    landed: Counter[str] = field(default_factory=Counter)  # Faults by where they did.

    def aim(self) -> None:
        """With a target, leaves the relay frozen there."""
        if self.target:
            hit = freeze_in(
                self.target, self.relay.process, self.servers.database, self.build_backlog
            )
            self.landed[self.target.value if hit else "elsewhere"] += 1

    def build_backlog(self) -> None:
        """For a relay that is frozen."""
        if self.backlog_mib:
            self.load.write_backlog(self.backlog_mib)
        else:
            time.sleep(_SMALL_BACKLOG_SECONDS)

    @contextlib.contextmanager
    def aimed(self) -> Iterator[None]:
        """The block's fault finds the relay at the target, from where it then goes on."""
        self.aim()
        try:
            yield
        finally:
            self.relay.process.thaw()

    def linger(self, shortest_seconds: float, longest_seconds: float) -> None:
        """Lets the load run, for as long as the seed says."""
        time.sleep(self.rng.uniform(shortest_seconds, longest_seconds))

    def await_delivery(self) -> float:
        """Waits until an event that is written from now on has arrived, and returns when it did."""
        transaction = self.load.next_transaction
        self.await_relay(lambda: self.observer.arrival_of(transaction) is not None)
        return self.observer.arrival_of(transaction) or 0

    def await_acknowledgement(self) -> None:
        """Waits until the slot has passed all that is in the WAL now."""
        lsn = self.servers.database.current_lsn()
        self.await_relay(lambda: self.servers.database.confirmed_lsn(SLOT) > lsn)

    def await_relay(self, done: Callable[[], bool]) -> None:
        """Restarts a relay that fails or hangs, once, as an operator would. That is a failing."""
        if (halt := self._watch(done)) is None:
            return
        self.failings.append(f"needed a restart: {halt.last_words}")
        self.relay.process.kill()
        self.relay.start()
        if halt := self._watch(done):
            raise LabError(f"the relay does not deliver, even after a restart: {halt.last_words}")

    @contextlib.contextmanager
    def recovery(self) -> Iterator[None]:
        """Times from now to the delivery of a new event. The block may start the relay."""
        back, transaction = time.monotonic(), self.load.next_transaction
        yield
        self.await_relay(lambda: self.observer.arrival_of(transaction) is not None)
        self.recoveries.append((self.observer.arrival_of(transaction) or back) - back)

    def expect_stop(self, cause: str, choice: Choice) -> None:
        """The relay must stop and name `cause`. Then it is given consent to go on."""
        transaction = self.load.next_transaction
        halt = self._watch(lambda: self.observer.arrival_of(transaction) is not None)
        if halt is None:
            self.failings.append("went on past the gap without stopping")
            return
        if cause in halt.causes:
            self.stops += 1
        else:
            self.failings.append(f"did not stop and name the {cause}: {halt.last_words}")
        with self.recovery():
            self.relay.recover(choice)

    def _watch(self, done: Callable[[], bool]) -> Halt | None:
        """None once `done`, or else why the relay will not get there."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            with contextlib.suppress(TimeoutError):
                wait_until(done, timeout=_HALT_CHECK_SECONDS)
                return None
            if halt := self.relay.halt():
                return halt
        return Halt(f"delivered nothing for {PATIENCE_SECONDS} s")
