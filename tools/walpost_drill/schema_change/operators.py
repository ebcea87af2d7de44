"""The person on call: starts and stops the relay, waits for it, and applies the cures."""

import abc
import contextlib
import re
import threading
import time
from collections import Counter
from collections.abc import Iterator

import psycopg

from walpost_drill.schema_change.application import Application
from walpost_drill.schema_change.ledger import Change, Duty, Lineage
from walpost_drill.schema_change.relays import ASKS_THE_OWNER, Connector, Debezium, Halt, Walpost
from walpost_drill.schema_change.risks import Cause, Risks, tables_in
from walpost_drill.schema_change.scenario import ROUTER_KEY, Scenario
from walpost_drill.schema_change.topic import Topic
from walpost_lab import LabError

_KEY_COLUMNS = "message.key.columns"
_CURES_WITHOUT_PROGRESS = 8
_CURED_WITHOUT_A_RESTART = (Cause.RENAMED, Cause.PARTITION, Cause.DETACHED, Cause.TOPIC)
# Seconds. Only a relay that is at fault makes the drill wait for any of them to the end.
_PATIENCE = 90
_FOR_A_SNAPSHOT = 20
_FOR_THE_READER = 2
_TO_LEAVE_A_HOLD = 15
_FOR_A_FROZEN_LOCK = 0.5


class Operator(abc.ABC):
    def __init__(
        self, relay: Connector, app: Application, topic: Topic, scenario: Scenario
    ) -> None:
        self.risks = Risks()
        self.lineages: dict[str, Lineage] = {}  # Of all captured tables and partitions, by name.
        self.written_after_detach: set[str] = set()
        self.stops: Counter[str] = Counter()  # By cause.
        self.failings: list[str] = []
        self.away: str | None = "stop"  # Or "kill" or "freeze". None while the relay runs.
        self._relay, self._app, self._topic, self._scenario = relay, app, topic, scenario
        self._idle_cures = 0
        self._arrived_at_last_cure = 0
        app.guard = self._thaw_if_blocked

    def send_away(self, how: str) -> None:
        self._app.note(f"relay: {how}")
        self.away = how
        {"stop": self._relay.stop, "kill": self._relay.kill, "freeze": self._relay.freeze}[how]()

    def bring_back(self) -> None:
        if self.away:
            self._app.note("relay: runs again")
        if self.away == "freeze":
            self._relay.thaw()
        elif self.away:
            self._relay.start()
        self.away = None

    def attend(self) -> bool:
        """Cures the relay if it has halted. Raises LabError if no cure works."""
        if self.away or not (halt := self._relay.halt()):
            return False
        self._app.note(f"relay halted: {halt.words}")
        self._topic.read_to_end()
        progress = len(self._topic.arrived) > self._arrived_at_last_cure
        self._idle_cures = 0 if progress else self._idle_cures + 1
        self._arrived_at_last_cure = len(self._topic.arrived)
        if self._idle_cures >= _CURES_WITHOUT_PROGRESS:
            raise LabError(f"no cure works: {halt.words}")
        self._cure(halt)
        return True

    def catch_up(self, beacon: int, lsn: int) -> None:
        """Waits until the change `beacon` and all that is due before it arrive, or never will.

        The beacon's commit is before `lsn`.
        """
        self.bring_back()
        in_tables = self._app.stamps_in_tables()
        deadline = time.monotonic() + _PATIENCE
        while not self._has_caught_up(beacon, lsn, in_tables):
            self._topic.poll()
            if self.attend():
                deadline = time.monotonic() + _PATIENCE
            elif time.monotonic() > deadline:
                raise LabError(f"the relay neither caught up nor halted in {_PATIENCE} s")
        self._app.ledger.settle(in_tables, polled=self._scenario.polls)
        self.risks.clear()
        if self._topic.too_small:
            self._topic.limit_size(too_small=False)
        self._update_config()

    @abc.abstractmethod
    def _has_caught_up(self, beacon: int, lsn: int, in_tables: set[int]) -> bool: ...

    @abc.abstractmethod
    def _cure(self, halt: Halt) -> None: ...

    @abc.abstractmethod
    def _update_config(self) -> None:
        """Does what was put off until the relay had caught up."""

    def _restart(self, changes: dict[str, str] | None = None) -> None:
        self._app.note(f"relay: restarted with {changes or 'the same config'}")
        self._relay.stop()
        self._relay.config = {k: v for k, v in (self._relay.config | (changes or {})).items() if v}
        self._relay.start()

    def _pending(self) -> Iterator[Change]:
        return self._app.ledger.unsettled(self._topic.arrived)

    def _follow_router_column(self, words: str) -> None:
        """Names the column as the message has it, else as the oldest unsent event or the tables."""
        current = self._relay.config.get(ROUTER_KEY, "aggregateid")
        streamed = [change.router_column for change in self._pending() if change.duty is Duty.MUST]
        listed = re.findall(r"\baggregate(?:id|_key_\d+)", words)
        names = [*listed, *streamed, self._app.router_column]
        self._restart({ROUTER_KEY: next((name for name in names if name != current), current)})

    @contextlib.contextmanager
    def _thaw_if_blocked(self) -> Iterator[None]:
        """A relay that was frozen in a snapshot or a poll has locks that a statement may need."""
        if self.away != "freeze":
            yield
            return
        timer = threading.Timer(_FOR_A_FROZEN_LOCK, self._relay.thaw)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()


