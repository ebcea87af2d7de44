"""What an operator asks of a running walpost."""

import urllib.parse


def health(relay, name):
    """One connector's entry of /readyz, whose status must agree with it."""
    reply = relay.http("GET", f"/readyz?connector={urllib.parse.quote(name, safe='')}")
    (entry,) = reply.json["connectors"]
    assert reply.status == (200 if entry["ready"] else 503)
    return entry


def wait_for_state(relay, name, *states, timeout=60):
    def reached():
        entry = health(relay, name)
        return entry if entry["state"] in states else None

    return relay.wait_until(reached, f"{name} to be {' or '.join(states)}", timeout)


def wait_for_metric(relay, metric, condition, **labels):
    """Returns the scrape in which the metric first meets the condition."""

    def reached():
        metrics = relay.metrics()
        value = metrics.value(metric, **labels)
        return metrics if value is not None and condition(value) else None

    return relay.wait_until(reached, f"a value of {metric}")


def register(worker, config, state="streaming", **more):
    reply = worker.http("POST", "/connectors", {"name": config["name"], "config": config, **more})
    assert reply.status == 201, reply.text
    return wait_for_state(worker, config["name"], state)


def wait_for_health(relay, name, condition, what, timeout=60):
    """Returns the connector's entry of /readyz once that meets the condition."""

    def reached():
        entry = health(relay, name)
        return entry if condition(entry) else None

    return relay.wait_until(reached, what, timeout)


def overview(relay):
    """What the page is told of the one connector."""
    (connector,) = relay.http("GET", "/overview").json["connectors"]
    return connector


def pause(relay, name):
    relay.http("PUT", f"/connectors/{name}/pause")
    return wait_for_state(relay, name, "paused")
