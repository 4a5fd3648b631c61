import math

import numpy as np
from hypothesis import given, settings
from pytest import approx

from loadgen.methods.trustwalker import TrustWalker
from tests.support.methods import (
    any_profiles,
    any_strengths,
    codes,
    predicted,
    training,
    unrated,
)

FORK = training({"b": {"t": 5}, "d": {"t": 1}}, "ab ac cd ce")


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def test_worked_example_of_mean_and_confidence():
    # Half of the walks find 5, a quarter find 1 and a quarter end at e: the variance is 32/9.
    answers = TrustWalker(FORK).predict(*codes(FORK, "at"))
    assert answers.rating == approx([11 / 3])
    assert answers.confidence == approx([1 - (32 / 9) / 4], abs=1e-6)


def test_depth_ends_a_walk():
    answers = TrustWalker(FORK, depth=1).predict(*codes(FORK, "at"))
    assert (answers.rating[0], answers.confidence[0]) == (5, 1)


def test_a_rating_that_too_few_walks_would_find_is_no_answer():
    assert predicted(TrustWalker(FORK, walks=1), FORK, "at") is None


def test_worked_example_of_settling_for_a_similar_item():
    # Over b and c, x correlates with t at 1, and y at -1.
    profiles = {"a": {"x": 2, "y": 1}, "b": {"t": 5, "x": 5, "y": 2}, "c": {"t": 1, "x": 1, "y": 4}}
    data = training(profiles, "ab")
    stop = sigmoid(2 / 2) * sigmoid(0)
    assert predicted(TrustWalker(data), data, "at") == approx(stop * 2 + (1 - stop) * 5)


def similarity(profiles, i, j):
    both = [p for p in profiles.values() if i in p and j in p]
    x, y = (np.array([p[k] - np.mean(list(p.values())) for p in both]) for k in (i, j))
    if len(both) < 2 or x @ y < 1e-9:
        return 0
    return x @ y / math.sqrt((x @ x) * (y @ y)) * sigmoid(len(both) / 2)


def every_walk(profiles, links, user, item, steps, depth):
    """The (chance, rating) of each walk that returns a rating."""
    own = profiles.get(user, {})
    if item in own:
        return [(1, own[item])]
    similar = {j: s for j in own if (s := similarity(profiles, item, j))}
    stop = max(similar.values(), default=0) * sigmoid(steps / 2)
    ends = [(stop * s / sum(similar.values()), own[j]) for j, s in similar.items()]
    friends = [link[1] for link in links if link[0] == user and steps < depth]
    for friend in friends:
        onward = every_walk(profiles, links, friend, item, steps + 1, depth)
        ends += [((1 - stop) * chance / len(friends), rating) for chance, rating in onward]
    return ends


@settings(max_examples=20)
@given(any_profiles, any_strengths)
def test_the_moments_are_those_of_every_walk(profiles, links):
    data, pairs = training(profiles, " ".join(links)), unrated(profiles)
    answers = TrustWalker(data, depth=3).predict(*codes(data, *pairs))
    for pair, rating, confidence in zip(pairs, answers.rating, answers.confidence, strict=True):
        if ends := every_walk(profiles, links, *pair, steps=0, depth=3):
            chances, ratings = np.transpose(ends)
            mean = np.average(ratings, weights=chances)
            variance = np.average((ratings - mean) ** 2, weights=chances)
            assert (rating, confidence) == approx((mean, 1 - variance / 4), abs=1e-4)
        else:
            assert math.isnan(rating)
