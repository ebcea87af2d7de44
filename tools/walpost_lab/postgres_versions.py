"""Finds PostgreSQL's programs: the system's, or another major version from conda-forge."""

import os
import shutil
from pathlib import Path

from walpost_lab.cache import cache_directory, conda_prefix
from walpost_lab.process import LabError

SUPPORTED = (14, 15, 16, 17, 18)


def _system_versions() -> dict[int, Path]:
    servers = Path("/usr/lib/postgresql").glob("*/bin/postgres")
    return {int(server.parents[1].name): server.parent for server in servers}


def system_version() -> int:
    """The newest major version that the system has."""
    if not (versions := _system_versions()):
        raise LabError("no PostgreSQL in /usr/lib/postgresql: install the postgresql package")
    return max(versions)


def available(version: int) -> bool:
    return version in _system_versions() or shutil.which("micromamba") is not None


def bin_directory(version: int) -> Path:
    if system := _system_versions().get(version):
        return system
    if not available(version):
        raise LabError(f"PostgreSQL {version} is not installed: put micromamba on PATH to fetch it")
    # Root runs the server as another user, who cannot see into root's home.
    cache = Path("/var/cache/walpost") if os.geteuid() == 0 else cache_directory()
    return conda_prefix(f"postgresql-{version}", f"postgresql={version}", cache=cache) / "bin"
