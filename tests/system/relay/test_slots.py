"""`walpost slots`, on slots that no relay owns."""

import contextlib
import json
import os
import subprocess
import time
import urllib.error
import urllib.request

import pytest

from walpost_lab import Postgres, Process, free_port, postgres_versions, wait_until, walpost_binary

MIB = 1 << 20
QUIET = {"autovacuum": "off"}


def slots(dsn, *arguments, env=None):
    done = subprocess.run(
        [
            walpost_binary(),
            "slots",
            *(["--dsn", dsn] if dsn else []),
            "--interval=100ms",
            *arguments,
        ],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=120,
    )
    print(done.stdout, done.stderr)
    return done


def figures(dsn, *arguments):
    report = json.loads(slots(dsn, "--json", *arguments).stdout)
    return {slot["name"]: slot for slot in report["slots"]}


def create_slot(database, name):
    database.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [name])


def fill_segments(database, count):
    for _ in range(count):
        database.execute("SELECT pg_logical_emit_message(true, 'filler', '')")
        database.execute("SELECT pg_switch_wal()")


def start_server(stack, version, **settings):
    if version and not postgres_versions.available(version):
        pytest.skip(f"PostgreSQL {version} needs micromamba on PATH")
    return stack.enter_context(Postgres(version, settings=QUIET | settings))


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def follow(stack, tmp_path):
    """Starts a `walpost slots` that goes on until the test ends."""

    def start(dsn, *arguments):
        command = [walpost_binary(), "slots", "--dsn", dsn, "--interval=100ms", *arguments]
        process = Process(command, tmp_path / "slots.log")
        stack.callback(process.kill)
        return process

    return start


def last_report(process):
    lines = process.log.split("\n")[:-1]
    return json.loads(lines[-1]) if lines else {}


def test_the_life_of_a_stalled_slot(stack, version, follow):
    postgres = start_server(stack, version, max_slot_wal_keep_size="64MB")
    admin = postgres.admin
    assert "no replication slots" in slots(admin.dsn).stdout
    create_slot(admin, "debezium")
    admin.execute("SELECT pg_create_physical_replication_slot('unused')")
    fill_segments(admin, 2)

    def from_the_server():
        return admin.rows(
            "SELECT pg_current_wal_lsn() - confirmed_flush_lsn, pg_current_wal_lsn() - restart_lsn,"
            " safe_wal_size FROM pg_replication_slots WHERE slot_name = 'debezium'"
        )[0]

    before, found, after = from_the_server(), figures(admin.dsn), from_the_server()
    slot = found["debezium"]
    assert 16 * MIB < before[0] <= slot["lag_bytes"] <= after[0]
    assert before[1] <= slot["retained_bytes"] <= after[1]
    assert before[2] >= slot["headroom_bytes"] >= after[2]
    assert (slot["state"], slot["plugin"], slot["abandoned"]) == ("inactive", "pgoutput", False)
    assert (found["unused"]["type"], found["unused"]["lag_bytes"]) == ("physical", 0)
    table = slots(admin.dsn)
    assert table.returncode == 0
    assert f"{slot['lag_bytes'] / MIB:.1f} MiB" in table.stdout

    watch = follow(admin.dsn, "--watch", "--json", "--slot=debezium", "--min-time-left=1d")
    watch.wait_until(lambda: last_report(watch), "a first report")
    fill_segments(admin, 1)

    def growing():
        (seen,) = last_report(watch)["slots"]
        return seen if seen["lag_bytes"] > slot["lag_bytes"] + MIB else None

    seen = watch.wait_until(growing, "the lag to grow")
    assert seen["lag_bytes_per_second"] > 0
    rest = seen["headroom_bytes"] / seen["lag_bytes_per_second"]
    assert seen["time_left_seconds"] == pytest.approx(rest, abs=1)
    assert "--min-time-left" in seen["findings"][0]
    assert watch.stop() == 0

    fill_segments(admin, 3)
    admin.execute("CHECKPOINT")
    slot = figures(admin.dsn)["debezium"]
    assert (slot["state"], slot["invalidation"]) == ("invalid", "wal_removed")
    assert (slot["retained_bytes"], slot["headroom_bytes"]) == (0, None)
    assert slots(admin.dsn).returncode == 1
    assert slots(admin.dsn, "--slot=unused", "--min-headroom=1MB").returncode == 0

    # A slot whose unconfirmed WAL was written two days ago, and a role that may not see so.
    create_slot(admin, "forgotten")
    fill_segments(admin, 1)
    for file in (postgres.data / "pg_wal").glob("0*"):
        os.utime(file, (time.time() - 49 * 3600,) * 2)
    table = slots(admin.dsn, "--slot=forgotten")
    assert table.returncode == 1
    assert "abandoned for at least 2d 1h" in table.stdout
    assert slots(admin.dsn, "--slot=forgotten", "--abandoned-after=3d").returncode == 0
    admin.execute("CREATE ROLE nobody LOGIN PASSWORD 'nothing'")
    table = slots(f"{admin.dsn} user=nobody password=nothing", "--slot=forgotten")
    assert table.returncode == 0
    assert "pg_monitor" in table.stdout


