"""Topics that are deleted, created again or grown while the relay runs."""

import pytest
from confluent_kafka.admin import NewPartitions

from tests.system.relay.audit import event_number
from tests.system.relay.rig import EXACTLY_ONCE
from walpost_lab import Kafka, secured, wait_until

# librdkafka's own patience with a topic that has gone is 30 s, and a transaction's is 60 s.
AT_ONCE_SECONDS = 20

both_modes = pytest.mark.parametrize(
    "mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"]
)
both_libraries = pytest.mark.parametrize(
    "newer", [False, pytest.param(True, marks=pytest.mark.full)], ids=["system", "newer"]
)


def start_and_deliver(rig, newer=False):
    relay = rig.start(env=secured.newer_librdkafka() if newer else {})
    rig.commit(60, keys=60)
    rig.assert_nothing_lost()
    rig.wait_for_acknowledgement()
    return relay


def assert_arrive_at_once(rig, events):
    def arrived():
        return {*events.numbers} <= {*map(event_number, rig.kafka.read(rig.topic))}

    wait_until(arrived, "the new events", AT_ONCE_SECONDS)


def replicas(kafka, topic):
    return len(kafka.metadata().topics[topic].partitions[0].replicas)


@both_modes
@both_libraries
def test_a_position_topic_that_is_deleted_is_made_again_as_it_was(rig, mode, newer):
    rig.config |= mode
    relay = start_and_deliver(rig, newer)
    admin = rig.kafka.admin()
    admin.delete_topics([rig.position_topic])[rig.position_topic].result()
    rig.commit(10)

    rig.assert_nothing_lost(once=bool(mode), timeout=AT_ONCE_SECONDS)
    rig.wait_for_acknowledgement()
    assert rig.kafka.topics()[rig.position_topic] == 1
    assert rig.kafka.topic_config(rig.position_topic)["cleanup.policy"] == "compact"
    rig.assert_nothing_lost(once=bool(mode))
    assert rig.duplicates <= 10

    duplicates = rig.duplicates
    rig.stop(relay)
    rig.commit(10)
    rig.start()
    rig.assert_nothing_lost()
    assert rig.duplicates == duplicates


def test_a_dead_letter_topic_that_is_deleted_is_made_again_as_it_was(rig):
    rig.config["errors.tolerance"] = "all"
    rig.start()
    rig.commit(route="not a topic")
    rig.wait_for_acknowledgement()
    rig.kafka.delete_topics(rig.dead_letter_topic)
    bad = rig.commit(route="not a topic")
    rig.wait_for_acknowledgement()

    assert bad.id in [r.header("walpost.event.id") for r in rig.kafka.read(rig.dead_letter_topic)]
    assert rig.kafka.topics()[rig.dead_letter_topic] == 1
    assert rig.kafka.topic_config(rig.dead_letter_topic)["retention.ms"] == "-1"


@both_modes
@both_libraries
@pytest.mark.parametrize(
    "partitions", [2, None, *(pytest.param(n, marks=pytest.mark.full) for n in (6, 9))]
)
def test_an_event_topic_is_deleted_or_created_again(rig, mode, newer, partitions):
    rig.config |= mode
    start_and_deliver(rig, newer)
    if partitions:
        rig.kafka.replace_topic(rig.topic, partitions)
    else:
        rig.kafka.delete_topics(rig.topic)
    assert_arrive_at_once(rig, rig.commit(60, keys=60))


@both_modes
def test_added_partitions_are_used_once_the_metadata_is_old(rig, mode):
    rig.config |= mode | {"producer.override.metadata.max.age.ms": "1000"}
    rig.kafka.create_topic(rig.topic, partitions=1)
    relay = start_and_deliver(rig)
    admin = rig.kafka.admin()
    admin.create_partitions([NewPartitions(rig.topic, 3)])[rig.topic].result()

    def all_are_used():
        assert_arrive_at_once(rig, rig.commit(20, keys=1000))
        return {record.partition for record in rig.kafka.read(rig.topic)} == {0, 1, 2}

    wait_until(all_are_used, "the new partitions to be used")
    assert relay.log.count("streaming from") == 1


@pytest.mark.full
def test_the_position_has_three_replicas_unless_the_config_says_otherwise(make_rig, stack):
    kafka = stack.enter_context(Kafka(3, properties={"default.replication.factor": 1}))
    rig = make_rig(kafka=kafka)
    rig.stop(rig.start())
    assert replicas(kafka, rig.position_topic) == 3

    rig.drop_slot()
    rig.config |= {"walpost.position.topic": "other", "walpost.position.replication.factor": "2"}
    rig.start()
    assert replicas(kafka, "other") == 2


def test_more_replicas_than_brokers_are_asked_for(rig):
    rig.config["walpost.position.replication.factor"] = "2"
    assert rig.position_topic in rig.launch().wait_for_log("replication factor")
    assert rig.position_topic not in rig.kafka.topics()
