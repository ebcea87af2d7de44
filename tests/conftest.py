"""Servers and options that all the Python suites share."""

import contextlib
import os
import uuid
from collections.abc import Iterator

import pytest

from walpost_lab import Connect, Database, Kafka, Postgres, Relay, outbox


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the long tests")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def full(request) -> bool:
    """Whether tests should work at their full size."""
    return request.config.getoption("--full")


@pytest.fixture(scope="session")
def shared_postgres() -> Iterator[Postgres]:
    with Postgres() as postgres:
        yield postgres


@pytest.fixture(scope="session")
def shared_kafka() -> Iterator[Kafka]:
    with Kafka(authorizing=True) as kafka:
        yield kafka


@pytest.fixture(scope="session")
def connect(shared_kafka) -> Iterator[Connect]:
    """A distributed worker with Debezium, on the shared broker."""
    with Connect(shared_kafka) as connect:
        yield connect


@pytest.fixture
def name() -> str:
    """A name of this test's own, valid as a database, slot, topic prefix and aggregate type."""
    return f"t{uuid.uuid4().hex[:10]}"


@pytest.fixture
def postgres(shared_postgres) -> Iterator[Postgres]:
    """The shared server. A test may stop it: the next one finds it running."""
    yield shared_postgres
    shared_postgres.start()


@pytest.fixture
def kafka(shared_kafka, name) -> Iterator[Kafka]:
    """The shared broker. A test may freeze or stop it. Topics holding `name` go with the test."""
    yield shared_kafka
    shared_kafka.thaw()
    shared_kafka.start()
    shared_kafka.delete_topics(*(topic for topic in shared_kafka.topics() if name in topic))


@pytest.fixture
def database(postgres, name) -> Iterator[Database]:
    """An empty database on the shared server, dropped afterwards along with its slots."""
    yield postgres.create_database(name)
    postgres.start()
    postgres.drop_database(name)


@pytest.fixture
def outbox_database(database) -> Database:
    """`database`, with the tables `outbox` and `noise`."""
    database.execute(f"{outbox.DEBEZIUM_TABLE}; {outbox.NOISE_TABLE}")
    return database


@pytest.fixture
def start_relay():
    """Starts Relay(...), kills it after the test, and shows its log if the test failed."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options) -> Relay:
            relay = stack.enter_context(Relay(*arguments, **options))
            stack.callback(lambda: print(f"--- walpost, process {relay.pid}\n{relay.log[-6000:]}"))
            return relay

        yield start
