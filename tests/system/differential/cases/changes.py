"""Plain change events: operations, keys, replica identities, columns and names."""

from collections.abc import Mapping, Sequence

from ..case import BARE_JSON, CATCH_UP, JSON_WITH_SCHEMAS, STRING, Case

PEOPLE = """CREATE TABLE people (id int PRIMARY KEY, name varchar(20) NOT NULL, email text,
    age int NOT NULL, active bool NOT NULL DEFAULT true);
    INSERT INTO people VALUES (1, 'Ann', 'ann@example.com', 30), (2, 'Bö', NULL, 40), \
(3, 'Cy', '', 5)"""
FULL = "ALTER TABLE people REPLICA IDENTITY FULL"
LAST = "INSERT INTO people VALUES (99, 'Last', 'last@example.com', 1)"
LIFE = (
    "INSERT INTO people VALUES (4, 'Di 😀', 'di@example.com', 20)",
    "UPDATE people SET age = 21 WHERE id = 4",
    "UPDATE people SET id = 5 WHERE id = 4",
    "DELETE FROM people WHERE id = 5",
    "TRUNCATE people",
    LAST,
)
ONE_PARTITION = {
    "topic.creation.default.partitions": "1",
    "topic.creation.default.replication.factor": "1",
}
# Too random to compress, so that PostgreSQL keeps it out of line.
LONG = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"
SERIES = "FROM generate_series(1, 900) n)"
TOASTED = f"""CREATE EXTENSION hstore;
    CREATE TABLE docs (id int PRIMARY KEY, n int, body text NOT NULL, doc jsonb, blob bytea,
      words text[], numbers int[], longs int8[], ids uuid[], pairs hstore) \
WITH (toast_tuple_target = 128);
    INSERT INTO docs VALUES (1, 0, {LONG}, to_jsonb({LONG}), {LONG}::bytea, ARRAY[{LONG}],
      (SELECT array_agg(hashint4(n)) {SERIES}, (SELECT array_agg(hashint4(n)::int8) {SERIES},
      (SELECT array_agg(md5(n::text)::uuid) {SERIES}, hstore('k', {LONG}))"""
TOUCH = ["UPDATE docs SET n = 1"]
ODD_NAMES = """CREATE SCHEMA "Mý-app"; CREATE TABLE "Mý-app"."1 tab$le😀"
    ("the id" int PRIMARY KEY, "2nd" int, "snake_case" int, "ü.é" int, "名" int)"""
ODD_ROW = ['INSERT INTO "Mý-app"."1 tab$le😀" VALUES (1, 2, 3, 4, 5)']
MESSAGES = (
    "SELECT pg_logical_emit_message(false, 'loose', 'é')",
    "SELECT pg_logical_emit_message(true, 'hidden', '')",
    "SELECT pg_logical_emit_message(true, 'bound', '\\x00fbff'::bytea)",
)


def plain(
    name: str,
    config: Mapping[str, str] | None = None,
    setup: str = PEOPLE,
    changes: Sequence[str] = LIFE,
    **difference,
) -> Case:
    keys = {**BARE_JSON, "publication.autocreate.mode": "all_tables", **(config or {})}
    return Case(f"plain_{name}", keys, setup, changes, **difference)


