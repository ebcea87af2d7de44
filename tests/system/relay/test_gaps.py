"""Whenever events may be missing walpost stops, and only a person's choice takes it across."""

import re

import pytest

from walpost_lab import Postgres
from walpost_lab.database import format_lsn


def run_and_stop(rig):
    relay = rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()
    rig.stop(relay)


def assert_streams_again(rig):
    relay = rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()
    rig.stop(relay)


@pytest.mark.parametrize("fate", ["dropped", "recreated", "advanced"])
def test_a_slot_that_lost_its_place_stops_the_relay_until_a_new_snapshot(versioned_rig, fate):
    rig = versioned_rig
    run_and_stop(rig)
    position = format_lsn(rig.confirmed_lsn)
    if fate != "advanced":
        rig.drop_slot()
    missed = rig.commit(10)
    if fate == "recreated":
        rig.create_slot()
    if fate == "advanced":
        advance = "SELECT pg_replication_slot_advance(%s, pg_current_wal_lsn())"
        rig.database.execute(advance, [rig.name])

    reason = rig.refusal()
    assert ("missing" if fate == "dropped" else fate) in reason
    assert position in reason
    assert "walpost recover" in reason
    assert (rig.slot is None) == (fate == "dropped")
    assert rig.delivered().isdisjoint(missed.numbers)

    rig.recover("--snapshot")
    assert_streams_again(rig)


def test_recover_shows_the_choices_and_acts_only_on_one_that_fits(rig):
    run_and_stop(rig)
    rig.drop_slot()
    journal = rig.kafka.read(rig.position_topic)

    shown = rig.command("recover")
    assert shown.returncode == 1
    for words in ("missing", "--snapshot", "--accept-gap"):
        assert words in shown.stdout
    assert rig.command("recover", "--resume-at-fork").returncode != 0
    assert rig.command("recover", "--snapshot", "--accept-gap").returncode == 2
    assert rig.slot is None
    assert rig.kafka.read(rig.position_topic) == journal


def test_recover_changes_nothing_when_there_is_no_gap(rig):
    run_and_stop(rig)
    rig.commit(10)

    assert rig.command("recover").returncode == 0
    rig.command("recover", "--accept-gap")
    assert_streams_again(rig)
    assert rig.duplicates == 0


@pytest.mark.parametrize("recreated", [False, True], ids=["dropped", "recreated"])
def test_an_accepted_gap_loses_only_what_was_in_it(rig, recreated):
    run_and_stop(rig)
    rig.drop_slot()
    rig.write_off(rig.commit(10))
    if recreated:
        rig.create_slot()
        rig.commit(10)

    rig.recover("--accept-gap")
    rig.commit(10)
    assert_streams_again(rig)
    assert rig.duplicates == 0


def test_an_invalidated_slot_stops_the_relay_after_its_headroom_was_shown(make_rig, version):
    settings = {"max_slot_wal_keep_size": "64MB", "min_wal_size": "32MB", "max_wal_size": "32MB"}
    rig = make_rig(version, settings=settings)
    run_and_stop(rig)
    rig.commit(10)
    assert re.search(r"headroom +[\d.]+ MiB", rig.command("status").stdout)

    while rig.slot["wal_status"] != "lost":
        rig.write_noise()
        rig.database.execute("SELECT pg_switch_wal()")
        rig.database.execute("CHECKPOINT")

    reason = rig.refusal(timeout=10)
    assert "invalidated" in reason
    assert "walpost recover" in reason
    assert rig.slot["wal_status"] == "lost"
    rig.recover("--snapshot")
    assert_streams_again(rig)


@pytest.mark.parametrize("outgrown", [False, True], ids=["wal_behind", "wal_past_the_position"])
def test_a_database_restored_from_a_disk_image_stops_the_relay(make_rig, version, outgrown):
    rig = make_rig(version)
    run_and_stop(rig)
    rig.postgres.stop()
    image = rig.postgres.save_image()
    rig.postgres.start()
    rig.write_noise(2)
    run_and_stop(rig)

    rig.postgres.stop()
    rig.postgres.restore_image(image)
    rig.postgres.start()
    rig.commit(10)
    if outgrown:
        rig.write_noise(10)
        rig.commit(10)
    confirmed = rig.confirmed_lsn

    assert "restored" in rig.refusal()
    assert rig.confirmed_lsn == confirmed
    rig.recover("--snapshot")
    assert_streams_again(rig)


def test_another_server_under_the_same_config_stops_the_relay(rig, make_rig):
    run_and_stop(rig)
    other = make_rig()

    assert "system id" in other.refusal()
    assert other.slot is None


def test_a_slot_older_than_its_publication_stops_the_relay(versioned_rig):
    rig = versioned_rig
    rig.unpublish()
    rig.config["snapshot.mode"] = "no_data"
    rig.create_slot()
    events = rig.commit(10)
    rig.database.execute("CREATE PUBLICATION dbz_publication FOR TABLE outbox")
    rig.commit(10)

    assert "publication" in rig.refusal()
    assert rig.confirmed_lsn <= events.lsn
    rig.recover("--snapshot")
    assert_streams_again(rig)


PUBLICATION_FAULTS = {
    "publication_dropped": "DROP PUBLICATION dbz_publication",
    "table_removed": "ALTER PUBLICATION dbz_publication DROP TABLE outbox",
    "inserts_unpublished": "ALTER PUBLICATION dbz_publication SET (publish = 'update')",
    "table_recreated": """
        CREATE TABLE fresh (LIKE outbox INCLUDING ALL);
        DROP TABLE outbox;
        ALTER TABLE fresh RENAME TO outbox
    """,
}


@pytest.mark.parametrize("fault", PUBLICATION_FAULTS)
def test_an_outbox_that_stops_being_published_stops_the_relay(versioned_rig, fault):
    rig = versioned_rig
    rig.own_tables()  # So that `recover` can publish the table again.
    relay = rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()
    rig.database.execute(PUBLICATION_FAULTS[fault])
    rig.own_tables()
    skipped = rig.commit(10)
    rig.write_noise()

    assert "publication" in rig.refusal(relay)
    assert rig.confirmed_lsn <= skipped.lsn
    assert "publication" in rig.refusal()
    assert rig.confirmed_lsn <= skipped.lsn

    if fault == "inserts_unpublished":
        rig.database.execute("ALTER PUBLICATION dbz_publication SET (publish = 'insert')")
    rig.recover("--snapshot")
    assert_streams_again(rig)


def test_a_table_that_left_the_publication_for_a_moment_is_noticed(rig):
    run_and_stop(rig)
    rig.database.execute(PUBLICATION_FAULTS["table_removed"])
    skipped = rig.commit(10)
    rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE outbox")

    assert "public.outbox" in rig.refusal()
    assert rig.confirmed_lsn <= skipped.lsn


@pytest.mark.full
def test_after_pg_upgrade_the_relay_names_the_way_on_and_keeps_its_renamed_outbox(make_rig, stack):
    rig = make_rig(17)
    relay = rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()
    rig.database.execute(
        "ALTER TABLE outbox RENAME TO renamed; CREATE VIEW outbox AS TABLE renamed"
    )
    rig.commit(10)
    rig.assert_nothing_lost()
    rig.stop(relay)
    upgraded = stack.enter_context(Postgres(18))
    upgraded.upgrade_from(rig.postgres)
    rig.postgres = upgraded
    rig.commit(10)

    reason = rig.refusal()
    assert "pg_upgrade" in reason
    assert "--accept-gap" in reason
    rig.recover("--accept-gap")
    assert_streams_again(rig)
