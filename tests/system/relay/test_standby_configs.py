"""A standby that was started with an older config never takes over with it unnoticed."""

import json

import pytest

from tests.system.relay.plain import capture, ids, include
from walpost_lab import wait_until


@pytest.fixture
def write_config(rig, tmp_path):
    """Returns the file, and the brokers to run it with."""
    rig.database.execute("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (LIKE a)")
    capture(rig, "a", "TABLE a, b")

    def write(name, tables):
        include(rig, tables)
        config, brokers = rig.connector()
        (tmp_path / name).write_text(json.dumps(config))
        return tmp_path / name, brokers

    return write


def start_pair(start_relay, active_file, standby_file):
    active = start_relay(*active_file)
    active.wait_for_log("streaming from")
    standby = start_relay(*standby_file)
    standby.wait_for_log("waiting as a standby")
    return active, standby


def running_config(rig):
    return json.loads(rig.command("status", "--json").stdout)["config"]


def test_a_standby_loads_its_file_again_before_it_takes_over(rig, write_config, start_relay):
    shared = write_config("shared.json", "a")
    active, standby = start_pair(start_relay, shared, shared)
    write_config("shared.json", "a,b")
    assert not running_config(rig)["is_this_one"]
    assert active.stop() == 0
    standby.wait_for_log("streaming from")
    rig.database.execute("INSERT INTO b VALUES (1)")

    assert ids(rig, "b") == [1]
    assert running_config(rig)["is_this_one"]


def test_a_standby_with_an_older_file_gives_way_and_stays_out(rig, write_config, start_relay):
    old = write_config("standby.json", "a")
    active, standby = start_pair(start_relay, write_config("active.json", "a"), old)
    new = write_config("active.json", "a,b")
    assert active.stop() == 0
    standby.wait_for_log("streaming from")
    active = start_relay(*new)
    active.wait_for_log("streaming from")
    rig.database.execute("INSERT INTO b VALUES (1)")
    assert ids(rig, "b") == [1]

    assert active.stop() == 0
    rig.database.execute("INSERT INTO b VALUES (2)")
    assert standby.wait() == 1
    assert "has since run with a newer one" in standby.log
    active = start_relay(*new)
    assert ids(rig, "b") == [1, 2]

    # Going back on purpose.
    rig.stop(active)
    old[0].touch()
    start_relay(*old)
    wait_until(lambda: not running_config(rig)["is_this_one"], "the older config to run")
