"""A backlog keeps the keys and values that it was written with, whatever the table is today."""

import pytest

from tests.system.relay.plain import behind, capture, changes
from walpost_lab import wait_until

MOVE_KEY = "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (code)"


def test_a_key_that_moved_is_the_one_of_its_time(versioned_rig):
    rig = versioned_rig
    rig.database.execute("CREATE TABLE t (code text NOT NULL, id int PRIMARY KEY)")
    capture(rig, "t")
    writes = "INSERT INTO t VALUES ('a', 7); DELETE FROM t"
    behind(rig, writes, MOVE_KEY, writes)

    keys = [(op, key) for op, key, _ in changes(rig, "t")]
    assert keys == [
        (op, key) for key in ({"code": "a"}, {"id": 7}) for op in ("c", "d", "tombstone")
    ]


def test_a_key_that_moved_unrecorded_holds_until_the_config_names_one(rig):
    rig.database.execute("""
        CREATE TABLE t (code text NOT NULL, id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY FULL
    """)
    capture(rig, "t", errors_tolerance="all")
    relay = behind(rig, "INSERT INTO t VALUES ('a', 7)", MOVE_KEY)

    assert "message.key.columns=public.t:" in relay.wait_for_log("held at event")
    rig.stop(relay)
    rig.config["message.key.columns"] = "public.t:id"
    rig.start()
    assert changes(rig, "t") == [("c", {"id": 7}, {"code": "a", "id": 7})]


def test_a_key_keeps_its_order_through_renames_and_a_drop_of_its_table(rig):
    rig.database.execute("""
        CREATE TABLE t (a int, b int, PRIMARY KEY (b, a)); ALTER TABLE t REPLICA IDENTITY FULL;
        CREATE TABLE gone (a int, b int, PRIMARY KEY (b, a))
    """)
    capture(rig, "t,gone")
    behind(
        rig,
        "ALTER TABLE t RENAME a TO c; INSERT INTO t VALUES (1, 2); ALTER TABLE t RENAME c TO d",
        "INSERT INTO gone VALUES (1, 2); DROP TABLE gone",
    )

    assert [list(key.items()) for _, key, _ in changes(rig, "t")] == [[("b", 2), ("c", 1)]]
    assert [list(key.items()) for _, key, _ in changes(rig, "gone")] == [[("b", 2), ("a", 1)]]


@pytest.mark.parametrize("key", ["g", "n, g"])
def test_a_generated_key_that_the_stream_lacks_fails_the_check_and_holds(versioned_rig, key):
    rig = versioned_rig
    rig.database.execute(
        f"CREATE TABLE t (n int, g int GENERATED ALWAYS AS (n * 2) STORED, PRIMARY KEY ({key}))"
    )
    capture(rig, "t")
    checked = rig.command("check")
    assert checked.returncode == 1
    assert "key column public.t.g" in checked.stdout

    relay = rig.start()
    rig.database.execute("INSERT INTO t VALUES (1)")
    assert "key column public.t.g" in relay.wait_for_log("held at event")


def test_a_null_from_before_not_null_stays_null(rig):
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY, n int, s text)")
    capture(rig, "t")
    behind(
        rig,
        "INSERT INTO t VALUES (1, NULL, 'a'), (2, 5, NULL)",
        "UPDATE t SET n = 5, s = 'a'",
        "ALTER TABLE t ALTER n SET NOT NULL, ALTER s SET NOT NULL",
    )

    inserted = [row for op, _, row in changes(rig, "t") if op == "c"]
    assert inserted == [{"id": 1, "n": None, "s": "a"}, {"id": 2, "n": 5, "s": None}]


def test_values_of_dropped_types_stay_what_they_were(versioned_rig):
    rig = versioned_rig
    rig.database.execute("""
        CREATE DOMAIN price AS numeric(6, 2); CREATE TYPE mood AS ENUM ('calm');
        CREATE TABLE t (id int PRIMARY KEY, p price, moods mood[])
    """)
    capture(rig, "t", value_converter_decimal_format="NUMERIC")
    behind(
        rig,
        "CREATE DOMAIN unseen AS int; ALTER TABLE t ADD n unseen",
        "INSERT INTO t VALUES (1, 12.5, '{calm}', 7)",
        "DROP DOMAIN price, unseen CASCADE; DROP TYPE mood CASCADE",
    )

    assert changes(rig, "t") == [("c", {"id": 1}, {"id": 1, "p": 12.5, "moods": ["calm"], "n": 7})]


def test_a_lock_on_a_table_with_an_unread_change_stalls_nothing(versioned_rig):
    rig = versioned_rig
    rig.database.execute("CREATE TABLE t (id serial PRIMARY KEY, v text DEFAULT 'x')")
    capture(rig, "t")
    rig.stop(rig.start())
    rig.database.execute("INSERT INTO t DEFAULT VALUES")
    with rig.database.connect(autocommit=False) as migration:
        migration.execute("LOCK t IN ACCESS EXCLUSIVE MODE")
        rig.start()
        wait_until(lambda: rig.kafka.read(f"{rig.name}.public.t"), "the change to be sent")
        assert rig.database.value("SELECT count(*) FROM pg_locks WHERE NOT granted") == 0
