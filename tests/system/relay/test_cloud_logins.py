"""The clouds' logins, with fake keys, against gates on loopback in front of the real servers."""

import base64
import datetime
import json
import subprocess
import urllib.parse

import pytest

from tests.system.api.views import register
from tests.system.relay import logins
from tests.system.relay.logins import MSK_IAM, rotating, use_gate, wait_for_problem, write_secret
from tests.system.relay.rig import Rig
from walpost_lab import aws, outbox, secured
from walpost_lab.certificates import Identity
from walpost_lab.java import write_properties
from walpost_lab.login_gates import PasswordDirectory
from walpost_lab.ports import HOST
from walpost_lab.service import Service

OLD = {"ACCESS_KEY_ID": "AKIDOLD", "SECRET_ACCESS_KEY": "old-fake", "SESSION_TOKEN": "old/session+"}
NEW = {"ACCESS_KEY_ID": "AKIDNEW", "SECRET_ACCESS_KEY": "new-fake", "SESSION_TOKEN": "new/session+"}
SECRETS = ["old-fake", "new-fake", "session+", "X-Amz-Signature"]
HANDLER = "sasl.login.callback.handler.class"


def key_id(url):
    return aws.signed_query(url)["X-Amz-Credential"].partition("/")[0]


def write_profile(path, keys):
    lines = [f"aws_{name.lower()} = {value}\n" for name, value in keys.items()]
    return write_secret(path, "".join(["[relay]\n", *lines]))


@pytest.mark.full
def test_rds_iam_with_a_profile(name, kafka, stack, start_relay, tmp_path):
    valid, tokens = OLD, {}

    def accepts(user, token):
        tokens[key_id(token)] = (user, token)
        return key_id(token) == valid["ACCESS_KEY_ID"]

    directory = stack.enter_context(PasswordDirectory(accepts))
    authority = Identity.authority(tmp_path, "authority")
    hba = f"hostssl all iam all {directory.hba_method}"
    postgres = stack.enter_context(secured.secured_postgres(authority, hba))
    database = postgres.create_database(name)
    database.execute(f"{outbox.DEBEZIUM_TABLE}; {outbox.NOISE_TABLE}")
    rig = Rig(postgres, database, kafka, name, start_relay, stack)
    database.execute(f"CREATE ROLE iam LOGIN REPLICATION IN ROLE {rig.role}")
    factory = "io.debezium.connector.postgresql.connection.PostgresAwsIamConnectionFactory"
    rig.config |= {"database.user": "iam", "database.connection.factory.class": factory}
    del rig.config["database.password"]
    profile = write_profile(tmp_path / "credentials", OLD)
    relay = rig.start(env=aws.environment(SHARED_CREDENTIALS_FILE=str(profile), PROFILE="relay"))
    with rotating(rig, relay, *SECRETS):
        valid = NEW
        logins.disconnect_database(rig, "iam")
        wait_for_problem(rig, relay, "no longer accepted")
        write_profile(profile, NEW)
    for keys in (OLD, NEW):
        user, token = tokens[keys["ACCESS_KEY_ID"]]
        assert token == aws.official_token(token, keys, HOST, str(postgres.port), user)


@pytest.mark.full
@pytest.mark.parametrize("mechanism", ["AWS_MSK_IAM", "OAUTHBEARER"])
def test_msk_iam_with_a_container_endpoint(rig, stack, mechanism):
    valid = OLD

    def agent(_):
        expiry = datetime.datetime.now(datetime.UTC) + datetime.timedelta(seconds=20)
        keys = dict(zip(["AccessKeyId", "SecretAccessKey", "Token"], valid.values(), strict=True))
        return 200, keys | {"Expiration": expiry.isoformat()}

    handler = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler"
    oauth = {"sasl.mechanism": mechanism, "sasl.jaas.config": "OAuthBearerLoginModule required;"}
    oauth |= dict.fromkeys([HANDLER, "sasl.client.callback.handler.class"], handler)

    def accepts(token):
        return key_id(aws.msk_url(token)) == valid["ACCESS_KEY_ID"]

    gate = use_gate(rig, stack, accepts, MSK_IAM if mechanism == "AWS_MSK_IAM" else oauth)
    endpoint = stack.enter_context(Service(agent)).url
    relay = rig.start(env=aws.environment(CONTAINER_CREDENTIALS_FULL_URI=endpoint))
    with rotating(rig, relay, *SECRETS):
        valid = NEW
        gate.cut()
    for token, keys in ((gate.accepted[0], OLD), (gate.accepted[-1], NEW)):
        url = aws.msk_url(token)
        assert url == aws.msk_url(aws.official_token(url, keys))


