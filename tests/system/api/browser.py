"""Headless Chromium, through ChromeDriver's WebDriver protocol."""

import base64
import contextlib
import os
import shutil

from walpost_lab import Process, free_port
from walpost_lab.web import request

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--no-proxy-server",
    "--window-size=1100,1100",
    # One name leads to loopback, as after DNS rebinding. No other name leads anywhere.
    "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Browser:
    def __init__(self, url):
        self.url = url

    def call(self, method, path, body=None):
        reply = request(self.url + path, method, body)
        assert reply.status == 200, reply.text
        return reply.json["value"]

    def open(self, url):
        self.call("POST", "/url", {"url": url})

    def evaluate(self, expression):
        return self.call("POST", "/execute/sync", {"script": f"return {expression}", "args": []})

    def texts(self, selector):
        """Of the elements that are visible."""
        found = f"[...document.querySelectorAll({selector!r})].filter(e => e.checkVisibility())"
        return self.evaluate(f"{found}.map(e => e.textContent)")

    def errors(self):
        log = self.call("POST", "/se/log", {"type": "browser"})
        return [entry["message"] for entry in log if entry["level"] == "SEVERE"]

    def save_screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("GET", "/screenshot")))


@contextlib.contextmanager
def chromium(directory):
    port = free_port()
    driver = Process(["chromedriver", f"--port={port}"], directory / "chromedriver.log")
    try:
        driver.wait_for_log("started successfully")
        flags = [*FLAGS, f"--user-data-dir={directory / 'profile'}"]
        wanted = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        browser = Browser(f"http://127.0.0.1:{port}/session")
        session = browser.call("POST", "", {"capabilities": {"alwaysMatch": wanted}})
        browser.url += f"/{session['sessionId']}"
        try:
            yield browser
        finally:
            browser.call("DELETE", "")
    finally:
        driver.kill()
