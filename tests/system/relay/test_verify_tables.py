"""walpost verify on plain tables."""

import json

import pytest

from tests.system.relay import tables
from tests.system.relay.plain import capture
from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.shapes import nonzero
from tests.system.relay.test_takeover import start_debezium, stop_debezium
from walpost_lab import Process, wait_until
from walpost_lab.fake_registry import FakeRegistry

UNWRAP = {
    "transforms": "unwrap",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.unwrap.delete.tombstone.handling.mode": "rewrite",
    "transforms.unwrap.add.fields": "op,source.ts_ms",
    "key.converter.schemas.enable": "true",
    "value.converter.schemas.enable": "true",
}
CONFLUENT = {
    "": "io.confluent.connect.avro.AvroConverter",
    ".schema.registry.url": "{}/apis/ccompat/v7",
}
APICURIO = {
    "": "io.apicurio.registry.utils.converter.AvroConverter",
    ".apicurio.registry.url": "{}/apis/registry/v2",
    ".apicurio.registry.auto-register": "true",
}


def write_avro(rig, stack, converter):
    url = stack.enter_context(FakeRegistry()).url
    rig.config = {key: value for key, value in rig.config.items() if ".converter" not in key}
    for part in ("key", "value"):
        rig.config |= {f"{part}.converter{key}": v.format(url) for key, v in converter.items()}


def verify(rig, *arguments, code=0):
    done = rig.command("verify", "--json", *arguments)
    assert done.returncode == code
    return json.loads(done.stdout)


def start(rig):
    """Starts a relay, and waits for the end of its first snapshot."""
    relay = rig.start()
    relay.wait_for_log("snapshot finished", timeout=600)
    rig.wait_for_acknowledgement()
    return relay


def found(report):
    return sorted((key["state"], key["key"]) for key in report["keys"])


def lose(rig, relay, statements):
    """Commits changes that the relay never sees, as after a gap that a person accepted."""
    rig.wait_for_acknowledgement()
    rig.stop(relay)
    rig.database.execute(statements)
    skipping = {"skipped.operations": "c,u,d,t"}
    config, rig.config = rig.config, rig.config | skipping
    relay = rig.start()
    rig.wait_for_acknowledgement()
    rig.stop(relay)
    rig.config = config


@pytest.mark.parametrize(
    ("config", "avro"),
    [
        pytest.param({}, None, id="envelope"),
        pytest.param(UNWRAP | EXACTLY_ONCE, None, id="unwrapped", marks=pytest.mark.full),
        pytest.param({}, CONFLUENT, id="confluent", marks=pytest.mark.full),
        pytest.param({}, APICURIO, id="apicurio", marks=pytest.mark.full),
    ],
)
def test_finds_and_repairs_planted_keys(rig, stack, config, avro):
    rig.database.execute("""
        CREATE TABLE items (id int PRIMARY KEY, name text, body text, old int);
        ALTER TABLE items ALTER body SET STORAGE EXTERNAL;
        INSERT INTO items SELECT n, 'a', repeat('x', 5000), n FROM generate_series(1, 10) n;
        CREATE TABLE days (day date, shop text, at timestamp, price numeric(6, 2),
                           PRIMARY KEY (day, shop, at, price)) PARTITION BY LIST (shop);
        CREATE TABLE days_all PARTITION OF days DEFAULT;
        INSERT INTO days VALUES ('2025-06-30', 'it''s', '2025-06-30 14:00:00.25', 1.5);
        CREATE TABLE log (line text)""")
    capture(rig, "items,days,log", "TABLE items, days, log WITH (publish_via_partition_root)")
    rig.config |= config
    if avro:
        write_avro(rig, stack, avro)
    relay = start(rig)
    rig.database.execute("""
        UPDATE items SET name = 'b' WHERE id <= 3;
        DELETE FROM items WHERE id = 4;
        ALTER TABLE items DROP old, ADD stock int NOT NULL DEFAULT 7""")
    report = verify(rig)
    assert (nonzero(report["key_counts"]), report["complete"]) == ({"matching": 10}, True)
    assert ["no key" in (table["skipped"] or "") for table in report["tables"]].count(True) == 1
    lose(
        rig,
        relay,
        """UPDATE items SET name = 'secret' WHERE id = 1; UPDATE items SET stock = 8 WHERE id = 5;
        DELETE FROM items WHERE id = 6; INSERT INTO items VALUES (4), (11);
        UPDATE days SET day = day + 1""",
    )

    text = rig.command("verify", "--table", "items", "--repair").stdout
    report = verify(rig, "--table", "public.items", "--show-values", code=1)

    assert ("differs in value" in text, "secret" in text) == (True, False)
    assert "send 4 rows again, and would send 1 delete. Nothing was sent" in text
    planted = [("missing", "11"), ("missing", "4"), ("stale", "1"), ("stale", "5")]
    assert found(report) == [*planted, ("surplus", '{"id":6}')]
    (stale,) = [key["differences"] for key in report["keys"] if key["key"] == "1"]
    part = "value name" if config else "value after.name"
    assert stale == [{"part": part, "row": '"secret"', "record": '"b"'}]

    rig.start()
    before = len(rig.kafka.read(f"{rig.name}.public.items"))
    assert verify(rig, "--repair", "--yes")["repaired"] == 7
    assert nonzero(verify(rig)["key_counts"]) == {"matching": 11}
    tombstones = 0 if config else 1
    assert len(rig.kafka.read(f"{rig.name}.public.items")) == before + 5 + tombstones


