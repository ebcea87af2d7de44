"""A throwaway Kafka Connect worker with Debezium's PostgreSQL connector."""

import http.client
import json
import uuid
from collections.abc import Mapping, Sequence
from typing import Any

from walpost_lab.converters import plugin
from walpost_lab.java import jars, java_command, write_properties
from walpost_lab.kafka import Kafka
from walpost_lab.ports import HOST, free_port
from walpost_lab.process import LabError, Process, Server

_PROVIDERS = {
    "file": "FileConfigProvider",
    "env": "EnvVarConfigProvider",
    "directory": "DirectoryConfigProvider",
}


class Connect(Server):
    """One worker with stock converters. `worker_file` is what `walpost run --worker` takes."""

    def __init__(
        self,
        kafka: Kafka,
        *,
        standalone: bool = False,
        exactly_once: bool = False,
        properties: Mapping[str, object] | None = None,
        converters: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        full_speed: bool = False,
        heap: str = "1g",
        log_level: str = "info",
    ) -> None:
        super().__init__("connect")
        self.port = free_port()
        self.url = f"http://{HOST}:{self.port}"
        self.properties = {
            **self._common_properties(kafka),
            **self._storage_properties(kafka, standalone),
            **({"exactly.once.source.support": "enabled"} if exactly_once else {}),
            **(properties or {}),
        }
        for name in converters:
            (self.directory / "plugins" / name).symlink_to(plugin(name))
        self.worker_file = write_properties(self.directory / "worker.properties", self.properties)
        mode = "Standalone" if standalone else "Distributed"
        main_class = f"org.apache.kafka.connect.cli.Connect{mode}"
        self._command = java_command(
            main_class, full_speed=full_speed, heap=heap, log_level=log_level
        )
        self._env = env
        self._process: Process | None = None

    @property
    def process(self) -> Process:
        assert self._process, "not started"
        return self._process

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    def start(self) -> None:
        if not self.running:
            command = [*self._command, str(self.worker_file)]
            self._process = Process(command, self.directory / "connect.log", env=self._env)
        self.process.wait_until(self._healthy, "Kafka Connect to start", 300)

    def stop(self) -> None:
        self.process.stop(120)

    def kill(self) -> None:
        if self.running:
            self.process.kill()

    def rest(self, method: str, path: str, body: object = None) -> Any:
        """Calls the REST API, and returns its JSON answer. Raises LabError if it refuses."""

        def settled() -> tuple[int, bytes] | None:
            answer = self._request(method, path, body)
            return None if answer[0] == http.HTTPStatus.CONFLICT else answer  # A rebalance.

        status, text = self.process.wait_until(settled, f"an answer to {method} {path}")
        if status >= http.HTTPStatus.BAD_REQUEST:
            raise LabError(f"{method} {path} gave {status}: {text.decode()}")
        return json.loads(text) if text else None

    def register(self, name: str, config: Mapping[str, object], *, wait: bool = True) -> None:
        """Creates or updates a connector. With `wait`, returns once its task is running."""
        self.rest("PUT", f"/connectors/{name}/config", dict(config))
        if wait:
            self.process.wait_until(lambda: self.task_running(name), f"{name} to run", 120)

    def task_status(self, name: str) -> dict[str, Any]:
        """The task's `state`, with a `trace` if it failed. Empty until there is a task."""
        status, text = self._request("GET", f"/connectors/{name}/status")
        tasks = json.loads(text)["tasks"] if status == http.HTTPStatus.OK else []
        return dict(tasks[0]) if tasks else {}

    def task_running(self, name: str) -> bool:
        """Raises LabError, with the Java trace, if the task has failed."""
        task = self.task_status(name)
        if task.get("state") == "FAILED":
            raise LabError(f"the task of {name} failed: {task.get('trace')}")
        return task.get("state") == "RUNNING"

    def stop_connector(self, name: str) -> None:
        """Stops the connector's task, which commits its offset, and keeps its config."""
        self.rest("PUT", f"/connectors/{name}/stop")
        self.process.wait_until(lambda: not self.task_status(name), f"{name} to stop")

    def resume(self, name: str) -> None:
        self.rest("PUT", f"/connectors/{name}/resume")
        self.process.wait_until(lambda: self.task_running(name), f"{name} to run", 120)

    def delete(self, name: str) -> None:
        self.rest("DELETE", f"/connectors/{name}")

    def offsets(self, name: str) -> list[dict[str, Any]]:
        return list(self.rest("GET", f"/connectors/{name}/offsets")["offsets"])

    def _healthy(self) -> bool:
        try:
            return self._request("GET", "/health")[0] == http.HTTPStatus.OK
        except OSError:
            return False

    def _request(self, method: str, path: str, body: object = None) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=120)
        try:
            text = None if body is None else json.dumps(body)
            connection.request(method, path, text, {"Content-Type": "application/json"})
            response = connection.getresponse()
            return response.status, response.read()
        finally:
            connection.close()

    def _common_properties(self, kafka: Kafka) -> dict[str, object]:
        plugins = self.directory / "plugins"
        plugins.mkdir()
        (plugins / "debezium").symlink_to(jars("debezium"))
        return {
            "bootstrap.servers": kafka.bootstrap,
            "listeners": self.url,
            "plugin.path": plugins,
            "plugin.discovery": "service_load",
            "key.converter": "org.apache.kafka.connect.json.JsonConverter",
            "value.converter": "org.apache.kafka.connect.json.JsonConverter",
            "offset.flush.interval.ms": 1000,
            "config.providers": ",".join(_PROVIDERS),
            **{
                f"config.providers.{name}.class": f"org.apache.kafka.common.config.provider.{java}"
                for name, java in _PROVIDERS.items()
            },
        }

    def _storage_properties(self, kafka: Kafka, standalone: bool) -> dict[str, object]:
        if standalone:
            return {"offset.storage.file.filename": self.directory / "offsets"}
        group = f"connect-{uuid.uuid4().hex[:8]}"
        properties: dict[str, object] = {
            "group.id": group,
            "offset.storage.partitions": 3,
            "status.storage.partitions": 1,
            # The only worker has nobody to wait for, so it takes its tasks back at once.
            "scheduled.rebalance.max.delay.ms": 0,
        }
        for store in ("config", "offset", "status"):
            properties[f"{store}.storage.topic"] = f"{group}-{store}"
            properties[f"{store}.storage.replication.factor"] = min(len(kafka.brokers), 3)
        return properties
