"""Rows and keys that the other workloads lack, so that each feature gets timed as users call it."""

from collections.abc import Mapping
from dataclasses import dataclass

from confluent_kafka import Message

SCHEMAS = {"key.converter.schemas.enable": "true", "value.converter.schemas.enable": "true"}
UNWRAP = {
    "transforms": "unwrap",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.unwrap.add.fields": "op,table,source.ts_ms",
}

# By type, SQL for a value that varies with the row's number n.
_VALUES = {
    "text": "md5(n::text) || ' café \"' || n || '\"'",
    "integer": "n % 100000",
    "numeric(12,2)": "n / 7.0",
    "timestamptz": "'2024-01-01Z'::timestamptz + n * interval '1.001 s'",
    "uuid": "md5(n::text)::uuid",
    "double precision": "n / 3.0",
    "jsonb": "jsonb_build_object('n', n, 'tags', jsonb_build_array('a', 'b'))",
    "date": "'2024-01-01'::date + (n % 1000)::integer",
    "boolean": "n % 2 = 0",
    "bytea": "decode(md5(n::text), 'hex')",
}


def compressed(codec: str) -> Mapping[str, str]:
    """The key that has either relay compress its batches."""
    return {"producer.override.compression.type": codec}


@dataclass(frozen=True)
class MixedEvents:
    """Changes of a table whose columns have ten common types in turn."""

    columns: int = 10
    updates: bool = False  # Of rows that exist, with their whole old image.
    table = "mixed"
    topics = ("orders.public.mixed",)

    def __str__(self) -> str:
        what = "updates, with the old row, of" if self.updates else "inserts into"
        return f"{what} a table of {self.columns} columns of ten types"

    def _types(self) -> list[str]:
        return [list(_VALUES)[column % len(_VALUES)] for column in range(self.columns)]

    def _rows(self, numbers: str, version: int) -> str:
        values = ", ".join(_VALUES[kind] for kind in self._types())
        return f"INSERT INTO mixed SELECT n, {version}, {values} FROM ({numbers}) AS numbers(n)"

    def set_up(self, count: int) -> str:
        """SQL to run before the slot is made."""
        columns = ", ".join(f"column_{n} {kind}" for n, kind in enumerate(self._types()))
        sql = f"""DROP TABLE IF EXISTS mixed;
            CREATE TABLE mixed (id bigint PRIMARY KEY, version integer, {columns})"""
        if not self.updates:
            return sql
        rows = self._rows(f"SELECT generate_series(0, {count - 1})", version=0)
        return f"{sql}; ALTER TABLE mixed REPLICA IDENTITY FULL; {rows}; ANALYZE mixed"

    def insert(self, numbers: str) -> str:
        """SQL that makes a change for each value of the query `numbers`."""
        if self.updates:
            return f"UPDATE mixed SET version = 1 WHERE id = ANY (ARRAY({numbers}))"
        return self._rows(numbers, version=1)

    def number_of(self, record: Message) -> int | None:
        """The row that `record` is about, if it has that row's key, version and last column."""
        key = record.key() or b""
        n = int(key[key.rindex(b":") + 1 :].rstrip(b"}"))
        value = record.value() or b""
        has_row = b'{"id":%d,"version":1,' % n in value
        return n if has_row and b'"column_%d":' % (self.columns - 1) in value else None
