"""Where walpost differs on purpose. Each case pins one row of docs/reference/compatibility.md."""

from ..case import BARE_JSON, JSON_WITH_SCHEMAS
from ..transcript import STOPPED
from .changes import FULL, LAST, MESSAGES, ONE_PARTITION, PEOPLE, plain
from .conversions import ZONE
from .enrichment import CLOUD, header, to_value
from .outbox import EXPAND, PLACEMENT, message, outbox, table, tableless, wide
from .reselection import HIDDEN
from .transforms import UNWRAP, chain

NO_CONTEXT = {"extended.headers.enabled": "false"}
WITH_DEFAULTS = {
    "ddl": table("jsonb DEFAULT '[]'", more=", note text DEFAULT 'none'"),
    "payloads": ["{}"],
    "then": ["INSERT INTO outbox VALUES (md5('')::uuid, 'NAME', 'k', 'Made', NULL, NULL)"],
}
NOTE = {PLACEMENT: "note:header,note:envelope"}


def one_row(name: str, columns: str, row: str, config: dict | None = None, **difference):
    setup = f"CREATE TYPE pair AS (a int, b text); CREATE TABLE t (id int PRIMARY KEY, {columns})"
    return plain(name, config, setup, [f"INSERT INTO t VALUES (1, {row})"], **difference)


def one_delete(name: str, *steps, **difference):
    return chain(
        name,
        *steps,
        config=BARE_JSON | NO_CONTEXT | {"snapshot.mode": "no_data"},
        changes=["DELETE FROM people WHERE id = 1"],
        **difference,
    )


PAYLOADS = [
    outbox(
        "expansion_keeps_members",
        EXPAND,
        ddl=table("json"),
        payloads=[
            '{"a": null, "b": [], "c": 10.50, "d": 1e2}',
            '{"e": [{"x": 1}, {"x": 2, "y": 3}]}',
            '{"f": [1, "two"]}',
        ],
        difference="JSON expansion",
        edits={
            '{"c":10.5,"d":100.0}': '{"a":null,"b":[],"c":10.50,"d":1e2}',
            '{"x":1,"y":null}': '{"x":1}',
            r'"{\"f\": [1, \"two\"]}"': '{"f":[1,"two"]}',
        },
    ),
    outbox(
        "expansion_takes_any_json",
        EXPAND,
        payloads=["{}", "[1, 2]", '{"a": 18446744073709551616}'],
        difference="JSON expansion",
        edits={
            '"[1, 2]"': "[1,2]",
            r'"{\"a\": 18446744073709551616}"': '{"a":18446744073709551616}',
        },
    ),
    outbox(
        "expansion_without_a_schema",
        EXPAND,
        JSON_WITH_SCHEMAS | NO_CONTEXT | {"snapshot.mode": "no_data"},
        payloads=['{"f": [1, "two"]}'],
        difference="JSON expansion",
        edits={
            '$2 is {"type":"string","optional":true,'
            '"name":"io.debezium.data.Json","version":1}\n': "",
            r'$2,"payload":"{\"f\": [1, \"two\"]}"': 'null,"payload":{"f":[1,"two"]}',
        },
    ),
    tableless(
        "_with_null",
        {},
        {},
        [message(1, '{"a": null, "b": 1}')],
        difference="JSON expansion",
        edits={'{"b":1}': '{"a":null,"b":1}'},
    ),
    outbox(
        "null_with_default",
        NOTE,
        **WITH_DEFAULTS,
        difference="NULL with a default",
        edits={
            'note = none\n  value = {"payload":"[]","note":"none"}': "note is null\n"
            '  value = {"payload":null,"note":null}'
        },
    ),
    outbox(
        "null_replaced_on_request",
        NOTE,
        {"value.converter.replace.null.with.default": "true"},
        **WITH_DEFAULTS,
    ),
    one_row(
        "null_with_default",
        "n int DEFAULT 7",
        "NULL",
        difference="NULL with a default",
        edits={'"n":7': '"n":null'},
    ),
    wide(
        "zoned_timestamp",
        {"table.field.event.timestamp": "at_zone"},
        NO_CONTEXT
        | {"snapshot.mode": "no_data", "transforms.outbox.table.field.event.payload": "type"},
        difference="`timestamptz` event time",
        edits={
            STOPPED: "outbox.event.NAME partition 3 at 1704157445120\n  key = 1\n"
            '  header id = c4ca4238-a0b9-2382-0dcc-509a6f75849b\n  value = "Made"\n'
        },
    ),
]

