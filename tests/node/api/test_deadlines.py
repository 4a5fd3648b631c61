"""Batches that are too large for their deadline, or for a node's memory."""

import resource
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from loadgen.local import LocalCluster
from node.api.recommend import RecommendBody, recommend_many
from node.query.recommendation import Recommended
from tests.support.cluster import call
from tests.support.profiles import population, rows

PROFILES = population(150, 400, 8)


def predictions(url, pairs, ttl, deadline):
    body = {"pairs": pairs, "method": "thesis", "ttl": ttl, "deadline": deadline}
    return call(url, "POST", "/predict", body).json()["predictions"]


def test_an_overdue_batch_answers_the_pairs_that_were_finished(cluster, client):
    client.add_ratings(rows(PROFILES))
    client.wait_until_settled(60)
    pairs = [(f"u{number % 150}", f"i{number // 150}") for number in range(100_000)]
    # The gateway gives up on an owner before the deadline, so any answer here came in time.
    answers = predictions(cluster.url, pairs, ttl=3, deadline=5)
    finished = [one for one in answers if not one["partial"] and one["rating"] is not None][:50]
    assert finished
    assert any(one["partial"] and one["rating"] is None for one in answers)
    again = predictions(cluster.url, [(one["user"], one["item"]) for one in finished], 3, 60)
    assert [one["rating"] for one in again] == pytest.approx(
        [one["rating"] for one in finished], abs=1e-4
    )


async def test_users_whom_their_owner_had_no_time_for_get_empty_partial_lists():
    async def scatter(keys, make, seconds):
        return [(np.arange(2), Recommended([(True, False, [("heat", 1.0, None)])]))]

    body = RecommendBody(users=["ann", "bob"])
    ann, bob = (await recommend_many(SimpleNamespace(scatter=scatter), body))["recommendations"]
    assert (len(ann["items"]), ann["partial"]) == (1, False)
    assert bob == {"user": "bob", "items": [], "basis": "none", "partial": True}


@pytest.mark.long
def test_memory_is_level_while_users_come_and_go():
    with LocalCluster(1) as cluster, cluster.client() as client:
        cluster.wait_ready()
        node, resident = psutil.Process(cluster.nodes[0].pid), []
        for turn in range(41):
            users = [f"user-{turn}-{number}" for number in range(2_000)]
            client.add_ratings((user, f"item-{n % 300}", 3) for n, user in enumerate(users))
            with ThreadPoolExecutor(8) as pool:
                list(pool.map(client.delete_user, users))
            client.wait_until_settled(60)
            resident.append(node.memory_info().rss // 2**20)
        print("MiB after each turn:", resident)
        assert min(resident[-5:]) < 1.1 * max(resident[20:25])


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_wide_neighbourhoods_fit_in_limited_memory_however_many_ask():
    with LocalCluster(3) as cluster, cluster.client() as client:
        cluster.wait_ready()
        client.configure(neighbours=500)
        client.add_ratings(rows(population(600, 30, 12)))
        client.wait_until_settled(120)
        for node in cluster.nodes:
            resource.prlimit(node.pid, resource.RLIMIT_AS, (3 * 2**29, 3 * 2**29))
        pairs = [(f"u{number % 600}", f"unknown{number}") for number in range(1_200)]
        with ThreadPoolExecutor(24) as pool:
            list(pool.map(lambda _: predictions(cluster.url, pairs, 2, 10), range(24)))
        assert not any(one["partial"] for one in predictions(cluster.url, pairs, 2, 300))
        assert not any("MemoryError" in node.log.read_text() for node in cluster.nodes)
        assert max(member.memory for member in client.status().members) < 500 * 2**20
