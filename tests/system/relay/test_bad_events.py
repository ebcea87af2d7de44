"""Events that cannot be routed or sent: holding, skipping and dead letters."""

import json
import re

import pytest

from tests.system.api.views import wait_for_state
from tests.system.relay.audit import event_id
from tests.system.relay.rig import EXACTLY_ONCE, holds_for
from walpost_lab import Kafka

ILLEGAL_TOPIC = "not a topic!"
LARGE_BYTES = 4_000_000
ROOMY_TOPIC = {"max.message.bytes": "8000000"}
ROOMY_PRODUCER = {"producer.override.max.request.size": "8000000"}
TOLERANT = {"errors.tolerance": "all"}

both_modes = pytest.mark.parametrize(
    "mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"]
)


def assert_held(rig, relay, bad, before) -> str:
    """Returns the log line. Only the events `before` the bad one may have got through."""
    line = relay.wait_for_log("held at event")
    assert bad.id in line
    assert re.search(r"\b[0-9A-F]+/[0-9A-F]+\b", line)
    rig.wait_for_deliveries(len(before))
    holds_for(1, lambda: rig.confirmed_lsn <= bad.lsn and rig.delivered() == set(before))
    assert relay.running
    return line


def numbers_in(text):
    return [int(digits) for digits in re.findall(r"\d+", text)]


def test_an_unroutable_event_holds_the_stream_across_restarts(rig):
    relay = rig.start()
    before = rig.commit(5).numbers
    bad = rig.commit(route=ILLEGAL_TOPIC, padding=1, filler="private-payload")
    rig.commit(5)

    assert_held(rig, relay, bad, before)
    assert "private-payload" not in relay.log
    rig.stop(relay)
    assert_held(rig, rig.launch(), bad, before)
    assert rig.duplicates == 0


def test_an_update_holds_the_stream_when_the_config_calls_it_fatal(rig):
    rig.config["transforms.outbox.table.op.invalid.behavior"] = "fatal"
    relay = rig.start()
    event = rig.commit()
    rig.database.execute("UPDATE outbox SET type = 'Changed'")
    later = rig.commit()

    assert event.id in relay.wait_for_log("held at event")
    assert rig.delivered().isdisjoint(later.numbers)


@both_modes
def test_an_event_over_the_producers_limit_holds_until_the_limit_is_raised(rig, mode):
    rig.config |= mode
    rig.kafka.create_topic(rig.topic, config=ROOMY_TOPIC)
    relay = rig.start()
    before = rig.commit(keys=1).numbers
    large = rig.commit(keys=1, padding=LARGE_BYTES)
    rig.commit(keys=1)

    line = assert_held(rig, relay, large, before)
    assert "max.request.size" in line
    assert 1_048_576 in numbers_in(line)
    assert any(LARGE_BYTES < size < LARGE_BYTES + 1000 for size in numbers_in(line))

    rig.stop(relay)
    rig.config |= ROOMY_PRODUCER
    rig.start()
    rig.assert_nothing_lost(once=True)


@both_modes
def test_an_event_over_the_topics_limit_holds_until_the_limit_is_raised(rig, mode):
    rig.config |= ROOMY_PRODUCER | mode
    rig.kafka.create_topic(rig.topic, config={"max.message.bytes": "2000000"})
    relay = rig.start()
    before = rig.commit(keys=1).numbers
    large = rig.commit(keys=1, padding=LARGE_BYTES)
    rig.commit(keys=1)

    line = assert_held(rig, relay, large, before)
    assert "max.message.bytes" in line
    assert 2_000_000 in numbers_in(line)
    assert any(LARGE_BYTES < size < LARGE_BYTES + 1000 for size in numbers_in(line))

    rig.kafka.alter_topic(rig.topic, ROOMY_TOPIC)
    rig.assert_nothing_lost(once=True)
    assert relay.running


def test_a_held_event_counts_once_in_its_transaction(rig):
    rig.config["provide.transaction.metadata"] = "true"
    rig.kafka.create_topic(rig.topic, config={"max.message.bytes": "2000"})
    relay = rig.start()
    rig.commit(padding=5000)
    relay.wait_for_log("held at event")
    rig.kafka.alter_topic(rig.topic, ROOMY_TOPIC)

    rig.wait_for_acknowledgement()
    markers = [json.loads(record.value) for record in rig.kafka.read(f"{rig.name}.transaction")]
    assert [marker["event_count"] for marker in markers if marker["status"] == "END"] == [1]


def test_a_missing_topic_holds_the_stream_until_it_is_created(make_rig, stack):
    kafka = stack.enter_context(Kafka(properties={"auto.create.topics.enable": "false"}))
    rig = make_rig(kafka=kafka)
    del rig.config["heartbeat.interval.ms"]
    relay = rig.start()
    event = rig.commit()

    assert rig.topic in assert_held(rig, relay, event, before=[])
    assert rig.topic in wait_for_state(relay, rig.name, "held")["problem"]
    assert relay.metrics().value("walpost_failures_total", cause="topic") == 1
    rig.commit(5)
    kafka.create_topic(rig.topic)
    rig.assert_nothing_lost(once=True)
    assert wait_for_state(relay, rig.name, "streaming")["ready"]


