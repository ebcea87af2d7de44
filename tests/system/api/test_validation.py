"""The REST API reports every fault of a config in one reply."""

import pytest

from tests.system.relay.test_check_faults import FIVE_FAULTS, assert_one_each
from walpost_lab import acls

VALIDATE = "/connector-plugins/PostgresConnector/config/validate"


def errors_by_key(worker, config):
    verdict = worker.http("PUT", VALIDATE, config).json
    errors = {c["value"]["name"]: c["value"]["errors"] for c in verdict["configs"]}
    assert verdict["error_count"] == sum(map(len, errors.values()))
    return {key: messages for key, messages in errors.items() if messages}


def test_each_of_five_faults_stands_with_its_key(rig, start_worker):
    worker = start_worker()
    assert errors_by_key(worker, rig.config) == {}
    config = rig.config | acls.login(acls.RELAY) | FIVE_FAULTS
    keys = {"heartbeat.interval.ms", "transforms.later.type", "key.converter", "database.hostname"}

    assert errors_by_key(worker, config).keys() == keys | {"producer.override.sasl.mechanism"}
    reply = worker.http("POST", "/connectors", {"name": rig.name, "config": config})
    assert reply.status == 400
    _, *lines = reply.json["message"].splitlines()
    assert_one_each(lines, *(f"`{key}`" for key in keys), "sasl.mechanism`")
    assert worker.http("GET", "/connectors").json == []


def test_references_stay_guarded_and_hidden_beside_other_faults(rig, start_worker):
    env = {"ALLOWED": "org.example.Private", "FORBIDDEN": "org.example.Forbidden"}
    worker = start_worker("--allow-env", "ALLOWED", env=env)
    config = rig.config | {"key.converter": "${env:ALLOWED}", "value.converter": "${env:FORBIDDEN}"}
    config["slot.name"] = "Upper"

    errors = errors_by_key(worker, config)
    assert errors.keys() == {"key.converter", "value.converter", "slot.name"}
    assert "--allow-env" in errors["value.converter"][0]
    assert "org.example" not in str(errors)


@pytest.mark.full
def test_a_login_to_kafka_that_the_config_brings_is_tried(rig, start_worker):
    worker = start_worker()
    # The worker's listener takes no login.
    config = rig.config | acls.login(acls.RELAY) | {"snapshot.mode": "sometimes"}

    errors = errors_by_key(worker, config)
    assert errors.keys() == {"snapshot.mode", "producer.override.bootstrap.servers"}
