"""The relays, behind what an operator does to one connector among many on shared servers."""

import abc
import contextlib
import re
import signal
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from walpost_drill.relays import EXIT_TO_PROTECT_DATA
from walpost_drill.schema_change.scenario import Scenario
from walpost_lab import Connect, Database, Kafka, LabError, Proxy, Relay, acls, run_walpost
from walpost_lab.waiting import wait_until

ASKS_THE_OWNER = "owner must run: "


@dataclass(frozen=True)
class Halt:
    """A relay does nothing more until a person acts."""

    words: str
    running: bool = False  # It holds, and tries again by itself.
    gap: bool = False


class Connector(abc.ABC):
    """Changes to `config` apply at the next `start`."""

    config: dict[str, str]

    @abc.abstractmethod
    def start(self) -> None: ...

    @abc.abstractmethod
    def stop(self) -> None: ...

    @abc.abstractmethod
    def kill(self) -> None: ...

    @abc.abstractmethod
    def freeze(self) -> None:
        """Makes it lag."""

    @abc.abstractmethod
    def thaw(self) -> None: ...

    @abc.abstractmethod
    def halt(self) -> Halt | None:
        """None while it works, or is still trying to."""

    @property
    @abc.abstractmethod
    def log(self) -> str: ...


class Walpost(Connector):
    def __init__(self, config: dict[str, str], kafka: Kafka, stack: contextlib.ExitStack) -> None:
        self.config = config | acls.login()
        self._bootstrap = kafka.address("LOGIN")
        self._stack = stack
        self._runs: list[Relay] = []
        self._commands: list[str] = []
        kafka.allow_connector(config["topic.prefix"])

    def start(self) -> None:
        self._runs.append(self._stack.enter_context(Relay(self.config, self._bootstrap)))

    def stop(self) -> None:
        relay = self._runs[-1]
        # It may be stopping at a gap or a refusal just now, or be too young to handle signals.
        if (code := relay.stop()) not in (0, 1, 2, EXIT_TO_PROTECT_DATA, -signal.SIGTERM):
            raise LabError(f"walpost exited with {code} on SIGTERM")

    def kill(self) -> None:
        self._runs[-1].kill()

    def freeze(self) -> None:
        self._runs[-1].freeze()

    def thaw(self) -> None:
        self._runs[-1].thaw()

    def halt(self) -> Halt | None:
        relay = self._runs[-1]
        if (code := relay.exit_code) is not None:
            words = relay.log.splitlines()[-1:]
            return Halt(f"exit {code}: {''.join(words)}", gap=code == EXIT_TO_PROTECT_DATA)
        log = relay.log
        health = self._health() if "held at event" in log or ASKS_THE_OWNER in log else {}
        problem = health.get("problem") or ""
        if health.get("state") == "held" or ASKS_THE_OWNER in problem:
            return Halt(problem, running=True)
        return None

    def state(self) -> str:
        return str(self._health().get("state"))

    def command(self, command: str, arguments: Sequence[str]) -> None:
        done = run_walpost(command, self.config, self._bootstrap, arguments=arguments)
        said = f"$ walpost {command} {' '.join(arguments)}\n{done.stdout}{done.stderr}"
        self._commands.append(said)
        if done.returncode:
            raise LabError(f"the cure failed with exit code {done.returncode}: {said}")

    @property
    def log(self) -> str:
        return "".join([*self._commands, *(f"==> {run.pid}\n{run.log}" for run in self._runs)])

    def _health(self) -> dict[str, Any]:
        relay = self._runs[-1]
        with contextlib.suppress(OSError, IndexError):
            if "listening on" in relay.log:
                return dict(relay.http("GET", "/readyz").json["connectors"][0])
        return {}


class Debezium(Connector):
    """At least once in every scenario, on a worker that all seeds share."""

    def __init__(
        self,
        config: dict[str, str],
        scenario: Scenario,
        database: Database,
        connect: Connect,
        stack: contextlib.ExitStack,
    ) -> None:
        self._name, self._database, self._connect = config["name"], database, connect
        # The worker cannot be frozen or killed for one seed, so its connection is instead.
        self._proxy = stack.enter_context(Proxy(database.port))
        self._registered: dict[str, str] = {}
        self._traces: list[str] = []
        self.config = {key: value for key, value in config.items() if "exactly" not in key} | {
            "database.port": str(self._proxy.port),
            "database.sslmode": "disable",
            # Its default pauses would make up most of a seed's time.
            "poll.interval.ms": "50",
            "executor.shutdown.timeout.ms": "500",
            "slot.retry.delay.ms": "200",
            "slot.max.retries": "100",
            # No server fails here, so it would only retry for ever what needs a person.
            "errors.max.retries": "0",
        }
        if not scenario.via_root:
            # It takes a partition for a table of its own, so its users list the partitions too.
            self.config["table.include.list"] += r",app\.part_\d+"
        stack.callback(self._remove)

    def captures(self, table: str) -> bool:
        return any(re.fullmatch(p, table) for p in self.config["table.include.list"].split(","))

    def start(self) -> None:
        if self.config != self._registered:
            self._request("PUT", "/config", self.config)
            self._registered = dict(self.config)
        self._request("PUT", "/resume")
        wait_until(lambda: self._connect.task_status(self._name), "the task")

    def stop(self) -> None:
        self._connect.stop_connector(self._name)
        # A task that was stopped while it started can leave a thread behind, which has the slot.
        self._proxy.cut()

    def kill(self) -> None:
        self._proxy.cut()
        self.stop()

    def freeze(self) -> None:
        self._proxy.ration(0)

    def thaw(self) -> None:
        self._proxy.heal()

    def halt(self) -> Halt | None:
        task = self._connect.task_status(self._name)
        if task.get("state") != "FAILED":
            return None
        self._traces.append(trace := task["trace"])
        return Halt(" ".join(line for line in trace.splitlines() if not line.startswith("\t")))

    def forget_position(self) -> None:
        """While it is stopped. The next start makes a new slot, and a snapshot."""
        self._request("DELETE", "/offsets")
        wait_until(lambda: not (self._database.slot(self._name) or {}).get("active"), "the slot")
        if self._database.slot(self._name):
            self._database.execute("SELECT pg_drop_replication_slot(%s)", [self._name])

    @property
    def log(self) -> str:
        return "\n".join(self._traces)

    def _remove(self) -> None:
        self.thaw()
        if self._registered:
            self._request("DELETE", "")

    def _request(self, method: str, path: str, body: object = None) -> None:
        self._connect.rest(method, f"/connectors/{self._name}{path}", body)
