-- Read-only queries on replication slots. `walpost slots` shows the same, with trends.

-- How far behind each slot is, and how much WAL it keeps on the disk.
SELECT slot_name, active, wal_status,
       pg_size_pretty(wal.lsn - confirmed_flush_lsn) AS lag,
       pg_size_pretty(wal.lsn - restart_lsn) AS retained,
       -- Until the server gives the slot up. NULL unless max_slot_wal_keep_size is set.
       pg_size_pretty(safe_wal_size) AS headroom,
       age(catalog_xmin) AS transactions_kept_from_vacuum
FROM pg_replication_slots,
     (SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn()
                  ELSE pg_current_wal_lsn() END AS lsn) wal
ORDER BY restart_lsn;

-- Who reads each slot, and when it last answered. Other roles' details need pg_monitor.
SELECT slot_name, pid, application_name, client_addr, state, now() - reply_time AS silent_for
FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid;

-- The oldest open transactions that have written. Each keeps WAL even in a slot that is caught up.
SELECT pid, usename, application_name, state, now() - xact_start AS open_for
FROM pg_stat_activity
WHERE backend_xid IS NOT NULL
ORDER BY age(backend_xid) DESC
LIMIT 5;
