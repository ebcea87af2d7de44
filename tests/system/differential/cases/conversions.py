"""The transforms that change types, times and the shape of a value."""

from ..case import BARE_JSON, STRING, literal
from . import outbox
from .changes import LAST, PEOPLE
from .transforms import DELETES, UNWRAP, Step, chain, steps

QUIET = {"extended.headers.enabled": "false"}
BARE = BARE_JSON | QUIET
CONNECT_TIMES = {"time.precision.mode": "connect"}
DEFAULTS = {"value.converter.replace.null.with.default": "true"}
ROWS = (UNWRAP, {})
ZONE = "io.debezium.transforms.TimezoneConverter"
TYPES = ("int8", "int16", "int32", "int64", "float32", "float64", "boolean", "string")
# Before Java 19, large floats have digits to spare.
LARGE = [target for target in TYPES if target != "float32"]


def on_rows(name: str, columns: str, rows: list[str], *more: Step, config=BARE, **difference):
    """The first row is in the snapshot. The others are streamed, and then it is deleted."""
    inserts = [f"INSERT INTO t VALUES ({n}, {row})" for n, row in enumerate(rows)]
    setup = f"CREATE TABLE t (id int PRIMARY KEY, {columns}); ALTER TABLE t REPLICA IDENTITY FULL"
    changes = [*inserts[1:], "DELETE FROM t WHERE id = 0"]
    return chain(
        name, *more, config=config, setup=f"{setup}; {inserts[0]}", changes=changes, **difference
    )


def on_payloads(name: str, payloads: list[str], *more: Step, router=None, config=None, **rest):
    keys = steps([(outbox.ROUTER, outbox.EXPAND | (router or {})), *more]) | QUIET
    return outbox.outbox(name, config=keys | (config or {}), payloads=payloads, **rest)


def casts(name: str, column: str, values: list[str], types=TYPES, config=BARE):
    """Each value is cast to each of the types."""
    return on_rows(
        f"cast_{name}",
        ", ".join(f"as_{target} {column}" for target in types),
        [", ".join([value] * len(types)) for value in [*values, "NULL"]],
        ROWS,
        ("Cast$Value", {"spec": ",".join(f"as_{target}:{target}" for target in types)}),
        config=config,
    )


def to_time(field: str, target: str, **options: str) -> Step:
    keys = {key.replace("_", "."): value for key, value in options.items()}
    return ("TimestampConverter$Value", {"field": field, "target.type": target, **keys})


CASTS = [
    casts(
        "integers",
        "int8",
        ["0", "300", "-70000", "9007199254740993", "-9223372036854775807"],
        LARGE,
    ),
    casts("reals", "float8", ["0.5", "-300.9", "3e9", "-1e19", "1e300", "'NaN'", "'-Infinity'"]),
    casts("floats", "float4", ["1.1", "-65537.5"]),
    casts("decimals", "numeric(40,9)", ["12.5", "-0.000000001", "-300.9", "123456789" * 3, "0"]),
    casts("text", "text", ["'12'", "'+7'", "'-128'", "'007'"]),
    casts("words", "text", ["' 1e2 '", "'.5d'", "'-Infinity'", "'1e999'"], TYPES[4:]),
    casts("booleans", "bool", ["true", "false"]),
    casts(
        "timestamps",
        "timestamp",
        ["'2024-01-02 03:04:05.678'", "'2024-01-02'", "'1969-07-20 20:17'"],
        LARGE,
        config=BARE | CONNECT_TIMES,
    ),
    on_rows(
        "cast_with_schemas",
        "n int NOT NULL DEFAULT 5, yes text DEFAULT 'TRUE', blob bytea, day date, "
        "kept int DEFAULT 1",
        ["1, 'no', '\\xfbff', '2024-02-29', 2", "2, NULL, NULL, NULL, NULL"],
        (UNWRAP, {DELETES: "rewrite-with-tombstone"}),
        ("Cast$Value", {"spec": "n : STRING,yes:boolean,blob:string,day:string,absent:int8"}),
        ("ExtractField$Key", {"field": "id"}),
        ("Cast$Key", {"spec": "string"}),
        config=QUIET | CONNECT_TIMES | DEFAULTS,
    ),
    on_payloads(
        "cast_members",
        ['{"a": 12.75, "b": "7", "c": 3, "d": 1.5e-7, "e": {"a": 1}}'],
        ("Cast$Value", {"spec": "a:int32,b:int64,c:string,d:string"}),
        config={"value.converter.schemas.enable": "true"},
    ),
]

