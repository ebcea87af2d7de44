"""One application, its outbox and its connector, with a record of what was committed."""

import contextlib
import threading
import time
from dataclasses import dataclass

import psycopg

from tests.system.relay.audit import Audit, event_id, event_number
from walpost_lab import Proxy, Relay, acls, outbox, roles, run_walpost, wait_until

EXACTLY_ONCE = {"exactly.once.support": "required"}
MEMORY_BOUND_BYTES = 64 << 20
STOPPED_TO_PROTECT_DATA = 3
_RECONCILING_COMMANDS = ("verify", "replay", "prune")

_INSERT = """
WITH events AS (
  INSERT INTO outbox (id, aggregatetype, aggregateid, type, payload)
  SELECT lpad(to_hex(n), 32, '0')::uuid, %(route)s, 'key-' || mod(n, %(keys)s), 'Created',
         jsonb_build_object('n', n, 'padding', repeat(%(filler)s, %(padding)s))
  FROM generate_series(%(first)s::int, %(last)s::int) n
  RETURNING 1)
SELECT pg_current_wal_insert_lsn() - '0/0', count(*) FROM events
"""


@dataclass
class Events:
    numbers: range
    # After the events' rows and before their commit: a slot beyond this has passed them.
    lsn: int

    @property
    def id(self) -> str:
        (number,) = self.numbers
        return event_id(number)


