"""The schema-change drill's judge, on faults that are planted in what a consumer saw."""

import dataclasses

import pytest

from walpost_drill.schema_change.checker import TOMBSTONE, Received, check
from walpost_drill.schema_change.ledger import Change, Duty, Image, Ledger, Lineage
from walpost_drill.schema_change.risks import Cause, Risks
from walpost_drill.schema_change.scenario import scenario_of

TABLE = "app.first"


@pytest.fixture
def lineage():
    return Lineage({TABLE, "app.wanted_1"}, [TABLE, "app.wanted_1"])


def change(lineage, stamp, op, row_id, duty=Duty.MUST):
    image = Image(("id",), {"id": row_id, "alt": row_id + 100, "stamp": stamp, "note": None})
    return Change(stamp, op, TABLE, image, duty, lineage, sent_as=TABLE, identity=("id",))


@pytest.fixture
def ledger(lineage):
    """Row 1 is inserted, updated and deleted. Row 3 stays, 4 is rolled back, and 5 is foreign."""
    ledger = Ledger()
    for stamp, op, row_id in [(1, "c", 1), (2, "u", 1), (3, "c", 3), (-1, "d", 1)]:
        ledger.add(change(lineage, stamp, op, row_id))
    ledger.add(change(lineage, 4, "c", 4, Duty.NEVER))
    ledger.add(change(None, 5, "c", 5, Duty.NEVER))
    return ledger


def sent(ledger, stamp, **faults):
    written = ledger.changes[stamp]
    key = {"id": written.image.row["id"]}
    record = Received(0, stamp, key, written.image.row, written.op, TABLE)
    return dataclasses.replace(record, **faults)


def findings(ledger, *records):
    """A stamp stands for its faultless record."""
    records = [sent(ledger, r) if isinstance(r, int) else r for r in records]
    verdict = dataclasses.asdict(check(ledger.changes, records))
    return {kind: stamps for kind, stamps in verdict.items() if stamps}


@pytest.mark.parametrize(
    ("stamps", "expected"),
    [
        ([1, 2, 3, -1], {}),
        ([3, 1, 2, -1], {}),
        ([1, 3, -1], {"lost": [2]}),
        ([1, 2, 3, -1, 4], {"phantom": [4]}),
        ([1, 2, 3, -1, 5], {"phantom": [5]}),
        ([2, 1, 3, -1], {"reordered": [1]}),
        ([1, -1, 2, 3], {"reordered": [2]}),
        ([1, 2, 1, 2, 3, -1], {"duplicated": [1, 2]}),
    ],
)
def test_counts_what_is_missing_foreign_late_or_repeated(ledger, stamps, expected):
    assert findings(ledger, *stamps) == expected


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ({"key": {"id": 0}}, "wrong_key"),
        ({"key": {"alt": 103}}, "wrong_key"),
        ({"key": {}}, "wrong_key"),
        ({"row": {"id": 3, "alt": 103, "stamp": 3, "note": ""}}, "wrong_value"),
        ({"row": {"id": 3, "alt": "103", "stamp": 3, "note": None}}, "wrong_value"),
        ({"row": {"id": 3, "alt": 103, "stamp": 3}}, "wrong_value"),
        ({"op": "u"}, "wrong_value"),
        ({"table": "app.parted"}, "wrong_value"),
        ({"table": "app.wanted_1"}, "wrong_value"),
    ],
)
def test_a_record_has_the_key_values_and_table_of_its_write(ledger, fault, kind):
    assert findings(ledger, 1, 2, -1, sent(ledger, 3, **fault)) == {kind: [3]}


def test_a_key_that_the_operator_chose_is_right_too(ledger, lineage):
    lineage.chosen_keys.add(("alt",))
    assert findings(ledger, 1, 2, -1, sent(ledger, 3, key={"alt": 103})) == {}
    assert findings(ledger, 1, 2, -1, sent(ledger, 3, key={"alt": 0})) == {"wrong_key": [3]}


def test_a_delete_under_an_invented_key_is_wrongly_keyed_and_its_own_is_lost(ledger):
    invented = Received(0, 0, {"id": 0}, {"id": 0}, "d", TABLE)
    assert findings(ledger, 1, 2, 3, invented) == {"lost": [-1], "wrong_key": [0]}


def test_a_tombstone_does_not_stand_for_its_delete(ledger):
    tombstone = Received(0, -1, {"id": 1}, None, TOMBSTONE)
    assert findings(ledger, 1, 2, 3, tombstone) == {"lost": [-1]}
    assert findings(ledger, 1, 2, 3, -1, tombstone) == {}


def test_only_a_snapshot_may_send_a_row_in_a_later_form_or_from_a_staging_table(ledger, lineage):
    renamed = {"id": 3, "alt": 103, "stamp": 3, "remark": None}
    ledger.note_image(3, lineage, Image(("id",), renamed))
    ledger.note_image(5, lineage, ledger.changes[5].image)
    later = [sent(ledger, 3, row=renamed), sent(ledger, 5)]

    assert findings(ledger, 1, 2, -1, *later) == {"wrong_value": [3], "phantom": [5]}
    assert findings(ledger, 1, 2, -1, *(dataclasses.replace(r, op="r") for r in later)) == {}


def test_a_snapshot_may_overtake_the_stream_but_not_roll_a_row_back(ledger):
    assert findings(ledger, sent(ledger, 2, op="r"), 1, 2, 3, -1) == {}
    assert findings(ledger, 1, 2, 3, -1, sent(ledger, 2, op="r")) == {"reordered": [2]}


@pytest.mark.parametrize(("announced", "lost"), [(True, [7]), (False, [6, 7])])
def test_a_gap_excuses_only_rows_that_are_gone_and_only_if_announced(
    ledger, lineage, announced, lost
):
    for stamp in (6, 7):
        ledger.add(change(lineage, stamp, "c", stamp, Duty.WHILE_IN_TABLE))
    if announced:
        ledger.note_gap()
    ledger.settle({3, 7}, polled=False)

    assert findings(ledger, 1, 2, 3, -1) == {"lost": lost}


def test_a_risky_step_explains_only_its_own_kind_of_halt_and_table():
    risks = Risks()
    risks.add(Cause.KEY, [TABLE])

    assert risks.explain(Cause.KEY, f"held at event 7 ({TABLE})")
    assert not risks.explain(Cause.KEY, f"held at event 7 ({TABLE}_2)")
    assert not risks.explain(Cause.GAP, f"{TABLE} left the publication")
    risks.clear()
    assert not risks.explain(Cause.KEY, TABLE)


def test_any_28_seeds_cover_every_scenario():
    assert len({scenario_of(seed, 15) for seed in range(1000, 1028)}) == 2 * 2 * 3 * 2 + 1
