"""Candidates for T-Man from item homes: users who rated what a user rated."""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Ints, Keys, largest, offsets, row_numbers
from node.ids import mix
from node.profiles import sparse

SAMPLE = 512
"""Raters that a home gives out for one item."""


def sample(raters: csr_array, items: Keys, users: Keys) -> csr_array:
    """At most `SAMPLE` entries of each row of (items, users), scaled up to stand for the rest.

    They are chosen by a hash of the pair, so the order in which ratings came does not matter.
    """
    lengths = np.diff(raters.indptr)
    long = np.flatnonzero(lengths > SAMPLE)
    kept = np.repeat(lengths <= SAMPLE, lengths)
    crowded = np.flatnonzero(~kept)
    lots = mix(items[long].repeat(lengths[long]), users[raters.indices[crowded]])
    kept[crowded[largest(offsets(lengths[long]), lots, SAMPLE)]] = True
    sizes = np.minimum(lengths, SAMPLE)
    values = raters.data[kept] * (lengths / np.maximum(sizes, 1)).astype(np.float32).repeat(sizes)
    return sparse(values, raters.indices[kept], offsets(sizes), raters.shape[1])


def likeliest(ratings: csr_array, samples: csr_array, count: int) -> tuple[Ints, Ints]:
    """For each user, the `count` co-raters with the highest estimate of equation 3.1.

    `ratings` is (users, items); `samples` is (items, raters), each rating over its rater's norm.
    Returns (user, rater) pairs.
    """
    estimates = ratings @ samples
    best = largest(estimates.indptr, estimates.data, count)
    return row_numbers(np.minimum(np.diff(estimates.indptr), count)), estimates.indices[best]
