"""Runs `walpost shadow` in the background."""

import json
import shutil
import signal
from collections.abc import Mapping
from typing import Any, Self

from walpost_lab.process import Process, scratch_directory
from walpost_lab.relay import walpost_binary


class Shadow(Process):
    """Started at once. Leaving its `with` block kills it."""

    def __init__(self, config: Mapping[str, object], bootstrap: str, *arguments: str) -> None:
        self._directory = scratch_directory("shadow")
        connector = self._directory / "connector.json"
        connector.write_text(json.dumps(dict(config)))
        brokers = f"--bootstrap-servers={bootstrap}"
        super().__init__(
            [walpost_binary(), "shadow", connector, brokers, *arguments],
            self._directory / "shadow.log",
        )

    def wait_until_comparing(self) -> None:
        """Every change that commits from now on is compared, until its time is up."""
        self.wait_for_log("comparing the changes", timeout=180)

    def report(self, timeout: float = 180) -> dict[str, Any]:
        """Waits for its end. It must have been given --json."""
        exit_code = self.wait(timeout)
        last_line = self.log.rstrip("\n").rpartition("\n")[2]
        assert last_line.startswith("{"), self.log
        report: dict[str, Any] = json.loads(last_line)
        assert exit_code == (0 if report["ok"] else 1), self.log
        return report

    def interrupt(self) -> dict[str, Any]:
        """The report after Ctrl-C."""
        self.signal(signal.SIGINT)
        return self.report()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        shutil.rmtree(self._directory, ignore_errors=True)
