"""Ranks items for one user. Neighbours and popularity give candidates, and the model scores them.

    score = (mean weight * vote + chance) * count^0.1 * exp(1.6 * cosine + 0.3 * preference)

The count is the item's weighted count of ratings, and the mean weight is that over its plain count.
The chance estimates whether this user would rate the item. The cosine is between the two implicit
embeddings. The preference is the item's bias plus the product of the factors, in standard
deviations of the ratings.
"""

import numpy as np

from node.arrays import Bools, Floats, Ints
from node.model.blend import rows
from node.model.blend.prior import Prior

SHORTLIST = 100
"""Callers pass `rank` this many of the best-voted items, and as many of the most popular."""

_VOTE_WEIGHT = 14.0
"""The total weight of the neighbours' votes, if all have similarity 1."""
_ZERO_VOTE_DEVIATIONS = 2.0
"""A rating this many standard deviations under the mean is no vote; a lower one votes against."""
_BAD_FRACTION, _BAD_DEVIATIONS = 0.3, 0.5
"""A bad rating is in this lowest fraction of the scale, and this many deviations under the mean."""
_BAD_PENALTY = 5.0
"""This is subtracted from the log score of an item that the model expects to be rated badly."""
_BASE_AFFINITY = 0.05
"""The affinity of unrelated embeddings. It makes a new user's ranking follow popularity."""
_POPULARITY_WEIGHT, _COSINE_WEIGHT, _PREFERENCE_WEIGHT = 0.1, 1.6, 0.3


def votes(
    ratings: Floats, columns: Ints, lengths: Ints, similarities: Floats, prior: Prior
) -> tuple[Floats, Bools]:
    """For each column: the neighbours' vote, and whether their mean rating of it is bad.

    `ratings` and `columns` hold the neighbours' profiles end to end, with these `lengths`.
    """
    similar = np.maximum(similarities, 0)
    weights = _VOTE_WEIGHT * similar**3 / (similar @ similar + 1e-12)
    normalised, deviation = prior.levels.normalise(ratings), prior.rating_variance**0.5
    strength = 1 + np.minimum(normalised - prior.mean, 0) / (_ZERO_VOTE_DEVIATIONS * deviation)
    voted = np.bincount(columns, weights.repeat(lengths) * strength).astype(np.float32)
    return voted, np.bincount(columns, normalised - _bad_threshold(prior)) < 0


def popularity(items: Floats, prior: Prior) -> Floats:
    """(items,): each item's weighted count of ratings, times its normalised expected rating."""
    liked = (prior.mean + items[:, rows.BIAS]).clip(0, 1)
    return np.expm1(items[:, rows.LOG_WEIGHTED_COUNT]) * (liked + 0.01)


def rank(voted: Floats, user: Floats, items: Floats, prior: Prior) -> Floats:
    """(items,): final scores from the votes, the user's row and the items' shared columns."""
    embedding, embeddings = user[rows.EMBEDDING], items[:, rows.EMBEDDING]
    whitened = embeddings @ prior.items.whitening
    # The cosine is taken in a space where the leading dimensions count for more, since the weak
    # ones are partly noise.
    squared_norm = embedding @ prior.items.colouring @ embedding
    cosine = (
        embeddings @ embedding / np.sqrt(np.vecdot(embeddings, whitened) * squared_norm + 1e-12)
    )
    # The low-rank reconstruction of who rated what: roughly the odds that this user rates it.
    log_weighted_count = items[:, rows.LOG_WEIGHTED_COUNT]
    size = (user[rows.COUNT] + rows.SHRINKAGE_COUNT) / (prior.count + 1)
    odds = np.maximum(whitened @ embedding, 0) + _BASE_AFFINITY
    odds *= (np.expm1(log_weighted_count) + rows.SHRINKAGE_COUNT) * size
    preference = items[:, rows.BIAS] + items[:, rows.FACTORS] @ user[rows.FACTORS]
    log_boost = (
        _POPULARITY_WEIGHT * log_weighted_count
        + _COSINE_WEIGHT * cosine
        + _PREFERENCE_WEIGHT / prior.rating_variance**0.5 * preference
    )
    log_boost -= _BAD_PENALTY * (preference < _bad_threshold(prior) - prior.mean)
    mean_weight = np.exp(log_weighted_count - items[:, rows.LOG_COUNT])
    return (mean_weight * voted + odds / (1 + odds)) * np.exp(np.minimum(log_boost, 20))


def _bad_threshold(prior: Prior) -> float:
    return min(_BAD_FRACTION, prior.mean - _BAD_DEVIATIONS * prior.rating_variance**0.5)
