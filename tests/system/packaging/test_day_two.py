"""The steps of docs/operating/day-two.md for tables, one after another on one connector."""

import re
from pathlib import Path

import pytest

from tests.system.relay import plain

pytestmark = pytest.mark.full

PAGE = (Path(__file__).parents[3] / "docs/operating/day-two.md").read_text()


def test_a_table_is_added_renamed_and_swapped_without_a_stop(rig):
    add, swap = (s.replace("walpost", rig.role) for s in re.findall("```sql(.*?)```", PAGE, re.S))
    execute = rig.database.execute
    execute(f"""CREATE TABLE orders (id int PRIMARY KEY); GRANT SELECT ON orders TO {rig.role};
        CREATE TABLE refunds (id int PRIMARY KEY); INSERT INTO refunds VALUES (1)""")
    plain.capture(rig, "orders")
    relay = rig.start()

    def apply(tables):
        plain.include(rig, tables)
        assert rig.command("check").returncode == 0
        rig.stop(relay)
        return rig.start()

    execute(add)
    relay = apply("orders,refunds")
    execute("INSERT INTO refunds VALUES (2)")
    assert plain.ids(rig, "refunds") == [2]
    assert rig.command("backfill", "public.refunds", "--yes").returncode == 0
    assert set(plain.ids(rig, "refunds")) == {1, 2}

    relay = apply("orders,refunds,credits")
    execute("ALTER TABLE refunds RENAME TO credits; INSERT INTO credits VALUES (3)")
    assert plain.ids(rig, "credits") == [3]
    relay = apply("orders,credits")

    execute("INSERT INTO orders VALUES (4); CREATE TABLE orders_new (LIKE orders INCLUDING ALL)")
    publish, exchange = swap.split("BEGIN;")
    execute(publish)
    execute("INSERT INTO orders_new TABLE orders")
    execute(exchange.replace("COMMIT;", ""))
    execute("INSERT INTO orders VALUES (5); INSERT INTO credits VALUES (6)")
    assert plain.ids(rig, "orders") == [4, 5]
    assert plain.ids(rig, "credits") == [3, 6]
    assert relay.http("GET", "/readyz").status == 200
