"""Tables are known by their OIDs, whatever they are called."""

import json

import pytest

from tests.system.api.views import wait_for_state
from tests.system.relay.plain import behind, capture, changes, ids, include
from tests.system.relay.rig import EXACTLY_ONCE

TABLE = "CREATE TABLE t (id int PRIMARY KEY, v text)"
SWAP = "ALTER TABLE t RENAME TO t_old; ALTER TABLE t_new RENAME TO t"


@pytest.mark.parametrize("publication", ["TABLE outbox", "ALL TABLES"])
def test_an_outbox_stays_captured_under_any_name_across_restarts(versioned_rig, publication):
    rig = versioned_rig
    rig.publish(publication)
    relay = rig.start()
    rig.commit(3)
    rig.database.execute("""
        ALTER TABLE outbox RENAME TO outbox_events;
        CREATE VIEW outbox AS SELECT * FROM outbox_events
    """)
    rig.commit(3)
    rig.assert_nothing_lost(once=True)
    rig.wait_for_acknowledgement()
    rig.stop(relay)

    rig.database.execute("CREATE SCHEMA moved; ALTER TABLE outbox_events SET SCHEMA moved")
    rig.database.execute(f"GRANT USAGE ON SCHEMA moved TO {rig.role}")
    rig.commit(3)
    rig.start()
    rig.assert_nothing_lost(once=True)
    assert "moved.outbox_events is sent as public.outbox" in rig.command("check").stdout


def test_a_renamed_table_holds_until_a_person_decides(rig):
    rig.database.execute(f"{TABLE}; CREATE TABLE other (id int PRIMARY KEY)")
    capture(rig, "t,other")
    relay = rig.start()
    rig.database.execute("INSERT INTO t VALUES (1); ALTER TABLE t RENAME TO t2")
    rig.database.execute("INSERT INTO other VALUES (1)")
    assert ids(rig, "other") == [1]
    rig.database.execute("INSERT INTO t2 VALUES (2)")

    assert "--send-as 'public.t'`" in wait_for_state(relay, rig.name, "held")["problem"]
    assert "renamed to public.t2" in json.loads(rig.command("status", "--json").stdout)["detail"]
    assert rig.command("decide", "--table", "public.t", "--leave-out").returncode == 1
    assert rig.command("decide", "--table", "public.t2", "--send-as", "public.x").returncode == 2
    assert rig.command("decide", "--table", "public.t2", "--send-as", "public.t").returncode == 0
    assert ids(rig, "t") == [1, 2]

    # The answer lasts, and is about that name alone.
    rig.stop(relay)
    rig.database.execute("INSERT INTO t2 VALUES (3); ALTER TABLE t2 RENAME TO t3")
    rig.database.execute("INSERT INTO t3 VALUES (4)")
    rig.launch().wait_for_log("renamed to public.t3")
    assert rig.command("decide", "--table", "public.t3", "--leave-out").returncode == 0
    assert ids(rig, "t") == [1, 2, 3]


def test_a_backlog_follows_its_table_to_the_name_in_the_new_config(rig):
    rig.database.execute(TABLE)
    capture(rig, "t")
    rig.stop(rig.start())
    rig.database.execute("INSERT INTO t VALUES (1, 'secret')")
    rig.database.execute("ALTER TABLE t RENAME TO t2; INSERT INTO t2 VALUES (2, 'secret')")
    include(rig, "t2")
    rig.config["column.exclude.list"] = "public.t2.v"
    rig.start()

    assert changes(rig, "t2") == [("c", {"id": n}, {"id": n}) for n in (1, 2)]
    assert changes(rig, "t") == []


def test_a_rename_within_the_config_sends_each_event_once(rig):
    rig.database.execute(TABLE)
    capture(rig, "t.*", "TABLE t")
    behind(
        rig, "INSERT INTO t VALUES (1)", "ALTER TABLE t RENAME TO t2", "INSERT INTO t2 VALUES (2)"
    )

    assert (ids(rig, "t"), ids(rig, "t2")) == ([1], [2])


