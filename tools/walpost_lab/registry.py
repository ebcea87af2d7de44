"""A throwaway Apicurio Registry, which also speaks Confluent's API."""

import http
import re
import tarfile
import urllib.parse
from pathlib import Path
from typing import Any

from walpost_lab import web
from walpost_lab.cache import cache_directory, cached
from walpost_lab.java import artifact
from walpost_lab.ports import HOST, free_port
from walpost_lab.process import LabError, Process, Server

_VERSION = "3.3.3"
_SHA256 = "8bc6751c76d963734224b01d5e7f84ccb3cb61c87d3bd77c36c35f10a5cbed63"
_JAVA_NEEDED = 21


class RegistryClient:
    """Reads a registry that has Apicurio's three APIs under `url`."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.confluent_url = f"{url}/apis/ccompat/v7"

    def get(self, path: str) -> web.Reply:
        reply = web.request(f"{self.url}/apis/registry/v3{path}")
        if reply.status != http.HTTPStatus.OK:
            raise LabError(f"GET {path} gave {reply.status}: {reply.text}")
        return reply

    def texts(self, kind: str, number: int) -> list[str]:
        """The schema with this "globalId" or "contentId", after those that it refers to."""
        found: list[str] = []
        references = self.get(f"/ids/{kind}s/{number}/references").json
        for reference in sorted(references, key=lambda each: each["name"]):
            path = _path(reference.get("groupId"), reference["artifactId"])
            version = self.get(f"{path}/versions/{reference['version']}").json
            found += self.texts("globalId", version["globalId"])
        return list(dict.fromkeys([*found, self.get(f"/ids/{kind}s/{number}").text]))

    def subjects(self, holding: str = "") -> dict[str, int]:
        """How many versions each has, by GROUP/NAME, of those where that holds `holding`."""
        counts = {}
        for found in self.get("/search/artifacts?limit=100000").json["artifacts"]:
            group, name = found.get("groupId") or "default", found["artifactId"]
            if holding in f"{group}/{name}":
                counts[f"{group}/{name}"] = self.get(f"{_path(group, name)}/versions").json["count"]
        return dict(sorted(counts.items()))

    def confluent(self, method: str, path: str, body: object = None) -> Any:
        reply = web.request(self.confluent_url + path, method, body)
        if reply.status != http.HTTPStatus.OK:
            raise LabError(f"{method} {path} gave {reply.status}: {reply.text}")
        return reply.json

    def require_compatibility(self, subject: str) -> None:
        """From now on a new version must be able to read the last, as is Confluent's default."""
        self.confluent("PUT", f"/config/{subject}", {"compatibility": "BACKWARD"})


class Registry(Server, RegistryClient):
    """It keeps its schemas in memory, so they end with its process."""

    def __init__(self) -> None:
        Server.__init__(self, "registry")
        self.port = free_port()
        RegistryClient.__init__(self, f"http://{HOST}:{self.port}")
        self._process: Process | None = None

    def start(self) -> None:
        settings = {
            "http.host": HOST,
            "http.port": self.port,
            "management.host": HOST,
            "management.port": free_port(),
            # Version 2 of Apicurio's client hangs on its second request over HTTP/2.
            "http.http2": "false",
            "otel.sdk.disabled": "true",
        }
        flags = [f"-Dquarkus.{key}={value}" for key, value in settings.items()]
        command = [str(_newer_java()), "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
        command += [*flags, "-jar", str(_unpacked() / "quarkus-run.jar")]
        self._process = Process(command, self.directory / "registry.log")
        self._process.wait_until(self._serves, "the registry to start", 300)

    def kill(self) -> None:
        if self._process and self._process.running:
            self._process.kill()

    def _serves(self) -> bool:
        try:
            return self.get("/search/artifacts") is not None
        except (OSError, LabError):
            return False


def _path(group: str | None, name: str) -> str:
    group, name = (urllib.parse.quote(part, safe="") for part in (group or "default", name))
    return f"/groups/{group}/artifacts/{name}"


def _unpacked() -> Path:
    directory = cache_directory() / f"apicurio-registry-{_VERSION}"

    def fill() -> None:
        coordinates = f"io.apicurio:apicurio-registry-app:{_VERSION}:tar.gz:all"
        with tarfile.open(artifact(coordinates, _SHA256)) as archive:
            archive.extractall(directory)

    return cached(directory, fill)


def _newer_java() -> Path:
    for release in sorted(Path("/usr/lib/jvm").glob("*/release")):
        version = re.search(r'JAVA_VERSION="(\d+)', release.read_text())
        if version and int(version[1]) >= _JAVA_NEEDED:
            return release.parent / "bin/java"
    raise LabError(f"Apicurio Registry needs Java {_JAVA_NEEDED} or later, under /usr/lib/jvm")
