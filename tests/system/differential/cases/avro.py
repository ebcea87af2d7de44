"""Confluent's and Apicurio's converters. Most are other families' cases in another format."""

import dataclasses
from collections.abc import Mapping

from walpost_lab.converters import APICURIO_AVRO, APICURIO_JSON, CONFLUENT_AVRO

from ..case import REGISTRY, Case
from . import changes, column_types, edges, generated, outbox, transforms

_OTHERS = {
    case.name: case
    for module in (changes, column_types, edges, generated, outbox, transforms)
    for case in module.CASES
}
_SUBJECTS = "io.confluent.kafka.serializers.subject"
_ARTIFACTS = "io.apicurio.registry.serde.avro.strategy"
KEEP_NULLS = {"ignore.default.for.nullables": "true"}
SCRUB = {"scrub.invalid.names": "true"}
REPLACE_NULLS = {"ignore.default.for.nullables": "false"}


def converters(java_class: str, options: Mapping[str, str]) -> dict[str, str]:
    own = {"": java_class} | {f".{key}": value for key, value in options.items()}
    return {f"{part}.converter{key}": own[key] for part in ("key", "value") for key in own}


def confluent(options: Mapping[str, str] | None = None) -> dict[str, str]:
    url = {"schema.registry.url": f"{REGISTRY}/apis/ccompat/v7"}
    return converters(CONFLUENT_AVRO, url | dict(options or {}))


def apicurio(
    version: int, options: Mapping[str, str] | None = None, java_class: str = APICURIO_AVRO
) -> dict[str, str]:
    own = {"url": f"{REGISTRY}/apis/registry/v{version}", "auto-register": "true"}
    own |= options or {}
    return converters(java_class, {f"apicurio.registry.{key}": own[key] for key in own})


def in_format(case: Case, name: str, config: Mapping[str, str], **rest) -> Case:
    kept = {
        key: value
        for key, value in case.config.items()
        if not key.startswith(("key.converter", "value.converter"))
    }
    return Case(f"avro_{name}", kept | dict(config), case.setup, case.changes, **rest)


def like(other: str, name: str, config: Mapping[str, str], **rest) -> Case:
    return in_format(_OTHERS[other], name, config, **rest)


def random_tables(seed: int, transactions: int = 6) -> Case:
    config = [confluent(), apicurio(2), apicurio(3)][seed % 3]
    return in_format(generated.random_tables(seed, transactions), f"random_{seed}", config)


def _strategy(name: str) -> dict[str, str]:
    return {f"{part}.subject.name.strategy": f"{_SUBJECTS}.{name}" for part in ("key", "value")}


def _defaults(other: str) -> Case:
    case = like(other, other, confluent())
    # From Confluent's converter, the lab's registry does not take a schema with the default "{}".
    setup = case.setup.replace("json DEFAULT to_json(1)", "json")
    return dataclasses.replace(case, setup=setup.replace("t4 DEFAULT 1.5", "t4 DEFAULT 1.1"))


_SMALL = Case(
    "small",
    {"publication.autocreate.mode": "all_tables"},
    """CREATE TABLE t (id int2 PRIMARY KEY, "a-b" text, "1é" numeric);
       INSERT INTO t VALUES (1, 'x', 1.5)""",
    ["INSERT INTO t VALUES (2, NULL, NULL)", "DELETE FROM t WHERE id = 1"],
)
_NULL_WITH_DEFAULT = dataclasses.replace(
    _SMALL,
    setup="CREATE TABLE t (id int PRIMARY KEY, note text DEFAULT 'none')",
    changes=["INSERT INTO t VALUES (1, NULL)"],
)
_ODD_TABLE = dataclasses.replace(
    _SMALL,
    setup="""CREATE TABLE "9 é-t" (id int PRIMARY KEY)""",
    changes=["""INSERT INTO "9 é-t" VALUES (1)"""],
)
_EXPANDED = Case(
    "expanded",
    outbox.router(outbox.EXPAND),
    outbox.table(),
    [
        outbox.event(n, payload)
        for n, payload in enumerate(
            [
                *outbox.PAYLOADS,
                '{"a": null, "b": [], "c": {"d": null, "e": 1.5}, "f": [1, 2], "g": ["x"]}',
                '{"items": [{"sku": "a"}, {"sku": "b", "more": {"n": 1}}]}',
                None,
                outbox.PAYLOADS[0],
            ]
        )
    ],
)

