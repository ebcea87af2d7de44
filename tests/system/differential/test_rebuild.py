"""Change events rebuild pgbench's tables, though the relay is killed while pgbench runs."""

import pytest

from tests.system import pgbench as workload

from .case import BARE_JSON, Case
from .connectors import connector_config, with_least_rights

# The snapshot waits at its last table for as long as the test holds this lock.
GATE = 1
CONFIG = BARE_JSON | {
    "time.precision.mode": "isostring",
    "snapshot.select.statement.overrides": "public.pgbench_tellers",
    "snapshot.select.statement.overrides.public.pgbench_tellers": "SELECT * FROM pgbench_tellers "
    f"WHERE pg_advisory_xact_lock_shared({GATE}) IS NOT NULL",
}


@pytest.fixture
def pgbench(postgres, database, tmp_path, full):
    accounts = 100_000 if full else 10_000
    workload.initialize(postgres, database, tmp_path, accounts)
    process = workload.start(postgres, database, tmp_path, accounts)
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

    workload.stop(pgbench, database)
    end = database.current_lsn()
    relay = start_relay(*connector)
    relay.wait_until(lambda: database.confirmed_lsn(name) >= end, "the relay to catch up", 240)

    workload.assert_rebuilt(kafka, name, database)