def test_thresholds_set_the_exit_code(database, name, postgres):
    create_slot(database, name)
    database.execute("SELECT pg_logical_emit_message(true, 'filler', repeat('x', 2000000))")
    postgres.configure(max_slot_wal_keep_size="10GB")
    try:
        for flag, passes, fails in [
            ("--max-lag", "1GB", "1.5 mb"),
            ("--max-retained", "1gib", "1000000"),
            ("--min-headroom", "1GB", "1TB"),
        ]:
            assert slots(database.dsn, "--slot", name, flag, passes).returncode == 0
            finding = slots(database.dsn, "--slot", name, flag, fails)
            assert finding.returncode == 1
            assert flag in finding.stdout
    finally:
        postgres.configure(max_slot_wal_keep_size=-1)
    missing = slots(database.dsn, "--slot", "no_such_slot")
    assert (missing.returncode, "has no slot no_such_slot" in missing.stderr) == (1, True)
    for usage in ["--max-lag=lots", "--min-time-left=1GB", "--max-lag=1GB --listen=127.0.0.1:0"]:
        assert slots(database.dsn, *usage.split()).returncode == 2


def test_a_dsn_is_taken_in_the_forms_that_people_have(database):
    at = f"{database.host}:{database.port}"
    uri = f"postgresql://{database.user}:{database.password}@{at}/{database.name}"
    pairs = f"host={database.host} port={database.port} user={database.user}"
    for dsn, env in [
        (f" {uri}\r\n", {}),
        (f"jdbc:postgresql://{at}/postgres?user=postgres&password={database.password}", {}),
        (uri.replace(at, f"{database.host}:{free_port()},{at}"), {}),
        (pairs, {"PGPASSWORD": database.password}),
        ("", {"WALPOST_DSN": uri}),
    ]:
        assert json.loads(slots(dsn, "--json", env=env).stdout)["server"]["address"] == at


def test_a_password_is_never_printed(database):
    at = f"{database.host}:{database.port}"
    pairs = f"host={database.host} port={database.port} user=postgres"
    # Whatever libpq made of the malformed ones, they could only lead to this test's server.
    env = {"PGHOSTADDR": database.host, "PGPORT": str(database.port)}
    for dsn, more, code in [
        (f"postgresql://postgres:hunter2@{at}/postgres", [], 1),
        (f"postgresql://postgres:hunter2@{database.host}:{free_port()}/postgres", [], 1),
        (f"postgresql://postgres:x@hunter2@{at}/postgres", [], 2),
        (f"postgresql://postgres:hunter2/hunter2@{at}/postgres", [], 2),
        (f"postgresql://postgres:hunter2%zz@{at}/postgres", [], 2),
        (f"{pairs} password=x hunter2", [], 2),
        (pairs, ["password=hunter2"], 2),
        (pairs, ["--password=hunter2"], 2),
    ]:
        for form in ([], ["--json"]):
            done = slots(dsn, *form, *more, env=env)
            assert done.returncode == code
            assert "hunter2" not in done.stdout + done.stderr
            assert "database.password" not in done.stdout + done.stderr


