"""A relay that writes Avro, while its registry is down, strict, secured or broken."""

import base64
import json
import re
import ssl
import threading

import pytest

from tests.system.differential.case import REGISTRY
from tests.system.differential.cases.avro import apicurio, confluent
from tests.system.differential.registered import Decoder
from tests.system.relay import plain
from tests.system.relay.rig import EXACTLY_ONCE
from tests.system.relay.test_takeover import (
    partitions_by_key,
    relay_for_a_while,
    start_debezium,
    stop_debezium,
    take_over,
)
from walpost_lab import Connect, free_port, secured, wait_until
from walpost_lab.certificates import STORE_PASSWORD, Identity
from walpost_lab.fake_registry import FakeRegistry
from walpost_lab.registry import Registry

FORMATS = {"confluent": confluent(), "apicurio2": apicurio(2), "apicurio3": apicurio(3)}
CONVERTERS = ["confluent", *(pytest.param(f"apicurio{v}", marks=pytest.mark.full) for v in "23")]
PASSWORD = "registry-password"
USER_INFO = {
    "basic.auth.credentials.source": "USER_INFO",
    "basic.auth.user.info": f"app:{PASSWORD}",
}
BASIC_LOGIN = "Basic " + base64.b64encode(f"app:{PASSWORD}".encode()).decode()


@pytest.fixture
def fake():
    with FakeRegistry() as registry:
        yield registry


@pytest.fixture(scope="module")
def real():
    with Registry() as registry:
        yield registry


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.full)])
def registry(request):
    return request.getfixturevalue(request.param)


def use(rig, registry, converters):
    kept = {key: value for key, value in rig.config.items() if ".converter" not in key}
    own = {key: value.replace(REGISTRY, registry.url) for key, value in converters.items()}
    rig.config = kept | own


def capture_orders(rig, registry, converters):
    rig.database.execute("CREATE TABLE orders (id int PRIMARY KEY, note text)")
    rig.database.execute(f"GRANT SELECT ON orders TO {rig.role}")
    plain.capture(rig, "orders")
    del rig.config["heartbeat.interval.ms"]
    use(rig, registry, converters)


def orders(rig, registry):
    rig.wait_for_acknowledgement()
    decoder = Decoder(registry, rig.config)
    rows = [decoder.datum(r, "value")["after"] for r in rig.kafka.read(f"{rig.name}.public.orders")]
    return sorted(rows, key=lambda row: row["id"])


def findings(rig):
    done = rig.command("check", "--json")
    found = [f for f in json.loads(done.stdout)["findings"] if f["subject"] == "registry"]
    return done.returncode, " ".join(finding["message"] for finding in found)


@pytest.mark.parametrize("delivery", [{}, pytest.param(EXACTLY_ONCE, marks=pytest.mark.full)])
def test_an_outage_is_waited_out_on_the_same_stream_and_makes_no_dead_letter(rig, fake, delivery):
    use(rig, fake, confluent())
    rig.config |= {"errors.tolerance": "all", "provide.transaction.metadata": "true"} | delivery
    relay = rig.start()
    sender = rig.slot["active_pid"]
    fake.stop()
    waiting = rig.commit(5)
    relay.wait_for_log("Nothing is lost; waiting for it")
    assert "schema registry" in relay.http("GET", "/readyz").text
    assert rig.confirmed_lsn < waiting.lsn

    fake.start()
    rig.assert_nothing_lost(once=True)
    assert rig.slot["active_pid"] == sender
    assert rig.dead_letter_topic not in rig.kafka.topics()
    wait_until(lambda: relay.http("GET", "/readyz").status == 200, "the relay to be ready")
    markers = rig.kafka.wait_for_records(f"{rig.name}.transaction", 2)
    counts = {Decoder(fake, rig.config).datum(each, "value")["event_count"] for each in markers}
    assert counts == {None, 5}


def test_a_stop_ends_the_wait_for_a_registry_that_hangs_and_loses_nothing(rig, fake):
    use(rig, fake, confluent({"http.read.timeout.ms": "60000"}))
    released = threading.Event()
    fake.intercept = lambda _: released.wait() and None
    relay = rig.start()
    rig.commit(5)
    wait_until(lambda: fake.requests, "a request")
    rig.stop(relay)
    released.set()
    rig.start()
    rig.assert_nothing_lost(once=True)