OPERATIONS = [
    plain("with_schemas", JSON_WITH_SCHEMAS | {"skipped.operations": "none"}),
    plain("bare"),
    plain("as_strings", {"key.converter": STRING, "value.converter": STRING}),
    plain("nulls_not_replaced", {"value.converter.replace.null.with.default": "false"}),
    plain("identity_full", {"tombstones.on.delete": "false"}, f"{PEOPLE}; {FULL}"),
    plain(
        "identity_index",
        {"message.key.columns": "public.people:name"},
        setup=f"""{PEOPLE}; CREATE UNIQUE INDEX by_name ON people (name);
            ALTER TABLE people REPLICA IDENTITY USING INDEX by_name""",
        changes=["UPDATE people SET name = 'Al' WHERE id = 1", *LIFE],
    ),
    plain(
        "no_key",
        JSON_WITH_SCHEMAS | ONE_PARTITION,
        f"{PEOPLE.replace('PRIMARY KEY', '')}; {FULL}",
    ),
    plain("unique_key", setup=f"{PEOPLE.replace('PRIMARY KEY', 'NOT NULL UNIQUE')}; {FULL}"),
    plain(
        "composite_key",
        JSON_WITH_SCHEMAS,
        f"{PEOPLE.replace('PRIMARY KEY', '')}; "
        "ALTER TABLE people ADD PRIMARY KEY (name, active, id)",
    ),
    plain(
        "chosen_key", {"message.key.columns": "public.people:age,name;x.y:z"}, f"{PEOPLE}; {FULL}"
    ),
    plain(
        "chosen_key_outside_identity",
        {"message.key.columns": "(.*).people:email"},
        changes=[*LIFE[:2], LAST],
    ),
    plain("skip_updates", {"skipped.operations": "u"}),
    plain("skip_inserts", {"skipped.operations": "c,t"}, changes=[*LIFE, "DELETE FROM people"]),
    plain(
        "skip_idle_updates",
        {"skip.messages.without.change": "true", "column.exclude.list": ".*age"},
        f"{PEOPLE}; {FULL}",
    ),
    plain("toast_placeholder", {}, TOASTED, TOUCH),
    plain(
        "toast_own_placeholder",
        {
            "unavailable.value.placeholder": "hex:3f22",
            "binary.handling.mode": "base64",
            "hstore.handling.mode": "map",
            "snapshot.mode": "no_data",
        },
        TOASTED,
        TOUCH,
        difference="Needless null",
        edits={'"blob":null': r'"blob":"?\""'},
    ),
    plain("toast_identity_full", {}, f"{TOASTED}; ALTER TABLE docs REPLICA IDENTITY FULL", TOUCH),
    plain(
        "transactions",
        JSON_WITH_SCHEMAS | ONE_PARTITION | {"provide.transaction.metadata": "true"},
        f"{PEOPLE}; CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE zoo (id int PRIMARY KEY)",
        [
            f"{LIFE[0]}; INSERT INTO zoo VALUES (1), (2); INSERT INTO a VALUES (1); {LIFE[2]}",
            f"{LIFE[3]}; INSERT INTO a VALUES (2)",
            MESSAGES[0],
            LAST,
        ],
    ),
    plain(
        "messages", JSON_WITH_SCHEMAS | {"message.prefix.exclude.list": "hid.*"}, changes=MESSAGES
    ),
    plain("messages_as_hex", {"binary.handling.mode": "hex"}, changes=MESSAGES),
    plain(
        "changing_tables",
        JSON_WITH_SCHEMAS,
        changes=[
            f"ALTER TABLE people ADD note text DEFAULT 'n'; {LIFE[0]}",
            CATCH_UP,
            f"ALTER TABLE people DROP email, ALTER age TYPE numeric(5,1); {LIFE[1]}",
            CATCH_UP,
            "ALTER TABLE people rename name TO title; UPDATE people SET age = 1 WHERE id = 1",
            CATCH_UP,
            "ALTER TABLE people rename TO folk; DELETE FROM folk WHERE id = 2",
            CATCH_UP,
            "DROP TABLE folk; CREATE TABLE later (id text PRIMARY KEY); "
            "INSERT INTO later VALUES ('a')",
        ],
        difference="NULL with a default",
        edits={'"note":"n"},"after":null': '"note":null},"after":null'},
    ),
    plain(
        "growing_enum",
        JSON_WITH_SCHEMAS,
        "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id int PRIMARY KEY, mood mood)",
        [
            "INSERT INTO t VALUES (1, 'ok')",
            CATCH_UP,
            "ALTER TYPE mood ADD VALUE 'glad'",
            "INSERT INTO t VALUES (2, 'glad')",
        ],
    ),
    plain(
        "generated_columns",
        JSON_WITH_SCHEMAS | {"snapshot.mode": "no_data"},
        """CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int,
             twice int GENERATED ALWAYS AS (n * 2) STORED)""",
        ["INSERT INTO t (n) VALUES (1)"],
    ),
]

