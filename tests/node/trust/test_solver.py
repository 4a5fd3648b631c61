from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.ids import keys_of
from node.settings import Settings
from node.trust import METRICS
from node.trust.circle import Circles
from node.trust.solver import infer, starting_trusts
from tests.support import equations
from tests.support.profiles import ITEMS, circle, overlap_of


def block(circles, **settings):
    overlap, norms = overlap_of(circles)
    pairs = [(mine, other) for mine, others in circles for other in others]
    means = np.array([[fmean(p.values()) for p in pair] for pair in pairs], np.float32).T
    users, neighbours = keys_of(map(str, overlap.owners)), keys_of(map(str, range(len(pairs))))
    return Circles(overlap, users, neighbours, *means, norms, Settings(**settings))


def by_loops(circles, iterations):
    starts = iter(starting_trusts(block(circles)).tolist())
    return [
        trust
        for mine, others in circles
        for trust in equations.trusts(mine, others, [next(starts) for _ in others], 5, iterations)
    ]


def random_circle(seed, size=20):
    random = np.random.default_rng(seed)
    mine, *others = (
        {item: int(random.integers(1, 6)) for item in random.choice(ITEMS, 6, replace=False)}
        for _ in range(size + 1)
    )
    return mine, others


@settings(max_examples=30)
@given(st.lists(circle, min_size=1, max_size=3), st.integers(1, 30))
def test_single_steps_agree_with_equation_3_12(circles, iterations):
    trusts = infer(block(circles, trust_iterations=iterations, trust_stride=1))
    assert trusts == pytest.approx(by_loops(circles, iterations), abs=3e-4)


def test_single_steps_stop_where_the_thesis_does():
    circles = [random_circle(0), random_circle(1)]
    trusts = infer(block(circles, trust_iterations=10_000, trust_stride=1))
    assert trusts == pytest.approx(by_loops(circles, 10_000), abs=2e-3)
    bound = (trusts <= 0.1) | (trusts >= 1)
    assert bound.reshape(2, 20).sum(axis=1).tolist() == [3, 3]  # the first count above 10%


def test_strides_end_near_where_single_steps_do():
    circles = [random_circle(seed) for seed in range(10)]
    single, strided = infer(block(circles, trust_stride=1)), infer(block(circles))
    start = starting_trusts(block(circles))
    assert np.abs(strided - single).mean() < np.abs(start - single).mean() / 4


def test_a_neighbour_who_agrees_gains_trust_and_one_who_disagrees_loses_it():
    mine = {0: 5, 1: 1, 2: 4, 3: 2}
    opposite = {item: 6 - rating for item, rating in mine.items()}
    twin, contrary = infer(block([(mine, [mine, opposite])]))
    assert twin > 0.9
    assert contrary < 0.2


@given(st.lists(circle, min_size=1, max_size=3))
def test_trusts_start_in_the_middle_half_and_stay_in_range(circles):
    start, trusts = starting_trusts(block(circles)), infer(block(circles))
    assert ((start >= 0.325) & (start <= 0.775)).all()
    assert ((trusts >= 0.1) & (trusts <= 1)).all()


def test_pearson_trust_is_never_negative():
    mine = {0: 5, 1: 1, 2: 3}
    circles = block([(mine, [mine, {0: 1, 1: 5}, {0: 5, 1: 3, 2: 1}])])
    assert METRICS["pearson"](circles) == pytest.approx([1, 0, 0.5])