def test_what_a_stopped_relay_has_yet_to_send_is_not_judged(rig):
    rig.database.execute("CREATE TABLE items (id int PRIMARY KEY, name text)")
    rig.database.execute("INSERT INTO items SELECT generate_series(1, 3)")
    capture(rig, "items")
    rig.stop(start(rig))
    rig.database.execute("UPDATE items SET name = 'b' WHERE id = 1; DELETE FROM items WHERE id = 2")

    report = verify(rig, "--repair", "--yes")

    assert nonzero(report["key_counts"]) == {"matching": 1, "in_flight": 2}
    assert (report["complete"], report["repaired"]) == (False, 0)
    for arguments in (["--since", "1h"], ["--table", "absent"], ["--yes"]):
        assert rig.command("verify", *arguments).returncode == 2


@pytest.mark.full
def test_repairs_rows_with_a_key_of_any_type(rig):
    names = tables.capture_odd_keys(rig)
    lose(rig, start(rig), ";".join(f"UPDATE {name} SET n = 0" for name in names))
    rig.start()

    assert verify(rig, "--repair", "--yes")["repaired"] == 2 * len(names)
    assert nonzero(verify(rig)["key_counts"]) == {"matching": 2 * len(names)}


def test_a_repair_deletes_no_row_of_another_table_on_the_topic(rig):
    rig.database.execute("""
        CREATE TABLE a (id text PRIMARY KEY, type text, data text);
        CREATE TABLE b (LIKE a INCLUDING ALL);
        INSERT INTO a VALUES ('a1'); INSERT INTO b VALUES ('b1')""")
    capture(rig, "a,b")
    rig.config |= UNWRAP | {
        "transforms": "unwrap,merge",
        "transforms.merge.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.merge.regex": r"(.*)\.public\..*",
        "transforms.merge.replacement": "$1.all",
    }
    start(rig)

    narrower = rig.command("verify", "--repair", "--yes", "--set", "table.include.list=public.a")
    report = verify(rig, "--repair", "--yes", "--set", "signal.data.collection=public.b")

    assert (narrower.returncode, "repair with the relay's config" in narrower.stderr) == (1, True)
    assert found(report) == [("shared_key", '{"id":"b1"}')]
    assert len(rig.kafka.read(f"{rig.name}.all")) == 2


@pytest.mark.full
def test_debeziums_records_are_in_order_through_a_truncate(rig, connect, stack):
    rig.database.execute("""
        CREATE TYPE pair AS (a int, b int);
        CREATE TABLE items (id int PRIMARY KEY, status text DEFAULT 'new', pair pair, label name,
                            weight float8, price numeric NOT NULL DEFAULT 0, doubled int
                            GENERATED ALWAYS AS (id * 2) STORED);
        CREATE TABLE carts (id int PRIMARY KEY);
        INSERT INTO items (id, price) VALUES (1, 1.50);
        INSERT INTO carts SELECT generate_series(1, 20)""")
    capture(rig, "items,carts", skipped_operations="none")
    rig.config |= {"value.converter.schemas.enable": "true"}
    start_debezium(rig, connect, stack)
    wait_until(lambda: len(rig.kafka.read(f"{rig.name}.public.carts")) == 20, "the snapshot")
    rig.database.execute("""
        TRUNCATE carts; INSERT INTO carts VALUES (1), (21);
        INSERT INTO items (id, status) VALUES (2, NULL);
        INSERT INTO items (id, pair) VALUES (3, (1, 2));
        INSERT INTO items (id, label) VALUES (4, 'a');
        INSERT INTO items (id, weight) VALUES (5, 2e23)""")
    wait_until(lambda: len(rig.kafka.read(f"{rig.name}.public.items")) == 5, "the changes")
    stop_debezium(rig, connect)
    rig.drop_slot()

    report = verify(rig)

    counts = nonzero(report["key_counts"])
    # Java 19 and later print the float as walpost does.
    assert counts in ({"matching": 3, "debezium": 4}, {"matching": 4, "debezium": 3})


@pytest.mark.full
def test_under_pgbench_only_the_planted_keys_are_found(rig, tmp_path):
    pgbench = [rig.postgres.bin / "pgbench", rig.database.dsn]
    Process([*pgbench, "--initialize", "--quiet"], tmp_path / "init.log").check()
    rig.database.execute("DELETE FROM pgbench_accounts WHERE aid > 5000")
    rig.database.execute("INSERT INTO pgbench_accounts VALUES (-1, 1, 0), (-2, 1, 0)")
    capture(rig, "pgbench_accounts,pgbench_branches,pgbench_tellers,pgbench_history")
    relay = start(rig)
    lose(
        rig,
        relay,
        """UPDATE pgbench_accounts SET abalance = 1 WHERE aid = -1;
        UPDATE pgbench_accounts SET aid = -3 WHERE aid = -2""",
    )
    rig.start()
    load = [*pgbench, "--no-vacuum", "--client=3", "--rate=200", "--time=3600"]
    writer = Process(load, tmp_path / "load.log")
    try:
        report = verify(rig, code=1)
        assert found(report) == [("missing", "-3"), ("stale", "-1"), ("surplus", '{"aid":-2}')]
        assert "changed during the run" in report["notes"][0]
        assert verify(rig, "--repair", "--yes")["repaired"] == 3
        assert nonzero(verify(rig)["key_counts"]) == {"matching": 5013}
        assert writer.running
    finally:
        writer.kill()
