"""Candidates for T-Man from item homes: users who rated what a user rated."""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Ints, Keys, largest, offsets, row_numbers
from node.ids import uniform
from node.profiles import sparse

SAMPLE = 2_048
"""Raters that a home gives out for one item."""
_NUDGE = 1e-3


def sample(raters: csr_array, items: Keys, users: Keys) -> csr_array:
    """At most `SAMPLE` entries of each row of (items, users), scaled up to stand for the rest.

    A hash of the pair chooses them, and nudges each value so that equal estimates have an order.
    Neither depends on which node asks, or on the order in which the ratings came.
    """
    lengths = np.diff(raters.indptr)
    lots = uniform(items.repeat(lengths), users[raters.indices])
    kept = np.repeat(lengths <= SAMPLE, lengths)
    crowded = np.flatnonzero(~kept)
    kept[crowded[largest(offsets(lengths[lengths > SAMPLE]), lots[crowded], SAMPLE)]] = True
    sizes = np.minimum(lengths, SAMPLE)
    values = raters.data[kept] * (lengths / np.maximum(sizes, 1)).repeat(sizes)
    values *= 1 + _NUDGE * lots[kept]
    return sparse(values.astype(np.float32), raters.indices[kept], offsets(sizes), raters.shape[1])


def likeliest(ratings: csr_array, samples: csr_array, count: int) -> tuple[Ints, Ints]:
    """For each user, the `count` co-raters with the highest estimate of equation 3.1.

    `ratings` is (users, items); `samples` is (items, raters), each rating over its rater's norm.
    Returns (user, rater) pairs.
    """
    estimates = ratings @ samples
    best = largest(estimates.indptr, estimates.data, count)
    return row_numbers(np.minimum(np.diff(estimates.indptr), count)), estimates.indices[best]
