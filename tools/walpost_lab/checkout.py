"""tools/checkout: what an outbox is for, shown by killing the programs of the example."""

import argparse
import contextlib
import http.client
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode

from walpost_lab import Database, Kafka, LabError, Postgres, Process, Relay, outbox, wait_until
from walpost_lab.ports import HOST
from walpost_lab.process import scratch_directory
from walpost_lab.relay import walpost_binary

SOURCES = ("slot", "polling")
TRACE = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
_ROOT = Path(__file__).parents[2]
_REPEATS = 8


def _step(text: str) -> None:
    print(f"\n== {text}", flush=True)


def _expect(what: str, found: object, wanted: object) -> None:
    print(f"{what}: {found}", flush=True)
    if found != wanted:
        raise LabError(f"{what} should be {wanted}")


class Story:
    """The service, the relay and two consumers, which live as long as `stack`."""

    def __init__(
        self, stack: contextlib.ExitStack, database: Database, kafka: Kafka, source: str
    ) -> None:
        """`database` is empty. Its name also names the slot and the topic."""
        self._stack, self._database, self._kafka = stack, database, kafka
        self._topic = f"{database.name}.events"
        self._logs = scratch_directory("checkout")
        self._config = outbox.connector_config(database, database.name) | {
            "walpost.source": source,
            "walpost.trace.column": "traceparent",
        }
        self._ready = "streaming from" if source == "slot" else "polling public.outbox"
        polling = ["sql/polling.sql"] if source == "polling" else []
        for script in [
            "sql/outbox.sql",
            *polling,
            "sql/inbox.sql",
            "tools/checkout_example/schema.sql",
        ]:
            database.execute((_ROOT / script).read_text())
        kafka.create_topic(self._topic)
        # In groups of their own, so both get every event, as two can during a rebalance.
        self._consumers = [
            self._start("consumer", self._topic, f"{database.name}-{n}") for n in range(2)
        ]
        self._start_service()
        self._start_relay()

    def tell(self) -> None:
        """Raises LabError if anything turns out otherwise than it says."""
        self._both_ways_work()
        self._naive_path_loses()
        self._outbox_path_keeps()
        self._relay_dies()
        self._rolls_back()
        self._repeats()
        self._missing_order()
        _step("In the end")
        self._settle()
        unfulfilled = "SELECT id FROM orders EXCEPT SELECT order_id FROM fulfilments"
        _expect("orders never fulfilled", self._column(unfulfilled), ["naive-crash"])
        twice = "SELECT order_id FROM fulfilments GROUP BY 1 HAVING count(*) > 1"
        _expect("orders fulfilled twice", self._column(twice), [])

    def _both_ways_work(self) -> None:
        _step("While nothing fails, both ways work")
        _expect("POST /naive-orders", self.order("naive", path="/naive-orders"), 201)
        _expect("POST /orders", self.order("plain"), 201)
        self.outcome("naive", orders=1, records=1, fulfilments=1)
        self.outcome("plain", orders=1, records=1, fulfilments=1)
        trace = self._column("SELECT traceparent FROM fulfilments WHERE order_id = 'plain'")
        _expect("the request's trace, as the consumer has it", trace, [TRACE])

    def _naive_path_loses(self) -> None:
        _step("Save, then send: the service is killed after its commit, and the event is lost")
        self._order_and_die("naive-crash", "/naive-orders")
        self.outcome("naive-crash", orders=1, records=0, fulfilments=0)

    def _outbox_path_keeps(self) -> None:
        _step("With the outbox: the service is killed at the same point, and the event arrives")
        self._order_and_die("outbox-crash", "/orders")
        self.outcome("outbox-crash", orders=1, records=1, fulfilments=1)

    def _relay_dies(self) -> None:
        _step("The relay is killed after the broker confirms: two records, one fulfilment")
        self._relay.stop()
        self._start_relay(_program("doomed_relay"))
        _expect("POST /orders", self.order("relay-crash"), 201)
        _expect("the relay ended by", signal.Signals(-self._relay.wait()).name, "SIGKILL")
        self._start_relay()
        self.outcome("relay-crash", orders=1, records=2, fulfilments=1)

    def _rolls_back(self) -> None:
        _step("Out of stock: the transaction rolls back, and its event with it")
        _expect("POST /orders", self.order("too-many", quantity=1000), 409)
        self.order("next")  # Once this has arrived, the relay is past the rollback.
        self.outcome("next", orders=1, records=1, fulfilments=1)
        self.outcome("too-many", orders=0, records=0, fulfilments=0)

    def _repeats(self) -> None:
        _step(f"One request comes {_REPEATS} times at once, and its event reaches two consumers")
        with ThreadPoolExecutor(_REPEATS) as clients:
            answers = sorted(clients.map(self.order, ["repeated"] * _REPEATS))
        _expect("the answers", answers, [200] * (_REPEATS - 1) + [201])
        self.outcome("repeated", orders=1, records=1, fulfilments=1)
        lines = [c.wait_for_log("order repeated,") for c in self._consumers]
        outcomes = sorted(line.split()[0] for line in lines)
        _expect("what the consumers did", outcomes, ["dropped", "fulfilled"])

    def _missing_order(self) -> None:
        _step("An event names an order that does not exist: it is parked, and holds nothing up")
        self._database.execute(
            "INSERT INTO outbox (aggregatetype, aggregateid, type, payload)"
            " VALUES (%s, 'unknown', 'OrderPlaced', '{}')",
            [self._database.name],
        )
        self.outcome("unknown", orders=0, records=1, fulfilments=0)
        _expect("parked", self._column("SELECT order_id FROM parked_events"), ["unknown"])
        self.order("last")
        self.outcome("last", orders=1, records=1, fulfilments=1)

    def _start(self, program: str, *arguments: str) -> Process:
        command = [_program(program), self._database.dsn, self._kafka.bootstrap, *arguments]
        process = Process([str(word) for word in command], self._logs / f"{arguments[-1]}.log")
        self._stack.callback(process.kill)
        return process

    def _start_service(self) -> None:
        self._service = self._start("service", self._database.name)
        self._port = int(self._service.wait_for_log("listening on").rpartition(":")[2])

    def _start_relay(self, binary: Path | None = None) -> None:
        relay = Relay(self._config, self._kafka.bootstrap, binary=binary)
        self._relay = self._stack.enter_context(relay)
        self._relay.wait_for_log(self._ready)

    def order(self, order: str, path: str = "/orders", quantity: int = 1, crash: str = "") -> int:
        form = urlencode({"id": order, "item": "teapot", "quantity": quantity, "crash": crash})
        headers = {"Content-Type": "application/x-www-form-urlencoded", "traceparent": TRACE}
        with contextlib.closing(http.client.HTTPConnection(HOST, self._port, timeout=60)) as client:
            client.request("POST", path, form, headers)
            return client.getresponse().status

    def _order_and_die(self, order: str, path: str) -> None:
        with contextlib.suppress(ConnectionError):
            self.order(order, path, crash="after-commit")
        _expect("the service ended by", signal.Signals(-self._service.wait()).name, "SIGKILL")
        self._start_service()
        _expect(f"the client's retry of POST {path}", self.order(order, path), 200)

    def _column(self, sql: str, *values: str) -> list[object]:
        return [row[0] for row in self._database.rows(sql, values or None)]

    def _keys(self) -> list[str]:
        return [(record.key or b"").decode() for record in self._kafka.read(self._topic)]

    def _settle(self) -> list[str]:
        """Waits until both consumers are through the topic, and returns its keys."""
        keys = self._keys()
        for consumer in self._consumers:
            consumer.wait_for_log(", event ", len(keys))
        return keys

    def outcome(self, order: str, *, orders: int, records: int, fulfilments: int) -> None:
        wait_until(lambda: self._keys().count(order) >= records, f"the events of {order}")
        found = {
            "records": self._settle().count(order),
            "orders": len(self._column("SELECT 1 FROM orders WHERE id = %s", order)),
            "fulfilments": len(
                self._column("SELECT 1 FROM fulfilments WHERE order_id = %s", order)
            ),
        }
        wanted = {"orders": orders, "records": records, "fulfilments": fulfilments}
        text = [
            ", ".join(f"{kind} {counts[kind]}" for kind in wanted) for counts in (found, wanted)
        ]
        _expect(f"order {order!r}", *text)


def _program(name: str) -> Path:
    program = walpost_binary().with_name(f"checkout_{name}")
    if not program.exists():
        raise LabError(f"{program} does not exist: build the target `checkout`")
    return program


def _run(sources: list[str]) -> None:
    _step("Starting throwaway PostgreSQL and Kafka servers")
    with Postgres() as postgres, Kafka() as kafka:
        for source in sources:
            print(f"\n{'=' * 30} walpost.source={source} {'=' * 30}", flush=True)
            with contextlib.ExitStack() as stack:
                Story(stack, postgres.create_database(f"shop_{source}"), kafka, source).tell()
    _step("Done: only the order that bypassed the outbox was lost, and none was fulfilled twice")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="tools/checkout", description=__doc__)
    parser.add_argument("--source", choices=SOURCES, help="tell it only this way (default: both)")
    chosen = parser.parse_args().source
    try:
        with contextlib.suppress(KeyboardInterrupt):
            _run([chosen] if chosen else list(SOURCES))
    except (LabError, TimeoutError) as error:
        sys.exit(f"tools/checkout: {error}")
