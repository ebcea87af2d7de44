"""The common transforms, alone and in chains, with and without predicates."""

from collections.abc import Mapping, Sequence

from ..case import JSON_WITH_SCHEMAS, Case, transform
from . import outbox
from .changes import FULL, LAST, LIFE, PEOPLE

Step = tuple[str, Mapping[str, str]]

KAFKA = "org.apache.kafka.connect.transforms."
UNWRAP = "io.debezium.transforms.ExtractNewRecordState"
BY_TABLE = "io.debezium.transforms.ByLogicalTableRouter"
DELETES = "delete.tombstone.handling.mode"
ROWS_ONLY = (UNWRAP, {DELETES: "drop"})
SHARDS = """CREATE TABLE shard_1 (id int PRIMARY KEY, n int); INSERT INTO shard_1 VALUES (1, 1);
    CREATE TABLE shard_2 (id int PRIMARY KEY, n int); CREATE TABLE rest (id int PRIMARY KEY)"""
SHARD_CHANGES = [
    "INSERT INTO shard_2 VALUES (1, 2); INSERT INTO rest VALUES (1)",
    "UPDATE shard_2 SET id = 2",
    "DELETE FROM shard_1",
]
PREDICATES = {
    "predicates": "gone,moved,people",
    "predicates.gone.type": f"{KAFKA}predicates.RecordIsTombstone",
    "predicates.moved.type": f"{KAFKA}predicates.HasHeaderKey",
    "predicates.moved.name": "__debezium.oldkey",
    "predicates.people.type": f"{KAFKA}predicates.TopicNameMatches",
    "predicates.people.pattern": ".*people",
}


def steps(listed: Sequence[Step]) -> dict[str, str]:
    keys = {"transforms": ",".join(f"t{n}" for n in range(len(listed)))}
    for n, (java_class, options) in enumerate(listed):
        keys |= transform(f"t{n}", java_class if "." in java_class else KAFKA + java_class, options)
    return keys


def chain(
    name: str,
    *listed: Step,
    config: Mapping[str, str] | None = None,
    setup: str = f"{PEOPLE}; {FULL}",
    changes: Sequence[str] = LIFE,
    **difference,
) -> Case:
    keys = {**JSON_WITH_SCHEMAS, "publication.autocreate.mode": "all_tables", **steps(listed)}
    return Case(f"transform_{name}", keys | dict(config or {}), setup, changes, **difference)


UNWRAPPING = [
    chain("unwrap", (UNWRAP, {}), config={"skipped.operations": "none"}),
    *(
        chain(f"unwrap_{mode.replace('-', '_')}", (UNWRAP, {DELETES: mode}))
        for mode in ("drop", "rewrite", "rewrite-with-tombstone", "delete-to-tombstone")
    ),
    chain(
        "unwrap_added_fields",
        (
            UNWRAP,
            {
                DELETES: "rewrite-with-tombstone",
                "add.fields": "op,table,lsn,source.ts_ms,ts_ms:seen,source.snapshot",
                "add.headers": "op,db,source.schema:where",
            },
        ),
    ),
    chain(
        "unwrap_prefixes",
        (
            UNWRAP,
            {
                "add.fields": "op,source.table",
                "add.fields.prefix": "x_",
                "add.headers": "op",
                "add.headers.prefix": "",
            },
        ),
    ),
    chain(
        "unwrap_routed",
        (UNWRAP, {"route.by.field": "topic"}),
        setup="""CREATE TABLE t (id int PRIMARY KEY, topic text); \
ALTER TABLE t REPLICA IDENTITY FULL;
            INSERT INTO t VALUES (1, 'NAME.a')""",
        changes=["INSERT INTO t VALUES (2, 'NAME.b')", "DELETE FROM t WHERE id = 1"],
    ),
    chain(
        "unwrap_beside_other_records",
        (UNWRAP, {"add.headers": "op"}),
        config={"heartbeat.interval.ms": "200"},
        changes=["SELECT pg_logical_emit_message(true, 'p', 'c')", LAST],
    ),
]

