import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from loadgen.evaluation import metrics

NAN = math.nan


def test_errors_are_over_the_answered_and_coverage_over_all():
    result = metrics.accuracy(np.array([1.0, 5, 3, 2]), np.array([2.0, 2, NAN, NAN]))
    assert result == metrics.Accuracy(mae=2, rmse=math.sqrt(5), coverage=0.5)


def test_a_measure_of_nothing_is_none():
    assert metrics.accuracy(np.ones(1), np.array([NAN])) == metrics.Accuracy(None, None, 0)
    assert metrics.accuracy(np.ones(0), np.ones(0)) == metrics.Accuracy(None, None, None)
    assert metrics.overlay_quality(np.zeros(3), np.zeros((2, 2))) is None


def test_a_missing_interval_is_a_miss_and_the_ends_are_hits():
    actual = np.array([2.0, 5, 1, 3])
    low, high = np.array([2.0, 4, 2, NAN]), np.array([4.0, 5, 5, NAN])
    assert metrics.interval_quality(actual, low, high) == (0.5, 2)


def test_overlay_quality_is_a_ratio_of_sums():
    assert metrics.overlay_quality(np.array([0.5, 0.25]), np.array([[0.5, 0.5], [0.5, 0]])) == 0.5


user_case = st.tuples(
    st.lists(st.integers(0, 7), unique=True, max_size=4),
    st.dictionaries(st.integers(0, 7), st.integers(0, 4), min_size=1),
)


@given(st.lists(user_case, min_size=1, max_size=5))
def test_ranking_agrees_with_a_loop(cases):
    n = 4
    expected = []
    for offered, held in cases:
        ranks = [rank for rank, item in enumerate(offered, 1) if item in held]
        perfect = sum(1 / math.log2(rank + 1) for rank in range(1, min(n, len(held)) + 1))
        gain = sum(1 / math.log2(rank + 1) for rank in ranks)
        liked = sum(held.get(item, 0) >= 3 for item in offered)
        expected.append([len(ranks) / n, len(ranks) / len(held), gain / perfect, liked / n])

    entries = [(u, i, r) for u, (_, held) in enumerate(cases) for i, r in held.items()]
    rows, columns, values = zip(*entries, strict=True)
    held_out = csr_array((values, (rows, columns)), shape=(len(cases), 8))
    lists = np.array([offered + [-1] * (n - len(offered)) for offered, _ in cases])
    result = metrics.ranking(lists, held_out, (0, 4))
    assert list(vars(result).values()) == pytest.approx(np.mean(expected, axis=0))
