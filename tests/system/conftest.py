"""Rigs for the end-to-end tests."""

import contextlib

import pytest

from walpost_lab import Postgres, outbox, postgres_versions

pytest.register_assert_rewrite(
    "tests.system.relay.first_steps",
    "tests.system.relay.rig",
    "tests.system.relay.scratch",
    "tests.system.relay.shapes",
    "tests.system.relay.tables",
    "tests.system.pgbench",
)

from tests.system.relay.rig import Rig  # noqa: E402
from tests.system.relay.scratch import Drill  # noqa: E402
from tests.system.relay.shapes import ShapedRig  # noqa: E402

OTHER_VERSIONS = [
    pytest.param(version, marks=pytest.mark.full, id=f"pg{version}")
    for version in postgres_versions.SUPPORTED
    if version != postgres_versions.system_version()
]


@pytest.fixture
def stack(kafka):
    """What a test enters here is left after the test, before its topics are deleted."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def rig(postgres, outbox_database, kafka, name, stack, start_relay):
    """A rig on the shared servers."""
    return Rig(postgres, outbox_database, kafka, name, start_relay, stack)


@pytest.fixture
def shaped(postgres, outbox_database, kafka, name, stack, start_relay):
    """Makes a rig on the shared servers, given a table shape and a source."""
    return ShapedRig(postgres, outbox_database, kafka, name, start_relay, stack).reshape


@pytest.fixture
def make_rig(kafka, name, stack, start_relay):
    """Makes a rig with a PostgreSQL server of its own."""

    def make(version=None, *, settings=None, kafka=kafka, name=name, kind=Rig):
        if version and not postgres_versions.available(version):
            pytest.skip(f"PostgreSQL {version} needs micromamba on PATH")
        postgres = stack.enter_context(Postgres(version, settings=settings))
        database = postgres.create_database(name)
        database.execute(f"{outbox.DEBEZIUM_TABLE}; {outbox.NOISE_TABLE}")
        return kind(postgres, database, kafka, name, start_relay, stack)

    return make


@pytest.fixture
def start_drill(stack, tmp_path_factory):
    """Starts Drill(...), waits for its command, and kills it after the test."""

    def start(rig, *arguments, **options) -> Drill:
        drill = Drill(rig, tmp_path_factory.mktemp("drill"), *arguments, **options)
        stack.callback(lambda: print(drill.log))
        stack.callback(drill.kill)
        drill.wait_for_turn()
        return drill

    return start


@pytest.fixture(params=[pytest.param(None, id="system"), *OTHER_VERSIONS])
def version(request):
    """The system's PostgreSQL, and with --full every other supported version."""
    return request.param


@pytest.fixture
def versioned_rig(request, version, make_rig):
    return make_rig(version) if version else request.getfixturevalue("rig")
