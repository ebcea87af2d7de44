"""Kafka Connect and walpost answer one script alike.

connect.txt is what Connect said. After a change to the script, the --full test writes it anew.
"""

from pathlib import Path

import pytest

from tests.system.api.conversation import Conversation
from walpost_lab import Connect

RECORDED = Path(__file__).with_name("connect.txt")


def test_walpost_answers_as_connect_did(start_worker, outbox_database, kafka, name):
    lines = Conversation(start_worker().url, outbox_database, kafka, name).run()
    # Connect blames itself for requests that it cannot parse, and walpost blames the request.
    malformed = '-> 500 {"error_code": 500'
    recorded = RECORDED.read_text()
    assert recorded.count(malformed) == 4
    assert lines == recorded.replace(malformed, malformed.replace("500", "400")).splitlines()


@pytest.mark.full
def test_the_recording_is_what_connect_says(outbox_database, kafka, name):
    with Connect(kafka) as connect:
        lines = Conversation(connect.url, outbox_database, kafka, name).run()
    before = RECORDED.read_text().splitlines()
    RECORDED.write_text("".join(f"{line}\n" for line in lines))
    assert lines == before
