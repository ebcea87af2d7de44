"""A broker that has forgotten the producer, and so takes a batch with any sequence number."""

import pytest

from tests.system.relay.kafka_wire import BatchSpoiler
from tests.system.relay.rig import EXACTLY_ONCE, holds_for
from walpost_lab import Kafka, secured

FULL = pytest.mark.full


@pytest.fixture(scope="module")
def kafka():
    properties = {"producer.id.expiration.check.interval.ms": 50}
    with Kafka(properties=properties, proxied=True) as kafka:
        yield kafka


@pytest.mark.parametrize("newer", [False, pytest.param(True, marks=FULL)], ids=["system", "newer"])
@pytest.mark.parametrize(
    ("count", "padding", "mode"),
    [
        pytest.param(1, 0, {}, id="one_record"),
        pytest.param(4, 0, {}, id="four_records", marks=FULL),
        pytest.param(5, 0, {}, id="five_records"),
        pytest.param(8, 300_000, {}, id="large_records", marks=FULL),
        pytest.param(8, 300_000, EXACTLY_ONCE, id="exactly_once", marks=FULL),
    ],
)
def test_a_batch_that_is_retried_is_neither_lost_nor_overtaken(
    rig, stack, count, padding, mode, newer
):
    # A broker expires a producer a day after the timestamp of its last record.
    rig.database.execute("ALTER TABLE outbox ALTER created_at SET DEFAULT now() - interval '2 d'")
    rig.config |= mode | {"transforms.outbox.table.field.event.timestamp": "created_at"}
    rig.kafka.create_topic(rig.topic, partitions=1)
    rig.bootstrap = rig.kafka.address("PROXIED")
    spoiler = stack.enter_context(BatchSpoiler(rig.kafka))
    rig.start(env=secured.newer_librdkafka() if newer else {})
    first = rig.commit(keys=1)
    rig.assert_nothing_lost()

    spoiler.spoil_next_batch(rig.topic)
    rig.commit(count, keys=1, padding=padding)
    assert spoiler.caught.wait(60)
    rig.commit(2, keys=1)
    holds_for(1, lambda: rig.delivered() == set(first.numbers))
    spoiler.release.set()

    rig.assert_nothing_lost(once=True, timeout=20)
