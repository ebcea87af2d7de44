"""The status page, and what other pages can do, in a real browser."""

import pytest

from tests.system.api.browser import chromium
from tests.system.api.views import health, register, wait_for_metric
from walpost_lab import wait_until

pytestmark = pytest.mark.full


@pytest.fixture
def browser(tmp_path):
    with chromium(tmp_path) as browser:
        yield browser


def test_the_page_shows_state_rate_lag_and_the_cure(rig, start_worker, browser, tmp_path):
    worker = start_worker()
    browser.open(worker.url)
    wait_until(lambda: browser.texts("#empty"), "the advice for a start")

    markup = "<img src=x onerror=alert(1)>"
    register(worker, rig.config | {"name": markup})
    rig.config |= {"slot.name": f"{rig.name}_2", "topic.prefix": f"{rig.name}_2"}
    rig.config["transforms.outbox.route.topic.replacement"] = f"{rig.name}.all"
    register(worker, rig.config)
    with rig.load():
        wait_until(lambda: browser.texts(".state") == ["streaming"] * 2, "both to stream")
        wait_until(lambda: browser.texts(".rate strong")[0] not in ("0/s", "–"), "a rate")
        rig.wait_for_more_commits(300)
        assert browser.texts(".notice") == []
    event = rig.commit(route="<b>no topic</b>")
    wait_until(lambda: browser.texts(".state") == ["held", "streaming"], "the hold")
    rig.write_noise(3)
    wait_until(lambda: browser.texts(".lag strong")[0].endswith("MiB"), "the lag")
    browser.save_screenshot(tmp_path / "page.png")

    assert browser.texts("h2") == [markup, rig.name]
    assert browser.texts(".published")[0] == f"{len(rig.committed):,}"
    assert "<b>no topic</b>" in browser.texts(".problem")[0]
    (command,) = browser.texts(".cure code")
    assert command.startswith("walpost skip")
    assert event.id in command
    for line in ("rate", "lag"):
        box = browser.evaluate(f"document.querySelector('.{line} .line').getBBox()")
        assert min(box["width"], box["height"]) > 10
    assert browser.texts("img, b, form, button, input") == []
    loaded = browser.evaluate("performance.getEntriesByType('resource').map(e => e.name)")
    assert all(url.startswith(f"{worker.url}/") for url in loaded)
    assert browser.errors() == []

    browser.call("POST", "/window/rect", {"width": 400, "height": 900})
    assert browser.evaluate("document.documentElement.scrollWidth <= innerWidth")
    worker.stop()
    wait_until(lambda: browser.texts("#offline"), "the page to notice")


def test_another_page_can_neither_change_nor_read(rig, start_relay, browser):
    relay = rig.start()
    wait_for_metric(relay, "walpost_connector_ready", bool)
    restart = f"{relay.url}/connectors/{rig.name}/restart"
    elsewhere = start_relay(None)
    browser.open(f"{elsewhere.url}/healthz")
    browser.evaluate(f"fetch('{restart}', {{method: 'POST', mode: 'no-cors'}}).then(r => r.type)")
    read = f"fetch('{relay.url}/connectors').then(() => 'read', () => 'blocked')"
    assert browser.evaluate(read) == "blocked"
    form = f"Object.assign(document.createElement('form'), {{method: 'POST', action: '{restart}'}})"
    browser.evaluate(f"document.body.appendChild({form}).submit()")
    wait_until(lambda: "may change nothing" in browser.texts("body")[0], "the refusal")

    browser.open(relay.url.replace("127.0.0.1", "rebound.test") + "/connectors")
    assert "names another server" in browser.texts("body")[0]
    assert health(relay, rig.name)["state"] == "streaming"
    assert relay.log.count("starts the connector") == 1
