"""The event router, with each of its options, converters and type modes."""

from collections.abc import Mapping, Sequence

from ..case import BARE_JSON, JSON, JSON_WITH_SCHEMAS, STRING, Case, literal, transform

ROUTER = "io.debezium.transforms.outbox.EventRouter"
BINARY_DATA = "io.debezium.converters.BinaryDataConverter"
PLACEMENT = "table.fields.additional.placement"
EXPAND = {"table.expand.json.payload": "true"}
PAYLOADS = (
    '{"total": 12.5, "items": [{"sku": "a", "n": 1}, {"sku": "b", "n": 2}], "paid": true}',
    '{"note": "Zoë said \\"😀\\"\\n\\u0001/\\\\", "deep": {"er": {"big": 9007199254740993}}}',
    "{}",
)
# Name, type, and the value in every row.
EXTRAS = (
    ("part", "int", "4"),
    ("version", "int NOT NULL", "3"),
    ("trace", "text", "NULL"),
    ("at_ms", "timestamp(3)", "'2024-01-02 03:04:05.678'"),
    ("at_us", "timestamp", "'2024-01-02 03:04:05.678901'"),
    ("at_zone", "timestamptz", "'2024-01-02 03:04:05.12+02'"),
    ("day", "date", "'2024-02-29'"),
    ("clock", "time", "'13:14:15.161718'"),
    ("amount", "numeric(10,2)", "-1234.5"),
    ("ratio", "float8", "12345678.9"),
    ("flag", "bool", "true"),
    ("big", "int8", "-9223372036854775808"),
    ("blob", "bytea", "'\\x00fbff3e'"),
    ("tags", "text[]", """'{a,"b \\"c\\"",NULL}'"""),
    ("meta", "jsonb", """'{"k": "é"}'"""),
)
TYPED = [
    "at_ms",
    "at_us",
    "at_zone",
    "day",
    "clock",
    "amount",
    "ratio",
    "flag",
    "big",
    "tags",
    "meta",
    "trace",
]


def event(n: int, payload: str | None, key: str | None = None, route: str = "NAME") -> str:
    values = (
        f"md5('{n}')::uuid, '{route}', {key or literal(f'{n % 5}')}, 'Made', {literal(payload)}"
    )
    return f"INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload) VALUES ({values})"


def table(payload: str = "jsonb", key: str = "varchar(255) NOT NULL", more: str = "") -> str:
    return f"""CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype varchar(255),
        aggregateid {key}, type varchar(255) NOT NULL, payload {payload}{more})"""


def router(options: Mapping[str, str] | None = None, config: Mapping[str, str] | None = None):
    return {
        "table.include.list": "public.outbox",
        "publication.autocreate.mode": "filtered",
        **BARE_JSON,
        "key.converter": STRING,
        "transforms": "outbox",
        **transform("outbox", ROUTER, options),
        **(config or {}),
    }


def outbox(
    name: str,
    options: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    *,
    ddl: str = table(),
    payloads: Sequence[str | None] = PAYLOADS,
    then: Sequence[str] = (),
    **difference,
) -> Case:
    """The first payload is in the snapshot, and all are streamed."""
    changes = [event(n, payload) for n, payload in enumerate(payloads, 1)]
    setup = f"{ddl}; {event(0, payloads[0])}"
    return Case(f"outbox_{name}", router(options, config), setup, [*changes, *then], **difference)


def wide(
    name: str, options: Mapping[str, str], config: Mapping[str, str] | None = None, **difference
) -> Case:
    """A trigger fills the extra columns, since a default would show in their schemas."""
    columns = "".join(f", {column} {kind}" for column, kind, _ in EXTRAS)
    fill = "".join(f"NEW.{column} := {value};" for column, _, value in EXTRAS)
    ddl = f"""{table(more=columns)};
        CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {fill} RETURN NEW; END$$;
        CREATE TRIGGER fill BEFORE INSERT ON outbox FOR EACH ROW EXECUTE FUNCTION fill()"""
    return outbox(name, options, config, ddl=ddl, payloads=PAYLOADS[:1], **difference)


def placed(place: str, columns: Sequence[str] = TYPED) -> dict[str, str]:
    return {PLACEMENT: ",".join(f"{column}:{place}" for column in columns)}


def keyed(name: str, kind: str, keys: Sequence[str], config: Mapping[str, str]) -> Case:
    rows = [event(n, "{}", key) for n, key in enumerate(keys)]
    return Case(f"outbox_key_{name}", router({}, config), f"{table(key=kind)}; {rows[0]}", rows[1:])


def message(n: int, payload: str = '{"a": 1, "b": ["x"]}', transactional: str = "true") -> str:
    content = f"""{{"id": "e{n}", "aggregatetype": "NAME", "aggregateid": "k{n}", "type": "Made",
        "payload": {payload}}}"""
    return f"SELECT pg_logical_emit_message({transactional}, 'outbox', {literal(content)})"


