"""Ranks items for one user: neighbours and popularity put some forward, and the model orders them.

    score = (heard share * vote + chance) * heard^0.1 * exp(1.6 * cosine + 0.3 * liking)

The cosine is between the two places, and the liking is in standard deviations of the ratings.
"""

import numpy as np

from node.arrays import Bools, Floats, Ints
from node.blend import rows
from node.blend.prior import Prior

SHORTLIST = 100
"""Pass `rank` this many of the best-voted items, and as many of the most popular."""

_VOTE = 14.0
"""Neighbours of similarity 1 cast this much in all."""
_DISLIKE = 2.0
"""A rating this many standard deviations under the mean is no vote; a lower one votes against."""
_BAD_SHARE, _BAD_DEVIATIONS = 0.3, 0.5
"""A bad rating is in this lowest share of the scale, and this far under the mean."""
_SHUN = 5.0
"""Taken off the log score of an item that the model expects to be rated badly."""
_STRANGER = 0.05
"""The nearness of places that have nothing in common: it ranks by popularity for a new user."""
_FAME, _ANGLE, _LIKING = 0.1, 1.6, 0.3


def votes(
    ratings: Floats, columns: Ints, lengths: Ints, similarities: Floats, prior: Prior
) -> tuple[Floats, Bools]:
    """For each column: the neighbours' vote, and whether their mean rating of it is bad.

    `ratings` and `columns` hold the neighbours' profiles end to end, with these `lengths`.
    """
    similar = np.maximum(similarities, 0)
    weights = _VOTE * similar**3 / (similar @ similar + 1e-12)
    shares, deviation = prior.levels.shares(ratings), prior.spread**0.5
    liking = 1 + np.minimum(shares - prior.mean, 0) / (_DISLIKE * deviation)
    voted = np.bincount(columns, weights.repeat(lengths) * liking).astype(np.float32)
    return voted, np.bincount(columns, shares - _bad(prior)) < 0


def popularity(items: Floats, prior: Prior) -> Floats:
    """(items,): the ratings that were heard, each counted by how well the item is liked."""
    liked = (prior.mean + items[:, rows.BIAS]).clip(0, 1)
    return np.expm1(items[:, rows.LOG_HEARD]) * (liked + 0.01)


def rank(voted: Floats, user: Floats, items: Floats, prior: Prior) -> Floats:
    """(items,): final scores from the votes, the user's row and the items' shared columns."""
    place, places = user[rows.PLACE], items[:, rows.PLACE]
    whitened = places @ prior.items.whitening
    # The angle is taken where strong axes count for more, since weak ones are partly noise.
    extent = place @ prior.items.colouring @ place
    cosine = places @ place / np.sqrt(np.vecdot(places, whitened) * extent + 1e-12)
    # The low-rank reconstruction of who rated what: roughly the odds that this user rates it.
    log_heard = items[:, rows.LOG_HEARD]
    size = (user[rows.COUNT] + rows.FILL_RATINGS) / (prior.count + 1)
    odds = np.maximum(whitened @ place, 0) + _STRANGER
    odds *= (np.expm1(log_heard) + rows.FILL_RATINGS) * size
    liking = items[:, rows.BIAS] + items[:, rows.FACTORS] @ user[rows.FACTORS]
    lift = _FAME * log_heard + _ANGLE * cosine + _LIKING / prior.spread**0.5 * liking
    lift -= _SHUN * (liking < _bad(prior) - prior.mean)
    heard = np.exp(log_heard - items[:, rows.LOG_COUNT])
    return (heard * voted + odds / (1 + odds)) * np.exp(np.minimum(lift, 20))


def _bad(prior: Prior) -> float:
    return min(_BAD_SHARE, prior.mean - _BAD_DEVIATIONS * prior.spread**0.5)
