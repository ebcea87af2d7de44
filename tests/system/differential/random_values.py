"""Seeded values for columns and payloads."""

import json
import uuid
from collections.abc import Callable
from random import Random

_LETTERS = "abcxyz ABC 019 \"\\/'{},:=> \n\t\x01\x1f\x7f éßñ Жя 中文 \u200b\u2028\ufffd 😀𝄞"


def text(rng: Random, longest: int = 12) -> str:
    return "".join(rng.choices(_LETTERS, k=rng.randint(0, longest)))


def integer(rng: Random, bits: int) -> int:
    size = rng.choice([3, bits - 1, rng.randint(1, bits - 1)])
    return rng.randint(-(2**size), 2**size - 1)


def decimal(rng: Random, whole: int, fraction: int) -> str:
    def digits(most: int) -> str:
        return "".join(rng.choices("0123456789", k=rng.randint(0, most)))

    return f"{rng.choice(['', '-'])}0{digits(whole)}.{digits(fraction)}"


def date(rng: Random) -> str:
    return f"{rng.randint(1700, 2250)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"


def clock(rng: Random) -> str:
    seconds = f"{rng.randint(0, 58):02}.{rng.choice([0, 5, rng.randint(0, 999999)])}"
    return f"{rng.randint(0, 23):02}:{rng.randint(0, 59):02}:{seconds}"


def zone(rng: Random) -> str:
    return f"{rng.randint(-11, 12):+03}:{rng.choice(['00', '30'])}"


def quoted(item: str) -> str:
    """As an element of an array or an hstore."""
    return '"' + item.replace("\\", "\\\\").replace('"', '\\"') + '"'


def any_json(rng: Random, depth: int = 3) -> str:
    """An object or an array, with nulls, mixed arrays and numbers of any size."""

    def member() -> str:
        if depth > 0 and rng.random() < 0.35:
            return any_json(rng, depth - 1)
        number = f"{integer(rng, 80)}.{rng.randint(0, 10**20)}"
        string = json.dumps(text(rng), ensure_ascii=rng.random() < 0.5)
        return rng.choice(["null", "true", str(integer(rng, 100)), number, "10.50", string])

    members = [member() for _ in range(rng.randint(0, 4))]
    if rng.random() < 0.4:
        return f"[{', '.join(members)}]"
    return "{" + ", ".join(f"{_key(rng, n)}: {value}" for n, value in enumerate(members)) + "}"


def tame_json(rng: Random, depth: int = 3) -> str:
    """An object that Debezium expands without loss."""
    scalars: list[Callable[[], str]] = [
        lambda: json.dumps(text(rng)),
        lambda: str(integer(rng, 32)),
        lambda: str(rng.randint(2**31, 2**63 - 1)),
        lambda: str(rng.randint(1, 99999) + 0.25),
        lambda: rng.choice(["true", "false"]),
    ]

    def member() -> str:
        scalar, shape = rng.choice(scalars), rng.randint(0, 5 if depth > 0 else 1)
        if shape == 2:
            return f"[{', '.join(scalar() for _ in range(rng.randint(1, 3)))}]"
        if shape == 3:
            return f'[{{"v": [[{scalar()}], [{scalar()}]]}}, {{"v": [[{scalar()}]]}}]'
        return tame_json(rng, depth - 1) if shape > 3 else scalar()

    return "{" + ", ".join(f"{_key(rng, n)}: {member()}" for n in range(rng.randint(0, 4))) + "}"


