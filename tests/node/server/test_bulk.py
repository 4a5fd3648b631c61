from types import SimpleNamespace

import pytest

from node.server.bulk import BULK_ROWS, BulkLoad


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("node.server.bulk.time", clock)
    return clock


def load_among(members):
    peers = SimpleNamespace(placement=SimpleNamespace(running=range(members)))
    return BulkLoad(peers, patience=1, haste=0)


def test_a_load_outlasts_longer_gaps_in_a_larger_cluster_until_it_is_awaited(clock):
    small, large = load_among(2), load_among(50)
    for load in (small, large):
        load.note_rows(BULK_ROWS)
    clock.now = 10
    assert (small.is_running(), large.is_running()) == (False, True)
    large.awaited = True
    large.note_written(BULK_ROWS - 1)
    assert not large.is_running()
    large.note_written(BULK_ROWS)
    assert large.is_running()


def test_nothing_waits_for_a_load_for_half_a_minute_after_a_deletion(clock):
    load, running = load_among(50), []
    load.note_erasure()
    for clock.now in range(60):
        load.note_rows(BULK_ROWS)
        running.append(load.is_running())
    assert running == [False] * 30 + [True] * 30


def test_a_load_that_never_ends_leaves_half_of_the_time_to_other_work(clock):
    load, running = load_among(4), []
    for clock.now in range(620):
        load.note_rows(BULK_ROWS)
        running.append(load.is_running())
    assert sum(running) == pytest.approx(310, rel=0.05)
