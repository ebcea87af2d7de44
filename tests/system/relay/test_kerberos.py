"""Kerberos, with a real KDC, broker and database."""

import time

import pytest

from tests.system.relay import logins
from tests.system.relay.logins import rotating, wait_for_problem
from tests.system.relay.rig import Rig
from walpost_lab import Kafka, Postgres, outbox
from walpost_lab.kdc import REALM, Kdc
from walpost_lab.ports import HOST

pytestmark = pytest.mark.full


def keytab_login(principal, keytab):
    options = f'useKeyTab=true storeKey=true keyTab="{keytab}" principal="{principal}@{REALM}"'
    return f"com.sun.security.auth.module.Krb5LoginModule required {options};"


@pytest.fixture(scope="module")
def kdc():
    with Kdc() as kdc:
        yield kdc


@pytest.fixture(scope="module")
def kafka(kdc):
    service = f"kafka/{HOST}"
    properties = {
        "sasl.enabled.mechanisms": "GSSAPI",
        "sasl.kerberos.service.name": "kafka",
        "listener.name.sasl.gssapi.sasl.jaas.config": keytab_login(service, kdc.keytab(service)),
    }
    kafka = Kafka(listeners={"SASL": "SASL_PLAINTEXT"}, properties=properties)
    kafka.brokers[0].command.insert(1, f"-Djava.security.krb5.conf={kdc.config}")
    with kafka:
        yield kafka


def use_kerberos(rig, login):
    rig.bootstrap = rig.kafka.address("SASL")
    settings = {"security.protocol": "SASL_PLAINTEXT", "sasl.kerberos.service.name": "kafka"}
    settings["sasl.jaas.config"] = login
    rig.config |= {f"producer.override.{key}": value for key, value in settings.items()}


def test_tickets_expire_and_the_key_changes(rig, kdc):
    keytab = kdc.keytab("relay", life="15 seconds")
    use_kerberos(rig, keytab_login("relay", keytab))
    relay = rig.start(env=kdc.env)
    with rotating(rig, relay):
        rig.kafka.stop()
        voided = keytab.read_bytes()
        valid = kdc.keytab("relay").read_bytes()
        keytab.write_bytes(voided)
        time.sleep(16)  # Or the ticket that the relay has would still let it in.
        rig.kafka.start()
        wait_for_problem(rig, relay, "no ticket")
        keytab.write_bytes(valid)


def test_a_wrong_keytab_is_named(rig, kdc):
    use_kerberos(rig, keytab_login("stranger", kdc.keytab("other")))
    relay = rig.launch(env=kdc.env)
    assert relay.wait(60) == 1
    assert f"Kerberos gives stranger@{REALM} no ticket" in relay.log


def test_a_kdc_that_is_down_at_the_start_is_waited_for(rig, kdc):
    use_kerberos(rig, keytab_login("patient", kdc.keytab("patient")))
    kdc.kill()
    try:
        relay = rig.launch(env=kdc.env)
        wait_for_problem(rig, relay, "Cannot contact any KDC")
    finally:
        kdc.start()
    rig.commit()
    rig.assert_nothing_lost()


def test_both_servers_with_the_keytab_of_the_process(kdc, kafka, name, stack, start_relay):
    server = kdc.keytab(f"pg/{HOST}").read_bytes()
    postgres = Postgres(
        settings={"krb_server_keyfile": "server.keytab"},
        hba=["host all known all gss include_realm=0"],
        files={"server.keytab": server},
    )
    database = stack.enter_context(postgres).create_database(name)
    database.execute(f"{outbox.DEBEZIUM_TABLE}; {outbox.NOISE_TABLE}")
    rig = Rig(postgres, database, kafka, name, start_relay, stack)
    database.execute(f"CREATE ROLE known LOGIN REPLICATION IN ROLE {rig.role}")
    rig.config |= {"database.user": "known", "database.kerberosServerName": "pg"}
    del rig.config["database.password"]
    use_kerberos(rig, "com.sun.security.auth.module.Krb5LoginModule required useTicketCache=true;")
    own = {"KRB5_CLIENT_KTNAME": str(kdc.keytab("known")), "KRB5CCNAME": "MEMORY:own"}
    relay = rig.start(env=kdc.env | own)
    with rotating(rig, relay):
        logins.disconnect_database(rig, "known")