def awkward_json(rng: Random, depth: int = 2) -> str:
    """A payload that Debezium changes or leaves as text, in the same way on every JVM."""
    scalars: list[Callable[[], str]] = [
        lambda: json.dumps(text(rng), ensure_ascii=rng.random() < 0.5),
        lambda: str(integer(rng, 32)),
        lambda: str(integer(rng, 64)),
        lambda: f"{rng.randint(-999, 99999999)}.{rng.randint(0, 999)}0",
        lambda: rng.choice(["true", "false"]),
        lambda: rng.choice(["null", "[]", "{}", "1e2", "-0", "0.0001"]),
    ]

    def listed(element: Callable[[], str]) -> str:
        elements = ["null" if rng.random() < 0.05 else element() for _ in range(rng.randint(1, 3))]
        return f"[{', '.join(elements)}]"

    def objects() -> str:
        kinds = {name: rng.choice(scalars) for name in "abc"}

        def element() -> str:
            names = rng.sample("abc", rng.randint(0, 3))
            return "{" + ", ".join(f'"{name}": {kinds[name]()}' for name in names) + "}"

        return listed(element)

    def member() -> str:
        scalar, shape = rng.choice(scalars), rng.randint(0, 40)
        if shape == 0:
            return str(2**64 + integer(rng, 8) % 7)
        if shape < 6:
            return listed(scalar) if shape < 4 else listed(lambda: listed(scalar))
        if shape < 14:
            return objects()
        return awkward_json(rng, depth - 1) if shape < 22 and depth > 0 else scalar()

    if depth == 2 and rng.random() < 0.05:
        return rng.choice(["[]", "[1, 2]", "7", '"text"', ' {"a": 1}', '{"": 1}'])
    keys = [_key(rng, rng.randint(0, 3)) for _ in range(rng.randint(0, 4))]
    return "{" + ", ".join(f"{key}: {member()}" for key in keys) + "}"


def _key(rng: Random, n: int) -> str:
    return json.dumps(f"{text(rng, 3)}{n}", ensure_ascii=False)


# Java 17 prints some large floats with more digits than later versions do, so these stay small.
COLUMN_TYPES: dict[str, Callable[[Random], object]] = {
    "bool": lambda rng: rng.choice("tf"),
    "int2": lambda rng: integer(rng, 16),
    "int4": lambda rng: integer(rng, 32),
    "int8": lambda rng: integer(rng, 64),
    "float4": lambda rng: decimal(rng, 6, 8),
    "float8": lambda rng: decimal(rng, 12, 20),
    "numeric(30,8)": lambda rng: decimal(rng, 12, 10),
    "numeric": lambda rng: decimal(rng, 12, 30),
    "text": text,
    "varchar(20)": text,
    "char(14)": text,
    "uuid": lambda rng: uuid.UUID(int=rng.getrandbits(128)),
    "json": lambda rng: any_json(rng, 1),
    "jsonb": lambda rng: any_json(rng, 1),
    "bytea": lambda rng: "\\x" + rng.randbytes(rng.randint(0, 9)).hex(),
    "date": date,
    "time": clock,
    "time(2)": clock,
    "timetz": lambda rng: clock(rng) + zone(rng),
    "timestamp": lambda rng: f"{date(rng)} {clock(rng)}",
    "timestamp(3)": lambda rng: f"{date(rng)} {clock(rng)}",
    "timestamptz": lambda rng: f"{date(rng)} {clock(rng)}{zone(rng)}",
    "timestamptz(3)": lambda rng: f"{date(rng)} {clock(rng)}{zone(rng)}",
    "interval": lambda rng: (
        f"{integer(rng, 9)} mons {integer(rng, 9)} days {rng.choice('+-')}{clock(rng)}"
    ),
    "money": lambda rng: decimal(rng, 9, 2),
    "bit(12)": lambda rng: f"{rng.getrandbits(12):012b}",
    "int4[]": lambda rng: "{" + ",".join(str(integer(rng, 32)) for _ in range(3)) + "}",
    "text[]": lambda rng: (
        "{" + ",".join(rng.choice(["NULL", quoted(text(rng))]) for _ in "abc") + "}"
    ),
    "hstore": lambda rng: ",".join(f"{quoted(text(rng))}=>{quoted(text(rng))}" for _ in "abcd"),
    "int8range": lambda rng: f"[{integer(rng, 20)},)",
    "point": lambda rng: f"({decimal(rng, 3, 6)},{decimal(rng, 3, 6)})",
}