@pytest.mark.parametrize(
    "converters",
    CONVERTERS,
)
def test_an_incompatible_change_is_foreseen_by_check_and_then_holds(rig, registry, converters):
    capture_orders(rig, registry, FORMATS[converters])
    rig.config["errors.tolerance"] = "all"
    code, said = findings(rig)
    assert (code, registry.subjects(rig.name)) == (0, {})
    assert f"the subject {rig.name}.public.orders-value will take a new schema" in said

    relay = rig.start()
    rig.database.execute("INSERT INTO orders VALUES (1, 'a')")
    assert orders(rig, registry) == [{"id": 1, "note": "a"}]
    assert f"{rig.name}.public.orders-value has the schema" in findings(rig)[1]
    subject = f"{rig.name}.public.orders" + (".Value" if converters == "apicurio3" else "-value")
    registry.require_compatibility(subject)
    before = registry.subjects(rig.name)

    rig.database.execute("ALTER TABLE orders ADD n int DEFAULT 0")
    assert findings(rig)[0] == 0
    rig.database.execute("ALTER TABLE orders ALTER n SET NOT NULL, ALTER n DROP DEFAULT")
    code, said = findings(rig)
    assert code == 1
    assert f"the subject {subject} does not take" in said
    assert "n is new and has no default" in said

    rig.database.execute("INSERT INTO orders VALUES (2, 'b', 7)")
    held = relay.wait_for_log(f"the subject {subject} does not take")
    assert "held at event" in held
    assert "n is new and has no default" in held
    assert registry.subjects(rig.name) == before
    assert rig.dead_letter_topic not in rig.kafka.topics()

    registry.confluent("PUT", f"/config/{subject}", {"compatibility": "NONE"})
    assert orders(rig, registry)[1] == {"id": 2, "note": "b", "n": 7}


@pytest.mark.parametrize(
    ("converters", "off", "latest"),
    [
        ("confluent", "auto.register.schemas", "use.latest.version"),
        *(
            pytest.param(
                f"apicurio{version}",
                "apicurio.registry.auto-register",
                "apicurio.registry.find-latest",
                marks=pytest.mark.full,
            )
            for version in (2, 3)
        ),
    ],
)
def test_without_registering_it_looks_up_its_own_schema_or_takes_the_latest(
    rig, registry, converters, off, latest
):
    if converters == "apicurio3" and isinstance(registry, FakeRegistry):
        capture_orders(rig, registry, apicurio(3, {"dereference-schema": "true"}))
    else:
        capture_orders(rig, registry, FORMATS[converters])
    relay = rig.start()
    rig.database.execute("INSERT INTO orders VALUES (1, 'a')")
    rig.wait_for_acknowledgement()
    rig.stop(relay)
    registered = registry.subjects(rig.name)

    rig.config |= {f"{part}.converter.{off}": "false" for part in ("key", "value")}
    relay = rig.start()
    rig.database.execute("INSERT INTO orders VALUES (2, 'b')")
    rig.database.execute("ALTER TABLE orders ADD n int; INSERT INTO orders VALUES (3, 'c', 7)")
    relay.wait_for_log("lacks the record's schema")
    rig.stop(relay)

    rig.config[f"value.converter.{latest}"] = "true"
    rig.start()
    assert orders(rig, registry) == [{"id": n + 1, "note": "abc"[n]} for n in range(3)]
    assert registry.subjects(rig.name) == registered


def test_a_keys_latest_schema_must_have_all_its_columns(rig, fake):
    capture_orders(rig, fake, confluent())
    relay = rig.start()
    rig.database.execute("INSERT INTO orders VALUES (1, 'a')")
    rig.wait_for_acknowledgement()
    rig.stop(relay)
    rig.config["key.converter.auto.register.schemas"] = "false"
    rig.config["key.converter.use.latest.version"] = "true"
    rig.database.execute(
        "ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, note)"
    )
    rig.database.execute("INSERT INTO orders VALUES (1, 'b')")

    assert "lacks the field note" in rig.launch().wait_for_log("held at event")


