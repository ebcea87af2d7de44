"""Secrets from a real Vault, a real Kubernetes API server, and moto's Secrets Manager."""

import pytest

from tests.system.relay import logins
from tests.system.relay.logins import LENSES_VAULT, rotating, wait_for_problem, write_secret
from walpost_lab import aws, run_walpost
from walpost_lab.secret_stores import Kubernetes, Vault

pytestmark = pytest.mark.full

NEW = "new-secret-value"
CUSTENBORDER_VAULT = "com.github.jcustenborder.kafka.config.vault.VaultConfigProvider"


@pytest.fixture(scope="module")
def vault():
    with Vault() as vault:
        vault.call("POST", "/v1/sys/auth/approle", {"type": "approle"})
        yield vault


@pytest.fixture(scope="module")
def kubernetes():
    with Kubernetes() as kubernetes:
        yield kubernetes


def assert_follows_rotation(rig, put, reference, **options):
    """`put` writes the secret that `reference`, as "alias:path", names."""
    put({"username": rig.role, "password": rig.config["database.password"]})
    rig.config["database.user"] = f"${{{reference}:username}}"
    rig.config["database.password"] = f"${{{reference}:password}}"
    relay = rig.start(**options)
    with rotating(rig, relay, NEW):
        logins.change_database_password(rig, NEW)
        wait_for_problem(rig, relay, "password authentication failed")
        put({"username": rig.role, "password": NEW})
    return relay


def refusal(rig, reference, **options):
    config, bootstrap = rig.connector()
    done = run_walpost("check", config | {"database.password": reference}, bootstrap, **options)
    assert done.returncode == 2
    return done.stdout + done.stderr


def vault_token(vault, policy, **options):
    reply = vault.call("POST", "/v1/auth/token/create", {"policies": [policy], **options})
    return reply["auth"]["client_token"]


@pytest.mark.parametrize("provider", [LENSES_VAULT, CUSTENBORDER_VAULT])
@pytest.mark.parametrize("method", ["Token", "AppRole"])
def test_vault(rig, vault, tmp_path, provider, method):
    vault.allow(rig.name, f"secret/data/{rig.name}")
    role = f"/v1/auth/approle/role/{rig.name}"
    vault.call("POST", role, {"token_policies": [rig.name]})
    values = [vault.url, method, vault.call("GET", f"{role}/role-id")["data"]["role_id"]]
    values.append(vault.call("POST", f"{role}/secret-id", {})["data"]["secret_id"])
    keys = ["vault.addr", "vault.auth.method", "app.role.id", "app.role.secret.id"]
    if provider == CUSTENBORDER_VAULT:
        keys = ["vault.address", "vault.login.by", "vault.role.id", "vault.secret.id"]
    parameters = dict(zip(keys, values, strict=True))
    parameters |= {"vault.token": vault_token(vault, rig.name)} if method == "Token" else {}
    worker = logins.declare(tmp_path, vault=(provider, parameters))
    assert "not signed by a trusted" in refusal(rig, "${vault:secret/a:b}", arguments=worker)
    options = {"arguments": worker, "env": {"VAULT_CACERT": str(vault.authority.certificate)}}
    assert "HTTP 403" in refusal(rig, "${vault:secret/other:password}", **options)
    assert "no secret there" in refusal(rig, f"${{vault:secret/{rig.name}:password}}", **options)

    def put(values):
        vault.put(rig.name, values)

    assert_follows_rotation(rig, put, f"vault:secret/{rig.name}", **options)


def lenses_worker(vault, directory, parameters):
    parameters |= {"vault.addr": vault.url, "vault.pem": vault.authority.certificate}
    return logins.declare(directory, vault=(LENSES_VAULT, parameters))


def test_a_sealed_vault_stops_nothing_while_the_password_holds(rig, vault, tmp_path):
    vault.allow(rig.name, f"secret/data/{rig.name}")
    vault.put(rig.name, {"password": rig.config["database.password"]})
    rig.config["database.password"] = f"${{vault:secret/data/{rig.name}#password}}"
    token = vault_token(vault, rig.name)
    relay = rig.start(arguments=lenses_worker(vault, tmp_path, {"vault.token": token}))
    vault.seal()
    try:
        with rotating(rig, relay, token):
            relay.wait_until(
                lambda: logins.disconnect_database(rig) or "is it sealed?" in relay.log, "a warning"
            )
    finally:
        vault.unseal()


def test_a_vault_token_is_renewed(rig, vault, tmp_path):
    vault.allow(rig.name, f"secret/data/{rig.name}")
    vault.put(rig.name, {"password": rig.config["database.password"]})
    rig.config["database.password"] = f"${{vault:secret/{rig.name}:password}}"
    token = vault_token(vault, rig.name, period="1h")
    relay = rig.start(arguments=lenses_worker(vault, tmp_path, {"vault.token": token}))

    def renewed():
        return (
            "last_renewal" in vault.call("POST", "/v1/auth/token/lookup", {"token": token})["data"]
        )

    relay.wait_until(renewed, "a renewal")


