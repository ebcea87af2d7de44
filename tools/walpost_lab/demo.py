"""tools/demo: the main job, from an application's transaction to the records on Kafka."""

import contextlib
import json
import sys

from walpost_lab import Database, Kafka, LabError, Postgres, Record, Relay, outbox, wait_until

_NAME = "orders"
_TOPIC = "order.events"
_ORDERS_TABLE = "CREATE TABLE orders (id integer PRIMARY KEY, status text NOT NULL)"


def _step(text: str) -> None:
    print(f"\n== {text}", flush=True)


def _change_order(database: Database, order: int, status: str, *, commit: bool = True) -> None:
    """Does what an application does: writes its own row and the event in one transaction."""
    with database.connect(autocommit=False) as connection:
        connection.execute(
            "INSERT INTO orders VALUES (%s, %s)"
            " ON CONFLICT (id) DO UPDATE SET status = excluded.status",
            [order, status],
        )
        connection.execute(
            "INSERT INTO outbox VALUES (gen_random_uuid(), 'order', %s, %s, %s)",
            [order, f"Order{status.title()}", json.dumps({"order": order, "status": status})],
        )
        if not commit:
            connection.rollback()
    print(f"order {order} {status}{'' if commit else ', but the transaction rolls back'}")


def _show(records: list[Record]) -> None:
    print(f"{'partition':9}  {'key':4}  {'eventType':12}  {'id':36}  value")
    for record in records:
        key, value = (record.key or b"").decode(), (record.value or b"").decode()
        headers = f"{record.header('eventType'):12}  {record.header('id')}"
        print(f"{record.partition:<9}  {key:4}  {headers}  {value}")


def _relay_orders(database: Database, kafka: Kafka, relay: Relay) -> None:
    relay.wait_for_log("streaming from")

    _step("The application goes on while walpost streams")
    _change_order(database, 1002, "created")
    _change_order(database, 1001, "paid")
    _change_order(database, 1003, "created", commit=False)
    _change_order(database, 1001, "shipped")
    written = database.current_lsn()

    _step(f"The records on the topic {_TOPIC}")
    records = kafka.wait_for_records(_TOPIC, 4)
    _show(records)
    committed = [event_id for (event_id,) in database.rows("SELECT id::text FROM outbox")]
    if sorted(record.header("id") or "" for record in records) != sorted(committed):
        raise LabError("the records are not the committed events")

    _step("The replication slot")
    wait_until(lambda: database.confirmed_lsn(_NAME) >= written, "the slot to catch up")
    confirmed, lag = database.rows(
        "SELECT confirmed_flush_lsn::text, pg_current_wal_lsn() - confirmed_flush_lsn"
        " FROM pg_replication_slots"
    )[0]
    print(f"slot {_NAME} is acknowledged up to {confirmed}, with a lag of {lag} bytes")


def _run() -> None:
    _step("Starting throwaway PostgreSQL and Kafka servers")
    with Postgres() as postgres, Kafka() as kafka:
        print(f"PostgreSQL {postgres.version} on {postgres.address}, Kafka on {kafka.bootstrap}")
        database = postgres.create_database(_NAME)
        database.execute(f"{_ORDERS_TABLE}; {outbox.DEBEZIUM_TABLE}")

        _step("One event is in the outbox before walpost starts")
        _change_order(database, 1001, "created")

        _step("Starting walpost with this Debezium connector config")
        config = outbox.connector_config(database, _NAME)
        config["database.password"] = "${env:DB_PASSWORD}"
        print(json.dumps(config, indent=2))
        with Relay(config, kafka.bootstrap, env={"DB_PASSWORD": database.password}) as relay:
            _relay_orders(database, kafka, relay)
            _step("Stopping walpost with SIGTERM. Its log")
            exit_code = relay.stop()
            print(relay.log, end="")
            if exit_code:
                raise LabError(f"walpost exited with {exit_code}")
    _step("Done: each committed event arrived once, and the servers are gone")


if __name__ == "__main__":
    try:
        with contextlib.suppress(KeyboardInterrupt):
            _run()
    except (LabError, TimeoutError) as error:
        sys.exit(f"tools/demo: {error}")