def test_watching_ends_when_nobody_reads(database):
    command = [walpost_binary(), "slots", "--dsn", database.dsn, "--watch", "--interval=100ms"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as watch:
        try:
            assert b"PostgreSQL" in watch.stdout.readline() + watch.stdout.readline()
            watch.stdout.close()
            assert watch.wait(60) == 0
        finally:
            watch.kill()


def get(url):
    try:
        with urllib.request.urlopen(url) as reply:
            return reply.status, reply.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def test_the_exporter_and_the_watch_outlive_an_outage(postgres, database, name, follow, stack):
    create_slot(database, name)
    exporter = follow(database.dsn, "--listen=127.0.0.1:0")
    url = exporter.wait_for_log("serving slot metrics").split()[-1].removesuffix("/metrics")
    lag = f'walpost_slot_lag_bytes{{slot="{name}"}}'
    wait_until(lambda: lag in get(f"{url}/metrics")[1], "the slot's figures")
    command = [walpost_binary(), "slots", "--dsn", database.dsn, "--watch", "--json"]
    watch = Process([*command, "--interval=100ms"], exporter.log_path.with_name("watch.log"))
    stack.callback(watch.kill)

    postgres.stop()
    wait_until(lambda: "walpost_slot_server_up 0" in get(f"{url}/metrics")[1], "the outage")
    assert lag not in get(f"{url}/metrics")[1]
    assert (get(f"{url}/healthz")[0], get(f"{url}/readyz")[0]) == (200, 503)
    watch.wait_until(lambda: "error" in last_report(watch), "the outage")
    postgres.start()
    wait_until(lambda: lag in get(f"{url}/metrics")[1], "the figures to return")
    watch.wait_until(lambda: "slots" in last_report(watch), "the figures to return")
    assert get(f"{url}/connectors")[0] == 404
    assert exporter.stop() == 0
    assert database.password not in exporter.log + watch.log


@pytest.mark.full
@pytest.mark.parametrize("version", [17, 18])
def test_failover_readiness_on_both_sides(stack, version):
    primary = start_server(stack, version)
    create = "SELECT pg_create_logical_replication_slot('orders', 'pgoutput', false, false, true)"
    primary.admin.execute(create)
    slot = figures(primary.admin.dsn)["orders"]
    assert (slot["failover"], slot["failover_ready"]) == (True, False)
    standby = stack.enter_context(primary.standby(failover_slots=True))

    def copied():
        primary.admin.execute("SELECT pg_current_xact_id(), pg_log_standby_snapshot()")
        primary.admin.execute("SELECT pg_replication_slot_advance('orders', pg_current_wal_lsn())")
        return figures(standby.admin.dsn).get("orders", {}).get("failover_ready")

    wait_until(copied, "the standby to copy the slot", 120)
    assert figures(primary.admin.dsn)["orders"]["failover_ready"]
    assert not figures(standby.admin.dsn, "--abandoned-after=0")["orders"]["abandoned"]
    assert "a standby" in slots(standby.admin.dsn).stdout
    standby.stop()
    wait_until(lambda: not figures(primary.admin.dsn)["orders"]["failover_ready"], "the loss")


@pytest.mark.full
def test_the_idle_timeout_gives_the_time_left(stack):
    admin = start_server(stack, 18, idle_replication_slot_timeout="1d").admin
    create_slot(admin, "orders")
    assert 23 * 3600 < figures(admin.dsn)["orders"]["time_left_seconds"] < 24 * 3600