COLUMNS = [
    chain(
        "unconvertible_value",
        (UNWRAP, {}),
        config=BARE_JSON | NO_CONTEXT,
        setup="CREATE TABLE t (id int PRIMARY KEY, n numeric(4,1))",
        changes=["INSERT INTO t VALUES (1, 'NaN')"],
        difference="Unconvertible value",
        edits={
            'NAME.public.t partition 0 at <ms>\n  key = {"id":1}\n'
            '  value = {"id":1,"n":null}\n': STOPPED
        },
    ),
    one_row(
        "nested_array",
        "a int[]",
        "'{{1,2},{3,4}}'",
        {"event.converting.failure.handling.mode": "warn"},
        difference="Unconvertible value",
        edits={'"a":[null,null]': '"a":null'},
    ),
    chain(
        "snapshot_of_a_parent",
        (UNWRAP, {}),
        config=BARE_JSON | NO_CONTEXT,
        setup="""CREATE TABLE t (id int PRIMARY KEY) PARTITION BY LIST (id);
            CREATE TABLE t_all PARTITION OF t DEFAULT; INSERT INTO t VALUES (1)""",
        changes=["INSERT INTO t VALUES (2)"],
        difference="Partitioned table",
        edits={'NAME.public.t partition 0 at <ms>\n  key = {"id":1}\n  value = {"id":1}\n': ""},
    ),
    chain(
        "delete_in_nanoseconds",
        (UNWRAP, {"delete.tombstone.handling.mode": "rewrite"}),
        config=BARE_JSON
        | NO_CONTEXT
        | {"snapshot.mode": "no_data", "time.precision.mode": "nanoseconds"},
        setup="""CREATE TABLE t (id int PRIMARY KEY, at timestamp(3) NOT NULL);
            INSERT INTO t VALUES (1, now())""",
        changes=["DELETE FROM t"],
        difference="Deletes in nanoseconds",
        edits={
            STOPPED: 'NAME.public.t partition 0 at <ms>\n  key = {"id":1}\n'
            '  value = {"id":1,"at":0,"__deleted":"true"}\n'
        },
    ),
    one_row(
        "unknown_type",
        "p pair",
        "(1, 'x')",
        difference="Unknown type",
        edits={'"after":{"id":1}': '"after":{"id":1,"p":"(1,x)"}'},
    ),
    one_row(
        "name_type",
        "n name",
        "'x'",
        difference="Needless null",
        edits={'"n":null': '"n":"x"'},
    ),
    one_row(
        "end_of_day",
        "t time",
        "'24:00'",
        {"time.precision.mode": "structured"},
        difference="Needless null",
        edits={'"t":null': '"t":{"hour":24,"minute":0,"second":0,"nanos":0,"precision":6}'},
    ),
    plain(
        "length_of_numeric",
        JSON_WITH_SCHEMAS | {"column.propagate.source.type": ".*n"},
        """CREATE TYPE mood AS ENUM ('ok'); CREATE DOMAIN humour AS mood;
            CREATE TABLE t (id int PRIMARY KEY, n numeric, h humour)""",
        ["INSERT INTO t VALUES (1, 1.5, 'ok')"],
        difference="Length of `numeric`",
        edits={'length":"0"': 'length":"131089","__debezium.source.column.scale":"0"'},
    ),
    plain(
        "masked_citext",
        {"column.mask.with.3.chars": ".*email"},
        "CREATE EXTENSION citext; CREATE TABLE t (id int PRIMARY KEY, email citext)",
        ["INSERT INTO t VALUES (1, 'Ann@example.com')"],
        difference="Masked `citext`",
        edits={'"Ann@example.com"': '"***"'},
    ),
    plain(
        "excluded_key",
        JSON_WITH_SCHEMAS | {"column.exclude.list": ".*id"},
        "CREATE TABLE t (id serial PRIMARY KEY, n int)",
        ["INSERT INTO t (n) VALUES (1)", "DELETE FROM t"],
    ),
    plain(
        "excluded_key_in_snapshot",
        ONE_PARTITION | {"column.exclude.list": ".*id"},
        "CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t VALUES ('a', 1)",
        ["INSERT INTO t VALUES ('b', 2)"],
        difference="Excluded key column",
        edits={'key = {"id":""}': 'key = {"id":"a"}'},
    ),
    plain(
        "counted_message",
        ONE_PARTITION | {"provide.transaction.metadata": "true", "snapshot.mode": "no_data"},
        changes=[MESSAGES[2], LAST],
        difference="Counted messages",
        edits={
            "io.debezium.connector.postgresql.LogicalDecodingMessageMonitor$"
            "LogicalDecodingMessageId@<run>": "LOGICAL_DECODING_MESSAGE"
        },
    ),
    one_row(
        "float_digits",
        "f float4, d float8",
        "2147483648, 2e23",
        difference="Float digits",
        edits={"2.14748365E9": "2.1474836E9", "1.9999999999999998E23": "2.0E23"},
    ),
    plain(
        "mask_wins",
        {"column.truncate.to.2.chars": ".*", "column.mask.with.3.chars": ".*email"},
        f"{PEOPLE}; {FULL}; TRUNCATE people",
        [LAST],
        difference="Overlapping column rules",
        edits={'"email":"la"': '"email":"***"'},
    ),
    one_row(
        "cut_inside_a_character",
        "s text",
        "'a😀'",
        {"column.truncate.to.2.chars": ".*"},
        difference="Truncation",
        edits={r'"a\uD83D"': '"a"'},
    ),
]


