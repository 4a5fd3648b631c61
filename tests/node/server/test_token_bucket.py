import pytest

from node.server import token_bucket
from node.server.token_bucket import TokenBucket


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(token_bucket, "time", clock := Clock())
    return clock


def spend_all(bucket):
    tokens = 0
    while not bucket.delay:
        bucket.spend()
        tokens += 1
    return tokens


def test_a_burst_passes_at_once_and_then_one_token_comes_each_period(clock):
    bucket = TokenBucket(period=2, burst=3)
    assert (spend_all(bucket), bucket.delay) == (3, 2)
    clock.now += 4
    assert spend_all(bucket) == 2
    clock.now += 1000
    assert spend_all(bucket) == 3


def test_work_that_could_not_wait_leaves_no_debt(clock):
    bucket = TokenBucket(period=2, burst=3)
    for _ in range(50):
        bucket.spend()
    assert bucket.delay == 2
    bucket.refill()
    assert spend_all(bucket) == 3
