"""pgbench writes while a first snapshot and a backfill meet kills, a failover and DDL."""

import pytest

from tests.system import pgbench
from tests.system.relay import plain, tables
from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.test_verify_tables import found, verify
from walpost_lab import Proxy, wait_until

ACCOUNTS = 100_000
NAMES = [f"pgbench_{table}" for table in pgbench.KEYS]
CHANGES = [
    "ALTER TABLE pgbench_accounts ADD extra int",
    "ALTER TABLE pgbench_accounts ALTER abalance TYPE bigint",
    "VACUUM FULL pgbench_accounts",
    "ALTER TABLE pgbench_accounts DROP extra",
]


def prepare(make_rig, tmp_path):
    """A rig whose database has no transactions but the test's."""
    rig = make_rig(17, settings={"autovacuum": "off"})
    pgbench.initialize(rig.postgres, rig.database, tmp_path, ACCOUNTS)
    rig.database.execute(f"GRANT SELECT ON ALL TABLES IN SCHEMA public TO {rig.role}")
    plain.capture(rig, ",".join(NAMES), time_precision_mode="isostring", slot_failover="true")
    rig.config["snapshot.max.threads"] = "1"
    return rig


def reach_by_proxies(rig, stack, standby):
    proxies = [stack.enter_context(Proxy(server.port)) for server in (standby, rig.postgres)]
    rig.config["database.hostname"] = ",".join(proxy.address for proxy in proxies)
    del rig.config["database.port"]
    return proxies


def start_load(rig, stack, tmp_path):
    load = pgbench.start(rig.postgres, rig.database, tmp_path, ACCOUNTS)
    stack.callback(load.kill)
    return load


@pytest.mark.full
@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
@pytest.mark.parametrize("kind", ["first_snapshot", "backfill"])
def test_the_topics_rebuild_every_table_and_verify_agrees(make_rig, stack, tmp_path, kind, mode):
    rig = prepare(make_rig, tmp_path)
    rig.config |= mode
    standby = stack.enter_context(rig.postgres.standby(failover_slots=True))
    proxies = reach_by_proxies(rig, stack, standby)
    if kind == "backfill":
        rig.config["snapshot.mode"] = "no_data"
        relay = rig.start()
        standby.wait_for_synced_slot(rig.name, rig.postgres)
        assert rig.command("backfill", *NAMES, "--rate=2000", "--yes", "--no-wait").returncode == 0
    else:
        proxies[1].ration(500_000)
        relay = rig.launch()
        # The slot stands still, so the standby can copy it only before any other transaction.
        wait_until(lambda: standby.has_synced_slot(rig.name), "the copy of the slot", 120)
    load = start_load(rig, stack, tmp_path)

    def let_it_advance():
        before = tables.stored_rows(rig)
        wait_until(lambda: tables.stored_rows(rig) > before, "the snapshot to advance", 120)

    wait_until(lambda: tables.stored_rows(rig), "the first rows")
    # The delay keeps the snapshot slow enough for each fault to land in it.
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

    rig.postgres.crash()
    load.kill()
    assert "finished" not in relay.log
    standby.promote()
    rig.postgres, rig.database = standby, standby.database(rig.name)
    load = start_load(rig, stack, tmp_path)
    let_it_advance()
    for proxy in proxies:
        proxy.heal()
    if kind == "backfill":
        assert rig.command("backfill", "--resume", "--rate=0").returncode == 0
    relay.wait_for_log("finished", timeout=300)

    assert verify(rig)["ok"]
    pgbench.stop(load, rig.database)
    rig.wait_for_acknowledgement()
    pgbench.assert_rebuilt(rig.kafka, rig.name, rig.database, ignored=["extra"])


@pytest.mark.full
def test_a_failover_before_the_slot_is_copied_is_a_gap(make_rig, stack):
    rig = make_rig(17)
    tables.capture(rig, 20_000)
    rig.config |= {"slot.failover": "true", "snapshot.max.threads": "1"}
    standby = stack.enter_context(rig.postgres.standby())
    proxies = reach_by_proxies(rig, stack, standby)
    proxies[1].ration(1_000_000)
    relay = rig.launch()
    wait_until(lambda: tables.stored_rows(rig), "the first rows")
    rig.database.execute("DELETE FROM t WHERE id = 1; UPDATE t SET version = 1 WHERE id = 2")
    standby.wait_for_replay(rig.postgres)
    rig.postgres.crash()
    proxies[1].cut(stay_down=True)
    standby.promote()
    rig.postgres, rig.database = standby, standby.database(rig.name)

    assert "is missing" in rig.refusal(relay)
    rig.recover("--snapshot")
    rig.start().wait_for_log("snapshot finished")

    # No snapshot can say that a row is gone.
    assert found(verify(rig, code=1)) == [("surplus", '{"id":1}')]
    verify(rig, "--repair", "--yes")
    tables.Topic(rig).assert_rebuilds()


@pytest.mark.full
def test_a_busy_standby_copies_the_slot_during_a_resumed_first_snapshot(make_rig, stack):
    rig = make_rig(17)
    tables.capture(rig, 20_000)
    rig.config |= {"slot.failover": "true", "snapshot.max.threads": "1"}
    rig.proxy_database().ration(1_000_000)
    relay = rig.launch()
    wait_until(lambda: tables.stored_rows(rig), "the first rows")
    relay.kill()
    rig.write_noise()
    standby = stack.enter_context(rig.postgres.standby(failover_slots=True))
    rig.config["database.port"] = str(rig.database.port)
    rig.wait_for_idle_slot()
    wait_until(lambda: standby.admin.slot(rig.name), "the standby's attempt")
    assert not standby.has_synced_slot(rig.name)

    with rig.database.connect(autocommit=False) as writer:
        writer.execute("UPDATE t SET version = 1 WHERE id = 1")
        relay = rig.launch()
        standby.wait_for_synced_slot(rig.name, rig.postgres)
        assert "snapshot finished" not in relay.log
