"""Each case gives Debezium's bytes, apart from its documented differences."""

import dataclasses
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import pytest

from .case import Case
from .cases import CASES
from .cases.generated import random_tables
from .connectors import debezium, run, walpost
from .transcript import differences, transcribe

# A case spends most of its time waiting for a server.
CASES_AT_ONCE = 6


def assert_same(case: Case, from_debezium: str, from_walpost: str) -> None:
    if report := differences(case.expected(from_debezium), from_walpost):
        pytest.fail(f"{case.name} differs from Debezium:\n{report}", pytrace=False)


@pytest.fixture(scope="module")
def replayed(request, shared_postgres, shared_kafka) -> Iterator[dict[str, Future]]:
    """walpost's capture for each selected case."""
    replays = [item for item in request.session.items if item.originalname == "test_as_recorded"]
    names = [item.callspec.params["case_name"] for item in replays]
    start = walpost(shared_kafka)
    pool = ThreadPoolExecutor(CASES_AT_ONCE)
    yield {n: pool.submit(run, CASES[n], start, shared_postgres, shared_kafka) for n in names}
    pool.shutdown(cancel_futures=True)


@pytest.mark.parametrize("case_name", CASES)
def test_as_recorded(case_name, replayed):
    case = CASES[case_name]
    assert_same(case, case.recorded(), transcribe(replayed[case_name].result()))


LIVE = [*CASES.values(), *(random_tables(seed, transactions=40) for seed in range(100, 120))]


@pytest.mark.parametrize(
    "case",
    [
        pytest.param(c, id=c.name, marks=[] if c.name == "outbox_reference" else pytest.mark.full)
        for c in LIVE
    ],
)
def test_beside_real_debezium(case, postgres, kafka, connect):
    theirs = run(case, debezium(connect), postgres, kafka)
    ours = run(case, walpost(kafka), postgres, kafka)
    assert theirs.records or theirs.stopped
    assert_same(case, transcribe(theirs), transcribe(ours))


@pytest.mark.parametrize(
    "fault",
    [
        {"key.converter": "org.apache.kafka.connect.json.JsonConverter"},
        {"snapshot.mode": "no_data"},
    ],
)
def test_a_relay_that_sends_something_else_is_caught(fault, postgres, kafka):
    case = CASES["outbox_defaults"]
    faulty = dataclasses.replace(case, config={**case.config, **fault})
    transcript = transcribe(run(faulty, walpost(kafka), postgres, kafka))
    with pytest.raises(pytest.fail.Exception, match="differs from Debezium"):
        assert_same(case, case.recorded(), transcript)
