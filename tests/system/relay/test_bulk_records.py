"""One backlog gives the same records in bulk as in the stream, whatever was done in it."""

import json

import pytest

from tests.system.relay import plain
from tests.system.relay.test_bulk import ENTERS, REFUSED, THRESHOLD


class Twins:
    """Two connectors that are stopped at one place. One will stream, and the other read in bulk."""

    def __init__(self, rig, tables, publication=None):
        self.rig = rig
        options = {"provide_transaction_metadata": "true", "skipped_operations": "none"}
        plain.capture(rig, tables, publication, snapshot_mode="no_data", **options)
        del rig.config["heartbeat.interval.ms"]
        rig.config["value.converter.schemas.enable"] = "false"
        rig.log_in_to_kafka = False
        self.config = rig.config

    def fall_behind(self):
        for threshold in "01":
            assert self._start(threshold).stop() == 0

    def assert_alike(self) -> list[dict]:
        """Returns the values of the records."""
        end = self.rig.database.current_lsn()
        streamed = self._records("0", end)
        assert self._records("1", end) == streamed
        return [record[-1] for record in streamed]

    def _start(self, threshold):
        names = dict.fromkeys(("slot.name", "topic.prefix", "name"), f"{self.rig.name}_{threshold}")
        self.rig.config = self.config | names | {THRESHOLD: threshold}
        return self.rig.start()

    def _records(self, threshold, end):
        rig, relay = self.rig, self._start(threshold)
        name = rig.config["name"]
        relay.wait_until(lambda: rig.database.confirmed_lsn(name) >= end, "an acknowledgement", 180)
        assert (ENTERS in relay.log) == (threshold == "1")
        assert REFUSED not in relay.log
        assert relay.stop() == 0
        found = []
        for topic in (topic for topic in rig.kafka.topics() if topic.startswith(name)):
            for record in rig.kafka.read(topic):
                value = json.loads((record.value or b"{}").replace(name.encode(), b""))
                # What remains of the time is the commit's, unless a message has no transaction.
                source = value.get("source", {})
                source.pop("sequence", None)  # It starts from where the slot was made.
                for part in [value] if source.get("txId") else [value, source]:
                    for clock in ("ts_ms", "ts_us", "ts_ns"):
                        part.pop(clock, None)
                key = record.key and record.key.replace(name.encode(), b"")
                found.append((topic.removeprefix(name), record.partition, key, value))
        return sorted(found, key=lambda record: record[:2])


def inserted(values) -> list[int]:
    return sorted(value["after"]["id"] for value in values if value.get("op") == "c")


WRITES = [
    "INSERT INTO item SELECT n, 'é' || n, NULL FROM generate_series({n}, {n} + 20) n",
    "UPDATE item SET body = (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 200) i)"
    " WHERE id = {n}",
    "UPDATE item SET name = 'changed' WHERE id = {n}",
    "SELECT pg_logical_emit_message(false, 'alone', '{n}')",
    "DELETE FROM item WHERE id = {n} + 1; SELECT pg_logical_emit_message(true, 'within', '{n}')",
    "ALTER TABLE item ADD c{n} timestamptz; UPDATE item SET c{n} = '2020-01-02' WHERE id = {n} + 2",
    "BEGIN; INSERT INTO item VALUES ({n} + 50); ROLLBACK",
    "SELECT pg_replication_origin_session_setup('{origin}');"
    " INSERT INTO item VALUES ({n} + 51); COMMIT; SELECT pg_replication_origin_session_reset()",
    "TRUNCATE item",
]


def test_every_kind_of_message(versioned_rig):
    rig = versioned_rig
    rig.database.execute("CREATE TABLE item (id int PRIMARY KEY, name text, body text)")
    rig.database.execute("SELECT pg_replication_origin_create(%s)", [rig.name])
    twins = Twins(rig, "item")
    twins.fall_behind()
    for n in range(100, 1100, 100):
        for write in WRITES:
            with rig.database.connect() as connection:
                connection.execute(write.format(n=n, origin=rig.name))
    rig.database.execute("SELECT pg_replication_origin_drop(%s)", [rig.name])

    assert len(twins.assert_alike()) > 400


ROLE_SETTINGS = [
    "DateStyle = 'German'",
    "TimeZone = 'Asia/Tokyo'",
    "IntervalStyle = 'sql_standard'",
    "bytea_output = 'escape'",
    "extra_float_digits = -5",
    "statement_timeout = '2s'",
    "logical_decoding_work_mem = '64kB'",
    "default_transaction_isolation = 'serializable'",
    "default_transaction_read_only = on",
    "search_path = ''",
]


