"""walpost.source=polling."""

import pytest

from tests.system.api.views import wait_for_metric
from tests.system.relay.audit import event_id, event_number
from tests.system.relay.rig import MEMORY_BOUND_BYTES, holds_for
from tests.system.relay.shapes import ShapedRig
from walpost_lab import wait_until

BOOKKEEPING = "published_at IS NOT NULL, status, publish_attempts, last_error"


def wait_for_session(rig, condition: str) -> None:
    sql = f"SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND {condition}"
    wait_until(lambda: rig.database.rows(sql), f"a session with {condition}")


@pytest.mark.parametrize("shape", ["B", "C"])
def test_gives_the_records_of_the_slot(shaped, shape):
    rig = shaped(shape, "slot")
    relay = rig.start()
    rig.commit(20)
    rig.roll_back()
    rig.assert_nothing_lost(once=True)
    rig.stop(relay)
    rig.drop_slot()

    rig.read_by("polling")
    rig.deliver()

    copies = {}
    for record in rig.kafka.read(rig.topic):
        headers = [header for header in record.headers if not header[0].endswith(".runId")]
        copy = (record.partition, record.key, record.value, headers)
        copies.setdefault(event_number(record), []).append(copy)
    assert copies.keys() == rig.committed
    assert all(from_slot == polled for from_slot, polled in copies.values())


def test_drop_says_how_to_drop_the_slot_from_before_polling(shaped):
    rig = shaped("B", "slot")
    rig.stop(rig.start())
    rig.config["walpost.source"] = "polling"
    rig.allow_polling(rig.table)
    rig.deliver()
    done = rig.command("drop", "--yes")
    assert (done.returncode, "add --set walpost.source=slot" in done.stdout) == (0, True)
    assert rig.slot is not None
    assert rig.command("drop", "--yes", "--set", "walpost.source=slot").returncode == 0
    assert rig.slot is None


def test_needs_no_replication_and_only_the_rights_that_it_names(make_rig, version):
    rig = make_rig(version, settings={"wal_level": "replica"}, kind=ShapedRig)
    rig.reshape("C", "polling")
    rig.database.execute("CREATE ROLE poller LOGIN PASSWORD 'p'")
    rig.config |= {"database.user": "poller", "database.password": "p"}
    event = rig.commit()

    refused = rig.command("check")
    assert refused.returncode == 1
    rig.database.execute(refused.stdout.partition("owner must run: ")[2].partition(";")[0])
    advised = rig.command("check")
    assert advised.returncode == 0
    assert "1 pending row" in advised.stdout
    rig.database.execute(advised.stdout.partition("Run: ")[2].partition(";")[0])
    assert "CREATE INDEX" not in rig.command("check").stdout
    assert rig.report("status", code=1)["state"] == "stopped"

    rig.start()
    rig.wait_until_done()
    rig.assert_nothing_lost(once=True)
    assert rig.row(event, BOOKKEEPING) == (True, "PUBLISHED", 1, None)
    status = rig.report("status")
    assert (status["state"], status["tables"][0]["pending_rows"]) == ("polling", 0)


def test_refuses_what_polling_cannot_do(shaped):
    rig = shaped("A", "polling")
    relay = rig.launch()
    assert relay.wait() == 1
    assert "ADD COLUMN published_at" in relay.log
    done = rig.command("check", "--offline", "--set", "exactly.once.support=required")
    assert done.returncode == 2
    assert "at-least-once" in done.stdout


def test_sends_a_row_that_commits_late(shaped):
    rig = shaped("B", "polling")
    rig.start()
    with rig.database.connect(autocommit=False) as slow:
        late = rig.insert(slow, age="1 day")
        rig.commit(5)
        rig.wait_for_deliveries(5)
        assert late.numbers[0] not in rig.delivered()
    rig.committed.update(late.numbers)
    rig.assert_nothing_lost(once=True)


def test_keeps_the_order_of_one_transaction_where_space_is_reused(shaped):
    rig = shaped("B", "polling")
    rig.write_off(rig.commit(40, keys=1, padding=1500))
    rig.database.execute("UPDATE outbox_event SET published_at = now()")
    with rig.database.connect(autocommit=False) as connection:
        rig.committed.update(rig.insert(connection, keys=1).numbers)
        # Frees the first pages, and the session forgets the page that it was filling.
        rig.database.execute("DELETE FROM outbox_event WHERE published_at IS NOT NULL")
        rig.database.execute("VACUUM (TRUNCATE false) outbox_event")
        for _ in range(60):
            rig.committed.update(rig.insert(connection, keys=1, padding=1500).numbers)
    by_place = [n.int for (n,) in rig.database.rows("SELECT id FROM outbox_event ORDER BY ctid")]
    assert by_place != sorted(by_place)

    rig.start()
    rig.assert_nothing_lost(once=True)


