"""What the tests of logins and secret stores share."""

import contextlib

from tests.system.api.views import health, wait_for_state
from walpost_lab.java import write_properties
from walpost_lab.login_gates import KafkaGate

LENSES_VAULT = "io.lenses.connect.secrets.providers.VaultSecretProvider"
MSK_IAM = {
    "sasl.mechanism": "AWS_MSK_IAM",
    "sasl.jaas.config": "software.amazon.msk.auth.iam.IAMLoginModule required;",
    "sasl.client.callback.handler.class": "software.amazon.msk.auth.iam.IAMClientCallbackHandler",
}


def write_secret(path, text):
    """At once, as the kubelet does."""
    path.with_suffix(".new").write_text(text)
    return path.with_suffix(".new").replace(path)


def declare(directory, **providers):
    """The arguments for a worker file with these providers, each a class and its parameters."""
    worker = {"config.providers": ",".join(providers)}
    for alias, (class_name, parameters) in providers.items():
        worker[f"config.providers.{alias}.class"] = class_name
        worker |= {f"config.providers.{alias}.param.{k}": v for k, v in parameters.items()}
    return ["--worker", write_properties(directory / "worker.properties", worker)]


def use_gate(rig, stack, accepts, settings):
    """Sends the rig's relays to Kafka through a login that `accepts` judges."""
    gate = stack.enter_context(KafkaGate(rig.kafka.brokers[0].ports["PLAINTEXT"], accepts))
    rig.bootstrap = gate.address
    settings = {"security.protocol": "SASL_PLAINTEXT"} | settings
    rig.config |= {f"producer.override.{key}": value for key, value in settings.items()}
    return gate


def disconnect_database(rig, user=None):
    sql = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = %s"
    rig.database.execute(sql, [user or rig.role])


def change_database_password(rig, password):
    rig.database.execute(f"ALTER ROLE {rig.role} PASSWORD '{password}'")
    disconnect_database(rig)


def wait_for_problem(rig, relay, words):
    def shown():
        entry = health(relay, rig.name)
        return not entry["ready"] and words in entry["problem"]

    relay.wait_until(shown, f"health to say {words!r}", 120)


@contextlib.contextmanager
def rotating(rig, relay, *secrets):
    """Whatever happens inside, under load, this relay delivers everything and shows no secret."""
    with rig.load():
        rig.wait_for_more_commits(6)
        yield
        rig.wait_for_more_commits(6)
    rig.assert_nothing_lost(timeout=120)
    wait_for_state(relay, rig.name, "streaming")
    shown = relay.log + relay.http("GET", "/readyz").text + relay.metrics().text
    assert not [secret for secret in secrets if secret in shown]