@both_modes
def test_skip_passes_exactly_the_named_event_and_keeps_a_dead_letter(rig, mode):
    rig.config |= mode
    relay = rig.start()
    with rig.database.connect(autocommit=False) as connection:
        before = rig.insert(connection, 3)
        first = rig.insert(connection, route=ILLEGAL_TOPIC)
        between = rig.insert(connection, 3)
        second = rig.insert(connection, route=ILLEGAL_TOPIC)
    rig.committed.update(before.numbers, between.numbers)
    rig.commit(3)
    assert first.id in relay.wait_for_log("held at event")

    for other in (second.id, event_id(999)):
        refused = rig.command("skip", "--id", other)
        assert refused.returncode == 1
        assert first.id in refused.stderr
    assert rig.command("skip", "--id", first.id).returncode == 0
    relay.wait_until(lambda: re.search(f"held at event.*{second.id}", relay.log), "the next hold")
    rig.wait_for_deliveries(6)
    assert rig.delivered() == {*before.numbers, *between.numbers}

    # Consent is kept in Kafka, so it can be given while no relay runs.
    rig.stop(relay)
    assert rig.command("skip", "--id", second.id).returncode == 0
    rig.start()
    rig.assert_nothing_lost(once=True)
    letters = rig.kafka.wait_for_records(rig.dead_letter_topic, 2)
    assert len(letters) == 2
    for event in (first, second):
        assert any(event.id.encode() in letter.value for letter in letters)


def test_skip_refuses_when_nothing_is_held(rig):
    rig.start()
    event = rig.commit()
    rig.assert_nothing_lost()

    assert rig.command("skip", "--id", event.id).returncode == 1


def test_a_bad_row_in_the_snapshot_holds_and_can_be_skipped(rig):
    rig.commit(5)
    bad = rig.commit(route=ILLEGAL_TOPIC)
    rig.commit(5)
    relay = rig.launch()

    assert bad.id in relay.wait_for_log("held at event")
    assert "snapshot finished" not in relay.log
    assert rig.command("skip", "--id", bad.id).returncode == 0
    rig.assert_nothing_lost()
    rig.kafka.wait_for_records(rig.dead_letter_topic, 1)


@both_modes
def test_a_tolerated_event_is_a_dead_letter_before_the_slot_passes_it(rig, mode):
    topic = f"{rig.name}.rejects"
    rig.config |= TOLERANT | mode | {"errors.deadletterqueue.topic.name": topic}
    relay = rig.start()
    rig.commit(5)
    bad = rig.commit(route=ILLEGAL_TOPIC, padding=1, filler="private-payload")
    rig.commit(5)
    rig.wait_for_acknowledgement()

    (letter,) = rig.kafka.read(topic)
    assert letter.header("__connect.errors.connector.name") == rig.name
    assert ILLEGAL_TOPIC in letter.header("__connect.errors.exception.message")
    assert b"private-payload" in letter.value
    assert bad.id in relay.wait_for_log("dead-lettered")
    assert "private-payload" not in relay.log
    rig.assert_nothing_lost(once=True)


def test_an_event_too_large_for_the_dead_letter_topic_is_kept_in_parts(rig):
    rig.config |= TOLERANT
    rig.start()
    rig.commit(keys=1)
    large = rig.commit(keys=1, padding=LARGE_BYTES // 10, filler="0123456789")
    rig.write_off(large)
    rig.commit(keys=1)
    rig.assert_nothing_lost(once=True)
    rig.wait_for_acknowledgement()

    parts = rig.kafka.read(rig.dead_letter_topic)
    assert len(parts) >= 4
    assert len({part.partition for part in parts}) == 1
    assert b"0123456789" * (LARGE_BYTES // 10) in b"".join(part.value for part in parts)


def test_small_events_are_not_blamed_for_a_batch_over_the_topics_limit(rig):
    rig.config |= TOLERANT
    rig.kafka.create_topic(rig.topic, partitions=1, config={"max.message.bytes": "20000"})
    relay = rig.start()
    rig.commit(500, padding=1000)
    rig.assert_nothing_lost()
    # The relay cannot know of this until the broker refuses a batch.
    rig.kafka.alter_topic(rig.topic, {"max.message.bytes": "5000"})
    rig.commit(500, padding=1000)

    rig.assert_nothing_lost()
    assert rig.kafka.read(rig.dead_letter_topic) == []
    assert "dead-lettered" not in relay.log


@both_modes
def test_only_the_guilty_event_of_a_refused_batch_is_dead_lettered(rig, mode):
    # A compacted topic refuses a whole batch if one record in it has no key.
    rig.config |= TOLERANT | mode
    rig.kafka.create_topic(rig.topic, partitions=1, config={"cleanup.policy": "compact"})
    rig.database.execute("ALTER TABLE outbox ALTER COLUMN aggregateid DROP NOT NULL")
    relay = rig.start()
    with rig.database.connect(autocommit=False) as connection:
        rig.committed.update(rig.insert(connection, 50, keys=1000).numbers)
        keyless = rig.insert(connection, keys=None)
        rig.committed.update(rig.insert(connection, 50, keys=1000).numbers)

    rig.assert_nothing_lost(once=bool(mode))
    assert keyless.id in relay.wait_for_log("dead-lettered")
    assert len(rig.kafka.wait_for_records(rig.dead_letter_topic, 1)) == 1


def test_an_outage_dead_letters_nothing(rig, full):
    rig.config |= TOLERANT | {"producer.override.delivery.timeout.ms": "1000"}
    relay = rig.start()
    rig.kafka.freeze()
    rig.commit(100)
    relay.wait_for_log("Kafka has confirmed nothing")
    holds_for(90 if full else 1, lambda: "dead-lettered" not in relay.log)
    rig.kafka.thaw()

    rig.assert_nothing_lost()
    assert rig.kafka.read(rig.dead_letter_topic) == []
