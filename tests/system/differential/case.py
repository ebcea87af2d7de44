"""What a comparison is made of."""

import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

JSON = "org.apache.kafka.connect.json.JsonConverter"
STRING = "org.apache.kafka.connect.storage.StringConverter"
BARE_JSON = {
    "key.converter": JSON,
    "key.converter.schemas.enable": "false",
    "value.converter": JSON,
    "value.converter.schemas.enable": "false",
}
JSON_WITH_SCHEMAS = {
    **BARE_JSON,
    "key.converter.schemas.enable": "true",
    "value.converter.schemas.enable": "true",
}

COPY_DEBEZIUM = {"walpost.compatibility": "debezium"}
# The rows of docs/reference/compatibility.md that this key removes.
COPIED = {
    "JSON expansion",
    "NULL with a default",
    "Unconvertible value",
    "Needless null",
    "Unknown type",
    "Older delete options",
}

# In a config, this stands for the address of the schema registry.
REGISTRY = "http://REGISTRY"

# Among a case's changes: wait here until the connector has caught up.
CATCH_UP = "-- catch up"
# Before a signal's JSON: send it by that channel. The config names BROKERS or SIGNAL_FILE for it.
KAFKA_SIGNAL = "-- kafka "
FILE_SIGNAL = "-- file "
# Before "2 COMPLETED": wait until there are so many notifications of that type.
AWAIT = "-- await "


@dataclass(frozen=True)
class Case:
    """NAME stands for `prefix` in the config, the SQL and the edits. Every topic must hold it."""

    name: str
    config: Mapping[str, str]
    # Makes the tables, and the rows that the snapshot finds.
    setup: str
    # Each is one transaction. The last, and any before CATCH_UP, must be one captured change.
    changes: Sequence[str]
    # The row of docs/reference/compatibility.md that explains `edits`.
    difference: str = ""
    # What to replace in Debezium's transcript to get walpost's.
    edits: Mapping[str, str] = field(default_factory=dict)
    # A pattern for the values of records that depend on timing, and so are not compared.
    ignored: str = ""

    @property
    def prefix(self) -> str:
        """The database, slot and topic prefix. It is fixed, since it can be part of a key."""
        return f"d{zlib.crc32(self.name.encode()):08x}"

    @property
    def converters(self) -> tuple[str, ...]:
        """The plugins that Debezium's worker needs. Empty for a case that has no registry."""
        urls = [value for value in self.config.values() if value.startswith(REGISTRY)]
        if not urls:
            return ()
        return ("apicurio3",) if urls[0].endswith("v3") else ("confluent", "apicurio2")

    def fill(self, text: str) -> str:
        return text.replace("NAME", self.prefix)

    @property
    def recording(self) -> Path:
        return Path(__file__).parent / "recorded" / f"{self.name}.txt"

    def record(self, transcript: str) -> None:
        self.recording.write_text(self._heading() + transcript, encoding="utf-8")

    def is_recorded(self) -> bool:
        return self.recording.exists() and self._saved().startswith(self._heading())

    def recorded(self) -> str:
        """Debezium's transcript."""
        assert self.is_recorded(), (
            f"run tools/python -m tests.system.differential.record {self.name}"
        )
        return self._saved().removeprefix(self._heading())

    def expected(self, debezium: str) -> str:
        """What walpost's transcript must be, given Debezium's."""
        assert bool(self.edits) == bool(self.difference), "an edit needs a documented difference"
        for old, new in self.edits.items():
            assert self.fill(old) in debezium, f"Debezium's output lacks {old!r}"
            debezium = debezium.replace(self.fill(old), self.fill(new))
        return debezium

    def _saved(self) -> str:
        return self.recording.read_text(encoding="utf-8")

    def _heading(self) -> str:
        inputs = json.dumps([dict(self.config), self.setup, list(self.changes)], sort_keys=True)
        return (
            f"# Debezium's output for inputs {hashlib.sha256(inputs.encode()).hexdigest()[:12]}\n"
        )


def literal(text: str | None) -> str:
    """`text` as an SQL constant."""
    return "NULL" if text is None else "'" + text.replace("'", "''") + "'"


def transform(alias: str, java_class: str, options: Mapping[str, str] | None = None) -> dict:
    """The keys of one transform, apart from its entry in `transforms`."""
    keys = {"type": java_class, **(options or {})}
    return {f"transforms.{alias}.{key}": value for key, value in keys.items()}
