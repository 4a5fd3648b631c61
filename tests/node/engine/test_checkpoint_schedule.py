"""When checkpoints are due. These runs are in memory."""

import pytest

from node.engine.checkpoint_schedule import AFTER_ERASURE, AFTER_FEW, AFTER_SOME, DURING_FIT
from node.engine.memory import MemoryCluster
from tests.support.blend import learned, stars

ROWS = stars(users=200)


def due(cluster, now, idle=False):
    return {engine.schedule.is_due(now, idle) for engine in cluster.engines.values()}


@pytest.fixture
def saved():
    cluster = learned(ROWS, 3, neighbours=10)
    for engine in cluster.engines.values():
        engine.schedule.note_saving()
    assert due(cluster, 0, idle=True) == {False}
    return cluster


def test_a_first_fit_is_saved_when_it_is_finished_or_has_lasted_long():
    cluster = MemoryCluster(3)
    cluster.rate(ROWS)
    for _ in range(5):
        cluster.learn()
    assert due(cluster, 0) == due(cluster, DURING_FIT - 1) == {False}
    assert due(cluster, DURING_FIT) == {True}


def test_the_gossip_after_a_long_fit_gets_time_to_finish():
    cluster = MemoryCluster(3)
    cluster.rate(ROWS)
    for _ in range(5):
        cluster.learn()
    assert due(cluster, 0) == due(cluster, 100) == {False}
    cluster.settle()
    assert due(cluster, 101) == {False}
    assert due(cluster, 101, idle=True) == due(cluster, 100 + AFTER_SOME) == {True}


def test_one_rating_waits_for_others(saved):
    saved.rate([(ROWS[0][0], "new", 3)])
    saved.settle()
    assert due(saved, 0, idle=True) == due(saved, AFTER_FEW - 1, idle=True) == {False}
    assert True in due(saved, AFTER_FEW)


def test_a_save_before_restored_neighbours_are_fetched_is_soon_repeated(saved):
    saved.save()
    saved.rate([(user, item, None) for user, item, _ in ROWS if user == ROWS[0][0]])
    saved.restart(list(saved.engines))
    for _ in range(5):
        saved.learn()
    for engine in saved.engines.values():
        engine.schedule.note_saving()
    saved.settle()
    due(saved, 0)
    assert due(saved, AFTER_ERASURE) == {True}


def test_a_deleted_user_soon_leaves_every_checkpoint(saved):
    saved.rate([(user, item, None) for user, item, _ in ROWS if user == ROWS[0][0]])
    saved.settle()
    assert due(saved, 0) == {False}
    assert due(saved, AFTER_ERASURE) == {True}