MOMENTS = [
    "2024-02-29 13:04:05.678901",
    "2023-12-31 00:00:00.007",
    "2022-01-01 12:00",
    "1969-12-31 23:59:59.9995",
    "1582-10-14 23:00",
    "0044-03-15 09:30 BC",
    "12345-06-07 08:09",
]
EVERY_LETTER = "G y yy yyyyy Y YY M MM MMM MMMM LLL w W D d F E EEEE u a H k K hh m s S SSSSS"
TEXTS = {
    "yyyy-MM-dd'T'HH:mm:ss.SSSXXX": ["2024-02-29T13:04:05.678+05:30", "1500-02-29T1:2:3.456789Z"],
    "yyyyMMddHHmm": ["202402291304", "2024143199999 and more"],
    "EEE, d MMM yyyy h:mm a z": [
        "thu, 29 FEBRUARY 2024 12:04 am GMT-3:30",
        "Mon, 1 Jan 24  1:00 PM UTC",
    ],
    "D/yyyy G kk Z": ["60/2024 AD 24 -0800", "-1/44 bc 1 GMT"],
    "HH 'o''clock' X": ["05 o'clock +02", "25 o'clock Z"],
}

TIMES = [
    on_rows(
        "timestamps_to_text",
        "a timestamp, b timestamp",
        [*(f"'{moment}', '{moment}'" for moment in MOMENTS), "NULL, NULL"],
        ROWS,
        to_time("a", "string", format=EVERY_LETTER, unix_precision="microseconds"),
        to_time("b", "string", format="''yy'é' z zzzz Z XX", unix_precision="microseconds"),
    ),
    on_rows(
        "timestamps_from_text",
        ", ".join(f"c{n} text" for n in range(len(TEXTS))),
        [", ".join(map(literal, row)) for row in zip(*TEXTS.values(), strict=True)],
        ROWS,
        *(to_time(f"c{n}", "unix", format=pattern) for n, pattern in enumerate(TEXTS)),
    ),
    on_rows(
        "timestamps_with_schemas",
        "a timestamp NOT NULL, b timestamp, c date DEFAULT '2000-01-01', d int8, e time, "
        "f timestamp",
        [
            f"'{MOMENTS[0]}', '{MOMENTS[0]}', '1960-01-01', 1700000000, '01:02:03.4', '9999-01-01'",
            f"'{MOMENTS[3]}', '{MOMENTS[3]}', NULL, -1, NULL, '1969-12-31 23:59:58.5'",
        ],
        ROWS,
        to_time("a", "Date"),
        to_time("b", "Time"),
        to_time("c", "unix", unix_precision="seconds"),
        to_time("d", "Timestamp", unix_precision="seconds"),
        to_time("e", "string", format="HH:mm:ss.S"),
        to_time("f", "unix", unix_precision="nanoseconds"),
        to_time("absent", "unix"),
        config=QUIET | CONNECT_TIMES | DEFAULTS,
    ),
    chain(
        "timestamp_as_a_whole",
        ("ExtractField$Key", {"field": "id"}),
        ("Cast$Key", {"spec": "int64"}),
        ("TimestampConverter$Key", {"target.type": "string", "format": "ss.SSS"}),
        config=BARE | {"key.converter": STRING},
    ),
    chain(
        "timestamp_that_does_not_match",
        ROWS,
        to_time("email", "unix", format="yyyy"),
        config=BARE | {"snapshot.mode": "no_data"},
        changes=[LAST],
    ),
    on_payloads(
        "timestamp_router",
        ['{"at": "2024-05-06"}', '{"other": 1}'],
        to_time("at", "Timestamp", format="yyyy-MM-dd"),
        ("TimestampRouter", {}),
        ("TimestampRouter", {"topic.format": "${timestamp}.${topic}", "timestamp.format": "YY_ww"}),
        router={"table.field.event.timestamp": "at"},
        ddl=outbox.table(more=", at timestamp DEFAULT '2023-12-31 23:59:59.999'"),
    ),
    chain(
        "timestamp_router_without_timestamp",
        ("TimestampRouter", {}),
        config=BARE | {"snapshot.mode": "no_data"},
        changes=[LAST],
    ),
]

