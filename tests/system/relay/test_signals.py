"""Debezium's signals and notifications. The differential suite compares their bytes."""

import fcntl
import json
import re

import pytest
from confluent_kafka import Consumer, TopicPartition

from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.test_check import check, findings
from tests.system.relay.test_takeover import start_debezium, stop_debezium, take_over
from walpost_lab import wait_until

JSON = "org.apache.kafka.connect.json.JsonConverter"
TABLES = """
CREATE TABLE items (id int PRIMARY KEY, rank int NOT NULL UNIQUE);
INSERT INTO items SELECT n, -n FROM generate_series(1, 10) n;
CREATE TABLE parts (LIKE items INCLUDING ALL);
INSERT INTO parts SELECT * FROM items;
CREATE TABLE signals (id text PRIMARY KEY, type text NOT NULL, data text);
"""
ALL = list(range(1, 11))


class Signalled:
    """A connector of plain tables, which takes signals by `channel`."""

    def __init__(self, rig, directory):
        self.rig, self.channel = rig, "source"
        self.topic, self.file = f"{rig.name}-signal", directory / "signals.txt"
        rig.database.execute(TABLES)
        rig.database.execute(f"GRANT SELECT ON items, parts, signals TO {rig.role}")
        rig.publish("TABLE items, parts, signals")
        rig.config = {
            key: value
            for key, value in rig.config.items()
            if not key.startswith(("transforms", "predicates", "key.conv", "value.conv"))
        } | {
            "table.include.list": "public.items,public.parts",
            "snapshot.mode": "no_data",
            "key.converter": JSON,
            "key.converter.schemas.enable": "false",
            "value.converter": JSON,
            "value.converter.schemas.enable": "false",
            "topic.creation.default.partitions": "1",
            "topic.creation.default.replication.factor": "1",
            "signal.data.collection": "public.signals",
            "notification.enabled.channels": "sink,log",
            "notification.sink.topic.name": f"{rig.name}.notifications",
        }

    def use(self, channel):
        self.channel = channel
        self.rig.config |= {"signal.enabled.channels": channel, "signal.poll.interval.ms": "50"}
        self.rig.config["signal.file"] = str(self.file)
        if channel == "kafka":
            self.rig.kafka.create_topic(self.topic, partitions=1)
            self.rig.allow("topic", self.topic, "Read")

    def send(self, id, type, data=None):
        """`data` is a dict, or its text."""
        text = data if data is None or isinstance(data, str) else json.dumps(data)
        line = json.dumps({"id": id, "type": type, "data": data})
        if self.channel == "source":
            self.rig.database.execute("INSERT INTO signals VALUES (%s, %s, %s)", [id, type, text])
        elif self.channel == "kafka":
            self.rig.kafka.write(self.topic, self.rig.name, line)
        else:
            with self.file.open("a") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                file.write(line + "\n")

    def execute(self, id, *tables, where=None, **more):
        data = {"data-collections": [f"public.{table}" for table in tables], **more}
        if where:
            data["additional-conditions"] = [{"data-collection": ".*", "filter": where}]
        self.send(id, "execute-snapshot", data)

    def values(self, suffix):
        topic = f"{self.rig.name}.{suffix}"
        records = self.rig.kafka.read(topic) if topic in self.rig.kafka.topics() else []
        return [json.loads(record.value) for record in records]

    def read_ids(self, table):
        return [v["after"]["id"] for v in self.values(f"public.{table}") if v["op"] == "r"]

    def notified(self, type, id=None):
        return [
            n for n in self.values("notifications") if n["type"] == type and id in (None, n["id"])
        ]

    def wait_for(self, type, id=None, count=1):
        wait_until(lambda: len(self.notified(type, id)) >= count, f"{type} of {id}", 120)


@pytest.fixture
def app(rig, tmp_path):
    return Signalled(rig, tmp_path)


