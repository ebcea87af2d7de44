"""Secured servers, reached with the settings that Java clients use."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.system.relay.rig import EXACTLY_ONCE
from walpost_lab import acls, secured
from walpost_lab.acls import jaas
from walpost_lab.certificates import KEY_PASSWORD, STORE_PASSWORD, Identity
from walpost_lab.java import write_properties
from walpost_lab.ports import HOST, free_port
from walpost_lab.secured import PASSWORD, SERVER_NAME, USER

WRONG = "wrong-password"
MANUAL = Path(__file__).parents[3] / "docs/operating/security.md"


def in_full(*values):
    return [pytest.param(value, marks=pytest.mark.full) for value in values]


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Identity.authority(tmp_path_factory.mktemp("keys"), "authority")


@pytest.fixture(scope="module")
def stranger(tmp_path_factory):
    return Identity.authority(tmp_path_factory.mktemp("keys"), "stranger")


@pytest.fixture(scope="module")
def kafka(authority):
    with secured.SecuredKafka(authority, plain_users=("limited",)) as kafka:
        yield kafka


@pytest.fixture(scope="module")
def postgres(authority):
    with secured.secured_postgres(authority) as postgres:
        postgres.admin.execute(f"CREATE ROLE {USER} LOGIN REPLICATION PASSWORD $${PASSWORD}$$")
        postgres.admin.execute("CREATE ROLE certified LOGIN REPLICATION")
        yield postgres


@pytest.fixture(scope="module")
def newer_librdkafka():
    if not shutil.which("micromamba"):
        pytest.skip("a newer librdkafka needs micromamba on PATH")
    return secured.newer_librdkafka()


def assert_no_secret(text):
    for secret in (PASSWORD, WRONG, STORE_PASSWORD, secured.OAUTH_SECRET, "PRIVATE KEY"):
        assert secret not in text


def assert_relays(rig, **options):
    rig.commit(2)
    relay = rig.start(**options)
    rig.commit(2)
    rig.assert_nothing_lost()
    rig.wait_for_acknowledgement()
    assert_no_secret(relay.log)
    return relay


def assert_shut_out(rig, cause, **options):
    """The relay logs the cause and sends nothing."""
    rig.commit()
    relay = rig.launch(**options)
    relay.wait_until(lambda: re.search(cause, relay.log), f"the cause {cause!r}")
    assert not rig.delivered()
    assert_no_secret(relay.log)


def use_database_tls(rig, authority, **settings):
    settings = {
        "hostname": SERVER_NAME,
        "user": USER,
        "password": PASSWORD,
        "sslmode": "verify-full",
        "sslrootcert": authority.certificate,
    } | settings
    rig.database.execute(f"GRANT {rig.role} TO {settings['user']}")
    rig.config |= {f"database.{key}": str(value) for key, value in settings.items()}


def test_postgres_with_tls_and_scram(rig, authority):
    use_database_tls(rig, authority, channelBinding="require")
    assert_relays(rig)
    sql = "SELECT ssl FROM pg_stat_ssl JOIN pg_replication_slots ON pid = active_pid"
    assert rig.database.value(f"{sql} WHERE slot_name = %s", [rig.name])


@pytest.mark.parametrize("form", ["der", *in_full("pem", "encrypted pem")])
def test_postgres_with_a_client_certificate(rig, authority, form):
    client = authority.issue("certified")
    key = client.pkcs8(der=form == "der", encrypted="encrypted" in form)
    files = {"sslcert": client.certificate, "sslkey": key, "sslpassword": STORE_PASSWORD}
    use_database_tls(rig, authority, user="certified", password="", **files)
    assert_relays(rig)


@pytest.mark.parametrize("form", ["pkcs12", *in_full("encrypted der")])
def test_a_key_that_libpq_cannot_read_gets_a_command_that_works(rig, authority, form):
    client = authority.issue("certified")
    key = client.pkcs12() if form == "pkcs12" else client.pkcs8(der=True, encrypted=True)
    files = {"sslcert": client.certificate, "sslkey": key, "sslpassword": STORE_PASSWORD}
    use_database_tls(rig, authority, user="certified", password="", **files)
    refusal = rig.command("run")
    assert refusal.returncode == 2
    command = shlex.split(re.search("`(openssl .*?)`", refusal.stderr)[1])
    password = f"pass:{STORE_PASSWORD}"
    subprocess.run([*command, "-passin", password, "-passout", password], check=True)

    rig.config["database.sslkey"] = f"{key}.pem"
    if form == "pkcs12":
        rig.config["database.sslcert"] = f"{key}.pem"
    assert_relays(rig)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"password": WRONG}, "password authentication failed"),
        ({"hostname": HOST}, "does not match host name"),
        ({"sslmode": "disable"}, "no encryption"),
        ({"user": "certified"}, "requires a valid client certificate"),
    ],
)
def test_postgres_shuts_out(rig, authority, settings, cause):
    use_database_tls(rig, authority, **settings)
    assert_shut_out(rig, cause)


def test_a_database_signed_by_a_stranger_is_not_trusted(rig, stranger):
    use_database_tls(rig, stranger)
    assert_shut_out(rig, "certificate verify failed")


def use_listener(rig, listener, authority, settings=None):
    rig.bootstrap = rig.kafka.address(listener)
    settings = {
        "security.protocol": "SASL_SSL" if listener == "SASL" else "SSL",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": authority.certificate,
    } | (settings or {})
    rig.config |= {f"producer.override.{key}": str(value) for key, value in settings.items()}


def use_oauth(rig, authority, url, secret):
    module = "oauthbearer.OAuthBearerLoginModule"
    login = jaas(module, clientId=USER, clientSecret=secret, scope=secured.OAUTH_SCOPE)
    settings = {"sasl.mechanism": "OAUTHBEARER", "sasl.jaas.config": login}
    use_listener(rig, "SASL", authority, settings | {"sasl.oauthbearer.token.endpoint.url": url})


def store(kind, path, store_type="PKCS12"):
    keys = {"location": path, "type": store_type, "password": STORE_PASSWORD}
    return {f"ssl.{kind}.{key}": value for key, value in keys.items()}


def password_login(mechanism, user=USER, password=PASSWORD):
    module = "plain.PlainLoginModule" if mechanism == "PLAIN" else "scram.ScramLoginModule"
    login = jaas(module, username=user, password=password)
    return {"sasl.mechanism": mechanism, "sasl.jaas.config": login}


def on_one_line(path):
    return path.read_text().replace("\n", " ")


@pytest.mark.parametrize(
    "form", ["pem", "pkcs12", "jks", *in_full("inline pem", "java 8 pkcs12", "chain")]
)
def test_kafka_with_mutual_tls(rig, authority, form):
    issuer = (
        authority.issue("intermediate", authority=True) if form in {"chain", "jks"} else authority
    )
    client = issuer.issue(USER)
    if form == "pem":
        settings = {"ssl.keystore.type": "PEM", "ssl.keystore.location": client.pem_bundle()}
    elif form == "inline pem":
        settings = {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": on_one_line(client.pkcs8(encrypted=True)),
            "ssl.key.password": STORE_PASSWORD,
            "ssl.keystore.certificate.chain": on_one_line(client.certificate),
            "ssl.truststore.location": "",
            "ssl.truststore.certificates": on_one_line(authority.certificate),
        }
    elif form == "jks":
        settings = store("keystore", client.jks(), "JKS") | {"ssl.key.password": KEY_PASSWORD}
        settings |= store("truststore", authority.trust_store("JKS"), "JKS")
    else:
        settings = store("keystore", client.pkcs12(legacy="java 8" in form))
        settings |= store("truststore", authority.trust_store("PKCS12"))
    use_listener(rig, "MTLS", authority, settings)
    assert_relays(rig)


@pytest.mark.parametrize("kind", ["PKCS12", "JKS"])
def test_a_wrong_store_password_is_a_bad_config(rig, authority, kind):
    settings = store("truststore", authority.trust_store(kind))
    use_listener(rig, "TLS", authority, settings | {"ssl.truststore.password": WRONG})
    refusal = rig.command("run")
    assert refusal.returncode == 2
    assert "`ssl.truststore.password` is wrong" in refusal.stderr
    assert_no_secret(refusal.stderr)


def test_a_broker_under_another_name_is_trusted_only_if_the_check_is_off(rig, authority):
    use_listener(rig, "TLS", authority)
    rig.bootstrap = rig.bootstrap.replace(SERVER_NAME, HOST)
    assert_shut_out(rig, "certificate verify failed")

    rig.config["producer.override.ssl.endpoint.identification.algorithm"] = ""
    assert_relays(rig)


def test_a_broker_signed_by_a_stranger_is_not_trusted(rig, stranger):
    use_listener(rig, "TLS", stranger)
    assert_shut_out(rig, "certificate verify failed")


def test_kafka_with_sasl_plain_from_the_worker_file_and_a_provider(rig, authority, tmp_path):
    login = password_login("PLAIN")
    secrets = write_properties(tmp_path / "secrets", {"login": login["sasl.jaas.config"]})
    worker = {
        "bootstrap.servers": rig.kafka.address("SASL"),
        "producer.security.protocol": "SASL_SSL",
        "producer.ssl.truststore.location": authority.certificate,
        "producer.ssl.truststore.type": "PEM",
        "producer.sasl.mechanism": "PLAIN",
        "producer.sasl.jaas.config": f"${{file:{secrets}:login}}",
    }
    rig.bootstrap = None
    assert_relays(rig, arguments=["--worker", write_properties(tmp_path / "worker", worker)])


def test_a_wrong_kafka_password_is_named_and_not_shown(rig, authority):
    use_listener(rig, "SASL", authority, password_login("PLAIN", password=WRONG))
    assert_shut_out(rig, "Invalid username or password")
    check = rig.command("check")
    assert check.returncode == 1
    assert "Invalid username or password" in check.stdout
    assert_no_secret(check.stdout + check.stderr)


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram_works_or_the_library_that_it_needs_is_named(rig, authority, mechanism):
    use_listener(rig, "SASL", authority, password_login(mechanism))
    linked = subprocess.check_output(["pkg-config", "--modversion", "rdkafka"], text=True)
    if tuple(map(int, linked.split("."))) >= (2, 6, 1):
        rig.kafka.add_scram_user(mechanism)
        assert_relays(rig)
    else:
        refusal = rig.command("run")
        assert refusal.returncode == 2
        assert "librdkafka 2.6.1" in refusal.stderr


@pytest.mark.full
@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-256", "SCRAM-SHA-512"])
def test_scram_with_a_newer_librdkafka(rig, authority, newer_librdkafka, mechanism):
    rig.kafka.add_scram_user(mechanism)
    use_listener(rig, "SASL", authority, password_login(mechanism, password=WRONG))
    assert_shut_out(rig, "invalid credentials", env=newer_librdkafka)
    use_listener(rig, "SASL", authority, password_login(mechanism))
    assert_relays(rig, env=newer_librdkafka)


@pytest.mark.parametrize("library", ["system", *in_full("newer")])
def test_oauth(request, rig, authority, stack, library):
    env = request.getfixturevalue("newer_librdkafka") if library == "newer" else {}
    url = stack.enter_context(secured.token_endpoint()).url
    use_oauth(rig, authority, url, WRONG)
    refused = rig.launch(env=env)
    assert refused.wait(60) == 1
    assert "HTTP 401, invalid_client" in refused.log
    assert_no_secret(refused.log)
    use_oauth(rig, authority, url, secured.OAUTH_SECRET)
    assert_relays(rig, env=env)


@pytest.mark.full
def test_an_oauth_server_that_is_down_at_the_start_is_waited_for(rig, authority, stack):
    port = free_port()
    use_oauth(rig, authority, f"http://{HOST}:{port}/token", secured.OAUTH_SECRET)
    rig.commit()
    relay = rig.launch()
    assert f"no answer from http://{HOST}:{port}" in relay.wait_for_log("reconnecting")
    stack.enter_context(secured.token_endpoint(port))
    rig.assert_nothing_lost()


def documented_acls():
    """The rows of the manual's table of ACLs: each grant, and what it is needed for."""
    section = MANUAL.read_text().partition("### ACLs")[2]
    rows = [line.strip("|").split("|") for line in section.splitlines() if "`" in line[:30]]
    for resource, operations, need in (row for row in rows if len(row) == 3):
        kind, name, _ = resource.split("`")
        allowed = tuple(operation.strip() for operation in operations.split(","))
        yield acls.Grant(kind.strip().lower(), name, allowed), need.strip()


