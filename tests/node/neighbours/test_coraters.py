import numpy as np
import pytest
from scipy.sparse import csr_array

from node.arrays.keys import keys_of
from node.neighbours.coraters import MAX_SAMPLE, MIN_SAMPLE, sample, sample_size, top_candidates


def test_a_sample_keeps_the_largest_entries_whatever_their_order():
    users, items = keys_of(map(str, range(3 * MAX_SAMPLE))), keys_of(["hit", "rarity"])
    raters = np.zeros((2, len(users)), np.float32)
    raters[0], raters[1, :5] = 2, 3
    raters[0, ::30] = 4
    drawn = sample(csr_array(raters), items, users, MAX_SAMPLE).toarray()
    assert np.count_nonzero(drawn, axis=1).tolist() == [MAX_SAMPLE, 5]
    assert drawn[raters > 2] == pytest.approx(raters[raters > 2], rel=0.002)
    backwards = sample(csr_array(raters[:, ::-1]), items, users[::-1], MAX_SAMPLE).toarray()
    assert np.array_equal(backwards[:, ::-1], drawn)


def test_the_likeliest_raters_share_the_most():
    ratings = csr_array(np.array([[5, 4, 0], [0, 0, 0], [0, 0, 1]], np.float32))
    samples = csr_array(np.array([[1, 0.5, 0, 0.1], [0, 0.5, 1, 0], [0, 0, 0, 1]], np.float32))
    assert set(zip(*top_candidates(ratings, samples, 2), strict=True)) == {(0, 0), (0, 1), (2, 3)}


def test_samples_shrink_as_the_population_grows_but_only_so_far():
    assert list(map(sample_size, (0, 6_000, 40_000, 10**7))) == [
        MAX_SAMPLE,
        MAX_SAMPLE,
        MAX_SAMPLE // 2,
        MIN_SAMPLE,
    ]
