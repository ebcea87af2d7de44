"""Unusual tables, and features in combination."""

from ..case import BARE_JSON, CATCH_UP, JSON_WITH_SCHEMAS, STRING
from .changes import FULL, LAST, LIFE, LONG, ONE_PARTITION, PEOPLE, TOASTED, TOUCH, plain
from .column_types import typed
from .outbox import EXPAND, PLACEMENT, event, outbox, table, wide
from .transforms import DELETES, UNWRAP, chain

RANGED = """CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id);
    CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10);
    CREATE TABLE t_high PARTITION OF t FOR VALUES FROM (10) TO (99);
    INSERT INTO t VALUES (1, 1), (11, 1)"""
ACROSS = ["UPDATE t SET id = 12 WHERE id = 1", "DELETE FROM t WHERE id = 11"]
RARE_TYPES = {
    "regclass": ["pg_class"],
    "xid": ["7"],
    "tid": ["(1,2)"],
    "jsonpath": ["$.a"],
    "nummultirange": ["{[1,2)}"],
    "interval[]": ["{1 day}"],
    "xml[]": ["{<a/>}"],
    "bit(2)[]": ["{10}"],
    "code[]": ["{a}"],
    "point[]": ['{"(1,2)"}'],
}
RARE_ARRAYS = {
    "json[]": ['{"[1, 2]",NULL}'],
    '"char"[]': ["{a}"],
    "cidr[]": ["{10.0.0.0/8}"],
    "macaddr[]": ["{08:00:2b:01:02:03}"],
    "tstzrange[]": ['{"[2024-01-01 10:00+02,)"}'],
    "numrange[]": ['{"[1.5,2)"}'],
    "time(2)[]": ["{01:02:03.45}"],
    "timestamp(3)[]": ['{"2024-01-02 03:04:05.678"}'],
    "timestamptz(3)[]": ['{"2024-01-02 03:04:05.6+00"}'],
}

TABLES = [
    plain(
        "generated_columns_in_snapshot",
        {},
        """CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
           INSERT INTO t VALUES (1)""",
        ["INSERT INTO t VALUES (2)"],
    ),
    plain(
        "partitioned_by_root",
        {"publish.via.partition.root": "true", "table.include.list": "public.t"},
        RANGED,
        ACROSS,
    ),
    plain("partitioned_unfiltered", {"snapshot.mode": "no_data"}, RANGED, ACROSS),
    chain(
        "inherited",
        (UNWRAP, {}),
        config=BARE_JSON | ONE_PARTITION | {"extended.headers.enabled": "false"},
        setup="""CREATE TABLE base (id int PRIMARY KEY); INSERT INTO base VALUES (1);
                 CREATE TABLE heir (n int, PRIMARY KEY (id)) INHERITS (base);
                 INSERT INTO heir VALUES (2, 2)""",
        changes=["INSERT INTO heir VALUES (3, 3)"],
        difference="Inheriting table",
        edits={
            'base partition 0 at <ms>\n  key = {"id":2}\n  value = {"id":2}\nd2a51f7b5.public.': ""
        },
    ),
    plain(
        "views",
        {},
        f"""{PEOPLE}; CREATE VIEW seen AS SELECT id FROM people;
            CREATE MATERIALIZED VIEW kept AS SELECT id FROM people""",
        ["REFRESH MATERIALIZED VIEW kept", LAST],
    ),
    plain(
        "identity_nothing",
        {"skipped.operations": "u,d,t"},
        f"{PEOPLE}; ALTER TABLE people REPLICA IDENTITY NOTHING",
        [LAST],
    ),
    plain(
        "keys_of_many_types",
        JSON_WITH_SCHEMAS,
        """CREATE TABLE t (a uuid DEFAULT gen_random_uuid(), b numeric(5,2), c numeric,
             d timestamptz DEFAULT now(), e date, f bytea, g char(3), h bigserial,
             PRIMARY KEY (h, g, f, e, d, c, b, a));
           INSERT INTO t VALUES (md5('')::uuid, 1.5, 1.50, '2024-01-01', '2024-01-01', 'x', 'y')""",
        ["UPDATE t SET g = 'z'", "DELETE FROM t"],
    ),
    plain(
        "index_as_identity_and_key",
        JSON_WITH_SCHEMAS,
        f"""{PEOPLE.replace("PRIMARY KEY", "NOT NULL").replace("5)", "50)")};
            CREATE UNIQUE INDEX a ON people (id);
            CREATE UNIQUE INDEX b ON people (age, id);
            ALTER TABLE people REPLICA IDENTITY USING INDEX b""",
    ),
    *(
        plain(
            f"key_from_{name}_index",
            JSON_WITH_SCHEMAS | ONE_PARTITION | {"skipped.operations": "u,d,t"},
            f"""CREATE TABLE t (m int NOT NULL, n int, s text NOT NULL); {index};
                CREATE UNIQUE INDEX z ON t (m); INSERT INTO t VALUES (1, 2, 'a')""",
            ["INSERT INTO t VALUES (3, NULL, 'b')"],
        )
        for name, index in {
            "partial": "CREATE UNIQUE INDEX a ON t (s) WHERE m > 0",
            "computed": "CREATE UNIQUE INDEX a ON t (lower(s), n)",
            "covering": "CREATE UNIQUE INDEX a ON t (s) INCLUDE (n)",
            "covering_primary": "ALTER TABLE t ADD PRIMARY KEY (s) INCLUDE (n)",
            "nullable": "CREATE UNIQUE INDEX a ON t (s, n)",
            "clustered": "CREATE UNIQUE INDEX zz ON t (s); CLUSTER t USING zz",
        }.items()
    ),
    plain(
        "key_added_later",
        ONE_PARTITION,
        f"CREATE TABLE people (id int, n int); {FULL}",
        [
            "INSERT INTO people VALUES (1, 1)",
            CATCH_UP,
            "ALTER TABLE people ADD PRIMARY KEY (id); UPDATE people SET n = 2",
        ],
    ),
    plain(
        "toast_with_key_change",
        {"snapshot.mode": "no_data"},
        f"CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t VALUES (1, {LONG})",
        ["UPDATE t SET id = 2"],
    ),
    plain(
        "truncate_of_several",
        ONE_PARTITION | {"skipped.operations": "none", "provide.transaction.metadata": "true"},
        f"{PEOPLE}; CREATE TABLE pets (id int PRIMARY KEY REFERENCES people)",
        ["TRUNCATE people CASCADE", LAST],
    ),
    plain(
        "savepoints",
        ONE_PARTITION | {"provide.transaction.metadata": "true"},
        changes=[
            f"BEGIN; {LIFE[0]}; SAVEPOINT s; {LIFE[1]}; ROLLBACK TO s; {LIFE[2]}; COMMIT",
            LAST,
        ],
    ),
    plain(
        "transaction_of_uncaptured_tables",
        ONE_PARTITION | {"provide.transaction.metadata": "true", "table.include.list": ".*people"},
        f"{PEOPLE}; CREATE TABLE other (id int PRIMARY KEY)",
        ["INSERT INTO other VALUES (1)", LAST],
    ),
    plain(
        "origin",
        changes=[
            """SELECT pg_replication_origin_create('NAME')
               WHERE pg_replication_origin_oid('NAME') IS NULL""",
            """SELECT pg_replication_origin_session_setup('NAME');
               SELECT pg_replication_origin_xact_setup('0/10', now());"""
            + LAST,
        ],
    ),
]

