"""Receivers of OpenTelemetry spans, built on the official protocol definitions."""

import gzip
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from walpost_lab.certificates import Identity
from walpost_lab.ports import HOST, free_port
from walpost_lab.waiting import wait_until

_PROTOBUF = "application/x-protobuf"


@dataclass(frozen=True)
class Export:
    """One call. The headers' names are in lower case."""

    headers: dict[str, str]
    request: ExportTraceServiceRequest


@dataclass(frozen=True)
class MutualTls:
    """The server's identity, for `localhost`, and the authority whose clients it lets in."""

    server: Identity
    authority: Identity


def attributes(message: Any) -> dict[str, object]:
    """Of a span or a resource."""
    return {
        each.key: getattr(each.value, each.value.WhichOneof("value")) for each in message.attributes
    }


class Collector:
    """Keeps all that it accepts."""

    def __init__(self, protocol: str, tls: MutualTls | None) -> None:
        self.exports: list[Export] = []
        self.port = free_port()
        self.url = f"https://localhost:{self.port}" if tls else f"http://{HOST}:{self.port}"
        self.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }

    def spans(self) -> list[Span]:
        return [
            span
            for export in list(self.exports)
            for resource in export.request.resource_spans
            for scope in resource.scope_spans
            for span in scope.spans
        ]

    def wait_for_spans(self, count: int) -> list[Span]:
        wait_until(lambda: len(self.spans()) >= count, f"{count} spans")
        return self.spans()


class HttpCollector(Collector):
    """While `misbehave` is set, it gets each call in the collector's place."""

    def __init__(self, tls: MutualTls | None = None) -> None:
        super().__init__("http/protobuf", tls)
        self.misbehave: Callable[[BaseHTTPRequestHandler], object] | None = None
        collector = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                if misbehave := collector.misbehave:
                    self.close_connection = True
                    misbehave(self)
                elif (self.path, self.headers["Content-Type"]) != ("/v1/traces", _PROTOBUF):
                    self.send_error(404)
                else:
                    self._accept(body)

            def _accept(self, body: bytes) -> None:
                headers = {name.lower(): value for name, value in self.headers.items()}
                if headers.get("content-encoding") == "gzip":
                    body = gzip.decompress(body)
                request = ExportTraceServiceRequest.FromString(body)
                collector.exports.append(Export(headers, request))
                self.send_response(200)
                self.send_header("Content-Type", _PROTOBUF)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer((HOST, self.port), Handler)
        if tls:
            trusted = tls.authority.certificate
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=trusted)
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_cert_chain(tls.server.certificate, tls.server.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()


class GrpcCollector(Collector):
    """It answers the next calls as `script` says: with that status, or by rejecting that many."""

    def __init__(self, tls: MutualTls | None = None) -> None:
        super().__init__("grpc", tls)
        self.script: list[grpc.StatusCode | int] = []
        self._server = grpc.server(ThreadPoolExecutor(1))
        register: Any = trace_service_pb2_grpc.add_TraceServiceServicer_to_server
        register(self, self._server)
        address = f"{HOST}:{self.port}"
        if tls:
            own = (tls.server.key.read_bytes(), tls.server.certificate.read_bytes())
            trusted = tls.authority.certificate.read_bytes()
            self._server.add_secure_port(address, grpc.ssl_server_credentials([own], trusted, True))
        else:
            self._server.add_insecure_port(address)

    def Export(self, request: ExportTraceServiceRequest, call: Any) -> ExportTraceServiceResponse:
        headers = dict(call.invocation_metadata())
        response = ExportTraceServiceResponse()
        step = self.script.pop(0) if self.script else 0
        if not isinstance(step, int):
            call.abort(step, f"no, to {headers}")
        if step:
            response.partial_success.rejected_spans = step
            response.partial_success.error_message = f"no, to {headers}"
        self.exports.append(Export(headers, request))
        return response

    def __enter__(self) -> Self:
        self._server.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(None).wait()
