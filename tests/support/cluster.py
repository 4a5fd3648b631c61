"""Fixtures over a cluster of real processes."""

import time

import orjson
import pytest
import urllib3

from loadgen.local import LocalCluster

_POOL = urllib3.PoolManager(retries=False, timeout=60)


@pytest.fixture(scope="session")
def cluster():
    """Three nodes and a front door, shared by all tests: do not stop or retire any of them."""
    with LocalCluster(3) as cluster:
        cluster.wait_ready()
        yield cluster


@pytest.fixture
def client(cluster):
    """A client of the shared cluster, which has just been emptied."""
    with cluster.client() as client:
        client.reset()
        yield client


def call(url, method, target, body=None, headers=None):
    """One request with no retry; `body` is bytes, or else is sent as JSON."""
    content = body if body is None or isinstance(body, bytes) else orjson.dumps(body)
    return _POOL.request(method, url + target, body=content, headers=headers)


def until(condition, seconds=60, period=0.05):
    """The first true result of `condition`."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {seconds} s: {condition}"
        time.sleep(period)
    return result
