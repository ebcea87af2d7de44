"""What walpost publishes, and that it never breaks the application's writes by doing so."""

import pytest

MODE = "publication.autocreate.mode"
PARTITIONED_OUTBOX = """
DROP TABLE outbox;
CREATE TABLE outbox (
  id uuid, aggregatetype text, aggregateid text, type text, payload jsonb, PRIMARY KEY (id)
) PARTITION BY RANGE (id);
CREATE TABLE outbox_early PARTITION OF outbox
  FOR VALUES FROM (MINVALUE) TO ('00000000-0000-0000-0000-000000000010')
"""


def set_mode(rig, mode):
    del rig.config[MODE]
    if mode:
        rig.config[MODE] = mode


@pytest.mark.parametrize(
    ("mode", "tables"),
    [(None, {"outbox"}), ("filtered", {"outbox"}), ("all_tables", {"outbox", "noise"})],
)
def test_a_publication_that_walpost_makes_breaks_no_write(versioned_rig, mode, tables):
    rig = versioned_rig
    set_mode(rig, mode)
    if mode == "all_tables":
        rig.as_superuser()
    else:
        rig.own_tables()
    rig.database.execute("ALTER TABLE outbox DROP CONSTRAINT outbox_pkey")
    rig.write_noise()
    rig.start()

    assert rig.published_tables() == tables
    rig.database.execute("UPDATE noise SET n = n + 1; DELETE FROM noise")
    rig.commit(5, then="UPDATE outbox SET type = 'Sent'")
    rig.commit(5, then="DELETE FROM outbox")
    rig.assert_nothing_lost(once=True)


def test_disabled_needs_a_publication_and_leaves_it_alone(rig):
    rig.unpublish()
    set_mode(rig, "disabled")
    rig.config["publication.name"] = "by_hand"
    refused = rig.launch()
    assert refused.wait() != 0
    assert "CREATE PUBLICATION" in refused.log
    assert (rig.slot, rig.published_tables()) == (None, set())

    rig.database.execute("CREATE PUBLICATION by_hand FOR TABLE outbox, noise")
    rig.start()
    rig.write_noise()
    rig.commit(5)
    rig.assert_nothing_lost(once=True)
    assert rig.published_tables() == {"outbox", "noise"}


def test_a_publication_that_lacks_the_outbox_is_not_streamed_in_silence(rig):
    set_mode(rig, "disabled")
    rig.publish("TABLE noise")
    relay = rig.launch()

    assert relay.wait() != 0
    assert "ALTER PUBLICATION" in relay.log
    assert "outbox" in relay.log


def test_no_tables_makes_an_empty_publication_for_others_to_fill(rig):
    rig.own_tables()
    set_mode(rig, "no_tables")
    rig.start()
    assert rig.published_tables() == set()

    rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE outbox")
    rig.commit(5)
    rig.assert_nothing_lost(once=True)


def test_filtered_adds_a_table_that_joins_the_include_list(rig):
    rig.own_tables()
    rig.stop(rig.start())
    rig.database.execute('CREATE TABLE "Second ""Outbox"";" (LIKE outbox INCLUDING ALL)')
    rig.own_tables()
    rig.config["table.include.list"] = "public.outbox,public.second.*"
    rig.start()
    rig.commit(1, then='INSERT INTO "Second ""Outbox"";" SELECT * FROM outbox')

    assert rig.published_tables() == {"outbox", 'Second "Outbox";'}
    assert len(rig.kafka.wait_for_records(rig.topic, 2)) == 2


def test_an_exclude_list_keeps_other_tables_from_the_router(rig):
    rig.as_superuser()
    set_mode(rig, "all_tables")
    del rig.config["table.include.list"]
    rig.config["table.exclude.list"] = "public.noise"
    rig.write_noise()
    rig.start()
    rig.write_noise()
    rig.commit(5)

    rig.assert_nothing_lost(once=True)


def test_an_unlogged_outbox_is_refused(rig):
    rig.own_tables()
    rig.database.execute("ALTER TABLE outbox SET UNLOGGED")
    relay = rig.launch()

    assert relay.wait() != 0
    assert "SET LOGGED" in relay.log
    assert rig.slot is None


@pytest.mark.parametrize("publication", ["walposts", "by_leaf", "by_root"])
def test_a_captured_parent_captures_its_partitions(versioned_rig, publication):
    rig = versioned_rig
    rig.database.execute(PARTITIONED_OUTBOX)
    if publication == "walposts":
        rig.own_tables()
    else:
        set_mode(rig, "disabled")
        rig.publish(f"TABLE outbox WITH (publish_via_partition_root = {publication == 'by_root'})")
    rig.commit(5)
    relay = rig.start()
    rig.commit(5)
    rig.database.execute("CREATE TABLE outbox_late PARTITION OF outbox DEFAULT")
    rig.commit(20)
    rig.assert_nothing_lost(once=True)

    # Dropping old partitions is how such a table is kept small, even while the relay is behind.
    rig.stop(relay)
    rig.commit(5)
    rig.database.execute("""
        DROP TABLE outbox_early, outbox_late;
        CREATE TABLE outbox_new PARTITION OF outbox DEFAULT
    """)
    rig.commit(5)
    rig.start()
    rig.assert_nothing_lost(once=True)