def tableless(
    name: str,
    options: Mapping[str, str],
    config: Mapping[str, str],
    changes: Sequence[str],
    **difference,
) -> Case:
    decode = "io.debezium.connector.postgresql.transforms.DecodeLogicalDecodingMessageContent"
    keys = {
        "transforms": "decode,outbox",
        "publication.autocreate.mode": "no_tables",
        "snapshot.mode": "no_data",
        **transform("decode", decode),
        **config,
    }
    return Case(f"outbox_tableless{name}", router(options, keys), table(), changes, **difference)


PARTITIONED = f"""{table()} PARTITION BY HASH (id);
    CREATE TABLE outbox_0 PARTITION OF outbox FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE outbox_1 PARTITION OF outbox FOR VALUES WITH (MODULUS 2, REMAINDER 1)"""
UPDATE = "UPDATE outbox SET type = 'Changed' WHERE aggregateid = '1'"
LAST = event(99, "{}")
BYTES = ("\\x00ff0a80", "\\x", "\\x7b7d")
EMPTY = ("x", None, "", " \t\n", "{}")
HEARTBEAT = {"heartbeat.interval.ms": "200"}

ROUTING = [
    outbox("defaults"),
    outbox(
        "reference",
        {"route.topic.replacement": "${routedByValue}.events", PLACEMENT: "type:header:eventType"}
        | EXPAND,
        HEARTBEAT,
    ),
    Case(
        "outbox_own_column_names",
        router(
            {
                "table.field.event.id": "event_id",
                "table.field.event.key": "Tenant Id",
                "table.field.event.payload": "body",
                "table.field.event.type": "unused",
                "route.by.field": "stream",
            }
        ),
        """CREATE TYPE stream AS ENUM ('NAME', 'other');
           CREATE TABLE outbox (event_id bigserial PRIMARY KEY, "Tenant Id" int, stream stream,
             body text);
           INSERT INTO outbox VALUES (DEFAULT, 7, 'NAME', 'first')""",
        ["INSERT INTO outbox VALUES (DEFAULT, 8, 'NAME', 'second')"],
    ),
    outbox(
        "regex_groups",
        {
            "route.topic.regex": r"(?<team>\p{Alpha}+)_(\w+?)(-v\d+)?",
            "route.topic.replacement": r"$2\.${team}$3",
        },
        then=[event(7, "{}", route="pay_NAME-v2"), event(8, "{}", route="pay_NAME")],
    ),
    outbox("regex_lazy", {"route.topic.regex": "(.+?)", "route.topic.replacement": "NAME.$1."}),
    outbox("fixed_topic", {"route.topic.replacement": "all.NAME"}),
    outbox("null_route_stops", then=[event(7, "{}").replace("'NAME'", "NULL")]),
    outbox("update_and_delete", then=[UPDATE, "DELETE FROM outbox", "TRUNCATE outbox", LAST]),
    outbox("update_is_error", {"table.op.invalid.behavior": "error"}, then=[UPDATE, LAST]),
    outbox("update_is_fatal", {"table.op.invalid.behavior": "fatal"}, then=[UPDATE, LAST]),
    outbox(
        "deleted_in_its_transaction",
        then=[f"{event(7, '{}')}; DELETE FROM outbox", f"{event(8, '{}')}; ROLLBACK", LAST],
    ),
    outbox("no_snapshot", {}, {"snapshot.mode": "no_data", "skipped.operations": "u,d,t"}),
    outbox("no_context_headers", {}, {"extended.headers.enabled": "false"}),
    outbox(
        "topic_creation",
        {},
        {
            "topic.creation.default.partitions": "11",
            "topic.creation.default.replication.factor": "1",
        },
    ),
    outbox("partitioned_by_root", {}, {"publish.via.partition.root": "true"}, ddl=PARTITIONED),
    outbox(
        "partitioned_by_leaves", {}, {"table.include.list": r"public.outbox_\d"}, ddl=PARTITIONED
    ),
    outbox(
        "beside_another_table",
        {"predicate": "isOutbox"},
        {
            "table.include.list": "public.outbox,public.people",
            "predicates": "isOutbox",
            "predicates.isOutbox.type": "org.apache.kafka.connect.transforms.predicates."
            "TopicNameMatches",
            "predicates.isOutbox.pattern": r".*\.outbox",
        },
        ddl=f"{table()}; CREATE TABLE people (id int PRIMARY KEY)",
        then=["INSERT INTO people VALUES (1)", "DELETE FROM people"],
    ),
    tableless("", {}, {}, [message(1), message(2, '"text"', "false"), message(3, '"{}"')]),
    tableless(
        "_expanded",
        EXPAND | {PLACEMENT: "type:header:eventType"},
        JSON_WITH_SCHEMAS | {"message.prefix.include.list": "out.*"},
        [
            message(1, '"{\\"a\\": 1}"'),
            "SELECT pg_logical_emit_message(true, 'other', 'not JSON')",
            message(2),
        ],
    ),
]

