"""The status page, and what other pages can do, in a real browser."""

import json
import re
import time

import pytest

from tests.system.api import small_slot
from tests.system.api.browser import chromium
from tests.system.api.views import health, pause, register, wait_for_metric
from tests.system.relay.rig import holds_for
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
        wait_until(lambda: browser.texts(".rate strong")[0] not in ("0/s", "unknown"), "a rate")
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
    assert "walpost skip" in command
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


def text(browser, selector):
    return " ".join(browser.texts(selector))


def title(browser):
    return browser.evaluate("document.title")


@pytest.mark.parametrize("state", ["paused", "stalled"])
def test_the_page_warns_while_headroom_shrinks_and_shows_the_loss(
    make_rig, browser, tmp_path, state
):
    rig = make_rig(settings=small_slot.SETTINGS)
    relay = rig.start()
    rig.commit()
    rig.wait_for_acknowledgement()
    browser.open(relay.url)
    if state == "paused":
        pause(relay, rig.name)
    else:
        rig.kafka.freeze()
    rig.commit(10)
    wait_until(lambda: browser.texts(".state") == [state], f"it to be {state}")
    assert re.fullmatch(r"unknown|at least \d+", text(browser, ".pending"))
    assert title(browser) != "walpost"

    small_slot.write_a_segment(rig)
    small_slot.write_a_segment(rig)
    wait_until(lambda: "more WAL" in text(browser, ".warnings .problem"), "a warning", 20)
    browser.save_screenshot(tmp_path / "warned.png")
    assert "max_slot_wal_keep_size" in text(browser, ".warnings .cure")

    small_slot.lose_the_slot(rig)
    wait_until(lambda: browser.texts(".lost"), "the loss", 20)
    browser.save_screenshot(tmp_path / "lost.png")
    assert "walpost recover " in browser.texts(".cure code")[0]
    assert browser.texts("section.bad .headroom") == ["none"]
    assert "1 slot lost" in title(browser)
    assert not re.search("Nothing is lost|keeps the events", text(browser, "section"))
    assert browser.errors() == []


def test_the_page_counts_the_rows_of_a_paused_poller(shaped, browser, tmp_path):
    rig = shaped("B", "polling")
    relay = rig.start()
    pause(relay, rig.name)
    rig.commit(50, age="10 minutes")
    browser.open(relay.url)

    wait_until(lambda: browser.texts(".pending") == ["50"], "the count", 20)
    browser.save_screenshot(tmp_path / "poller.png")
    assert re.fullmatch(r"1\d min", text(browser, ".oldest"))
    assert browser.texts(".retained, .headroom, .lag") == []


def test_bursts_read_as_their_average_rate(rig, browser, tmp_path):
    relay = rig.start()
    browser.open(relay.url)
    start, rates = time.monotonic(), []
    for second in range(45):
        time.sleep(max(0, start + second - time.monotonic()))
        if second % 5 == 0:
            rig.commit(100)
        rates.append(text(browser, ".rate strong"))
    browser.save_screenshot(tmp_path / "bursts.png")
    assert all(10 <= float(rate.removesuffix("/s")) <= 30 for rate in rates[-10:]), rates


def test_silence_shows_on_a_scrolled_page_and_in_the_title(rig, browser, tmp_path):
    relay = rig.start()
    browser.call("POST", "/window/rect", {"width": 500, "height": 450})
    browser.open(relay.url)
    wait_until(lambda: browser.texts(".state") == ["streaming"], "it to stream")
    browser.evaluate("scrollTo(0, document.body.scrollHeight)")
    assert browser.evaluate("scrollY") > 200
    holds_for(1, lambda: title(browser) == "walpost")

    relay.freeze()
    wait_until(lambda: browser.texts("#offline"), "the page to notice")
    browser.save_screenshot(tmp_path / "silent.png")
    box = browser.evaluate("document.getElementById('offline').getBoundingClientRect()")
    assert 0 <= box["top"] < box["bottom"] <= browser.evaluate("innerHeight")
    assert title(browser).startswith("No answer")
    assert browser.texts(".state") == ["was streaming"]
    assert browser.texts("section.good") == []

    relay.thaw()
    wait_until(lambda: title(browser) == "walpost", "an answer")
    assert browser.texts("#offline, .reset") == []


def test_counters_that_start_again_say_so(rig, browser, tmp_path):
    first = rig.start()
    rig.commit(30)
    browser.open(first.url)
    wait_until(lambda: browser.texts(".published") == ["30"], "the count")
    rig.wait_for_acknowledgement()
    rig.stop(first)
    rig.start(env={"WALPOST_LISTEN": first.url.removeprefix("http://")})
    rig.commit(2)

    wait_until(lambda: browser.texts(".published") == ["2"], "the new count")
    browser.save_screenshot(tmp_path / "reset.png")
    assert re.search("started again.*30 published", text(browser, ".reset"))
    assert text(browser, ".since").startswith("since ")


def test_the_page_says_when_the_file_differs_or_was_refused(rig, start_relay, browser, tmp_path):
    config, bootstrap = rig.connector()
    path = tmp_path / "connector.json"
    path.write_text(json.dumps(config))
    relay = start_relay(path, bootstrap)
    browser.open(relay.url)
    wait_until(lambda: browser.texts(".state") == ["streaming"], "it to stream")

    path.write_text(json.dumps(config | {"snapshot.mode": "sometimes"}))
    wait_until(lambda: "differs" in text(browser, ".warnings"), "the difference")
    assert "warning" in title(browser)
    relay.http("POST", "/reload")
    wait_until(lambda: "snapshot.mode" in text(browser, ".warnings"), "the refusal")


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
