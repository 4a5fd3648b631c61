import numpy as np
import pytest

from node.model import blend


def trust(mine, theirs, similarity=0.0):
    mine, theirs = np.array(mine, float), np.array(theirs, float)
    return blend.residual_trust(len(mine), mine @ theirs, mine @ mine, theirs @ theirs, similarity)


def test_trust_is_the_correlation_of_residuals_shrunk_by_their_number():
    assert trust([1, -1] * 50, [2, -2] * 50) == pytest.approx(0.5)
    assert trust([1, -1] * 5, [2, -2] * 5) == pytest.approx(10 / 110)


def test_an_anticorrelated_neighbour_has_a_tiny_but_positive_trust():
    assert 0 < trust([1, -1] * 50, [-1, 1] * 50, similarity=1) < trust([], [], similarity=0.1)


def test_friends_count_for_less_as_the_user_rates_more():
    corrections = blend.friends_correction(np.full(2, 3.0), np.full(2, 2), np.array([0, 64]))
    assert corrections == pytest.approx([3 / 4, 3 / 12])
