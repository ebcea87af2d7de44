"""Partitions that come and go, under a publication that names each change by its partition."""

import pytest

from tests.system.relay.plain import behind, capture, changes, ids

PARTITIONED = """
CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
CREATE TABLE early PARTITION OF t FOR VALUES FROM (0) TO (10);
CREATE TABLE late PARTITION OF t FOR VALUES FROM (10) TO (20)
"""
NEW_PARTITION = "CREATE TABLE newest PARTITION OF t FOR VALUES FROM (20) TO (30)"


@pytest.fixture
def partitioned(rig):
    rig.database.execute(PARTITIONED)
    capture(rig, "t", "ALL TABLES")


@pytest.mark.parametrize("removal", ["ALTER TABLE t DETACH PARTITION early", "DROP TABLE early"])
def test_the_backlog_of_a_partition_that_is_gone_is_delivered(versioned_rig, removal):
    rig = versioned_rig
    rig.database.execute(PARTITIONED)
    capture(rig, "t", "ALL TABLES")
    relay = behind(
        rig, "INSERT INTO t VALUES (1), (11)", removal, NEW_PARTITION, "INSERT INTO t VALUES (21)"
    )

    assert changes(rig, "t") == [("c", {"id": n}, {"id": n, "v": None}) for n in (1, 11, 21)]
    assert "held" not in relay.log


@pytest.mark.usefixtures("partitioned")
def test_a_detached_partition_is_no_longer_captured(rig):
    relay = rig.start()
    rig.database.execute("ALTER TABLE t DETACH PARTITION early")
    rig.wait_for_acknowledgement()
    rig.database.execute("INSERT INTO early VALUES (1); INSERT INTO t VALUES (11)")

    assert ids(rig, "t") == [11]
    assert "held" not in relay.log


@pytest.mark.usefixtures("partitioned")
def test_tables_that_were_never_partitions_are_left_out(rig):
    relay = behind(
        rig,
        "CREATE TABLE t_copy (LIKE t); INSERT INTO t_copy VALUES (1)",
        "CREATE TABLE scratch (id int); INSERT INTO scratch VALUES (2); DROP TABLE scratch",
        "INSERT INTO t VALUES (3)",
    )

    assert ids(rig, "t") == [3]
    assert "held" not in relay.log


@pytest.mark.parametrize(
    ("create", "answer", "sent"),
    [
        ("CREATE TABLE newest (LIKE t)", ["--leave-out"], [3]),
        (NEW_PARTITION, ["--send-as", "public.t"], [3, 21]),
    ],
    ids=["look_alike", "partition"],
)
@pytest.mark.usefixtures("partitioned")
def test_a_table_that_came_and_went_unseen_is_never_guessed_at(rig, create, answer, sent):
    statements = ["INSERT INTO newest VALUES (21)", "DROP TABLE newest", "INSERT INTO t VALUES (3)"]
    relay = behind(rig, create, *statements)

    assert "a partition of public.t" in relay.wait_for_log("held at event")
    assert rig.kafka.read(f"{rig.name}.public.t") == []
    assert rig.command("decide", "--table", "public.newest", *answer).returncode == 0
    assert ids(rig, "t") == sent


def test_a_dropped_look_alike_of_an_outbox_is_never_published(rig):
    rig.publish("ALL TABLES")
    copy = "CREATE TABLE outbox_copy (LIKE outbox); INSERT INTO outbox_copy SELECT * FROM outbox"
    rig.commit(3)
    behind(rig, copy, "DROP TABLE outbox_copy")
    rig.commit(3)

    rig.assert_nothing_lost(once=True)


@pytest.mark.usefixtures("partitioned")
def test_only_a_truncate_of_all_partitions_is_one_of_the_parent(rig):
    rig.config["skipped.operations"] = "none"
    relay = rig.start()
    rig.database.execute("TRUNCATE early")
    assert changes(rig, "t") == []
    assert "only some partitions of public.t" in relay.log

    rig.database.execute("TRUNCATE t")
    assert changes(rig, "t") == [("t", None, None)]


@pytest.mark.usefixtures("partitioned")
def test_a_table_that_goes_under_an_uncaptured_parent_is_a_gap(rig):
    rig.database.execute("CREATE TABLE own (LIKE t INCLUDING ALL)")
    capture(rig, "own", "ALL TABLES WITH (publish_via_partition_root)")
    relay = behind(rig, "ALTER TABLE t ATTACH PARTITION own DEFAULT", "INSERT INTO own VALUES (50)")

    assert "as those of its parent" in rig.refusal(relay)


def test_a_child_that_inherits_is_in_neither_the_snapshot_nor_the_stream(rig):
    rig.database.execute("""
        CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (base);
        INSERT INTO base VALUES (1); INSERT INTO heir VALUES (2)
    """)
    capture(rig, "base")
    rig.start()
    rig.database.execute("INSERT INTO base VALUES (3); INSERT INTO heir VALUES (4)")

    assert ids(rig, "base") == [1, 3]
    assert "inherit from public.base" in rig.command("check").stdout
