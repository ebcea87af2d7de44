"""Change events rebuild pgbench's tables, though the relay is killed while pgbench runs."""

from collections.abc import Iterable

import pytest

from walpost_lab import Database, Process, Record, wait_until

from .case import BARE_JSON, Case
from .connectors import connector_config, with_least_rights

KEYS = {"accounts": "aid", "branches": "bid", "history": "hid", "tellers": "tid"}
# Deletes, and changes of key, which pgbench's own script lacks.
CHURN = r"""
\set aid random(1, :accounts)
DELETE FROM pgbench_accounts WHERE aid = :aid;
UPDATE pgbench_accounts SET aid = -aid WHERE aid = :aid + 1;
"""
# The snapshot waits at its last table for as long as the test holds this lock.
GATE = 1
CONFIG = BARE_JSON | {
    "time.precision.mode": "isostring",
    "snapshot.select.statement.overrides": "public.pgbench_tellers",
    "snapshot.select.statement.overrides.public.pgbench_tellers": "SELECT * FROM pgbench_tellers "
    f"WHERE pg_advisory_xact_lock_shared({GATE}) IS NOT NULL",
}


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


@pytest.fixture
def pgbench(postgres, database, tmp_path, full):
    command = [postgres.bin / "pgbench", database.dsn]
    Process([*command, "--initialize"], tmp_path / "initialize.log").check()
    database.execute("ALTER TABLE pgbench_history ADD hid bigserial PRIMARY KEY")
    accounts = 100_000 if full else 10_000
    database.execute("DELETE FROM pgbench_accounts WHERE aid > %s", [accounts])
    (tmp_path / "churn.sql").write_text(CHURN)
    command += [f"--define=accounts={accounts}"]
    command += ["--no-vacuum", "--client=3", "--rate=300", "--time=3600", "--builtin=tpcb-like@4"]
    process = Process([*command, f"--file={tmp_path / 'churn.sql'}"], tmp_path / "pgbench.log")
    yield process
    process.kill()


def test_events_rebuild_every_table(database, kafka, pgbench, start_relay, name, full):
    own = {"name": name, "slot.name": name, "topic.prefix": name}
    config = connector_config(Case("pgbench", CONFIG, "", []), database) | own
    connector = with_least_rights(config, database, kafka)

    def let_pgbench_work(transactions: int) -> None:
        count = "SELECT count(*) FROM pgbench_history"
        goal = database.value(count) + transactions
        pgbench.wait_until(lambda: database.value(count) >= goal, "pgbench's transactions")

    with database.connect() as gate:
        gate.execute(f"SELECT pg_advisory_lock({GATE})")
        relay = start_relay(*connector)
        kafka.wait_for_records(f"{name}.public.pgbench_accounts", 5000)
        let_pgbench_work(200)
        relay.kill()
        assert "snapshot finished" not in relay.log

    for _ in range(10 if full else 2):
        relay = start_relay(*connector)
        relay.wait_for_log("streaming from", timeout=240)
        let_pgbench_work(200)
        relay.kill()

    pgbench.kill()
    sessions = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'"
    wait_until(lambda: database.value(sessions) == 0, "pgbench's sessions to end")
    end = database.current_lsn()
    relay = start_relay(*connector)
    relay.wait_until(lambda: database.confirmed_lsn(name) >= end, "the relay to catch up", 240)

    for table, key in KEYS.items():
        rebuilt = rebuild(kafka.read(f"{name}.public.pgbench_{table}"), key)
        rows = stored(database, table)
        assert rows
        assert [k for k in rows.keys() | rebuilt.keys() if rows.get(k) != rebuilt.get(k)] == []
