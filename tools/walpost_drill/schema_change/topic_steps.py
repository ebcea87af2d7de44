"""Steps that grow, recreate and reconfigure the event topic."""

from walpost_drill.schema_change.risks import Cause
from walpost_drill.schema_change.tables import Table
from walpost_drill.schema_change.world import World, step

_MOST_PARTITIONS = 5
_HARMLESS = {
    "retention.ms": ["86400000", "-1"],
    "compression.type": ["gzip", "uncompressed", "producer"],
    "message.timestamp.type": ["LogAppendTime", "CreateTime"],
    "max.message.bytes": ["200000", "2000000"],
}


def grow_topic(world: World, _: Table) -> None:
    world.app.note("add a partition to the topic")
    world.topic.grow()


def recreate_topic(world: World, _: Table) -> None:
    """Once the consumer has all its records, which would otherwise be lost by no relay's fault."""
    world.catch_up()
    partitions = world.rng.randint(1, 3)
    world.app.note(f"delete the topic, and create it with {partitions} partitions")
    world.topic.recreate(partitions)


def reconfigure_topic(world: World, _: Table) -> None:
    key = world.rng.choice(list(_HARMLESS))
    config = {key: world.rng.choice(_HARMLESS[key])}
    world.app.note(f"give the topic {config}")
    world.topic.configure(config)


def shrink_size_limit(world: World, _: Table) -> None:
    world.risks.add(Cause.TOPIC)
    world.app.note("give the topic a max.message.bytes that no record fits in")
    world.topic.limit_size(too_small=True)


STEPS = [
    step(grow_topic, lambda w, _: w.topic.partitions < _MOST_PARTITIONS, weight=0.6, atomic=False),
    step(recreate_topic, weight=0.4, atomic=False),
    step(reconfigure_topic, weight=0.7, atomic=False),
    step(shrink_size_limit, weight=0.2, atomic=False),
]