@pytest.mark.full
def test_transactions_that_span_ranges_under_odd_settings(make_rig, version):
    rig = make_rig(version, settings={"max_prepared_transactions": 10})
    rig.postgres.admin.execute(
        "CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0"
    )
    rig.database = database = rig.postgres.database("latin")
    rig.config["database.dbname"] = "latin"
    database.execute(
        """CREATE TABLE item (id serial PRIMARY KEY, name text DEFAULT repeat('é', 200),
          at timestamptz DEFAULT now(), span interval DEFAULT '1 year 3 s',
          bytes bytea DEFAULT '\\x00ff', ratio float8 DEFAULT pi());
        CREATE TABLE side (id int PRIMARY KEY DEFAULT nextval('item_id_seq'))"""
    )
    for setting in ROLE_SETTINGS:
        database.execute(f"ALTER ROLE {rig.role} SET {setting}")
    twins = Twins(rig, "item,side")
    twins.fall_behind()
    insert = "INSERT INTO item SELECT FROM generate_series(1, 5)"
    with database.connect(autocommit=False) as long, database.connect(autocommit=False) as vain:
        for n in range(80):
            database.execute(insert)
            long.execute(f"SAVEPOINT a; {insert}; SAVEPOINT b; {insert}; ROLLBACK TO b")
            vain.execute(insert)
            database.execute(f"BEGIN; {insert}; PREPARE TRANSACTION 'p{n}'")
            if n >= 7:
                database.execute(f"{'COMMIT' if n % 3 else 'ROLLBACK'} PREPARED 'p{n - 7}'")
            if n % 10 == 5:
                long.execute(f"ALTER TABLE side ADD c{n} int; INSERT INTO side (c{n}) VALUES (1)")
                database.execute("CHECKPOINT")
            if n == 70:
                long.commit()
        vain.rollback()
    for n in range(73, 80):
        database.execute(f"COMMIT PREPARED 'p{n}'")

    values = twins.assert_alike()

    ids = database.rows("SELECT id FROM item UNION SELECT id FROM side ORDER BY 1")
    assert inserted(values) == [id for (id,) in ids]


ADMINISTRATION = [
    "ALTER TYPE mood ADD VALUE 'new'",
    "ALTER TABLE t_plain ALTER mood SET DEFAULT 'new'",
    "ALTER TYPE mood RENAME VALUE 'new' TO 'newer'",
    "ALTER TABLE t_plain ALTER id TYPE bigint",
    "ALTER TABLE t_plain RENAME mood TO temper",
    "ALTER TABLE t_plain RENAME TO t_renamed; CREATE VIEW t_plain AS TABLE t_renamed",
    "CREATE TABLE part_b PARTITION OF t_parted FOR VALUES FROM (1000) TO (2000);"
    " SELECT setval('ids', 1000)",
    "ALTER TABLE t_parted DETACH PARTITION part_a",
    "ALTER TABLE t_parted ADD note text DEFAULT 'a'",
    "CREATE TABLE t_new (id int PRIMARY KEY); ALTER PUBLICATION dbz_publication ADD TABLE t_new;"
    " INSERT INTO t_new VALUES (nextval('ids'))",
    "DROP TABLE part_a",
    "VACUUM FULL",
    "ALTER TABLE t_renamed DROP temper CASCADE; CREATE VIEW t_plain AS TABLE t_renamed",
]


@pytest.mark.full
def test_administration(versioned_rig):
    rig = versioned_rig
    rig.database.execute(
        """CREATE TYPE mood AS ENUM ('old'); CREATE SEQUENCE ids;
        CREATE TABLE t_plain (id int PRIMARY KEY, mood mood DEFAULT 'old');
        CREATE TABLE t_parted (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE part_a PARTITION OF t_parted FOR VALUES FROM (0) TO (1000)"""
    )
    twins = Twins(rig, r"t_\w+", "TABLE t_plain, t_parted")
    twins.fall_behind()
    ids = []
    for step in ["SELECT", *ADMINISTRATION]:
        rig.database.execute(step)
        for table in ["t_plain", "t_parted"] * 5:
            ids.append(
                rig.database.value(f"INSERT INTO {table} VALUES (nextval('ids')) RETURNING id")
            )
    ids.append(rig.database.value("SELECT id FROM t_new"))

    assert inserted(twins.assert_alike()) == sorted(ids)


@pytest.mark.full
def test_schema_changes_among_more_tables_than_plans_are_kept(rig):
    tables = [f"t{n}" for n in range(300)]
    rig.database.execute("CREATE TYPE mood AS ENUM ('m0')")
    create = "CREATE TABLE {} (id int PRIMARY KEY, mood mood, secret text, late int)"
    rig.database.execute(";".join(map(create.format, tables)))
    twins = Twins(rig, r"t\d+", "ALL TABLES")
    twins.config |= {
        "column.exclude.list": r"public\.t\d+\.secret",
        "transforms": "merge",
        "transforms.merge.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.merge.regex": r"(.*)\.public\..*",
        "transforms.merge.replacement": "$1.all",
    }
    twins.fall_behind()
    wanted = {}
    added = {table: {} for table in tables}
    for turn in range(4):
        writes = []
        for table in tables:
            late = turn if turn > 1 else None
            row = {"id": turn, "mood": f"m{turn}", "late": late}
            wanted[table, turn] = row | added[table]
            writes.append(f"INSERT INTO {table} VALUES ({turn}, 'm{turn}', 's', {late or 'NULL'})")
        rig.database.execute(";".join(writes[:10]))
        rig.database.execute(";".join(writes[10:]))
        rig.database.execute(f"ALTER TYPE mood ADD VALUE 'm{turn + 1}'")
        for table in tables[turn::7]:
            rig.database.execute(f"ALTER TABLE {table} ADD c{turn} int DEFAULT {turn}")
            added[table][f"c{turn}"] = turn

    changes = [value for value in twins.assert_alike() if "op" in value]

    assert len(changes) == len(wanted)
    assert {(c["source"]["table"], c["after"]["id"]): c["after"] for c in changes} == wanted
