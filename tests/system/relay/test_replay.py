"""walpost replay."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.system.relay.audit import event_id, event_number
from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.shapes import EVERY_WAY
from tests.system.relay.test_change_events import capture
from walpost_lab import wait_until


def replayed(rig, topic=None):
    return [r for r in rig.kafka.read(topic or rig.topic) if r.header("walpost.replay")]


def chosen(rig, *arguments):
    return sorted(int(s["id"][-12:], 16) for s in rig.report("replay", *arguments)["samples"])


@pytest.mark.parametrize(("shape", "source"), EVERY_WAY)
def test_resends_the_chosen_rows_with_their_ids_and_a_mark(shaped, shape, source):
    rig = shaped(shape, source)
    rig.commit(4, keys=2, age="2 days")
    rig.commit(4, keys=2, type="Paid")
    rig.deliver()
    originals = {event_number(record): record for record in rig.kafka.read(rig.topic)}

    assert chosen(rig, "--id", event_id(2), "--id", event_id(7)) == [2, 7]
    assert chosen(rig, "--type", "Paid", "--key", "key-0") == [6, 8]
    assert chosen(rig, "--until", "1d", "--aggregate-type", rig.name) == [1, 2, 3, 4]
    assert "add --yes" in rig.command("replay", "--key", "key-1").stdout
    assert replayed(rig) == []

    done = rig.command("replay", "--key", "key-1", "--yes")

    assert (done.returncode, "100%  4 of 4" in done.stderr) == (0, True)
    copies = replayed(rig)
    assert [event_number(copy) for copy in copies] == [1, 3, 5, 7]
    for copy in copies:
        original = originals[event_number(copy)]
        assert (copy.partition, copy.key) == (original.partition, original.key)
        assert (copy.value, copy.header("eventType")) == (
            original.value,
            original.header("eventType"),
        )
    assert rig.report("verify")["counts"]["delivered"] == 8


def test_keeps_its_rate_to_another_topic_and_leaves_an_exactly_once_relay_alone(shaped):
    rig = shaped("A", "slot")
    rig.config |= EXACTLY_ONCE
    relay = rig.start()
    rig.commit(30, type="Old")
    other = f"{rig.name}.again"
    rig.allow("topic", other, "Create")
    with rig.load():
        report = rig.report("replay", "--type", "Old", "--topic", other, "--rate", "20", "--yes")
    assert (report["sent"], report["topics"]) == (30, {other: 30})
    # The first waits for the topic, and its time is taken before its turn.
    times = sorted(record.timestamp_ms for record in replayed(rig, other))
    assert times[-1] - times[1] >= 1000 * 26 / 20
    rig.assert_nothing_lost(once=True)
    assert "reconnecting" not in relay.log


@pytest.mark.parametrize("source", ["slot", "polling"])
def test_leaves_out_what_the_relay_has_yet_to_send(shaped, source):
    rig = shaped("B", source)
    rig.commit(2)
    rig.deliver()
    rig.commit(3)
    report = rig.report("replay", "--since", "1h", "--yes")
    assert (report["sent"], report["in_flight"]) == (2, 3)
    assert sorted(map(event_number, rig.kafka.read(rig.topic))) == [1, 1, 2, 2]


@pytest.mark.parametrize("source", ["slot", "polling"])
def test_resends_dead_letters_once_their_cause_is_fixed(shaped, source):
    rig = shaped("B", source)
    rig.config["errors.tolerance"] = "all"
    rig.start()
    large = rig.commit(padding=2_500_000)
    unroutable = rig.commit(route="no topic")
    rig.wait_until_done()
    rig.database.execute("DELETE FROM outbox_event")
    assert len(rig.kafka.read(rig.dead_letter_topic)) > 3

    still_bad = rig.report("replay", "--dead-letters", "--yes", code=1)
    assert (still_bad["chosen"], still_bad["sent"]) == (2, 0)

    rig.kafka.alter_topic(rig.topic, {"max.message.bytes": "5000000"})
    rig.config["producer.override.max.request.size"] = "5000000"
    assert rig.report("replay", "--dead-letters", "--id", large.id, "--yes")["sent"] == 1
    rig.config |= {
        "transforms.outbox.route.topic.regex": ".*",
        "transforms.outbox.route.topic.replacement": rig.topic,
    }
    choice = ["--dead-letters", "--aggregate-type", "no topic", "--yes"]
    assert rig.report("replay", *choice)["sent"] == 1
    values = {record.header("id"): record.json() for record in replayed(rig)}
    assert values == {
        large.id: {"n": 1, "padding": "x" * 2_500_000},
        unroutable.id: {"n": 2, "padding": ""},
    }


def test_dead_letters_of_a_plain_table_leave_consumers_with_the_current_rows(shaped):
    rig = shaped("A", "slot")
    rig.database.execute(
        """CREATE TABLE docs (id int PRIMARY KEY, body text);
        ALTER TABLE docs REPLICA IDENTITY FULL"""
    )
    config = {
        "errors.tolerance": "all",
        "key.converter": "org.apache.kafka.connect.json.JsonConverter",
        "key.converter.schemas.enable": "false",
    }
    topic = capture(rig, "docs", config)
    rig.kafka.create_topic(topic, config={"max.message.bytes": "5000"})
    relay = rig.start()
    large = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 400) n)"
    rig.database.execute(
        f"""INSERT INTO docs SELECT id, {large} FROM generate_series(1, 3) id;
        INSERT INTO docs VALUES (4, 'old'), (5, 'old'), (6, 'old');
        UPDATE docs SET body = {large} WHERE id > 3;
        UPDATE docs SET body = 'changed' WHERE id = 1;
        DELETE FROM docs WHERE id IN (2, 5);
        UPDATE docs SET id = 7 WHERE id = 6"""
    )
    rig.wait_until_done()
    rig.stop(relay)

    def consumed():
        rows = {}
        for record in rig.kafka.read(topic):
            after = record.json()["after"] if record.value else None
            rows[json.loads(record.key)["id"]] = after and after["body"]
        return {key: body for key, body in rows.items() if body}

    current = dict(rig.database.rows("TABLE docs"))
    assert consumed() != current
    rig.kafka.alter_topic(topic, {"max.message.bytes": "100000"})

    report = rig.report("replay", "--dead-letters", "--yes")

    assert (report["sent"], report["bad"]) == (report["chosen"], 0)
    assert consumed() == current


def test_after_a_rewrite_no_row_is_sent_in_the_place_of_a_chosen_one(shaped):
    rig = shaped("B", "polling")
    rig.commit(40, keys=2)
    rig.deliver()
    rig.database.execute("VACUUM FULL outbox_event")
    rig.database.execute("CREATE INDEX by_key ON outbox_event (aggregateid)")
    with ThreadPoolExecutor() as pool:
        replay = pool.submit(rig.report, "replay", "--key", "key-1", "--rate", "4", "--yes", code=1)
        wait_until(lambda: replayed(rig), "the first record")
        rig.database.execute("CLUSTER outbox_event USING by_key")
        report = replay.result()
    assert report["sent"] == len(replayed(rig)) < report["chosen"]
    assert {record.key for record in replayed(rig)} == {b"key-1"}


def test_bad_choices_send_nothing(shaped):
    rig = shaped("B", "polling")
    rig.commit()
    rig.deliver()
    for arguments, advice in [
        ([], "choose the events"),
        (["--id", "nonsense"], "type uuid"),
        (["--since", "1h", "--topic", rig.position_topic], "walpost's own"),
        (["--since", "1h", "--topic", "a b"], "letters, digits"),
    ]:
        done = rig.command("replay", "--yes", *arguments)
        assert (done.returncode, advice in done.stderr) == (2, True)
    assert rig.report("replay", "--id", event_id(9), code=1)["unknown_ids"] == [event_id(9)]
    assert rig.report("replay", "--yes", "--key", "x\"}') OR true --\\")["chosen"] == 0
    assert replayed(rig) == []
