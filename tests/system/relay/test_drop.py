"""`walpost drop`: what it removes, what it leaves, and that it asks first."""

import json
import signal
import subprocess

import pytest

from walpost_lab import free_port, walpost_binary


def publications(rig):
    return [name for (name,) in rig.database.rows("SELECT pubname FROM pg_publication")]


@pytest.fixture
def asking(rig, stack, tmp_path):
    """Starts `walpost drop`, and returns it once it has asked."""

    def start():
        config = tmp_path / "connector.json"
        keys, bootstrap = rig.connector("drop")
        config.write_text(json.dumps(keys))
        command = [walpost_binary(), "drop", config, "--bootstrap-servers", bootstrap]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        drop = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
        stack.callback(drop.kill)
        said = ""
        while not said.endswith(f"({rig.name}): "):
            character = drop.stdout.read(1)
            assert character, said
            said += character
        return drop

    return start


def test_a_dropped_connector_leaves_nothing_and_starts_afresh(versioned_rig):
    rig = versioned_rig
    rig.own_tables()
    relay = rig.start()
    rig.commit(2)
    rig.assert_nothing_lost()
    refusal = rig.command("drop", "--yes")
    assert (refusal.returncode, "stop the relay" in refusal.stderr) == (1, True)
    rig.stop(relay)

    rig.commit(2)
    assert rig.command("drop", "--yes").returncode == 0
    assert (rig.slot, publications(rig)) == (None, [])
    assert json.loads(rig.command("status", "--json").stdout)["state"] == "dropped"
    again = rig.command("drop")
    assert (again.returncode, again.stdout) == (0, "There is nothing to drop.\n")

    rig.start()
    rig.commit(2)
    rig.assert_nothing_lost()


def test_only_the_connectors_name_confirms(rig, asking):
    rig.stop(rig.start())
    for answer in ("", "y\n"):
        drop = asking()
        assert "--yes" in drop.communicate(answer)[0]
        assert drop.returncode == 1
    drop = asking()
    drop.send_signal(signal.SIGINT)
    assert drop.wait(60) == 1

    # A relay starts while the question stands.
    drop = asking()
    relay = rig.start()
    assert "in use" in drop.communicate(f"{rig.name}\n")[0]
    assert rig.slot and publications(rig)
    rig.stop(relay)

    drop = asking()
    assert "Done" in drop.communicate(f" {rig.name}\r\n")[0]
    assert (drop.returncode, rig.slot) == (0, None)


def test_a_publication_that_another_slot_may_read_stays(rig):
    rig.own_tables()
    rig.stop(rig.start())
    first, other = dict(rig.config), f"{rig.name}_other"
    rig.config["slot.name"] = other
    relay = rig.start()
    rig.config = first
    assert f"other slots may read it ({other})" in rig.command("drop", "--yes").stdout
    assert (rig.slot, publications(rig)) == (None, ["dbz_publication"])

    # One that is seen to read another publication does not keep it.
    rig.config["publication.name"] = '"It\'s mine"'
    rig.stop(rig.start())
    assert rig.command("drop", "--yes").returncode == 0
    assert publications(rig) == ["dbz_publication"]
    rig.commit(2)
    rig.assert_nothing_lost()
    assert relay.running


def test_what_walpost_did_not_make_stays(rig, postgres):
    postgres.admin.execute("SELECT pg_create_logical_replication_slot(%s, 'pgoutput')", [rig.name])
    refusal = rig.command("drop", "--yes")
    postgres.admin.execute("SELECT pg_drop_replication_slot(%s)", [rig.name])
    assert (refusal.returncode, "belongs to the database postgres" in refusal.stderr) == (1, True)

    rig.create_slot()
    assert "walpost did not create it" in rig.command("drop", "--yes").stdout
    assert (rig.slot, publications(rig)) == (None, ["dbz_publication"])
    assert rig.position_topic not in rig.kafka.topics()


def test_it_finishes_after_the_slot_was_dropped_by_hand_and_forgets_a_hold(rig):
    relay = rig.start()
    rig.commit(route="not a topic", then="DELETE FROM outbox")
    relay.wait_until(lambda: "held at" in rig.command("check").stdout, "the hold")
    relay.kill()
    rig.wait_for_idle_slot()
    rig.drop_slot()
    assert rig.command("drop", "--yes").returncode == 0
    assert "first start" in rig.command("check").stdout


@pytest.mark.full
def test_the_position_of_another_slot_stays(rig):
    rig.stop(rig.start())
    rig.config |= {"slot.name": "another", "walpost.position.topic": rig.position_topic}
    assert "Keep the position" in rig.command("drop", "--yes").stdout
    rig.config["slot.name"] = rig.name
    assert json.loads(rig.command("status", "--json").stdout)["state"] == "stopped"


@pytest.mark.full
def test_without_kafka_nothing_changes_and_the_way_out_is_named(rig):
    rig.stop(rig.start())
    rig.bootstrap = f"127.0.0.1:{free_port()}"
    refusal = rig.command("drop", "--yes")
    assert (refusal.returncode, "pg_drop_replication_slot" in refusal.stderr) == (1, True)
    assert rig.slot
