from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from loadgen.evaluation import baselines

USERS, ITEMS = 4, 6
ratings = st.dictionaries(
    st.tuples(st.integers(0, USERS - 1), st.integers(0, ITEMS - 1)), st.integers(0, 5), min_size=1
)


def matrix(rated):
    values = np.array(list(rated.values()), float)
    return csr_array((values, tuple(zip(*rated, strict=True))), shape=(USERS, ITEMS))


def test_means_count_a_rating_of_zero_and_fall_back_for_unknown_items():
    train = matrix({(0, 0): 0, (1, 0): 2, (1, 5): 4})
    users, items = np.array([0, 0, -1, 0]), np.array([0, 5, -1, 3])
    assert baselines.global_mean(train, users, items).tolist() == [2, 2, 2, 2]
    assert baselines.item_mean(train, users, items).tolist() == [1, 4, 2, 2]


@given(ratings)
def test_biases_agree_with_a_loop(rated):
    mean = sum(rated.values()) / len(rated)
    of_user, of_item = Counter(), Counter()
    for _ in range(10):
        for item in range(ITEMS):
            rest = [r - mean - of_user[u] for (u, i), r in rated.items() if i == item]
            of_item[item] = sum(rest) / (10 + len(rest))
        for user in range(USERS):
            rest = [r - mean - of_item[i] for (u, i), r in rated.items() if u == user]
            of_user[user] = sum(rest) / (15 + len(rest))
    pairs = [(user, item) for user in range(-1, USERS) for item in range(-1, ITEMS)]
    expected = [mean + of_user[user] + of_item[item] for user, item in pairs]
    expected = np.clip(expected, min(rated.values()), max(rated.values()))
    assert baselines.biases(matrix(rated), *np.array(pairs).T) == pytest.approx(expected)


@given(ratings, st.integers(1, 8))
def test_popular_offers_the_most_rated_items_that_the_user_lacks(rated, n):
    counts = Counter(item for _, item in rated)
    order = sorted(range(ITEMS), key=lambda item: -counts[item])
    users = [3, 0, 2]
    expected = [([i for i in order if (user, i) not in rated] + [-1] * n)[:n] for user in users]
    assert baselines.popular(matrix(rated), np.array(users), n).tolist() == expected