@pytest.mark.parametrize("running", [True, False], ids=["running", "behind"])
def test_a_table_that_was_published_first_can_be_swapped_in(versioned_rig, running):
    rig = versioned_rig
    rig.database.execute(TABLE)
    capture(rig, "t")
    relay = rig.start()
    if not running:
        rig.stop(relay)
    for statement in (
        "INSERT INTO t VALUES (1)",
        "CREATE TABLE t_new (LIKE t INCLUDING ALL)",
        "ALTER PUBLICATION dbz_publication ADD TABLE t_new",
        "INSERT INTO t_new SELECT * FROM t",
        SWAP,
        "INSERT INTO t VALUES (2)",
        "DROP TABLE t_old",
    ):
        rig.database.execute(statement)
    relay = relay if running else rig.start()

    assert ids(rig, "t") == [1, 2]
    assert relay.running


@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
def test_swapping_in_an_unpublished_table_is_a_gap_of_that_table_alone(rig, mode):
    rig.database.execute(f"{TABLE}; CREATE TABLE other AS SELECT 1 AS id")
    capture(rig, "t,other", "TABLE t, other")
    rig.config |= mode
    relay = behind(
        rig,
        "INSERT INTO t VALUES (1, 'old')",
        f"CREATE TABLE t_new (LIKE t INCLUDING ALL); INSERT INTO t_new SELECT * FROM t; {SWAP}",
        "UPDATE t SET v = 'new'; INSERT INTO t VALUES (2, 'new')",
        "ALTER PUBLICATION dbz_publication ADD TABLE t",
    )

    assert "public.t was replaced" in rig.refusal(relay)
    assert "every row that is in public.t again" in rig.command("recover").stdout
    rig.recover("--snapshot")
    rig.launch().wait_for_log("snapshot finished")
    # The backlog goes first, so that it cannot have the last word on a row.
    sent = [(op, row["id"], row["v"]) for op, _, row in changes(rig, "t")]
    assert sent == [("c", 1, "old"), ("r", 1, "new"), ("r", 2, "new")]
    assert ids(rig, "other") == [1]


@pytest.mark.parametrize(
    ("rename", "write", "rule"),
    [
        ("ALTER TABLE t RENAME v TO w", "t", "public.t.w"),
        ("ALTER TABLE t RENAME TO t2", "t2", "public.t2.v"),
    ],
    ids=["column", "table"],
)
def test_a_hidden_column_does_not_escape_by_a_rename(rig, rename, write, rule):
    rig.database.execute(TABLE)
    capture(rig, "t.*", "TABLE t", column_exclude_list="public.t.v")
    relay = behind(rig, rename, f"INSERT INTO {write} VALUES (1, 'secret')")

    assert f"not under the name {rule}" in relay.wait_for_log("held at event")
    rig.stop(relay)
    rig.config["column.exclude.list"] += f",{rule}"
    rig.start()
    assert changes(rig, write) == [("c", {"id": 1}, {"id": 1})]


def test_the_catalog_is_written_only_when_it_changes(rig):
    def catalog_records():
        rig.wait_for_acknowledgement()
        keys = [record.key.decode() for record in rig.kafka.read(rig.position_topic)]
        return [key for key in keys if key != "position"]

    relay = rig.start()
    first = catalog_records()
    table = f"table {rig.database.value('SELECT %s::regclass::oid', ['outbox'])}"
    assert set(first) == {"catalog", table}
    rig.commit(3)
    for statement in ("VACUUM FULL outbox", "TRUNCATE outbox", "CREATE TABLE scratch (n int)"):
        rig.database.execute(statement)
    rig.stop(relay)
    rig.start()
    rig.commit(3)
    assert catalog_records() == first

    rig.database.execute("ALTER TABLE outbox RENAME TO renamed")
    assert catalog_records() == [*first, table]


SECRET = "INSERT INTO t VALUES (1, 'secret')"


