"""What a recording cannot judge: payloads that Debezium damages, and WAL positions."""

import json
import re
from random import Random

from .case import Case, literal
from .cases import CASES
from .cases.changes import MESSAGES
from .cases.outbox import EXPAND, event, router, table
from .connectors import (
    commit,
    connector_config,
    debezium,
    run,
    wait_for_stream,
    wait_until_sent,
    walpost,
)
from .random_values import any_json


def exactly(text: str | bytes) -> object:
    """Keeps the order of members and the digits of numbers."""

    def number(digits: str) -> tuple[str, str]:
        return "number", digits

    return json.loads(text, parse_int=number, parse_float=number, object_pairs_hook=tuple)


def test_every_member_and_digit_of_an_expanded_payload_survives(postgres, kafka, full):
    payloads = [any_json(Random(seed), depth=4) for seed in range(5000 if full else 300)]
    inserts = [event(n, payload, literal(str(n))) for n, payload in enumerate(payloads)]
    setup = "; ".join([table("json"), *inserts[::2]])
    case = Case("wild_payloads", router(EXPAND), setup, ["; ".join(inserts[1::2])])

    records = run(case, walpost(kafka), postgres, kafka).records

    sent = {int(record.key): exactly(record.value) for record in records}
    assert sent == dict(enumerate(map(exactly, payloads)))


def test_positions_and_commit_times_are_those_of_debezium(database, kafka, connect, name):
    case = CASES["plain_transactions"]
    database.execute(case.setup)
    database.execute("CREATE PUBLICATION dbz_publication FOR ALL TABLES")

    def config(prefix: str) -> dict[str, str]:
        own = {"name": prefix, "slot.name": prefix, "topic.prefix": prefix}
        return connector_config(case, database) | own | {"snapshot.mode": "no_data"}

    def sent(prefix: str, topic: str) -> list[str]:
        values = [record.json() for record in kafka.read(f"{prefix}.{topic}") if record.value]
        events = [value["payload"] for value in values]
        for change in (payload for payload in events if "op" in payload):
            for clock in ("ts_ms", "ts_us", "ts_ns"):
                change.pop(clock, None)
        own_names = rf"{name}_.|LOGICAL_DECODING_MESSAGE|io\.debezium[\w.$]*@\w+"
        return [re.sub(own_names, "", json.dumps(event)) for event in events]

    theirs, ours = f"{name}_d", f"{name}_w"
    with debezium(connect)(database, config(theirs)) as one:
        wait_for_stream(one, database, theirs)
        with walpost(kafka)(database, config(ours)) as other:
            wait_for_stream(other, database, ours)
            # A message outside any transaction has no commit time.
            changes = [
                commit(database, sql) for sql in [MESSAGES[2], *case.changes] if "false" not in sql
            ]
            wait_until_sent(one, changes[-1])
            wait_until_sent(other, changes[-1])

    for topic in ("public.people", "public.zoo", "message", "transaction"):
        assert sent(ours, topic) == sent(theirs, topic) != []
