"""What many tables cost: streamed, created and dropped, and polled."""

import statistics
import time
from collections.abc import Callable

from walpost_bench.contenders import cpu_seconds
from walpost_bench.drain import peak_memory
from walpost_bench.flat_rig import WINDOW_SECONDS, create_tables, outbox_config, own_database
from walpost_bench.results import (
    BUSY,
    DDL_BYTES,
    DDL_CPU,
    FIRST_EVENT,
    POSITION_BYTES,
    RESTARTS,
    TRANSACTIONS,
    Sample,
)
from walpost_bench.rig import Rig
from walpost_lab import Database, LabError, Proxy, Relay, outbox
from walpost_lab.reader import Reader

_TABLE = "CREATE TABLE t{n} (id bigint PRIMARY KEY, name text, amount numeric(12, 2), note text)"
_ROWS_PER_SECOND = 20
_DDL_ROUNDS = 5
_PATIENCE_SECONDS = 900


def _await_records(relay: Relay, reader: Reader, count: int) -> None:
    left = count

    def arrived() -> bool:
        nonlocal left
        while left > 0 and (records := reader.poll()):
            left -= len(records)
        return left <= 0

    relay.wait_until(arrived, f"{count} records", _PATIENCE_SECONDS)
    if left < 0:
        raise LabError(f"{reader.topic} has {-left} records too many")


def _await_acknowledgement(relay: Relay, database: Database) -> None:
    lsn = database.current_lsn()
    relay.wait_until(lambda: database.confirmed_lsn(database.name) >= lsn, "the slot to move", 120)


def _change_events_config(database: Database, proxy: Proxy) -> dict[str, str]:
    config = {k: v for k, v in outbox_config(database).items() if not k.startswith("transforms")}
    return config | {
        "database.port": str(proxy.port),
        "table.include.list": r"public\.t\d+",
        "snapshot.mode": "initial",
        "snapshot.include.collection.list": r"public\.t\d{6}",
        "transforms": "merge",
        "transforms.merge.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.merge.regex": r"(.*)\.public\..*",
        "transforms.merge.replacement": "$1.all",
    }


def _light_traffic(
    rig: Rig, relay: Relay, database: Database, events: Reader, tables: int
) -> Sample:
    name, rows = database.name, _ROWS_PER_SECOND * WINDOW_SECONDS
    with rig.kafka.reader(f"__walpost-position.{name}.{name}") as positions:
        list(positions.to_end())
        started, before = time.monotonic(), cpu_seconds(relay)
        with database.connect() as connection:
            for n in range(rows):
                connection.execute(f"INSERT INTO t{n * 37 % tables} VALUES ({n + 1})".encode())
                time.sleep(1 / _ROWS_PER_SECOND)
        busy, seconds = cpu_seconds(relay) - before, time.monotonic() - started
        stored = sum(len(r.key or b"") + len(r.value or b"") for r in positions.to_end())
    _await_records(relay, events, rows)
    return {POSITION_BYTES: stored / seconds, BUSY: 100 * busy / seconds}


def _tables_come_and_go(relay: Relay, database: Database, events: Reader, proxy: Proxy) -> Sample:
    def cost(sql: str, done: Callable[[], None]) -> tuple[float, float]:
        carried, busy = proxy.carried_bytes, cpu_seconds(relay)
        database.execute(sql)
        done()
        return proxy.carried_bytes - carried, 1000 * (cpu_seconds(relay) - busy)

    starts, rounds = relay.log.count("streaming from"), []
    for n in range(100_000, 100_000 + _DDL_ROUNDS):
        create = f"{_TABLE.format(n=n)}; INSERT INTO t{n} VALUES (0)"
        created = cost(create, lambda: _await_records(relay, events, 1))
        dropped = cost(f"DROP TABLE t{n}", lambda: _await_acknowledgement(relay, database))
        rounds.append([sum(pair) for pair in zip(created, dropped, strict=True)])
    return {
        DDL_BYTES: statistics.median(carried for carried, _ in rounds),
        DDL_CPU: statistics.median(busy for _, busy in rounds),
        RESTARTS: relay.log.count("streaming from") - starts,
    }


def captured_tables(rig: Rig, tables: int) -> Sample:
    """Each table gets a row first, so that the relay has compiled a plan for all of them."""
    with own_database(rig) as database, Proxy(database.port) as proxy:
        create_tables(database, _TABLE, tables)
        rig.kafka.create_topic(topic := f"{database.name}.all", 1)
        config = _change_events_config(database, proxy)
        with Relay(config, rig.kafka.bootstrap) as relay, rig.kafka.reader(topic) as events:
            relay.wait_for_log("streaming from", timeout=_PATIENCE_SECONDS)
            create_tables(database, "INSERT INTO t{n} VALUES (0, 'name', 1.5, 'note')", tables)
            _await_records(relay, events, tables)
            _await_acknowledgement(relay, database)
            sample = _light_traffic(rig, relay, database, events, tables)
            return sample | _tables_come_and_go(relay, database, events, proxy) | peak_memory(relay)


def _transactions(database: Database) -> int:
    """Of the relay's session so far: the second half of a virtual transaction id counts them."""
    sql = """SELECT split_part(virtualtransaction, '/', 2)::bigint FROM pg_locks
        JOIN pg_stat_activity USING (pid) WHERE application_name = 'walpost'
        AND datname = current_database() AND locktype = 'virtualxid'"""
    with database.connect() as connection:
        for _ in range(100_000):
            if row := connection.execute(sql).fetchone():
                return int(row[0])
    raise LabError("the relay does not poll")


def idle_polling(rig: Rig, tables: int) -> Sample:
    """Afterwards a row is written to the last table, and timed to a consumer."""
    with own_database(rig) as database:
        create_tables(database, outbox.POLLED_TABLE.replace("outbox_event", "outbox{n}"), tables)
        rig.kafka.create_topic(topic := f"{database.name}.events", 1)
        config = outbox_config(database) | {
            "table.include.list": r"public\.outbox\d+",
            "walpost.source": "polling",
        }
        with Relay(config, rig.kafka.bootstrap) as relay, rig.kafka.reader(topic) as events:
            relay.wait_for_log("polling public.", timeout=_PATIENCE_SECONDS)
            list(events.to_end())
            before, started, busy = _transactions(database), time.monotonic(), cpu_seconds(relay)
            time.sleep(WINDOW_SECONDS)
            count, written = _transactions(database) - before, time.monotonic()
            busy = cpu_seconds(relay) - busy
            database.execute(
                f"INSERT INTO outbox{tables - 1} VALUES (gen_random_uuid(), %s, 'k', 't', '{{}}')",
                [database.name],
            )
            _await_records(relay, events, 1)
            return {
                TRANSACTIONS: count / (written - started),
                BUSY: 100 * busy / (written - started),
                FIRST_EVENT: 1000 * (time.monotonic() - written),
            }
