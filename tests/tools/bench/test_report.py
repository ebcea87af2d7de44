"""From runs to medians, verdicts and the chart."""

from xml.etree import ElementTree

import pytest

from walpost_bench import chart, flat, report
from walpost_bench.results import CONTROL, CPU, LIMIT, RATE, TUNED, WALPOST, Results, WorkloadResult
from walpost_bench.targets import TARGETS, judge
from walpost_bench.workloads import Catalogue

RUNS = {
    WALPOST: [{RATE: rate, CPU: 2} for rate in (90_000, 120_000, 500_000)],
    CONTROL: [{RATE: 100_000, CPU: 2}],
    LIMIT: [{RATE: 150_000}],
    TUNED: [{RATE: 30_000, CPU: 10}],
}
RESULTS = Results({}, {}, {"backlog-100": WorkloadResult("A backlog.", RUNS)})


def test_judges_medians_and_only_what_ran():
    assert [(j.goal, j.measured, j.met) for j in judge(RESULTS)] == [
        ("at least 1.7x", 0.8, False),
        ("at least 3x", 4, True),
        ("at most 0.125x", 0.2, False),
    ]


def test_every_target_can_be_measured():
    workloads = Catalogue(1, 1).standard() | Catalogue(1, 1).large()
    workloads |= flat.standard() | flat.large()
    for target in TARGETS:
        assert WALPOST in workloads[target.workload].contenders
        rivals = workloads[target.rival_workload or target.workload].contenders
        assert target.rival in (None, *rivals)


def test_report_has_ranges_misses_and_noise():
    text = report.full_report(RESULTS)
    assert "120,000 (90,000-500,000)" in text
    assert text.count("MISSED") == 2
    assert "against itself gives 1.20x" in text


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.01234, "0.0123"), (10, "10"), (99.96, "100"), (12345, "12,300")],
)
def test_numbers_have_three_digits(value, text):
    assert report.number(value) == text


def test_bars_are_to_scale():
    rate_panel = ElementTree.fromstring(chart.draw(RESULTS)).find("{*}g")
    walpost, tuned, limit = (float(bar.get("width")) for bar in rate_panel.findall("{*}rect"))
    assert (walpost / limit, tuned / limit) == pytest.approx((0.8, 0.2))
