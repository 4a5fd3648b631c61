import numpy as np
import pytest

from node.model.blend.levels import Levels, table_rows


@pytest.mark.parametrize(
    ("scale", "ratings", "step"),
    [
        ((0.5, 5), [0.5, 3.5, 5], 0.5),
        ((0, 10), [0, 7, 10], 1),
        ((0, 100), [3, 57, 98], 1),
        ((-10, 10), [-3.21, 0.07, 9.99], 0),
    ],
)
def test_the_step_is_found_from_the_ratings(scale, ratings, step):
    levels = Levels.of(scale)
    off = [marks.sum() for marks in levels.off_step(np.array(ratings))]
    assert levels.step(off, len(ratings)) == step


def test_a_distribution_has_the_mean_asked_for_and_leaves_unused_levels_empty():
    histogram = np.array([50, 0, 80, 0, 200, 0, 400, 0, 300, 0, 0.0])
    table = Levels.of((1, 5)).distributions(histogram, noise=0.04)
    means = np.array([0.1, 0.35, 0.5, 0.9])
    distributions = table[table_rows(means)]
    np.testing.assert_allclose(distributions.sum(axis=1), 1, atol=1e-5)
    np.testing.assert_allclose(distributions @ np.arange(11) / 8, means, atol=1e-3)
    assert distributions[:, histogram == 0].max() < 1e-3


def test_normal_ratings_are_narrowed_to_the_noise():
    points = np.arange(11) / 10
    histogram = 1e4 * np.exp(-((points - 0.5) ** 2) / (2 * 0.03))
    distribution = Levels.of((0, 10)).distributions(histogram, noise=0.01)[
        table_rows(np.array(0.6))
    ]
    assert distribution @ (points - 0.6) ** 2 == pytest.approx(0.01, rel=0.05)