@pytest.mark.parametrize("column", ["bigint GENERATED ALWAYS AS IDENTITY", "serial"])
def test_a_sequence_orders_rows_where_their_times_would_not(shaped, column):
    rig = shaped("B", "polling")
    rig.database.execute(f"ALTER TABLE outbox_event ADD position {column}")
    for days in range(3):
        rig.commit(keys=1, age=f"{days} days")
    rig.start()
    rig.assert_nothing_lost(once=True)


@pytest.mark.parametrize("shape", ["B", pytest.param("C", marks=pytest.mark.full)])
def test_two_pollers_and_kill_9_lose_and_reorder_nothing(shaped, shape, full):
    rig = shaped(shape, "polling")
    rig.commit(3000)
    active = rig.start()
    with rig.load():
        for _ in range(8 if full else 2):
            standby = rig.launch()
            standby.wait_for_log("waiting as a standby")
            rig.wait_for_more_commits(9)
            active.kill()
            standby.wait_for_log("polling public.")
            active = standby
        rig.wait_for_more_commits(9)
    rig.assert_nothing_lost()
    rig.wait_until_done()


def test_a_crash_between_confirmation_and_mark_repeats_the_batch(shaped):
    rig = shaped("B", "polling")
    rig.commit(10)
    with rig.database.connect(autocommit=False) as blocker:
        blocker.execute("LOCK TABLE outbox_event IN SHARE MODE")
        relay = rig.start()
        rig.wait_for_deliveries(10)
        relay.kill()
    assert rig.numbers("published_at IS NULL") == rig.committed

    rig.deliver()
    rig.assert_nothing_lost()
    assert rig.duplicates == 10


def test_a_locked_row_holds_back_its_key_alone(shaped):
    rig = shaped("B", "polling")
    rig.commit(6, keys=2)
    with rig.database.connect(autocommit=False) as other:
        other.execute("SELECT FROM outbox_event WHERE id = %s FOR UPDATE", [event_id(3)])
        rig.start()
        rig.wait_for_deliveries(4)
        rig.commit(2, keys=2)
        rig.wait_for_deliveries(5)
        assert rig.delivered() == {1, 2, 4, 6, 8}
    rig.assert_nothing_lost(once=True)


def test_while_kafka_is_away_it_marks_nothing_locks_nothing_and_shows_the_backlog(shaped):
    rig = shaped("C", "polling")
    relay = rig.start()
    rig.commit()
    rig.wait_until_done()
    rig.kafka.freeze()
    first = rig.commit(age="1 hour")
    rig.commit(4)

    wait_until(lambda: rig.row(first, "last_error")[0], "the failure to be noted")
    assert rig.row(first, BOOKKEEPING)[:3] == (False, "PENDING", 1)
    assert len(rig.numbers("published_at IS NULL")) == 5
    rig.database.execute("SET lock_timeout = '30s'; LOCK TABLE outbox_event")
    metrics = wait_for_metric(relay, "walpost_outbox_pending_rows", lambda rows: rows == 5)
    assert 3600 < metrics.value("walpost_outbox_oldest_pending_age_seconds") < 7200

    rig.kafka.thaw()
    rig.wait_until_done()
    rig.assert_nothing_lost(once=True)
    assert rig.row(first, BOOKKEEPING) == (True, "PUBLISHED", 2, None)
    wait_for_metric(relay, "walpost_outbox_pending_rows", lambda rows: rows == 0)


def test_is_held_at_a_bad_row_until_it_is_mended_or_skipped(shaped):
    rig = shaped("C", "polling")
    with rig.database.connect(autocommit=False) as connection:
        before = rig.insert(connection, keys=1)
        mended = rig.insert(connection, keys=1, route="no topic")
        between = rig.insert(connection, keys=1)
        skipped = rig.insert(connection, keys=1, route="no topic")
        after = rig.insert(connection, keys=1)
    relay = rig.start()

    relay.wait_for_log(f"held at event {mended.id}")
    assert rig.numbers("published_at IS NOT NULL") == set(before.numbers)
    published, status, attempts, error = rig.row(mended, BOOKKEEPING)
    assert (published, status, attempts) == (False, "PENDING", 1)
    assert "no topic" in error
    assert rig.report("status", code=1)["held_event"] == mended.id
    sql = "UPDATE outbox_event SET aggregate_type = %s WHERE id = %s"
    rig.database.execute(sql, [rig.name, mended.id])

    relay.wait_for_log(f"held at event {skipped.id}")
    assert rig.command("skip", "--id", skipped.id).returncode == 0
    rig.wait_until_done()
    rig.committed.update(events.numbers[0] for events in (before, mended, between, after))
    rig.assert_nothing_lost(once=True)
    assert rig.row(skipped, BOOKKEEPING)[:2] == (True, "FAILED")
    (letter,) = rig.kafka.read(rig.dead_letter_topic)
    assert letter.header("walpost.event.id") == skipped.id
    wait_until(lambda: rig.command("status").returncode == 0, "the hold to be forgotten")


