"""The Kafka principals that walpost logs in as, and the ACLs that the manual lists for them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

AUTHORIZER = "org.apache.kafka.metadata.authorizer.StandardAuthorizer"
RELAY = "walpost"
# For `verify`, `replay` and `prune`, which read the events back.
RECONCILER = "reconciler"
_PASSWORD = "lab-kafka-password"


@dataclass(frozen=True)
class Grant:
    """As ("topic", "orders", ("Write",)). A name that ends in * is a prefix."""

    resource: str
    name: str
    operations: tuple[str, ...]


# The table of docs/operating/security.md.
RELAY_GRANTS = (
    Grant("topic", "EVENTS", ("Write", "DescribeConfigs")),
    Grant(
        "topic", "__walpost-position.PREFIX.SLOT", ("Create", "Read", "Write", "DescribeConfigs")
    ),
    Grant("topic", "EVENTS", ("Create",)),
    Grant("topic", "__debezium-heartbeat.PREFIX", ("Create", "Write")),
    Grant("topic", "__walpost-dead-letters.PREFIX.SLOT", ("Create", "Write", "DescribeConfigs")),
    Grant("topic", "OFFSETS", ("Read",)),
    Grant("transactional id", "__walpost-position.PREFIX.SLOT", ("Write",)),
)
# The rights of docs/operating/reconciling.md.
RECONCILER_GRANTS = (
    Grant("topic", "EVENTS", ("Read", "DescribeConfigs", "Write")),
    Grant("topic", "__walpost-position.PREFIX.SLOT", ("Read", "Write")),
    Grant("topic", "__walpost-dead-letters.PREFIX.SLOT", ("Read",)),
)


def documented(prefix: str, events: Iterable[str]) -> list[AclBinding]:
    """Both principals' ACLs for the connectors whose topic.prefix starts with `prefix`."""
    places = {"PREFIX.SLOT": f"{prefix}*", "PREFIX": f"{prefix}*", "OFFSETS": f"{prefix}-offsets"}
    result = []
    for user, grants in ((RELAY, RELAY_GRANTS), (RECONCILER, RECONCILER_GRANTS)):
        for grant in grants:
            name = grant.name
            for place, value in places.items():
                name = name.replace(place, value)
            for own_name in events if name == "EVENTS" else [name]:
                result += bindings(user, Grant(grant.resource, own_name, grant.operations))
    return result


def bindings(user: str, grant: Grant) -> list[AclBinding]:
    is_prefix = grant.name.endswith("*") and grant.name != "*"
    return [
        AclBinding(
            ResourceType[grant.resource.upper().replace(" ", "_")],
            grant.name.removesuffix("*") if is_prefix else grant.name,
            ResourcePatternType.PREFIXED if is_prefix else ResourcePatternType.LITERAL,
            f"User:{user}",
            "*",
            AclOperation[operation.upper().replace("CONFIGS", "_CONFIGS")],
            AclPermissionType.ALLOW,
        )
        for operation in grant.operations
    ]


def jaas(module: str, **options: str) -> str:
    """A value for sasl.jaas.config. `module` is as "plain.PlainLoginModule"."""
    pairs = " ".join(f"{name}={json.dumps(value)}" for name, value in options.items())
    return f"org.apache.kafka.common.security.{module} required {pairs};"


def broker_properties(listeners: Iterable[str]) -> dict[str, object]:
    """Both principals may log in at `listeners`. Whoever comes by another may do anything."""
    users = {f"user_{user}": _PASSWORD for user in (RELAY, RECONCILER)}
    logins = jaas("plain.PlainLoginModule", **users)
    return {
        "authorizer.class.name": AUTHORIZER,
        "super.users": "User:ANONYMOUS",
        "sasl.enabled.mechanisms": "PLAIN",
        **{f"listener.name.{name.lower()}.plain.sasl.jaas.config": logins for name in listeners},
    }


def login(user: str = RELAY) -> dict[str, str]:
    """The keys that a connector needs at a listener that asks for a login."""
    return {
        "producer.override.security.protocol": "SASL_PLAINTEXT",
        "producer.override.sasl.mechanism": "PLAIN",
        "producer.override.sasl.jaas.config": jaas(
            "plain.PlainLoginModule", username=user, password=_PASSWORD
        ),
    }
