"""A real Prometheus scrapes a relay and the slot exporter, with the shipped rules and dashboard."""

import json
import math
import re
import subprocess
import urllib.request
from pathlib import Path

from walpost_lab import Process, free_port, wait_until, walpost_binary
from walpost_lab.ports import HOST
from walpost_lab.prometheus import Prometheus

ROOT = Path(__file__).parents[3]
RULES = ROOT / "docker" / "monitoring" / "alerts.yml"
DASHBOARD = ROOT / "docker" / "monitoring" / "dashboard.json"
# Only a polling connector has the first, and only PostgreSQL 17 and later the second.
NOT_ALWAYS_THERE = {"walpost_outbox_oldest_pending_age_seconds", "walpost_slot_inactive_seconds"}


def dashboard_queries(connector):
    """As Grafana would send them."""
    dashboard = json.loads(DASHBOARD.read_text())
    values = {"job": ".*", "connector": connector, "__rate_interval": "1m"}
    queries = [t["expr"] for panel in dashboard["panels"] for t in panel.get("targets", [])]
    for variable in dashboard["templating"]["list"]:
        if match := re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]):
            queries.append(f"count({match[1]}) by ({match[2]}) unless on ({match[2]}) vector(0)")
    return [re.sub(r"\$(\w+)", lambda name: values[name[1]], query) for query in queries]


def without_data(prometheus, queries):
    return [query for query in queries if not any(map(math.isfinite, prometheus.values(query)))]


def test_prometheus_sees_all_that_the_dashboard_and_the_alerts_ask_for(make_rig, stack, tmp_path):
    rig = make_rig(settings={"max_slot_wal_keep_size": "1GB", "autovacuum": "off"})
    targets = {job: f"{HOST}:{free_port()}" for job in ("walpost", "walpost-slots")}
    prometheus = stack.enter_context(Prometheus(targets, RULES))
    rig.database.execute("SELECT pg_create_logical_replication_slot('debezium', 'pgoutput')")
    command = [walpost_binary(), "slots", "--dsn", rig.database.dsn]
    exporter = Process([*command, "--listen", targets["walpost-slots"]], tmp_path / "slots.log")
    stack.callback(exporter.kill)
    rig.commit(5)
    rig.start(arguments=["--listen", targets["walpost"]])
    rig.write_noise(2)

    queries = dashboard_queries(rig.name)
    # The exporter alone fills the panels of slots.
    of_slots = [query for query in dashboard_queries(".*") if "walpost_slot_" in query]
    queries += [query.replace('job=~".*"', 'job=~".*-slots"') for query in of_slots]
    with rig.load():
        try:
            wait_until(lambda: not without_data(prometheus, queries), "data")
        except TimeoutError:
            assert not without_data(prometheus, queries)
    typo = 'walpost_slot_lag_bytes{connector="another"}'
    assert without_data(prometheus, [typo]) == [typo]

    scraped = set(prometheus.get("label/__name__/values"))
    assert set(re.findall(r"walpost_\w+", RULES.read_text())) - scraped <= NOT_ALWAYS_THERE
    documented = set(
        re.findall(r"walpost_slot_\w+", (ROOT / "docs/operating/slots.md").read_text())
    )
    assert documented ^ {name for name in scraped if "walpost_slot_" in name} <= NOT_ALWAYS_THERE
    rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
    assert {rule["health"] for rule in rules} == {"ok"}
    assert not prometheus.values('ALERTS{alertstate="firing"}')

    for address in targets.values():
        with urllib.request.urlopen(f"http://{address}/metrics") as reply:
            subprocess.run(["promtool", "check", "metrics"], input=reply.read(), check=True)

    def agrees(job, slot):
        sql = "SELECT pg_current_wal_lsn() - confirmed_flush_lsn FROM pg_replication_slots"
        lag = rig.database.value(f"{sql} WHERE slot_name = %s", [slot])
        query = f'walpost_slot_lag_bytes{{job="{job}", slot="{slot}"}}'
        return lag > 2_000_000 and prometheus.values(query) == [lag]

    wait_until(lambda: agrees("walpost-slots", "debezium"), "the exporter's lag to agree")
    rig.kafka.freeze()
    rig.commit()
    rig.write_noise(2)
    wait_until(lambda: agrees("walpost", rig.name), "the relay's lag to agree while Kafka is down")
    rig.kafka.thaw()
