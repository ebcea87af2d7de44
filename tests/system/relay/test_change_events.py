"""Plain change events: large values, changing tables, and columns that must stay hidden."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.system.relay.held_commit import ABSENT_STANDBY, held_commit
from tests.system.relay.rig import holds_for

LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"
KAFKA = "org.apache.kafka.connect.transforms."


def capture(rig, table, config=None):
    """Replaces the outbox router. Returns the table's topic."""
    rig.config = {key: value for key, value in rig.config.items() if "transforms" not in key}
    rig.config |= {"table.include.list": f"public.{table}"} | (config or {})
    all_tables = rig.config["publication.autocreate.mode"] == "all_tables"
    rig.publish("ALL TABLES" if all_tables else f"TABLE {table}")
    return f"{rig.name}.public.{table}"


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_an_untouched_large_value_is_never_null(versioned_rig, identity):
    rig = versioned_rig
    rig.database.execute(f"""
        CREATE TABLE docs (id int PRIMARY KEY, n int, body text, doc jsonb);
        ALTER TABLE docs REPLICA IDENTITY {identity}
    """)
    topic = capture(rig, "docs")
    rig.start()
    rig.database.execute(f"INSERT INTO docs VALUES (1, 0, {LARGE}, to_jsonb({LARGE}))")
    rig.database.execute("UPDATE docs SET n = 1")

    inserted, updated = (record.json()["after"] for record in rig.kafka.wait_for_records(topic, 2))
    assert len(inserted["body"]) == 12_800
    placeholders = dict.fromkeys(["body", "doc"], "__debezium_unavailable_value")
    assert updated == inserted | {"n": 1} | (placeholders if identity == "DEFAULT" else {})


def test_a_new_table_has_its_key_though_its_commit_is_streamed_before_it_is_visible(make_rig):
    rig = make_rig(settings=ABSENT_STANDBY)
    config = {
        "publication.autocreate.mode": "all_tables",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    }
    topic = capture(rig, "late", config)
    rig.start()
    sql = """SET synchronous_commit = on;
             CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1)"""
    with held_commit(rig.database, rig.database.execute, sql):
        holds_for(1, lambda: topic not in rig.kafka.topics())

    (record,) = rig.kafka.wait_for_records(topic, 1)
    fields = json.loads(record.key)["schema"]["fields"]
    assert fields == [{"type": "int32", "optional": False, "field": "id"}]


def test_a_relay_that_counts_as_the_synchronous_standby_does_not_wait_for_itself(make_rig):
    rig = make_rig(settings={"synchronous_standby_names": "*", "synchronous_commit": "local"})
    relay = rig.start()
    pool = ThreadPoolExecutor()
    commit = pool.submit(rig.commit, then="SET synchronous_commit = on")
    pool.shutdown(wait=False)  # A commit that hangs must fail the test, not hang it too.
    commit.result(timeout=30)
    rig.assert_nothing_lost(once=True)
    assert "not yet visible" not in relay.log


def test_the_sequence_goes_on_rising_after_a_restart(rig):
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY, n serial)")
    topic = capture(rig, "t")
    relay = rig.start()
    rig.database.execute("INSERT INTO t VALUES (1)")
    rig.database.execute("UPDATE t SET n = DEFAULT")
    rig.kafka.wait_for_records(topic, 2)
    rig.stop(relay)
    rig.start()
    rig.database.execute("UPDATE t SET n = DEFAULT")

    records = rig.kafka.wait_for_records(topic, 3)
    before, after = (json.loads(record.json()["source"]["sequence"]) for record in records[1:])
    assert int(before[0]) < int(after[0]) <= int(after[1])


BY_COLUMN_RULES = {
    "column.exclude.list": ".*excluded",
    "column.mask.with.3.chars": ".*masked",
    "column.mask.hash.v2.SHA-256.with.salt.secret-salt": ".*hashed",
    "column.truncate.to.2.chars": ".*cut",
}
BY_TRANSFORMS = {
    "transforms": "unwrap,mask,drop",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.unwrap.delete.tombstone.handling.mode": "rewrite",
    "transforms.mask.type": f"{KAFKA}MaskField$Value",
    "transforms.mask.fields": "masked,hashed",
    "transforms.drop.type": f"{KAFKA}ReplaceField$Value",
    "transforms.drop.exclude": "excluded,cut",
}


@pytest.mark.parametrize(
    ("config", "leaks"),
    [(BY_COLUMN_RULES, False), (BY_TRANSFORMS, False), ({}, True)],
    ids=["column rules", "transforms", "a leak is seen"],
)
def test_a_hidden_value_reaches_no_record_dead_letter_log_or_report(rig, config, leaks):
    def insert(first_id):
        """One good row, and one that cannot be converted."""
        rig.database.execute(f"""
            INSERT INTO people SELECT {first_id} + n, (ARRAY[1, 'NaN'::numeric])[n], 'shown',
                                      'secret-a', 'secret-b', 'secret-c', 'secret-d'
            FROM generate_series(1, 2) n
        """)

    rig.database.execute("""
        CREATE TABLE people (id int PRIMARY KEY, n numeric(4,1), note text,
                             excluded text, masked text, hashed text, cut text);
        ALTER TABLE people REPLICA IDENTITY FULL
    """)
    topic = capture(rig, "people", config | {"errors.tolerance": "all"})
    insert(0)
    reports = rig.command("check", "--show-payload", "--json")
    relay = rig.start(arguments=["--verbose"])
    insert(10)
    rig.database.execute("UPDATE people SET id = -id")
    rig.database.execute("DELETE FROM people")
    rig.wait_for_acknowledgement()

    letters = rig.kafka.read(rig.dead_letter_topic)
    assert sorted({letter.json()["op"] for letter in letters}) == ["c", "d", "r", "u"]
    for records in (rig.kafka.read(topic), letters):
        assert "shown" in repr(records)
        assert ("secret" in repr(records)) == leaks
    assert "secret" not in relay.log + repr(rig.kafka.read(rig.position_topic))
    assert leaks or "secret" not in reports.stdout + reports.stderr