CASES = [
    *(
        like(other, other, confluent(KEEP_NULLS if "changing" in other else None))
        for other in (
            "types_arrays",
            "types_decimals",
            "types_geometry",
            "types_hstore_as_map",
            "types_negative_scale",
            "types_numbers",
            "plain_source_types",
            "types_times_connect",
            "types_times_structured",
            "plain_changing_tables",
            "plain_messages",
            "plain_transactions",
            "outbox_key_bytes",
            "outbox_envelope_expanded",
            "transform_unwrap_added_fields",
            "transform_extract_key",
            "transform_value_to_key",
        )
    ),
    *map(_defaults, ("types_defaults", "types_defaults_connect", "types_defaults_other_modes")),
    like("outbox_byte_array", "outbox_bytes", confluent()),
    like("outbox_random_expanded_jsonb", "random_payloads", confluent(SCRUB)),
    like("outbox_defaults", "outbox", confluent()),
    in_format(_EXPANDED, "expanded", confluent()),
    in_format(_SMALL, "heartbeats", confluent() | {"heartbeat.interval.ms": "100"}),
    in_format(_SMALL, "record_names", confluent(_strategy("RecordNameStrategy"))),
    in_format(_SMALL, "topic_record_names", confluent(_strategy("TopicRecordNameStrategy"))),
    in_format(_SMALL, "no_meta_data", confluent({"connect.meta.data": "false"})),
    in_format(_ODD_TABLE, "scrubbed", confluent(SCRUB)),
    in_format(_NULL_WITH_DEFAULT, "nulls_replaced", confluent(REPLACE_NULLS)),
    in_format(
        _NULL_WITH_DEFAULT,
        "null_with_default",
        confluent(),
        difference="NULL with a default",
        edits={'{"id":1,"note":"none"}': '{"id":1,"note":null}'},
    ),
    *(like("types_defaults", f"defaults_v{v}", apicurio(v)) for v in (2, 3)),
    *(like("types_geometry", f"geometry_v{v}", apicurio(v)) for v in (2, 3)),
    *(like("outbox_byte_array", f"outbox_bytes_v{v}", apicurio(v)) for v in (2, 3)),
    *(in_format(_EXPANDED, f"expanded_v{v}", apicurio(v)) for v in (2, 3)),
    *(in_format(_SMALL, f"json_v{v}", apicurio(v, {}, APICURIO_JSON)) for v in (2, 3)),
    like("outbox_expanded_without_nulls", "json_expanded", apicurio(2, {}, APICURIO_JSON)),
    in_format(_SMALL, "v2_no_headers", apicurio(2, {"headers.enabled": "false"})),
    in_format(
        _SMALL,
        "v2_as_confluent",
        apicurio(2, {"headers.enabled": "false", "as-confluent": "true", "use-id": "contentId"}),
    ),
    in_format(
        _SMALL,
        "v2_record_ids",
        apicurio(2, {"artifact-resolver-strategy": f"{_ARTIFACTS}.RecordIdStrategy"}),
    ),
    in_format(_SMALL, "v3_headers", apicurio(3, {"headers.enabled": "true"})),
    in_format(
        _SMALL,
        "v3_whole_schemas",
        apicurio(
            3,
            {
                "dereference-schema": "true",
                "use-id": "globalId",
                "id-handler": "io.apicurio.registry.serde.Legacy8ByteIdHandler",
                "artifact.group-id": "NAME",
                "artifact-resolver-strategy": f"{_ARTIFACTS}.TopicRecordIdStrategy",
            },
        ),
    ),
    *(random_tables(seed) for seed in range(3)),
]
