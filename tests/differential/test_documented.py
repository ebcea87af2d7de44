"""The table of differences in the manual and the tests that pin it stay in step."""

from pathlib import Path

from .cases import CASES

ROOT = Path(__file__).parents[2]

# Rows that concern more than the bytes of a record.
PINNED_END_TO_END = {
    "`errors.tolerance=all`": "test_a_tolerated_event_is_a_dead_letter_before_the_slot_passes_it",
    "Publication": "test_a_publication_that_walpost_makes_breaks_no_write",
    "Plugin": "test_a_slot_of_another_plugin_is_refused_and_kept",
    "Partitioned table": "test_a_captured_parent_captures_its_partitions",
    "Missing or moved slot": "test_a_slot_that_lost_its_place_stops_the_relay_until_a_new_snapshot",
}


def test_every_row_has_a_test_and_every_difference_a_row():
    manual = (ROOT / "docs/compatibility.md").read_text(encoding="utf-8")
    section = manual.split("## Differences")[1].split("\n## ")[0]
    rows = [line.split("|")[1].strip() for line in section.splitlines() if line.startswith("| ")]
    pinned = {case.difference for case in CASES.values() if case.difference}
    assert set(rows[1:]) == pinned | set(PINNED_END_TO_END)

    suite = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("tests/e2e/test_*.py"))
    assert [test for test in PINNED_END_TO_END.values() if f"def {test}(" not in suite] == []


def test_every_recording_belongs_to_a_case():
    recordings = set((Path(__file__).parent / "recorded").iterdir())
    assert recordings == {case.recording for case in CASES.values()}
