"""Tables, keys and values that walpost must neither guess at, nor pass off as bad events."""

import base64
import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.system.relay.rig import Rig, holds_for
from tests.system.relay.test_change_events import KAFKA, capture
from walpost_lab import outbox, postgres_versions

TOLERANT = {"errors.tolerance": "all"}
MASK = "column.mask.with.3.chars"
SQL = Path(__file__).parents[3] / "sql"


def assert_table_holds(rig, relay, sql, *words):
    """`sql` must hold the stream, though the config tolerates bad events."""
    with rig.database.connect(autocommit=False) as connection:
        connection.execute(sql)
        (lsn,) = connection.execute("SELECT pg_current_wal_insert_lsn() - '0/0'").fetchone()
    line = relay.wait_for_log("held at event")
    assert [word for word in words if word not in line] == []
    holds_for(1, lambda: rig.confirmed_lsn <= lsn)
    assert rig.kafka.read(rig.dead_letter_topic) == []


def test_a_tables_fault_is_not_tolerated(rig):
    rig.database.execute('CREATE TABLE t (id int PRIMARY KEY, "a-b" int, a_b int)')
    config = {"field.name.adjustment.mode": "avro", "snapshot.mode": "no_data"}
    topic = capture(rig, "t", TOLERANT | config)
    relay = rig.start()
    assert_table_holds(rig, relay, "INSERT INTO t VALUES (1, 2, 3)", "a_b")

    rig.stop(relay)
    rig.config["column.exclude.list"] = "public.t.a-b"
    rig.start()
    assert rig.kafka.wait_for_records(topic, 1)[0].json()["after"] == {"id": 1, "a_b": 3}


