"""The checker must see each planted fault, and nothing in a faithful delivery."""

import random

import pytest

from walpost_drill.checker import Delivery, Outcome, Verdict, Write, check, settle

CLEAN = Verdict(lost=[], phantom=[], duplicated=[], reordered=[], destroyed=[])


def committed(*ids):
    """Writes whose key is the id's first letter."""
    return [Write(id_, id_[0], n, Outcome.COMMITTED) for n, id_ in enumerate(ids)]


def seen(*ids):
    return [Delivery(id_, id_[0]) for id_ in ids]


def test_keys_may_interleave():
    assert check(committed("a1", "b1", "a2"), seen("b1", "a1", "a2")) == CLEAN


def test_missing_event_is_lost():
    assert check(committed("a1", "a2", "a3"), seen("a1", "a3")).lost == ["a2"]


def test_rolled_back_or_invented_event_is_a_phantom():
    writes = [Write("a1", "a", 0, Outcome.ROLLED_BACK)]
    assert check(writes, seen("a1", "z9")).phantom == ["a1", "z9"]
    assert check(writes, []) == CLEAN


def test_event_under_another_key_is_lost_and_a_phantom():
    verdict = check(committed("a1"), [Delivery("a1", "b")])
    assert (verdict.lost, verdict.phantom) == (["a1"], ["a1"])


def test_replay_is_duplicated_but_not_reordered():
    verdict = check(committed("a1", "a2"), seen("a1", "a2", "a1", "a2", "a1"))
    assert (verdict.duplicated, verdict.reordered) == (["a1", "a1", "a2"], [])


def test_overtaken_event_is_reordered_even_if_a_replay_follows():
    assert check(committed("a1", "a2"), seen("a2", "a1", "a2")).reordered == ["a1"]


def test_snapshot_rows_have_no_order():
    writes = committed("a1", "a2")
    writes[0].ordered = writes[1].ordered = False
    assert check(writes, seen("a2", "a1")) == CLEAN


def test_unknown_write_may_arrive_or_not_but_keeps_its_place():
    writes = committed("a1", "a2")
    writes[0].outcome = Outcome.UNKNOWN
    assert check(writes, seen("a2")) == check(writes, seen("a1", "a2")) == CLEAN
    assert check(writes, seen("a2", "a1")).reordered == ["a1"]


def test_database_settles_unknown_writes():
    writes = [Write("a1", "a", 1), Write("a2", "a", 2)]
    settle(writes, {1}, forked=False)
    verdict = check(writes, seen("a2"))
    assert (verdict.lost, verdict.phantom) == (["a1"], ["a2"])


def test_fork_destroys_writes_without_blaming_the_relay():
    writes = committed("a1", "a2", "a3")
    settle(writes, {2}, forked=True)
    verdict = check(writes, seen("a1"))
    assert (verdict.lost, verdict.phantom, verdict.destroyed) == (["a3"], [], ["a2"])


@pytest.mark.parametrize("seed", range(20))
def test_rewinds_are_harmless_and_a_skip_is_not(seed):
    rng = random.Random(seed)
    ids = [f"{rng.choice('abc')}{n}" for n in range(200)]
    log, position = [], 0
    while position < len(ids):
        log.append(ids[position])
        position = max(0, position - rng.randrange(9)) if rng.random() < 0.05 else position + 1
    verdict = check(committed(*ids), seen(*log))
    assert (verdict.lost, verdict.phantom, verdict.reordered) == ([], [], [])
    assert len(verdict.duplicated) == len(log) - len(ids)
    skipped = rng.choice(ids)
    assert check(committed(*ids), seen(*(i for i in log if i != skipped))).lost == [skipped]
