"""A relay goes on from what release 0.1.0 stored, and still finds the gaps that it would have."""

import json
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.system.api.views import wait_for_state
from tests.system.relay.rig import Events
from walpost_lab import roles
from walpost_lab.database import format_lsn
from walpost_lab.reader import client_settings

STORED = Path(__file__).parents[2] / "stored" / "0.1.0"
POSTGRES_EPOCH_US = 946_684_800_000_000
PEEK = """SELECT data FROM pg_logical_slot_peek_binary_changes(
    %s, NULL, NULL, 'proto_version', '1', 'publication_names', %s)"""


@dataclass
class Transaction:
    events: Events
    witness: dict
    end_lsn: str


def commit(rig, count, **shape) -> Transaction:
    events = rig.commit(count, **shape)
    frames = [bytes(data) for (data,) in rig.database.rows(PEEK, [rig.name, roles.PUBLICATION])]
    begin = next(frame for frame in reversed(frames) if frame.startswith(b"B"))
    commit_lsn, time_us, xid = struct.unpack(">QQI", begin[1:])
    (end_lsn,) = struct.unpack(">Q", frames[-1][10:18])
    witness = {"commit_lsn": format_lsn(commit_lsn), "xid": xid}
    witness["commit_time_us"] = time_us + POSTGRES_EPOCH_US
    return Transaction(events, witness, format_lsn(end_lsn))


def store(rig, fixture, lsn, last: Transaction) -> None:
    """Fills the position topic with a fixture's records, made to be about the rig's server."""
    value = rig.database.value
    membership = "SELECT oid::int8 FROM pg_publication_rel WHERE prrelid = %s::regclass"
    rig.kafka.create_topic(rig.position_topic, partitions=1, config={"cleanup.policy": "compact"})
    producer = Producer(client_settings(rig.kafka.bootstrap))
    for line in (STORED / f"{fixture}.tsv").read_text().splitlines():
        key, text = line.split("\t")
        record = json.loads(text)
        if key == "position":
            record["system_id"] = value("SELECT system_identifier::text FROM pg_control_system()")
            record |= {"database": rig.name, "slot": rig.name, "lsn": lsn}
            record["last_transaction"] = last.witness
            record["publication"]["oid"] = value("SELECT oid::int8 FROM pg_publication")
            for table in record["publication"]["tables"]:
                table["membership"] = value(membership, [table["name"]]) or 0
        else:
            key = key.replace(record["commit_lsn"], last.witness["commit_lsn"])
            record["commit_lsn"] = last.witness["commit_lsn"]
        producer.produce(rig.position_topic, json.dumps(record, separators=(",", ":")), key)
    assert producer.flush(60) == 0


@pytest.fixture
def old(rig):
    """The slot is behind the position, as it is when a relay is killed."""
    rig.config["table.include.list"] = "public.outbox.*"  # As in the fixtures.
    return rig


def deliver_one_transaction(rig, fixture="streaming") -> Transaction:
    rig.create_slot()
    sent = commit(rig, 5)
    rig.write_off(sent.events)
    if fixture:
        store(rig, fixture, sent.end_lsn, sent)
    return sent


def assert_goes_on(rig):
    for _ in range(2):
        rig.commit(5)
        relay = rig.start()
        rig.commit(5)
        rig.assert_nothing_lost(once=True)
        rig.stop(relay)


@pytest.mark.parametrize("published", ["TABLE outbox", "ALL TABLES"])
def test_a_position_is_resumed_without_loss_or_repeat(old, published):
    old.publish(published)
    deliver_one_transaction(old)
    assert_goes_on(old)


def test_a_position_inside_a_transaction_is_resumed_there(old):
    before = deliver_one_transaction(old, fixture=None)
    partial = commit(old, 5)
    old.committed.difference_update(partial.events.numbers[:2])
    store(old, "inside_a_transaction", before.end_lsn, partial)
    assert_goes_on(old)


def test_a_pending_snapshot_of_a_late_table_is_taken(old):
    old.database.execute("CREATE TABLE outbox_late (LIKE outbox INCLUDING ALL)")
    old.database.execute(f"GRANT SELECT ON outbox_late TO {old.role}")
    old.commit(3, then="INSERT INTO outbox_late TABLE outbox; DELETE FROM outbox")
    old.publish("TABLE outbox, outbox_late")
    deliver_one_transaction(old, "late_table")
    assert_goes_on(old)


@pytest.mark.parametrize(
    ("change", "undo"),
    [
        ("DROP TABLE outbox", "ADD TABLE outbox"),
        ("SET (publish = 'update')", None),
    ],
    ids=["table_left", "operations"],
)
def test_its_record_of_the_publication_still_shows_a_gap(old, change, undo):
    deliver_one_transaction(old)
    old.database.execute(f"ALTER PUBLICATION {roles.PUBLICATION} {change}")
    old.commit(5)
    if undo:
        old.database.execute(f"ALTER PUBLICATION {roles.PUBLICATION} {undo}")
    assert "walpost recover" in old.refusal()
    assert old.delivered() == set()


def test_a_saved_connector_comes_back_paused_with_its_config(rig, start_relay, tmp_path):
    saved = json.loads((STORED / "saved_connector.json").read_text())
    (tmp_path / "connectors").mkdir()
    shutil.copy(STORED / "saved_connector.json", tmp_path / "connectors")
    # The port in the fixture may be anyone's by now.
    arguments = ["--state-dir", tmp_path, "--set", f"database.port={rig.database.port}"]
    worker = start_relay(None, rig.kafka.bootstrap, arguments=arguments)

    wait_for_state(worker, "saved", "paused")
    shown = worker.http("GET", "/connectors/saved/config").json
    assert shown == saved["config"] | {"database.password": "********"}
