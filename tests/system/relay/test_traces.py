"""Spans, as a receiver built on the official protocol definitions sees them."""

import contextlib
import re
import threading
import time
from pathlib import Path

import grpc
import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status

from tests.system.relay.rig import EXACTLY_ONCE, MEMORY_BOUND_BYTES
from walpost_lab import free_port, run_walpost, wait_until
from walpost_lab.certificates import Identity
from walpost_lab.collector import GrpcCollector, HttpCollector, MutualTls, attributes

MANUAL = Path(__file__).parents[3] / "docs/operating/traces.md"
TRACE_ID, REQUEST_ID = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
SAMPLED, UNSAMPLED = (f"00-{TRACE_ID}-{REQUEST_ID}-{flags}" for flags in ("01", "00"))
SECRET = "hunter2"
EAGER = {"OTEL_BSP_SCHEDULE_DELAY": "10", "OTEL_EXPORTER_OTLP_HEADERS": f"x-key=a%20{SECRET}"}
EXPORTED, DROPPED = "walpost_spans_exported_total", "walpost_spans_dropped_total"


def give_context(rig, context=SAMPLED, table="outbox"):
    """Rows that are written from now on have it."""
    rig.config["walpost.trace.column"] = "context"
    rig.database.execute(
        f"""ALTER TABLE {table} ADD IF NOT EXISTS context text;
        ALTER TABLE {table} ALTER context SET DEFAULT '{context}'"""
    )


def parent_in(record):
    (parent,) = (value.decode() for name, value in record.headers if name == "traceparent")
    return parent


def chain_to(record, spans):
    """The spans that lead to the record's consumer, from the top."""
    by_id = {span.span_id.hex(): span for span in spans}
    _, trace_id, span_id, _ = parent_in(record).split("-")
    chain = []
    while span := by_id.get(span_id):
        assert span.trace_id.hex() == trace_id
        chain.insert(0, span)
        span_id = span.parent_span_id.hex()
    return chain


def wait_for_count(relay, metric, least=1, **labels):
    wait_until(lambda: relay.metrics().value(metric, **labels) >= least, f"{metric} {labels}")


@pytest.mark.parametrize("kind", [HttpCollector, GrpcCollector])
def test_one_trace_joins_the_request_to_the_consumer(rig, kind):
    give_context(rig, f"traceparent={SAMPLED}\ntracestate=ot=th:8\nbaggage=user=private")
    rig.config["transforms.outbox.tracing.operation.name"] = "relay"
    with kind() as collector:
        resource = {"OTEL_SERVICE_NAME": "shop", "OTEL_RESOURCE_ATTRIBUTES": "team=caf%C3%A9%FF"}
        relay = rig.start(env=collector.env | EAGER | resource)
        before_ns = time.time_ns()
        event = rig.commit(padding=1, filler="private")
        write, read, send = spans = collector.wait_for_spans(3)
        after_ns = time.time_ns()
        (record,) = rig.kafka.read(rig.topic)
        give_context(rig, UNSAMPLED)
        rig.commit(keys=1)
        give_context(rig, SAMPLED)
        rig.commit(keys=1)
        rig.assert_nothing_lost()
        wait_for_count(relay, EXPORTED, 6)
        metrics = relay.metrics()
        rig.stop(relay)

    assert len(collector.spans()) == 6
    assert UNSAMPLED in map(parent_in, rig.kafka.read(rig.topic))
    assert chain_to(record, spans) == spans
    assert (write.trace_id.hex(), write.parent_span_id.hex()) == (TRACE_ID, REQUEST_ID)
    assert [(span.name, span.kind, span.flags, span.trace_state) for span in spans] == [
        ("db-log-write", Span.SPAN_KIND_INTERNAL, 0x301, "ot=th:8"),
        ("relay", Span.SPAN_KIND_INTERNAL, 0x101, "ot=th:8"),
        (f"send {rig.topic}", Span.SPAN_KIND_PRODUCER, 0x101, "ot=th:8"),
    ]
    times = [t for span in spans for t in (span.start_time_unix_nano, span.end_time_unix_nano)]
    assert [before_ns, *times, after_ns] == sorted([before_ns, *times, after_ns])
    source = attributes(write)
    assert int(source.pop("db.lsn")) < event.lsn
    assert int(source.pop("db.ts_ms")) == times[0] // 10**6
    xid = rig.database.value("SELECT xmin::text FROM outbox WHERE id = %s", [event.id])
    assert source == {
        "walpost.connector": rig.name,
        "db.type": "postgresql",
        "db.cdc-name": rig.config["topic.prefix"],
        "db.instance": rig.config["database.dbname"],
        "db.schema": "public",
        "db.table": "outbox",
        "db.txId": xid,
    }
    assert attributes(read)["op"] == "c"
    assert attributes(send)["messaging.destination.name"] == rig.topic
    assert attributes(send)["messaging.message.body.size"] == len(record.value)

    export = collector.exports[0]
    assert export.headers["x-key"] == f"a {SECRET}"
    resource = attributes(export.request.resource_spans[0].resource)
    assert (resource["service.name"], resource["team"]) == ("shop", "café?")
    sent = b"".join(each.request.SerializeToString() for each in collector.exports)
    for private in (b"private", record.key, event.id.encode(), b"Created", SECRET.encode()):
        assert private not in sent
    assert SECRET not in relay.log + metrics.text
    assert metrics.value(DROPPED) == 0
    names = {*re.findall(r"# TYPE (walpost_spans\S+)", metrics.text)}
    for name in names.union(*map(attributes, spans)):
        assert f"`{name}`" in MANUAL.read_text()


