"""What walpost's connections leave behind in the server, and which failures they ride out."""

import asyncio

import pytest

from walpost_lab import Proxy, secured, wait_until
from walpost_lab.certificates import Identity
from walpost_lab.pgbouncer import PgBouncer

CHANGED_SETTINGS = "SELECT name FROM pg_settings WHERE source = 'session' AND name <> ALL (%s)"
# PgBouncer sets these itself, for each client.
POOLERS_OWN = ["application_name", "client_encoding", "DateStyle", "TimeZone"]


def pool(rig, stack, mode, **settings):
    pooler = stack.enter_context(PgBouncer(rig.postgres.database(rig.name), mode, **settings))
    through = pooler.database
    rig.config |= {
        "database.port": str(through.port),
        "database.user": through.user,
        "database.password": through.password,
    }
    return through


def assert_nothing_leaked(through, sessions=3):
    """Looks at several of the pool's server sessions, by keeping each in a transaction."""
    with through.connect(autocommit=False) as connection:
        assert connection.execute(CHANGED_SETTINGS, [POOLERS_OWN]).fetchall() == []
        if sessions > 1:
            assert_nothing_leaked(through, sessions - 1)
    assert through.rows("SELECT FROM pg_locks WHERE locktype = 'advisory'") == []


def waiting_for_locks(rig):
    sql = """SELECT pid FROM pg_stat_activity WHERE datname = current_database()
             AND application_name = 'walpost' AND wait_event_type = 'Lock'"""
    return {pid for (pid,) in rig.database.rows(sql)}


@pytest.mark.parametrize(("source", "round_robin"), [("polling", 0), ("polling", 1), ("slot", 0)])
def test_a_pooler_in_transaction_mode_is_refused_and_nothing_leaks(
    shaped, stack, source, round_robin
):
    rig = shaped("B", source)
    through = pool(rig, stack, "transaction", server_round_robin=round_robin)
    assert_nothing_leaked(through, sessions=2)
    rig.commit()

    for command in ("check", "run", "verify"):
        done = rig.command(command)
        assert (done.returncode, "pool_mode=session" in done.stdout + done.stderr) == (1, True)

    assert_nothing_leaked(through)
    assert not rig.delivered()


def test_through_a_pooler_in_session_mode_one_relay_polls(shaped, stack):
    rig = shaped("B", "polling")
    through = pool(rig, stack, "session")
    active = rig.start()
    standby = rig.launch()
    standby.wait_for_log("waiting as a standby")
    rig.commit(5)
    rig.wait_until_done()
    active.kill()
    rig.commit(5)
    rig.assert_nothing_lost(once=True)
    assert standby.stop() == 0
    wait_until(
        lambda: not through.rows("SELECT FROM pg_locks WHERE locktype = 'advisory'"), "the lock"
    )
    assert_nothing_leaked(through)


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_relay_that_ends_leaves_no_statement_waiting(shaped, end):
    rig = shaped("B", "polling")
    relay = rig.start()
    with rig.database.connect(autocommit=False) as blocker:
        blocker.execute("LOCK TABLE outbox_event")
        wait_until(lambda: waiting_for_locks(rig), "the relay to wait")
        getattr(relay, end)()
        wait_until(lambda: not waiting_for_locks(rig), "the statement to end", 20)


@pytest.mark.full
def test_a_query_that_is_given_up_is_cancelled(rig):
    # With the check off, only a cancel ends the wait.
    rig.config["database.initial.statements"] = (
        "SET client_connection_check_interval = 0; SELECT pg_advisory_xact_lock(7)"
    )
    with rig.database.connect() as blocker:
        blocker.execute("SELECT pg_advisory_lock(7)")
        relay = rig.launch()
        first = wait_until(lambda: waiting_for_locks(rig), "the relay to wait")
        relay.wait_for_log("has stopped answering")
        wait_until(lambda: not first & waiting_for_locks(rig), "the statement to end", 20)
    relay.wait_for_log("streaming from")


class BreaksOneHandshake(Proxy):
    """Agrees to the first request for TLS, and then hangs up."""

    broken = False

    async def opening(self, client):
        request = await client.readexactly(8)
        if self.broken:
            return request
        self.broken = True
        (link,) = self._links
        link.ends[0].write(b"S")
        await client.read(1)
        raise asyncio.IncompleteReadError(b"", 1)


def test_a_broken_handshake_is_tried_again_although_plain_text_is_refused(rig, stack, tmp_path):
    postgres = stack.enter_context(secured.secured_postgres(Identity.authority(tmp_path, "ca")))
    role = f"CREATE ROLE {secured.USER} SUPERUSER LOGIN PASSWORD $${secured.PASSWORD}$$"
    postgres.admin.execute(role)
    postgres.admin.execute("CREATE TABLE outbox (id int PRIMARY KEY)")
    rig.config |= {
        "database.port": str(stack.enter_context(BreaksOneHandshake(postgres.port)).port),
        "database.dbname": "postgres",
        "database.user": secured.USER,
        "database.password": secured.PASSWORD,
        "database.sslmode": "prefer",
        "transforms": "",
    }
    relay = rig.start()
    assert "no encryption" in relay.log
