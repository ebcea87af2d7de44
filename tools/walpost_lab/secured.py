"""Servers that ask for TLS and logins, and what a client needs to reach them."""

import base64
import json
import time
from collections.abc import Mapping
from http import HTTPStatus

from confluent_kafka.admin import (
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from walpost_lab.acls import AUTHORIZER, jaas
from walpost_lab.cache import conda_prefix
from walpost_lab.certificates import Identity
from walpost_lab.kafka import Kafka
from walpost_lab.postgres import Postgres
from walpost_lab.service import Call, Service

# The servers' certificates name only this, so their address serves as a wrong host name.
SERVER_NAME = "localhost"
# It may do anything, by whichever mechanism it logs in. Any other user needs ACLs.
USER = "relay"
PASSWORD = 'a "quoted\\ pass; word='
OAUTH_SECRET = "oauth-secret"
OAUTH_SCOPE = "kafka"


def secured_postgres(authority: Identity, *hba: str) -> Postgres:
    """USER must use TLS and SCRAM, and the role `certified` a client certificate."""
    server = authority.issue("postgres", host=SERVER_NAME)
    return Postgres(
        settings={"ssl": "on", "ssl_ca_file": "root.crt"},
        hba=[
            *hba,
            f"hostnossl all {USER},certified all reject",
            "hostssl all certified all cert",
        ],
        files={
            "server.key": server.key.read_bytes(),
            "server.crt": server.certificate.read_bytes(),
            "root.crt": authority.certificate.read_bytes(),
        },
    )


class SecuredKafka(Kafka):
    """One broker with an authorizer, and the listeners TLS, MTLS and SASL (over TLS)."""

    def __init__(self, authority: Identity, *, plain_users: tuple[str, ...] = ()) -> None:
        passwords = {f"user_{user}": PASSWORD for user in (USER, *plain_users)}
        logins = {
            "plain": jaas("plain.PlainLoginModule", **passwords),
            "scram-sha-256": jaas("scram.ScramLoginModule"),
            "scram-sha-512": jaas("scram.ScramLoginModule"),
            "oauthbearer": jaas(
                "oauthbearer.OAuthBearerLoginModule",
                unsecuredLoginStringClaim_sub="broker",
                unsecuredValidatorRequiredScope=OAUTH_SCOPE,
            ),
        }
        super().__init__(
            listeners={"TLS": "SSL", "MTLS": "SSL", "SASL": "SASL_SSL"},
            advertised_host=SERVER_NAME,
            properties={
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": authority.issue("kafka", host=SERVER_NAME).pem_bundle(),
                "ssl.truststore.type": "PEM",
                "ssl.truststore.location": authority.certificate,
                "listener.name.mtls.ssl.client.auth": "required",
                "sasl.enabled.mechanisms": ",".join(logins).upper(),
                **{f"listener.name.sasl.{name}.sasl.jaas.config": v for name, v in logins.items()},
                "authorizer.class.name": AUTHORIZER,
                "super.users": f"User:ANONYMOUS;User:{USER};User:CN={USER}",
            },
        )

    def add_scram_user(self, mechanism: str) -> None:
        """Gives USER a credential for "SCRAM-SHA-256" or "SCRAM-SHA-512"."""
        credential = ScramCredentialInfo(ScramMechanism[mechanism.replace("-", "_")], 4096)
        admin = self.admin()
        change = UserScramCredentialUpsertion(USER, credential, PASSWORD.encode())
        admin.alter_user_scram_credentials([change])[USER].result()


def unsigned_token(scope: str = OAUTH_SCOPE, seconds: int = 3600) -> str:
    """A token for USER that SecuredKafka takes."""
    now = int(time.time())
    claims = {"sub": USER, "scope": scope, "iat": now - 5, "exp": now + seconds}
    parts = [json.dumps(part).encode() for part in ({"alg": "none"}, claims)]
    return "".join(base64.urlsafe_b64encode(part).decode().rstrip("=") + "." for part in parts)


def token_endpoint(port: int = 0, tls: Identity | None = None) -> Service:
    """An OAuth server that gives USER unsigned tokens in return for OAUTH_SECRET."""

    def answer(call: Call) -> tuple[int, object]:
        login = base64.b64encode(f"{USER}:{OAUTH_SECRET}".encode()).decode()
        if call.headers["Authorization"] != f"Basic {login}":
            return HTTPStatus.UNAUTHORIZED, {"error": "invalid_client"}
        scope = OAUTH_SCOPE if f"scope={OAUTH_SCOPE}" in call.body else "none"
        return HTTPStatus.OK, {"access_token": unsigned_token(scope)}

    return Service(answer, port, tls)


def newer_librdkafka() -> Mapping[str, str]:
    """An environment in which walpost loads a librdkafka that has SCRAM for Kafka 4."""
    return {"LD_LIBRARY_PATH": str(conda_prefix("librdkafka", "librdkafka>=2.8") / "lib")}