def test_without_an_endpoint_nothing_is_exported_and_the_context_passes_as_it_is(rig):
    give_context(rig)
    relay = rig.start(env={"OTEL_SERVICE_NAME": "shop"})
    rig.commit()
    rig.assert_nothing_lost()
    assert [parent_in(record) for record in rig.kafka.read(rig.topic)] == [SAMPLED]
    assert "walpost_spans" not in relay.metrics().text


def test_a_collector_that_hangs_holds_up_neither_events_nor_the_stop(rig):
    give_context(rig)
    released = threading.Event()
    patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "0", "OTEL_BSP_EXPORT_TIMEOUT": "0"}
    with HttpCollector() as collector, contextlib.ExitStack() as stack:
        stack.callback(released.set)
        collector.misbehave = lambda _: released.wait()
        relay = rig.start(env=collector.env | EAGER | patient)
        rig.commit(6000)
        rig.assert_nothing_lost()
        rig.wait_for_acknowledgement()
        metrics = relay.metrics()
        assert relay.peak_rss_bytes < MEMORY_BOUND_BYTES
        rig.stop(relay)
    dropped = metrics.value(DROPPED, reason="queue_full")
    assert dropped > 0
    assert dropped + metrics.value("walpost_spans_queued") == 3 * 6000


def test_a_bad_variable_is_refused_by_name(rig):
    env = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": "http/json",
    }
    for command, code in (("run", 2), ("check", 1)):
        done = run_walpost(command, *rig.connector(), env=env)
        assert done.returncode == code
        assert re.search("OTEL_EXPORTER_OTLP_PROTOCOL.*no http/json", done.stdout + done.stderr)


def endless(start, repeated):
    def misbehave(call):
        with contextlib.suppress(OSError):
            call.wfile.write(start)
            while True:
                call.wfile.write(repeated)

    return misbehave


def echo(status):
    def misbehave(call):
        key = call.headers["x-key"]
        head = f"HTTP/1.1 {status} {key}\r\nLocation: /{SECRET}\r\nConnection: close"
        call.wfile.write(f"{head}\r\n\r\n<html>{key}".encode())

    return misbehave


@pytest.mark.full
@pytest.mark.parametrize(
    ("misbehave", "reason"),
    [
        pytest.param(lambda _: None, "unreachable", id="hangs up"),
        pytest.param(endless(b"", bytes(range(256))), "unreachable", id="no HTTP"),
        pytest.param(endless(b"HTTP/1.1 200 OK\r\n\r\n", b"x" * 999), "refused", id="endless body"),
        pytest.param(endless(b"HTTP/1.1 200 OK\r\n", b"a: b\r\n"), "refused", id="endless headers"),
        pytest.param(echo(200), "refused", id="echo"),
        pytest.param(echo(307), "refused", id="redirects"),
        pytest.param(echo(401), "refused", id="no login"),
        pytest.param(echo(503), "unreachable", id="busy"),
    ],
)
def test_rubbish_from_the_collector_costs_only_spans(rig, misbehave, reason):
    give_context(rig)
    with HttpCollector() as collector:
        collector.misbehave = misbehave
        url = collector.url.replace("//", f"//me:{SECRET}@")
        env = {"OTEL_BSP_EXPORT_TIMEOUT": "2000", "OTEL_EXPORTER_OTLP_ENDPOINT": url}
        relay = rig.start(env=EAGER | env)
        rig.commit()
        wait_for_count(relay, DROPPED, 3, reason=reason)
        assert relay.http("GET", "/readyz").status == 200
        collector.misbehave = None
        rig.commit()
        relay.wait_for_log("takes spans again")
    rig.assert_nothing_lost()
    assert relay.log.count("cannot export all spans") == 1
    assert SECRET not in relay.log
    assert relay.peak_rss_bytes < MEMORY_BOUND_BYTES