CLOCKS = "a timestamptz, b timestamp, c timestamp(3), d date"
AROUND_CHANGES = [
    "2024-03-10 02:30:00.12",
    "2024-03-10 06:30:00",
    "2024-03-31 02:30:00.000001",
    "2024-10-06 02:15",
    "2024-11-03 01:30",
    "2024-12-31 23:59:59.999",
    "1969-12-31 23:59:59.5",
    "1800-01-01 00:00",
    "2100-07-01 00:00",
]
CLOCK_ROWS = [f"'{at}+00', '{at}', '{at}', '{at}'" for at in AROUND_CHANGES]
TWO_TABLES = f"CREATE TABLE t (id int PRIMARY KEY, {CLOCKS}); CREATE TABLE u (LIKE t INCLUDING ALL)"

ZONES = [
    *(
        on_rows(
            f"zone_{zone.split('/')[1].lower()}",
            CLOCKS,
            [*CLOCK_ROWS, "NULL, NULL, NULL, NULL"],
            (ZONE, {"converted.timezone": zone}),
            (UNWRAP, {DELETES: "rewrite-with-tombstone"}),
            config=BARE | config,
        )
        for zone, config in {
            "America/New_York": {},
            "Australia/Lord_Howe": CONNECT_TIMES,
            "Europe/Paris": {"time.precision.mode": "nanoseconds"},
        }.items()
    ),
    on_rows(
        "zone_offset",
        "a timestamptz DEFAULT '2020-01-01 00:00+00', b timetz, c time",
        ["'0001-01-01 00:00+00', '01:02:03.40+02', '01:02'", "NULL, '23:00-11', NULL"],
        (ZONE, {"converted.timezone": "-03:30:15"}),
        config=BARE | DEFAULTS,
    ),
    *(
        chain(
            f"zone_{name}",
            (ZONE, {"converted.timezone": "+05:45", f"{name.split('_')[0]}.list": entries}),
            config=BARE,
            setup=f"{TWO_TABLES}; ALTER TABLE t REPLICA IDENTITY FULL",
            changes=[
                f"INSERT INTO t VALUES (1, {CLOCK_ROWS[0]}); INSERT INTO u TABLE t",
                "UPDATE t SET d = NULL",
            ],
        )
        for name, entries in {
            "include": "source:t:a,t:before.b",
            "include_topic": "topic:NAME.public.u",
            "exclude": "t:after.a,t:c",
            "exclude_table": "source:u",
        }.items()
    ),
]

SHAPES = [
    chain("flatten", ("Flatten$Value", {}), ("Flatten$Key", {}), config=QUIET | DEFAULTS),
    on_rows(
        "flatten_nested",
        "spot point, tags text[], amount numeric",
        ["'(1,2)', '{a,NULL}', 1.50", "NULL, NULL, NULL"],
        ROWS,
        ("Flatten$Value", {"delimiter": "_"}),
        config=QUIET,
    ),
    on_payloads(
        "flatten_members",
        [*outbox.PAYLOADS[:2], '{"a": {"b": {"c": [1]}, "d": 0.5}}'],
        ("Flatten$Value", {}),
        ("ReplaceField$Value", {"exclude": "a.d"}),
    ),
    chain(
        "hoist",
        ("HoistField$Value", {"field": "event"}),
        ("HoistField$Key", {"field": "row"}),
        config=QUIET | DEFAULTS,
    ),
    chain(
        "hoist_without_key",
        ROWS,
        ("HoistField$Value", {"field": "row"}),
        ("HoistField$Key", {"field": "none"}),
        config=BARE | {"key.converter": STRING},
        setup=f"{PEOPLE}; ALTER TABLE people DROP CONSTRAINT people_pkey, REPLICA IDENTITY FULL",
    ),
    on_payloads(
        "hoist_payload",
        outbox.PAYLOADS[:1],
        ("HoistField$Value", {"field": "data"}),
        ("HoistField$Key", {"field": "id"}),
        config={"value.converter.schemas.enable": "true"},
    ),
    chain(
        "schema_metadata",
        ROWS,
        ("SetSchemaMetadata$Value", {"schema.name": "shop.Person", "schema.version": "3"}),
        ("SetSchemaMetadata$Key", {"schema.version": "2"}),
        config=QUIET,
    ),
    on_payloads(
        "payload_metadata",
        outbox.PAYLOADS[:2],
        ("SetSchemaMetadata$Value", {"schema.name": "shop.Order"}),
        config={"value.converter.schemas.enable": "true"},
    ),
]

CASES = CASTS + TIMES + ZONES + SHAPES
