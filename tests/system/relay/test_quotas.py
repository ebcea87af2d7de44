"""Brokers that throttle, or that need more time than usual."""

import time

import pytest

from tests.system.relay.kafka_wire import set_producer_quota
from tests.system.relay.rig import EXACTLY_ONCE, holds_for

QUOTA_BYTES_PER_SECOND = 20_000
# A broker measures a client over this long, so it lets that much through at once.
QUOTA_WINDOW_SECONDS = 11


@pytest.mark.full
@pytest.mark.parametrize("mode", [{}, EXACTLY_ONCE], ids=["at_least_once", "exactly_once"])
def test_a_quota_is_reported_as_throttling_and_kept(rig, mode):
    batch_bytes, events = 100_000, 800
    rig.config |= mode | {"producer.override.client.id": rig.name}
    rig.config["producer.override.batch.size"] = str(batch_bytes)
    set_producer_quota(rig.kafka, rig.name, QUOTA_BYTES_PER_SECOND)
    relay = rig.start()
    start = time.monotonic()
    rig.commit(events, padding=1000)

    assert "quota" in relay.wait_for_log("Kafka throttles this client")
    rig.assert_nothing_lost(once=bool(mode), timeout=120)
    # Only the first pause takes the relay by surprise.
    assert relay.log.count("streaming from") <= 2
    duplicates = rig.duplicates
    allowed = QUOTA_BYTES_PER_SECOND * (time.monotonic() - start + QUOTA_WINDOW_SECONDS)
    assert (events + duplicates) * 1000 < allowed + 2 * batch_bytes
    assert "confirmed nothing" not in relay.log
    assert "reconnecting" not in relay.log
    assert relay.http("GET", "/readyz").status == 200

    set_producer_quota(rig.kafka, rig.name, None)
    rig.commit(10_000, padding=1000)
    rig.assert_nothing_lost()
    assert rig.duplicates == duplicates


@pytest.mark.full
def test_a_pause_longer_than_the_request_timeout_is_waited_out(rig):
    rig.config["producer.override.client.id"] = rig.name
    rig.kafka.create_topic(rig.topic, partitions=1)
    set_producer_quota(rig.kafka, rig.name, QUOTA_BYTES_PER_SECOND)
    relay = rig.start()
    rig.commit(3, padding=600_000)

    # The first event is 30 s worth of the quota, of which the window covers 11.
    rig.wait_for_deliveries(1)
    holds_for(15, lambda: len(rig.delivered()) == 1 and rig.duplicates == 0)
    assert "Kafka throttles this client" in relay.log
    assert "confirmed nothing" not in relay.log
    set_producer_quota(rig.kafka, rig.name, None)
    rig.assert_nothing_lost()


@pytest.mark.full
def test_a_request_is_waited_for_as_long_as_the_config_says(rig):
    rig.config["producer.override.request.timeout.ms"] = "60000"
    relay = rig.start(arguments=["--verbose"])
    rig.commit()
    rig.assert_nothing_lost()
    rig.kafka.freeze()
    rig.commit()
    holds_for(14, lambda: "Timed out ProduceRequest" not in relay.log)
    assert "librdkafka: " in relay.log
    rig.kafka.thaw()
    rig.assert_nothing_lost(once=True)
