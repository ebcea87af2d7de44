"""Child processes and scratch folders that never outlive the lab."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

from walpost_lab import reaper
from walpost_lab.waiting import wait_until

T = TypeVar("T")


class LabError(Exception):
    """A server or a tool did not do what the lab asked of it."""


class Process:
    """A child in its own process group, with its output appended to a log file."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log_path: Path,
        *,
        env: Mapping[str, str] | None = None,
        user: pwd.struct_passwd | None = None,
        last_signal: signal.Signals = signal.SIGKILL,
    ) -> None:
        """Starts `command`. `last_signal` is what ends it at once, along with its children."""
        self.name = Path(command[0]).name
        self.log_path = log_path
        self._last_signal = last_signal
        self._peak_rss_bytes = 0
        with log_path.open("ab") as log:
            self._log_start = log.tell()
            self._child = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=log_path.parent if user else None,
                env={**os.environ, **(env or {})},
                user=user.pw_uid if user else None,
                group=user.pw_gid if user else None,
                extra_groups=[] if user else None,
                start_new_session=True,
            )
        self.pid = self._child.pid
        reaper.watch_group(self.pid, last_signal)

    @property
    def log(self) -> str:
        """What this run has written so far."""
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    @property
    def exit_code(self) -> int | None:
        """None while it runs; minus the signal's number if a signal ended it."""
        if self._child.returncode is None and self._child.poll() is not None:
            reaper.forget_group(self.pid)
        return self._child.returncode

    @property
    def running(self) -> bool:
        return self.exit_code is None

    @property
    def peak_rss_bytes(self) -> int:
        """The most memory it has held: up to now, or else up to the last signal sent to it."""
        self._note_peak_rss()
        return self._peak_rss_bytes

    def signal(self, number: signal.Signals) -> None:
        self._note_peak_rss()
        if self.running:
            os.kill(self.pid, number)

    def freeze(self) -> None:
        self.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.signal(signal.SIGCONT)

    def wait(self, timeout: float = 60) -> int:
        """Waits for it to end, and returns its exit code."""
        wait_until(lambda: not self.running, f"{self.name} to exit", timeout)
        return self._child.returncode

    def stop(self, timeout: float = 60) -> int:
        """Sends SIGTERM, and returns the exit code."""
        self.signal(signal.SIGTERM)
        self.thaw()
        return self.wait(timeout)

    def kill(self) -> None:
        self.signal(self._last_signal)
        self.thaw()
        self.wait()

    def wait_until(self, condition: Callable[[], T | None], what: str, timeout: float = 60) -> T:
        """Like wait_until, but gives up once the process has ended, and shows its log."""

        def attempt() -> T | None:
            exit_code = self.exit_code
            value = condition()
            if not value and exit_code is not None:
                raise self._failure(f"exited with {exit_code} before {what}")
            return value

        try:
            return wait_until(attempt, what, timeout)
        except TimeoutError as error:
            raise self._failure(str(error)) from None

    def wait_for_log(self, phrase: str, count: int = 1, timeout: float = 60) -> str:
        """Waits until `count` lines of this run's log hold `phrase`, and returns the last."""

        def find() -> str | None:
            lines = [line for line in self.log.splitlines() if phrase in line]
            return lines[count - 1] if len(lines) >= count else None

        return self.wait_until(find, f"the log line {phrase!r} (number {count})", timeout)

    def check(self, timeout: float = 120) -> str:
        """Waits for a one-off command to succeed, and returns its output."""
        if exit_code := self.wait(timeout):
            raise self._failure(f"exited with {exit_code}")
        return self.log

    def _failure(self, reason: str) -> LabError:
        return LabError(f"{self.name}: {reason}. Its log ends:\n{self.log[-4000:]}")

    def _note_peak_rss(self) -> None:
        # Not getrusage: its figure starts from the size of the Python process that forked.
        if self.running:
            for line in Path(f"/proc/{self.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    self._peak_rss_bytes = int(line.split()[1]) * 1024


def scratch_directory(kind: str) -> Path:
    """Makes a folder that is removed when this process ends, if not before."""
    directory = Path(tempfile.mkdtemp(prefix=f"walpost-{kind}-"))
    reaper.watch_directory(directory)
    return directory


class Server:
    """A server with a scratch folder. `with` starts it, and afterwards removes every trace."""

    def __init__(self, kind: str) -> None:
        self.directory = scratch_directory(kind)

    def start(self) -> None:
        """Starts it, or starts it again on the same ports and data, and waits until it serves."""
        raise NotImplementedError

    def kill(self) -> None:
        """Ends it at once. Does nothing if it is not running."""
        raise NotImplementedError

    def close(self) -> None:
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
