"""The kind of connector and publication that a seed is run with."""

import enum
import itertools
import re
from dataclasses import dataclass

from walpost_lab import Database, outbox

SCHEMA = "app"
OTHER_SCHEMA = "other"
# Some tables are captured by name, and the rest by a pattern.
CAPTURED = [r"app\.first", r"app\.parted", r"app\.beacon", r"(app|other)\.wanted_\d+"]
ROUTER_KEY = "transforms.outbox.table.field.event.key"

_FIRST_WITH_SCHEMA_PUBLICATIONS = 15
_JSON = "org.apache.kafka.connect.json.JsonConverter"


class Mode(enum.Enum):
    AT_LEAST_ONCE = "at least once"
    EXACTLY_ONCE = "exactly once"
    POLLING = "polling"


class Publication(enum.Enum):
    TABLES = "FOR TABLE"
    ALL_TABLES = "FOR ALL TABLES"
    IN_SCHEMA = "FOR TABLES IN SCHEMA"
    NONE = "no publication"


@dataclass(frozen=True)
class Scenario:
    outboxes: bool  # Or else plain tables.
    mode: Mode
    publication: Publication = Publication.NONE
    via_root: bool = False

    def __str__(self) -> str:
        root = " via root" if self.via_root else ""
        tables = "outboxes" if self.outboxes else "plain tables"
        return f"{tables}, {self.mode.value}, {self.publication.value}{root}"

    @property
    def polls(self) -> bool:
        return self.mode is Mode.POLLING

    def connector_config(self, login: Database, topic: str) -> dict[str, str]:
        """Every table's records go to `topic`, since topics are slow to create."""
        config = outbox.connector_config(login, login.name) | {
            "table.include.list": ",".join(CAPTURED),
            "publication.autocreate.mode": "disabled",
            "transforms.outbox.route.topic.replacement": topic,
            "value.converter.replace.null.with.default": "false",
        }
        del config["heartbeat.interval.ms"]
        if self.mode is Mode.EXACTLY_ONCE:
            config["exactly.once.support"] = "required"
        if self.polls:
            config["walpost.source"] = "polling"
        if self.outboxes:
            return config
        return {key: value for key, value in config.items() if "transforms" not in key} | {
            "key.converter": _JSON,
            "key.converter.schemas.enable": "false",
            "transforms": "merge",
            "transforms.merge.type": "org.apache.kafka.connect.transforms.RegexRouter",
            "transforms.merge.regex": ".*",
            "transforms.merge.replacement": topic,
        }


def is_captured(name: str) -> bool:
    return any(re.fullmatch(pattern, name) for pattern in CAPTURED)


def scenario_of(seed: int, postgres_version: int) -> Scenario:
    """Any 28 consecutive seeds cover every scenario. Each seventh seed polls."""
    publications = [Publication.TABLES, Publication.ALL_TABLES, Publication.IN_SCHEMA]
    if postgres_version < _FIRST_WITH_SCHEMA_PUBLICATIONS:
        publications[-1] = Publication.TABLES
    modes = [Mode.AT_LEAST_ONCE, Mode.EXACTLY_ONCE]
    on_the_slot = [
        Scenario(outboxes, mode, publication, via_root)
        for mode, via_root, publication, outboxes in itertools.product(
            modes, [False, True], publications, [True, False]
        )
    ]
    week, day = divmod(seed, 7)
    if day == 6:
        return Scenario(outboxes=True, mode=Mode.POLLING)
    return on_the_slot[(week * 6 + day) % len(on_the_slot)]