class Rig:
    """Events go to `topic`. Only one thread may write them at a time.

    The test itself is a superuser of both servers, and owns the tables and the publication.
    walpost has only the rights that the manual lists, unless the test gives it more.
    """

    def __init__(self, postgres, database, kafka, name, start_relay, stack):
        self.postgres, self.database, self.kafka, self.name = postgres, database, kafka, name
        login = roles.relay(database)
        self.role = login.user
        self.config = outbox.connector_config(login, name)
        self.owner_login = {"database.user": database.user}
        self.publish("TABLE outbox")
        if kafka.authorizing:
            kafka.allow_connector(name)
        self.bootstrap = kafka.bootstrap
        self.log_in_to_kafka = True  # Or else walpost is a super user there too.
        self.topic = f"{name}.events"
        self.position_topic = f"__walpost-position.{name}.{name}"
        self.dead_letter_topic = f"__walpost-dead-letters.{name}.{name}"
        self.committed: set[int] = set()
        self.optional: set[int] = set()
        self._start_relay, self._stack = start_relay, stack
        self._audit = Audit()
        self._reader = stack.enter_context(kafka.reader(self.topic))
        self._next_number = 1

    def publish(self, target: str) -> None:
        """Lets the owner make the publication anew, as for "TABLE a, b" or "ALL TABLES"."""
        self.unpublish()
        self.database.execute(f"CREATE PUBLICATION {roles.PUBLICATION} FOR {target}")

    def unpublish(self) -> None:
        self.database.execute(f"DROP PUBLICATION IF EXISTS {roles.PUBLICATION}")

    def own_tables(self) -> None:
        """Leaves the publication to walpost, which gets the tables that exist now."""
        made_by_owner = "SELECT true FROM pg_publication WHERE pubowner = current_user::regrole"
        if self.database.value(made_by_owner):
            self.unpublish()
        roles.give_tables(self.database, self.role)

    def as_superuser(self) -> None:
        """Leaves the publication to walpost, even one of all tables."""
        self.unpublish()
        self.database.execute(f"ALTER ROLE {self.role} SUPERUSER")

    def allow_polling(self, table: str) -> None:
        roles.allow_polling(self.database, self.role, table)

    def allow(self, resource: str, name: str, *operations: str) -> None:
        """Gives walpost more ACLs, as ("topic", "orders", "Write")."""
        for user in (acls.RELAY, acls.RECONCILER):
            self.kafka.allow(user, resource, name, *operations)

    def connector(self, command: str = "run") -> tuple[dict, str | None]:
        """The config and the brokers, with the logins that the manual recommends for `command`."""
        config = dict(self.config)
        if command == "prune" and config.get("database.user") == self.role:
            config["database.user"] = roles.pruner(self.database, self.role).user
        limited = self.log_in_to_kafka and self.kafka.authorizing
        if not limited or self.bootstrap != self.kafka.bootstrap:
            return config, self.bootstrap
        user = acls.RECONCILER if command in _RECONCILING_COMMANDS else acls.RELAY
        return acls.login(user) | config, self.kafka.address("LOGIN")

    def launch(self, **options) -> Relay:
        return self._start_relay(*self.connector(), **options)

    def start(self, **options) -> Relay:
        """Launches a relay, and waits until it streams."""
        relay = self.launch(**options)
        relay.wait_for_log("streaming from", timeout=300)
        return relay

    def command(self, command, *arguments):
        done = run_walpost(command, *self.connector(command), arguments=arguments)
        print(f"--- walpost {command} {' '.join(arguments)}\n{done.stdout}{done.stderr}")
        return done

    def stop(self, relay: Relay) -> None:
        assert relay.stop() == 0
        self.wait_for_idle_slot()

    def refusal(self, relay: Relay | None = None, timeout: float = 60) -> str:
        """The last words of a relay, or of a new one, that has to stop to protect data."""
        if relay:
            exit_code = relay.wait(timeout)
        else:
            relay = self.launch(retries=True)
            relay.wait_for_log("stays up, and goes on after", timeout=timeout)
            assert relay.http("GET", "/readyz").json["connectors"][0]["state"] == "failed"
            exit_code = relay.stop()
        assert exit_code == STOPPED_TO_PROTECT_DATA
        self.wait_for_idle_slot()
        return [line for line in relay.log.splitlines() if "stopped to protect data" in line][-1]

    def recover(self, choice: str) -> None:
        assert self.command("recover", choice).returncode == 0

    def proxy_database(self, kind=Proxy) -> Proxy:
        """Sends relays that start from now on through a proxy."""
        proxy = self._stack.enter_context(kind(self.database.port))
        self.config["database.port"] = str(proxy.port)
        return proxy

    def take_numbers(self, count: int) -> range:
        self._next_number += count
        return range(self._next_number - count, self._next_number)

    def insert(self, connection, count=1, *, keys=10, padding=0, filler="x", route=None) -> Events:
        """Writes events on `connection`, without noting them as committed."""
        numbers = self.take_numbers(count)
        values = {"first": numbers[0], "last": numbers[-1], "keys": keys, "padding": padding}
        values |= {"filler": filler, "route": self.name if route is None else route}
        return Events(numbers, int(connection.execute(_INSERT, values).fetchone()[0]))

    def commit(self, count=1, *, then=None, **shape) -> Events:
        """Commits events in one transaction, which ends with the statement `then`."""
        with self.database.connect(autocommit=False) as connection:
            events = self.insert(connection, count, **shape)
            if then:
                connection.execute(then)
        if shape.get("route") is None:
            self.committed.update(events.numbers)
        return events

    def roll_back(self, count=1) -> None:
        with self.database.connect(autocommit=False) as connection:
            self.insert(connection, count)
            connection.rollback()

    def write_off(self, events: Events) -> None:
        """From now on these events must not be on the topic."""
        self.committed.difference_update(events.numbers)

    def write_noise(self, megabytes: int = 1, database=None) -> None:
        (database or self.database).execute(
            "INSERT INTO noise SELECT n, repeat('x', 1000) FROM generate_series(1, %s::int) n",
            [megabytes * 1000],
        )

    @contextlib.contextmanager
    def load(self, *, deleting=False):
        """Keeps committing and rolling back, across outages. May delete every other batch."""
        done = threading.Event()

        def write():
            while not done.wait(0.02):
                first = self._next_number
                try:
                    self.commit(3)
                    if deleting:
                        then = f"DELETE FROM outbox WHERE id >= '{event_id(self._next_number)}'"
                        self.commit(3, then=then)
                    self.roll_back()
                except psycopg.Error:
                    self.optional.update(range(first, self._next_number))

        writer = threading.Thread(target=write)
        writer.start()
        try:
            yield
        finally:
            done.set()
            writer.join()

    def wait_for_more_commits(self, count=30) -> None:
        target = len(self.committed) + count
        wait_until(lambda: len(self.committed) >= target, "the application to commit")

    def wait_for_deliveries(self, count: int, timeout: float = 60) -> None:
        """Waits for this many distinct events in all. The timeout is on a lack of progress."""
        if not self._read_until(lambda: len(self._audit.seen) >= count, timeout):
            raise TimeoutError(f"only {len(self._audit.seen)} of {count} events arrived")

    def delivered(self) -> set[int]:
        self._note(self._reader.to_end())
        return set(self._audit.seen)

    def assert_nothing_lost(self, *, once=False, timeout: float = 60) -> None:
        """Every committed event arrives, no other does, and first deliveries keep key order."""
        wanted, seen = self.committed - self.optional, self._audit.seen
        self._read_until(lambda: len(seen) >= len(wanted) and wanted <= seen, timeout)
        self._note(self._reader.to_end())
        faults = self._audit.faults(self.committed, self.optional)
        assert not faults, faults
        assert not (once and self.duplicates), f"{self.duplicates} duplicates"

    @property
    def duplicates(self) -> int:
        return self._audit.duplicates

    @property
    def slot(self):
        return self.database.slot(self.name)

    @property
    def confirmed_lsn(self) -> int:
        return self.database.confirmed_lsn(self.name)

    def wait_for_acknowledgement(self) -> None:
        """Waits until the slot has passed all the WAL written so far."""
        lsn = self.database.current_lsn()
        wait_until(lambda: self.confirmed_lsn >= lsn, "the slot to be acknowledged")

    def wait_for_idle_slot(self) -> None:
        wait_until(lambda: not (self.slot or {}).get("active"), "the slot to be let go")

    def drop_slot(self) -> None:
        self.database.execute("SELECT pg_drop_replication_slot(%s)", [self.name])

    def create_slot(self, plugin="pgoutput") -> None:
        sql = "SELECT pg_create_logical_replication_slot(%s, %s)"
        self.database.execute(sql, [self.name, plugin])

    def published_tables(self) -> set[str]:
        return {
            table for (table,) in self.database.rows("SELECT tablename FROM pg_publication_tables")
        }

    def _note(self, records) -> None:
        for record in records:
            self._audit.add(record.key, event_number(record))

    def _read_until(self, condition, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        while not condition():
            if records := self._reader.poll():
                self._note(records)
                deadline = time.monotonic() + timeout
            elif time.monotonic() > deadline:
                return False
        return True


def holds_for(seconds: float, condition) -> None:
    """For what must not happen: asserts `condition` again and again for this long."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert condition()
        time.sleep(0.2)
