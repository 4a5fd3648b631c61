"""Lathia's trust between two users, from how far apart their ratings are."""

import numpy as np
from scipy.sparse import csr_array

from loadgen.methods.interface import Training
from loadgen.methods.sparse import blocks, entry_rows, expand, ratio, with_values


def agreements(training: Training, pairs: csr_array) -> csr_array:
    """Equation 2.25 for each entry of a (users, users) matrix; 0 where no item is shared.

        T(u, v) = 1 - Σ |r(u, i) - r(v, i)| / (r_max · n)

    The thesis prints no absolute value, so that opposite errors would cancel and T could pass 1.
    """
    ratings, table = training.ratings, training.by_item
    top, width = training.scale[1] + training.shift, pairs.shape[1]
    raters = entry_rows(ratings)
    needed = np.flatnonzero(np.diff(pairs.indptr)[raters])
    result = np.zeros(pairs.nnz)
    for block in blocks(raters[needed], ratings.indices[needed], table):
        key, entry = expand(pairs, block.keys)
        slots = np.full((len(block.keys), width), -1, np.int32)
        slots[key, pairs.indices[entry]] = np.arange(len(entry))
        slot = slots[block.key, block.column]
        wanted = np.flatnonzero(slot >= 0)
        own = ratings.data[needed[block.queries[block.query[wanted]]]]
        gaps = np.bincount(slot[wanted], np.abs(own - table.data[block.entry[wanted]]), len(entry))
        result[entry] = 1 - ratio(gaps, top * np.bincount(slot[wanted], minlength=len(entry)), 1)
    return with_values(pairs, result)
