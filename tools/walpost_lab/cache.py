"""Downloads that are kept between runs, outside the checkout."""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from walpost_lab.process import LabError


def cache_directory() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "walpost"


def cached(directory: Path, fill: Callable[[], object]) -> Path:
    """Returns `directory`, after `fill` has made it once. Safe if labs race or are interrupted."""
    complete = directory / ".complete"
    if not complete.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with Path(f"{directory}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not complete.exists():
                shutil.rmtree(directory, ignore_errors=True)
                fill()
                complete.touch()
    return directory


def fetch(what: str, command: list[str]) -> None:
    """Says what is being fetched, then runs the package manager, quietly unless it fails."""
    print(f"==> Fetching {what}", file=sys.stderr, flush=True)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise LabError(f"could not fetch {what}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")


def conda_prefix(name: str, *packages: str, cache: Path | None = None) -> Path:
    """A folder of the cache in which these packages of conda-forge are installed."""
    cache = cache or cache_directory()
    prefix = cache / name
    command = ["micromamba", "create", "--yes", "--quiet", "--prefix", str(prefix)]
    command += ["--root-prefix", str(cache / "micromamba"), "--channel", "conda-forge", *packages]
    return cached(prefix, lambda: fetch(f"{name} with micromamba, into {prefix}", command))
