"""Plain tables under writes, and what their topics say of them."""

import collections
import contextlib
import json
import random
import threading

import psycopg

from tests.system.relay import plain


def create(rig, rows: int, *, table="t", key="PRIMARY KEY", padding=100) -> None:
    """Each update raises a row's `version`."""
    rig.database.execute(
        f"CREATE TABLE {table} (id int {key}, version int NOT NULL DEFAULT 0, padding text);"
        f"INSERT INTO {table} SELECT generate_series(1, {rows}), 0, repeat('x', {padding});"
        f"ANALYZE {table}; GRANT SELECT ON {table} TO {rig.role}"
    )


def capture(rig, rows: int, **shape) -> None:
    create(rig, rows, **shape)
    plain.capture(rig, "t")


@contextlib.contextmanager
def churn(rig, rows: int, *, table="t", writers=2):
    """Updates ranges of rows, and deletes and inserts some, across outages."""
    done = threading.Event()

    def write(seed):
        choose = random.Random(seed)
        while not done.wait(0.05):
            with contextlib.suppress(psycopg.Error), rig.database.connect() as connection:
                while not done.wait(0.005):
                    first = choose.randrange(rows)
                    connection.execute(
                        f"UPDATE {table} SET version = version + 1 "
                        f"WHERE id = ANY (ARRAY(SELECT generate_series({first} % 97, {rows}, "
                        f"{rows // 10 + 1})))"
                    )
                    connection.execute(f"DELETE FROM {table} WHERE id = {first} AND id % 7 = 0")
                    connection.execute(f"INSERT INTO {table} VALUES (nextval('{table}_new'))")

    rig.database.execute(f"CREATE SEQUENCE IF NOT EXISTS {table}_new START {rows + 1}")
    threads = [threading.Thread(target=write, args=[seed]) for seed in range(writers)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


class Topic:
    """The records of one table, read once the slot has passed all that is written."""

    def __init__(self, rig, table="t"):
        rig.wait_for_acknowledgement()
        self._database, self._table = rig.database, table
        records = rig.kafka.read(f"{rig.name}.public.{table}")
        self.events = [json.loads(record.value) for record in records if record.value]
        self.reads = collections.Counter(e["after"]["id"] for e in self.events if e["op"] == "r")

    def marks(self) -> collections.Counter:
        return collections.Counter(e["source"]["snapshot"] for e in self.events if e["op"] == "r")

    def assert_rebuilds(self) -> None:
        rows = {}
        for event in self.events:
            if event["op"] == "d":
                rows.pop(event["before"]["id"], None)
            else:
                rows[event["after"]["id"]] = event["after"]["version"]
        stored = dict(self._database.rows(f"SELECT id, version FROM {self._table}"))
        assert [
            key for key in rows.keys() | stored.keys() if rows.get(key) != stored.get(key)
        ] == []

    def stale_rows(self) -> list[int]:
        """The ids of the rows that were read after a newer change of theirs had been sent.

        Only for a relay that has repeated no change.
        """
        newest, stale = {}, []
        for event in self.events:
            row = event["after"] or {"id": event["before"]["id"], "version": float("inf")}
            if event["op"] == "r" and row["version"] < newest.get(row["id"], 0):
                stale.append(row["id"])
            newest[row["id"]] = row["version"]
        return stale


def count(rig, table="t") -> int:
    return len(rig.kafka.read(f"{rig.name}.public.{table}"))


def stored_rows(rig) -> int:
    """How many rows the stored position counts as sent."""
    positions = [r.json() for r in rig.kafka.read(rig.position_topic) if r.key == b"position"]
    jobs = positions[-1].get("snapshots", {}).get("jobs") if positions else None
    return jobs[0].get("rows", 0) if jobs else 0


# Each key's type and its nth value. The search path has no "=" for the first five.
ODD_KEYS = {
    "pair": "ROW(n, 'x')::pair",
    "a_mood": "(ARRAY['low', 'high'])[n]::mood",
    "other.ltree": "('a.b' || n)::other.ltree",
    "regclass": "(ARRAY['pg_class', 'pg_type'])[n]",
    "closed.citext": "'Key' || n",
    "char(4)": "n",
    "mood[]": "ARRAY[(ARRAY['low', 'high'])[n]]::mood[]",
}


def capture_odd_keys(rig) -> list[str]:
    """A table of two rows for each of ODD_KEYS, with a number `n` and a TOASTed `body`."""
    rig.database.execute("""
        CREATE SCHEMA other; CREATE EXTENSION ltree SCHEMA other;
        GRANT USAGE ON SCHEMA other TO public;
        CREATE SCHEMA closed; CREATE EXTENSION citext SCHEMA closed;
        CREATE TYPE pair AS (a int, b text);
        CREATE TYPE mood AS ENUM ('low', 'high'); CREATE DOMAIN a_mood AS mood""")
    names = [f"k{number}" for number in range(len(ODD_KEYS))]
    for name, (declaration, value) in zip(names, ODD_KEYS.items(), strict=True):
        rig.database.execute(f"""
            CREATE TABLE {name} (id {declaration} PRIMARY KEY, n int, body text);
            ALTER TABLE {name} ALTER body SET STORAGE EXTERNAL;
            INSERT INTO {name} SELECT {value}, n, repeat(n::text, 3000)
              FROM generate_series(1, 2) n""")
    plain.capture(rig, ",".join(names), include_unknown_datatypes="true")
    return names
