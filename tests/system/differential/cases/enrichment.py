"""The transforms that read change events and headers, and CloudEvents."""

from ..case import JSON
from . import outbox
from .changes import LAST, LIFE, PEOPLE
from .conversions import BARE, CONNECT_TIMES, DEFAULTS, QUIET, ROWS, on_rows
from .transforms import KAFKA, chain, steps

DEBEZIUM = "io.debezium.transforms."
CHANGED = (
    f"{DEBEZIUM}ExtractChangedRecordState",
    {"header.changed.name": "changed", "header.unchanged.name": "same"},
)
CLOUD = {"value.converter": "io.debezium.converters.CloudEventsConverter"} | QUIET
PARTITIONS = {
    "topic.creation.default.partitions": "23",
    "topic.creation.default.replication.factor": "1",
}


def routing(fields: str, function: str = "java"):
    options = {"partition.payload.fields": fields, "partition.hash.function": function}
    return (f"{DEBEZIUM}partitions.PartitionRouting", options | {"partition.topic.num": "23"})


def to_value(headers: str, fields: str, operation: str):
    options = {"headers": headers, "fields": fields, "operation": operation}
    return (f"{DEBEZIUM}HeaderToValue", options)


def header(name: str, text: str):
    return ("InsertHeader", {"header": name, "value.literal": text})


HASHED = {
    "text": ["''", "'Zoë 😀'", "repeat('é', 8)", "repeat('aé', 13)"],
    "int2": ["-3"],
    "int8": ["-9007199254740993"],
    "bool": ["true", "false"],
    "float4": ["1.1"],
    "float8": ["-0.1", "'NaN'"],
    "numeric(40,2)": ["12.5", "-2.56", "-" + "123456789" * 3],
    "bytea": ["'\\x01fb80'"],
    "date": ["'1960-02-03'"],
    "timestamp": ["'2024-01-02 03:04:05.678'"],
    "text[]": ["'{a,NULL,b}'"],
}
# One value a row, then none, and then one of each.
HASHED_ROWS = [
    ", ".join(value if other == column else "NULL" for other in HASHED)
    for column, values in [*HASHED.items(), (None, ["NULL"])]
    for value in values
] + [", ".join(values[-1] for values in HASHED.values())]

ROUTING = [
    *(
        on_rows(
            f"partition_by_{function}",
            ", ".join(f"c{n} {column}" for n, column in enumerate(HASHED)),
            HASHED_ROWS,
            routing(",".join(f"change.c{n}" for n in range(len(HASHED))), function),
            ("ReplaceField$Value", {"include": "op"}),
            config=BARE | CONNECT_TIMES | PARTITIONS,
        )
        for function in ("java", "murmur")
    ),
    chain(
        "partition_by_source",
        routing("source.table, change . active,change.absent,op,after.age"),
        config=BARE | DEFAULTS | PARTITIONS | {"skipped.operations": "none"},
        setup=PEOPLE,
    ),
]

HEADERS = [
    chain("changed_state", CHANGED, config=BARE),
    chain("changed_state_with_context", CHANGED, ROWS, config=DEFAULTS, setup=PEOPLE),
    on_rows(
        "changed_state_to_value",
        "tags text[], ratio float8, blob bytea, amount numeric(5,2)",
        ["'{a}', 'NaN', 'x', 1", "'{}', 0, NULL, 1); UPDATE t SET amount = 1.5, blob = ('x'"],
        CHANGED,
        to_value("changed,same", "changes,meta.same", "move"),
        config=QUIET | {"tombstones.on.delete": "false"},
    ),
    chain(
        "header_to_value",
        header("app", "shop"),
        header("n", "7"),
        ROWS,
        to_value("n,__debezium.context.connectorName,app,absent", "n,by,email,none", "copy"),
        config=DEFAULTS,
    ),
    chain(
        "header_to_nested_value",
        header("app", "shop"),
        to_value("app", "source.app", "move"),
        config=QUIET | DEFAULTS,
    ),
    chain(
        "header_to_rows",
        header("app", "shop"),
        header("n", "7"),
        to_value("app,n", "after.app,more.n", "copy"),
        changes=LIFE[:2],
        config=QUIET | DEFAULTS,
    ),
    outbox.outbox(
        "header_to_payload",
        config=steps(
            [
                (outbox.ROUTER, outbox.EXPAND | {outbox.PLACEMENT: "type:header"}),
                to_value("id,type", "eventId,about.type", "move"),
            ]
        )
        | QUIET,
        payloads=[outbox.PAYLOADS[0], None],
    ),
]

METADATA = {"fields": "source,op,transaction", "headers": "source,op,transaction"}
TYPE_HEADERS = {outbox.PLACEMENT: "type:header,type:header:dataSchemaName"}
ROUTED = steps(
    [
        (f"{KAFKA}HeaderFrom$Value", METADATA | {"operation": "copy"}),
        (
            outbox.ROUTER,
            outbox.EXPAND | TYPE_HEADERS,
        ),
    ]
) | {"header.converter": JSON, "header.converter.schemas.enable": "true"}

CLOUD_EVENTS = [
    chain(
        "cloud_events",
        config=CLOUD
        | {
            "value.converter.json.schemas.enable": "false",
            "provide.transaction.metadata": "true",
            "skipped.operations": "none",
            "heartbeat.interval.ms": "200",
            "topic.creation.default.partitions": "1",
            "topic.creation.default.replication.factor": "1",
        },
        changes=[*LIFE[:4], LAST],
    ),
    on_rows(
        "cloud_events_with_schemas",
        "amount numeric(5,2), note text DEFAULT 'none'",
        ["1.5, 'a'", "NULL, NULL"],
        config=CLOUD
        | {
            "value.converter.extension.attributes.enable": "false",
            "value.converter.json.decimal.format": "numeric",
            "value.converter.json.replace.null.with.default": "true",
        },
    ),
    outbox.outbox(
        "cloud_events",
        config=CLOUD
        | ROUTED
        | {
            "value.converter.metadata.source": "header",
            "value.converter.schema.data.name.source.header.enable": "true",
        },
        payloads=[*outbox.PAYLOADS[:2], None],
    ),
    outbox.outbox(
        "cloud_events_generated",
        config=CLOUD
        | ROUTED
        | {
            "value.converter.metadata.source": "header,id:generate,type:generate",
            "value.converter.json.schemas.enable": "false",
        },
        payloads=outbox.PAYLOADS[:1],
    ),
]

CASES = ROUTING + HEADERS + CLOUD_EVENTS
