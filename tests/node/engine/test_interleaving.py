"""As in the server, writes, queries and other rounds come between any two steps of a round."""

from itertools import count
from random import Random

import numpy as np
import pytest

from node.arrays.keys import keys_of
from node.cluster.placement import Placement
from node.cluster.settings import Settings
from node.engine.memory import MemoryCluster
from node.query.prediction import Predict
from node.wire.errors import Unavailable
from node.wire.steps import ask
from tests.support.profiles import assert_current, assert_homes_agree, population, rows, settled


def stepwise(cluster, node, steps):
    """Drive a protocol, pausing before each exchange and before its replies are taken in."""
    replies = None
    while True:
        try:
            requests = steps.send(replies)
        except (StopIteration, Unavailable):
            return
        yield
        replies = cluster.run(node, ask(requests))
        yield


def rounds(cluster, node):
    while True:
        yield from stepwise(cluster, node, cluster.engines[node].gossip(0))
        yield


def learning(cluster, node):
    for now in count():
        yield from stepwise(cluster, node, cluster.engines[node].learn(now / 10))
        yield


def feeding(cluster, node, random):
    """Feeds are on their way for a while, and so are their replies."""
    feeds, sending = cluster.engines[node].feeds, []

    def send(receiver, feed):
        taken = cluster.run(node, ask({receiver: feed}))
        yield
        feeds.settle(receiver, feed, receiver in taken)

    for now in count():
        sending += [send(*pair) for pair in feeds.compose(now / 10).items()]
        sending = [one for one in sending if random.random() < 0.3 or next(one, True) is None]
        yield


def queries(cluster, node, users):
    while True:
        mine = users[cluster.placement.owned_by(node)[users % 256]][:8]
        items = keys_of(f"i{number}" for number in range(len(mine)))
        request = Predict(mine, items, np.zeros(len(mine), bool), "thesis", 2)
        yield from stepwise(cluster, node, cluster.engines[node].handle(request))
        yield


def write(cluster, profiles, random):
    user = f"u{random.randrange(50)}"
    if user in profiles and random.random() < 0.4:
        cluster.rate([(user, item, None) for item in profiles.pop(user)])
    else:
        item, rating = f"i{random.randrange(40)}", float(random.randint(1, 5))
        profiles.setdefault(user, {})[item] = rating
        cluster.rate([(user, item, rating)])


@pytest.mark.parametrize("seed", range(8))
def test_the_overlay_comes_right_whatever_the_order(seed):
    random, profiles = Random(seed), population(40, 40, 4, seed)
    cluster = settled(profiles, nodes=3, neighbours=4)
    users = keys_of(profiles)
    tasks = {
        node: [
            rounds(cluster, node),
            learning(cluster, node),
            feeding(cluster, node, random),
            queries(cluster, node, users),
        ]
        for node in cluster.engines
    }
    cluster.loss = 0.4 * (seed % 2)
    for step in range(1_500):
        if step == 500 and seed % 4 == 2:
            cluster.save()
        if step == 900 and seed % 4 >= 2:
            cluster.fail_over(["0"])
            del tasks["0"]
        if random.random() < 0.04:
            write(cluster, profiles, random)
        next(random.choice(random.choice(list(tasks.values()))))
    cluster.loss = 0.0
    engines = [cluster.engines[node] for node in tasks]
    for _ in range(2_000):
        if not any(engine.learning_busy or engine.gossip_busy for engine in engines):
            break
        for *background, _ in tasks.values():
            list(map(next, background))
    assert_current(cluster, profiles, least=0.95)
    assert_homes_agree(cluster, profiles)


def test_candidates_are_kept_when_learning_outdates_a_profile_during_the_search():
    profiles = population(200, 100, 4, seed=0)
    cluster = MemoryCluster(1, Settings(neighbours=4))
    cluster.rate(rows(profiles))
    (node, engine), *_ = cluster.engines.items()
    while engine.learning_busy:
        cluster.learn()
    for _ in stepwise(cluster, node, engine.overlay.round(0, full=True)):
        if engine.overlay.rounds and not engine.overlay.neighbourhoods.searched_pool.any():
            engine.overlay.cache.outdate(keys_of(profiles))
    cluster.settle()
    assert_current(cluster, profiles, least=0.99)


def test_a_user_who_is_handed_over_during_a_prediction_is_not_answered_as_a_stranger():
    cluster = settled(population(10, 10, 4), nodes=1)
    (node, engine), *_ = cluster.engines.items()
    request = Predict(keys_of(["u0"]), keys_of(["unseen"]), np.zeros(1, bool), "blend", 0)
    steps = engine.handle(request)
    replies = cluster.run(node, ask(next(steps)))
    engine.place(Placement.of(frozenset(["other"]), frozenset(["other"])))
    with pytest.raises(Unavailable):
        steps.send(replies)
