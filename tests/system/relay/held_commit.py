"""Holds a commit where it is streamed but not yet visible: waiting for a standby."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

from walpost_lab import wait_until

# Server settings under which only a commit with synchronous_commit=on waits.
ABSENT_STANDBY = {"synchronous_standby_names": "absent", "synchronous_commit": "local"}


@contextlib.contextmanager
def held_commit(database, write, *arguments):
    """Calls `write` on a thread, and lets its commit end when the block does."""
    waiting = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    pool = ThreadPoolExecutor()
    writer = pool.submit(write, *arguments)
    pool.shutdown(wait=False)  # A commit that is never found must not hang the test.
    pid = wait_until(lambda: database.value(waiting), "the commit to wait for its standby")
    try:
        yield
    finally:
        database.execute("SELECT pg_cancel_backend(%s)", [pid])
        writer.result()
