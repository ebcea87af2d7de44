"""The relays that can be drilled, behind the few things that an operator does to one."""

import abc
import contextlib
import enum
from dataclasses import dataclass
from pathlib import Path

from walpost_drill.servers import SLOT, Servers
from walpost_lab import Connect, Kafka, LabError, Process, Proxy, Relay, acls, outbox, run_walpost

EXIT_TO_PROTECT_DATA = 3
# Any lag is then a backlog, so the relay changes its transport many times a second.
ALWAYS_IN_BULK = {"walpost.bulk.backlog.bytes": "1"}
BULK_PASS = "returning to the stream"


class Choice(enum.Enum):
    """How an operator goes on after a gap."""

    SNAPSHOT = "--snapshot"
    RESUME_AT_FORK = "--resume-at-fork"


@dataclass(frozen=True)
class Halt:
    """A relay has given up, and will do nothing more until a person acts."""

    last_words: str
    causes: tuple[str, ...] = ()  # Which of "slot" and "fork" it names as its reason to stop.


class DrilledRelay(abc.ABC):
    """One connector. Its logs go to `log_path` when the `ExitStack` that it was given closes."""

    has_standby = False

    def __init__(self, servers: Servers, exactly_once: bool) -> None:
        self._servers = servers
        self._config = outbox.connector_config(servers.relay_login, SLOT) | acls.login()
        if exactly_once:
            self._config["exactly.once.support"] = "required"
        if servers.standby:
            self._config["slot.failover"] = "true"

    @property
    @abc.abstractmethod
    def process(self) -> Process:
        """The process to freeze or kill."""

    @abc.abstractmethod
    def start(self) -> None:
        """Starts it after `stop` or a kill, as a supervisor would."""

    @abc.abstractmethod
    def stop(self) -> None:
        """Stops it cleanly."""

    @abc.abstractmethod
    def halt(self) -> Halt | None:
        """None while it is still trying."""

    @abc.abstractmethod
    def recover(self, choice: Choice) -> None:
        """Gives consent to pass a gap, and starts it."""

    def replace_frozen(self) -> Process:
        """Starts a second instance, which becomes `process`. Returns the first."""
        raise NotImplementedError

    def configure(self, keys: dict[str, str]) -> None:
        """Adds to the config of the next start."""
        self._config |= keys

    def bulk_passes(self) -> int:
        """How often it has read a backlog in bulk and returned to the stream."""
        return 0

    def _through(self, proxy: Proxy) -> None:
        self._config["database.port"] = str(proxy.port)


class Walpost(DrilledRelay):
    """walpost with its default settings."""

    has_standby = True

    def __init__(
        self, servers: Servers, exactly_once: bool, stack: contextlib.ExitStack, log_path: Path
    ) -> None:
        super().__init__(servers, exactly_once)
        self._stack = stack
        self._runs: list[Relay] = []
        if servers.standby:
            self._config["database.hostname"] = (
                f"{servers.primary.address},{servers.standby.address}"
            )
        elif servers.needs.proxies:
            self._through(servers.database_proxy)
        stack.callback(
            lambda: log_path.write_text("".join(f"==> {r.pid}\n{r.log}" for r in self._runs))
        )

    @property
    def process(self) -> Process:
        return self._runs[-1]

    def start(self) -> None:
        self._runs.append(self._stack.enter_context(Relay(self._config, self._servers.bootstrap)))

    def stop(self) -> None:
        if exit_code := self.process.stop():
            raise LabError(f"walpost exited with {exit_code} on SIGTERM")

    def halt(self) -> Halt | None:
        if (exit_code := self.process.exit_code) is None:
            return None
        words = self.process.log[-2000:].rpartition("streaming from")[2]
        causes = ("slot", "fork") if exit_code == EXIT_TO_PROTECT_DATA else ()
        return Halt(f"exit {exit_code}: {words}", tuple(c for c in causes if c in words))

    def recover(self, choice: Choice) -> None:
        bootstrap = self._servers.bootstrap
        done = run_walpost("recover", self._config, bootstrap, arguments=[choice.value])
        if done.returncode:
            raise LabError(f"walpost recover {choice.value} failed: {done.stdout}{done.stderr}")
        self.start()

    def bulk_passes(self) -> int:
        return sum(run.log.count(BULK_PASS) for run in self._runs)

    def replace_frozen(self) -> Process:
        frozen = self.process
        self.start()
        # One that is frozen between two WAL senders has no slot, but keeps it reserved a while.
        phrases = ("waiting as a standby", "streaming from")
        self.process.wait_until(lambda: any(p in self.process.log for p in phrases), "a standby")
        return frozen


class Debezium(DrilledRelay):
    """Debezium with its default retry settings, on one worker that stores offsets every second."""

    def __init__(
        self, servers: Servers, exactly_once: bool, stack: contextlib.ExitStack, log_path: Path
    ) -> None:
        super().__init__(servers, exactly_once)
        # It refuses a list of hosts, so a proxy follows the primary for it, as HAProxy would.
        if servers.standby or servers.needs.proxies:
            self._through(servers.database_proxy)
        self._config["producer.override.bootstrap.servers"] = servers.bootstrap
        # In `filtered` mode it alters the publication at every start, which only its owner may.
        self._config["publication.autocreate.mode"] = "disabled"
        for resource in ("topic", "transactional id"):
            servers.kafka.allow(acls.RELAY, resource, "*", "All")
        self._connect = stack.enter_context(_worker(servers.kafka, exactly_once))
        stack.callback(lambda: log_path.write_bytes(self.process.log_path.read_bytes()))

    @property
    def process(self) -> Process:
        return self._connect.process

    def start(self) -> None:
        self._connect.start()
        if SLOT in self._connect.rest("GET", "/connectors"):
            self._connect.rest("PUT", f"/connectors/{SLOT}/resume")
        else:
            self._connect.register(SLOT, self._config, wait=False)

    def stop(self) -> None:
        self._connect.stop_connector(SLOT)

    def halt(self) -> Halt | None:
        if not self.process.running:
            return Halt(self.process.log[-2000:])
        task = self._connect.task_status(SLOT)
        if task.get("state") != "FAILED":
            return None
        # It has one message for every gap that it notices.
        gap = "no longer available" in task["trace"]
        return Halt(task["trace"].partition("\n")[0], ("slot", "fork") if gap else ())

    def recover(self, choice: Choice) -> None:
        self.stop()
        self._connect.rest("DELETE", f"/connectors/{SLOT}/offsets")
        if choice is Choice.SNAPSHOT:
            self._servers.drop_slot()
        else:
            self._config["snapshot.mode"] = "no_data"
            self._connect.register(SLOT, self._config, wait=False)
        self.start()


def _worker(kafka: Kafka, exactly_once: bool) -> Connect:
    # A standalone worker restarts soonest, but only a distributed one does exactly-once.
    return Connect(kafka, standalone=not exactly_once, exactly_once=exactly_once)


RELAYS = {"walpost": Walpost, "debezium": Debezium}
