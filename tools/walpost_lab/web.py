"""Requests to a relay's or a Connect worker's HTTP address."""

import http.client
import json
import re
import urllib.parse
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

_SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
_LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self) -> Any:
        return json.loads(self.text) if self.text else None


def request(
    url: str, method: str = "GET", body: object = None, headers: Mapping[str, str] | None = None
) -> Reply:
    """Sends bytes as they are, and any other `body` as JSON. Every status is a reply."""
    parts = urllib.parse.urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=120)
    try:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        target = urllib.parse.urlunsplit(("", "", parts.path, parts.query, ""))
        connection.request(
            method, target, data, {"Content-Type": "application/json", **(headers or {})}
        )
        response = connection.getresponse()
        return Reply(response.status, response.headers, response.read().decode())
    finally:
        connection.close()


class Metrics:
    """One scrape."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.samples: list[tuple[str, dict[str, str], float]] = []
        for line in text.split("\n"):
            if sample := _SAMPLE.fullmatch(line):
                pairs = _LABEL.findall(sample[2] or "")
                labels = {name: json.loads(f'"{value}"', strict=False) for name, value in pairs}
                self.samples.append((sample[1], labels, float(sample[3])))

    def series(self, metric: str, **labels: str) -> list[tuple[dict[str, str], float]]:
        return [
            (own, value)
            for name, own, value in self.samples
            if name == metric and labels.items() <= own.items()
        ]

    def value(self, metric: str, **labels: str) -> float | None:
        """The sum of the series with these labels, or None if there is none."""
        values = [value for _, value in self.series(metric, **labels)]
        return sum(values) if values else None