@pytest.mark.full
def test_grpcs_statuses_decide_what_is_sent_again(rig):
    give_context(rig)
    with GrpcCollector() as collector:
        collector.script = [grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNAVAILABLE, 1]
        relay = rig.start(env=collector.env | EAGER | {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE": "1"})
        rig.commit()
        wait_for_count(relay, EXPORTED)
    assert [span.name for span in collector.spans()] == ["debezium-read", f"send {rig.topic}"]
    assert relay.metrics().value(DROPPED) == relay.metrics().value(DROPPED, reason="refused") == 2
    assert "gRPC status 16; check OTEL_EXPORTER_OTLP_HEADERS" in relay.log
    assert SECRET not in relay.log


@pytest.mark.full
@pytest.mark.parametrize(("kind", "other"), [(HttpCollector, "grpc"), (GrpcCollector, "")])
def test_the_wrong_protocol_is_explained(rig, kind, other):
    give_context(rig)
    with kind() as collector:
        relay = rig.start(env=collector.env | EAGER | {"OTEL_EXPORTER_OTLP_PROTOCOL": other})
        rig.commit()
        assert "4317 takes grpc" in relay.wait_for_log("cannot export all spans")


@pytest.mark.full
@pytest.mark.parametrize("kind", [HttpCollector, GrpcCollector])
def test_gzip_and_mutual_tls_with_files_that_rotate(rig, kind, tmp_path):
    give_context(rig)
    authority, stranger = (Identity.authority(tmp_path, name) for name in ("ours", "theirs"))
    client, trusted = authority.issue("relay"), tmp_path / "trusted.pem"
    trusted.write_text(stranger.certificate.read_text())
    env = {
        "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
        "OTEL_EXPORTER_OTLP_CERTIFICATE": str(trusted),
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": str(client.certificate),
        "OTEL_EXPORTER_OTLP_TRACES_CLIENT_KEY": str(client.key),
    }
    with kind(MutualTls(authority.issue("collector", host="localhost"), authority)) as collector:
        relay = rig.start(env=collector.env | EAGER | env)
        rig.commit()
        wait_for_count(relay, DROPPED, 3)
        assert "not signed by a trusted authority" in relay.log
        trusted.write_text(authority.certificate.read_text())
        rig.commit(1000)
        wait_for_count(relay, EXPORTED, 3000)
    assert len(collector.spans()) == 3000


@pytest.mark.full
def test_a_poller_traces_its_rows_and_a_stop_sends_what_is_queued(shaped):
    rig = shaped("B", "polling")
    give_context(rig, table=rig.table)
    with HttpCollector() as collector:
        relay = rig.start(env=collector.env | {"OTEL_BSP_SCHEDULE_DELAY": "3600000"})
        rig.commit(age="1 hour")
        rig.wait_until_done()
        assert not collector.exports
        rig.stop(relay)
    (record,) = rig.kafka.read(rig.topic)
    write, _, _ = chain_to(record, collector.spans())
    assert write.end_time_unix_nano - write.start_time_unix_nano >= 3600 * 10**9
    assert "db.lsn" not in attributes(write)
    assert rig.report("verify")["counts"]["delivered"] == 1


@pytest.mark.full
def test_a_dead_letter_is_an_error_that_quotes_nothing(rig):
    give_context(rig)
    rig.config |= EXACTLY_ONCE | {"errors.tolerance": "all"}
    with HttpCollector() as collector:
        rig.start(env=collector.env | EAGER)
        rig.commit(route="private, and no topic")
        rig.commit()
        spans = collector.wait_for_spans(5)
    assert [span.status.code for span in spans] == [0, Status.STATUS_CODE_ERROR, 0, 0, 0]
    assert attributes(spans[1])["error.type"] == "dead_letter"
    assert "private" not in str(spans)
    rig.assert_nothing_lost(once=True)


@pytest.mark.full
def test_activate_tracing_span_traces_every_change_of_a_plain_table(rig):
    rig.database.execute("CREATE TABLE orders (id int PRIMARY KEY, tracingspancontext text)")
    rig.publish("TABLE orders")
    rig.config = {key: value for key, value in rig.config.items() if "transforms" not in key} | {
        "table.include.list": "public.orders",
        "snapshot.mode": "no_data",
        "transforms": "trace",
        "transforms.trace.type": "io.debezium.transforms.tracing.ActivateTracingSpan",
    }
    with HttpCollector() as collector:
        rig.start(env=collector.env | EAGER)
        rig.database.execute(
            f"""INSERT INTO orders VALUES (1, NULL);
            UPDATE orders SET tracingspancontext = 'traceparent={SAMPLED}'; DELETE FROM orders"""
        )
        spans = collector.wait_for_spans(10)
    records = rig.kafka.read(f"{rig.config['topic.prefix']}.public.orders")
    chains = [chain_to(record, spans) for record in records]
    assert [(w.parent_span_id.hex(), attributes(r)["op"]) for w, r, _ in chains] == [
        ("", "c"),
        (REQUEST_ID, "u"),
        ("", "d"),
        ("", "d"),
    ]
    assert len({span.trace_id for span in spans}) == 3
