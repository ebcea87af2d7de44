"""Configs, each with an endless load, for `walpost shadow` beside Debezium."""

import itertools
import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from random import Random

from . import random_values as values
from .case import BARE_JSON, JSON, JSON_WITH_SCHEMAS, REGISTRY, STRING, transform
from .cases.generated import RandomTable
from .cases.outbox import BINARY_DATA, EXPAND, PLACEMENT, event, message, router, table, tableless
from .cases.transforms import UNWRAP

CONNECT = "org.apache.kafka.connect.transforms."
EXPANSION, DEFAULT = "JSON expansion", "NULL with a default"
ALL_TABLES = {"publication.autocreate.mode": "all_tables"}
NO_CONTEXT = {"extended.headers.enabled": "false"}
AVRO = {
    f"{side}.converter{key}": value
    for side in ("key", "value")
    for key, value in {
        "": "io.confluent.connect.avro.AvroConverter",
        ".schema.registry.url": REGISTRY,
    }.items()
}


@dataclass(frozen=True)
class Shadowed:
    name: str
    config: Mapping[str, str]
    setup: str
    # Each is a transaction, and shows all of `differences`.
    load: Iterator[str]
    # The rows of docs/reference/compatibility.md that are named without the compatibility key.
    differences: frozenset[str] = frozenset()


def events(
    name: str,
    options: Mapping[str, str],
    config: Mapping[str, str],
    *differences: str,
    ddl: str = table("json"),
    payload: Callable[[Random], str | None] = values.awkward_json,
    always: str = '{"a": null, "b": 1.50}',
) -> Shadowed:
    def load() -> Iterator[str]:
        rng = Random(name)
        for first in itertools.count(step=6):
            payloads = [always, *(payload(rng) for _ in range(5))]
            rows = [
                event(first + n, text, route=rng.choice(["NAME", "NAME.other"]))
                for n, text in enumerate(payloads)
            ]
            yield "; ".join([*rows, "DELETE FROM outbox WHERE aggregateid = '1'"])

    return Shadowed(name, router(options, config), ddl, load(), frozenset(differences))


def steps(*chain: tuple[str, Mapping[str, str]]) -> dict[str, str]:
    keys = {"transforms": ",".join(f"t{n}" for n in range(len(chain)))}
    for n, (java_class, options) in enumerate(chain):
        keys |= transform(f"t{n}", java_class, options)
    return keys


def random_rows(name: str, config: Mapping[str, str]) -> Shadowed:
    rng = Random(name)
    tables = [RandomTable(rng, letter) for letter in "abc"]
    setup = "; ".join(["CREATE EXTENSION hstore", *(each.create("") for each in tables)])
    load = (
        "; ".join(rng.choice(tables).change() for _ in range(rng.randint(1, 6)))
        for _ in itertools.count()
    )
    return Shadowed(name, ALL_TABLES | BARE_JSON | dict(config), setup, load)


def rows(
    name: str, columns: str, row: str, config: Mapping[str, str], *differences: str
) -> Shadowed:
    """A few keys go through the same states again and again."""
    setup = f"CREATE TYPE pair AS (a int, b text); CREATE TABLE t (id int PRIMARY KEY, {columns})"
    load = (
        f"DELETE FROM t WHERE id = {n % 3}; INSERT INTO t VALUES ({n % 3}, {row})"
        for n in itertools.count()
    )
    return Shadowed(
        name, ALL_TABLES | BARE_JSON | dict(config), setup, load, frozenset(differences)
    )


def messages() -> Shadowed:
    rng = Random("messages")
    load = (
        "; ".join(
            [
                message(3 * n, '{"a": null, "b": [], "c": [{"x": 1.50}, {"y": 2}]}'),
                message(3 * n + 1, values.tame_json(rng)),
                message(3 * n + 2, json.dumps(values.awkward_json(rng)), "false"),
            ]
        )
        for n in itertools.count()
    )
    case = tableless("", EXPAND, JSON_WITH_SCHEMAS, [])
    return Shadowed("messages", case.config, case.setup, load, frozenset({EXPANSION}))


