"""An HTTP service whose answers a test writes."""

import json
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self

from walpost_lab.certificates import Identity
from walpost_lab.ports import HOST, free_port


@dataclass
class Call:
    path: str
    headers: Message
    body: str


class Service:
    """`answer` gives a status, and a body that is sent as JSON. It runs on another thread."""

    def __init__(
        self,
        answer: Callable[[Call], tuple[int, object]],
        port: int = 0,
        tls: Identity | None = None,
    ) -> None:
        """`tls` is a certificate for localhost."""

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                status, reply = answer(Call(self.path, self.headers, body))
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(text := json.dumps(reply).encode())))
                self.end_headers()
                self.wfile.write(text)

            def do_POST(self) -> None:
                self.do_GET()

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer((HOST, port or free_port()), Handler)
        self.url = f"http://{HOST}:{self._server.server_port}"
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.certificate, tls.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
            self.url = f"https://localhost:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()
