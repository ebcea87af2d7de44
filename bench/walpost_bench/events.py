"""The rows that the benchmark writes, and the exact record that each must become.

Every row is a function of its number, so a record can be checked without a second copy.
"""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from confluent_kafka import Message

from walpost_bench.features import MixedEvents

_KEYS = 1000
_FIRST_ORDER = 1_000_000_000  # Keeps every order number at ten digits.
MIN_PAYLOAD_BYTES = 64
MAX_PAYLOAD_BYTES = 500_000

ORDERS_TABLE = """
    CREATE TABLE orders (
        id bigint PRIMARY KEY, customer text NOT NULL, status varchar(32) NOT NULL,
        quantity integer NOT NULL, paid boolean NOT NULL, placed_at timestamp NOT NULL,
        note text NOT NULL)"""

# A generated column would not be published, so a trigger fills it.
TRACED_TABLE = """
    CREATE TABLE traced_outbox (LIKE outbox INCLUDING ALL, traceparent text);
    CREATE FUNCTION trace() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        NEW.traceparent := '00-' || md5(NEW.id::text) || '-00f067aa0ba902b7-0'
            || (right(NEW.id::text, 2) = '00')::int;
        RETURN NEW;
    END $$;
    CREATE TRIGGER trace BEFORE INSERT ON traced_outbox FOR EACH ROW EXECUTE FUNCTION trace()"""


def _filler(seed: int, length: int) -> str:
    return hashlib.shake_128(str(seed).encode()).hexdigest(length)[:length]


@dataclass(frozen=True)
class OutboxEvents:
    """Orders as JSON of exactly `payload_bytes` on the wire, spread over `topic_count` topics."""

    payload_bytes: int = 256
    topic_count: int = 1
    table = "outbox"

    def __str__(self) -> str:
        return f"events of {self.payload_bytes:,} B"

    @cached_property
    def topics(self) -> list[str]:
        """Where the records go."""
        return [f"order{n}.events" for n in range(self.topic_count)]

    @cached_property
    def _payload(self) -> bytes:
        """A %-template, with its members in the order that jsonb keeps them."""

        def text(items: list[dict[str, object]], note: str) -> str:
            order = {"id": _FIRST_ORDER, "note": note, "items": items, "status": "PLACED"}
            members = {name: value for name, value in order.items() if value != []}
            return json.dumps(members, separators=(",", ":"))

        def item(n: int) -> dict[str, object]:
            return {"qty": n % 9 + 1, "sku": _filler(n, 12), "name": f"Item {_filler(-n, 20)}"}

        room = self.payload_bytes - len(text([item(0)], ""))
        item_bytes = len(text([item(0)] * 2, "")) - len(text([item(0)], ""))
        items = [item(n) for n in range(room // item_bytes + 1)]
        note = _filler(0, self.payload_bytes - len(text(items, "")))
        return text(items, note).replace(str(_FIRST_ORDER), "%d", 1).encode()

    def insert(self, numbers: str) -> str:
        """SQL that inserts a row for each value of the query `numbers`."""
        return f"""
            INSERT INTO {self.table} (id, aggregatetype, aggregateid, type, payload)
            SELECT lpad(n::text, 32, '0')::uuid, 'order' || n % {self.topic_count},
                'order-' || n % {_KEYS}, 'OrderPlaced',
                '{(self._payload % 0).decode()}'::jsonb
                    || jsonb_build_object('id', {_FIRST_ORDER} + n)
            FROM ({numbers}) AS numbers(n)"""

    def number_of(self, record: Message) -> int | None:
        """The row that `record` is the exact image of, if any."""
        value = record.value() or b""
        digits = value[6:16]
        if not digits.isdigit():
            return None
        n = int(digits) - _FIRST_ORDER
        exact = (
            value == self._payload % (_FIRST_ORDER + n)
            and record.key() == b"order-%d" % (n % _KEYS)
            and record.topic() == self.topics[n % self.topic_count]
            and self._own_headers(record)[-2:]
            == [("id", b"00000000-0000-0000-0000-%012d" % n), ("eventType", b"OrderPlaced")]
        )
        return n if exact else None

    def _own_headers(self, record: Message) -> list[object]:
        return list(record.headers() or [])


@dataclass(frozen=True)
class TracedEvents(OutboxEvents):
    """The same orders, each with the trace context that its table derives from its id."""

    table = "traced_outbox"

    def __str__(self) -> str:
        return f"{super().__str__()} with trace context, 1% of it sampled"

    @staticmethod
    def sampled(count: int) -> int:
        """How many of the first `count` rows are."""
        return len(range(0, count, 100))

    def _own_headers(self, record: Message) -> list[object]:
        headers = list(record.headers() or [])
        return list(headers[:-1]) if headers and headers[-1][0] == "traceparent" else []


@dataclass(frozen=True)
class PlainEvents:
    """Rows of an ordinary table, sent in Debezium's full envelope."""

    table = "orders"
    topics = ("orders.public.orders",)
    _NOTE = _filler(0, 150)
    _AFTER = (
        b'{"before":null,"after":{"id":%d,"customer":"customer-%d","status":"PLACED",'
        b'"quantity":%d,"paid":true,"placed_at":1700000000000000,"note":"'
        + _NOTE.encode()
        + b'"},"source":{'
    )

    def __str__(self) -> str:
        return "inserts into an ordinary table of seven columns"

    def insert(self, numbers: str) -> str:
        """SQL that inserts a row for each value of the query `numbers`."""
        return f"""
            INSERT INTO orders SELECT n, 'customer-' || n % {_KEYS}, 'PLACED', n % 9, true,
                '2023-11-14 22:13:20', '{self._NOTE}' FROM ({numbers}) AS numbers(n)"""

    def number_of(self, record: Message) -> int | None:
        """The row that `record` is the image of, if any. `source` holds clocks: it is not read."""
        digits = (record.key() or b"").removeprefix(b'{"id":').removesuffix(b"}")
        if not digits.isdigit():
            return None
        n = int(digits)
        return (
            n if (record.value() or b"").startswith(self._AFTER % (n, n % _KEYS, n % 9)) else None
        )


def _avro_long(number: int) -> bytes:
    """Of a number that is not negative."""
    bits, data = number << 1, bytearray()
    while bits >> 7:
        data.append(bits & 0x7F | 0x80)
        bits >>= 7
    return bytes([*data, bits])


def _avro_string(text: str) -> bytes:
    return _avro_long(len(text)) + text.encode()


@dataclass(frozen=True)
class AvroEvents(PlainEvents):
    """The same rows, as Confluent's AvroConverter writes them."""

    _FRAME_BYTES = 5
    _END = b"\x01" + _avro_long(1700000000000000) + _avro_string(PlainEvents._NOTE)

    def __str__(self) -> str:
        return f"{super().__str__()}, in Avro"

    def number_of(self, record: Message) -> int | None:
        """The row that `record` is the image of, if any. Neither `source` nor the ids are read."""
        key = (record.key() or b"")[self._FRAME_BYTES :]
        n = sum((byte & 0x7F) << 7 * i for i, byte in enumerate(key)) >> 1
        after = key + _avro_string(f"customer-{n % _KEYS}") + _avro_string("PLACED")
        body = b"\x00\x02" + after + _avro_long(n % 9) + self._END
        exact = key == _avro_long(n) and (record.value() or b"").startswith(body, self._FRAME_BYTES)
        return n if exact else None


Events = OutboxEvents | PlainEvents | MixedEvents
