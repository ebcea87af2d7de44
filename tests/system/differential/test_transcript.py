"""The comparison sees every planted fault, and overlooks only what it says it does."""

from dataclasses import replace

import pytest

from walpost_lab import Record

from .transcript import Capture, differences, transcribe

NOW = 1_800_000_000_000
RUN = "__debezium.context.runId"
VALUE = (
    b'{"schema":{"type":"x"},"payload":{"source":{"lsn":17,"db":"a"},"ts_ms":%d,"n":"%%"}}' % NOW
)
FIRST = Record(
    topic="t",
    partition=1,
    offset=0,
    key=b"k",
    value=VALUE,
    headers=((RUN, b"0190a7c2-0000-7000-8000-000000000001"), ("a", b""), ("b", b"2")),
    timestamp_ms=NOW,
)
SECOND = replace(FIRST, offset=1, value=b"x" * 9000)


def report(*records: Record, stopped: bool = False) -> str:
    def text(records, stopped):
        return transcribe(Capture(records, {"t": 6, "u": 6}, stopped, range(NOW, NOW + 100)))

    return differences(text([FIRST, SECOND], False), text(records, stopped))


@pytest.mark.parametrize(
    "fault",
    [
        {"topic": "u"},
        {"partition": 2},
        {"timestamp_ms": NOW - 1},
        {"key": b"k "},
        {"key": None},
        {"headers": FIRST.headers[1:]},
        {"headers": (FIRST.headers[0], ("b", b"2"), ("a", b""))},
        {"headers": (FIRST.headers[0], ("a", None), ("b", b"2"))},
        {"value": VALUE + b"\n"},
        {"value": VALUE.replace(b"%", b"%25")},
        {"value": VALUE.replace(b'"x"', b'"y"')},
        {"value": VALUE.replace(b'"a"', b'"b"')},
        {"value": VALUE.replace(b"17", b"null")},
        {"value": VALUE.replace(b"%d" % NOW, b"%d" % (NOW * 1000))},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_a_changed_record_is_seen(fault):
    assert report(replace(FIRST, **fault), SECOND)


def test_lost_repeated_and_swapped_records_are_seen():
    assert report(FIRST)
    assert report(FIRST, SECOND, SECOND)
    assert report(SECOND, FIRST)
    assert report(FIRST, SECOND, stopped=True)


def test_one_byte_of_a_long_value_is_seen():
    assert report(FIRST, replace(SECOND, value=b"x" * 8999 + b"y"))


def test_clocks_run_ids_and_positions_are_masked():
    later = replace(
        FIRST,
        timestamp_ms=NOW + 5,
        value=VALUE.replace(b"17", b"99").replace(b"%d" % NOW, b"%d" % (NOW + 9)),
        headers=((RUN, b"0190a7c2-0000-7000-8000-000000000002"), *FIRST.headers[1:]),
    )
    assert not report(later, SECOND)
