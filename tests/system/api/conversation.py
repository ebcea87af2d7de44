"""One script of REST calls, for Kafka Connect and for walpost alike.

Its transcript has a line for each call: the status, and the reply's shape.
"""

import json
import urllib.parse

from walpost_lab import outbox, wait_until
from walpost_lab.web import request

POSTGRES = "io.debezium.connector.postgresql.PostgresConnector"

# Scripts branch on these values, so they belong to the shape.
LITERAL = {"state", "type", "error_code", "error_count", "status", "name", "task", "id", "server"}
# Each side has its own members here, or its own list of keys or plugins.
OPAQUE = {"offset", "definition", "recommended_values", "groups"}


def shape(value, key=""):
    if key == "configs":
        return [
            sorted({f"{part}.{k}" for item in value for part in item for k in item[part] or ()})
        ]
    if key in OPAQUE and value is not None:
        return type(value).__name__
    if isinstance(value, dict):
        return {k: shape(value[k], k) for k in sorted(value)}
    if isinstance(value, list):
        return [json.loads(item) for item in sorted({json.dumps(shape(v, key)) for v in value})]
    return value if key in LITERAL or value is None else type(value).__name__


class Conversation:
    def __init__(self, url, database, kafka, name):
        self.url, self.database, self.kafka, self.name = url, database, kafka, name
        self.config = outbox.connector_config(database, name)
        self.own = f"/connectors/{name}"
        self.lines = []

    def call(self, method, path, body=None, *, note="", view=shape):
        reply = request(self.url + path, method, body)
        print(method, path, note, reply.status, reply.text[:1500])
        line = f"{method} {path}{note and f' ({note})'} -> {reply.status}"
        if location := reply.headers["Location"]:
            line += f" at {urllib.parse.urlsplit(location).path}"
        if reply.text:
            line += f" {json.dumps(view(reply.json))}"
        self.lines.append(line.replace(self.name, "NAME"))
        return reply

    def settle(self, connector, *tasks, path=None):
        def reached():
            status = request(f"{self.url}{path or self.own}/status").json
            states = [status.get("connector", {}), *status.get("tasks", [])]
            return [each.get("state") for each in states] == [connector, *tasks]

        wait_until(reached, f"the states {connector} {tasks}", 180)

    def run(self) -> list[str]:
        for part in (self.worker, self.plugins, self.missing, self.bad_requests, self.create):
            part()
        for part in (self.topics_and_offsets, self.update, self.control, self.reset, self.failure):
            part()
        return self.lines

    def worker(self):
        self.call("GET", "/")
        self.call("GET", "/health")
        self.call("GET", "/connectors")
        self.call("GET", "/connectors/")
        self.call("GET", "/connectors?expand=status")
        self.call("GET", "/nothing")
        self.call("DELETE", "/connectors")

    def plugins(self):
        def entry(name):
            return lambda plugins: [shape(each) for each in plugins if each["class"] == name]

        def members(items):
            return sorted({key for item in items for key in item})

        def verdict(reply):
            wrong = [each["value"]["name"] for each in reply["configs"] if each["value"]["errors"]]
            return [shape(reply), wrong]

        self.call("GET", "/connector-plugins", view=entry(POSTGRES))
        for plugin in (
            "io.debezium.transforms.outbox.EventRouter",
            "org.apache.kafka.connect.json.JsonConverter",
        ):
            self.call("GET", "/connector-plugins?connectorsOnly=false", view=entry(plugin))
        self.call("GET", f"/connector-plugins/{POSTGRES}/config", view=members)
        self.call("GET", "/connector-plugins/org.example.Other/config")
        validate = f"/connector-plugins/{POSTGRES}/config/validate"
        for note, changes in {
            "valid": {},
            "bad value": {"publication.autocreate.mode": "sometimes"},
            "wrong password": {"database.password": "wrong"},
        }.items():
            self.call("PUT", validate, self.config | changes, note=note, view=verdict)
        short = "/connector-plugins/PostgresConnector/config/validate"
        self.call("PUT", short, self.config, view=verdict)
        other = {"connector.class": "org.example.Other"}
        self.call("PUT", validate, self.config | other, note="another class")
        self.call("PUT", "/connector-plugins/org.example.Other/config/validate", other)

    def missing(self):
        for method, paths in {
            "GET": ["", "/config", "/status", "/tasks", "/tasks/0/status", "/offsets", "/topics"],
            "PUT": ["/pause", "/resume", "/stop", "/topics/reset"],
            "POST": ["/restart", "/restart?includeTasks=true", "/tasks/0/restart"],
            "DELETE": ["", "/offsets"],
        }.items():
            for path in paths:
                self.call(method, f"/connectors/missing{path}")
        self.call("PATCH", "/connectors/missing/config", {"tasks.max": "1"})

    def bad_requests(self):
        def without(key):
            return {k: v for k, v in self.config.items() if k != key}

        for note, config in {
            "no class": without("connector.class"),
            "another class": self.config | {"connector.class": "org.example.Other"},
            "no prefix": without("topic.prefix"),
            "wrong password": self.config | {"database.password": "wrong"},
            "two names": self.config | {"name": "other"},
        }.items():
            self.call("POST", "/connectors", {"name": self.name, "config": config}, note=note)
        self.call("POST", "/connectors", {"config": without("name")}, note="no name")
        body = {"name": self.name, "config": self.config, "initial_state": "ASLEEP"}
        self.call("POST", "/connectors", body, note="bad state")
        self.call("POST", "/connectors", b'{"name": ', note="cut short")
        self.call("POST", "/connectors", self.config, note="flat")
        self.call("PUT", f"{self.own}/config", self.config | {"name": "other"}, note="two names")
        self.call("GET", "/connectors")

    def create(self):
        def without_tasks(info):
            # Connect may or may not have planned its task by the time it answers.
            return shape(info | {"tasks": []})

        body = {"name": self.name, "config": self.config | {"tasks.max": 1}}
        self.call("POST", "/connectors", body, view=without_tasks)
        self.settle("RUNNING", "RUNNING")
        self.call("POST", "/connectors", body, note="again")
        self.call("GET", "/connectors")
        self.call("GET", "/connectors?expand=status&expand=info")
        for path in ("", "/config", "/status", "/tasks", "/tasks/0/status", "/tasks/1/status"):
            self.call("GET", self.own + path)
        self.call("GET", f"{self.own}/pause")

    def topics_and_offsets(self):
        wait_until(lambda: (self.database.slot(self.name) or {}).get("active"), "the slot", 180)
        outbox.insert_events(self.database, 3, aggregate_type=self.name)
        self.kafka.wait_for_records(f"{self.name}.events", 3)
        wait_until(lambda: ".events" in request(f"{self.url}{self.own}/topics").text, "a topic")
        self.call("GET", f"{self.own}/topics")
        wait_until(lambda: "lsn_commit" in request(f"{self.url}{self.own}/offsets").text, "offsets")
        self.call("GET", f"{self.own}/offsets")
        self.call("DELETE", f"{self.own}/offsets", note="running")
        self.call("PATCH", f"{self.own}/offsets", self.no_offset(), note="running")

    def update(self):
        self.call("PUT", f"{self.own}/config", self.config | {"heartbeat.interval.ms": "9000"})
        self.settle("RUNNING", "RUNNING")
        self.call("PUT", f"{self.own}/config", self.config | {"slot.name": "A B"}, note="invalid")
        patch = {"heartbeat.interval.ms": None, "tasks.max": "1"}
        self.call("PATCH", f"{self.own}/config", patch)
        self.settle("RUNNING", "RUNNING")

    def control(self):
        self.call("PUT", f"{self.own}/pause")
        self.settle("PAUSED", "PAUSED")
        self.call("GET", f"{self.own}/status", note="paused")
        self.call("PUT", f"{self.own}/pause", note="again")
        self.call("PUT", f"{self.own}/resume")
        self.settle("RUNNING", "RUNNING")
        for path in ("restart", "restart?includeTasks=true&onlyFailed=true", "tasks/0/restart"):
            self.call("POST", f"{self.own}/{path}")
            self.settle("RUNNING", "RUNNING")
        self.call("POST", f"{self.own}/restart?includeTasks=true")
        self.settle("RUNNING", "RUNNING")
        self.call("POST", f"{self.own}/tasks/1/restart")
        self.call("PUT", f"{self.own}/stop")
        self.settle("STOPPED")
        for path in ("", "/status", "/tasks", "/tasks/0/status", "/offsets"):
            self.call("GET", self.own + path, note="stopped")

    def no_offset(self):
        return {"offsets": [{"partition": {"server": self.name}, "offset": None}]}

    def reset(self):
        self.call("PUT", f"{self.own}/topics/reset")
        wait_until(lambda: ".events" not in request(f"{self.url}{self.own}/topics").text, "a reset")
        self.call("GET", f"{self.own}/topics", note="reset")
        self.call("PATCH", f"{self.own}/offsets", {"offsets": []}, note="none given")
        self.call("PATCH", f"{self.own}/offsets", self.no_offset())
        self.call("DELETE", f"{self.own}/offsets")
        self.call("GET", f"{self.own}/offsets", note="reset")
        self.call("DELETE", self.own)
        self.call("GET", self.own, note="deleted")

    def failure(self):
        name = f"{self.name} two"
        path = f"/connectors/{urllib.parse.quote(name)}"
        config = self.config | {"name": name, "slot.name": f"{self.name}_two"}
        config |= {"publication.name": "absent", "publication.autocreate.mode": "disabled"}
        body = {"name": name, "config": config, "initial_state": "STOPPED"}
        self.call("POST", "/connectors", body, note="stopped")
        self.settle("STOPPED", path=path)
        self.call("DELETE", path)
        reply = self.call("PUT", f"{path}/config", config, note="new", view=sorted)
        assert reply.status == 201
        self.settle("RUNNING", "FAILED", path=path)
        self.call("GET", f"{path}/status", note="failed")
        self.call("POST", f"{path}/restart?includeTasks=true&onlyFailed=true", note="failed")
        self.call("DELETE", path)
        self.call("GET", "/connectors")