ROUTING = [
    chain(
        "regex_router", ("RegexRouter", {"regex": r"(\w+)\.public\.(.*)", "replacement": "$2_$1"})
    ),
    *(
        chain(
            f"by_table{name}",
            (
                BY_TABLE,
                {"topic.regex": r"(.*)\.shard_\d", "topic.replacement": "$1.all", **options},
            ),
            setup=SHARDS,
            changes=SHARD_CHANGES,
        )
        for name, options in {
            "": {},
            "_shared_keys": {"key.enforce.uniqueness": "false"},
            "_own_field": {
                "key.field.name": "shard",
                "key.field.regex": r".*_(\d)",
                "key.field.replacement": "$1",
            },
        }.items()
    ),
]

FIELDS = [
    chain("extract_key", ("ExtractField$Key", {"field": "id"})),
    chain("extract_value", ("ExtractField$Value", {"field": "after"})),
    chain(
        "value_to_key",
        ROWS_ONLY,
        ("ValueToKey", {"fields": "name,age"}),
        ("ExtractField$Key", {"field": "name"}),
    ),
    chain(
        "replace_field",
        (UNWRAP, {}),
        ("ReplaceField$Value", {"exclude": "email", "renames": "name:title,age:years"}),
        ("ReplaceField$Key", {"renames": "id:key"}),
    ),
    chain("replace_envelope_field", ("ReplaceField$Value", {"include": "op,after"})),
    chain(
        "insert_field",
        (UNWRAP, {}),
        (
            "InsertField$Value",
            {
                "static.field": "origin!",
                "static.value": "shop",
                "topic.field": "topic",
                "partition.field": "partition?",
                "timestamp.field": "at",
            },
        ),
        ("InsertField$Key", {"static.field": "tenant", "static.value": "7"}),
    ),
    chain(
        "mask_field",
        ROWS_ONLY,
        ("MaskField$Value", {"fields": "email,active"}),
        ("MaskField$Value", {"fields": "name,age", "replacement": "42"}),
        ("MaskField$Key", {"fields": "id"}),
    ),
]

HEADERS = [
    chain(
        "insert_and_drop_headers",
        ("InsertHeader", {"header": "app", "value.literal": "shop"}),
        ("InsertHeader", {"header": "number", "value.literal": "007"}),
        ("DropHeaders", {"headers": "__debezium.context.taskId,__debezium.newkey"}),
    ),
    chain(
        "header_from",
        ROWS_ONLY,
        ("HeaderFrom$Value", {"fields": "name,email", "headers": "n,e", "operation": "move"}),
        ("HeaderFrom$Key", {"fields": "id", "headers": "id", "operation": "copy"}),
    ),
    chain(
        "predicates",
        ("Filter", {"predicate": "gone"}),
        ("InsertHeader", {"header": "moved", "value.literal": "yes", "predicate": "moved"}),
        ("Filter", {"predicate": "people", "negate": "true"}),
        config=PREDICATES,
        setup=f"{PEOPLE}; CREATE TABLE rest (id int PRIMARY KEY); INSERT INTO rest VALUES (1)",
    ),
    outbox.outbox(
        "then_other_transforms",
        config=steps(
            [
                (outbox.ROUTER, outbox.EXPAND),
                ("InsertField$Value", {"topic.field": "topic"}),
                ("ReplaceField$Value", {"exclude": "items", "renames": "total:sum"}),
                ("HeaderFrom$Value", {"fields": "paid", "headers": "paid", "operation": "move"}),
                ("RegexRouter", {"regex": "outbox.event.(.*)", "replacement": "$1"}),
            ]
        ),
        payloads=outbox.PAYLOADS[:1],
    ),
]

CASES = UNWRAPPING + ROUTING + FIELDS + HEADERS
