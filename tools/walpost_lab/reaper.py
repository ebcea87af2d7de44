"""Cleans up after a lab process, even one that was killed outright.

The lab tells a small child process what it starts and what it has ended. When the pipe between
them closes, the child ends what is left.
"""

import contextlib
import functools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

_GRACE_SECONDS = 5


def watch_group(leader: int, last_signal: signal.Signals) -> None:
    """Has `last_signal` sent to the process group if this process ends first."""
    _tell("group", leader, int(last_signal))


def forget_group(leader: int) -> None:
    _tell("ended", leader, 0)


def watch_directory(directory: Path) -> None:
    """Has the directory removed once this process has ended."""
    _tell("directory", str(directory), 0)


def _tell(kind: str, subject: int | str, number: int) -> None:
    os.write(_pipe(), json.dumps([kind, subject, number]).encode() + b"\n")


@functools.cache
def _pipe() -> int:
    read_end, write_end = os.pipe()
    # The shell exits at once, which leaves the reaper outside this process's tree and session.
    subprocess.run(
        ["sh", "-c", 'exec 3<&0; "$0" -I "$1" <&3 &', sys.executable, __file__],
        stdin=read_end,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        check=True,
    )
    os.close(read_end)
    return write_end


def _signal_group(leader: int, number: int) -> bool:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, number)
        return True
    return False


def _reap() -> None:
    groups: dict[int, int] = {}
    directories = []
    for line in sys.stdin:
        kind, subject, number = json.loads(line)
        if kind == "group":
            groups[subject] = number
        elif kind == "ended":
            groups.pop(subject, None)
        else:
            directories.append(subject)

    for leader, number in groups.items():
        _signal_group(leader, number)
        _signal_group(leader, signal.SIGCONT)
    deadline = time.monotonic() + _GRACE_SECONDS
    alive = list(groups)
    while alive and time.monotonic() < deadline:
        time.sleep(0.05)
        alive = [leader for leader in alive if _signal_group(leader, 0)]
    for leader in alive:
        _signal_group(leader, signal.SIGKILL)
    for directory in directories:
        shutil.rmtree(directory, ignore_errors=True)


if __name__ == "__main__":
    _reap()