TYPES = [
    typed("rare_left_out", RARE_TYPES, {"include.unknown.datatypes": "false"}),
    typed("rare_as_bytes", RARE_TYPES, {"include.unknown.datatypes": "true"}),
    typed("rare_arrays", RARE_ARRAYS),
]

CHAINS = [
    chain(
        "for_a_table_sink",
        (
            UNWRAP,
            {DELETES: "delete-to-tombstone", "add.fields": "table", "add.headers": "op,table"},
        ),
        ("ExtractField$Key", {"field": "id"}),
        ("RegexRouter", {"regex": r"(\w+)\.public\.(.*)", "replacement": "$1.$2"}),
        config=BARE_JSON | {"key.converter": STRING},
        setup=PEOPLE,
    ),
    chain(
        "unwrap_without_old_rows",
        (UNWRAP, {DELETES: "rewrite", "add.fields": "op,source.db:database,after.id,before.age"}),
        setup=PEOPLE,
    ),
    chain(
        "unwrap_with_transactions",
        (UNWRAP, {"add.fields": "transaction.total_order", "add.headers": "source.table"}),
        config=ONE_PARTITION | {"provide.transaction.metadata": "true"},
    ),
    chain("unwrap_toast", (UNWRAP, {}), config=BARE_JSON, setup=TOASTED, changes=TOUCH),
    chain(
        "nested_field",
        ("Filter", {"predicate": "gone"}),
        ("ExtractField$Value", {"field": "source.table", "field.syntax.version": "V2"}),
        config={
            "predicates": "gone",
            "predicates.gone.type": "org.apache.kafka.connect.transforms.predicates."
            "RecordIsTombstone",
        },
    ),
]

OUTBOXES = [
    outbox("id_changed", then=["UPDATE outbox SET id = md5('new')::uuid WHERE aggregateid = '1'"]),
    outbox("truncate_stops", {}, {"skipped.operations": "u,d"}, then=["TRUNCATE outbox"]),
    outbox(
        "with_transactions",
        {},
        ONE_PARTITION | {"provide.transaction.metadata": "true"},
        then=[f"{event(7, '{}')}; DELETE FROM outbox", event(8, "{}")],
    ),
    outbox("unmatched_route", {"route.topic.regex": "other(?<routedByValue>.*)"}),
    outbox(
        "masked_and_cut",
        {PLACEMENT: "type:header"},
        {"column.mask.with.2.chars": ".*aggregateid", "column.truncate.to.2.chars": r".*\.type"},
    ),
    outbox("without_a_key", EXPAND, ddl=table().replace("PRIMARY KEY", "")),
    wide("bigint_timestamp_stops", {"table.field.event.timestamp": "big"}),
    wide("date_timestamp_stops", {"table.field.event.timestamp": "day"}),
]

CASES = TABLES + TYPES + CHAINS + OUTBOXES
