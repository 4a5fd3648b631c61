"""Candidates for T-Man from item homes: users who rated what a user rated."""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Ints, Keys
from node.arrays.keys import uniform
from node.arrays.profiles import sparse
from node.arrays.ragged import largest, offsets, row_numbers

MAX_SAMPLE, MIN_SAMPLE = 2_048, 512
"""The bounds on how many raters of one item its home node returns.

Smaller samples are quicker, but miss neighbours who have many ratings.
"""
_SMALL_POPULATION = 10_000
_JITTER = 1e-3


def sample_size(population: float) -> int:
    """The raters to sample for each item, which falls as the population grows.

    With more users, more items reach the limit. Smaller samples then keep the cost of a rating from
    growing.
    """
    return max(
        int(MAX_SAMPLE * (_SMALL_POPULATION / max(population, _SMALL_POPULATION)) ** 0.5),
        MIN_SAMPLE,
    )


def sample(raters: csr_array, items: Keys, users: Keys, size: int) -> csr_array:
    """The `size` largest entries of each row of (items, users): they add most to a similarity.

    Ties are broken by a hash of the pair, so the result depends neither on the node that asks nor
    on the order in which the ratings arrived.
    """
    lengths = np.diff(raters.indptr)
    values = raters.data * (1 + _JITTER * uniform(items.repeat(lengths), users[raters.indices]))
    kept = np.repeat(lengths <= size, lengths)
    oversized = np.flatnonzero(~kept)
    kept[oversized[largest(offsets(lengths[lengths > size]), values[oversized], size)]] = True
    bounds = offsets(np.minimum(lengths, size))
    return sparse(values[kept].astype(np.float32), raters.indices[kept], bounds, raters.shape[1])


def top_candidates(ratings: csr_array, samples: csr_array, count: int) -> tuple[Ints, Ints]:
    """For each user, the `count` co-raters with the highest estimate of equation 3.1.

    `ratings` is (users, items); `samples` is (items, raters), each rating over its rater's norm.
    Returns (user, rater) pairs.
    """
    estimates = ratings @ samples
    best = largest(estimates.indptr, estimates.data, count)
    return row_numbers(np.minimum(np.diff(estimates.indptr), count)), estimates.indices[best]
