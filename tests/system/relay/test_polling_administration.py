"""Polling while people rewrite, rename and repartition the table."""

import pytest

from tests.system.relay.audit import event_id
from tests.system.relay.rig import holds_for
from walpost_lab import wait_until


def wait_until_claim_is_given_up(rig):
    """The broker is frozen, so the relay notes that on a row and lets go of its locks."""
    sql = f"SELECT FROM {rig.table} WHERE last_error IS NOT NULL AND published_at IS NULL"
    wait_until(lambda: rig.database.rows(sql), "the relay to give up its claim")


def started_and_stalled(rig, count, **shape):
    relay = rig.start()
    rig.commit()
    rig.wait_until_done()
    rig.kafka.freeze()
    rig.commit(count, **shape)
    wait_until_claim_is_given_up(rig)
    return relay


def partitioned(shaped):
    rig = shaped("A", "polling")
    rig.run_scripts("outbox_partitioned.sql", "polling.sql")
    rig.database.execute("SELECT create_outbox_partitions(3, (now() AT TIME ZONE 'UTC')::date - 3)")
    return rig


def partition_of(rig, events):
    return rig.row(events, "tableoid::regclass::text")[0]


@pytest.mark.parametrize(
    "rewrite",
    [
        "VACUUM FULL outbox_event",
        pytest.param("CLUSTER outbox_event USING backwards", marks=pytest.mark.full),
        pytest.param(
            "ALTER TABLE outbox_event ADD r float DEFAULT random()", marks=pytest.mark.full
        ),
    ],
)
def test_a_rewrite_during_an_outage_marks_no_unsent_row(shaped, rewrite):
    rig = shaped("C", "polling")
    rig.database.execute("ALTER TABLE outbox_event ADD position int GENERATED ALWAYS AS IDENTITY")
    rig.database.execute("CREATE INDEX backwards ON outbox_event (id DESC)")
    started_and_stalled(rig, 600)

    rig.database.execute(rewrite)
    rig.kafka.thaw()

    rig.wait_until_done()
    rig.assert_nothing_lost(timeout=10)


@pytest.mark.full
@pytest.mark.parametrize(
    "statements", [["TRUNCATE outbox_event"], ["DELETE FROM outbox_event", "VACUUM outbox_event"]]
)
def test_new_rows_in_the_places_of_sent_ones_are_not_marked(shaped, statements):
    rig = shaped("C", "polling")
    started_and_stalled(rig, 20)

    for statement in statements:
        rig.database.execute(statement)
    rig.commit(40)
    rig.kafka.thaw()

    rig.wait_until_done()
    rig.assert_nothing_lost(once=True, timeout=10)


def test_a_renamed_outbox_stays_polled_under_its_old_name(shaped):
    rig = shaped("B", "polling")
    relay = rig.start()
    rig.commit(2)
    rig.wait_until_done()

    rig.database.execute(
        """CREATE SCHEMA moved; ALTER TABLE outbox_event RENAME TO events;
        ALTER TABLE events SET SCHEMA moved; CREATE VIEW outbox_event AS TABLE moved.events"""
    )
    rig.commit(2)
    rig.wait_until_done()
    rig.assert_nothing_lost(once=True)
    assert "polling moved.events as public.outbox_event" in relay.log

    assert relay.stop() == 0
    rig.database.execute("ALTER TABLE moved.events RENAME TO again")
    rig.commit(2)
    rig.launch()
    rig.wait_until_done()
    rig.assert_nothing_lost(once=True)
    assert rig.report("status")["tables"][0]["table"] == "moved.again"
    assert rig.report("verify")["counts"]["delivered"] == 6


def test_a_hidden_column_does_not_escape_by_a_rename(shaped):
    rig = shaped("B", "polling")
    rig.database.execute("ALTER TABLE outbox_event ADD note text DEFAULT 'secret'")
    rig.config |= {
        "column.mask.with.3.chars": "public.outbox_event.note",
        "transforms.outbox.table.fields.additional.placement": "note:header:note",
    }
    rig.commit()
    rig.deliver()
    rig.database.execute("ALTER TABLE outbox_event RENAME note TO remark")
    rig.config["transforms.outbox.table.fields.additional.placement"] = "remark:header:note"
    rig.commit()

    relay = rig.launch()
    assert relay.wait(60) == 1
    replayed = rig.command("replay", "--since", "1h", "--yes")
    for text in (relay.log, replayed.stderr):
        assert "but not under the name public.outbox_event.remark" in text

    rig.config["column.mask.with.3.chars"] += ",public.outbox_event.remark"
    rig.deliver()
    assert [dict(record.headers)["note"] for record in rig.kafka.read(rig.topic)] == [b"***"] * 2


