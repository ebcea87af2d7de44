"""The Helm chart, with real helm and a real API server. No pod runs: walpost is started here, with
the command line, the variables and the files that the chart gives a pod."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.system.api.views import wait_for_state
from walpost_lab import Relay, run_walpost
from walpost_lab.cache import conda_prefix
from walpost_lab.ports import HOST
from walpost_lab.secret_stores import Kubernetes

pytestmark = [
    pytest.mark.full,
    pytest.mark.skipif(not shutil.which("micromamba"), reason="helm needs micromamba on PATH"),
]

CHART = Path(__file__).parents[3] / "docker/helm/walpost"
EXAMPLE = CHART.with_name("example.yaml")
PASSWORD = "${dir:/secrets/orders-db:password}"


def connector(slot, **more):
    return {"config": {"database.hostname": "db", "slot.name": slot}, **more}


EVERYTHING = {
    "image": {"tag": "1", "pullSecrets": ["registry"]},
    "connectors": {
        "Pay_ments": connector("a", group="shop", secrets=["shop.db", "kafka"]),
        "refunds": connector("b", group="shop", secrets=["shop.db"]),
        "2024": connector("c"),
    },
    "secrets": ["kafka"],
    "pods": {
        "args": ["--debezium-metrics"],
        "env": [{"name": "TZ", "value": "UTC"}],
        "labels": {"team": "shop"},
        "annotations": {"note": "a: b"},
        "nodeSelector": {"pool": "relays"},
        "tolerations": [{"key": "relays", "operator": "Exists"}],
        "priorityClassName": "high",
    },
    "groups": {
        "shop": {"replicas": 3, "serviceAccountName": "shop"},
        "2024": {"replicas": 0, "resources": {"limits": {"memory": "1Gi"}}},
    },
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
}


def closed(**properties):
    return {"type": "object", "properties": properties}


# The members of the operator's ServiceMonitor that the chart uses.
TEXT = {"type": "string"}
MONITOR = closed(
    selector=closed(matchLabels={"type": "object", "additionalProperties": TEXT}),
    endpoints={"type": "array", "items": closed(port=TEXT, path=TEXT, interval=TEXT)},
)
MONITOR_DEFINITION = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "servicemonitors.monitoring.coreos.com"},
    "spec": {
        "group": "monitoring.coreos.com",
        "scope": "Namespaced",
        "names": {"kind": "ServiceMonitor", "plural": "servicemonitors"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": closed(spec=MONITOR)},
            }
        ],
    },
}


class Clients:
    """helm and kubectl, which know of no cluster but `server`."""

    def __init__(self, server):
        self._bin = conda_prefix("helm", "kubernetes-helm=4.2", "kubernetes-client=1.34") / "bin"
        self._env = {"PATH": os.environ["PATH"], "HOME": str(server.directory)}
        authority = f"--certificate-authority={server.authority.certificate}"
        self.kubectl("config", "set-cluster", "lab", f"--server={server.url}", authority)
        self.kubectl("config", "set-credentials", "lab", f"--token={server.admin_token}")
        self.kubectl("config", "set-context", "lab", "--cluster=lab", "--user=lab")
        self.kubectl("config", "use-context", "lab")

    def _run(self, program, *words, given=""):
        command = [self._bin / program, *words]
        done = subprocess.run(command, input=given, env=self._env, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stdout + done.stderr)
        return done.stdout

    def kubectl(self, *words, given=""):
        return self._run("kubectl", *words, given=given)

    def helm(self, *words, values):
        """With `values` on top of the example's."""
        files = ["--values", EXAMPLE, "--values", "-"]
        return self._run("helm", *words, CHART, *files, given=json.dumps(values))

    def dry_run(self, manifests):
        """The objects as the server would store them, by kind and name."""
        strict = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"]
        reply = self.kubectl("apply", *strict, "-o", "json", "-f", "-", given=manifests)
        return {(i["kind"], i["metadata"]["name"]): i for i in json.loads(reply)["items"]}

    def render(self, values):
        return self.dry_run(self.helm("template", "walpost", values=values))