FIELDS = [
    wide("headers", placed("header", [*TYPED, "blob", "id"])),
    wide("headers_as_strings", placed("header"), {"header.converter": STRING}),
    wide("headers_as_json", placed("header"), {"header.converter": JSON}),
    wide(
        "headers_as_bare_json",
        placed("header"),
        {"header.converter": JSON, "header.converter.schemas.enable": "false"},
    ),
    wide("envelope", placed("envelope"), JSON_WITH_SCHEMAS),
    wide("envelope_as_string", placed("envelope"), {"value.converter": STRING}),
    wide("envelope_expanded", {PLACEMENT: "type:envelope:kind, id : header : x"} | EXPAND),
    wide("envelope_expanded_with_schema", placed("envelope", ["type"]) | EXPAND, JSON_WITH_SCHEMAS),
    wide(
        "schema_version",
        placed("envelope", ["type"]) | {"table.field.event.schema.version": "version"},
        JSON_WITH_SCHEMAS,
    ),
    wide("partition", placed("partition", ["part"])),
    wide("missing_field_stops", placed("header", ["absent"])),
    wide(
        "missing_field_ignored",
        placed("header", ["absent", "type"]) | {"table.field.additional.missing": "ignore"},
    ),
    wide("timestamp_ms", {"table.field.event.timestamp": "at_ms"}),
    wide("timestamp_us", {"table.field.event.timestamp": "at_us"}),
    wide(
        "timestamp_ns",
        {"table.field.event.timestamp": "at_us"},
        {"time.precision.mode": "nanoseconds"},
    ),
    *(
        wide(
            f"modes_{time}",
            {PLACEMENT: ",".join(f"{c}:header,{c}:envelope" for c in [*TYPED[:6], "blob"])},
            {
                "time.precision.mode": time,
                "decimal.handling.mode": decimal,
                "binary.handling.mode": binary,
            },
        )
        for time, decimal, binary in [
            ("connect", "double", "base64"),
            ("isostring", "string", "hex"),
            ("microseconds", "precise", "base64-url-safe"),
            ("adaptive_time_microseconds", "string", "bytes"),
        ]
    ),
    wide(
        "decimal_as_number",
        placed("envelope", ["amount"]),
        {"value.converter.decimal.format": "numeric"},
    ),
]

VALUES = [
    outbox("stock_converters", {}, JSON_WITH_SCHEMAS),
    outbox("string_value", {}, {"value.converter": STRING}, ddl=table("text"), payloads=EMPTY),
    outbox("null_payload", ddl=table("text"), payloads=EMPTY),
    outbox(
        "tombstones",
        {"route.tombstone.on.empty.payload": "true", PLACEMENT: "type:envelope"},
        ddl=table("text"),
        payloads=EMPTY,
    ),
    outbox("expanded_with_schema", EXPAND, JSON_WITH_SCHEMAS),
    outbox("expanded_as_string", EXPAND, {"value.converter": STRING}),
    outbox(
        "expanded_text",
        EXPAND,
        ddl=table("text"),
        payloads=[
            '{ "b" :\n1, "a": "\\u00e9\\/" }',
            "not JSON",
            '{"open": ',
            "12",
            '"s"',
            "",
            None,
        ],
    ),
    outbox(
        "expanded_without_nulls",
        EXPAND
        | {
            "table.json.payload.null.behavior": "ignore",
            "table.json.payload.empty.array.behavior": "ignore",
        },
        payloads=['{"a": null, "b": [], "c": {"d": null, "e": [1, null]}}'],
    ),
    outbox(
        "expanded_with_nulls",
        EXPAND
        | {
            "table.json.payload.null.behavior": "optional_bytes",
            "table.json.payload.empty.array.behavior": "optional_string",
        },
        JSON_WITH_SCHEMAS,
        payloads=['{"a": null, "b": [], "c": {"d": [null], "e": [1, null]}}'],
    ),
    outbox("bytes_as_json", ddl=table("bytea"), payloads=BYTES),
    outbox(
        "byte_array",
        {},
        {"value.converter": "org.apache.kafka.connect.converters.ByteArrayConverter"},
        ddl=table("bytea"),
        payloads=[*BYTES, None],
    ),
    outbox(
        "binary_data_with_delegate",
        {},
        {
            "value.converter": BINARY_DATA,
            "value.converter.delegate.converter.type": JSON,
            "value.converter.delegate.converter.type.schemas.enable": "false",
            **HEARTBEAT,
        },
        ddl=table("bytea"),
        payloads=BYTES,
    ),
    keyed("uuid", "uuid", [f"md5('{n}')::uuid" for n in range(4)], JSON_WITH_SCHEMAS),
    keyed("bigint", "bigint", ["1", "-9223372036854775808", "NULL", "42"], BARE_JSON),
    keyed("text", "text", ["''", "NULL", "'Zoë 😀'", "'a\"b'"], {}),
    keyed("text_as_json", "text", ["''", "NULL", "'Zoë 😀'", "'a\"b'"], BARE_JSON),
    keyed("default", "text DEFAULT 'none'", ["'a'", "NULL", "DEFAULT"], {}),
    keyed("numeric", "numeric(8,3)", ["1.5", "-0.001", "0"], {}),
    keyed("bytes", "bytea", ["'\\x00ff'", "'\\x80'"], {"key.converter": BINARY_DATA}),
]

CASES = ROUTING + FIELDS + VALUES
