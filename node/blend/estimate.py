"""From a user's row and an item's to an answer."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, chunks, row_numbers
from node.blend import rows
from node.blend.levels import lines_of
from node.blend.prior import Prior

_QUANTILES = np.array([0.5, 0.1, 0.9], np.float32)[:, None]
_FINE_QUANTILES = np.array([0.5, 0.07, 0.93], np.float32)[:, None]
"""An interval that ends on levels includes them whole. One between them has no such margin."""
_CUMULATE = np.triu(np.ones((rows.LEVELS, rows.LEVELS), np.float32))
_HABIT = 0.3
"""How far a rating moves towards the mean of the user's own distribution of levels."""
_NUMBERS = np.arange(rows.LEVELS, dtype=np.float32)
_CHUNK = 16_384


class Estimate(NamedTuple):
    """Each array is (pairs,), in rating units."""

    rating: Floats
    typical: Floats
    low: Floats
    high: Floats
    parts: dict[str, Floats]
    """They add up to `rating`, before it is clipped to the scale."""


def estimate(users: Floats, items: Floats, correction: Floats, prior: Prior) -> Estimate:
    """Answers for (pairs, USER_WIDTH) and (pairs, ITEM_SHARED or more) rows, side by side.

    `correction` is the neighbours' mean residual, in rating units, and 0 where there is none.
    """
    low, span, gaps = prior.levels.low, prior.levels.span, prior.levels.gaps
    user, item = users[:, rows.BIAS] * span, items[:, rows.BIAS] * span
    known = items[:, rows.LOG_COUNT] > 0
    taste = np.vecdot(users[:, rows.FACTORS], items[:, rows.FACTORS]) * span * known
    mean = np.full(len(users), low + span * prior.mean)
    total = mean + user + item + taste + correction
    share = np.minimum(np.maximum((total - low) / span, 0), 1)

    chances = prior.distributions[lines_of(share)] * users[:, rows.HABIT]
    below = chances @ _CUMULATE
    habit = _HABIT * span * (chances @ _NUMBERS / (below[:, -1] * gaps) - share)
    user += habit
    rating = np.minimum(np.maximum(total + habit, low), low + span)
    on_levels = prior.step == span / gaps
    wanted = ((_QUANTILES if on_levels else _FINE_QUANTILES) * below[:, -1])[..., None]
    if on_levels:
        quantiles = low + (below >= wanted).argmax(axis=2) * prior.step
    else:
        passed = ((wanted - below) / (chances + 1e-12) + 1).clip(0, 1).sum(axis=2)
        offsets = (passed - 0.5) * (span / gaps)
        if prior.step:
            offsets = np.rint(offsets / prior.step) * prior.step
        quantiles = low + offsets.clip(0, span)
    parts = {"mean": mean, "user": user, "item": item, "taste": taste, "neighbours": correction}
    return Estimate(rating, quantiles[0], quantiles[1], quantiles[2], parts)


def residuals(ratings: csr_array, users: Floats, items: Floats, prior: Prior) -> Floats:
    """Each rating less the model's value for it, in rating units, in the order of `ratings.data`.

    They are scaled by the user's say, so a suspect corrects nobody's estimate.

    Row r of `ratings` belongs to `users[r]`, and its columns are row numbers of `items`.
    """
    lengths = np.diff(ratings.indptr)
    errors = prior.levels.shares(ratings.data) - prior.mean
    for part in chunks(lengths, _CHUNK):
        entries = slice(ratings.indptr[part.start], ratings.indptr[part.stop])
        own = users[part, rows.PARAMETERS][row_numbers(lengths[part])]
        rated = items[ratings.indices[entries], rows.PARAMETERS]
        errors[entries] -= own[:, rows.BIAS] + rated[:, rows.BIAS]
        errors[entries] -= np.vecdot(own[:, rows.FACTORS], rated[:, rows.FACTORS])
    return errors * (users[:, rows.SAY] * prior.levels.span).repeat(lengths)
