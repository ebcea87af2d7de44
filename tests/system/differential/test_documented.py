"""The table of differences in the manual and the tests that pin it stay in step."""

import json
from pathlib import Path

from walpost_lab import run_walpost

from .cases import CASES, FAMILIES
from .connectors import connector_config

ROOT = Path(__file__).parents[3]

# Rows that concern more than the bytes of a record.
PINNED_ELSEWHERE = {
    "`errors.tolerance=all`": "test_a_tolerated_event_is_a_dead_letter_before_the_slot_passes_it",
    "Publication": "test_a_publication_that_walpost_makes_breaks_no_write",
    "Plugin": "test_a_slot_of_another_plugin_is_refused_and_kept",
    "Partitioned table": "test_a_captured_parent_captures_its_partitions",
    "Rotated credentials": "test_a_database_password_in_a_file",
    "`database.ssl.mode`": "ReadsAivensSslMode",
    "A cloud's metadata service": "AsksNoAddressThatTheEnvironmentDoesNotName",
    "Order of a snapshot": "test_an_outbox_is_sent_again_in_order",
    "Interrupted snapshot": "test_an_interrupted_snapshot_goes_on_while_rows_change",
    "Paused snapshot": "test_each_action_acts_once_and_a_pause_survives_a_crash",
    "Overlapping signals": "test_overlapping_signals_each_have_their_own_notifications",
    "Keys in notifications": "test_overlapping_signals_each_have_their_own_notifications",
    "Failing filter": "test_a_filter_can_neither_write_nor_run_a_second_statement",
    "Traces": "test_one_trace_joins_the_request_to_the_consumer",
    "Missing or moved slot": "test_a_slot_that_lost_its_place_stops_the_relay_until_a_new_snapshot",
}


def test_every_row_has_a_test_and_every_difference_a_row():
    manual = (ROOT / "docs/reference/compatibility.md").read_text(encoding="utf-8")
    section = manual.split("## Differences")[1].split("\n## ")[0]
    rows = [line.split("|")[1].strip() for line in section.splitlines() if line.startswith("| ")]
    pinned = {case.difference for case in CASES.values() if case.difference}
    assert set(rows[1:]) == pinned | set(PINNED_ELSEWHERE)

    paths = [*ROOT.glob("tests/system/relay/test_*.py"), *ROOT.glob("tests/unit/*/*_test.cc")]
    suite = "".join(path.read_text(encoding="utf-8") for path in paths)
    assert [test for test in PINNED_ELSEWHERE.values() if f" {test}" not in suite] == []


def test_check_announces_each_difference_that_a_case_shows(postgres, kafka):
    def findings(case):
        database = postgres.create_database(case.prefix)
        try:
            database.execute(case.fill(case.setup))
            config = connector_config(case, database)
            done = run_walpost("check", config, kafka.bootstrap, arguments=["--json"])
            return json.loads(done.stdout)["findings"]
        finally:
            postgres.drop_database(case.prefix)

    silent = [
        case.name
        for case in FAMILIES["differences"]
        if case.difference
        and not any(f["message"].startswith(case.difference) for f in findings(case))
    ]
    assert silent == []


def test_every_recording_belongs_to_a_case():
    recordings = set((Path(__file__).parent / "recorded").iterdir())
    assert recordings == {case.recording for case in CASES.values()}
    assert [case.name for case in CASES.values() if not case.recorded()] == []
