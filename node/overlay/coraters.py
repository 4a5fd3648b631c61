"""Candidates for T-Man from item homes: users who rated what a user rated."""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Ints, Keys, largest, offsets, row_numbers
from node.ids import uniform
from node.profiles import sparse

MOST, FEWEST = 2_048, 512
"""Raters that a home gives out for one item. Fewer are quicker, but miss prolific neighbours."""
_SMALL_POPULATION = 10_000
_NUDGE = 1e-3


def sample_size(population: float) -> int:
    """The more users, the more items are crowded; smaller samples keep a rating's cost level."""
    return max(int(MOST * (_SMALL_POPULATION / max(population, _SMALL_POPULATION)) ** 0.5), FEWEST)


def sample(raters: csr_array, items: Keys, users: Keys, size: int) -> csr_array:
    """The `size` largest entries of each row of (items, users): they add most to a similarity.

    A hash of the pair nudges each value, so that equal ones have an order which depends neither on
    the node that asks nor on the order in which the ratings came.
    """
    lengths = np.diff(raters.indptr)
    values = raters.data * (1 + _NUDGE * uniform(items.repeat(lengths), users[raters.indices]))
    kept = np.repeat(lengths <= size, lengths)
    crowded = np.flatnonzero(~kept)
    kept[crowded[largest(offsets(lengths[lengths > size]), values[crowded], size)]] = True
    bounds = offsets(np.minimum(lengths, size))
    return sparse(values[kept].astype(np.float32), raters.indices[kept], bounds, raters.shape[1])


def likeliest(ratings: csr_array, samples: csr_array, count: int) -> tuple[Ints, Ints]:
    """For each user, the `count` co-raters with the highest estimate of equation 3.1.

    `ratings` is (users, items); `samples` is (items, raters), each rating over its rater's norm.
    Returns (user, rater) pairs.
    """
    estimates = ratings @ samples
    best = largest(estimates.indptr, estimates.data, count)
    return row_numbers(np.minimum(np.diff(estimates.indptr), count)), estimates.indices[best]
