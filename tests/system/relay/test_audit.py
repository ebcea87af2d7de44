"""The judge of the other tests has to notice each kind of fault."""

import pytest

from tests.system.relay.audit import Audit


def judge(deliveries, optional=()):
    audit = Audit()
    for key, number in deliveries:
        audit.add(key, number)
    return set(audit.faults({1, 2, 3}, set(optional))), audit.duplicates


@pytest.mark.parametrize(
    ("deliveries", "faults", "duplicates"),
    [
        ([("b", 2), ("a", 1), ("a", 3)], set(), 0),
        ([("a", 1), ("b", 2), ("a", 3), ("a", 1)], set(), 1),
        ([("a", 1), ("a", 3)], {"lost"}, 0),
        ([("a", 1), ("b", 2), ("a", 3), ("b", 4)], {"phantom"}, 0),
        ([("a", 3), ("b", 2), ("a", 1), ("a", 3)], {"reordered"}, 1),
    ],
)
def test_each_kind_of_fault_is_named(deliveries, faults, duplicates):
    assert judge(deliveries) == (faults, duplicates)


def test_an_event_in_doubt_may_arrive_or_not():
    assert judge([("a", 1), ("a", 3), ("a", 4)], optional=[2, 4]) == (set(), 0)
