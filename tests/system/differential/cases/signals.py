"""Signals, the snapshots that they ask for, and notifications."""

import json

from ..case import (
    AWAIT,
    BARE_JSON,
    CATCH_UP,
    FILE_SIGNAL,
    JSON_WITH_SCHEMAS,
    KAFKA_SIGNAL,
    Case,
    literal,
    transform,
)
from ..transcript import WATERMARKS

NOTIFYING = {
    **BARE_JSON,
    "notification.enabled.channels": "sink",
    "notification.sink.topic.name": "NAME.notifications",
    # Most notifications have a random key, so only a single partition keeps their order.
    "topic.creation.default.partitions": "1",
    "topic.creation.default.replication.factor": "1",
}
SIGNALLED = {
    **NOTIFYING,
    "snapshot.mode": "no_data",
    "read.only": "true",
    "incremental.snapshot.chunk.size": "2",
    "signal.poll.interval.ms": "100",
}
BY_TABLE = {**SIGNALLED, "signal.data.collection": "public.signals"}

TABLES = """
CREATE TABLE a (id int PRIMARY KEY, rank int NOT NULL UNIQUE, colour text);
INSERT INTO a SELECT n, 100 - n, (ARRAY['red', 'blue'])[n % 2 + 1] FROM generate_series(1, 5) n;
CREATE TABLE b (region text, id bigint, PRIMARY KEY (region, id));
INSERT INTO b VALUES ('west', 1), ('east', 2), ('east', 1), ('west', 7);
"""
# Unless a snapshot is incremental, Debezium reads in the order of storage, and walpost by key.
IN_KEY_ORDER = "CLUSTER b USING b_pkey;"
SIGNAL_TABLE = """
CREATE TABLE signals (id varchar(42) PRIMARY KEY, type varchar(32) NOT NULL, data varchar(2048));
"""
ODD_TABLES = """
CREATE TABLE empty (id int PRIMARY KEY);
CREATE TABLE keyless (n int);
INSERT INTO keyless VALUES (1);
"""
LAST_CHANGE = "INSERT INTO b VALUES ('last', 0)"
# Without it `source.sequence` would show whether a row was read before the signal's commit.
FIRST_CHANGE = "INSERT INTO signals VALUES ('s0', 'log', '{\"message\": \"hello\"}')"
# With read.only, Debezium may finish a snapshot before it sees the next signal.
WITH_WATERMARKS = {**BY_TABLE, "read.only": "false"}
# How many chunks go out before a pause or a stop takes effect is a matter of timing.
CHUNK_REPORTS = '"type":"IN_PROGRESS"|"snapshot-window-'


def row(id: str, type: str, data: dict | None = None) -> str:
    text = literal(None if data is None else json.dumps(data))
    return f"INSERT INTO signals VALUES ('{id}', '{type}', {text});"


def message(id: str, type: str, data: dict) -> str:
    return json.dumps({"id": id, "type": type, "data": data})


def tables(*names: str, **more: object) -> dict:
    options = {key.replace("_", "-"): value for key, value in more.items()}
    return {"data-collections": [f"public.{name}" for name in names], **options}


def where(table: str, filter: str) -> list[dict]:
    return [{"data-collection": f"public.{table}", "filter": filter}]


def completed(count: int = 1) -> str:
    return f"{AWAIT}{count} COMPLETED"


def execute(id: str, *names: str, **more: object) -> str:
    return row(id, "execute-snapshot", tables(*names, **more))


