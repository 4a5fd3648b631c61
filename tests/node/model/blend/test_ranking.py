from dataclasses import replace

import numpy as np
import pytest

from node.model import blend
from node.model.blend import ranking, rows
from tests.support.blend import empty_prior

PRIOR = replace(
    empty_prior(), count=10_000, mean=0.625, rating_variance=0.0625
)  # 3.5 stars, give or take 1


def test_votes_follow_similarity_and_fall_with_the_rating():
    # The close neighbour gave items 0, 1 and 2 five, 2.5 and one star; the other gave item 3 five.
    ratings, similarities = np.float32([5, 2.5, 1, 5]), np.array([0.4, 0.2])
    votes, bad = ranking.votes(ratings, np.arange(4), np.array([3, 1]), similarities, PRIOR)
    assert votes / votes[0] == pytest.approx([1, 0.5, -0.25, 1 / 8])
    assert bad.tolist() == [False, False, True, False]


def test_an_item_ranks_higher_for_votes_bias_and_raters_but_not_for_fake_raters():
    items = np.zeros((5, blend.ITEM_SHARED), np.float32)
    items[:, [rows.LOG_COUNT, rows.LOG_WEIGHTED_COUNT]] = 3
    items[2, rows.BIAS] = 0.1
    items[3, [rows.LOG_COUNT, rows.LOG_WEIGHTED_COUNT]] = 4
    items[4, rows.LOG_COUNT] = 4
    user = np.zeros(blend.USER_WIDTH, np.float32)
    plain, *better, pushed = ranking.rank(np.float32([1, 2, 1, 1, 2]), user, items, PRIOR)
    assert pushed < plain < min(better)
