"""Ranks items for one user: the neighbours vote, and the model orders the best-voted few."""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, Ints
from node.blend import rows
from node.blend.prior import Prior

SHORTLIST = 100
"""Pass at least this many of the best-voted items, and at least the number wanted, to `rank`."""

_PENALTY = 1.5
"""Of the ridge fit, in units of the neighbours' mean number of ratings."""
_DISLIKE = 2.0
"""A rating this many standard deviations under the mean is no vote; a lower one votes against."""
_PLACES = 0.5
_ANGLE = 0.7
_LIKING = 0.25
"""The weights of the three things that `rank` adds to the vote."""


def neighbour_weights(profiles: csr_array, own: Ints, similarities: Floats) -> Floats:
    """(neighbours,): a ridge fit of the user's 0/1 vector on the neighbours', never negative.

    `profiles` is (neighbours, items) ratings, whose columns are only the items that they rated;
    `own` holds the columns that the user rated too.
    """
    ones = np.ones(profiles.nnz, np.float32)
    rated = csr_array((ones, profiles.indices, profiles.indptr), profiles.shape).toarray()
    gram = rated @ rated.T
    penalty = (_PENALTY * profiles.nnz + 1) / (len(gram) + 1) * np.eye(len(gram))
    fitted = np.linalg.solve(gram + penalty, rated[:, own].sum(axis=1))
    return np.maximum(fitted, 0) + _FLOOR * np.maximum(similarities, 0) / max(len(gram), 1)


_FLOOR = 0.3


def votes(profiles: csr_array, weights: Floats, prior: Prior) -> Floats:
    """(items,): the neighbours' vote for each column of `profiles`. Offer only positive ones."""
    below = np.minimum(prior.levels.shares(profiles.data) - prior.mean, 0)
    liking = 1 + below / (_DISLIKE * prior.spread**0.5)
    cast = np.repeat(weights, np.diff(profiles.indptr)) * liking
    return np.bincount(profiles.indices, cast, profiles.shape[1]).astype(np.float64)


def rank(voted: Floats, user: Floats, items: Floats, prior: Prior) -> Floats:
    """(shortlist,): final scores from the votes, the user's row and the items' shared columns."""
    place, places = user[rows.PLACE], items[:, rows.PLACE] @ prior.items.whitening
    nearness = places @ place
    cosine = nearness / np.sqrt(np.vecdot(places, places) * (place @ place) + 1e-12)
    # The low-rank reconstruction of who rated what: roughly the chance that this user rates it.
    sizes = (np.expm1(items[:, rows.LOG_COUNT]) + rows.FILL_RATINGS) * (
        user[rows.COUNT] + rows.FILL_RATINGS
    )
    chance = (nearness * sizes / (prior.count + 1)).clip(0, 1)
    liking = items[:, rows.BIAS] + items[:, rows.FACTORS] @ user[rows.FACTORS]
    lift = _ANGLE * cosine + _LIKING / prior.spread**0.5 * liking
    return (voted + _PLACES * chance) * np.exp(np.minimum(lift, 20))