class WalpostOperator(Operator):
    """Does what walpost says. A halt is a failing unless a step that is not routine explains it."""

    def __init__(self, relay: Walpost, app: Application, topic: Topic, scenario: Scenario) -> None:
        super().__init__(relay, app, topic, scenario)
        self._walpost = relay
        self._missing_since: float | None = None
        self._chosen_keys: dict[Lineage, tuple[str, ...]] = {}

    def _has_caught_up(self, beacon: int, lsn: int, in_tables: set[int]) -> bool:
        if beacon not in self._topic.arrived or not self._has_acknowledged(lsn):
            self._missing_since = None
            return False
        if not self._app.ledger.awaited(in_tables) <= self._topic.arrived:
            # The stream vouches for all before the beacon, but a snapshot or a poll may be slower.
            slow = self._app.ledger.snapshot_running or self._scenario.polls
            self._missing_since = self._missing_since or time.monotonic()
            waited = time.monotonic() - self._missing_since
            if waited < (_FOR_A_SNAPSHOT if slow else _FOR_THE_READER):
                return False
        self._missing_since = None
        return self._walpost.state() in ("streaming", "polling")

    def _has_acknowledged(self, lsn: int) -> bool:
        return self._scenario.polls or self._confirmed_lsn() >= lsn

    def _confirmed_lsn(self) -> int:
        rows = self._app.query("""SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots
                                  WHERE slot_name = current_database()""")
        return int(rows[0][0] or 0) if rows else 0

    def _cure(self, halt: Halt) -> None:
        words = halt.words
        cause = self._cause(halt, words)
        # A topic that has just been made or fixed takes a moment to be seen.
        passing = halt.running and cause in (Cause.TOPIC, Cause.OTHER)
        if passing and not self._is_explained(cause, words) and self._leaves(halt):
            return
        self.stops[cause.value] += 1
        if not self._is_explained(cause, words):
            self.failings.append(
                f"halted though all steps that could cause it were routine: {words}"
            )
        self._check_that_nothing_was_passed(words)
        if cause is Cause.GAP:
            self._recover()
        elif cause in (Cause.RENAMED, Cause.PARTITION):
            self._decide(words, cause)
        elif cause is Cause.DETACHED:
            self._grant(words)
        elif cause is Cause.KEY:
            self._choose_key(words)
        elif cause is Cause.ROUTER:
            self._follow_router_column(words)
        elif cause is Cause.TOPIC:
            self._topic.limit_size(too_small=False)
        else:
            self._restart()
        if cause in _CURED_WITHOUT_A_RESTART:
            if not halt.running:
                self._restart()
            elif not self._leaves(halt):
                raise LabError(f"the cure did not work: {words}")

    def _cause(self, halt: Halt, words: str) -> Cause:
        if halt.gap:
            return Cause.GAP if "walpost recover" in words else Cause.OTHER
        if _undecided_table(words):
            return Cause.RENAMED if "was renamed" in words else Cause.PARTITION
        phrases = {
            _KEY_COLUMNS: Cause.KEY,
            ASKS_THE_OWNER: Cause.DETACHED,
            ROUTER_KEY: Cause.ROUTER,
            "max.message.bytes": Cause.TOPIC,
        }
        return next((cause for phrase, cause in phrases.items() if phrase in words), Cause.OTHER)

    def _is_explained(self, cause: Cause, words: str) -> bool:
        about = _undecided_table(words) if cause is Cause.PARTITION else None
        return self.risks.explain(cause, about or words)

    def _leaves(self, halt: Halt) -> bool:
        """Whether the relay goes on by itself from this hold."""
        deadline = time.monotonic() + _TO_LEAVE_A_HOLD
        while self._relay.halt() == halt:
            if time.monotonic() > deadline:
                return False
            self._topic.poll()
        return True

    def _check_that_nothing_was_passed(self, words: str) -> None:
        if self._scenario.polls or self._app.ledger.snapshot_running:
            return
        confirmed = self._confirmed_lsn()
        self._topic.read_to_end()
        if passed := [change.stamp for change in self._pending() if change.end_lsn <= confirmed]:
            self.failings.append(f"halted only after it had passed the changes {passed}: {words}")

    def _recover(self) -> None:
        self._app.note("walpost recover --snapshot")
        self._app.ledger.note_gap()
        self._walpost.command("recover", ["--snapshot"])
        self._walpost.start()

    def _decide(self, words: str, cause: Cause) -> None:
        table = _undecided_table(words) or ""
        choice = ["--leave-out"]
        # A question about a renamed parent names the partition that the change is in.
        detached = cause is Cause.PARTITION and table in self.written_after_detach
        if (lineage := self.lineages.get(table)) and not detached:
            offered = set(re.findall(r"--send-as '?([\w.]+)", words))
            names = [name for name in lineage.captured_names if name in offered]
            choice = ["--send-as", (names or lineage.captured_names)[-1]]
        self._app.note(f"walpost decide --table {table} {' '.join(choice)}")
        self._walpost.command("decide", ["--table", table, *choice])

    def _grant(self, words: str) -> None:
        # A later step may have dropped the table, which is the other cure that it names.
        with contextlib.suppress(psycopg.errors.UndefinedTable):
            self._app.administer(words.partition(ASKS_THE_OWNER)[2].partition(";")[0])

    def _choose_key(self, words: str) -> None:
        """Keys the table by columns that the WAL has for the change that is held."""
        named = {self.lineages[name] for name in tables_in(words) if name in self.lineages}
        for change in self._pending():
            if change.duty is not Duty.MUST or not change.lineage or change.lineage not in named:
                continue
            chosen = self._chosen_keys.get(change.lineage)
            wanted = change.image.key_columns
            if change.op == "d" and change.identity and not {*wanted} <= {*change.identity}:
                wanted = change.identity
            available = (
                change.identity if change.op == "d" and change.identity else change.image.row
            )
            if chosen is None or not {*chosen} <= {*available}:
                self._chosen_keys[change.lineage] = wanted
                break
        else:
            self._chosen_keys = {k: v for k, v in self._chosen_keys.items() if k not in named}
        entries = []
        for lineage, columns in self._chosen_keys.items():
            lineage.chosen_keys.add(columns)
            self.risks.add(Cause.KEY, lineage.names)
            entries += [f"{name}:{','.join(columns)}" for name in set(lineage.captured_names)]
        self._restart({_KEY_COLUMNS: ";".join(sorted(entries))})

    def _update_config(self) -> None:
        if self._chosen_keys:
            self._chosen_keys = {}
            self._restart({_KEY_COLUMNS: ""})


