import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.arrays.keys import NOBODY
from node.neighbours.exact import exact_neighbours
from node.neighbours.similarity import METRICS
from tests.support.equations import SIMILARITIES
from tests.support.profiles import matrix, neighbourhood, overlap_of, profile


@pytest.mark.parametrize("metric", METRICS)
@given(neighbourhoods=st.lists(neighbourhood, min_size=1, max_size=3))
def test_metrics_agree_with_their_equations(metric, neighbourhoods):
    expected = [
        SIMILARITIES[metric](mine, other) for mine, others in neighbourhoods for other in others
    ]
    assert METRICS[metric](*overlap_of(neighbourhoods)) == pytest.approx(expected, abs=1e-5)


def test_equation_3_1_is_not_symmetric():
    short, long = {0: 4}, {0: 4, 1: 4, 2: 4}
    scores = METRICS["thesis"](*overlap_of([(short, [long]), (long, [short])]))
    assert scores == pytest.approx([1 / 3**0.5, 1 / 2**0.5], abs=1e-6)


@given(st.lists(profile, min_size=1, max_size=10), st.sampled_from(sorted(METRICS)))
def test_exact_neighbours_are_the_most_similar(profiles, metric):
    found, scores = exact_neighbours(matrix(profiles), np.array([0]), 3, metric, (1, 5))
    everyone = [SIMILARITIES[metric](profiles[0], other) for other in profiles]
    best = [score for score in sorted(everyone[1:], reverse=True)[:3] if score > 1e-6]
    assert [everyone[row] for row in found[0] if row != NOBODY] == pytest.approx(best, abs=1e-5)
    assert scores[0, : len(best)] == pytest.approx(best, abs=1e-5)
