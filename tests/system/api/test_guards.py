"""Who may ask what, and the limits of size and time."""

import base64
import contextlib
import gzip
import socket
import subprocess
import urllib.parse

import pytest

from walpost_lab import free_port, run_walpost, walpost_binary

TOKEN = "0123456789abcdef0123"
CHANGE = ("PUT", "/connectors/any/topics/reset")
DONE = 202


@pytest.fixture
def serve(start_relay):
    return lambda *arguments, **options: start_relay(None, arguments=arguments, **options)


def dial(relay):
    address = urllib.parse.urlsplit(relay.url)
    return socket.create_connection((address.hostname, address.port), timeout=30)


def exchange(relay, data):
    with dial(relay) as connection:
        connection.sendall(data)
        return connection.makefile("rb").read()


def test_loopback_needs_no_token_but_refuses_web_pages(serve):
    relay = serve()
    assert relay.http(*CHANGE).status == DONE
    for headers in (
        {"Origin": "https://example.org"},
        {"Origin": "null"},
        {"Origin": relay.url},
        {"Sec_Fetch_Site": "cross-site"},
    ):
        for method in ("POST", "PUT", "PATCH", "DELETE", "OPTIONS"):
            reply = relay.http(method, CHANGE[1], **headers)
            assert reply.status == 403
            assert "Access-Control-Allow-Origin" not in reply.headers


def test_loopback_answers_only_to_its_own_names(serve):
    relay = serve("--allow-host", "relay.example.org")
    for host in ("localhost:1", "LOCALHOST", "127.0.0.1:8", "[::1]:8", "relay.example.org:443"):
        assert relay.http("GET", "/connectors", Host=host).status == 200
    for host in ("example.org", "localhost.example.org", "127.0.0.1.example.org:8083"):
        for method, path in (("GET", "/connectors"), ("GET", "/metrics"), CHANGE):
            reply = relay.http(method, path, Host=host)
            assert (reply.status, "--allow-host" in reply.text) == (403, True)


def test_another_address_without_a_token_is_read_only(serve):
    relay = serve("--listen", ":0")
    for path in ("/metrics", "/healthz", "/readyz", "/connectors"):
        assert relay.http("GET", path, Host="relay.example.org").status == 200
    reply = relay.http(*CHANGE, Authorization="Bearer ")
    assert (reply.status, "--token-file" in reply.text) == (403, True)


@pytest.mark.parametrize("address", [":0", "127.0.0.1:0"])
def test_changes_need_the_token_once_there_is_one(serve, tmp_path, address):
    (tmp_path / "token").write_bytes(f"\ufeff{TOKEN}\r\n".encode())
    relay = serve("--listen", address, "--token-file", tmp_path / "token")
    basic = base64.b64encode(f"anybody:{TOKEN}".encode()).decode()
    for right in (f"Bearer {TOKEN}", f"bearer  {TOKEN}", f"Basic {basic}"):
        assert relay.http(*CHANGE, Authorization=right).status == DONE
    for wrong in ("", "Bearer", TOKEN, f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN}0", "Basic !"):
        assert relay.http(*CHANGE, Authorization=wrong).status == 401
    assert relay.http("PUT", "/connector-plugins/Postgres/config/validate", {}).status == 401
    assert relay.http(*CHANGE, Authorization=f"Bearer {TOKEN}", Origin="null").status == 403
    assert relay.http("GET", "/metrics").status == relay.http("GET", "/readyz").status == 200
    assert TOKEN not in relay.log


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        ([], {"WALPOST_TOKEN": "short"}, "16 or more"),
        (["--token-file", "/dev/null"], {}, "16 or more"),
        (["--listen", "localhost"], {}, "HOST:PORT"),
        (["--listen", "127.0.0.1:70000"], {}, "HOST:PORT"),
        (["--allow-env", "("], {}, "--allow-env"),
        (["--worker", "absent.properties"], {}, "absent.properties"),
    ],
)
def test_a_bad_option_is_named(tmp_path, arguments, env, cause):
    done = run_walpost("run", None, arguments=["--state-dir", tmp_path, *arguments], env=env)
    assert (done.returncode, cause in done.stderr) == (2, True)


def test_an_address_that_is_taken_is_an_error(serve):
    address = f"127.0.0.1:{free_port()}"
    assert serve("--listen", address).url == f"http://{address}"
    second = serve("--listen", address)
    assert second.wait() == 1
    assert f"cannot listen on {address}: Address already in use" in second.log


@pytest.mark.full
def test_a_relay_of_files_gives_way_on_the_default_port(tmp_path):
    (tmp_path / "c.properties").write_text(
        "topic.prefix=p\ndatabase.hostname=127.0.0.1\ndatabase.user=u\ndatabase.dbname=d\n"
    )
    script = """
        run() { timeout 3 "$0" run c.properties --bootstrap-servers 127.0.0.1:9092 2>"$1"; }
        run first & until grep -qs listening first; do sleep 0.05; done
        run second; wait
    """
    # In a network of its own, where the default port is nobody else's.
    command = ["unshare", "--map-root-user", "--net", "sh", "-c", script, walpost_binary()]
    subprocess.run(command, cwd=tmp_path, check=True, timeout=60)
    assert "listening on http://127.0.0.1:8083\n" in (tmp_path / "first").read_text()
    second = (tmp_path / "second").read_text()
    assert "taking a free port" in second
    assert "starts the connector" in second


def test_oversized_and_malformed_requests_are_refused(serve):
    relay = serve()
    post = b"POST /connectors HTTP/1.1\r\n"
    chunk = b"10000\r\n" + b" " * 0x10000 + b"\r\n"
    packed = gzip.compress(b" " * (8 << 20))
    for status, data in [
        (413, post + b"Content-Length: 99999999999999999999999\r\n\r\n"),
        (413, post + b"Content-Length: 2097152\r\n\r\n" + b" " * (2 << 20)),
        (413, post + b"Transfer-Encoding: chunked\r\n\r\n" + chunk * 32),
        (431, post + b"Filler: x\r\n" * 10_000),
        (431, post + b"Filler: " + b"x" * 100_000),
        (414, b"GET /" + b"x" * 10_000 + b" HTTP/1.1\r\n\r\n"),
        (
            415,
            post
            + b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (len(packed), packed),
        ),
        (400, post + b"Content-Length: 100000\r\n\r\n" + b"[" * 100_000),
        (400, post + b"\r\n"),
        (400, b"hello\r\n\r\n"),
    ]:
        reply = exchange(relay, data)
        assert reply.startswith(b"HTTP/1.1 %d" % status), data[:70]
        assert b'{"error_code":%d,"message":' % status in reply
    assert relay.http("GET", "/healthz", Range="bytes=" + "0-1," * 2000 + "0-1").json["alive"]


def test_slow_clients_are_cut_off_and_keep_nobody_waiting(rig):
    relay = rig.start()
    with contextlib.ExitStack() as stack:
        slow = [stack.enter_context(dial(relay)) for _ in range(100)]
        assert relay.http("GET", "/readyz").status == 200
        rig.commit(10)
        rig.assert_nothing_lost()
        assert slow[0].recv(1) == b""

    with dial(relay) as trickle:
        trickle.sendall(b"GET /metrics HTTP/1.1\r\nFiller: ")
        trickle.settimeout(0.2)
        for _ in range(300):
            trickle.sendall(b"x")
            with contextlib.suppress(TimeoutError):
                assert trickle.recv(12) == b"HTTP/1.1 408"
                return
    pytest.fail("the request was never refused")
