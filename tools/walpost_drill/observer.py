"""A consumer that follows the topic during a drill, to time deliveries."""

import bisect
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Self

from walpost_drill.load import TOPIC, transaction_of
from walpost_lab import Kafka, Reader

# It must be back before any relay is, or its own recovery would be what is timed.
_EAGER = {
    "reconnect.backoff.ms": 20,
    "reconnect.backoff.max.ms": 50,
    "retry.backoff.ms": 20,
    "retry.backoff.max.ms": 100,
}


class Observer:
    """Reads committed records on its own thread, for the length of a `with` block."""

    def __init__(self, kafka: Kafka) -> None:
        self.seen: set[str] = set()
        self._reader = Reader(kafka.bootstrap, TOPIC, settings=_EAGER)
        self._newest: list[tuple[int, float]] = []  # Each new highest transaction, and when.
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(1)

    def __enter__(self) -> Self:
        self._following = self._pool.submit(self._follow)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._pool.shutdown()
        self._reader.close()
        self._following.result()

    def arrival_of(self, transaction: int) -> float | None:
        """When an event of this or a later transaction first came, by `time.monotonic`."""
        index = bisect.bisect_left(self._newest, (transaction, 0))
        return self._newest[index][1] if index < len(self._newest) else None

    def _follow(self) -> None:
        while not self._stopping.is_set():
            if ids := [record.header("id") or "0" for record in self._reader.poll(0.02)]:
                self.seen.update(ids)
                highest = max(map(transaction_of, ids))
                if not self._newest or highest > self._newest[-1][0]:
                    self._newest.append((highest, time.monotonic()))
