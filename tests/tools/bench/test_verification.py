"""The benchmark accepts only the exact records, once each and in order."""

import json
from types import SimpleNamespace

import pytest

from walpost_bench.events import MAX_PAYLOAD_BYTES, MIN_PAYLOAD_BYTES, OutboxEvents
from walpost_bench.topics import Tally
from walpost_lab import LabError

EVENTS = OutboxEvents()


@pytest.fixture
def rows(outbox_database):
    """Inserts three rows, and returns them as the event router would send them."""

    def insert(events):
        outbox_database.execute(events.insert("SELECT generate_series(0, 2)"))
        sql = "SELECT aggregatetype, aggregateid, id::text, type, payload FROM outbox ORDER BY id"
        return [
            {
                "topic": f"{route}.events",
                "partition": 0,
                "key": key.encode(),
                "headers": [("id", event_id.encode()), ("eventType", kind.encode())],
                "value": json.dumps(payload, separators=(",", ":")).encode(),
            }
            for route, key, event_id, kind, payload in outbox_database.rows(sql)
        ]

    return insert


def tally(events, records):
    counter = Tally(events, 3, ordered=True)
    messages = [SimpleNamespace(**{k: lambda v=v: v for k, v in r.items()}) for r in records]
    return [counter.add(message) for message in messages]


@pytest.mark.parametrize("size", [MIN_PAYLOAD_BYTES, 130, 256, 4096, MAX_PAYLOAD_BYTES])
def test_payloads_have_the_size_asked_for(rows, size):
    events = OutboxEvents(size, topic_count=2)
    records = rows(events)
    assert [len(record["value"]) for record in records] == [size] * 3
    assert tally(events, records) == [0, 1, 2]


def test_refuses_a_changed_record(rows):
    record = rows(EVENTS)[1]
    changes = {
        "topic": "other.events",
        "key": b"order-2",
        "headers": record["headers"][:1],
        "value": record["value"].replace(b"PLACED", b"PLACEd"),
    }
    for part, wrong in changes.items():
        with pytest.raises(LabError, match="no row explains"):
            tally(EVENTS, [record | {part: wrong}])


def test_refuses_a_repeat_and_a_swap(rows):
    first, second, _ = rows(EVENTS)
    with pytest.raises(LabError, match="row 0 arrived twice"):
        tally(EVENTS, [first, first])
    with pytest.raises(LabError, match="row 0 arrived after row 1"):
        tally(EVENTS, [second, first])