SEVERAL = "; ".join(
    [PEOPLE, "CREATE SCHEMA other"]
    + [
        f"CREATE TABLE {name} (id int PRIMARY KEY); "
        f"INSERT INTO {name} SELECT generate_series(1, {n})"
        for name, n in [("zebra", 3), ("one", 1), ("empty", 0), ("other.thing", 2), ("zz", 0)]
    ]
)

SNAPSHOTS = [
    plain("several_tables", {}, SEVERAL, [LAST]),
    plain(
        "tables_in_list_order",
        {"table.include.list": "public.zebra,public.p.*,public.one"},
        SEVERAL,
        [LAST],
    ),
    plain(
        "exclude_lists",
        {"schema.exclude.list": "OTHER", "table.exclude.list": "public.z.*"},
        SEVERAL,
        ["INSERT INTO zebra VALUES (9); INSERT INTO other.thing VALUES (9)", LAST],
    ),
    plain(
        "chosen_snapshot",
        {
            "snapshot.include.collection.list": "public.people,public.zebra",
            "snapshot.select.statement.overrides": "public.people",
            "snapshot.select.statement.overrides.public.people": "SELECT * FROM people "
            "WHERE age > 10 ORDER BY id DESC",
        },
        SEVERAL,
        ["INSERT INTO one VALUES (9)"],
    ),
]

# The rows are written in the order of their keys, which is the one of walpost's snapshot.
SECRETS = """CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('ok');
    CREATE TABLE t (id text PRIMARY KEY, a text, b varchar(10) NOT NULL, c char(3), d citext,
      e mood, f int, g bytea, h jsonb);
    ALTER TABLE t REPLICA IDENTITY FULL;
    INSERT INTO t VALUES ('key', 'sécret 😀', 'hush', 'x', 'Case', 'ok', 12345, \
'\\x01020304', '[1, 2]'),
      ('long', repeat('x', 70000), '', '', '', 'ok', 0, '', '0'),
      ('nulls', NULL, '', NULL, NULL, NULL, NULL, NULL, NULL)"""
STIR = ["UPDATE t SET b = 'new' WHERE id = 'key'", "DELETE FROM t WHERE id = 'key'"]

COLUMNS = [
    plain(name, JSON_WITH_SCHEMAS | config, SECRETS, STIR)
    for name, config in {
        "columns_included": {"column.include.list": "public.t.(id|B), public.t.f"},
        "columns_excluded": {"column.exclude.list": r"public\.t\.(a|h)"},
        "masked": {
            "column.mask.with.3.chars": "public.t.[a-ce]",
            "column.mask.with.0.chars": "x",
        },
        "hashed": {"column.mask.hash.SHA-256.with.salt.s.alt": "public.t.[abce]"},
        "hashed_v2": {"column.mask.hash.v2.MD5.with.salt.pepper": "public.t.[abce]"},
        "truncated": {"column.truncate.to.3.chars": "public.t.*"},
        "source_types": {
            "column.propagate.source.type": "public.t.[a-c]",
            "datatype.propagate.source.type": r".+\.int4,.+\.jsonb",
        },
    }.items()
]

NAMES = [
    plain("odd_names", JSON_WITH_SCHEMAS, ODD_NAMES, ODD_ROW),
    *(
        plain(
            f"names_{mode}",
            JSON_WITH_SCHEMAS
            | {"schema.name.adjustment.mode": mode, "field.name.adjustment.mode": mode},
            ODD_NAMES,
            ODD_ROW,
        )
        for mode in ("avro", "avro_unicode")
    ),
    plain(
        "topic_names",
        JSON_WITH_SCHEMAS
        | ONE_PARTITION
        | {
            "topic.delimiter": "-",
            "topic.transaction": "tx",
            "provide.transaction.metadata": "true",
            "topic.heartbeat.prefix": "heartbeats",
            "heartbeat.interval.ms": "200",
        },
        changes=[MESSAGES[0], LAST],
    ),
    plain(
        "topics_without_schema",
        {"topic.naming.strategy": "io.debezium.schema.DefaultTopicNamingStrategy"},
        changes=[LAST],
    ),
]

CASES = OPERATIONS + SNAPSHOTS + COLUMNS + NAMES