def test_after_a_swap_the_pending_rows_of_both_tables_are_sent(shaped):
    rig = shaped("B", "polling")
    rig.database.execute("CREATE TABLE fresh (LIKE outbox_event INCLUDING ALL)")
    rig.allow_polling("fresh")
    rig.start()

    rig.commit(
        3, then="ALTER TABLE outbox_event RENAME TO old; ALTER TABLE fresh RENAME TO outbox_event"
    )
    rig.commit(3)

    rig.wait_until_done()
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_detached_partition_is_polled_until_its_pending_rows_are_sent(shaped):
    rig = partitioned(shaped)
    sent = rig.commit(age="2 days")
    relay = rig.start()
    rig.wait_until_done()
    partition = partition_of(rig, sent)

    rig.commit(3, age="2 days", then=f"ALTER TABLE outbox DETACH PARTITION {partition}")
    refusal = relay.wait_for_log("may hold pending rows")
    rig.database.execute(refusal.partition("owner must run: ")[2].partition(";")[0])
    rig.assert_nothing_lost(once=True)

    relay.wait_for_log("polling public.outbox", count=3)
    rig.database.execute(f"UPDATE {partition} SET published_at = NULL")
    rig.commit(2)
    rig.wait_until_done()
    rig.assert_nothing_lost(once=True)


def test_a_detached_partition_and_its_parent_are_sent_in_the_order_of_their_rows(shaped):
    rig = partitioned(shaped)
    sent = rig.commit(age="3 days")
    rig.deliver()
    rig.commit(keys=1, age="3 days")
    partition = partition_of(rig, rig.commit(keys=1, age="2 days"))
    rig.commit(keys=1, age="1 day")
    assert partition != partition_of(rig, sent)
    rig.database.execute(f"ALTER TABLE outbox DETACH PARTITION {partition}")
    rig.database.execute(f"GRANT SELECT, UPDATE ON {partition} TO {rig.role}")

    rig.launch()
    rig.assert_nothing_lost(once=True)
    records = [record for record in rig.kafka.read(rig.topic) if b"key-0" in record.key]
    assert [record.json()["n"] for record in records] == [2, 3, 4]


def test_a_partition_that_was_detached_while_no_relay_ran_is_not_forgotten(shaped):
    rig = partitioned(shaped)
    rig.deliver()
    partition = partition_of(rig, rig.commit(age="2 days"))
    rig.database.execute(f"ALTER TABLE outbox DETACH PARTITION {partition}")
    rig.allow_polling(partition)

    relay = rig.launch()
    rig.assert_nothing_lost(once=True)

    relay.wait_for_log("polling public.outbox", count=2)
    assert relay.stop() == 0
    assert partition not in rig.start().log


def test_an_attached_partitions_pending_rows_are_sent_and_its_published_ones_are_not(shaped):
    rig = partitioned(shaped)
    with rig.database.connect(autocommit=False) as connection:
        published = rig.insert(connection, age="2 days")
        pending = rig.insert(connection, age="2 days")
        connection.execute("UPDATE outbox SET published_at = now() WHERE id = %s", [published.id])
    partition = partition_of(rig, pending)
    sql = "SELECT pg_get_expr(relpartbound, oid) FROM pg_class WHERE oid = %s::regclass"
    bound = rig.database.value(sql, [partition])
    rig.database.execute(f"ALTER TABLE outbox DETACH PARTITION {partition}")
    rig.start()

    rig.database.execute(f"ALTER TABLE outbox ATTACH PARTITION {partition} {bound}")
    rig.committed.update(pending.numbers)

    rig.wait_until_done()
    rig.assert_nothing_lost(once=True)


