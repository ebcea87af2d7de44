"""Stops walpost at a chosen point of a bulk pass, so that a fault is known to land there."""

import enum
import time
from collections.abc import Callable

from walpost_lab import Database, Process

_ATTEMPTS = 6
_WATCH_SECONDS = 3  # With no sign of a pass.

# A new session reserves the slot too. Only the first range of a pass has to advance its copy.
_PHASE = """
SELECT CASE WHEN EXISTS (SELECT FROM pg_locks JOIN pg_stat_activity USING (pid)
                         WHERE locktype = 'advisory' AND xact_start IS NOT NULL
                           AND backend_start < xact_start - interval '0.2 s') THEN 'returning'
            WHEN bool_or(query LIKE 'COPY%' AND query NOT LIKE '%slot_advance%') THEN 'inside'
            WHEN bool_or(query LIKE '%slot_advance%') THEN 'leaving' END
FROM pg_replication_slots JOIN pg_stat_activity ON pid = active_pid WHERE temporary
"""


class Phase(enum.Enum):
    """Where a relay is in a pass, as its sessions on the server show."""

    LEAVING = "leaving"  # It has left the stream, and has only the first range.
    INSIDE = "inside"  # It has a later range.
    RETURNING = "returning"  # It has reserved the slot, to change the WAL sender.


def freeze_in(
    phase: Phase, relay: Process, database: Database, build_backlog: Callable[[], None]
) -> bool:
    """Leaves the relay frozen in `phase`, or returns False and leaves it running."""
    with database.connect() as connection, database.connect(autocommit=False) as brake:

        def present_phase() -> Phase | None:
            row = connection.execute(_PHASE).fetchone()
            return Phase(row[0]) if row and row[0] else None

        for _ in range(_ATTEMPTS):
            relay.freeze()
            build_backlog()
            if phase is not Phase.INSIDE:
                # A pass ends only once the relay has caught up, so the writers wait for that.
                brake.execute("LOCK witness IN SHARE MODE")
            relay.thaw()
            watch_until = time.monotonic() + _WATCH_SECONDS
            while time.monotonic() < watch_until:
                if (seen := present_phase()) is phase:
                    relay.freeze()
                    if present_phase() is phase:
                        return True
                    relay.thaw()
                elif seen:
                    watch_until = time.monotonic() + _WATCH_SECONDS
                time.sleep(0.002)
            brake.rollback()
    return False
