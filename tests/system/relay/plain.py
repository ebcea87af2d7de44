"""Turns a rig's connector into one for plain change events, and reads them."""

import json

JSON_KEYS = {
    "key.converter": "org.apache.kafka.connect.json.JsonConverter",
    "key.converter.schemas.enable": "false",
}


def capture(rig, tables: str, publication: str | None = None, **config: str) -> None:
    """`tables` is the include list, in the schema public. Keys of `config` have _ for dots."""
    rig.config = {key: value for key, value in rig.config.items() if "transforms" not in key}
    rig.config |= JSON_KEYS | {key.replace("_", "."): value for key, value in config.items()}
    include(rig, tables)
    rig.publish(publication or f"TABLE {tables}")


def include(rig, tables: str) -> None:
    rig.config["table.include.list"] = ",".join(f"public.{name}" for name in tables.split(","))


def changes(rig, table: str) -> list[tuple]:
    """(op, key, row) for each record, once the slot has passed all that is written.

    They are in the order of their keys, and for one key in that of the topic.
    """
    rig.wait_for_acknowledgement()
    found = []
    for record in rig.kafka.read(f"{rig.name}.public.{table}"):
        value = record.json() if record.value else {"op": "tombstone", "after": None}
        found.append((value["op"], record.key and json.loads(record.key), value["after"]))
    return sorted(found, key=lambda change: sorted((change[1] or {}).items()))


def ids(rig, table: str) -> list[int]:
    return sorted(row["id"] for _, _, row in changes(rig, table) if row)


def behind(rig, *statements: str):
    """Runs a relay, stops it for the statements, each a transaction, and starts another."""
    rig.stop(rig.start())
    for statement in statements:
        rig.database.execute(statement)
    return rig.launch()
