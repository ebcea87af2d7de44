"""What it costs when a topic refuses an event, and where the event's dead letter may go."""

import pytest

from tests.system.relay.audit import event_id
from tests.system.relay.rig import EXACTLY_ONCE, holds_for

TOLERANT = {"errors.tolerance": "all"}
LZ4 = {"producer.override.compression.type": "lz4"}
SMALL_TOPIC = {"max.message.bytes": "20000"}
HOURLY_TOPIC = {"message.timestamp.before.max.ms": "3600000"}
NOISE = """payload = jsonb_set(payload, '{padding}', to_jsonb((
  SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n)))"""

both_modes = pytest.mark.parametrize(
    "mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"]
)


def spoil_every(rig, nth, change, table="outbox"):
    """Changes every `nth` event as it is inserted, by an assignment to its row."""
    rig.database.execute(f"""
        CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS $$
        DECLARE payload jsonb := NEW.payload;
        BEGIN NEW.{change}; RETURN NEW; END $$;
        CREATE TRIGGER spoil BEFORE INSERT ON {table} FOR EACH ROW
          WHEN (mod((NEW.payload->>'n')::int, {nth}) = 0) EXECUTE FUNCTION spoil()""")


def commit_with_refused(rig, count, nth):
    refused = [number for number in rig.commit(count).numbers if number % nth == 0]
    rig.committed.difference_update(refused)
    return refused


def assert_one_letter_each(rig, refused):
    rig.wait_for_acknowledgement()
    letters = rig.kafka.read(rig.dead_letter_topic)
    assert [letter.header("walpost.event.id") for letter in letters] == [*map(event_id, refused)]


@both_modes
def test_events_too_large_even_when_compressed_cost_no_session(rig, mode):
    rig.config |= TOLERANT | LZ4 | mode
    rig.kafka.create_topic(rig.topic, config=SMALL_TOPIC)
    spoil_every(rig, 100, NOISE)
    relay = rig.start()
    refused = commit_with_refused(rig, 550, 100)
    # This one is as large, but fits once it is compressed.
    rig.commit(padding=64_000)
    rig.commit(10)

    rig.assert_nothing_lost(once=True)
    assert_one_letter_each(rig, refused)
    assert relay.log.count("streaming from") == 1


@both_modes
@pytest.mark.parametrize("age", ["2 days", "65 minutes", "-2 days"])
def test_event_times_that_the_topic_refuses_cost_no_session(rig, mode, age):
    rig.config |= TOLERANT | mode | {"transforms.outbox.table.field.event.timestamp": "created_at"}
    rig.kafka.create_topic(rig.topic, config=HOURLY_TOPIC)
    spoil_every(rig, 100, f"created_at = now() - interval '{age}'")
    relay = rig.start()
    refused = commit_with_refused(rig, 350, 100)

    rig.assert_nothing_lost(once=True)
    assert_one_letter_each(rig, refused)
    assert "message.timestamp." in relay.wait_for_log("dead-lettered")
    assert relay.log.count("streaming from") == 1


def test_a_topic_that_sets_its_own_timestamps_takes_any_event_time(rig):
    rig.config |= {"transforms.outbox.table.field.event.timestamp": "created_at"}
    config = HOURLY_TOPIC | {"message.timestamp.type": "LogAppendTime"}
    rig.kafka.create_topic(rig.topic, config=config)
    spoil_every(rig, 2, "created_at = now() - interval '2 days'")
    rig.start()
    rig.commit(10)
    rig.assert_nothing_lost(once=True)


@both_modes
def test_refused_rows_of_a_snapshot_get_one_letter_each(rig, mode):
    rig.config |= TOLERANT | LZ4 | mode
    rig.kafka.create_topic(rig.topic, config=SMALL_TOPIC)
    spoil_every(rig, 100, NOISE)
    refused = commit_with_refused(rig, 250, 100)
    rig.start()

    rig.assert_nothing_lost(once=True)
    assert_one_letter_each(rig, refused)


