"""A schema registry in this process, for tests that cannot afford a JVM or that need faults.

It has those calls of Confluent's and Apicurio's APIs that walpost makes, at Apicurio's paths.
"""

import json
import re
import ssl
import threading
import urllib.parse
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from walpost_lab.ports import HOST, free_port
from walpost_lab.registry import RegistryClient

Answer = tuple[int, object]
# So that an id of the wrong kind finds nothing.
_FIRST_GLOBAL_ID = 70000


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: Mapping[str, str]  # By name in lower case.
    body: str


@dataclass
class _Version:
    subject: tuple[str, str]
    text: str
    references: list[dict[str, str]]
    ids: dict[str, Any]


class _RefusalError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.answer = status, {"error_code": status * 100 + 1, "message": message}


class FakeRegistry(RegistryClient):
    """`intercept` sees each request first, and may answer it with a status and JSON or bytes."""

    def __init__(self, tls: ssl.SSLContext | None = None) -> None:
        self.port = free_port()
        super().__init__(f"https://localhost:{self.port}" if tls else f"http://{HOST}:{self.port}")
        self.intercept: Callable[[Request], Answer | None] = lambda _: None
        self.requests: list[Request] = []
        self.versions: list[_Version] = []
        self.strict: set[str] = set()
        self._tls = tls
        self._lock = threading.Lock()
        self._server: ThreadingHTTPServer | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Starts it, or starts it again with the same schemas."""
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
                headers = {name.lower(): value for name, value in self.headers.items()}
                status, reply = registry.answer(Request(self.command, self.path, headers, body))
                data = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(data)))
                self.end_headers()
                self.wfile.write(data)

            do_GET = do_POST = do_PUT = serve

            def log_message(self, *_: object) -> None:
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

            def handle_error(self, *_: object) -> None:
                pass  # A client that gives up on a reply is part of the tests.

        self._server = Server((HOST, self.port), Handler)
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()

    def stop(self) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def answer(self, request: Request) -> Answer:
        self.requests.append(request)
        if answer := self.intercept(request):
            return answer
        url = urllib.parse.urlsplit(request.path)
        parts = [urllib.parse.unquote(part) for part in url.path.split("/")[1:]]
        query = dict(urllib.parse.parse_qsl(url.query))
        try:
            with self._lock:
                if parts[:3] == ["apis", "ccompat", "v7"]:
                    return 200, self._confluent(request, parts[3:])
                if parts[:2] == ["apis", "registry"]:
                    return 200, self._apicurio(request, parts[2] == "v2", parts[3:], query)
        except _RefusalError as refusal:
            return refusal.answer
        return 404, b"<html>no such page</html>"

    def _confluent(self, request: Request, parts: list[str]) -> object:
        text = json.loads(request.body or "{}").get("schema", "")
        match [request.method, *parts]:
            case ["POST", "subjects", name, "versions"]:
                version = self._register(("default", name), text, [])
            case ["POST", "subjects", name]:
                version = self._last(lambda v: (v.subject[1], v.text) == (name, text))
            case ["GET", "subjects", name, "versions", "latest"]:
                version = self._last(lambda v: v.subject[1] == name)
            case ["GET", "schemas", "ids", number]:
                version = self._last(lambda v: v.ids["contentId"] == int(number))
            case ["POST", "compatibility", "subjects", name, "versions"]:
                return {"is_compatible": self._allows(("default", name), text)}
            case ["PUT", "config", name]:
                (self.strict.discard if "NONE" in request.body else self.strict.add)(name)
                return {}
            case _:
                raise _RefusalError(405, "no such call")
        return {"id": version.ids["contentId"], "schema": version.text}

    def _apicurio(self, request: Request, v2: bool, parts: list[str], query: Any) -> object:
        match [request.method, *parts]:
            case ["POST", "groups", group, "artifacts"] if v2:
                subject = group, request.headers["x-registry-artifactid"]
                return self._register(subject, request.body, []).ids
            case ["POST", "groups", group, "artifacts"]:
                made = json.loads(request.body)
                content = made["firstVersion"]["content"]
                subject = group, made["artifactId"]
                version = self._register(subject, content["content"], content["references"])
                return {"version": version.ids}
            case [method, "groups", group, "artifacts", name, *rest]:
                self._last(lambda v: v.subject == (group, name))
                return self._artifact((group, name), [method, *rest], request.body)
            case ["POST", "search", "versions"]:
                wanted = (query["groupId"], query["artifactId"]), request.body
                return {"versions": [v.ids for v in self.versions if (v.subject, v.text) == wanted]}
            case ["GET", "search", "artifacts"]:
                subjects = {version.subject for version in self.versions}
                return {"artifacts": [{"groupId": g, "artifactId": name} for g, name in subjects]}
            case ["GET", "ids", kind, number, *rest]:
                version = self._last(lambda v: v.ids[kind[:-1]] == int(number))
                return version.references if rest else version.text.encode()
        raise _RefusalError(405, "no such call")

    def _artifact(self, subject: tuple[str, str], call: list[str], body: str) -> object:
        own = [version for version in self.versions if version.subject == subject]
        match call:
            case ["GET", "versions"]:
                return {"count": len(own), "versions": [version.ids for version in reversed(own)]}
            case ["GET", "meta"] | ["GET", "versions", "branch=latest"]:
                return own[-1].ids
            case ["GET", "versions", number, *_]:
                return own[int(number) - 1].ids
            case ["POST", "meta"]:
                return self._last(lambda v: (v.subject, v.text) == (subject, body)).ids
        text = body if call == ["PUT", "test"] else json.loads(body)["content"]["content"]
        if not self._allows(subject, text):
            raise _RefusalError(409, "incompatible")
        return {}

    def _last(self, wanted: Callable[[_Version], bool]) -> _Version:
        for version in reversed(self.versions):
            if wanted(version):
                return version
        raise _RefusalError(404, "not found")

    def _allows(self, subject: tuple[str, str], text: str) -> bool:
        """A strict subject takes no schema that has a plain required field which the last lacks."""
        texts = [version.text for version in self.versions if version.subject == subject]
        if not texts or subject[1] not in self.strict:
            return True
        return all(field in texts[-1] for field in re.findall(r'{"name":"\w+","type":"\w+"}', text))

    def _register(self, subject: tuple[str, str], text: str, references: Any) -> _Version:
        same = [v for v in self.versions if (v.text, v.references) == (text, references)]
        for version in same:
            if version.subject == subject:
                return version
        if not self._allows(subject, text):
            raise _RefusalError(409, "incompatible")
        ids = {
            "globalId": _FIRST_GLOBAL_ID + len(self.versions),
            "contentId": same[0].ids["contentId"] if same else len(self.versions) + 1,
            "version": str(1 + sum(version.subject == subject for version in self.versions)),
        }
        self.versions.append(_Version(subject, text, references, ids))
        return self.versions[-1]
