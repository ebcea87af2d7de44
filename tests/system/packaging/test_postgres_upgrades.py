"""The steps of docs/operating/upgrading.md, on real servers of two versions."""

import shutil

import pytest

from tests.system.relay import plain
from tests.system.relay.rig import EXACTLY_ONCE
from walpost_lab import Postgres, outbox, roles, wait_until
from walpost_lab.process import LabError

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not shutil.which("micromamba"), reason="other versions need micromamba"),
]


def drain(rig):
    """Steps 1 to 3: the writers have stopped, the slot passes their WAL, and the relay stops."""
    relay = rig.start()
    with rig.load(deleting=True):
        rig.wait_for_more_commits()
    rig.wait_for_acknowledgement()
    rig.stop(relay)


def pg_upgrade(rig, stack, version):
    upgraded = stack.enter_context(Postgres(version))
    upgraded.upgrade_from(rig.postgres)
    rig.postgres = upgraded


def assert_goes_on(rig, *, once=True):
    """Twice, since only a second start reads what the first stored about the new server."""
    for _ in range(2):
        rig.commit(5, then="DELETE FROM outbox")
        relay = rig.start()
        rig.commit(5)
        rig.assert_nothing_lost(once=once)
        rig.stop(relay)
    assert rig.command("check").returncode == 0


@pytest.mark.parametrize(
    ("old", "new", "delivery"), [(14, 15, {}), (15, 18, EXACTLY_ONCE), (16, 17, {})]
)
def test_before_17_a_new_slot_is_made_ahead_of_the_writers(make_rig, stack, old, new, delivery):
    rig = make_rig(old)
    rig.config |= delivery
    drain(rig)
    pg_upgrade(rig, stack, new)
    assert not rig.slot
    assert "system id" in rig.refusal()
    assert not rig.slot
    rig.recover("--accept-gap")
    assert_goes_on(rig)


def test_before_17_writers_that_came_early_take_a_snapshot(make_rig, stack):
    rig = make_rig(16)
    drain(rig)
    pg_upgrade(rig, stack, 18)
    rig.commit(5)
    assert "system id" in rig.refusal()
    rig.recover("--snapshot")
    rig.stop(rig.start())
    assert_goes_on(rig, once=False)


@pytest.mark.parametrize(
    ("published", "delivery"), [("TABLE outbox", {}), ("ALL TABLES", EXACTLY_ONCE)]
)
def test_from_17_the_slot_comes_along_with_what_is_written_next(
    make_rig, stack, published, delivery
):
    rig = make_rig(17)
    rig.publish(published)
    rig.config |= delivery
    drain(rig)
    pg_upgrade(rig, stack, 18)
    rig.commit(5, then="DELETE FROM outbox")
    assert "system id" in rig.refusal()
    rig.recover("--accept-gap")
    assert_goes_on(rig)


def test_from_17_pg_upgrade_refuses_a_slot_that_is_not_drained(make_rig, stack):
    rig = make_rig(17)
    drain(rig)
    rig.commit(5)
    with pytest.raises(LabError, match="replication slots"):
        pg_upgrade(rig, stack, 18)
    rig.postgres.start()
    drain(rig)
    pg_upgrade(rig, stack, 18)
    rig.recover("--accept-gap")
    assert_goes_on(rig)


@pytest.mark.parametrize("old", [16, 17])
def test_a_plain_table_keeps_its_key_its_types_and_its_mask(make_rig, stack, old):
    rig = make_rig(old)
    rig.database.execute(f"""
        CREATE TYPE state AS ENUM ('new', 'paid'); CREATE DOMAIN cents AS int;
        CREATE TABLE orders (gone int, id int PRIMARY KEY, state state, total cents, card text);
        ALTER TABLE orders DROP gone; GRANT SELECT ON orders TO {rig.role}""")
    plain.capture(rig, "orders", column_mask_with_3_chars="public.orders.card")
    relay = rig.start()
    rig.database.execute("INSERT INTO orders VALUES (1, 'new', 250, '4111')")
    rig.wait_for_acknowledgement()
    rig.stop(relay)
    pg_upgrade(rig, stack, 18)
    rig.recover("--accept-gap")
    rig.database.execute("UPDATE orders SET state = 'paid'")
    rig.start()
    before, after = rig.kafka.wait_for_records(f"{rig.name}.public.orders", 2)
    assert before.key == after.key == b'{"id":1}'
    assert after.json()["op"] == "u"
    assert after.json()["after"] == {"id": 1, "state": "paid", "total": 250, "card": "***"}


def test_a_poller_needs_no_step(make_rig, stack):
    rig = make_rig(16)
    rig.database.execute("ALTER TABLE outbox ADD n serial, ADD published_at timestamptz")
    rig.allow_polling("outbox")
    rig.config["walpost.source"] = "polling"
    rig.commit(5)
    relay = rig.launch()
    rig.assert_nothing_lost()
    assert relay.stop() == 0
    rig.commit(5)
    pg_upgrade(rig, stack, 18)
    rig.commit(5)
    rig.launch()
    rig.assert_nothing_lost(once=True)


@pytest.mark.parametrize("published", ["TABLE outbox", "ALL TABLES"])
def test_a_move_by_logical_replication_where_the_outboxs_oid_is_another_tables(
    make_rig, stack, published
):
    rig = make_rig(14)
    rig.publish(published)
    old, new = rig.database, stack.enter_context(Postgres(18)).create_database(rig.name)
    new.execute(f"""{outbox.DEBEZIUM_TABLE}; ALTER TABLE outbox RENAME TO drafts;
        {outbox.DEBEZIUM_TABLE}; {outbox.NOISE_TABLE}""")
    assert old.value("SELECT 'outbox'::regclass::oid") == new.value(
        "SELECT 'drafts'::regclass::oid"
    )
    old.execute("CREATE PUBLICATION move FOR TABLE outbox")
    new.execute(f"CREATE SUBSCRIPTION move CONNECTION '{old.dsn}' PUBLICATION move")
    drain(rig)
    rows = "SELECT count(*) FROM outbox"
    wait_until(lambda: new.value(rows) == old.value(rows), "the subscriber to catch up")
    new.execute("DROP SUBSCRIPTION move")

    rig.database = new
    assert roles.relay(new).user == rig.role
    rig.publish(published)
    rig.config["database.port"] = str(new.port)
    assert "system id" in rig.refusal()
    rig.recover("--accept-gap")
    new.execute("INSERT INTO drafts TABLE outbox")  # Sent as the outbox's, these would be repeats.
    assert_goes_on(rig)
