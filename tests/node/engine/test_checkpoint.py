"""Engines go on from checkpoints, and say so when they must rebuild. These runs are in memory."""

from collections import Counter
from random import Random

import numpy as np
import pytest

from node.arrays.keys import key_of, keys_of
from node.cluster.placement import Placement
from node.engine import checkpoint
from node.query.recommendation import Recommend
from tests.support.blend import answers, hold_out, learned, rmse, stars
from tests.support.profiles import assert_current, assert_homes_agree

TRAIN, TEST = hold_out(stars(users=200))
USERS, ITEMS, _ = zip(*TEST, strict=True)


@pytest.fixture
def cluster():
    cluster = learned(TRAIN, 4, neighbours=10)
    cluster.link([("u1", "u2"), ("u3", "u4")])
    cluster.settle()
    cluster.save()
    return cluster


def observe(cluster):
    """By question, the answers that are not partial."""
    found = {}
    for method in ("blend", "thesis"):
        said = cluster.predict(USERS, ITEMS, method)
        found |= {(method, at): said.rating[at] for at in np.flatnonzero(~said.partial)}
    keys = keys_of(sorted(set(USERS)))
    for node, at in cluster.placement.split(keys):
        request = Recommend(keys[at], 5, keys[:0], None)
        lists = cluster.run(node, cluster.engines[node].handle(request)).lists
        for key, (_, partial, entries) in zip(keys[at], lists, strict=True):
            if not partial:
                found["list", key] = {item for item, _, _ in entries}
    return found


def follow(cluster, before, error, overlap):
    """Settle, and compare every whole answer on the way. Counts the turns with partial ones."""
    turns = 0
    while True:
        now = observe(cluster)
        turns += now.keys() != before.keys()
        for kind in ("blend", "thesis"):
            changes = [now[key] - before[key] for key in now if key[0] == kind]
            assert np.sqrt(np.mean(np.square([0, *changes]))) <= error
        shares = [len(now[key] & before[key]) / 5 for key in now if key[0] == "list"]
        assert np.mean(shares or 1) >= overlap
        engines = [engine for node, engine in cluster.engines.items() if node not in cluster.cut]
        if not any(engine.learning_busy or engine.gossip_busy for engine in engines):
            assert now.keys() == before.keys()
            assert all(engine.ready for engine in engines)
            return turns
        for _ in range(1 if turns < 6 else 8):
            cluster.learn()
            cluster.gossip()


def profiles_of(rows):
    profiles = {}
    for user, item, rating in rows:
        profiles.setdefault(user, {})[item] = rating
    return profiles


@pytest.mark.parametrize("nodes", ["2", "0123"])
def test_restarted_nodes_give_the_same_answers_without_fitting_again(cluster, nodes):
    before = observe(cluster)
    cluster.restart(nodes)
    assert not any(cluster.engines[node].ready for node in nodes)
    assert follow(cluster, before, error=0.01, overlap=0.97) <= 2
    assert {cluster.engines[node].learning.steps for node in nodes} == {0}
    assert_homes_agree(cluster, profiles_of(TRAIN))


def test_the_next_holders_give_a_dead_nodes_answers_and_hand_them_back(cluster):
    before, whole = observe(cluster), cluster.placement
    cluster.fail_over(["1"])
    assert follow(cluster, before, error=0.01, overlap=0.97) <= 2
    cluster.cut, cluster.placement = set(), whole
    cluster.restart(["1"])
    assert follow(cluster, before, error=0.01, overlap=0.97) <= 2
    assert_homes_agree(cluster, profiles_of(TRAIN))


@pytest.mark.parametrize(
    ("fault", "share"),
    [("missing", 1), ("damaged", 0.1), ("truncated", 0.5), ("of another format", 1)],
)
def test_a_bad_checkpoint_means_a_rebuild_with_partial_answers(cluster, fault, share, monkeypatch):
    before, error, random = observe(cluster), rmse(cluster, TEST), Random(0)
    if fault == "of another format":
        with monkeypatch.context() as patch:
            patch.setattr(checkpoint, "FORMAT", 0)
            cluster.save()
    for number, data in list(cluster.checkpoints.items()):
        if random.random() < share:
            at = random.randrange(len(data))
            cluster.checkpoints[number] = {
                "missing": b"",
                "damaged": data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :],
                "truncated": data[:at],
            }.get(fault, data)
    cluster.restart("0123")
    assert follow(cluster, before, error=0.12, overlap=0.85) > 2
    assert rmse(cluster, TEST) == pytest.approx(error, abs=0.005)


def test_writes_since_the_checkpoint_are_caught_up_with(cluster):
    left = [row for row in TRAIN if row[0] != "u7"] + [(f"u{n}", "new", 5.0) for n in range(20, 26)]
    cluster.rate([(user, item, None) for user, item, _ in TRAIN if user == "u7"])
    cluster.rate(left[-6:])
    cluster.settle()
    before = answers(cluster, TEST).rating
    cluster.restart("0123")
    assert not any(engine.learning.rebuilding for engine in cluster.engines.values())
    cluster.settle()
    assert np.sqrt(np.mean((answers(cluster, TEST).rating - before) ** 2)) < 0.05
    assert_homes_agree(cluster, profiles_of(left))
    assert_current(cluster, profiles_of(left), least=0.995)


