"""Credentials change under a running relay, which is never restarted."""

import base64
import shutil

import pytest

from tests.system.api.views import wait_for_state
from tests.system.relay import logins
from tests.system.relay.logins import rotating, use_gate, wait_for_problem, write_secret
from tests.system.relay.rig import EXACTLY_ONCE, Rig
from walpost_lab import outbox, secured
from walpost_lab.acls import jaas
from walpost_lab.certificates import KEY_PASSWORD, STORE_PASSWORD, Identity
from walpost_lab.service import Service

OLD, NEW = "old-secret-value", "new-secret-value"


def test_a_database_password_in_a_file(rig, tmp_path):
    secret = write_secret(tmp_path / "password", rig.config["database.password"])
    rig.config["database.password"] = f"${{dir:{tmp_path}:password}}"
    relay = rig.start()
    with rotating(rig, relay, NEW):
        logins.change_database_password(rig, NEW)
        wait_for_problem(rig, relay, "password authentication failed")
        write_secret(secret, NEW)


def test_a_secret_store_that_is_down_is_waited_for(rig, stack, tmp_path):
    values = {"password": rig.config["database.password"]}
    sealed = True

    def vault(_):
        return (503, {}) if sealed else (200, {"data": {"data": values}})

    parameters = {"vault.addr": stack.enter_context(Service(vault)).url, "vault.token": OLD}
    worker = logins.declare(tmp_path, vault=(logins.LENSES_VAULT, parameters))
    rig.config["database.password"] = "${vault:secret/db:password}"
    assert rig.command("check", *map(str, worker)).returncode == 1
    stopped = rig.launch(arguments=worker)
    stopped.wait_for_log("waiting for it")
    assert stopped.stop() == 0

    relay = rig.launch(arguments=worker)
    wait_for_problem(rig, relay, "Vault answers HTTP 503")
    sealed = False
    wait_for_state(relay, rig.name, "streaming")
    with rotating(rig, relay, OLD, NEW):
        sealed = True
        logins.change_database_password(rig, NEW)
        wait_for_problem(rig, relay, "Newer credentials cannot be read")
        values["password"], sealed = NEW, False


@pytest.mark.parametrize("exactly_once", [False, pytest.param(True, marks=pytest.mark.full)])
def test_a_kafka_password_in_a_file(rig, stack, tmp_path, exactly_once, full):
    secret = write_secret(tmp_path / "password", OLD)
    # The user is the one of Event Hubs.
    login = {"username": "$ConnectionString", "password": f"${{dir:{tmp_path}:password}}"}
    settings = {
        "sasl.mechanism": "PLAIN",
        "sasl.jaas.config": jaas("plain.PlainLoginModule", **login),
    }
    gate = use_gate(rig, stack, OLD.__eq__, settings)
    rig.config |= EXACTLY_ONCE if exactly_once else {}
    relay = rig.start()
    with rotating(rig, relay, OLD, NEW):
        gate.accepts = NEW.__eq__
        gate.cut()
        if full:
            wait_for_problem(rig, relay, "the gate refuses this login")
        write_secret(secret, NEW)
    assert NEW in gate.accepted
    rig.assert_nothing_lost(once=exactly_once)


@pytest.mark.full
def test_an_oauth_secret_and_its_tokens(rig, stack, tmp_path):
    valid = OLD

    def issue(call):
        if call.headers["Authorization"][6:] != base64.b64encode(f"id:{valid}".encode()).decode():
            return 401, {}
        return 200, {"access_token": f"token-of-{valid}", "expires_in": 3600}

    secret = write_secret(tmp_path / "secret", OLD)
    client = {"clientId": "id", "clientSecret": f"${{dir:{tmp_path}:secret}}"}
    settings = {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.jaas.config": jaas("oauthbearer.OAuthBearerLoginModule", **client),
        "sasl.oauthbearer.token.endpoint.url": stack.enter_context(Service(issue)).url,
    }
    gate = use_gate(rig, stack, lambda token: token == f"token-of-{valid}", settings)
    relay = rig.start()
    with rotating(rig, relay, OLD, NEW):
        valid = NEW
        gate.cut()
        wait_for_problem(rig, relay, "gives no token (HTTP 401)")
        write_secret(secret, NEW)