def test_a_delete_outside_the_replica_identity_gets_no_invented_key(versioned_rig):
    rig = versioned_rig
    rig.database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE);
        ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key
    """)
    topic = capture(rig, "t", TOLERANT)
    check = rig.command("check")
    assert check.returncode == 1
    assert "outside the replica identity" in check.stdout

    relay = rig.start()
    rig.database.execute("INSERT INTO t VALUES (7, 'a'); UPDATE t SET code = 'b'")
    assert_table_holds(rig, relay, "DELETE FROM t", "'id'", "message.key.columns")
    sent = [(record.key, record.json()["op"]) for record in rig.kafka.read(topic)]
    assert sent == [(b"Struct{id=7}", "c"), (b"Struct{id=7}", "u")]

    rig.stop(relay)
    rig.config["message.key.columns"] = "public.t:code"
    rig.start()
    records = rig.kafka.wait_for_records(topic, 4)
    assert [record.key for record in records if record.value is None] == [b"Struct{code=b}"]


def test_a_masked_column_that_stops_being_text_holds(rig):
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY, pin text)")
    topic = capture(rig, "t", TOLERANT | {MASK: "public.t.pin"})
    relay = rig.start()
    rig.database.execute("ALTER TABLE t ALTER pin TYPE int USING pin::int")
    assert_table_holds(rig, relay, "INSERT INTO t VALUES (1, 31415926)", "column.exclude.list")
    assert rig.kafka.read(topic) == []
    assert "31415926" not in relay.log


@pytest.mark.parametrize("column", ["id", "pin"])
def test_a_mask_that_cannot_hold_is_refused_at_the_start(rig, column):
    rig.database.execute("CREATE TABLE t (id text PRIMARY KEY, pin int)")
    capture(rig, "t", {MASK: f"public.t.{column}"})
    assert rig.command("check").returncode == 1
    relay = rig.launch()
    assert relay.wait(60) == 2
    assert f"names public.t.{column}" in relay.log
    assert rig.slot is None


def test_a_dead_letter_lacks_a_hidden_member_or_the_event_holds(rig):
    rig.config |= TOLERANT | {
        "transforms": "outbox,mask",
        "transforms.mask.type": f"{KAFKA}MaskField$Value",
        "transforms.mask.fields": "padding",
    }
    relay = rig.start()
    bad = rig.commit(route="not a topic!", padding=1, filler="private")
    (letter,) = rig.kafka.wait_for_records(rig.dead_letter_topic, 1)
    assert json.loads(letter.json()["after"]["payload"]) == {"n": bad.numbers[0]}

    event_id = rig.database.value(
        "INSERT INTO outbox VALUES (gen_random_uuid(), %s, 'k', 't', %s) RETURNING id::text",
        [rig.name, '[{"padding": "private"}]'],
    )
    assert event_id in relay.wait_for_log("held at event")
    assert len(rig.kafka.read(rig.dead_letter_topic)) == 1
    assert rig.command("skip", "--id", event_id).returncode == 0
    letters = rig.kafka.wait_for_records(rig.dead_letter_topic, 2)
    assert not any(b"private" in letter.value for letter in letters)
    assert "private" not in relay.log


def test_money_has_the_digits_of_the_databases_locale(make_rig, stack, monkeypatch):
    locales = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    locales.chmod(0o755)
    subprocess.run(["localedef", "-i", "ja_JP", "-f", "UTF-8", locales / "ja_JP.UTF-8"], check=True)
    monkeypatch.setenv("LOCPATH", f"{locales}:/usr/lib/locale")
    rig = make_rig(settings={"lc_monetary": "ja_JP.UTF-8"})
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY, v money)")
    rig.database.execute("INSERT INTO t VALUES (1, 1234)")
    config = {"money.fraction.digits": "0", "value.converter.decimal.format": "NUMERIC"}
    topic = capture(rig, "t", config)
    rig.start()
    rig.database.execute("UPDATE t SET v = -5")
    assert [r.json()["after"]["v"] for r in rig.kafka.wait_for_records(topic, 2)] == [1234, -5]


@pytest.mark.full
def test_an_infinite_interval_is_sent(make_rig):
    rig = make_rig(max(postgres_versions.SUPPORTED))
    rig.database.execute("CREATE TABLE t (id int PRIMARY KEY, v interval)")
    topic = capture(rig, "t")
    rig.start()
    rig.database.execute("INSERT INTO t VALUES (1, 'infinity'); UPDATE t SET v = '-infinity'")
    values = [record.json()["after"]["v"] for record in rig.kafka.wait_for_records(topic, 2)]
    assert values == [2**63 - 1, -(2**63)]


@pytest.fixture
def encoded_rig(postgres, kafka, name, stack, start_relay):
    """Makes a rig whose database has another encoding."""

    def make(encoding):
        postgres.database("postgres").execute(
            f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}' LOCALE 'C'"
        )
        database = postgres.database(name)
        database.execute(f"{outbox.DEBEZIUM_TABLE}; {outbox.NOISE_TABLE}")
        return Rig(postgres, database, kafka, name, start_relay, stack)

    stack.callback(postgres.drop_database, name)
    return make


@pytest.mark.parametrize(
    ("encoding", "good", "bad"), [("WIN1252", "80", "81"), ("SQL_ASCII", "e282ac", "e9")]
)
def test_text_with_no_utf8_form_is_one_bad_event(encoded_rig, monkeypatch, encoding, good, bad):
    monkeypatch.setenv("PGCLIENTENCODING", "UTF8")
    rig = encoded_rig(encoding)
    rig.config |= TOLERANT
    rig.publish("ALL TABLES")
    rig.config["publication.autocreate.mode"] = "disabled"

    def write():
        for digits in (bad, good):
            text = f"convert_from('\\x{digits}', '{encoding}')"
            rig.database.execute(f"""
                INSERT INTO noise VALUES (1, {text});
                INSERT INTO outbox VALUES (gen_random_uuid(), '{rig.name}', {text}, 't', '{{}}')
            """)

    write()  # For the snapshot.
    rig.start()
    write()

    assert [record.key for record in rig.kafka.wait_for_records(rig.topic, 2)] == ["€".encode()] * 2
    for letter in rig.kafka.wait_for_records(rig.dead_letter_topic, 2):
        kept = json.loads(letter.value.decode())["after"]["aggregateid"]
        assert base64.b64decode(kept["base64"]) == bytes.fromhex(bad)
    assert len(rig.kafka.read(rig.dead_letter_topic)) == 2


def test_emit_event_works_in_latin1(encoded_rig, monkeypatch):
    monkeypatch.setenv("PGCLIENTENCODING", "UTF8")
    rig = encoded_rig("LATIN1")
    rig.database.execute((SQL / "emit_event.sql").read_text())
    rig.config |= {
        "transforms": "decode,outbox",
        "transforms.decode.type": "DecodeLogicalDecodingMessageContent",
    }
    rig.start()
    rig.database.execute(f"""SELECT emit_event('{rig.name}', 'é', 'Made', '{{"a": "ü"}}')""")
    (record,) = rig.kafka.wait_for_records(rig.topic, 1)
    assert (record.key, record.json()) == ("é".encode(), {"a": "ü"})
