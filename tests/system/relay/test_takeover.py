"""From a live Debezium to walpost and back, by the steps of docs/starting/migrating.md."""

import json
from collections import Counter, defaultdict

import pytest
from confluent_kafka import Producer

from tests.system.relay.audit import event_number
from walpost_lab import Connect, wait_until
from walpost_lab.java import write_properties

# Debezium's offset names the commit before its last record, so that transaction is sent again.
EVENTS_IN_A_TRANSACTION = 3


@pytest.fixture(
    params=[
        "topic",
        pytest.param("file", marks=pytest.mark.full),
        pytest.param("exactly-once", marks=pytest.mark.full),
    ]
)
def worker(request, kafka, stack):
    """A Connect worker, for each way of keeping offsets."""
    if request.param == "topic":
        return request.getfixturevalue("connect")
    file = request.param == "file"
    return stack.enter_context(Connect(kafka, standalone=file, exactly_once=not file))


def start_debezium(rig, connect, stack, extra=None):
    def remove():
        if rig.name in connect.rest("GET", "/connectors"):
            stop_debezium(rig, connect)

    stack.callback(remove)
    connect.register(rig.name, rig.config | rig.owner_login | (extra or {}))
    wait_until(
        lambda: connect.task_running(rig.name) and (rig.slot or {}).get("active"), "a stream"
    )


def stop_debezium(rig, connect):
    connect.stop_connector(rig.name)
    rig.wait_for_idle_slot()
    connect.delete(rig.name)


def take_over(rig, worker_file):
    rig.bootstrap = None
    return rig.start(arguments=["--worker", worker_file])


def relay_for_a_while(rig):
    rig.wait_for_more_commits()
    rig.wait_for_deliveries(len(rig.committed))


def partitions_by_key(rig):
    partitions = defaultdict(set)
    for record in rig.kafka.read(rig.topic):
        partitions[record.key].add(record.partition)
    return partitions


def test_a_cut_over_under_load_and_back_loses_nothing_and_moves_no_key(rig, worker, stack):
    snapshot = rig.commit(20)
    start_debezium(rig, worker, stack)
    rig.wait_for_deliveries(20)
    with rig.load():
        for _ in range(2):
            relay_for_a_while(rig)
            stop_debezium(rig, worker)
            rig.wait_for_more_commits()
            relay = take_over(rig, worker.worker_file)
            relay_for_a_while(rig)
            assert "snapshot started" not in relay.log
            rig.stop(relay)
            rig.wait_for_more_commits()
            start_debezium(rig, worker, stack, {"offset.mismatch.strategy": "trust_slot"})
        relay_for_a_while(rig)

    rig.assert_nothing_lost()
    assert rig.duplicates <= 2 * EVENTS_IN_A_TRANSACTION
    copies = Counter(map(event_number, rig.kafka.read(rig.topic)))
    assert {copies[number] for number in snapshot.numbers} == {1}
    assert [len(partitions) for partitions in partitions_by_key(rig).values()] == [1] * 10


@pytest.mark.parametrize(
    "key_converter",
    ["storage.StringConverter", pytest.param("json.JsonConverter", marks=pytest.mark.full)],
)
def test_a_thousand_keys_keep_their_bytes_and_partitions(rig, connect, stack, key_converter):
    rig.config["key.converter"] = f"org.apache.kafka.connect.{key_converter}"
    rig.kafka.create_topic(rig.topic, partitions=50)
    rig.commit(1000, keys=1000)
    start_debezium(rig, connect, stack)
    rig.assert_nothing_lost()
    stop_debezium(rig, connect)
    debeziums = partitions_by_key(rig)

    take_over(rig, connect.worker_file)
    rig.commit(1000, keys=1000)
    rig.assert_nothing_lost(once=True)
    assert len(debeziums) == 1000
    assert len(set.union(*debeziums.values())) == 50
    assert partitions_by_key(rig) == debeziums


def test_debezium_can_take_a_slot_that_walpost_made(rig, connect, stack):
    rig.commit(5)
    relay = rig.start()
    rig.commit(5)
    rig.assert_nothing_lost()
    rig.stop(relay)
    rig.commit(5)

    start_debezium(rig, connect, stack, {"snapshot.mode": "no_data"})
    rig.commit(5)
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_worker_killed_inside_a_transaction_leaves_a_safe_offset(rig, kafka, stack):
    connect = stack.enter_context(Connect(kafka, properties={"offset.flush.interval.ms": 100}))
    connect.register(rig.name, rig.config)
    wait_until(lambda: (rig.slot or {}).get("active"), "a stream")
    # These rows come first in the WAL and last in commit order.
    with rig.database.connect(autocommit=False) as slow:
        late = rig.insert(slow, 10, route=f"{rig.name}-late")
        rig.commit(10)
        rig.commit(100_000)
        rig.wait_for_deliveries(20_000)
        connect.kill()
    assert len(rig.delivered()) < len(rig.committed)
    rig.wait_for_idle_slot()

    take_over(rig, connect.worker_file)
    rig.assert_nothing_lost()
    assert len(kafka.wait_for_records(f"{rig.name}-late.events", 10)) == len(late.numbers)


@pytest.fixture
def abandoned(rig):
    """A rig with a publication and a slot that walpost did not make, and five older rows."""
    rig.old_events = rig.commit(5)
    rig.create_slot()
    rig.commit(5)
    return rig


def worker_with_offsets(rig, directory, offsets):
    topic = f"{rig.name}-offsets"
    rig.kafka.create_topic(topic, partitions=3)
    producer = Producer({"bootstrap.servers": rig.kafka.bootstrap})
    for connector, offset in offsets:
        key = json.dumps([connector, {"server": rig.name}])
        producer.produce(topic, offset and json.dumps(offset), key)
    assert producer.flush(60) == 0
    properties = {"bootstrap.servers": rig.kafka.bootstrap, "offset.storage.topic": topic}
    return write_properties(directory / "worker.properties", properties)


def test_an_unfinished_snapshot_is_taken_again(abandoned, tmp_path):
    rig = abandoned
    offset = {"lsn": rig.confirmed_lsn, "snapshot": "INITIAL", "snapshot_completed": False}
    take_over(rig, worker_with_offsets(rig, tmp_path, [(rig.name, offset)]))
    rig.assert_nothing_lost()


@pytest.mark.parametrize("case", ["deleted", "another connector's", "one of two"])
def test_an_offset_that_may_not_be_this_connectors_is_not_followed(abandoned, tmp_path, case):
    rig = abandoned
    ahead = {"lsn_commit": rig.database.current_lsn()}
    offsets = {
        "deleted": [(rig.name, ahead), (rig.name, None)],
        "another connector's": [("other", ahead)],
        "one of two": [(rig.name, ahead), ("other", ahead)],
    }[case]
    if case == "one of two":
        del rig.config["name"]
    relay = rig.launch(arguments=["--worker", worker_with_offsets(rig, tmp_path, offsets)])
    assert "walpost recover" in rig.refusal(relay)


@pytest.mark.parametrize("choice", ["--accept-gap", "--snapshot"])
def test_without_an_offset_a_person_chooses_whether_to_snapshot(abandoned, choice):
    rig = abandoned
    assert choice in rig.refusal()
    assert not rig.delivered()

    rig.recover(choice)
    if choice == "--accept-gap":
        rig.write_off(rig.old_events)
    rig.start()
    rig.assert_nothing_lost()