@pytest.mark.parametrize("channel", ["source", "kafka", "file"])
def test_each_action_acts_once_and_a_pause_survives_a_crash(app, rig, channel):
    app.use(channel)
    rig.config |= EXACTLY_ONCE
    relay = rig.start()
    # The lock keeps the snapshots from ending before the later signals are there.
    with rig.database.connect() as locker:
        locker.execute("SELECT pg_advisory_lock(1)")
        waits = "pg_advisory_xact_lock_shared(1)::text = '' AND id > 5"
        app.execute("first", "items", "parts", where=waits)
        app.execute("second", "parts")
        app.send("broken", "execute-snapshot", '{"data-collections": ')
        app.send("pause", "pause-snapshot")
        app.wait_for("PAUSED", count=2)
    app.send("stop", "stop-snapshot", {"data-collections": ["public.parts"]})
    app.send("hello", "log", {"message": "still here"})
    relay.wait_for_log("says: still here")
    assert re.search('ignored the signal "broken" from .*: its data is not valid JSON', relay.log)
    app.wait_for("ABORTED", "second")
    if channel == "file":
        wait_until(lambda: app.file.stat().st_size == 0, "the file to be emptied")
    relay.kill()

    rig.start()
    app.send("resume", "resume-snapshot")
    app.wait_for("COMPLETED", "first")
    app.execute("third", "parts", type="blocking", where="SELECT * FROM parts WHERE id < 3")
    app.wait_for("COMPLETED", count=2)
    # A transaction's commit reaches its topics one by one.
    wait_until(lambda: len(app.read_ids("items") + app.read_ids("parts")) >= 7, "the rows")
    assert app.read_ids("items") == ALL[5:]
    assert app.read_ids("parts") == [1, 2]
    assert [n["id"] for n in app.notified("RESUMED")] == ["first"]
    assert len(app.notified("STARTED", "first")) == len(app.notified("STARTED", "second")) == 1


def test_a_filter_can_neither_write_nor_run_a_second_statement(app, rig):
    rig.database.execute(f"""
        CREATE TABLE written (n int);
        GRANT ALL ON written TO {rig.role};
        CREATE FUNCTION writes() RETURNS bool LANGUAGE sql
          AS 'INSERT INTO written VALUES (1) RETURNING true'""")
    insert = "COMMIT; BEGIN READ WRITE; INSERT INTO written VALUES (1); COMMIT; SELECT"
    conditions = ["writes()", f"true; {insert} true", f"true); {insert} (true"]
    selects = [
        "SELECT * FROM items WHERE writes()",
        "WITH w AS (INSERT INTO written VALUES (1)) SELECT * FROM items",
        f"SELECT * FROM items; {insert} * FROM items",
        f"SELECT * FROM items) t; {insert} * FROM (SELECT * FROM items",
    ]
    relay = rig.start()
    for number, sql in enumerate(conditions + selects):
        kind = "incremental" if sql in conditions else "blocking"
        app.execute(f"s{number}", "items", where=sql, type=kind)
        relay.wait_for_log(f"snapshot s{number}: cannot read public.items")
    app.execute("sound", "parts")
    app.wait_for("COMPLETED", "sound")
    statuses = [n["additional_data"]["status"] for n in app.notified("TABLE_SCAN_COMPLETED")]
    assert statuses == ["SQL_EXCEPTION"] * len(conditions + selects) + ["SUCCEEDED"]
    assert rig.database.rows("SELECT * FROM written") == []
    assert (app.read_ids("items"), app.read_ids("parts")) == ([], ALL)


def test_overlapping_signals_each_have_their_own_notifications(app, rig):
    rig.own_tables()
    rig.config |= {"publication.autocreate.mode": "filtered", "column.exclude.list": ".*rank"}
    relay = rig.start()
    assert rig.published_tables() == {"items", "parts", "signals"}
    with rig.database.connect(autocommit=False) as connection:
        for id, data in {
            "one": {"data-collections": ["public.items"]},
            "long": {"data-collections": ["public.items"], "padding": "x" * 70_000},
            "two": {"data-collections": ["public.parts"], "surrogate-key": "rank"},
        }.items():
            sql = "INSERT INTO signals VALUES (%s, 'execute-snapshot', %s)"
            connection.execute(sql, [id, json.dumps(data)])
    app.wait_for("COMPLETED", "two")
    steps = ["STARTED", "DATA_COLLECTIONS_RESOLVED", "IN_PROGRESS", "TABLE_SCAN_COMPLETED"]
    for id in ("one", "two"):
        sent = [n["type"] for n in app.values("notifications") if n["id"] == id]
        assert sent == [*steps, "COMPLETED"]
    keys = [n["additional_data"]["maximum_key"] for n in app.notified("IN_PROGRESS")]
    assert keys == ["10", "<hidden>"]
    assert (app.read_ids("items"), app.read_ids("parts")) == (ALL, ALL[::-1])
    assert 'ignored the signal "long"' in relay.log
    assert "Incremental Snapshot IN_PROGRESS" in relay.log
    assert "maximum_key" not in relay.log


