"""Every column type that Debezium maps, in each handling mode, with its edge values."""

from collections.abc import Mapping, Sequence

from ..case import JSON_WITH_SCHEMAS, STRING, Case, literal

Columns = Mapping[str, Sequence[str]]

PRELUDE = """CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE EXTENSION ltree;
    CREATE EXTENSION isn; CREATE TYPE mood AS ENUM ('sad', 'it''s fine', 'glad');
    CREATE DOMAIN price AS numeric(8,2); CREATE DOMAIN net_price AS price;
    CREATE DOMAIN code AS varchar(5); CREATE DOMAIN moment AS timestamp(3);
    CREATE DOMAIN humour AS mood; CREATE DOMAIN scores AS int[]"""

NUMBERS: Columns = {
    "bool": ["t", "f"],
    "int2": ["-32768", "32767"],
    "int4": ["-2147483648", "2147483647"],
    "int8": ["-9223372036854775808", "9223372036854775807"],
    "oid": ["0", "4294967295"],
    "float4": ["1.5", "-0", "3.4028235e38", "1e-45", "NaN", "-Infinity"],
    "float8": ["0.001", "1e7", "5e-324", "0.00099", "NaN", "Infinity"],
}
DECIMALS: Columns = {
    "numeric": [
        "0",
        "12.500",
        "-1200",
        "1e-9",
        "-123456789012345678901234567890.123456789",
        "1.28",
    ],
    "numeric(10,2)": ["0", "1.28", "-1.28", "-1.29", "99999999.99", "-0.01"],
    "numeric(40)": ["-170141183460469231731687303715884105728", "4294967296"],
    "numeric(9,9)": ["0.000000001", "0"],
    "money": ["0", "-1234567.89", "92233720368547758.07"],
    "net_price": ["5"],
    "numeric(5,1)[]": ["{1.5,NULL,-2}"],
    "numeric[]": ["{1.50,100}"],
}
NOT_NUMBERS: Columns = {"numeric": ["NaN", "Infinity", "-Infinity"], "numeric(4,1)": ["NaN"]}
TIMES: Columns = {
    "date": ["2024-02-29", "1969-12-31", "0044-03-15 BC", "0001-01-01", "12345-06-07"],
    "time": ["00:00", "23:59:59.999999", "01:02:03.5"],
    "time(0)": ["12:00:01"],
    "time(3)": ["23:59:59.999"],
    "timetz": ["01:02:03.45+05:30", "23:30:00-08", "24:00:00+00", "00:00+00"],
    "timestamp": ["2024-01-02 03:04:05.12", "1969-12-31 23:59:59.999999", "1700-01-01"],
    "timestamp(0)": ["2024-01-02 03:04:00", "1900-01-01"],
    "timestamp(4)": ["2024-01-02 03:04:05.1234"],
    "timestamptz": ["2024-01-02 03:04:05.12+02", "1970-01-01 00:00+00", "infinity", "-infinity"],
    "timestamptz(0)": ["2024-01-02 03:04:00+00", "12345-06-07 08:09:10+00"],
    "timestamptz(2)": ["2024-01-02 03:04:05.1+00", "0044-03-15 12:00:00+00 BC"],
    "moment": ["2024-01-02 03:04:05.678"],
    "date[]": ["{2024-01-01,NULL}"],
    "timetz[]": ['{"01:02:03+01"}'],
    "timestamp[]": ['{"2024-01-02 03:04:05.678901"}'],
    "timestamptz[]": ['{"2024-01-02 03:04:05.6+00"}'],
}
FAR_TIMES: Columns = {
    "timestamp": ["infinity", "-infinity", "0044-03-15 12:00 BC", "1500-01-01", "200000-01-01"],
    "timestamp(3)": ["infinity", "-infinity", "294276-12-31 23:59:59.999"],
    "date": ["5874897-12-31", "4713-01-01 BC", "1582-10-10"],
    "time": ["24:00"],
}
ENDLESS_DATES: Columns = {"date": ["infinity", "-infinity"]}
INTERVALS: Columns = {
    "interval": [
        "0",
        "1 year 2 mons 3 days 04:05:06.789",
        "-1 year -2 mons +3 days -04:05:06.000001",
        "-00:00:00.5",
        "1000:00:10",
        "1 mon",
    ],
    "interval day to second(2)": ["1 day 00:00:01.23"],
}
TEXTS: Columns = {
    "text": ["", 'é "q" \\ \n\t\x01\x7f 😀 \u2028'],
    "char(4)": ["a"],
    '"char"': ["x"],
    "citext": ["MiXed"],
    "code": ["abc"],
    "uuid": ["A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "json": ['{ "b":1,  "a":[] }', "null"],
    "jsonb": ['{"b":1.50,"a":null}'],
    "xml": ["<a>é</a>"],
    "mood": ["it's fine"],
    "humour": ["sad"],
    "inet": ["10.0.0.1", "::1/64"],
    "cidr": ["10.0.0.0/8"],
    "macaddr": ["08:00:2b:01:02:03"],
    "macaddr8": ["08:00:2b:01:02:03:04:05"],
    "ltree": ["a.b.c"],
    "isbn": ["978-0-393-04002-9"],
    "tsvector": ["fat:2 cat:3"],
    "int4range": ["[1,5]", "empty"],
    "int8range": ["(,5)"],
    "numrange": ["[1.50,2)"],
    "daterange": ["[2024-01-01,infinity)"],
    "tsrange": ["[2024-01-01 10:00,2024-01-02)"],
    "tstzrange": ["[2024-01-01 10:00+02,)"],
}
BINARY: Columns = {
    "bytea": ["\\x", "\\x00fbff3e3f", "\\xff"],
    "bytea[]": ['{"\\\\x00ff",NULL}'],
}
BITS: Columns = {
    "bit(1)": ["1", "0"],
    "bit(10)": ["1000000001", "0000000011", "0000000000"],
    "varbit(20)": ["101", "", "1111111100000000"],
    "varbit": ["100000000"],
}
ARRAYS: Columns = {
    "int2[]": ["{1,NULL}", "{}", "[0:1]={5,6}"],
    "int4[]": ["{-1}"],
    "int8[]": ["{9223372036854775807}"],
    "oid[]": ["{7}"],
    "bool[]": ["{t,f,NULL}"],
    "float4[]": ["{1.5,NaN}"],
    "float8[]": ["{1e100}"],
    "text[]": ['{a,"b,c","NULL",NULL,"","q\\"\\\\","{é}"}'],
    "varchar(5)[]": ["{a}"],
    "char(2)[]": ["{a}"],
    "citext[]": ["{A}"],
    "uuid[]": ["{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11}"],
    "jsonb[]": ['{"{\\"a\\": 1}"}'],
    "mood[]": ["{sad,glad}"],
    "inet[]": ["{10.0.0.1}"],
    "int4range[]": ['{"[1,2)"}'],
    "ltree[]": ["{a.b,c}"],
    "time[]": ["{01:02:03}"],
    "scores": ["{1,2}"],
}
HSTORE: Columns = {
    "hstore": [
        "",
        'zebra=>1, apple=>NULL, "é😀 \\"q\\""=>"a\\\\b\n"',
        ", ".join(f"key{n * 7}=>{n}" for n in range(30)),
    ],
}
GEOMETRY: Columns = {
    "point": ["(1.5,-2)"],
    "box": ["(0,0),(2,3)"],
    "lseg": ["[(0,0),(1,1)]"],
    "path": ["[(0,0),(1,1),(2,0)]", "((0,0),(1,1))"],
    "polygon": ["((0,0),(1,1),(2,0))", "((0,0),(1,1),(0,0))"],
    "circle": ["<(1,2),3>"],
    "line": ["{1,-1,0}"],
}
UNKNOWN: Columns = {"pg_lsn": ["16/B374D848"], "tsquery": ["a & b"], "int4multirange": ["{[1,2)}"]}

DEFAULTS = """a serial, b int2 DEFAULT -5, c int8 DEFAULT 9223372036854775807, d int DEFAULT 1 + 1,
    e float4 DEFAULT 1.5, f float8 DEFAULT random() * 0, g numeric(6,2) DEFAULT 1.5,
    h numeric DEFAULT 2.50, i bool DEFAULT true, j text DEFAULT 'it''s', k varchar(5) DEFAULT NULL,
    l text DEFAULT lower('X'), m char(3) DEFAULT 'a', n jsonb DEFAULT '{"a":1}',
    o json DEFAULT to_json(1), p uuid DEFAULT md5('')::uuid, q date DEFAULT '2024-02-29',
    r time DEFAULT '01:02', s timestamp DEFAULT '2024-01-02 03:04:05',
    t timestamptz DEFAULT '2024-01-02 03:04:05+02', u interval DEFAULT '1 day',
    v mood DEFAULT 'glad', w bytea DEFAULT 'x', x int[] DEFAULT '{1}', y bit(3) DEFAULT '101',
    z code DEFAULT 'c', now timestamptz DEFAULT now(), today date DEFAULT CURRENT_DATE,
    local timestamp(3) DEFAULT (now() AT TIME ZONE 'utc'), fresh uuid DEFAULT gen_random_uuid(),
    exact timestamptz(3) DEFAULT CURRENT_TIMESTAMP(3), sum numeric(6,2) DEFAULT abs(-1)"""


def _inserts(columns: Columns, first_id: int, nulls: bool) -> list[str]:
    count = max(map(len, columns.values()))
    rows = [[values[n % len(values)] for values in columns.values()] for n in range(count)]
    rows += [[None] * len(columns)] if nulls else []
    return [
        f"INSERT INTO t VALUES ({first_id + n}, {', '.join(map(literal, row))})"
        for n, row in enumerate(rows)
    ]


def typed(
    name: str, columns: Columns, config: Mapping[str, str] | None = None, *, required=False, **rest
) -> Case:
    """Each row is in the snapshot and is streamed. A delete shows what is invented for `before`."""
    suffix = " NOT NULL" if required else ""
    definitions = ", ".join(f"c{n} {kind}{suffix}" for n, kind in enumerate(columns))
    setup = [PRELUDE, f"CREATE TABLE t (id int PRIMARY KEY, {definitions})"]
    setup += _inserts(columns, 0, not required)
    changes = _inserts(columns, 100, not required)
    changes += ["DELETE FROM t WHERE id = 0"] if required else []
    return Case(f"types_{name}", _config(config), "; ".join(setup), changes, **rest)


def _config(more: Mapping[str, str] | None) -> dict[str, str]:
    return {**JSON_WITH_SCHEMAS, "publication.autocreate.mode": "all_tables", **(more or {})}


def _first_values(*families: Columns) -> Columns:
    return {kind: values[:1] for family in families for kind, values in family.items()}


def _defaults(name: str, config: Mapping[str, str]) -> Case:
    fixed = "'2020-01-01', '2020-01-01', '2020-01-01', '2020-01-01', md5('')::uuid"
    insert = f"INSERT INTO t (now, today, local, exact, fresh) VALUES ({fixed})"
    setup = f"{PRELUDE}; CREATE TABLE t ({DEFAULTS}, PRIMARY KEY (a)); {insert}"
    return Case(f"types_{name}", _config(config), setup, [insert])


TIME_MODES = ["adaptive", "adaptive_time_microseconds", "connect", "isostring"]
TIME_MODES += ["microseconds", "nanoseconds"]
STRUCTURED = {"time.precision.mode": "structured"}
SOURCE_TYPES = {"column.propagate.source.type": ".*"}
OTHER_MODES = {
    "time.precision.mode": "isostring",
    "decimal.handling.mode": "string",
    "binary.handling.mode": "hex",
    "interval.handling.mode": "string",
    "hstore.handling.mode": "map",
}
EVERYTHING = _first_values(
    NUMBERS, DECIMALS, TIMES, INTERVALS, TEXTS, BINARY, BITS, HSTORE, GEOMETRY
)

CASES = [
    typed("numbers", NUMBERS),
    typed("numbers_as_strings", NUMBERS | TIMES | ARRAYS, {"value.converter": STRING}),
    typed("decimals", DECIMALS),
    typed("decimals_as_numbers", DECIMALS, {"value.converter.decimal.format": "NUMERIC"}),
    typed("money_digits", {"money": ["1.25", "-1.25"]}, {"money.fraction.digits": "1"}),
    *(
        case
        for mode in ("double", "string")
        for case in (
            typed(f"decimals_{mode}", DECIMALS, {"decimal.handling.mode": mode}),
            typed(f"not_numbers_{mode}", NOT_NUMBERS, {"decimal.handling.mode": mode}),
        )
    ),
    typed("not_numbers_as_null", NOT_NUMBERS, {"event.converting.failure.handling.mode": "warn"}),
    typed("negative_scale", {"numeric(5,-2)": ["1200"]}),
    *(typed(f"times_{mode}", TIMES, {"time.precision.mode": mode}) for mode in TIME_MODES),
    typed("far_times", FAR_TIMES),
    typed("far_times_isostring", FAR_TIMES, {"time.precision.mode": "isostring"}),
    typed(
        "endless_nanoseconds",
        {"timestamp": ["infinity", "-infinity"]},
        {"time.precision.mode": "nanoseconds"},
    ),
    typed("endless_dates", ENDLESS_DATES),
    typed("endless_dates_isostring", ENDLESS_DATES, {"time.precision.mode": "isostring"}),
    typed("times_structured", TIMES | INTERVALS, STRUCTURED),
    typed(
        "far_times_structured",
        FAR_TIMES | {"date": ["infinity", "-infinity"], "time": ["23:59"]},
        STRUCTURED,
    ),
    typed("invented_values_structured", _first_values(TIMES, INTERVALS), STRUCTURED, required=True),
    typed("intervals", INTERVALS),
    typed("intervals_as_strings", INTERVALS, {"interval.handling.mode": "string"}),
    typed("texts", TEXTS),
    *(
        typed(f"binary_{mode.replace('-', '_')}", BINARY, {"binary.handling.mode": mode})
        for mode in ("bytes", "base64", "base64-url-safe", "hex")
    ),
    typed("bits", BITS),
    typed("arrays", ARRAYS),
    typed("hstore", HSTORE),
    typed("hstore_as_map", HSTORE, {"hstore.handling.mode": "map"}),
    typed("geometry", GEOMETRY),
    typed(
        "unknown_left_out", UNKNOWN | {"money[]": ["{1}"]}, {"include.unknown.datatypes": "false"}
    ),
    typed("unknown_as_bytes", UNKNOWN, {"include.unknown.datatypes": "true"}),
    typed("invented_values", EVERYTHING, required=True),
    typed("invented_values_other_modes", EVERYTHING, OTHER_MODES, required=True),
    # A domain over an enum changes the length that Debezium gives a `numeric`, so they are apart.
    typed(
        "source_types",
        {kind: values for kind, values in EVERYTHING.items() if kind != "humour"},
        SOURCE_TYPES,
    ),
    typed("source_type_of_an_enum_domain", {"humour": ["sad"]}, SOURCE_TYPES),
    typed("truncated_numeric", {"numeric": ["1.5"]}, {"column.truncate.to.3.chars": ".*c0"}),
    _defaults("defaults", {}),
    _defaults("defaults_other_modes", OTHER_MODES),
    _defaults(
        "defaults_connect", {"time.precision.mode": "connect", "decimal.handling.mode": "double"}
    ),
]