def by_code(name: str, change: str, **difference):
    return chain(
        name,
        (UNWRAP, {}),
        config=BARE_JSON | NO_CONTEXT | ONE_PARTITION | {"snapshot.mode": "no_data"},
        setup="""CREATE TABLE t (id int PRIMARY KEY, code text NOT NULL UNIQUE);
            ALTER TABLE t REPLICA IDENTITY USING INDEX t_code_key; INSERT INTO t VALUES (7, 'a')""",
        changes=[change],
        difference="Key outside the replica identity",
        **difference,
    )


def masked(name: str, column: str, **difference):
    return chain(
        name,
        (UNWRAP, {}),
        config=BARE_JSON | NO_CONTEXT | ONE_PARTITION | {"column.mask.with.3.chars": column},
        setup="CREATE TABLE t (id text PRIMARY KEY, pin int)",
        changes=["INSERT INTO t VALUES ('a', 1)"],
        difference="Mask that cannot hold",
        **difference,
    )


RECORD = "NAME.public.t partition 0 at <ms>\n  key = {}\n  value = {}\n"
INVENTED = RECORD.format('{"id":0}', "null")

REFUSALS = [
    by_code("delete_outside_identity", "DELETE FROM t", edits={INVENTED: STOPPED}),
    by_code(
        "update_of_identity",
        "UPDATE t SET code = 'b'",
        edits={
            RECORD.format('{"id":0}\n  header __debezium.newkey = {"id":7}', "null"): "",
            '  header __debezium.oldkey = {"id":0}\n': "",
        },
    ),
    masked(
        "masked_number", ".*pin", edits={RECORD.format('{"id":"a"}', '{"id":"a","pin":1}'): STOPPED}
    ),
    masked(
        "masked_key", ".*id", edits={RECORD.format('{"id":"a"}', '{"id":"***","pin":1}'): STOPPED}
    ),
]

TRANSFORMS = [
    one_delete(
        "older_delete_options",
        (UNWRAP, {"delete.handling.mode": "rewrite"}),
        difference="Older delete options",
        edits={
            "value = null": 'value = {"id":1,"name":"Ann","email":"ann@example.com","age":30,'
            '"active":true,"__deleted":"true"}'
        },
    ),
    one_delete(
        "masking_a_tombstone",
        (UNWRAP, {"delete.tombstone.handling.mode": "delete-to-tombstone"}),
        ("MaskField$Value", {"fields": "email"}),
        difference="Tombstones in transforms",
        edits={
            STOPPED: 'NAME.public.people partition 0 at <ms>\n  key = {"id":1}\n  value is null\n'
        },
    ),
]

FATAL = "Records that a transform cannot take"
DELETED = 'NAME.public.people partition 0 at <ms>\n  key = {"id":1}\n  value '
SURVIVED = [
    one_delete(
        "header_into_null_row",
        header("app", "shop"),
        to_value("app", "after.app", "move"),
        ("ExtractField$Value", {"field": "after"}),
        ("DropHeaders", {"headers": "app"}),
        difference=FATAL,
        edits={STOPPED: f"{DELETED}= null\n{DELETED}is null\n"},
    ),
    chain(
        "zone_of_infinity",
        (ZONE, {"converted.timezone": "+01:00"}),
        (UNWRAP, {}),
        config=BARE_JSON | NO_CONTEXT,
        setup="CREATE TABLE t (id int PRIMARY KEY, at timestamptz)",
        changes=["INSERT INTO t VALUES (1, 'infinity')"],
        difference=FATAL,
        edits={
            STOPPED: 'NAME.public.t partition 0 at <ms>\n  key = {"id":1}\n'
            '  value = {"id":1,"at":"infinity"}\n'
        },
    ),
    one_delete(
        "metadata_of_text",
        ("ExtractField$Value", {"field": "op"}),
        ("SetSchemaMetadata$Value", {"schema.name": "op"}),
        difference=FATAL,
        edits={STOPPED: f'{DELETED}= "d"\n{DELETED}is null\n'},
    ),
    chain(
        "cloud_events_of_rows",
        (UNWRAP, {}),
        config=BARE_JSON | CLOUD | {"snapshot.mode": "no_data"},
        changes=[LAST],
        difference="CloudEvents without metadata",
        edits={
            'NAME.public.people partition 1 at <ms>\n  key = {"id":99}\n  value is null\n': STOPPED
        },
    ),
]

CASES = [*PAYLOADS, *COLUMNS, *REFUSALS, *TRANSFORMS, *SURVIVED, HIDDEN]