class DebeziumOperator(Operator):
    """Debezium names no cure, so this tries what fits, then a restart, then a new snapshot."""

    def __init__(self, relay: Debezium, app: Application, topic: Topic, scenario: Scenario) -> None:
        super().__init__(relay, app, topic, scenario)
        self._debezium = relay

    def _has_caught_up(self, beacon: int, lsn: int, in_tables: set[int]) -> bool:
        return beacon in self._topic.arrived

    def _cure(self, halt: Halt) -> None:
        if self._topic.too_small:
            self.stops[Cause.TOPIC.value] += 1
            self._topic.limit_size(too_small=False)
            self._restart()
        elif self._idle_cures >= 3:
            self.stops["a failed task that needed a new snapshot"] += 1
            self._debezium.stop()
            self._debezium.forget_position()
            self._app.ledger.note_gap()
            self._restart({ROUTER_KEY: self._app.router_column} if self._scenario.outboxes else {})
        elif Cause.ROUTER in self.risks and "aggregate" in halt.words:
            self.stops[Cause.ROUTER.value] += 1
            self._follow_router_column(halt.words)
        else:
            self.stops["a failed task"] += 1
            self._restart()

    def _update_config(self) -> None:
        """It goes by names alone, so its operator adds a renamed table's new name."""
        names = [t.name for t in self._app.tables if not self._debezium.captures(t.name)]
        for name in names:
            self.lineages[name].captured_names.append(name)
        if names:
            self.stops["a restart to list a renamed table, unasked"] += 1
            listed = self._relay.config["table.include.list"]
            self._restart({"table.include.list": ",".join([listed, *map(re.escape, names)])})


def _undecided_table(words: str) -> str | None:
    found = re.search(r"--table '?([\w.]+)", words)
    return found[1] if found else None
