"""What Connect's clients demand beyond the API's shapes."""

import base64
import json
import re
from pathlib import Path

import walpost_lab
from tests.system.api.views import wait_for_state
from walpost_lab import run_walpost

TOKEN = "0123456789abcdef"


def basic(password):
    return {"Authorization": "Basic " + base64.b64encode(f"any:{password}".encode()).decode()}


def applies(worker, config, **headers) -> bool:
    """Whether Terraform's provider would see its update through, and then plan no change."""
    own = f"/connectors/{config['name']}"
    put = worker.http("PUT", f"{own}/config", config, **headers)
    assert put.status in (200, 201), put.text
    read = worker.http("GET", f"{own}/config", **headers).json
    assert put.json["config"] == read == worker.http("GET", own, **headers).json["config"]
    return read == config


def test_the_version_starts_with_that_of_the_connect_we_compare_with(start_worker):
    pom = Path(walpost_lab.__file__).with_name("pom.xml").read_text()
    connect = re.search("<kafka.version>(.*)<", pom)[1]
    own = run_walpost("--version", None).stdout.split()[1]
    assert start_worker().http("GET", "/").json["version"] == f"{connect}-walpost-{own}"


def test_terraform_reads_back_a_config_whose_secrets_are_references(rig, start_worker):
    password = rig.config["database.password"]
    worker = start_worker("--allow-env", "DB_PASSWORD", env={"DB_PASSWORD": password})
    config = rig.config | {"database.password": "${env:DB_PASSWORD}"}
    assert applies(worker, config)
    assert applies(worker, config | {"heartbeat.interval.ms": "7000"})
    wait_for_state(worker, rig.name, "streaming")
    assert not applies(worker, rig.config)


def test_secrets_are_shown_only_on_request_and_only_to_the_token(rig, start_worker, tmp_path):
    assert start_worker("--show-secrets").wait() == 2
    worker = start_worker(env={"WALPOST_TOKEN": TOKEN})
    assert not applies(worker, rig.config, **basic(TOKEN))
    assert worker.stop() == 0

    file = tmp_path / "file.json"
    own = {"name": "file", "slot.name": f"{rig.name}_2", "topic.prefix": f"{rig.name}_2"}
    file.write_text(json.dumps(rig.config | own))
    worker = start_worker("--show-secrets", file, env={"WALPOST_TOKEN": TOKEN})
    assert applies(worker, rig.config | {"heartbeat.interval.ms": "7000"}, **basic(TOKEN))
    password = rig.config["database.password"]
    assert password not in worker.http("GET", "/connectors/file/config", **basic(TOKEN)).text
    for headers in ({}, basic(""), basic(TOKEN[::-1])):
        for path in ("?expand=info", *(f"/{rig.name}{end}" for end in ("", "/config", "/tasks"))):
            reply = worker.http("GET", f"/connectors{path}", **headers)
            assert (reply.status, password in reply.text) == (200, False)
    assert password not in worker.log
