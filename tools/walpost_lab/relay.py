"""Runs the walpost binary."""

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from walpost_lab.ports import HOST
from walpost_lab.process import LabError, Process, scratch_directory
from walpost_lab.web import Metrics, Reply, request

Config = Mapping[str, object] | Path

# Any free port, so that no run takes the default one.
_LISTEN = {"WALPOST_LISTEN": f"{HOST}:0"}
_NO_RETRY = {"WALPOST_NO_RETRY": "true"}


def walpost_binary() -> Path:
    """The binary that WALPOST names, or else build/walpost."""
    default = Path(__file__).parents[2] / "build" / "walpost"
    binary = Path(os.environ.get("WALPOST") or default).absolute()
    if not binary.exists():
        raise LabError(f"{binary} does not exist: build it, or set WALPOST")
    return binary


def _connector_arguments(
    config: Config | None, bootstrap: str | None, directory: Path
) -> list[str]:
    brokers = ["--bootstrap-servers", bootstrap] if bootstrap else []
    if config is None:
        return brokers
    if not isinstance(config, Path):
        flat_json = json.dumps(dict(config), indent=2)
        config = directory / "connector.json"
        config.write_text(flat_json)
    return [str(config), *brokers]


class Relay(Process):
    """One run of `walpost run`, started at once. Leaving its `with` block kills it."""

    def __init__(
        self,
        config: Config | None,
        bootstrap: str | None = None,
        *,
        arguments: Sequence[str | Path] = (),
        env: Mapping[str, str] | None = None,
        binary: Path | None = None,
        retries: bool = False,
    ) -> None:
        """`config` is a connector file or folder, the keys to write to one, or None for a worker.

        Unless it `retries`, a relay of files ends with its connectors, and so has an exit code.
        """
        self._directory = scratch_directory("relay")
        self._final_log: str | None = None
        connector = _connector_arguments(config, bootstrap, self._directory)
        command: list[str | Path] = [binary or walpost_binary(), "run", *connector, *arguments]
        own = {**_LISTEN, "XDG_STATE_HOME": str(self._directory)}
        if config is not None and not retries:
            own |= _NO_RETRY
        super().__init__(command, self._directory / "walpost.log", env={**own, **(env or {})})

    @functools.cached_property
    def url(self) -> str:
        """Where it listens, as http://127.0.0.1:PORT."""
        (port,) = re.findall(r"http://\S+:(\d+)", self.wait_for_log("listening on"))
        return f"http://{HOST}:{port}"

    def http(self, method: str, path: str, body: object = None, **headers: str) -> Reply:
        """Header names are written with underscores, as Sec_Fetch_Site."""
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return request(self.url + path, method, body, named)

    def metrics(self) -> Metrics:
        return Metrics(self.http("GET", "/metrics").text)

    @property
    def log(self) -> str:
        """Stays readable after `close`."""
        return super().log if self._final_log is None else self._final_log

    def close(self) -> None:
        self.kill()
        self._final_log = self.log
        shutil.rmtree(self._directory, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def run_walpost(
    command: str,
    config: Config | None,
    bootstrap: str | None = None,
    *,
    arguments: Sequence[str | Path] = (),
    env: Mapping[str, str] | None = None,
    timeout: float = 120,
) -> subprocess.CompletedProcess[str]:
    """Runs a command that ends by itself, such as `check` or `recover`."""
    with tempfile.TemporaryDirectory(prefix="walpost-command-") as directory:
        connector = _connector_arguments(config, bootstrap, Path(directory))
        return subprocess.run(
            [walpost_binary(), command, *connector, *arguments],
            env={**os.environ, **_LISTEN, **_NO_RETRY, **(env or {})},
            capture_output=True,
            text=True,
            timeout=timeout,
            check=False,
        )
