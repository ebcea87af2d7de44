"""A real Vault and a real Kubernetes API server, from conda-forge."""

import base64
import json
import ssl
import urllib.request
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from walpost_lab.cache import conda_prefix
from walpost_lab.certificates import Identity
from walpost_lab.ports import HOST, free_port
from walpost_lab.process import Process, Server

_ADMIN_TOKEN = "lab-admin-token"


class _Store(Server):
    """A JSON API over TLS, whose certificate `authority` has signed."""

    def __init__(self, kind: str) -> None:
        super().__init__(kind)
        self.authority = Identity.authority(self.directory, "authority")
        self.port = free_port()
        self.admin_token = _ADMIN_TOKEN
        self.url = f"https://localhost:{self.port}"
        self._identity = self.authority.issue("server", host="localhost")
        self._processes: list[Process] = []

    def call(self, method: str, path: str, body: object = None) -> Any:
        """As the administrator. Any status but a success raises."""
        context = ssl.create_default_context(cafile=self.authority.certificate)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context)
        headers = {"Authorization": f"Bearer {_ADMIN_TOKEN}", "Content-Type": "application/json"}
        data = None if body is None else json.dumps(body).encode()
        call = urllib.request.Request(self.url + path, data, headers, method=method)
        with urllib.request.build_opener(*handlers).open(call, timeout=60) as reply:
            return json.loads(reply.read() or "null")

    def kill(self) -> None:
        while self._processes:
            self._processes.pop().kill()

    def _run(self, *command: str | Path) -> Process:
        log = self.directory / f"{Path(command[0]).name}.log"
        self._processes.append(Process(command, log, env={"HOME": str(self.directory)}))
        return self._processes[-1]

    def _answers(self, path: str) -> bool:
        try:
            self.call("GET", path)
        except OSError:
            return False
        return True


class Vault(_Store):
    """In development mode, with version 2 of the KV engine at `secret`."""

    def __init__(self) -> None:
        super().__init__("vault")

    def start(self) -> None:
        files = {"tls_cert_file": self._identity.certificate, "tls_key_file": self._identity.key}
        listener = {"address": f"{HOST}:{self.port}", "cluster_address": f"{HOST}:{free_port()}"}
        config = self.directory / "vault.json"
        config.write_text(json.dumps({"listener": {"tcp": listener | files}}, default=str))
        server = self._run(
            conda_prefix("vault", "vault=1.21.4") / "bin/vault",
            *("server", "-dev", "-dev-no-store-token", f"-dev-root-token-id={_ADMIN_TOKEN}"),
            *(f"-dev-listen-address={HOST}:{free_port()}", f"-config={config}"),
        )
        self._unseal_key = server.wait_for_log("Unseal Key:", timeout=240).split()[-1]
        server.wait_until(lambda: self._answers("/v1/secret/config"), "the KV engine", 240)

    def put(self, name: str, values: Mapping[str, str]) -> None:
        self.call("POST", f"/v1/secret/data/{name}", {"data": values})

    def allow(self, policy: str, path: str) -> None:
        rule = {"path": {path: {"capabilities": ["read"]}}}
        self.call("PUT", f"/v1/sys/policies/acl/{policy}", {"policy": json.dumps(rule)})

    def seal(self) -> None:
        self.call("PUT", "/v1/sys/seal")

    def unseal(self) -> None:
        self.call("PUT", "/v1/sys/unseal", {"key": self._unseal_key})


class Kubernetes(_Store):
    """An API server that enforces roles. It runs no pods."""

    def __init__(self) -> None:
        super().__init__("kubernetes")

    def start(self) -> None:
        programs = conda_prefix("kubernetes", "kubernetes-server=1.34.3", "etcd") / "bin"
        etcd, peer = (f"http://{HOST}:{free_port()}" for _ in range(2))
        self._run(
            *(programs / "etcd", f"--data-dir={self.directory / 'etcd'}"),
            *(f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
        )
        tokens = self.directory / "tokens.csv"
        tokens.write_text(f"{_ADMIN_TOKEN},admin,1,system:masters\n")
        key = self._identity.key

        server = self._run(
            *(programs / "kube-apiserver", f"--etcd-servers={etcd}", "--authorization-mode=RBAC"),
            *(
                f"--bind-address={HOST}",
                f"--advertise-address={HOST}",
                f"--secure-port={self.port}",
            ),
            *(f"--tls-cert-file={self._identity.certificate}", f"--tls-private-key-file={key}"),
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
            *(f"--service-account-issuer={self.url}", f"--token-auth-file={tokens}"),
            "--endpoint-reconciler-type=none",
        )
        server.wait_until(lambda: self._answers("/api/v1/namespaces/default"), "the API", 300)

    def put(self, kind: str, name: str, values: Mapping[str, str]) -> None:
        """Writes one of the "secrets" or "configmaps" of the namespace `default`."""
        if kind == "secrets":
            values = {key: base64.b64encode(text.encode()).decode() for key, text in values.items()}
        path, body = (
            f"/api/v1/namespaces/default/{kind}",
            {"metadata": {"name": name}, "data": values},
        )
        if self._answers(f"{path}/{name}"):
            self.call("PUT", f"{path}/{name}", body)
        else:
            self.call("POST", path, body)

    def service_account(self, name: str) -> str:
        """Makes one that may get only the Secret and the ConfigMap of its name. Returns a token."""
        named = {"metadata": {"name": name}}
        accounts = "/api/v1/namespaces/default/serviceaccounts"
        rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/default"
        rule = {"apiGroups": [""], "resources": ["secrets", "configmaps"], "verbs": ["get"]}
        binding = {
            "subjects": [{"kind": "ServiceAccount", "name": name}],
            "roleRef": {"kind": "Role", "name": name},
        }
        self.call("POST", accounts, named)
        self.call("POST", f"{rbac}/roles", {**named, "rules": [{**rule, "resourceNames": [name]}]})
        self.call("POST", f"{rbac}/rolebindings", {**named, **binding})
        return str(self.call("POST", f"{accounts}/{name}/token", {"spec": {}})["status"]["token"])

    def pod_environment(self, token_file: Path) -> dict[str, str]:
        return {
            "KUBERNETES_MASTER": "",
            "KUBERNETES_SERVICE_HOST": "localhost",
            "KUBERNETES_SERVICE_PORT": str(self.port),
            "KUBERNETES_CERTS_CA_FILE": str(self.authority.certificate),
            "KUBERNETES_AUTH_SERVICEACCOUNT_TOKEN": str(token_file),
        }