def test_users_that_vault_makes(rig, vault, tmp_path):
    admin = rig.database
    url = f"postgresql://{admin.user}:{admin.password}@{rig.postgres.address}/{admin.name}"
    create = (
        "CREATE ROLE \"{{name}}\" LOGIN REPLICATION PASSWORD '{{password}}' IN ROLE " + rig.role
    )
    server = {"plugin_name": "postgresql-database-plugin", "connection_url": url}
    vault.call("POST", f"/v1/sys/mounts/{rig.name}", {"type": "database"})
    vault.call("POST", f"/v1/{rig.name}/config/db", server | {"allowed_roles": "relay"})
    role = {"db_name": "db", "creation_statements": create, "default_ttl": "30s"}
    vault.call("POST", f"/v1/{rig.name}/roles/relay", role)
    vault.allow(rig.name, f"{rig.name}/creds/relay")
    parameters = {"vault.token": vault_token(vault, rig.name), "vault.engine.version": 1}
    for key, field in (("user", "username"), ("password", "password")):
        rig.config[f"database.{key}"] = f"${{vault:{rig.name}/creds/relay:{field}}}"
    relay = rig.start(arguments=lenses_worker(vault, tmp_path, parameters))
    streaming = "SELECT usename FROM pg_stat_replication WHERE pid = %s"
    first = admin.value(streaming, [rig.slot["active_pid"]])
    with rotating(rig, relay):
        sessions = admin.rows("SELECT pid FROM pg_stat_activity WHERE usename = %s", [first])
        vault.call("PUT", f"/v1/sys/leases/revoke-prefix/{rig.name}", {"sync": True})
        for session in sessions:
            admin.execute("SELECT pg_terminate_backend(%s)", session)
    assert admin.value(streaming, [rig.slot["active_pid"]]) not in {first, None}
    vault.call("DELETE", f"/v1/sys/mounts/{rig.name}")


def test_vault_takes_a_pods_service_account(rig, vault, kubernetes, tmp_path):
    token = write_secret(tmp_path / "token", kubernetes.service_account(rig.name))
    cluster = {"kubernetes_host": kubernetes.url, "token_reviewer_jwt": kubernetes.admin_token}
    cluster["kubernetes_ca_cert"] = kubernetes.authority.certificate.read_text()
    bound = {"bound_service_account_names": rig.name, "bound_service_account_namespaces": "default"}
    vault.call("POST", "/v1/sys/auth/kubernetes", {"type": "kubernetes"})
    vault.call("POST", "/v1/auth/kubernetes/config", cluster | {"disable_local_ca_jwt": True})
    vault.call("POST", "/v1/auth/kubernetes/role/relay", bound | {"token_policies": rig.name})
    vault.allow(rig.name, f"secret/data/{rig.name}")
    login = {"vault.auth.method": "kubernetes", "kubernetes.role": "relay"}
    worker = lenses_worker(vault, tmp_path, login | {"kubernetes.token.path": token})

    def put(values):
        vault.put(rig.name, values)

    assert_follows_rotation(rig, put, f"vault:secret/{rig.name}", arguments=worker)


def test_kubernetes(rig, kubernetes, tmp_path):
    token = write_secret(tmp_path / "token", kubernetes.service_account(rig.name))
    worker = logins.declare(
        tmp_path,
        secrets=("io.strimzi.kafka.KubernetesSecretConfigProvider", {}),
        configmaps=("io.strimzi.kafka.KubernetesConfigMapConfigProvider", {}),
    )
    options = {"arguments": worker, "env": kubernetes.pod_environment(token)}
    assert "a Role with the verb get" in refusal(rig, "${secrets:default/other:a}", **options)
    kubernetes.put("configmaps", rig.name, {"database": rig.config["database.dbname"]})
    rig.config["database.dbname"] = f"${{configmaps:default/{rig.name}:database}}"

    def put(values):
        kubernetes.put("secrets", rig.name, values)

    assert_follows_rotation(rig, put, f"secrets:default/{rig.name}", **options)


def test_secrets_manager_with_a_web_identity(rig, stack, tmp_path):
    moto = stack.enter_context(aws.Moto())
    provider = "com.amazonaws.kafka.config.providers.SecretsManagerConfigProvider"
    env = aws.environment(
        moto.url,
        ROLE_ARN="arn:aws:iam::123456789012:role/relay",
        WEB_IDENTITY_TOKEN_FILE=str(write_secret(tmp_path / "token", "fake.web.identity")),
    )
    options = {"arguments": logins.declare(tmp_path, aws=(provider, {})), "env": env}
    assert "ResourceNotFoundException" in refusal(rig, "${aws:other:password}", **options)
    assert_follows_rotation(rig, lambda values: moto.put("app/db", values), "aws:app/db", **options)
