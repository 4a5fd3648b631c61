import pytest

from tests.support.cluster import call
from tests.support.keys import keyed_cluster


@pytest.fixture
def http(cluster, client):
    """Raw requests to the emptied shared cluster's front door."""
    return lambda *request, **options: call(cluster.url, *request, **options)


@pytest.fixture
def tastes(client):
    """Twenty users like the a-items and dislike the b-items, and twenty the reverse.

    User `a3` has not rated `a3` or `b3`, and so on.
    """
    client.add_ratings(
        (f"{side}{user}", f"{kind}{item}", 5 if kind == side else 1)
        for side in "ab"
        for user in range(20)
        for kind in "ab"
        for item in range(20)
        if item != user
    )
    client.wait_until_settled(60)
    return client


@pytest.fixture(scope="module")
def keyed():
    with keyed_cluster(TRUSTMESH_LOG_LEVEL="debug") as cluster:
        yield cluster
