"""Builds and runs images with buildah, as root. It pulls nothing: the base is made here."""

import json
import shutil
import subprocess
from pathlib import Path
from typing import Any

from walpost_lab.debian_root import DebianRoot

_BASE, _BASE_SUITE = "debian:13-slim", "trixie"


class Images:
    """Keeps images and their layers in `directory`, apart from the system's."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._buildah = ["buildah", f"--root={directory}/storage", f"--runroot={directory}/run"]
        if _BASE not in self._output("images", "--format={{.Name}}:{{.Tag}}"):
            container = self._output("from", "scratch")
            base = DebianRoot(_BASE_SUITE, directory / "base")
            self._output("add", container, str(base.path), "/")
            self._output("config", f"--env=PATH={base.env['PATH']}", container)
            self._output("commit", "--rm", container, _BASE)

    def build(self, dockerfile: Path, context: Path, tag: str, *options: str) -> None:
        files = [f"--file={dockerfile}", f"--ignorefile={dockerfile}.dockerignore"]
        flags = ["--layers", "--pull-never", "--network=host", f"--tag={tag}", *options]
        subprocess.run([*self._buildah, "build", *files, *flags, context], check=True)

    def run(self, tag: str, *words: str, volume: str) -> None:
        """Runs the image's entrypoint to its end, in a container on the host's network."""
        container = self._output("from", "--pull-never", tag)
        command = [*self._config(tag)["Entrypoint"], *words]
        try:
            self._output("run", "--network=host", f"--volume={volume}", container, "--", *command)
        finally:
            self._output("rm", container)

    def unpack(self, tag: str) -> DebianRoot:
        """A copy of its files, for a process that a test has to signal."""
        path = self._directory / tag
        shutil.rmtree(path, ignore_errors=True)
        container = self._output("from", "--pull-never", tag)
        try:
            subprocess.run(["cp", "-aT", self._output("mount", container), path], check=True)
        finally:
            self._output("rm", container)
        root, config = DebianRoot(_BASE_SUITE, path), self._config(tag)
        root.env = dict(variable.split("=", 1) for variable in config["Env"])
        root.user = config.get("User", root.user)
        root.entrypoint = config.get("Entrypoint", [])
        return root

    def _config(self, tag: str) -> dict[str, Any]:
        return dict(json.loads(self._output("inspect", "--type=image", tag))["OCIv1"]["config"])

    def _output(self, *words: str) -> str:
        return subprocess.check_output([*self._buildah, *words], text=True).strip()
