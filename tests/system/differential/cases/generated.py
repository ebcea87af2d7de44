"""Seeded random outbox rows, and random tables with random changes."""

import json
import re
from collections.abc import Callable, Mapping
from random import Random

from .. import random_values as values
from ..case import BARE_JSON, JSON_WITH_SCHEMAS, STRING, Case, literal
from .column_types import TIME_MODES
from .outbox import EXPAND, event, router, table

MODES = {
    "time.precision.mode": TIME_MODES,
    "decimal.handling.mode": ["precise", "double", "string"],
    "binary.handling.mode": ["bytes", "base64", "base64-url-safe", "hex"],
    "interval.handling.mode": ["numeric", "string"],
    "hstore.handling.mode": ["json", "map"],
    "tombstones.on.delete": ["true", "false"],
}


def random_outbox(
    name: str,
    column: str,
    payload: Callable[[Random], str],
    options: Mapping[str, str],
    config: Mapping[str, str],
) -> Case:
    rng = Random(name)
    payloads = [payload(rng) for _ in range(40)]
    # Around the size where PostgreSQL moves a value out of line, and far beyond it.
    payloads += [json.dumps({"s": rng.randbytes(size).hex()}) for size in (2100, 4100, 200_000)]
    rows = [event(n, text, literal(values.text(rng, 4))) for n, text in enumerate(payloads)]
    rng.shuffle(rows)
    setup = "; ".join([table(column), *rows[:15]])
    changes = ["; ".join(rows[15:30]), "; ".join(rows[30:-1]), rows[-1]]
    return Case(f"outbox_random_{name}", router(options, config), setup, changes)


class RandomTable:
    def __init__(self, rng: Random, name: str) -> None:
        self._rng, self._name = rng, name
        kinds = rng.sample(sorted(values.COLUMN_TYPES), rng.randint(3, 9))
        self._columns = {f"c{n}": (kind, rng.random() < 0.3) for n, kind in enumerate(kinds)}
        self._ids: list[int] = []
        self._last_id = 0

    def create(self, time_mode: str) -> str:
        columns = "".join(
            f", {name} {kind}{' NOT NULL' if required else ''}"
            for name, (kind, required) in self._columns.items()
        )
        identity = self._rng.choice(["DEFAULT", "FULL"])
        if time_mode == "nanoseconds" and re.search(r"timestamp(\(3\))? NOT NULL", columns):
            identity = "FULL"  # A delete would kill Debezium's task; see differences.py.
        return f"""CREATE TABLE {self._name} (id int PRIMARY KEY{columns});
            ALTER TABLE {self._name} REPLICA IDENTITY {identity}"""

    def insert(self) -> str:
        cells = ", ".join(map(self._value, self._columns))
        return f"INSERT INTO {self._name} VALUES ({self._new_id()}, {cells})"

    def change(self) -> str:
        action = self._rng.choice(["insert", "insert", "update", "update", "move", "delete"])
        if action == "insert" or not self._ids:
            return self.insert()
        row = self._rng.choice(self._ids)
        if action == "update":
            column = self._rng.choice(list(self._columns))
            return f"UPDATE {self._name} SET {column} = {self._value(column)} WHERE id = {row}"
        self._ids.remove(row)
        if action == "move":
            return f"UPDATE {self._name} SET id = {self._new_id()} WHERE id = {row}"
        return f"DELETE FROM {self._name} WHERE id = {row}"

    def _new_id(self) -> int:
        self._last_id += 1
        self._ids.append(self._last_id)
        return self._last_id

    def _value(self, column: str) -> str:
        kind, required = self._columns[column]
        if not required and self._rng.random() < 0.15:
            return "NULL"
        return literal(str(values.COLUMN_TYPES[kind](self._rng)))


def random_tables(seed: int, transactions: int = 6) -> Case:
    rng = Random(seed)
    config = {key: rng.choice(choices) for key, choices in MODES.items()}
    config |= rng.choice([BARE_JSON, JSON_WITH_SCHEMAS])
    config["publication.autocreate.mode"] = "all_tables"
    tables = [RandomTable(rng, name) for name in "abc"]
    setup = [
        "CREATE EXTENSION hstore",
        *(table.create(config["time.precision.mode"]) for table in tables),
    ]
    setup += [rng.choice(tables).insert() for _ in range(transactions)]
    changes = [
        "; ".join(rng.choice(tables).change() for _ in range(rng.randint(1, 5)))
        for _ in range(transactions)
    ]
    return Case(f"random_tables_{seed}", config, "; ".join(setup), [*changes, tables[0].insert()])


CASES = [
    random_outbox("jsonb", "jsonb", values.any_json, {}, {}),
    random_outbox("json", "json", values.any_json, {}, {"value.converter": STRING}),
    random_outbox("text", "text", lambda rng: values.text(rng, 60), {}, JSON_WITH_SCHEMAS),
    random_outbox("expanded_jsonb", "jsonb", values.tame_json, EXPAND, {}),
    random_outbox("expanded_json", "json", values.tame_json, EXPAND, JSON_WITH_SCHEMAS),
    *(random_tables(seed) for seed in range(6)),
]