def test_refused_rows_of_a_polled_table_are_not_repeated(shaped):
    rig = shaped("B", "polling")
    rig.config |= TOLERANT | LZ4
    rig.kafka.create_topic(rig.topic, config=SMALL_TOPIC)
    spoil_every(rig, 100, NOISE, rig.table)
    refused = commit_with_refused(rig, 250, 100)
    relay = rig.launch()

    rig.assert_nothing_lost(once=True)
    assert len(rig.kafka.wait_for_records(rig.dead_letter_topic, len(refused))) == len(refused)
    assert "reconnecting" not in relay.log


@both_modes
def test_a_limit_that_is_lowered_meanwhile_costs_one_session(rig, mode):
    rig.config |= TOLERANT | LZ4 | mode
    rig.kafka.create_topic(rig.topic)
    spoil_every(rig, 100, NOISE)
    relay = rig.start()
    rig.commit(10)
    rig.assert_nothing_lost()
    rig.kafka.alter_topic(rig.topic, SMALL_TOPIC)
    refused = commit_with_refused(rig, 340, 100)

    rig.assert_nothing_lost(once=bool(mode))
    assert_one_letter_each(rig, refused)
    assert rig.duplicates < 340
    assert relay.log.count("streaming from") <= 2


@pytest.mark.full
@both_modes
def test_a_refused_event_is_held_in_one_session_until_its_topic_takes_it(rig, mode):
    rig.config |= LZ4 | mode
    rig.kafka.create_topic(rig.topic, config=SMALL_TOPIC)
    spoil_every(rig, 10, NOISE)
    relay = rig.start()
    rig.commit(15)

    assert event_id(10) in relay.wait_for_log("held at event")
    holds_for(7, lambda: rig.delivered() == set(range(1, 10)))
    rig.kafka.alter_topic(rig.topic, {"max.message.bytes": "1000000"})
    rig.assert_nothing_lost(once=True)
    assert relay.log.count("streaming from") == 1


@pytest.mark.full
@both_modes
def test_a_missing_right_to_write_holds_and_is_never_tolerated(rig, mode):
    rig.config |= TOLERANT | mode
    route = f"closed-{rig.name}"
    rig.kafka.create_topic(f"{route}.events")
    rig.allow("topic", f"{route}.events", "Describe", "DescribeConfigs")
    relay = rig.start()
    rig.commit(3)
    rig.commit(route=route)
    rig.commit(3)

    assert "Write right" in relay.wait_for_log("held at event")
    rig.allow("topic", f"{route}.events", "Write")
    rig.assert_nothing_lost(once=bool(mode))
    assert len(rig.kafka.read(f"{route}.events")) == 1
    assert "dead-lettered" not in relay.log


def test_a_limit_that_cannot_be_read_is_learnt_from_the_refusals(rig):
    rig.config |= TOLERANT
    route = f"unknown-{rig.name}"
    rig.kafka.create_topic(f"{route}.events", partitions=1, config=SMALL_TOPIC)
    rig.allow("topic", f"{route}.events", "Write")
    spoil_every(rig, 100, NOISE)
    relay = rig.start()
    numbers = rig.commit(1050, route=route).numbers

    assert_one_letter_each(rig, [number for number in numbers if number % 100 == 0])
    assert len({record.value for record in rig.kafka.read(f"{route}.events")}) == 1040
    assert relay.log.count("streaming from") <= 4


def test_no_dead_letter_goes_to_a_compacted_topic(rig):
    rig.config |= TOLERANT
    rig.kafka.create_topic(rig.dead_letter_topic, config={"cleanup.policy": "compact"})
    checked = rig.command("check")
    assert checked.returncode == 1
    assert "is compacted" in checked.stdout

    relay = rig.start()
    large = [rig.commit(padding=1_200_000) for _ in range(2)]
    assert "is compacted" in relay.wait_for_log("held at event")
    assert rig.kafka.read(rig.dead_letter_topic) == []
    assert rig.confirmed_lsn <= large[0].lsn

    rig.kafka.alter_topic(rig.dead_letter_topic, {"cleanup.policy": "delete"})
    rig.wait_for_acknowledgement()
    parts = rig.kafka.read(rig.dead_letter_topic)
    assert [part.header("walpost.part") for part in parts] == ["1/2", "2/2"] * 2
