"""Rows that are in the outbox before the slot exists."""

import pytest

from walpost_lab import wait_until


def test_the_first_start_sends_the_table_and_later_starts_do_not(rig):
    rig.commit(100)
    with rig.load():
        relay = rig.start()
        rig.wait_for_more_commits()
    assert "snapshot started" in relay.log
    assert "snapshot finished" in relay.log
    rig.stop(relay)
    rig.commit(10)

    assert "snapshot started" not in rig.start().log
    rig.assert_nothing_lost(once=True)


@pytest.mark.parametrize("mode", ["no_data", "never"])
def test_no_data_sends_only_new_events(rig, mode):
    rig.config["snapshot.mode"] = mode
    rig.write_off(rig.commit(10))
    rig.start()
    rig.commit(10)

    rig.assert_nothing_lost(once=True)


def test_always_sends_the_table_at_every_start(rig):
    rig.config["snapshot.mode"] = "always"
    rig.commit(10)
    rig.stop(rig.start())
    rig.commit(5, then="DELETE FROM outbox WHERE payload->'n' > '10'")
    rig.start()

    rig.kafka.wait_for_records(rig.topic, 25)
    rig.assert_nothing_lost()
    assert rig.duplicates == 10


def test_initial_only_sends_the_table_and_pins_no_wal(rig):
    rig.config["snapshot.mode"] = "initial_only"
    rig.commit(10)

    assert rig.launch().wait() == 0
    assert rig.slot is None
    rig.write_off(rig.commit())
    assert rig.launch().wait() == 0
    rig.assert_nothing_lost(once=True)


def test_when_needed_snapshots_at_first_and_still_stops_at_a_gap(rig):
    rig.config["snapshot.mode"] = "when_needed"
    rig.commit(10)
    rig.stop(rig.start())
    rig.assert_nothing_lost(once=True)
    rig.drop_slot()

    assert "walpost recover" in rig.refusal()


def test_a_select_override_chooses_the_rows(rig):
    rig.write_off(rig.commit(10, then="UPDATE outbox SET type = 'Sent'"))
    rig.commit(10)
    rig.config["snapshot.select.statement.overrides"] = "public.outbox"
    query = "SELECT * FROM outbox WHERE type <> 'Sent' ORDER BY id"
    rig.config["snapshot.select.statement.overrides.public.outbox"] = query
    rig.start()

    rig.assert_nothing_lost(once=True)


def test_row_security_cannot_silently_hide_rows(rig):
    rig.commit(10)
    rig.database.execute("ALTER TABLE outbox ENABLE ROW LEVEL SECURITY")
    relay = rig.launch()
    assert relay.wait() != 0
    assert "row-level security" in relay.log

    rig.database.execute(f"ALTER ROLE {rig.role} BYPASSRLS")
    rig.start()
    rig.assert_nothing_lost()


@pytest.mark.parametrize("ending", ["kill", "stop", "cut"])
def test_an_interrupted_snapshot_loses_nothing_while_rows_come_and_go(rig, full, ending):
    count = 200_000 if full else 20_000
    rig.commit(count, padding=200)
    proxy = rig.proxy_database()
    proxy.ration(count * 100)
    relay = rig.launch()
    rig.wait_for_deliveries(count // 10)

    with rig.load(deleting=True):
        rig.wait_for_more_commits()
        assert "snapshot finished" not in relay.log
        if ending != "cut":
            getattr(relay, ending)()
        proxy.cut()
        proxy.heal()
        if ending != "cut":
            rig.wait_for_more_commits()
            relay = rig.launch()
        relay.wait_for_log("snapshot finished")
        rig.wait_for_more_commits()

    rig.assert_nothing_lost()


def test_a_long_snapshot_reports_its_progress(rig):
    rig.commit(20_000, padding=200)
    rig.proxy_database().ration(2 << 20)
    relay = rig.launch()

    def progress():
        after_start = relay.log.partition("snapshot started")[2].splitlines()[1:]
        return any("snapshot" in line and "rows" in line for line in after_start)

    wait_until(progress, "a line on the snapshot's progress", 30)
    assert "snapshot finished" not in relay.log