def test_the_topic_is_read_from_debeziums_offset_once_it_may_be(app, rig):
    group = f"{rig.name}-group"
    rig.config |= {"signal.enabled.channels": "kafka", "signal.kafka.groupId": group}
    rig.allow("group", group, "Describe")
    app.channel = "kafka"
    rig.kafka.create_topic(app.topic, partitions=1)
    app.execute("old", "items")
    consumer = Consumer({"bootstrap.servers": rig.kafka.bootstrap, "group.id": group})
    consumer.commit(offsets=[TopicPartition(app.topic, 0, 1)], asynchronous=False)
    consumer.close()
    for_another = {"type": "execute-snapshot", "data": {"data-collections": ["public.items"]}}
    rig.kafka.write(app.topic, "another", json.dumps(for_another))
    app.execute("new", "parts")

    relay = rig.start()
    relay.wait_for_log(f"cannot read signals from the topic {app.topic}: the principal needs")
    rig.database.execute("INSERT INTO items VALUES (11, 11)")
    rig.kafka.wait_for_records(f"{rig.name}.public.items", 1)
    rig.allow("topic", app.topic, "Read")
    app.wait_for("COMPLETED", "new")
    assert (app.read_ids("items"), app.read_ids("parts")) == ([], ALL)


@pytest.mark.parametrize(
    "channel", ["source", *(pytest.param(c, marks=pytest.mark.full) for c in ("kafka", "file"))]
)
def test_stopping_a_snapshot_releases_a_stream_that_is_held_at_its_row(app, rig, channel):
    app.use(channel)
    rig.database.execute("ALTER TABLE items ADD price numeric(6, 2) DEFAULT 'NaN'")
    relay = rig.start()
    app.execute("bad", "items")
    relay.wait_for_log("held at event")
    app.send("other", "log", {"message": "no cure"})
    relay.wait_for_log("says: no cure")
    relay.wait_for_log("held at event", count=2)

    app.send("stop", "stop-snapshot")
    app.wait_for("ABORTED", "bad")
    rig.database.execute("INSERT INTO parts VALUES (11, 11)")
    rig.kafka.wait_for_records(f"{rig.name}.public.parts", 1)
    assert relay.http("GET", "/readyz").status == 200
    assert relay.log.count("says: no cure") == 1


def test_check_tries_each_channel(app, rig, tmp_path):
    rig.config |= {"signal.enabled.channels": "source,kafka,file", "signal.file": str(tmp_path)}
    rig.database.execute("ALTER TABLE signals ADD more int")
    rig.kafka.create_topic(app.topic, partitions=1)
    rig.allow("topic", app.topic, "Describe")
    table, topic, file = findings(check(rig), "warn", "signals")
    assert ("three columns" in table, "Read right" in topic, "directory" in file) == (True,) * 3

    rig.config["signal.file"] = str(app.file)
    rig.database.execute("ALTER TABLE signals DROP more")
    rig.allow("topic", app.topic, "Read")
    assert len(findings(check(rig), "pass", "signals")) == 3
    assert not app.file.exists()

    rig.config |= {"signal.enabled.channels": "source", "signal.data.collection": "public.signal"}
    assert "names none" in findings(check(rig), "warn", "signals")[0]


@pytest.mark.full
def test_a_forbidden_notification_topic_stops_nothing(app, rig):
    rig.config["notification.sink.topic.name"] = f"forbidden-{rig.name}"
    relay = rig.start()
    app.execute("s1", "items")
    wait_until(lambda: app.read_ids("items") == ALL, "the snapshot")
    assert relay.log.count("cannot send notifications") == 1


@pytest.mark.full
def test_a_takeover_finishes_debeziums_incremental_snapshot(app, rig, connect, stack):
    for table in ("items", "parts"):
        rig.database.execute(f"INSERT INTO {table} SELECT n, -n FROM generate_series(11, 5000) n")
    rig.config["incremental.snapshot.chunk.size"] = "10"
    start_debezium(rig, connect, stack)
    app.execute("s1", "items", "parts", where="id % 2 = 0", **{"surrogate-key": "rank"})
    app.wait_for("IN_PROGRESS", "s1", count=2)
    app.send("pause", "pause-snapshot")
    app.wait_for("PAUSED", "s1")
    # Debezium's offset names the commit before its last record, which must be after the pause.
    for number in (1, 2):
        app.send(f"log{number}", "log", {"message": "later"})
    wait_until(lambda: "log2" in [v["after"]["id"] for v in app.values("public.signals")], "it")
    stop_debezium(rig, connect)
    debeziums = app.read_ids("items")
    wanted = list(range(5000, 0, -2))
    assert 0 < len(debeziums) < len(wanted)

    take_over(rig, connect.worker_file)
    app.wait_for("COMPLETED", "s1")
    assert app.read_ids("items") == debeziums + wanted
    assert app.read_ids("parts") == wanted
