"""The application: writers that note what they tried to commit, and what came of it."""

import random
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Self

import psycopg
from psycopg.rows import TupleRow

from walpost_drill.checker import Outcome, Write
from walpost_lab import Database

TOPIC = "order.events"
# Written in each transaction and never published, so the database itself says what committed.
WITNESS_TABLE = "CREATE TABLE witness (transaction bigint PRIMARY KEY)"

_WRITERS = 3
_KEYS_PER_WRITER = 8
_MEAN_PAUSE_SECONDS = 0.03
_SIZES, _SIZE_WEIGHTS = (1, 2, 5, 20, 300), (60, 20, 14, 5, 1)
_ROLLBACK_SHARE = 0.1
_DELETE_SHARE = 0.2
_TRAILER = "; BEGIN; SELECT pg_current_xact_id(); COMMIT"
_COPY = "COPY outbox (id, aggregatetype, aggregateid, type, payload) FROM STDIN"
# Each event has a transaction of its own, and takes about 1 KiB of WAL.
_BACKLOG_EVENTS_PER_MIB = 1024
_BACKLOG = """
DO $$ BEGIN FOR n IN {first}..{last} LOOP
  INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
  VALUES ((lpad(n::text, 8, '0') || '-0000-0000-0000-000000000000')::uuid, 'order',
          'backlog-' || n % {keys}, 'OrderPlaced',
          jsonb_build_object('transaction', n, 'padding', repeat('x', 700)));
  INSERT INTO witness VALUES (n);
  COMMIT;
END LOOP; END $$"""


def transaction_of(event_id: str) -> int:
    """The number of the transaction that wrote an event."""
    return int(event_id.partition("-")[0])


class Load:
    """Writes from `with` until `stop`, and rides out a database that is down.

    Each key has one writer, which commits in turn: so `writes` has each key in commit order.
    With `trailing`, more WAL follows each commit at once, so that a relay is nearly always behind.
    """

    def __init__(
        self, primary: Callable[[], Database], seed: int, *, trailing: bool = False
    ) -> None:
        self._trailing = trailing
        self.writes: list[Write] = []
        self.next_transaction = 0
        self._primary = primary
        self._seed = seed
        self._open: set[int] = set()
        self._lock = threading.Lock()
        self._stopping = threading.Event()
        self._pool = ThreadPoolExecutor(_WRITERS)

    def __enter__(self) -> Self:
        self._writers = [self._pool.submit(self._write, n) for n in range(_WRITERS)]
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Lets open transactions end, and raises what any writer raised."""
        self._stopping.set()
        self._pool.shutdown()
        for writer in self._writers:
            writer.result()

    def oldest_open_transaction(self) -> int:
        """Every transaction with a lower number has ended."""
        with self._lock:
            return min(self._open, default=self.next_transaction)

    def write_every_key(self) -> list[Write]:
        """Commits one last event for each key. Call it after `stop`."""
        keys = [key for writer in range(_WRITERS) for key in _keys(writer)]
        with self._primary().connect(autocommit=False) as connection:
            return self._transact(connection, keys, delete=False, roll_back=False)

    def write_backlog(self, size_mib: int) -> None:
        """Has the server commit about that much WAL, far faster than the writers can."""
        with self._lock:
            first = self.next_transaction
            self.next_transaction += size_mib * _BACKLOG_EVENTS_PER_MIB
            numbers = range(first, self.next_transaction)
            self._open.add(first)
            writes = [Write(_event_id(n, 0), f"backlog-{n % _KEYS_PER_WRITER}", n) for n in numbers]
            self.writes += writes
        try:
            sql = _BACKLOG.format(first=first, last=numbers[-1], keys=_KEYS_PER_WRITER)
            self._primary().execute(sql)
            _note(writes, Outcome.COMMITTED)
        finally:
            with self._lock:
                self._open.remove(first)

    def _write(self, writer: int) -> None:
        rng = random.Random(f"{self._seed}/{writer}")
        while not self._stopping.wait(_MEAN_PAUSE_SECONDS):
            try:
                with self._primary().connect(autocommit=False) as connection:
                    while not self._stopping.wait(rng.expovariate(1 / _MEAN_PAUSE_SECONDS)):
                        (size,) = rng.choices(_SIZES, _SIZE_WEIGHTS)
                        self._transact(
                            connection,
                            rng.choices(_keys(writer), k=size),
                            delete=rng.random() < _DELETE_SHARE,
                            roll_back=rng.random() < _ROLLBACK_SHARE,
                        )
            except psycopg.OperationalError:
                continue  # The drill has taken the server down.

    def _transact(
        self,
        connection: psycopg.Connection[TupleRow],
        keys: Sequence[str],
        *,
        delete: bool,
        roll_back: bool,
    ) -> list[Write]:
        with self._lock:
            number = self.next_transaction
            self.next_transaction += 1
            self._open.add(number)
            writes = [
                Write(_event_id(number, n), key, number, Outcome.ROLLED_BACK, delete)
                for n, key in enumerate(keys)
            ]
            self.writes += writes
        try:
            _insert(connection, writes)
            if roll_back:
                connection.rollback()
            else:
                _note(writes, Outcome.UNKNOWN)
                connection.execute("COMMIT" + (_TRAILER if self._trailing else ""))
                _note(writes, Outcome.COMMITTED)
        finally:
            with self._lock:
                self._open.remove(number)
        return writes


def _event_id(transaction: int, index: int) -> str:
    return f"{transaction:08}-0000-0000-0000-{index:012}"


def _keys(writer: int) -> list[str]:
    return [f"order-{writer}-{n}" for n in range(_KEYS_PER_WRITER)]


def _note(writes: Sequence[Write], outcome: Outcome) -> None:
    for write in writes:
        write.outcome = outcome


def _insert(connection: psycopg.Connection[TupleRow], writes: Sequence[Write]) -> None:
    # Rows that COPY writes share an LSN, which trips a relay that resumes by LSN alone.
    with connection.cursor().copy(_COPY) as copy:
        for write in writes:
            payload = f'{{"transaction": {write.transaction}}}'
            copy.write_row((write.event_id, "order", write.key, "OrderPlaced", payload))
    connection.execute("INSERT INTO witness VALUES (%s)", [writes[0].transaction])
    if deleted := [write.event_id for write in writes if write.deleted]:
        connection.execute("DELETE FROM outbox WHERE id = ANY(%s::uuid[])", [deleted])
