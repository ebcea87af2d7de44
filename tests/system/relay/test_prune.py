"""walpost prune, and above all what it must keep."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.system.relay.shapes import EVERY_WAY, ShapedRig, nonzero
from walpost_lab import roles, wait_until

OLD = "10 days"


def prune(rig, *arguments):
    return rig.report("prune", "--older-than", "7d", "--yes", *arguments)


@pytest.mark.parametrize(("shape", "source"), EVERY_WAY)
def test_removes_old_confirmed_rows_even_while_the_relay_is_down(shaped, shape, source):
    rig = shaped(shape, source)
    rig.commit(25, age=OLD)
    young = rig.commit(2)
    rig.deliver()
    unsent = rig.commit(3, age=OLD)

    shown = rig.command("prune", "--older-than", "7d")
    assert "Would remove 25 rows" in shown.stdout
    assert "Would keep 3 rows" in shown.stdout
    assert len(rig.numbers()) == 30

    report = prune(rig, "--batch-size", "10")

    assert (report["removed_rows"], nonzero(report["kept"])) == (25, {"in_flight": 3})
    assert rig.numbers() == {*young.numbers, *unsent.numbers}
    rig.deliver()
    rig.assert_nothing_lost(once=True)


def test_keeps_a_long_transactions_rows_although_retention_has_passed_their_time(make_rig, version):
    rig = make_rig(version, kind=ShapedRig).reshape("A", "slot")
    relay = rig.start()
    with rig.database.connect(autocommit=False) as slow:
        expired = rig.commit(4, keys=1, age=OLD)
        late = rig.insert(slow, keys=1, age="11 days")
        later = rig.commit(keys=1, age=OLD)
        rig.wait_until_done()
        rig.stop(relay)
    rig.expire_records()

    report = prune(rig)

    assert report["removed_rows"] == len(expired.numbers)
    assert rig.numbers() == {*late.numbers, *later.numbers}
    rig.deliver()
    assert prune(rig)["removed_rows"] == 2


def test_without_a_free_slot_to_look_through_it_keeps_more(make_rig):
    rig = make_rig(settings={"max_replication_slots": 1}, kind=ShapedRig).reshape("A", "slot")
    expired = rig.commit(2, keys=1, age=OLD)
    rig.deliver()
    rig.expire_records()
    unsent = rig.commit(2, keys=1, age=OLD)
    done = rig.command("prune", "--older-than", "7d", "--yes")
    assert "cannot look into the slot" in done.stderr
    assert rig.numbers() == set(unsent.numbers), expired


def test_keeps_what_an_unfinished_snapshot_has_not_sent(shaped):
    rig = shaped("A", "slot")
    sent = rig.commit(3, keys=1, age=OLD)
    held = rig.commit(route="no topic", age=OLD)
    behind = rig.commit(3, keys=1, age=OLD)
    assert prune(rig)["removed_rows"] == 0

    relay = rig.launch()
    relay.wait_for_log(f"held at event {held.id}")
    relay.kill()
    rig.wait_for_idle_slot()
    assert prune(rig)["removed_rows"] == len(sent.numbers)
    rig.expire_records()
    assert prune(rig)["removed_rows"] == 0
    assert rig.numbers() == {*held.numbers, *behind.numbers}


@pytest.mark.parametrize("source", ["slot", "polling"])
def test_keeps_a_held_event_those_behind_it_and_then_its_dead_letters_row(shaped, source):
    rig = shaped("C", source)
    relay = rig.start()
    rig.commit(2, keys=1, age=OLD)
    held = rig.commit(route="no topic", age=OLD)
    behind = rig.commit(2, keys=1, age=OLD)
    relay.wait_for_log(f"held at event {held.id}")
    rig.expire_records()

    prune(rig)
    assert rig.numbers() == {*held.numbers, *behind.numbers}

    assert rig.command("skip", "--id", held.id).returncode == 0
    rig.wait_until_done()
    assert nonzero(prune(rig)["kept"]) == {"dead_lettered": 1}
    assert rig.numbers() == set(held.numbers)


def test_keeps_rows_that_the_slot_passed_without_sending_them(shaped):
    rig = shaped("A", "slot")
    rig.config["snapshot.mode"] = "no_data"
    before_the_slot = rig.commit(2, age=OLD)
    rig.deliver()
    rig.commit(2, age=OLD)
    rig.deliver()
    in_the_gap = rig.commit(2, age=OLD)
    rig.drop_slot()
    rig.recover("--accept-gap")
    rig.deliver()

    assert nonzero(prune(rig)["kept"]) == {"missing": 4}
    assert rig.numbers() == {*before_the_slot.numbers, *in_the_gap.numbers}


@pytest.mark.parametrize("choice", ["no_data", "accept-gap"])
def test_retention_is_no_excuse_for_rows_passed_over_until_a_snapshot_sends_them(shaped, choice):
    rig = shaped("A", "slot")
    if choice == "no_data":
        rig.config["snapshot.mode"] = "no_data"
        unsent = rig.commit(2, keys=1, age=OLD)
    else:
        rig.deliver()
        unsent = rig.commit(2, keys=1, age=OLD)
        rig.drop_slot()
        rig.recover("--accept-gap")
    rig.deliver()
    rig.commit(keys=1)
    rig.deliver()
    rig.expire_records()

    report = prune(rig)
    assert (report["removed_rows"], nonzero(report["kept"])) == (0, {"expired": 2})
    assert "passed over rows" in report["notes"][0]

    rig.recover("--snapshot")
    rig.deliver()
    rig.expire_records()
    assert prune(rig)["removed_rows"] == len(unsent.numbers)


def test_keeps_a_passed_over_row_whose_local_time_is_ahead_of_utc(shaped):
    rig = shaped("A", "slot")
    rig.config["snapshot.mode"] = "no_data"
    rig.database.execute("ALTER TABLE outbox ALTER created_at TYPE timestamp")
    unsent = rig.commit(keys=1)
    rig.database.execute("UPDATE outbox SET created_at = now() AT TIME ZONE INTERVAL '30 minutes'")
    rig.deliver()
    rig.commit(keys=1)
    rig.deliver()
    (sent,) = rig.kafka.read(rig.topic)
    rig.expire_records()
    rig.produce(sent, timestamp=sent.timestamp_ms + 45 * 60_000)

    report = rig.report("prune", "--older-than", "2999-01-01", "--yes")

    assert nonzero(report["kept"]) == {"expired": 1}
    assert rig.numbers() == set(unsent.numbers)


def test_in_a_gap_retention_is_no_excuse(shaped):
    rig = shaped("A", "slot")
    rig.commit(keys=1)
    rig.deliver()
    rig.expire_records()
    rig.commit(2, keys=1, age=OLD)
    rig.drop_slot()
    report = prune(rig)
    assert report["removed_rows"] == 0
    assert "there is a gap" in report["notes"][0]


@pytest.mark.parametrize("source", ["slot", "polling"])
def test_drops_whole_partitions_but_none_with_an_unsent_row(shaped, source):
    rig = shaped("A", source)
    rig.run_scripts("outbox_partitioned.sql", "polling.sql")
    rig.database.execute(
        "SELECT create_outbox_partitions(3, (now() AT TIME ZONE 'UTC')::date - 12)"
    )
    roles.give_tables(rig.database, rig.role)  # Only a partition's owner can drop it.
    old = "SELECT relname FROM pg_class WHERE relispartition AND relkind = 'r' ORDER BY 1 LIMIT 3"
    empty, whole, mixed = [f"public.{name}" for (name,) in rig.database.rows(old)]
    rig.commit(2, age="30 days")
    rig.commit(5, age="11 days")
    rig.commit(5, age="10 days")
    young = rig.commit(2)
    rig.deliver()
    unsent = rig.commit(age="10 days")

    shown = rig.report("prune", "--older-than", "7d")
    report = prune(rig)

    assert shown | {"dry_run": False, "before": report["before"]} == report
    assert (report["dropped_partitions"], report["removed_rows"]) == ([empty, whole], 12)
    assert rig.numbers() == {*young.numbers, *unsent.numbers}
    rig.start()
    rig.wait_until_done()
    assert prune(rig)["dropped_partitions"] == [mixed]
    rig.commit(3)
    assert len(rig.kafka.wait_for_records(rig.topic, 18)) == 18


def prune_while(rig, lock, statement):
    """Runs `statement` after prune has chosen its rows, and before it can remove any."""
    waiting = "SELECT FROM pg_locks WHERE NOT granted AND relation::regclass::text ~ '^outbox'"
    with ThreadPoolExecutor() as pool, rig.database.connect(autocommit=False) as admin:
        admin.execute(lock)
        pruning = pool.submit(prune, rig)
        wait_until(lambda: rig.database.rows(waiting), "prune to wait")
        admin.execute(statement)
        admin.commit()
        return pruning.result()


def test_a_rewrite_does_not_put_a_young_row_in_the_place_of_an_old_one(shaped):
    rig = shaped("A", "slot")
    with rig.database.connect(autocommit=False) as connection:
        rig.insert(connection, 10, age=OLD)
        young = rig.insert(connection, 10)
    rig.deliver()
    rig.database.execute("CREATE INDEX backwards ON outbox (id DESC)")

    report = prune_while(rig, "LOCK outbox IN SHARE MODE", "CLUSTER outbox USING backwards")

    assert (report["removed_rows"], len(rig.numbers())) == (0, 20)
    assert "the next run judges them again" in report["notes"][0]
    assert prune(rig)["removed_rows"] == 10
    assert rig.numbers() == set(young.numbers)


def test_a_partition_that_was_detached_meanwhile_is_not_dropped(shaped):
    rig = shaped("A", "polling")
    rig.run_scripts("outbox_partitioned.sql", "polling.sql")
    sql = "SELECT create_outbox_partitions(1, (now() AT TIME ZONE 'UTC')::date - 10)"
    rig.database.execute(sql)
    (archive,) = rig.row(rig.commit(age=OLD), "tableoid::regclass::text")
    rig.deliver()
    rig.config |= rig.owner_login

    lock, detach = (
        f"LOCK {archive} IN EXCLUSIVE MODE",
        f"ALTER TABLE outbox DETACH PARTITION {archive}",
    )
    report = prune_while(rig, lock, detach)

    assert f"public.{archive}" not in report["dropped_partitions"]
    assert rig.database.value(f"SELECT count(*) FROM {archive}") == 1


def test_touches_no_other_table_and_wants_a_unit(shaped):
    rig = shaped("A", "slot")
    rig.database.execute(
        """CREATE TABLE orders (id int PRIMARY KEY, created_at timestamptz);
        INSERT INTO orders VALUES (1, '2001-01-01')"""
    )
    rig.publish("TABLE outbox, orders")
    rig.config |= {
        "table.include.list": "public.outbox,public.orders",
        "transforms.outbox.predicate": "is_outbox",
        "predicates": "is_outbox",
        "predicates.is_outbox.type": "TopicNameMatches",
        "predicates.is_outbox.pattern": ".*outbox",
    }
    rig.commit(age=OLD)
    rig.deliver()
    assert rig.command("prune", "--older-than", "7", "--yes").returncode == 2
    assert prune(rig)["removed_rows"] == 1
    assert rig.database.value("SELECT count(*) FROM orders") == 1

    rig.database.execute("ALTER TABLE outbox RENAME created_at TO occurred_at")
    done = rig.command("prune", "--older-than", "7d")
    assert (done.returncode, "set walpost.time.column" in done.stderr) == (2, True)
    assert prune(rig, "--set", "walpost.time.column=occurred_at")["removed_rows"] == 0
