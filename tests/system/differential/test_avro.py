"""The converters that use a registry give the real ones' schemas and bytes."""

import pytest

from walpost_lab import Connect
from walpost_lab.fake_registry import FakeRegistry
from walpost_lab.registry import Registry

from .case import Case
from .cases import CASES, avro
from .connectors import debezium, run, walpost
from .test_cases import assert_same
from .transcript import transcribe

LIVE = [*avro.CASES, *(avro.random_tables(seed, transactions=40) for seed in range(100, 112))]
# Between them they have each type, framing and kind of record.
QUICK = {
    f"avro_{name}"
    for name in """types_defaults_connect types_geometry types_arrays plain_transactions heartbeats
        outbox_bytes expanded scrubbed null_with_default topic_record_names defaults_v3 expanded_v2
        json_v3 v2_no_headers v3_headers random_0""".split()  # noqa: SIM905
}


@pytest.mark.parametrize("quick", [True, pytest.param(False, marks=pytest.mark.full)])
def test_as_recorded(quick, postgres, kafka):
    cases = [case for case in avro.CASES if (case.name in QUICK) == quick]
    assert len(cases) >= len(QUICK)
    with FakeRegistry() as registry:
        assert_same(cases, Case.recorded, postgres, kafka, registry)


def test_a_schema_that_differs_only_in_its_text_is_caught(postgres, kafka):
    faulty = avro.in_format(CASES["avro_no_meta_data"], "no_meta_data", avro.confluent())
    expected = CASES[faulty.name].recorded()
    with FakeRegistry() as registry, pytest.raises(pytest.fail.Exception, match=r"connect\.type"):
        assert_same([faulty], lambda _: expected, postgres, kafka, registry)


@pytest.mark.full
@pytest.mark.parametrize(
    ("converters", "first"),
    [
        (("confluent", "apicurio2"), "debezium"),
        (("confluent", "apicurio2"), "walpost"),
        # The other way round, Apicurio 3 adds a version, as docs/operating/avro.md says.
        (("apicurio3",), "debezium"),
    ],
)
def test_beside_real_debezium_on_one_registry(converters, first, postgres, kafka):
    """A transcript counts each subject's versions, so whichever comes second must add none."""
    with Registry() as registry, Connect(kafka, converters=converters) as connect:

        def live(case: Case) -> str:
            if first == "walpost":
                alone = run(case, walpost(kafka), postgres, kafka, registry)
            capture = run(case, debezium(connect), postgres, kafka, registry)
            assert capture.records
            assert first == "debezium" or capture.subjects == alone.subjects
            return transcribe(capture)

        cases = [case for case in LIVE if case.converters == converters]
        assert_same(cases, live, postgres, kafka, registry)