KEEP = {
    "table.json.payload.null.behavior": "optional_bytes",
    "table.json.payload.empty.array.behavior": "optional_string",
}
CLOCK_AS_TEXT = {"field": "__ts_ms", "target.type": "string", "format": "yyyy-MM-dd HH:mm:ss.SSS"}
CLOUD_EVENTS = {
    "value.converter": "io.debezium.converters.CloudEventsConverter",
    "value.converter.serializer.type": "json",
    "value.converter.data.serializer.type": "json",
}

SHADOWED = [
    events("outbox", {}, {"heartbeat.interval.ms": "100"}, payload=values.any_json),
    events("expanded_json", EXPAND, {}, EXPANSION),
    events("expanded_jsonb", EXPAND, NO_CONTEXT, EXPANSION, ddl=table("jsonb")),
    events("expanded_with_schemas", EXPAND, JSON_WITH_SCHEMAS, EXPANSION),
    events("expanded_keeping", EXPAND | KEEP, JSON_WITH_SCHEMAS, EXPANSION),
    events("expanded_as_string", EXPAND, {"value.converter": STRING}, EXPANSION),
    events(
        "expanded_text",
        EXPAND | {"route.tombstone.on.empty.payload": "true"},
        {},
        EXPANSION,
        ddl=table("text"),
        payload=lambda rng: rng.choice([None, "", "{", values.awkward_json(rng) + " and more"]),
    ),
    events(
        "envelope",
        EXPAND | {PLACEMENT: "type:envelope:kind,type:header"},
        JSON_WITH_SCHEMAS | {"header.converter": JSON},
        EXPANSION,
    ),
    events(
        "default_payload",
        {},
        {"provide.transaction.metadata": "true"},
        DEFAULT,
        ddl=table("jsonb DEFAULT '[]'"),
        payload=lambda _: None,
    ),
    events(
        "bytes",
        {},
        {"value.converter": BINARY_DATA},
        ddl=table("bytea"),
        payload=lambda rng: "\\x" + rng.randbytes(20).hex(),
    ),
    messages(),
    random_rows("envelopes", {}),
    random_rows("with_schemas", JSON_WITH_SCHEMAS | {"time.precision.mode": "connect"}),
    random_rows("transactions", {"provide.transaction.metadata": "true"} | NO_CONTEXT),
    random_rows("modes", {"decimal.handling.mode": "string", "binary.handling.mode": "hex"}),
    random_rows("unwrapped", steps((UNWRAP, {"delete.tombstone.handling.mode": "rewrite"}))),
    random_rows("cloud_events", CLOUD_EVENTS),
    random_rows("avro", AVRO),
    random_rows(
        "one_topic",
        steps((CONNECT + "RegexRouter", {"regex": ".*", "replacement": "all.NAME"}))
        | {"heartbeat.interval.ms": "100"},
    ),
    rows("as_strings", "note text", "'x'", {"key.converter": STRING, "value.converter": STRING}),
    rows(
        "clock_in_fields",
        "note text",
        "'x'",
        steps(
            (UNWRAP, {"add.fields": "op,ts_ms", "add.headers": "ts_us"}),
            (CONNECT + "TimestampConverter$Value", CLOCK_AS_TEXT),
        ),
    ),
    rows("defaults", "n int DEFAULT 7", "NULL", JSON_WITH_SCHEMAS, DEFAULT),
    rows("defaults_in_avro", "n int DEFAULT 7", "NULL", AVRO, DEFAULT),
    rows(
        "odd_types",
        "p pair, n name, d int DEFAULT 7",
        "(1, 'x'), 'n', NULL",
        steps((UNWRAP, {})) | NO_CONTEXT,
        "Unknown type",
        "Needless null",
        DEFAULT,
    ),
    rows("nan", "n numeric(4,1), a int[]", "'NaN', '{{1},{2}}'", {}, "Unconvertible value"),
    rows(
        "older_deletes",
        "note text",
        "'x'",
        steps((UNWRAP, {"delete.handling.mode": "drop"})),
        "Older delete options",
    ),
]
