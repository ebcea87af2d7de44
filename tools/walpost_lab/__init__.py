"""Throwaway real servers on loopback, for tests, drills, benchmarks and the demo.

Everything is a context manager, and nothing outlives the Python process that started it:

    with Postgres() as postgres, Kafka() as kafka:
        database = postgres.create_database("shop")
        database.execute(outbox.DEBEZIUM_TABLE)
        with Relay(outbox.connector_config(database, "shop"), kafka.bootstrap) as relay:
            relay.wait_for_log("streaming from")
            outbox.insert_events(database, 3, aggregate_type="order")
            records = kafka.wait_for_records("order.events", 3)
"""

from walpost_lab import outbox
from walpost_lab.connect import Connect
from walpost_lab.database import Database
from walpost_lab.kafka import Broker, Kafka
from walpost_lab.ports import free_port
from walpost_lab.postgres import Postgres
from walpost_lab.process import LabError, Process
from walpost_lab.proxy import Proxy
from walpost_lab.reader import Reader, Record
from walpost_lab.relay import Relay, run_walpost, walpost_binary
from walpost_lab.waiting import wait_until

__all__ = [
    "Broker",
    "Connect",
    "Database",
    "Kafka",
    "LabError",
    "Postgres",
    "Process",
    "Proxy",
    "Reader",
    "Record",
    "Relay",
    "free_port",
    "outbox",
    "run_walpost",
    "wait_until",
    "walpost_binary",
]
