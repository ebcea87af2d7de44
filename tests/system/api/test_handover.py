"""A posted config with another position topic must leave no event behind."""

import pytest

from tests.system.api.views import register, wait_for_state


class Paused:
    """A connector that takes no snapshot, with five events waiting in its slot."""

    def __init__(self, rig, worker):
        self.rig, self.worker = rig, worker
        self.other_slot = {"slot.name": f"{rig.name}_2"}
        self.other_prefix = {"topic.prefix": f"{rig.name}_2"}
        rig.config["snapshot.mode"] = "no_data"
        register(worker, rig.config)
        wait_for_state(worker, rig.name, "streaming")
        self.order("pause", "paused")
        rig.wait_for_idle_slot()
        rig.commit(5)

    def order(self, verb, state):
        self.worker.http("PUT", f"/connectors/{self.rig.name}/{verb}")
        wait_for_state(self.worker, self.rig.name, state)

    def change(self, keys, method="PATCH"):
        return self.worker.http(method, f"/connectors/{self.rig.name}/config", keys)

    def refusal(self, keys, method="PATCH"):
        reply = self.change(keys, method)
        assert reply.status == 400
        return reply.json["message"]


@pytest.fixture
def paused(rig, start_worker):
    return Paused(rig, start_worker())


def test_another_slot_is_refused_and_another_prefix_goes_on_from_the_slot(rig, paused):
    assert "`slot.name` has changed" in paused.refusal(rig.config | paused.other_slot, "PUT")
    assert paused.change({"snapshot.mode": "initial_only"}).status == 200
    no_data = {"snapshot.mode": "no_data"}
    assert "`slot.name` has changed" in paused.refusal(paused.other_slot | no_data)

    assert paused.change(paused.other_prefix | no_data).status == 200
    paused.order("resume", "streaming")
    rig.assert_nothing_lost(once=True)


def test_the_old_slot_is_found_with_the_new_password(rig, paused):
    rig.database.execute(f"ALTER ROLE {rig.config['database.user']} PASSWORD 'rotated'")
    paused.order("resume", "failed")
    password = {"database.password": "rotated"}

    assert "`slot.name` has changed" in paused.refusal(paused.other_slot | password)

    assert paused.change(password).status == 200
    rig.assert_nothing_lost(once=True)


@pytest.mark.parametrize("fault", ["dropped", "unpublished"])
def test_a_gap_that_the_connector_has_not_met_yet_is_not_passed(rig, paused, fault):
    if fault == "dropped":
        rig.drop_slot()
    else:
        for verb in ("DROP", "ADD"):
            rig.database.execute(f"ALTER PUBLICATION dbz_publication {verb} TABLE outbox")

    for keys in (paused.other_slot, paused.other_prefix):
        assert "would pass the gap" in paused.refusal(keys)


def test_a_connector_that_was_retired_may_take_another_slot(rig, paused):
    paused.order("resume", "streaming")
    rig.assert_nothing_lost(once=True)
    paused.order("pause", "paused")
    rig.wait_for_idle_slot()
    assert rig.command("drop", "--yes").returncode == 0

    assert paused.change(paused.other_slot).status == 200

    paused.order("resume", "streaming")
    rig.commit(5)
    rig.assert_nothing_lost(once=True)
