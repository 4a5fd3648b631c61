"""A change costs what it touches, and no node waits for another. These runs are in memory."""

import pytest

from tests.support.blend import hold_out, learned, rmse, stars

TRAIN, TEST = hold_out(stars(users=300))


def test_a_rating_that_concerns_few_takes_as_few_messages_on_any_number_of_nodes():
    pairs = [(f"u{n}", f"i{n // 2 + step}", 1.0 + n % 5) for n in range(600) for step in (0, 1)]
    costs = {}
    for nodes in (10, 20):
        cluster = learned(pairs, nodes, neighbours=3)
        before = cluster.messages
        for user in range(0, 100, 20):
            cluster.rate([(f"u{user}", f"i{user // 2}", 2.0)])
            cluster.settle()
        costs[nodes] = (cluster.messages - before) / 5
    assert 0 < costs[20] < 1.5 * costs[10]


def test_a_rating_that_concerns_every_node_takes_a_few_messages_for_each():
    for nodes in (4, 12):
        cluster = learned(TRAIN, nodes)
        before, steps = cluster.messages, cluster.engines["0"].learning.steps
        for row in TEST[:200:40]:
            cluster.rate([row])
            cluster.settle()
        assert 0 < (cluster.messages - before) / 5 < 12 * nodes
        assert cluster.engines["0"].learning.steps == steps


def test_a_settled_cluster_sends_nothing():
    cluster = learned(TRAIN)
    messages = cluster.messages
    for _ in range(20):
        cluster.learn()
    assert cluster.messages == messages


def test_losing_one_node_of_eight_feeds_a_small_part_of_the_ratings_again():
    cluster = learned(TRAIN, 8)
    cluster.save()
    left = cluster.placement.placed - {"3"}
    before = sum(cluster.engines[node].feeds.ratings_received for node in left)
    cluster.fail_over(["3"])
    cluster.settle()
    again = sum(cluster.engines[node].feeds.ratings_received for node in left) - before
    assert 0 < again < 0.4 * len(TRAIN)


@pytest.mark.parametrize("silent", ["0", "5"], ids=["the aggregator", "another"])
def test_the_others_learn_at_half_speed_or_better_while_a_node_is_silent(silent):
    def turns_to_learn(cluster):
        others = [engine for node, engine in cluster.engines.items() if node != silent]
        cluster.rate(TRAIN)
        for turn in range(1, 500):
            cluster.learn()
            if not any(e.learning.in_bulk_fit or not e.learning.steps for e in others):
                return turn

    whole, cut = learned([], 8), learned([], 8)
    cut.cut.add(silent)
    assert turns_to_learn(cut) <= 2 * turns_to_learn(whole)
    cut.cut.clear()
    cut.settle(), whole.settle()
    assert rmse(cut, TEST) == pytest.approx(rmse(whole, TEST), abs=0.005)


def test_a_stream_of_ratings_ends_at_the_accuracy_of_a_bulk_fit():
    first, later = hold_out(TRAIN)
    cluster = learned(first, 2)
    for start in range(0, len(later), 5):
        cluster.rate(later[start : start + 5])
        cluster.learn()
    cluster.settle()
    assert rmse(cluster, TEST) == pytest.approx(rmse(learned(TRAIN, 2), TEST), abs=0.005)


def test_a_node_goes_on_learning_however_many_writes_were_made_elsewhere():
    cluster = learned(TRAIN, 4)
    for turn in range(80):
        cluster.rate([("u0", "i0", 1 + 4 * (turn % 2))])
        cluster.learn()
        cluster.learn()
    assert max(engine.learning.passes for engine in cluster.engines.values()) < 20