@pytest.fixture(scope="module")
def clients():
    with Kubernetes() as server:
        clients = Clients(server)
        clients.kubectl("create", "-f", "-", given=json.dumps(MONITOR_DEFINITION))
        clients.kubectl("wait", "--for=condition=Established", "crd", "--all")
        restricted = "pod-security.kubernetes.io/warn=restricted"
        clients.kubectl("label", "namespace", "default", restricted)
        yield clients


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["example", "everything"])
def test_it_passes_lint_and_a_strict_dry_run_which_catches_planted_faults(clients, values):
    assert "0 chart(s) failed" in clients.helm("lint", "--strict", values=values)
    manifests = clients.helm("template", "walpost", values=values)
    assert ("PodDisruptionBudget", "walpost-orders-outbox") in clients.dry_run(manifests)
    with pytest.raises(RuntimeError, match="unknown field"):
        clients.dry_run(manifests.replace("livenessProbe", "lifenessProbe"))
    with pytest.raises(RuntimeError, match="PodSecurity"):
        clients.dry_run(manifests.replace("Escalation: false", "Escalation: true"))


def test_each_group_has_its_own_pods_files_secrets_and_budget(clients):
    objects = clients.render(EVERYTHING)
    specs = {name: o["spec"] for (kind, name), o in objects.items() if kind == "Deployment"}
    pods = {name: spec["template"] for name, spec in specs.items()}

    def selected(labels):
        return {n for n, pod in pods.items() if labels.items() <= pod["metadata"]["labels"].items()}

    def secrets(name):
        return [v["secret"]["secretName"] for v in pods[name]["spec"]["volumes"] if "secret" in v]

    replicas = {name: spec["replicas"] for name, spec in specs.items()}
    assert replicas == {"walpost-orders-outbox": 2, "walpost-shop": 3, "walpost-2024": 0}
    files = objects["ConfigMap", "walpost-shop"]["data"]
    assert set(files) == {"Pay_ments.json", "refunds.json", "worker.properties"}
    assert secrets("walpost-shop") == ["walpost-token", "kafka", "shop.db"]
    assert secrets("walpost-2024") == ["walpost-token", "kafka"]
    with_tokens = [n for n, pod in pods.items() if pod["spec"]["automountServiceAccountToken"]]
    assert with_tokens == ["walpost-shop"]
    for name, spec in specs.items():
        budget = objects["PodDisruptionBudget", name]["spec"]
        assert selected(budget["selector"]["matchLabels"]) == {name}
        assert selected(spec["selector"]["matchLabels"]) == {name}
    service = objects["Service", "walpost"]
    assert selected(service["spec"]["selector"]) == set(pods)
    monitor = objects["ServiceMonitor", "walpost"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]


def test_an_upgrade_keeps_the_token_and_rolls_only_the_group_that_changed(clients):
    def deploy(values):
        place = ["--namespace", "upgraded"]
        clients.helm("upgrade", "--install", "--create-namespace", *place, "shop", values=values)
        token = clients.kubectl("get", *place, "secret/shop-walpost-token", "-o=jsonpath={.data}")
        listed = json.loads(clients.kubectl("get", *place, "deployments", "-o", "json"))
        return token, {d["metadata"]["name"]: d["spec"]["template"] for d in listed["items"]}

    token, before = deploy(EVERYTHING)
    changed = EVERYTHING["connectors"] | {"refunds": connector("d", group="shop")}
    kept, after = deploy(EVERYTHING | {"connectors": changed})
    assert kept == token
    assert [name for name in before if before[name] != after[name]] == ["shop-walpost-shop"]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"image": {"repository": ""}}, "Set image.repository"),
        ({"connectors": None}, "at least one connector"),
        ({"worker": {"bootstrap.servers": ""}}, "Give the brokers"),
        ({"connectors": {"a": connector("s"), "b": connector("s")}}, "both use the slot s"),
        ({"connectors": {"My_Orders": connector("s")}}, "Give the connector a `group`"),
        ({"connectors": {"../a": connector("s")}}, "does not match pattern"),
        ({"groups": {"order": {"replicas": 1}}}, "The groups are: orders-outbox"),
        ({"pods": {"replica": 1}}, "'replica' not allowed"),
        ({"connectors": {"a": {"config": {"database.password": "hunter2"}}}}, "in a ConfigMap"),
        ({"worker": {"producer.sasl.jaas.config": 'M password="hunter2";'}}, "in a ConfigMap"),
    ],
)
def test_bad_values_are_refused_with_the_cure(clients, values, cause):
    with pytest.raises(RuntimeError, match=cause) as refusal:
        clients.helm("template", "walpost", values=values)
    assert "hunter2" not in str(refusal.value)


