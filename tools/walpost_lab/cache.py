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
