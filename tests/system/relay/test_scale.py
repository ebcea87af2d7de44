"""Costs that must not grow with the tables, the connectors or the rows. Nothing here is timed."""

import json
import resource
from pathlib import Path

import pytest

from tests.system.relay import plain
from tests.system.relay.rig import holds_for
from walpost_lab import outbox, wait_until

TABLES = 300
ROW_BYTES = 30_000_000
MIB = 1 << 20


def create_tables(rig, count: int) -> None:
    rig.database.execute(";".join(f"CREATE TABLE t{n} (id int PRIMARY KEY)" for n in range(count)))


def status_bytes(relay, field: str) -> int:
    with Path(f"/proc/{relay.pid}/status").open() as status:
        return 1024 * next(int(line.split()[1]) for line in status if line.startswith(field))


def test_a_new_table_is_learnt_without_the_others_and_one_that_leaves_is_a_gap(versioned_rig):
    rig = versioned_rig
    create_tables(rig, TABLES)
    published = "TABLE " + ",".join(f"t{n}" for n in range(TABLES))
    plain.capture(rig, r"t\d+", published, snapshot_mode="no_data")
    proxy = rig.proxy_database()
    relay = rig.start()
    rig.write_noise()
    rig.wait_for_acknowledgement()

    def cost_of_new_table(name: str) -> int:
        before = proxy.carried_bytes
        rig.database.execute(
            f"""CREATE TABLE {name} (id int PRIMARY KEY);
            ALTER PUBLICATION dbz_publication ADD TABLE {name}; INSERT INTO {name} VALUES (1)"""
        )
        rig.wait_for_acknowledgement()
        return proxy.carried_bytes - before

    # A listing of all tables alone is some 150 bytes for each, and one is due every minute.
    assert min(cost_of_new_table(f"t{n}") for n in (1000, 1001, 1002)) < 150 * TABLES + 30_000
    assert plain.ids(rig, "t1002") == [1]
    assert relay.log.count("streaming from") == 1

    rig.database.execute(
        """ALTER PUBLICATION dbz_publication DROP TABLE t7; INSERT INTO t7 VALUES (1);
        ALTER PUBLICATION dbz_publication ADD TABLE t7"""
    )
    assert "public.t7 left the publication" in rig.refusal(relay)


def test_tables_whose_plans_were_dropped_are_sent_as_before(rig):
    create_tables(rig, TABLES)
    merge = {
        "transforms": "merge",
        "transforms_merge_type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms_merge_regex": ".*",
        "transforms_merge_replacement": rig.topic,
    }
    plain.capture(rig, r"t\d+", "ALL TABLES", snapshot_mode="no_data", **merge)
    del rig.config["heartbeat.interval.ms"]
    rig.start()
    rows = [(f"t{n}", turn) for turn in range(3) for n in range(TABLES)]
    rig.database.execute(";".join(f"INSERT INTO {table} VALUES ({n})" for table, n in rows))
    events = [record.json() for record in rig.kafka.wait_for_records(rig.topic, len(rows))]
    assert sorted((e["source"]["table"], e["after"]["id"]) for e in events) == sorted(rows)


def test_idle_tables_are_polled_together(rig):
    tables = [f"outbox{n}" for n in range(60)]
    rig.database.execute(";".join(outbox.POLLED_TABLE.replace("outbox_event", t) for t in tables))
    rig.database.execute(f"GRANT UPDATE ON {','.join(tables)} TO {rig.role}")
    rig.config |= {"walpost.source": "polling", "table.include.list": r"public\.outbox\d+"}
    relay = rig.launch()
    relay.wait_for_log("polling public.")
    insert = "INSERT INTO {} VALUES (gen_random_uuid(), %s, 'key', 'Created', '{{}}')"
    running = """SELECT query FROM pg_stat_activity
        WHERE usename = %s AND query LIKE '%%outbox%%'"""

    def looks_at_no_table_alone() -> bool:
        return not any("DECLARE" in query for (query,) in rig.database.rows(running, [rig.role]))

    holds_for(1, looks_at_no_table_alone)
    for table in (tables[0], tables[-1]):
        rig.database.execute(insert.format(table), [rig.name])
    rig.kafka.wait_for_records(rig.topic, 2)

    # Only a look at the catalog tells that an empty table has taken the name.
    rig.database.execute(
        f"""ALTER TABLE outbox9 RENAME TO former;
        {outbox.POLLED_TABLE.replace("outbox_event", "outbox9")};
        GRANT UPDATE ON outbox9 TO {rig.role}"""
    )
    rig.database.execute(insert.format("former"), [rig.name])
    rig.kafka.wait_for_records(rig.topic, 3)


def test_connectors_share_a_slot_watcher_only_with_the_same_login(rig, start_relay, tmp_path):
    logins = [{}, {}, {}, rig.owner_login]
    for n, login in enumerate(logins):
        own = dict.fromkeys(("name", "slot.name"), f"{rig.name}_{n}")
        (tmp_path / f"{n}.json").write_text(json.dumps(rig.config | own | login))
    relay = start_relay(None, rig.bootstrap, arguments=sorted(tmp_path.glob("*.json")))
    relay.wait_for_log("streaming from", len(logins))

    def watched() -> set[tuple[str, str]]:
        series = relay.metrics().series("walpost_slot_lag_bytes")
        return {(labels["connector"], labels["slot"]) for labels, _ in series}

    wanted = {(f"{rig.name}_{n}",) * 2 for n in range(len(logins))}
    wait_until(lambda: watched() == wanted, "each connector to show its own slot")
    sessions = """SELECT usename::text, count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'walpost'
        AND backend_type = 'client backend' GROUP BY 1"""
    wanted_sessions = {rig.role: 3 + 1, rig.database.user: 1 + 1}
    wait_until(lambda: dict(rig.database.rows(sessions)) == wanted_sessions, "one watcher a login")


@pytest.mark.parametrize("fate", ["sent", "dead-lettered"])
def test_a_huge_row_is_held_three_times_and_given_back(rig, fate):
    limit = str(2 * ROW_BYTES)
    rig.kafka.create_topic(rig.topic, config={"max.message.bytes": limit})
    rig.config |= (
        {"producer.override.max.request.size": limit}
        if fate == "sent"
        else {"errors.tolerance": "all"}
    )
    relay = rig.start()
    rig.commit()
    rig.wait_for_acknowledgement()
    before = status_bytes(relay, "VmRSS")
    huge = rig.commit(padding=ROW_BYTES)
    if fate != "sent":
        rig.write_off(huge)
    wait_until(lambda: rig.confirmed_lsn >= huge.lsn, "the row to pass", 180)
    assert relay.peak_rss_bytes < before + 3 * ROW_BYTES + 20 * MIB
    relay.wait_until(lambda: status_bytes(relay, "VmRSS") < before + 20 * MIB, "less memory")
    rig.commit()
    rig.assert_nothing_lost(once=True)


# Each limit has room for one copy of the row more, so another allocation fails.
@pytest.mark.parametrize("room_mib", [16, pytest.param(80, marks=pytest.mark.full), 144])
def test_running_out_of_memory_says_so(rig, room_mib):
    relay = rig.start()
    rig.commit()
    rig.wait_for_acknowledgement()
    limit = status_bytes(relay, "VmData") + room_mib * MIB
    resource.prlimit(relay.pid, resource.RLIMIT_DATA, (limit, limit))
    huge = rig.commit(padding=2 * ROW_BYTES)
    assert relay.wait(180) == 1
    assert "out of memory. Nothing is lost" in relay.log
    assert rig.confirmed_lsn < huge.lsn