def test_the_other_tests_have_the_documented_acls_and_no_more():
    assert {grant for grant, _ in documented_acls()} == set(acls.RELAY_GRANTS)


def grant_documented_acls(rig, needs):
    for grant in (grant for grant, need in documented_acls() if need in needs):
        name = grant.name
        for word in ("PREFIX", "SLOT"):
            name = name.replace(word, rig.name)
        name = name.replace("EVENTS", rig.topic).replace("OFFSETS", f"{rig.name}-offsets")
        rig.kafka.allow("limited", grant.resource, name, *grant.operations)


@pytest.mark.parametrize("exactly_once", [True, *in_full(False)])
def test_the_documented_acls_are_enough(rig, authority, exactly_once):
    needs = {"Always", "Dead letters", "Takeover", "To create them", "Heartbeats"}
    grant_documented_acls(rig, needs | ({"Exactly-once"} if exactly_once else set()))
    rig.kafka.create_topic(f"{rig.name}-offsets")
    use_listener(rig, "SASL", authority, password_login("PLAIN", user="limited"))
    rig.config |= {"errors.tolerance": "all", "offsets.storage.topic": f"{rig.name}-offsets"}
    rig.config |= EXACTLY_ONCE if exactly_once else {}
    assert rig.command("check").returncode == 0

    rig.stop(assert_relays(rig))
    rig.commit(route="not a topic")
    assert_relays(rig)
    assert rig.kafka.wait_for_records(rig.dead_letter_topic, 1)
    assert rig.kafka.wait_for_records(f"__debezium-heartbeat.{rig.name}", 1)


@pytest.mark.full
def test_a_topic_without_an_acl_holds_the_stream_until_it_has_one(rig, authority):
    grant_documented_acls(rig, {"Always", "Heartbeats", "To create them"})
    use_listener(rig, "SASL", authority, password_login("PLAIN", user="limited"))
    relay = rig.start()
    rig.commit(route=f"{rig.name}-closed")
    rig.commit()
    assert "ACLs" in relay.wait_for_log("held at event")

    for operation in ("Write", "Create"):
        rig.kafka.allow("limited", "topic", f"{rig.name}-closed.events", operation)
    rig.assert_nothing_lost()
    assert len(rig.kafka.read(f"{rig.name}-closed.events")) == 1