@pytest.mark.full
def test_a_token_in_a_file_is_read_again_before_it_expires(rig, stack, tmp_path):
    first, second = secured.unsigned_token(seconds=20), secured.unsigned_token()
    file = write_secret(tmp_path / "token", first)
    settings = {
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.token.endpoint.url": f"file://{file}",
    }
    gate = use_gate(rig, stack, lambda token: token in {first, second}, settings)
    relay = rig.start()
    with rotating(rig, relay, first, second):
        write_secret(file, second)
        gate.accepted.clear()
        gate.accepts = second.__eq__
        gate.cut()
    assert set(gate.accepted) == {second}


@pytest.mark.full
def test_every_certificate_and_its_authority(name, stack, start_relay, tmp_path):
    """Each server gets a new authority, and only then do walpost's files change."""

    def renew(generation):
        (tmp_path / generation).mkdir()
        return Identity.authority(tmp_path / generation, generation)

    def install_for_kafka(authority):
        client = authority.issue("intermediate", authority=True).issue(secured.USER)
        shutil.copy(client.jks(), tmp_path / "key.jks")
        shutil.copy(authority.trust_store("JKS"), tmp_path / "trust.jks")

    def install_for_database(authority):
        client = authority.issue("certified")
        files = {"ca": authority.certificate, "crt": client.certificate, "key": client.key}
        for file, source in files.items():
            shutil.copy(source, tmp_path / file)

    old, new = renew("old"), renew("new")
    install_for_kafka(old)
    install_for_database(old)
    kafka = stack.enter_context(secured.SecuredKafka(old))
    postgres = stack.enter_context(secured.secured_postgres(old))
    database = postgres.create_database(name)
    database.execute(f"{outbox.DEBEZIUM_TABLE}; {outbox.NOISE_TABLE}")
    rig = Rig(postgres, database, kafka, name, start_relay, stack)
    database.execute(f"CREATE ROLE certified LOGIN REPLICATION IN ROLE {rig.role}")
    rig.bootstrap = kafka.address("MTLS")
    tls = {"sslrootcert": "ca", "sslcert": "crt", "sslkey": "key"}
    rig.config |= {f"database.{key}": str(tmp_path / file) for key, file in tls.items()}
    rig.config |= {"database.user": "certified", "database.hostname": secured.SERVER_NAME}
    rig.config |= {"database.sslmode": "verify-full", "producer.override.security.protocol": "SSL"}
    stores = {
        "keystore.location": tmp_path / "key.jks",
        "truststore.location": tmp_path / "trust.jks",
    }
    stores |= {"keystore.password": STORE_PASSWORD, "key.password": KEY_PASSWORD}
    rig.config |= {f"producer.override.ssl.{key}": str(value) for key, value in stores.items()}
    relay = rig.start()
    with rotating(rig, relay, STORE_PASSWORD, KEY_PASSWORD, "PRIVATE KEY"):
        server = new.issue("postgres", host=secured.SERVER_NAME)
        shutil.copyfile(server.key, postgres.data / "server.key")
        shutil.copyfile(server.certificate, postgres.data / "server.crt")
        shutil.copyfile(new.certificate, postgres.data / "root.crt")
        postgres.configure()
        logins.disconnect_database(rig, "certified")
        wait_for_problem(rig, relay, "no longer accepted")
        install_for_database(new)
        wait_for_state(relay, rig.name, "streaming")

        kafka.stop()
        shutil.copy(new.issue("kafka", host=secured.SERVER_NAME).pem_bundle(), tmp_path / "old")
        shutil.copy(new.certificate, old.certificate)
        kafka.start()
        install_for_kafka(new)
