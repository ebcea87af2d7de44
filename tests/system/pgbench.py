"""pgbench's tables under its own load, and what change events make of them."""

from collections.abc import Iterable
from pathlib import Path

from walpost_lab import Database, Kafka, Postgres, Process, Record, wait_until

KEYS = {"accounts": "aid", "branches": "bid", "history": "hid", "tellers": "tid"}
# Deletes, and changes of key, which pgbench's own script lacks.
CHURN = r"""
\set aid random(1, :accounts)
DELETE FROM pgbench_accounts WHERE aid = :aid;
UPDATE pgbench_accounts SET aid = -aid WHERE aid = :aid + 1;
"""


def initialize(postgres: Postgres, database: Database, folder: Path, accounts: int) -> None:
    command = [postgres.bin / "pgbench", database.dsn, "--initialize"]
    Process(command, folder / "initialize.log").check()
    database.execute("ALTER TABLE pgbench_history ADD hid bigserial PRIMARY KEY")
    database.execute("DELETE FROM pgbench_accounts WHERE aid > %s", [accounts])


def start(postgres: Postgres, database: Database, folder: Path, accounts: int) -> Process:
    (folder / "churn.sql").write_text(CHURN)
    command = [postgres.bin / "pgbench", database.dsn, f"--define=accounts={accounts}"]
    command += ["--no-vacuum", "--client=3", "--rate=300", "--time=3600", "--builtin=tpcb-like@4"]
    return Process([*command, f"--file={folder / 'churn.sql'}"], folder / "pgbench.log")


def stop(process: Process, database: Database) -> None:
    process.kill()
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'"
    wait_until(lambda: database.value(sessions) == 0, "pgbench's sessions to end")


def rebuild(records: Iterable[Record], key: str) -> dict[int, dict]:
    rows = {}
    for event in filter(None, (record.json() for record in records)):
        if event["op"] == "d":
            rows.pop(event["before"][key], None)
        else:
            rows[event["after"][key]] = event["after"]
    return rows


def stored(database: Database, table: str) -> dict[int, dict]:
    rows = [row for (row,) in database.rows(f"SELECT to_json(t) FROM pgbench_{table} t")]
    for row in rows:
        if "mtime" in row:
            row["mtime"] += "Z"
    return {row[KEYS[table]]: row for row in rows}


def assert_rebuilt(kafka: Kafka, prefix: str, database: Database, ignored=()) -> None:
    """`ignored` are the columns that only some of the records have."""
    for table, key in KEYS.items():
        rebuilt = rebuild(kafka.read(f"{prefix}.public.pgbench_{table}"), key)
        rows = stored(database, table)
        for row in [*rows.values(), *rebuilt.values()]:
            for column in ignored:
                row.pop(column, None)
        assert rows
        assert [k for k in rows.keys() | rebuilt.keys() if rows.get(k) != rebuilt.get(k)] == []
