"""pgbench writes while a first snapshot and a backfill meet kills, a failover and DDL."""

import json

import pytest

from tests.system import pgbench
from tests.system.relay import plain, tables
from tests.system.relay.rig import EXACTLY_ONCE
from walpost_lab import Proxy, wait_until

ACCOUNTS = 100_000
CHANGES = [
    "ALTER TABLE pgbench_accounts ADD extra int",
    "ALTER TABLE pgbench_accounts ALTER abalance TYPE bigint",
    "VACUUM FULL pgbench_accounts",
    "ALTER TABLE pgbench_accounts DROP extra",
]


@pytest.mark.full
@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
@pytest.mark.parametrize("kind", ["first snapshot", "backfill"])
def test_the_topics_rebuild_every_table_and_verify_agrees(make_rig, stack, tmp_path, kind, mode):
    rig = make_rig(17)
    pgbench.initialize(rig.postgres, rig.database, tmp_path, ACCOUNTS)
    rig.database.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {rig.role}")
    names = [f"pgbench_{table}" for table in pgbench.KEYS]
    plain.capture(rig, ",".join(names), time_precision_mode="isostring", slot_failover="true")
    standby = stack.enter_context(rig.postgres.standby(failover_slots=True))
    # The delay keeps the chunks slow enough for each fault to land among them.
    proxies = [stack.enter_context(Proxy(server.port)) for server in (standby, rig.postgres)]
    rig.config |= mode | {"database.hostname": ",".join(f"127.0.0.1:{p.port}" for p in proxies)}
    del rig.config["database.port"]
    load = pgbench.start(rig.postgres, rig.database, tmp_path, ACCOUNTS)
    stack.callback(lambda: load.kill())
    if kind == "backfill":
        rig.config["snapshot.mode"] = "no_data"
        relay = rig.start()
        assert rig.command("backfill", *names, "--rate=2000", "--yes", "--no-wait").returncode == 0
    else:
        rig.config["snapshot.max.threads"] = "1"
        proxies[1].ration(500_000)
        relay = rig.launch()

    def let_it_advance():
        before = tables.stored_rows(rig)
        wait_until(lambda: tables.stored_rows(rig) > before, "the snapshot to advance", 120)

    wait_until(lambda: tables.stored_rows(rig), "the first rows")
    for change in CHANGES:
        relay.kill()
        for proxy in proxies:
            proxy.cut()
            proxy.heal()
            proxy.delay(0.03)
        relay = rig.launch()
        let_it_advance()
        rig.database.execute(change)
        let_it_advance()

    if kind == "first snapshot":
        # The standby can copy the slot only once that moves, and the snapshot must last until then.
        proxies[1].delay(0.3)
    standby.wait_for_synced_slot(rig.name, rig.postgres)
    rig.postgres.crash()
    load.kill()
    assert "finished" not in relay.log
    standby.promote()
    rig.postgres, rig.database = standby, standby.database(rig.name)
    load = pgbench.start(rig.postgres, rig.database, tmp_path, ACCOUNTS)
    let_it_advance()
    for proxy in proxies:
        proxy.heal()
    if kind == "backfill":
        assert rig.command("backfill", "--resume", "--rate=0").returncode == 0
    relay.wait_for_log("finished", timeout=300)

    verified = rig.command("verify", "--json")
    assert (verified.returncode, json.loads(verified.stdout)["ok"]) == (0, True)
    pgbench.stop(load, rig.database)
    rig.wait_for_acknowledgement()
    pgbench.assert_rebuilt(rig.kafka, rig.name, rig.database, ignored=["extra"])