def test_follows_the_tables_own_words_and_new_columns(shaped):
    rig = shaped("C", "polling")
    rig.database.execute(
        """CREATE TYPE state AS ENUM ('new', 'sent', 'dead');
        ALTER TABLE outbox_event DROP status, ADD status state NOT NULL DEFAULT 'new',
            ALTER last_error TYPE varchar(10)"""
    )
    rig.allow_polling(rig.table)
    rig.config["errors.tolerance"] = "all"
    rig.start()
    bad, good = rig.commit(route="no topic"), rig.commit()
    rig.wait_until_done()
    assert rig.row(good, "status::text") == ("sent",)
    assert rig.row(bad, "status::text, length(last_error)") == ("dead", 10)

    rig.database.execute("ALTER TABLE outbox_event DROP trace_id, ADD extra int")
    rig.commit(3)
    rig.assert_nothing_lost(once=True)


def test_stops_rather_than_resend_rows_that_cannot_be_marked(shaped):
    rig = shaped("B", "polling")
    rig.database.execute(
        """CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER frozen BEFORE UPDATE ON outbox_event
            FOR EACH ROW EXECUTE FUNCTION nothing()"""
    )
    rig.commit()
    relay = rig.launch()
    assert relay.wait() == 1
    assert "a trigger keeps published_at NULL" in relay.log


def test_rides_out_lost_connections(shaped):
    rig = shaped("B", "polling")
    proxy = rig.proxy_database()
    rig.start()
    with rig.load():
        for _ in range(3):
            rig.wait_for_more_commits(15)
            proxy.cut()
    rig.assert_nothing_lost()


@pytest.mark.parametrize("mode", ["initial", "no_data"])
def test_moving_to_the_slot_sends_the_pending_rows_and_no_others(shaped, mode):
    rig = shaped("B", "polling")
    rig.config["snapshot.mode"] = mode
    rig.commit(20)
    rig.deliver()
    rig.commit(20)

    rig.read_by("slot")
    with rig.load():
        relay = rig.start()
        rig.wait_for_more_commits(9)
    rig.assert_nothing_lost(once=True)

    straggler = rig.launch(arguments=["--set", "walpost.source=polling"])
    straggler.wait_for_log("another relay streams from the slot")
    straggler.kill()
    rig.stop(relay)
    rig.deliver()
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_large_rows_do_not_grow_a_batch(shaped):
    rig = shaped("B", "polling")
    rig.commit(700)
    rig.commit(200, padding=500_000)
    relay = rig.start()
    rig.wait_until_done()
    assert relay.peak_rss_bytes < MEMORY_BOUND_BYTES
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_a_standby_takes_over_from_a_frozen_poller(shaped):
    rig = shaped("B", "polling")
    frozen = rig.start()
    standby = rig.launch()
    holds_for(35, lambda: "polling public." not in standby.log)
    with rig.load():
        rig.wait_for_more_commits()
        frozen.freeze()
        standby.wait_for_log("polling public.", timeout=120)
        frozen.thaw()
        frozen.wait_for_log("waiting as a standby")
    rig.assert_nothing_lost()


@pytest.mark.full
def test_a_poller_frozen_inside_a_claim_wakes_up_as_a_standby(shaped):
    rig = shaped("B", "polling")
    frozen = rig.start()
    rig.kafka.freeze()
    rig.commit(3)
    wait_for_session(rig, "state = 'idle in transaction' AND query ~ 'COPY'")
    frozen.freeze()
    rig.kafka.thaw()
    rig.start()
    frozen.thaw()
    frozen.wait_for_log("waiting as a standby")
    rig.assert_nothing_lost()


@pytest.mark.full
def test_a_standby_takes_over_from_a_poller_that_stops_reading_its_batch(shaped):
    rig = shaped("B", "polling")
    rig.commit(100, padding=500_000)
    rig.proxy_database().ration(1_000_000)
    frozen = rig.start()
    wait_for_session(rig, "wait_event = 'ClientWrite'")
    frozen.freeze()
    standby = rig.launch(arguments=["--set", f"database.port={rig.database.port}"])
    standby.wait_for_log("polling public.", timeout=120)
    rig.assert_nothing_lost(once=True)
