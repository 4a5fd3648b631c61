from statistics import fmean

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.arrays.keys import keys_of
from node.cluster.settings import Settings
from node.neighbours.trust import METRICS
from node.neighbours.trust.pairs import NeighbourPairs
from node.neighbours.trust.solver import infer, starting_trusts
from tests.support import equations
from tests.support.profiles import ITEMS, neighbourhood, overlap_of


def block(neighbourhoods, **settings):
    overlap, norms = overlap_of(neighbourhoods)
    pairs = [(mine, other) for mine, others in neighbourhoods for other in others]
    means = np.array([[fmean(p.values()) for p in pair] for pair in pairs], np.float32).T
    users, neighbours = keys_of(map(str, overlap.owners)), keys_of(map(str, range(len(pairs))))
    return NeighbourPairs(overlap, users, neighbours, *means, norms, Settings(**settings))


def by_loops(neighbourhoods, iterations):
    starts = iter(starting_trusts(block(neighbourhoods)).tolist())
    return [
        trust
        for mine, others in neighbourhoods
        for trust in equations.trusts(mine, others, [next(starts) for _ in others], 5, iterations)
    ]


def random_neighbourhood(seed, size=20):
    random = np.random.default_rng(seed)
    mine, *others = (
        {item: int(random.integers(1, 6)) for item in random.choice(ITEMS, 6, replace=False)}
        for _ in range(size + 1)
    )
    return mine, others


@settings(max_examples=30)
@given(st.lists(neighbourhood, min_size=1, max_size=3), st.integers(1, 30))
def test_single_steps_agree_with_equation_3_12(neighbourhoods, iterations):
    trusts = infer(block(neighbourhoods, trust_iterations=iterations, trust_stride=1))
    assert trusts == pytest.approx(by_loops(neighbourhoods, iterations), abs=3e-4)


def test_single_steps_stop_where_the_thesis_does():
    neighbourhoods = [random_neighbourhood(0), random_neighbourhood(1)]
    trusts = infer(block(neighbourhoods, trust_iterations=10_000, trust_stride=1))
    assert trusts == pytest.approx(by_loops(neighbourhoods, 10_000), abs=2e-3)
    bound = (trusts <= 0.1) | (trusts >= 1)
    assert bound.reshape(2, 20).sum(axis=1).tolist() == [3, 3]  # the first count above 10%


def test_strides_end_near_where_single_steps_do():
    neighbourhoods = [random_neighbourhood(seed) for seed in range(10)]
    single, strided = infer(block(neighbourhoods, trust_stride=1)), infer(block(neighbourhoods))
    start = starting_trusts(block(neighbourhoods))
    assert np.abs(strided - single).mean() < np.abs(start - single).mean() / 4


def test_a_neighbour_who_agrees_gains_trust_and_one_who_disagrees_loses_it():
    mine = {0: 5, 1: 1, 2: 4, 3: 2}
    opposite = {item: 6 - rating for item, rating in mine.items()}
    twin, contrary = infer(block([(mine, [mine, opposite])]))
    assert twin > 0.9
    assert contrary < 0.2


@given(st.lists(neighbourhood, min_size=1, max_size=3))
def test_trusts_start_in_the_middle_half_and_stay_in_range(neighbourhoods):
    start, trusts = starting_trusts(block(neighbourhoods)), infer(block(neighbourhoods))
    assert ((start >= 0.325) & (start <= 0.775)).all()
    assert ((trusts >= 0.1) & (trusts <= 1)).all()


def test_pearson_trust_is_never_negative():
    mine = {0: 5, 1: 1, 2: 3}
    neighbourhoods = block([(mine, [mine, {0: 1, 1: 5}, {0: 5, 1: 3, 2: 1}])])
    assert METRICS["pearson"](neighbourhoods) == pytest.approx([1, 0, 0.5])
