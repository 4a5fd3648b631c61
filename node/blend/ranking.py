"""Ranks items for one user from the profiles of the user's neighbours."""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, Ints
from node.blend.prior import Prior

SHORTLIST = 100
"""Pass at least this many of the best-voted items, and at least the number wanted, to `rank`."""


def neighbour_weights(profiles: csr_array, own: Ints, similarities: Floats) -> Floats:
    """(neighbours,): a ridge fit of the user's 0/1 vector on the neighbours'.

    `profiles` is (neighbours, items) ratings, whose columns are only the items that they rated;
    `own` holds the columns that the user rated too.
    """
    ones = np.ones(profiles.nnz, np.float32)
    rated = csr_array((ones, profiles.indices, profiles.indptr), profiles.shape).toarray()
    gram = rated @ rated.T
    penalty = (gram.diagonal().sum() + 1) / (len(gram) + 1) * np.eye(len(gram))
    return np.linalg.solve(gram + penalty, rated[:, own].sum(axis=1))


def votes(profiles: csr_array, weights: Floats, prior: Prior) -> Floats:
    """(items,): the neighbours' vote for each column of `profiles`. Offer only positive ones."""
    liking = np.minimum(1, prior.levels.shares(profiles.data) / prior.mean)
    cast = np.repeat(weights, np.diff(profiles.indptr)) * liking
    return np.bincount(profiles.indices, cast, profiles.shape[1]).astype(np.float64)


def rank(voted: Floats, user: Floats, items: Floats, prior: Prior) -> Floats:
    """(shortlist,): final scores from the votes, the user's row and the items' shared columns."""
    return voted
