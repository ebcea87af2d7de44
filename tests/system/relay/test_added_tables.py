"""Tables that come to be captured after the first start."""

import pytest

from tests.system.relay import plain, tables
from tests.system.relay.rig import EXACTLY_ONCE


def test_new_tables_do_not_stall_a_backlog(rig, full):
    rows = 1_000_000 if full else 20_000
    tables.create(rig, 0)
    plain.capture(rig, "t.*", "TABLE t")
    rig.own_tables()
    rig.stop(rig.start())
    rig.database.execute(f"INSERT INTO t SELECT generate_series(1, {rows})")
    relay = rig.start()
    added = 0
    while added < 3 or rig.confirmed_lsn < rig.database.current_lsn() - 1_000_000:
        added += 1
        tables.create(rig, 5, table=f"t{added}")
        rig.database.execute(f"ALTER TABLE t{added} OWNER TO {rig.role}")
        relay.wait_for_log(f'"t{added}"')
    relay.wait_until(lambda: tables.count(rig, f"t{added}") == 5, "the last table's rows", 300)

    assert relay.log.count("streaming from") == 1
    assert tables.count(rig) == rows
    for n in range(1, added + 1):
        assert plain.ids(rig, f"t{n}") == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("running", [True, False], ids=["running", "behind"])
def test_an_outbox_that_is_published_late_sends_each_event_once_and_in_order(rig, running):
    rig.config |= EXACTLY_ONCE | {"table.include.list": "public.outbox.*"}
    rig.database.execute("ALTER TABLE outbox RENAME TO outbox_first")
    relay = rig.start()
    if not running:
        rig.stop(relay)
    rig.database.execute(
        "CREATE TABLE outbox (LIKE outbox_first INCLUDING ALL);"
        f"GRANT SELECT ON outbox TO {rig.role}"
    )
    with rig.load():
        rig.wait_for_more_commits()
        rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE outbox")
        rig.wait_for_more_commits()
        relay = relay if running else rig.launch()
        relay.wait_for_log("snapshot finished", count=2 if running else 1)

    rig.assert_nothing_lost(once=True)


def test_a_table_that_is_added_to_the_config_is_named_with_the_cure(rig):
    tables.capture(rig, 2)
    rig.stop(rig.start())
    tables.create(rig, 3, table="more")
    tables.create(rig, 0, table="empty")
    rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE more, empty")
    plain.include(rig, "t,more,empty")
    cure = " 'public.more' --yes`"

    assert cure in rig.command("check").stdout
    assert cure in rig.start().log
    assert cure in rig.command("check").stdout
    assert rig.command("backfill", "public.more", "--yes").returncode == 0
    assert plain.ids(rig, "more") == [1, 2, 3]
    assert "backfill" not in rig.command("check").stdout


def test_recover_sends_only_the_tables_that_it_is_told_to(rig):
    tables.create(rig, 2, table="a")
    tables.create(rig, 2, table="b")
    plain.capture(rig, "a,b")
    rig.stop(rig.start())
    only = ("--set", "snapshot.include.collection.list=public.b")

    assert "every row that is in public.b again" in rig.command("recover", *only).stdout
    none = rig.command("recover", "--snapshot", "--set", "snapshot.include.collection.list=no.such")
    assert (none.returncode, "matches no captured table" in none.stderr) == (2, True)
    assert "a snapshot of public.b" in rig.command("recover", "--snapshot", *only).stdout
    rig.start().wait_for_log("snapshot finished")
    assert (plain.ids(rig, "a"), plain.ids(rig, "b")) == ([1, 2], [1, 1, 2, 2])


@pytest.mark.full
def test_a_writer_older_than_the_membership_is_a_doubt_that_costs_no_row(rig):
    plain.capture(rig, "t,outbox", "TABLE outbox")
    rig.stop(rig.start())
    tables.create(rig, 1)
    with rig.database.connect(autocommit=False) as older:
        older.execute("SELECT pg_current_xact_id()")
        rig.database.execute("ALTER PUBLICATION dbz_publication ADD TABLE t")
        older.execute("INSERT INTO t VALUES (2)")

    assert "If it was added only once" in rig.refusal()
    rig.recover("--accept-gap")
    rig.start().wait_for_log("snapshot finished")
    assert set(plain.ids(rig, "t")) == {1, 2}