@pytest.mark.full
def test_msk_iam_with_an_assumed_role(rig, stack):
    moto = stack.enter_context(aws.Moto())
    role = 'awsRoleArn="arn:aws:iam::123456789012:role/relay" awsStsRegion="us-east-2";'
    settings = MSK_IAM | {"sasl.jaas.config": MSK_IAM["sasl.jaas.config"].replace(";", f" {role}")}
    use_gate(rig, stack, lambda token: key_id(aws.msk_url(token)).startswith("ASIA"), settings)
    rig.commit()
    rig.start(env=aws.environment(moto.url, **OLD))
    rig.assert_nothing_lost()


def decoded(part):
    return base64.urlsafe_b64decode(part + "==")


@pytest.mark.full
def test_googles_managed_kafka_with_a_service_account(rig, stack, tmp_path):
    keys = {name: Identity.authority(tmp_path, name) for name in ("old", "new")}
    valid = "old"

    def issue(call):
        signed, _, signature = urllib.parse.parse_qs(call.body)["assertion"][0].rpartition(".")
        file = tmp_path / f"{signature[:40]}.signature"
        file.write_bytes(decoded(signature))
        check = ["openssl", "dgst", "-sha256", "-prverify", keys[valid].key, "-signature", file]
        if subprocess.run(
            check, input=signed.encode(), capture_output=True, check=False
        ).returncode:
            return 400, {"error": "invalid_grant"}
        return 200, {"access_token": f"access-{valid}", "expires_in": 3600}

    def accepts(token):
        header, claims, access = map(decoded, token.split("."))
        found = json.loads(header)["alg"], json.loads(claims)["sub"], access.decode()
        return found == ("GOOG_OAUTH2_TOKEN", "relay@example.test", f"access-{valid}")

    def write_key():
        account = {"type": "service_account", "client_email": "relay@example.test"}
        account |= {"token_uri": url, "private_key": keys[valid].key.read_text()}
        return write_secret(tmp_path / "account", json.dumps(account))

    url = stack.enter_context(Service(issue)).url
    handler = "com.google.cloud.hosted.kafka.auth.GcpLoginCallbackHandler"
    gate = use_gate(rig, stack, accepts, {"sasl.mechanism": "OAUTHBEARER", HANDLER: handler})
    relay = rig.start(env={"GOOGLE_APPLICATION_CREDENTIALS": str(write_key())})
    with rotating(rig, relay, "access-old", "access-new", "PRIVATE KEY"):
        valid = "new"
        gate.cut()
        wait_for_problem(rig, relay, "invalid_grant")
        write_key()


def test_a_registered_config_gets_only_the_identity_and_secrets_it_is_allowed(
    rig, stack, start_relay, tmp_path
):
    asked = []

    def vault(call):
        asked.append(call.path)
        return 200, {"data": {"data": {"password": password}}}

    password = rig.config["database.password"]
    gate = use_gate(rig, stack, lambda token: key_id(aws.msk_url(token)) == "AKIDOLD", MSK_IAM)
    provider = {"class": logins.LENSES_VAULT, "param.vault.token": "vault-token"}
    provider["param.vault.addr"] = stack.enter_context(Service(vault)).url
    file = {f"config.providers.vault.{key}": value for key, value in provider.items()}
    file |= {"config.providers": "vault", "bootstrap.servers": rig.kafka.bootstrap}
    arguments = ["--worker", write_properties(tmp_path / "worker", file)]
    arguments += ["--allow-secret=vault:secret/app/.*", "--allow-identity=localhost"]
    worker = start_relay(None, arguments=arguments, env=aws.environment(**OLD))
    brokers = "producer.override.bootstrap.servers"
    good = rig.config | {brokers: f"localhost:{gate.port}"}

    def refusal(changes):
        reply = worker.http("POST", "/connectors", {"name": rig.name, "config": good | changes})
        assert reply.status == 400
        return reply.json["message"]

    assert "--allow-secret" in refusal({"database.password": "${vault:secret/other:password}"})
    assert f"--allow-identity '{HOST}'" in refusal({brokers: gate.address})
    assert f"--allow-identity '{HOST}'" in refusal({"database.wrapperPlugins": "iam"})
    assert (asked, gate.accepted) == ([], [])

    register(worker, good | {"database.password": "${vault:secret/app/db:password}"})
    rig.commit()
    rig.assert_nothing_lost()
