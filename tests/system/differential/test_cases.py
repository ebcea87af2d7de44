"""Each case gives Debezium's bytes, apart from its documented differences."""

import dataclasses
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import pytest

from .case import COPIED, COPY_DEBEZIUM, Case
from .cases import CASES, FAMILIES
from .cases.generated import random_tables
from .connectors import debezium, run, walpost
from .transcript import differences, transcribe

# A case spends most of its time waiting for a server.
CASES_AT_ONCE = 8
LIVE = FAMILIES | {"more_seeds": [random_tables(seed, transactions=40) for seed in range(100, 120)]}


def assert_same(
    cases: Sequence[Case], from_debezium: Callable[[Case], str], postgres, kafka, registry=None
):
    def compare(case: Case) -> str:
        expected = case.expected(from_debezium(case))
        capture = run(case, walpost(kafka), postgres, kafka, registry)
        return differences(expected, transcribe(capture))

    with ThreadPoolExecutor(CASES_AT_ONCE) as pool:
        results = {case.name: pool.submit(compare, case) for case in cases}
    reports = [
        f"{name} differs from Debezium:\n{report}"
        for name, result in results.items()
        if (report := result.exception() or result.result())
    ]
    if reports:
        pytest.fail("\n\n".join(reports), pytrace=False)


@pytest.fixture
def live(postgres, kafka, connect):
    def transcript(case: Case) -> str:
        capture = run(case, debezium(connect), postgres, kafka)
        assert capture.records or capture.stopped
        return transcribe(capture)

    return transcript


@pytest.mark.parametrize("family", FAMILIES)
def test_as_recorded(family, postgres, kafka):
    assert_same(FAMILIES[family], Case.recorded, postgres, kafka)


def assert_copied(cases: Sequence[Case], postgres, kafka):
    """With the key, a difference that it covers is gone, and all else is as before."""

    def with_key(case: Case) -> Case:
        gone = {"difference": "", "edits": {}} if case.difference in COPIED else {}
        return dataclasses.replace(case, config={**case.config, **COPY_DEBEZIUM}, **gone)

    keyed = [with_key(case) for case in cases]
    assert_same(keyed, lambda case: CASES[case.name].recorded(), postgres, kafka)


def test_the_compatibility_key_gives_debeziums_bytes(postgres, kafka):
    cases = [case for family in FAMILIES.values() for case in family if case.difference in COPIED]
    assert {case.difference for case in cases} == COPIED
    assert_copied(cases, postgres, kafka)


@pytest.mark.full
@pytest.mark.parametrize("family", FAMILIES)
def test_the_compatibility_key_changes_nothing_else(family, postgres, kafka):
    assert_copied([c for c in FAMILIES[family] if c.difference not in COPIED], postgres, kafka)


def test_the_reference_config_beside_real_debezium(live, postgres, kafka):
    assert_same([CASES["outbox_reference"]], live, postgres, kafka)


@pytest.mark.full
@pytest.mark.parametrize("family", LIVE)
def test_beside_real_debezium(family, live, postgres, kafka):
    assert_same(LIVE[family], live, postgres, kafka)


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
    with pytest.raises(pytest.fail.Exception, match="differs from Debezium:\nline"):
        assert_same([faulty], lambda _: case.recorded(), postgres, kafka)
