"""The alert rules, by promtool's unit tests."""

import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[3]
RULES = ROOT / "docker" / "monitoring" / "alerts.yml"
CASES = Path(__file__).with_name("alerts_test.yml")


def promtool(*arguments):
    return subprocess.run(["promtool", *arguments], capture_output=True, text=True)


def test_the_rules_pass_their_unit_tests():
    for done in promtool("check", "rules", RULES), promtool("test", "rules", CASES):
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_unit_tests_catch_a_rule_that_cries_wolf(tmp_path):
    faulty = RULES.read_text().replace(" and walpost_slot_failover == 1", "")
    (tmp_path / RULES.name).write_text(faulty)
    (tmp_path / CASES.name).write_text(CASES.read_text().replace("../../docker/monitoring/", ""))
    done = promtool("test", "rules", tmp_path / CASES.name)
    assert done.returncode == 1
    assert "WalpostFailoverNotReady" in done.stdout + done.stderr


def test_each_alert_has_a_unit_test_and_an_entry_in_the_runbook():
    alerts = re.findall(r"alert: (\w+)", RULES.read_text())
    assert set(re.findall(r"- alertname: (\w+)", CASES.read_text())) == set(alerts)
    assert (
        re.findall(r"^## (\w+)$", (ROOT / "docs/operating/runbook.md").read_text(), re.M) == alerts
    )
