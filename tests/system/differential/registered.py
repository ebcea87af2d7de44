"""Records in a registry's formats as text, with each id replaced by the schema that it stands for.

fastavro decodes each body and must encode it to the same bytes, so equal text means equal bytes.
"""

import dataclasses
import functools
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import fastavro

from walpost_lab import Record
from walpost_lab.converters import APICURIO_AVRO, APICURIO_JSON, CONFLUENT_AVRO
from walpost_lab.registry import RegistryClient


def decode_avro(texts: list[str], body: bytes) -> Any:
    """The last of `texts` is the body's schema, and may refer to the others."""
    named: dict[str, Any] = {}
    for text in texts:
        # Logical types would be decoded to Python's, which hold fewer values.
        bare = json.loads(text, object_hook=_without_annotations)
        schema = fastavro.parse_schema(bare, named)
    datum = fastavro.schemaless_reader(io.BytesIO(body), schema)
    again = io.BytesIO()
    fastavro.schemaless_writer(again, schema, datum)
    assert again.getvalue() == body, f"{body!r} is not the plain encoding of {datum!r}"
    return datum


def _without_annotations(members: dict) -> dict:
    return {key: value for key, value in members.items() if key not in ("logicalType", "default")}


class Decoder:
    """Reads what a connector with this config has sent."""

    def __init__(self, registry: RegistryClient, config: Mapping[str, str]) -> None:
        self._config = config
        self._texts = functools.cache(registry.texts)

    def datum(self, record: Record, part: str) -> Any:
        """Of the "key" or the "value", which is in Avro."""
        return json.loads(getattr(self.as_text(record), part).partition(b" ")[2])["payload"]

    def in_key_order(self, records: Sequence[Record]) -> list[Record]:
        """As text, and as if in one partition, since a key's depends on the id of its schema."""

        def place(record: Record) -> tuple:
            parts = re.split(rb"(\d+)", record.key or b"")
            return record.topic, [int(part) if part.isdigit() else part for part in parts]

        texts = [dataclasses.replace(self.as_text(record), partition=0) for record in records]
        return sorted(texts, key=place)

    def as_text(self, record: Record) -> Record:
        headers = [
            (name, f"<{len(value)} bytes>".encode())
            if re.fullmatch(r"apicurio\..*Id", name) and value
            else (name, value)
            for name, value in record.headers
        ]
        key, value = (self._part(record, part) for part in ("key", "value"))
        return dataclasses.replace(record, key=key, value=value, headers=headers)

    def _part(self, record: Record, part: str) -> bytes | None:
        data, prefix = getattr(record, part), f"{part}.converter"
        converter = self._config.get(prefix)
        if data is None or converter not in (CONFLUENT_AVRO, APICURIO_AVRO, APICURIO_JSON):
            return data

        def option(key: str, default: str = "") -> str:
            return self._config.get(f"{prefix}.apicurio.registry.{key}", default)

        v2 = option("url").endswith("v2")
        kind = "globalId" if v2 else "contentId"
        if converter == APICURIO_JSON:
            parts = re.fullmatch(rb'\{"schemaId":(\d+),"payload":(.*)\}', data, re.DOTALL)
            assert parts, data
            return _text("schemaId", self._texts(kind, int(parts[1])), parts[2])

        kind = option("use-id", kind)
        if header := dict(record.headers).get(f"apicurio.{part}.{kind}"):
            frame, number, body = "bare", header, data
        else:
            wide = v2 and option("as-confluent") != "true"
            size = 8 if wide or "8Byte" in option("id-handler") else 4
            frame, number, body = f"{data[0]}+id{size}", data[1 : 1 + size], data[1 + size :]
        texts = self._texts(kind, int.from_bytes(number))
        unprefixed = converter == CONFLUENT_AVRO and _is_bytes(json.loads(texts[-1]))
        datum = body if unprefixed else decode_avro(texts, body)
        payload = json.dumps(datum, separators=(",", ":"), ensure_ascii=False, default=bytes.hex)
        return _text(frame, texts, payload.encode())


def _is_bytes(schema: Any) -> bool:
    return (schema.get("type") if isinstance(schema, dict) else schema) == "bytes"


def _text(frame: str, texts: list[str], payload: bytes) -> bytes:
    opening = f'{frame} {{"schema":{{"texts":[{",".join(texts)}]}},"payload":'
    return opening.encode() + payload + b"}"