@pytest.mark.parametrize(
    ("statements", "rule", "exposed"),
    [
        ([f"ALTER TABLE t RENAME v TO w; {SECRET}; ALTER TABLE t RENAME w TO v"], "v", "w"),
        (
            [
                "ALTER TABLE t RENAME v TO w; ALTER TABLE t ADD v text",
                SECRET,
                "ALTER TABLE t DROP w",
            ],
            "v",
            "w",
        ),
        ([SECRET, "ALTER TABLE t RENAME v TO w"], "w", "v"),
        (
            [
                "ALTER TABLE t ADD x text",
                SECRET,
                "ALTER TABLE t RENAME x TO w",
                "UPDATE t SET w = v",
            ],
            "(v|x)",
            "w",
        ),
    ],
    ids=["renamed_back", "replaced", "rule_follows", "added_and_renamed"],
)
def test_a_hidden_column_does_not_escape_under_an_unseen_name(rig, statements, rule, exposed):
    rig.database.execute(TABLE)
    capture(rig, "t", column_exclude_list="public.t.v")
    rig.stop(rig.start())
    for statement in statements:
        rig.database.execute(statement)
    rig.config["column.exclude.list"] = f"public.t.{rule}"

    assert f"not under the name public.t.{exposed}" in rig.launch().wait_for_log("held at event")


def test_a_column_that_is_hidden_in_a_parent_does_not_escape_through_a_partition(rig):
    rig.database.execute(
        f"{TABLE} PARTITION BY RANGE (id); CREATE TABLE t_1 PARTITION OF t DEFAULT; {SECRET}"
    )
    capture(
        rig, "t.*", "TABLE t WITH (publish_via_partition_root)", column_exclude_list="public.t.v"
    )
    rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE t_1")
    relay = rig.start()
    assert changes(rig, "t") == [("r", {"id": 1}, {"id": 1})]

    rig.database.execute("ALTER TABLE t DETACH PARTITION t_1; UPDATE t_1 SET id = id")
    relay.wait_for_log("not under the name public.t_1.v")
    assert f"{rig.name}.public.t_1" not in rig.kafka.topics()


def test_a_hidden_column_does_not_escape_into_a_snapshot_by_a_rename(rig):
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY, v text)")
    capture(rig, "t", column_exclude_list="public.t.v")
    rig.stop(rig.start())
    rig.database.execute("ALTER TABLE t RENAME v TO w")
    rig.config["snapshot.mode"] = "always"

    relay = rig.launch()
    assert relay.wait(60) == 1
    assert "but not under the name public.t.w" in relay.log


@pytest.mark.parametrize("running", [False, True], ids=["behind", "running"])
def test_a_table_whose_schema_takes_a_captured_name_is_sent_from_then_on(versioned_rig, running):
    rig = versioned_rig
    rig.database.execute("DROP TABLE noise")
    for name in ("app", "green"):
        rig.database.execute(f"CREATE SCHEMA {name}; CREATE TABLE {name}.t (id int PRIMARY KEY)")
        rig.database.execute(f"GRANT USAGE ON SCHEMA {name} TO {rig.role}")
    capture(rig, "t", "ALL TABLES")
    rig.config["table.include.list"] = "app.t"
    relay = rig.start()
    if not running:
        rig.stop(relay)
    rig.database.execute("INSERT INTO green.t VALUES (1); INSERT INTO app.t VALUES (2)")
    if running:
        rig.wait_for_acknowledgement()
    rig.database.execute("ALTER SCHEMA app RENAME TO old; ALTER SCHEMA green RENAME TO app")
    rig.database.execute("INSERT INTO app.t VALUES (3)")
    if not running:
        relay = rig.start()

    rig.wait_for_acknowledgement()
    sent = {record.json()["after"]["id"] for record in rig.kafka.read(f"{rig.name}.app.t")}
    assert sent == {2, 3}
    rig.database.execute("INSERT INTO old.t VALUES (4)")
    assert "renamed to old.t" in relay.wait_for_log("held at event")