def test_a_mask_does_not_miss_a_column_that_avro_renames(rig, fake):
    capture_orders(rig, fake, confluent())
    rig.database.execute('ALTER TABLE orders RENAME note TO "card-no"')
    rig.config |= {
        "transforms": "unwrap,mask",
        "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
        "transforms.mask.type": "org.apache.kafka.connect.transforms.MaskField$Value",
        "transforms.mask.fields": "card-no",
    }
    done = rig.command("check")
    assert (done.returncode, "is called 'card_no'" in done.stdout) == (1, True)


def test_the_next_address_is_tried_if_the_first_is_no_registry(rig, fake):
    with FakeRegistry() as proxy:
        proxy.intercept = lambda _: (404, b"default backend - 404")
        urls = f"{proxy.confluent_url},{fake.confluent_url}"
        capture_orders(rig, fake, confluent({"schema.registry.url": urls}))
        rig.start()
        rig.database.execute("INSERT INTO orders VALUES (1, 'a')")
        assert orders(rig, fake) == [{"id": 1, "note": "a"}]


@pytest.mark.parametrize("converters", CONVERTERS)
def test_verify_and_replay_work_and_only_what_sends_registers(rig, registry, converters):
    use(rig, registry, FORMATS[converters])
    del rig.config["heartbeat.interval.ms"]
    rig.config["snapshot.mode"] = "no_data"
    rig.kafka.create_topic(rig.topic)
    missed = rig.commit(1)
    relay = rig.start()
    rig.wait_for_acknowledgement()
    assert rig.command("verify").returncode == 1
    assert rig.command("replay", "--id", missed.id).returncode == 0
    assert registry.subjects(rig.name) == {}

    assert rig.command("replay", "--id", missed.id, "--yes").returncode == 0
    rig.commit(3)
    rig.assert_nothing_lost(once=True)
    rig.wait_for_acknowledgement()
    rig.stop(relay)
    assert rig.command("verify").returncode == 0
    decoder = Decoder(registry, rig.config)
    numbers = {decoder.datum(record, "value")["n"] for record in rig.kafka.read(rig.topic)}
    assert numbers == rig.committed

    rig.database.execute("""UPDATE outbox SET payload = payload || '{"n": 0}'""")
    assert rig.command("verify").returncode == 1


def test_verify_does_not_blame_rows_for_a_registry_that_is_down(rig, fake):
    use(rig, fake, confluent())
    rig.commit(1)
    rig.start()
    rig.assert_nothing_lost()
    fake.stop()
    for arguments in (["verify"], ["replay", "--since", "1h"]):
        done = rig.command(*arguments)
        assert (done.returncode, done.stdout) == (1, "")
        assert "schema registry" in done.stderr


def test_broken_replies_are_named_and_show_no_secret(rig, fake):
    capture_orders(rig, fake, confluent(USER_INFO))
    echo = {"error_code": 42201, "message": f"not for {PASSWORD} or {BASIC_LOGIN}"}
    replies = [
        ((200, f"<html>{PASSWORD}".encode()), "JSON"),
        ((200, b"[" * 100_000), "JSON"),
        ((200, {"id": PASSWORD}), "no valid `id`"),
        ((200, b" " * (3 << 20)), "MiB|bytes|large"),
        ((404, b"<html>"), "not as a registry does"),
        ((503, echo), "HTTP status 503"),
        ((401, echo), "refuses the login"),
        ((422, echo), r"HTTP status 422: not for \*{8} or Basic \*{8}"),
    ]
    for reply, complaint in replies:
        fake.intercept = lambda _, reply=reply: reply
        done = rig.command("check")
        assert done.returncode == 1
        assert re.search(complaint, done.stdout), complaint
        assert PASSWORD not in done.stdout + done.stderr
        assert BASIC_LOGIN not in done.stdout + done.stderr


def test_a_refused_login_ends_a_new_relay_but_one_that_got_in_follows_a_rotation(
    rig, fake, tmp_path
):
    secrets = tmp_path / "secrets.properties"
    secrets.write_text("login=app:wrong")
    use(rig, fake, confluent(USER_INFO | {"basic.auth.user.info": f"${{file:{secrets}:login}}"}))
    del rig.config["heartbeat.interval.ms"]
    accepted = [BASIC_LOGIN]
    fake.intercept = lambda asked: None if asked.headers["authorization"] in accepted else (401, {})
    rig.commit(1)
    relay = rig.launch()
    assert relay.wait() == 1
    assert "refuses the login" in relay.log
    rig.wait_for_idle_slot()

    secrets.write_text(f"login=app:{PASSWORD}")
    relay = rig.start()
    rig.assert_nothing_lost()
    accepted[0] = "Basic " + base64.b64encode(b"app:rotated-password").decode()
    rig.commit(1, route=f"{rig.name}-needs-a-subject")
    with rig.load():
        relay.wait_for_log("refuses the login")
        secrets.write_text("login=app:rotated-password")
        relay.wait_for_log("the schema registry answers again")
    rig.assert_nothing_lost(once=True)
    assert "-password" not in relay.log