def test_a_checkpoint_from_before_most_of_the_ratings_is_not_trusted():
    cluster = learned(TRAIN[::8], 4, neighbours=10)
    cluster.save()
    cluster.rate(TRAIN)
    cluster.settle()
    before = observe(cluster)
    cluster.restart("0123")
    assert follow(cluster, before, error=0.12, overlap=0.85) > 2


def test_a_checkpoint_holds_no_users_id_and_no_key_of_one_who_was_deleted(cluster):
    def holding(text):
        return sum(text in data for data in cluster.checkpoints.values())

    key = key_of("u117").to_bytes(8, "little")
    assert (holding(key) > 1, holding(b"u117")) == (True, 0)
    cluster.rate([(user, item, None) for user, item, _ in TRAIN if user == "u117"])
    cluster.learn()
    cluster.save()
    assert holding(key) == 0


def hand_over(cluster):
    cluster.join("new")
    for _ in range(4):
        cluster.learn()
    while not all(engine.warm for engine in cluster.engines.values()):
        cluster.gossip()
    cluster.place(Placement.of(cluster.placement.placed, cluster.placement.running))


def test_a_node_that_joins_gives_whole_answers_from_the_first(cluster):
    before = observe(cluster)
    hand_over(cluster)
    assert follow(cluster, before, error=0.01, overlap=0.97) == 0
    assert_homes_agree(cluster, profiles_of(TRAIN))


def test_neighbourhoods_that_are_handed_over_unfinished_are_partial(cluster):
    cluster.configure(neighbours=12)
    cluster.join("new")
    cluster.place(Placement.of(cluster.placement.placed, cluster.placement.running))
    assert cluster.predict(USERS, ITEMS, "thesis", ttl=0).partial.all()


def test_a_checkpoint_from_the_middle_of_a_bulk_fit_is_not_taken_for_a_finished_one():
    cluster = learned([], 4, neighbours=10)
    cluster.rate(TRAIN)
    while cluster.engines["0"].learning.steps < 2:
        cluster.learn()
    cluster.save()
    cluster.restart("0123")
    assert answers(cluster, TEST).partial.all()
    assert all(engine.learning.rebuilding for engine in cluster.engines.values())


def test_items_keep_their_restored_rows_while_some_of_their_raters_have_no_owner():
    cluster = learned(TRAIN, 8, neighbours=10)
    cluster.save()
    cluster.cut = set("234567")
    cluster.placement = Placement.of(cluster.placement.placed, frozenset("01"))
    cluster.restart("01")
    cluster.settle()
    counts = Counter(key_of(item) for _, item, _ in TRAIN)
    for node in "01":
        items = cluster.engines[node].items.items
        assert len(items)
        assert items.raters[items.used].tolist() == [counts[key] for key in items.keys[items.used]]


@pytest.mark.parametrize("turns", range(4, 8))
def test_a_bulk_fit_goes_on_when_partitions_move_during_a_step(turns):
    cluster = learned([], 3, neighbours=10)
    cluster.rate(TRAIN[::3])
    for _ in range(turns):
        cluster.learn()
    cluster.fail_over(["2"])
    cluster.settle(turns=400)
    assert not answers(cluster, TEST).partial.any()


def test_nodes_that_start_long_before_the_others_keep_their_neighbourhoods():
    cluster = learned(TRAIN, 8, neighbours=10)
    cluster.save()
    before, whole = observe(cluster), cluster.placement
    cluster.cut = set("234567")
    cluster.placement = Placement.of(whole.placed, frozenset("01"))
    cluster.restart("01")
    cluster.settle()
    cluster.save()
    assert not any(cluster.engines[node].ready for node in "01")
    cluster.cut, cluster.placement = set(), whole
    cluster.restart("234567")
    # For one turn the prior is the one that was estimated from the first two nodes' rows.
    assert follow(cluster, before, error=0.01, overlap=0.85) <= 2
    assert {engine.overlay.rounds for engine in cluster.engines.values()} == {0}


def test_a_user_who_rated_since_the_checkpoint_is_not_answered_from_a_guessed_row(cluster):
    cluster.rate([row for row in TEST if row[0] == USERS[0]][:1])
    cluster.settle()
    pairs = [USERS[0]] * 20, sorted(set(ITEMS))[:20]
    before = cluster.predict(*pairs, "blend").rating
    cluster.restart("0123")
    for node, engine in cluster.engines.items():
        cluster.run(node, engine.learn(0))
    cluster.gossip()
    after = cluster.predict(*pairs, "blend")
    assert not after.partial.any()
    assert after.rating == pytest.approx(before, abs=0.1)


def test_a_rebuild_is_not_over_until_its_residuals_have_been_fetched(cluster):
    cluster.checkpoints.clear()
    cluster.restart("0123")
    engines = cluster.engines.values()
    while not all(engine.overlay.complete for engine in engines):
        cluster.feed()
        cluster.gossip()
    while any(engine.learning_busy for engine in engines):
        cluster.learn()
    assert answers(cluster, TEST).partial.all()
    cluster.gossip()
    assert not answers(cluster, TEST).partial.any()
