"""A throwaway Prometheus server."""

import json
import urllib.parse
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from walpost_lab.ports import HOST, free_port
from walpost_lab.process import Process, Server


class Prometheus(Server):
    """Scrapes `targets`, a host:port for each job's name, four times a second."""

    def __init__(self, targets: Mapping[str, str], rules: Path) -> None:
        super().__init__("prometheus")
        self.address = f"{HOST}:{free_port()}"
        self._process: Process | None = None
        self._config = self.directory / "prometheus.yml"
        config = {
            "global": {"scrape_interval": "250ms", "evaluation_interval": "250ms"},
            "rule_files": [str(rules)],
            "scrape_configs": [
                {"job_name": job, "static_configs": [{"targets": [address]}]}
                for job, address in targets.items()
            ],
        }
        self._config.write_text(json.dumps(config))

    def start(self) -> None:
        command = ["prometheus", f"--config.file={self._config}"]
        command += [f"--storage.tsdb.path={self.directory}/data"]
        command += [f"--web.listen-address={self.address}"]
        self._process = Process(command, self.directory / "prometheus.log")
        self._process.wait_for_log("Server is ready")

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def get(self, path: str, **parameters: str) -> Any:
        """The data of a reply from the HTTP API."""
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url) as reply:
            return json.load(reply)["data"]

    def values(self, query: str) -> list[float]:
        """What `query` gives now, one value for each series."""
        return [float(series["value"][1]) for series in self.get("query", query=query)["result"]]