def make_pending(rig, events, change=""):
    sql = f"UPDATE outbox_event SET published_at = NULL, status = 'PENDING' {change} WHERE id = %s"
    rig.database.execute(sql, [events.id])


def test_a_row_that_the_broker_refused_is_judged_again_once_it_is_pending_again(shaped):
    rig = shaped("C", "polling")
    rig.kafka.create_topic(rig.topic, config={"max.message.bytes": "2000"})
    rig.config |= {"errors.tolerance": "all", "producer.override.compression.type": "lz4"}
    noise = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 200) n)"
    event = rig.commit(then=f"UPDATE outbox_event SET payload = to_jsonb({noise})")
    rig.start()
    rig.wait_until_done()
    assert rig.row(event, "status") == ("FAILED",)

    make_pending(rig, event, """, payload = '{"n": 1}'""")

    rig.wait_until_done()
    assert rig.row(event, "status") == ("PUBLISHED",)
    rig.assert_nothing_lost(once=True)


def test_a_skipped_row_that_is_made_pending_again_needs_a_new_consent(shaped):
    rig = shaped("C", "polling")
    event = rig.commit(route="no topic")
    relay = rig.start()
    relay.wait_for_log(f"held at event {event.id}")
    assert rig.command("skip", "--id", event.id).returncode == 0
    rig.wait_until_done()

    make_pending(rig, event, ", aggregate_type = 'still no topic'")
    relay.wait_for_log(f"held at event {event.id}", count=2)
    holds_for(2.5, lambda: rig.numbers("published_at IS NULL") == set(event.numbers))

    assert len(rig.kafka.read(rig.dead_letter_topic)) == 1


@pytest.mark.parametrize(
    ("state", "most_copies"),
    [("23505", 1), ("40P01", 10), pytest.param("42P01", 10, marks=pytest.mark.full)],
)
def test_a_lasting_error_in_marking_stops_the_relay(shaped, state, most_copies):
    rig = shaped("B", "polling")
    rig.database.execute(
        f"""CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql
            AS $$BEGIN RAISE 'planted' USING ERRCODE = '{state}'; END$$;
        CREATE TRIGGER fails BEFORE UPDATE ON outbox_event FOR EACH ROW EXECUTE FUNCTION fail()"""
    )
    rig.commit()
    relay = rig.launch()
    assert relay.wait(120) == 1
    last_words = relay.log.splitlines()[-1]
    assert ("cannot mark the sent rows" in last_words, "planted" in last_words) == (True, True)
    assert len(rig.kafka.read(rig.topic)) == most_copies


@pytest.mark.parametrize(("encoding", "bad_byte"), [("SQL_ASCII", "ff"), ("WIN1252", "81")])
def test_a_byte_that_has_no_utf8_form_is_one_bad_event(rig, stack, encoding, bad_byte):
    name = f"{rig.name}_{encoding.lower()}"
    rig.postgres.admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
    stack.callback(rig.postgres.drop_database, name)
    database = rig.postgres.database(name)
    database.execute(
        f"""CREATE TABLE outbox (id uuid PRIMARY KEY, aggregatetype text, aggregateid text,
            type text DEFAULT 'Created', payload text, created_at timestamptz DEFAULT now(),
            published_at timestamptz, last_error text);
        INSERT INTO outbox (id, aggregatetype, aggregateid, payload) VALUES
            ('{event_id(1)}', '{rig.name}', 'key', E'\\x{bad_byte}'),
            ('{event_id(2)}', '{rig.name}', 'key', '{{"n":2}}');
        GRANT SELECT, UPDATE ON outbox TO {rig.role}"""
    )
    rig.config |= {"database.dbname": name, "walpost.source": "polling", "errors.tolerance": "all"}
    rig.committed.add(2)

    rig.launch()

    rig.assert_nothing_lost(once=True)
    (letter,) = rig.kafka.wait_for_records(rig.dead_letter_topic, 1)
    assert letter.header("walpost.event.id") == event_id(1)
    pending = "SELECT count(*) FROM outbox WHERE published_at IS NULL"
    wait_until(lambda: database.value(pending) == 0, "both rows to be marked")
    assert rig.command("verify").returncode == 0