class Pod:
    """A pod of the example's Deployment, with its volumes in `directory`."""

    def __init__(self, objects, directory, secrets):
        spec = objects["Deployment", "walpost-orders-outbox"]["spec"]["template"]["spec"]
        (self.container,) = spec["containers"]
        mounts = {mount["name"]: mount["mountPath"] for mount in self.container["volumeMounts"]}
        made = objects["Secret", "walpost-token"]["data"]
        self.token = base64.b64decode(made["token"]).decode()
        secrets = secrets | {"walpost-token": {"token": self.token}}

        def moved(text):
            for top in ("/config/", "/secrets/", "/token/"):
                text = text.replace(top, f"{directory}{top}")
            return text

        for volume in spec["volumes"]:
            folder = directory / mounts[volume["name"]].lstrip("/")
            folder.mkdir(parents=True)
            files = secrets[volume["secret"]["secretName"]] if "secret" in volume else {}
            if "configMap" in volume:
                files = objects["ConfigMap", volume["configMap"]["name"]]["data"]
            for name, text in files.items():
                (folder / name).write_text(moved(text))
        command, *self.arguments = map(moved, self.container["args"])
        assert command == "run"
        self.env = {
            variable["name"]: moved(variable["value"]) for variable in self.container["env"]
        }
        assert self.env["WALPOST_LISTEN"].endswith(
            f":{self.container['ports'][0]['containerPort']}"
        )
        self.env["WALPOST_LISTEN"] = f"{HOST}:0"

    def start(self, start_relay) -> Relay:
        self.relay = start_relay(None, arguments=self.arguments, env=self.env)
        return self.relay

    def probes(self):
        """The statuses of liveness and readiness."""
        paths = (self.container[f"{p}nessProbe"]["httpGet"]["path"] for p in ("live", "readi"))
        return tuple(self.relay.http("GET", path).status for path in paths)


@pytest.fixture
def make_pod(clients, rig, tmp_path):
    config, bootstrap = rig.connector()
    login = config["producer.override.sasl.jaas.config"]
    worker = {k.replace(".override", ""): v for k, v in config.items() if "override" in k} | {
        "bootstrap.servers": bootstrap,
        "producer.sasl.jaas.config": "${dir:/secrets/kafka:login}",
        "producer.max.request.size": 2_000_000,
    }
    own = {key: config[key] for key in config if key.startswith(("database.", "slot.", "topic."))}
    own |= {"database.password": PASSWORD, "database.port": rig.database.port}
    values = {"worker": worker, "secrets": ["kafka"]}
    objects = clients.render(values | {"connectors": {"orders-outbox": {"config": own}}})
    secrets = {"orders-db": {"password": config["database.password"]}, "kafka": {"login": login}}
    return lambda name: Pod(objects, tmp_path / name, secrets)


def test_what_it_renders_passes_check_relays_and_fails_over(make_pod, rig, start_relay):
    first, second = make_pod("first"), make_pod("second")
    check = run_walpost("check", None, arguments=first.arguments, env=first.env)
    assert check.returncode == 0, check.stdout + check.stderr
    wait_for_state(first.start(start_relay), "orders-outbox", "streaming")
    wait_for_state(second.start(start_relay), "orders-outbox", "standby")
    assert first.probes() == second.probes() == (200, 200)
    resume = "/connectors/orders-outbox/resume"
    assert first.relay.http("PUT", resume).status == 401
    assert first.relay.http("PUT", resume, Authorization=f"Bearer {first.token}").status == 202
    with rig.load():
        rig.wait_for_deliveries(10)
        assert first.relay.stop() == 0
        wait_for_state(second.relay, "orders-outbox", "streaming")
    rig.assert_nothing_lost()


def test_a_pod_that_waits_for_a_person_is_alive_and_not_ready(make_pod, rig, start_relay):
    pod = make_pod("pod")
    wait_for_state(pod.start(start_relay), "orders-outbox", "streaming")
    rig.commit(route="not a topic")
    wait_for_state(pod.relay, "orders-outbox", "held")
    assert pod.probes() == (200, 503)

    assert pod.relay.stop() == 0
    rig.wait_for_idle_slot()
    rig.drop_slot()
    at_a_gap = wait_for_state(pod.start(start_relay), "orders-outbox", "failed")
    assert "slot" in at_a_gap["problem"]
    assert pod.probes() == (200, 503)