CASES = [
    Case(
        "signal_incremental",
        {
            **BY_TABLE,
            **JSON_WITH_SCHEMAS,
            "table.include.list": "public.a,public.b",
            "publication.autocreate.mode": "filtered",
            "provide.transaction.metadata": "true",
        },
        TABLES + SIGNAL_TABLE,
        [FIRST_CHANGE, execute("s1", "b", "a"), completed(), LAST_CHANGE],
    ),
    Case(
        "signal_conditions",
        BY_TABLE,
        TABLES + SIGNAL_TABLE,
        [
            FIRST_CHANGE,
            execute("s1", "a", "b", additional_conditions=where("A", "colour = 'blue'")),
            completed(1),
            execute("s2", "a", type="INCREMENTAL", surrogate_key="rank"),
            completed(2),
            LAST_CHANGE,
        ],
    ),
    Case(
        "signal_odd_tables",
        BY_TABLE,
        TABLES + SIGNAL_TABLE + ODD_TABLES,
        [
            FIRST_CHANGE,
            execute("s1", "missing", "empty"),
            completed(1),
            row("s2", "execute-snapshot", {}),
            row("s3", "no-such-action"),
            execute("s4", "missing"),
            completed(2),
            execute("s5", "keyless", "a", "b", additional_conditions=where("[ab]", "nonsense")),
            completed(3),
            LAST_CHANGE,
        ],
    ),
    Case(
        "signal_blocking",
        BY_TABLE,
        TABLES + IN_KEY_ORDER + SIGNAL_TABLE,
        [
            FIRST_CHANGE,
            execute(
                "s1",
                "b",
                "a",
                type="blocking",
                additional_conditions=where("a", "SELECT * FROM a WHERE id > 2 ORDER BY id"),
            ),
            completed(),
            LAST_CHANGE,
        ],
    ),
    Case(
        "signal_pause_and_resume",
        WITH_WATERMARKS,
        TABLES + SIGNAL_TABLE,
        [
            FIRST_CHANGE,
            execute("s1", "a") + row("s2", "pause-snapshot"),
            f"{AWAIT}1 PAUSED",
            row("s3", "resume-snapshot"),
            completed(),
            LAST_CHANGE,
        ],
        ignored=CHUNK_REPORTS,
    ),
    Case(
        "signal_stop",
        WITH_WATERMARKS,
        TABLES + SIGNAL_TABLE,
        [
            FIRST_CHANGE,
            execute("s1", "a", "b") + row("s2", "stop-snapshot", tables("b")),
            completed(),
            execute("s3", "a", "b") + row("s4", "stop-snapshot", {}),
            "INSERT INTO b VALUES ('next', 0)",
            CATCH_UP,
            LAST_CHANGE,
        ],
        ignored=CHUNK_REPORTS + '|"op":"r"',
    ),
    Case(
        "signal_watermarks",
        WITH_WATERMARKS,
        TABLES + SIGNAL_TABLE,
        [FIRST_CHANGE, execute("s1", "a"), completed(), LAST_CHANGE],
        difference="Watermarks",
        edits={WATERMARKS: ""},
    ),
    Case(
        "signal_from_kafka",
        {
            **SIGNALLED,
            "signal.enabled.channels": "kafka",
            "signal.kafka.topic": "NAME-signal",
            "signal.kafka.bootstrap.servers": "BROKERS",
        },
        TABLES,
        [KAFKA_SIGNAL + message("k1", "execute-snapshot", tables("a")), completed(), LAST_CHANGE],
    ),
    Case(
        "signal_from_file",
        {**SIGNALLED, "signal.enabled.channels": "file", "signal.file": "SIGNAL_FILE"},
        TABLES,
        [FILE_SIGNAL + message("f1", "execute-snapshot", tables("[b]")), completed(), LAST_CHANGE],
    ),
    Case(
        "notifications_of_the_first_snapshot",
        {
            **NOTIFYING,
            "table.include.list": "public.a,public.b,public.empty",
            "signal.data.collection": "public.signals",
            "transforms": "route,mark",
            **transform(
                "route",
                "org.apache.kafka.connect.transforms.RegexRouter",
                {"regex": "(.*)", "replacement": "$1.routed"},
            ),
            **transform(
                "mark",
                "org.apache.kafka.connect.transforms.InsertField$Value",
                {"static.field": "site", "static.value": "north"},
            ),
        },
        TABLES
        + IN_KEY_ORDER
        + SIGNAL_TABLE
        + ODD_TABLES
        + row("old", "execute-snapshot", tables("a")),
        [completed(), LAST_CHANGE],
    ),
]