def test_each_login_reaches_the_registry(rig, fake):
    capture_orders(rig, fake, {})
    with secured.token_endpoint() as endpoint:
        oauth = {"client.id": secured.USER, "client.secret": secured.OAUTH_SECRET}
        logins = [
            (confluent(USER_INFO), BASIC_LOGIN),
            (confluent({f"schema.registry.{k}": v for k, v in USER_INFO.items()}), BASIC_LOGIN),
            (
                confluent(
                    {
                        "schema.registry.url": f"http://127.0.0.1:{free_port()}, "
                        + fake.confluent_url.replace("//", f"//app:{PASSWORD}@")
                    }
                ),
                BASIC_LOGIN,
            ),
            (
                confluent(
                    {"bearer.auth.credentials.source": "STATIC_TOKEN", "bearer.auth.token": "t0k"}
                ),
                "Bearer t0k",
            ),
            (
                confluent(
                    {f"bearer.auth.{key}": value for key, value in oauth.items()}
                    | {"bearer.auth.credentials.source": "OAUTHBEARER"}
                    | {"bearer.auth.issuer.endpoint.url": endpoint.url}
                ),
                "Bearer ey",
            ),
            (apicurio(2, {"auth.username": "app", "auth.password": PASSWORD}), BASIC_LOGIN),
            (
                apicurio(
                    3,
                    {f"auth.{key}": value for key, value in oauth.items()}
                    | {"auth.service.token.endpoint": endpoint.url},
                ),
                "Bearer ey",
            ),
        ]
        for converters, expected in logins:
            use(rig, fake, converters)
            fake.requests.clear()
            assert findings(rig)[0] == 0
            sent = {request.headers["authorization"][: len(expected)] for request in fake.requests}
            assert sent == {expected}


@pytest.mark.full
def test_tls_checks_the_registry_and_shows_it_a_certificate(rig, tmp_path):
    authority = Identity.authority(tmp_path, "authority")
    server, client = authority.issue("registry", host="localhost"), authority.issue("relay")
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
    context.load_cert_chain(server.certificate, server.key)
    context.verify_mode = ssl.CERT_REQUIRED
    trust = {"truststore.location": str(authority.certificate), "truststore.type": "PEM"}
    own = {"keystore.location": str(client.pkcs12()), "keystore.password": STORE_PASSWORD}
    with FakeRegistry(context) as fake:
        capture_orders(rig, fake, {})
        for keys, code in ((trust | own, 0), (trust, 1), (own, 1)):
            use(rig, fake, confluent({f"schema.registry.ssl.{k}": v for k, v in keys.items()}))
            assert findings(rig)[0] == code
        use(rig, fake, apicurio(3, {f"tls.{k}": v for k, v in (trust | own).items()}))
        assert findings(rig)[0] == 0


@pytest.mark.full
@pytest.mark.parametrize("converters", FORMATS)
def test_a_cut_over_under_load_adds_no_version_and_moves_no_key(rig, real, stack, converters):
    use(rig, real, FORMATS[converters])
    rig.config["heartbeat.interval.ms"] = "200"
    rig.config["provide.transaction.metadata"] = "true"
    worker = stack.enter_context(Connect(rig.kafka, converters=[converters]))
    start_debezium(rig, worker, stack)
    with rig.load():
        relay_for_a_while(rig)
        stop_debezium(rig, worker)
        debeziums = real.subjects()
        rig.wait_for_more_commits()
        take_over(rig, worker.worker_file)
        relay_for_a_while(rig)

    rig.assert_nothing_lost()
    assert f"default/{rig.topic}-value" in debeziums
    assert real.subjects() == debeziums
    # Each key has one form in bytes, and so one partition.
    assert [len(partitions) for partitions in partitions_by_key(rig).values()] == [1] * 10
