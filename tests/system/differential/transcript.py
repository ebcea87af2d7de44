"""Kafka records as text that is equal exactly when the bytes are.

Only clock values, random ids, WAL positions and transaction ids are masked.
"""

import difflib
import hashlib
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from walpost_lab import Record

STOPPED = "stopped at a bad event\n"
WATERMARKS = "wrote watermarks to the signal table\n"

_LONGEST_LINE = 4000
_UNPRINTABLE = re.compile("[%\x00-\x1f\x7f-\x9f\u2028\u2029\udc80-\udcff]| $")
_CLOCK = re.compile(r"(?<![\d.])\d{13}(\d{3}|\d{6})?(?!\d)")
_POSITION = re.compile(r'((?:lsn|txId)(?:":|=| = ))\d+')
_SEQUENCE = re.compile(r'(sequence(?:":"|=))(\[[^]]*\])')
_TRANSACTION = re.compile(r'(id(?:":"|=))\d+:\d+')
_CLOUD_ID = re.compile(r"(?<=;)lsn:.*?\]|(?<=iodebezium)(?:lsn|txId)\":\"\d+")
_CLOUD_TIME = re.compile(r'(?<="time":")[-\dT:.]{23}Z(?=","datacontenttype")')
_RUN_ID = re.compile(r"(runId = .*(?=[-0-9a-f]{36})|MessageId@)[-0-9a-f]+")
_RANDOM_ID = re.compile(r'(?<="id":")[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}')
_NOTIFICATION_DATA = re.compile(r'(?<="additional_data":\{)[^{}]*')
# Long parts that recur are written out once, and then named.
_RECURRING = re.compile(
    r'(?<=\{"schema":)\{.*?\}(?=,"payload":)'
    r'|(?<="source":)\{[^{}]*\}'
    r"|(?<=  )header __debezium\.context\..*(\n  header __debezium\.context\..*)*"
)


@dataclass(frozen=True)
class Capture:
    """All that one connector sent, by topic, partition and offset."""

    records: Sequence[Record]
    partitions: Mapping[str, int]
    stopped: bool
    clock_ms: range
    # How many versions each of its subjects has in the registry.
    subjects: Mapping[str, int] = field(default_factory=dict)


def transcribe(capture: Capture, *, mask_positions: bool = True) -> str:
    blocks: list[str] = []
    # Watermarks have random ids, and their number is a matter of timing.
    records = [r for r in capture.records if b'"snapshot-window-' not in (r.value or b"")]
    for topic, group in itertools.groupby(records, lambda record: record.topic):
        placed, scattered = [], []
        for record in group:
            # A record with no key may go to any partition, and so has no order.
            anywhere = record.key is None and capture.partitions[topic] > 1
            block = _block(record, "any" if anywhere else record.partition, capture.clock_ms)
            block = _mask_positions(block) if mask_positions else block
            block = _mask_notification(block) if '"aggregate_type"' in block else block
            (scattered if anywhere else placed).append(_shorten(block))
        if "heartbeat" in topic:
            placed = list(dict.fromkeys(placed))  # Their number is a matter of the clock.
        blocks += placed + sorted(scattered)
    blocks += [f"subject {name}, versions: {count}\n" for name, count in capture.subjects.items()]
    if len(records) < len(capture.records):
        blocks.append(WATERMARKS)
    return _name_recurring_parts(blocks) + (STOPPED if capture.stopped else "")


def differences(expected: str, actual: str) -> str:
    """Empty if there are none. Long lines are cut down to where they part."""
    old, new = expected.split("\n"), actual.split("\n")
    report = []
    matcher = difflib.SequenceMatcher(None, old, new, autojunk=False)
    for tag, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if tag == "equal":
            continue
        pairs = itertools.zip_longest(old[old_start:old_end], new[new_start:new_end], fillvalue="")
        for number, (left, right) in enumerate(pairs, old_start + 1):
            same = next((n for n, c in enumerate(left) if c != right[n : n + 1]), len(left))
            window = slice(max(same - 70, 0), same + 110)
            report.append(f"line {number}\n  expected {left[window]}\n  walpost  {right[window]}")
    return "\n".join(report)


def _block(record: Record, partition: object, clock_ms: range) -> str:
    def mask_clock(match: re.Match[str]) -> str:
        unit = {13: "<ms>", 16: "<us>", 19: "<ns>"}[len(match[0])]
        return unit if int(match[0][:13]) in clock_ms else match[0]

    def mask_cloud_time(match: re.Match[str]) -> str:
        time_ms = round(datetime.fromisoformat(match[0]).timestamp() * 1000)
        return "<time>" if time_ms in clock_ms else match[0]

    lines = [f"{record.topic} partition {partition} at {record.timestamp_ms}"]
    lines.append(_line("key", record.key))
    lines += [_line(f"header {name}", value) for name, value in record.headers]
    lines.append(_CLOUD_TIME.sub(mask_cloud_time, _line("value", record.value)))
    return _RUN_ID.sub(r"\1<run>", _CLOCK.sub(mask_clock, "\n".join(lines))) + "\n"


def _line(label: str, data: bytes | None) -> str:
    def escape(match: re.Match[str]) -> str:
        return "".join(f"%{byte:02X}" for byte in match[0].encode(errors="surrogateescape"))

    if not data:
        return f"  {label} is {'null' if data is None else 'empty'}"
    return f"  {label} = {_UNPRINTABLE.sub(escape, data.decode(errors='surrogateescape'))}"


def _mask_positions(text: str) -> str:
    text = _CLOUD_ID.sub(lambda match: re.sub(r"\d+", "<n>", match[0]), text)
    text = _SEQUENCE.sub(lambda match: match[1] + re.sub(r"\d+", "<n>", match[2]), text)
    return _TRANSACTION.sub(r"\1<n>:<n>", _POSITION.sub(r"\1<n>", text))


def _mask_notification(text: str) -> str:
    """The order of its map differs from one run of Java to the next."""

    def in_order(match: re.Match[str]) -> str:
        return ",".join(sorted(re.findall(r'"\w+":"(?:[^"\\]|\\.)*"', match[0])))

    return _NOTIFICATION_DATA.sub(in_order, _RANDOM_ID.sub("<uuid>", text))


def _shorten(block: str) -> str:
    """Replaces each very long run of plain text by its size and digest."""

    def digest(match: re.Match[str]) -> str:
        return f"<{len(match[0])} letters, {hashlib.sha256(match[0].encode()).hexdigest()[:16]}>"

    return re.sub(
        r"[^{}\n]+", lambda run: digest(run) if len(run[0]) > _LONGEST_LINE else run[0], block
    )


def _name_recurring_parts(blocks: Sequence[str]) -> str:
    names: dict[str, str] = {}
    output: list[str] = []

    def name(match: re.Match[str]) -> str:
        if match[0] not in names:
            names[match[0]] = f"${len(names) + 1}"
            output.append(f"{names[match[0]]} is {match[0]}\n")
        return names[match[0]]

    for block in blocks:
        output.append(_RECURRING.sub(name, block))
    return "".join(output)
