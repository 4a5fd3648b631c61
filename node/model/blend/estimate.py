"""Predicts a rating, with its median and interval, from a user's row and an item's row."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats
from node.arrays.ragged import chunks, row_numbers
from node.model.blend import rows
from node.model.blend.levels import table_rows
from node.model.blend.prior import Prior

_QUANTILES = np.array([0.5, 0.1, 0.9], np.float32)[:, None]
_FINE_QUANTILES = np.array([0.5, 0.07, 0.93], np.float32)[:, None]
"""These wider quantiles are used when the scale is finer than the levels.

An interval that ends on levels includes their whole probability, which adds to its coverage. An
interval that ends between levels has no such margin.
"""
_CUMULATE = np.triu(np.ones((rows.LEVELS, rows.LEVELS), np.float32))
_CALIBRATION = 0.3
"""How far a rating moves towards the mean of the user's own distribution of levels."""
_LEVEL_NUMBERS = np.arange(rows.LEVELS, dtype=np.float32)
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
    """Predicts each pair, given (pairs, USER_WIDTH) and (pairs, ITEM_SHARED or more) rows.

    `correction` is the neighbours' mean residual, in rating units, and 0 where there is none.
    """
    low, span, gaps = prior.levels.low, prior.levels.span, prior.levels.gaps
    user, item = users[:, rows.BIAS] * span, items[:, rows.BIAS] * span
    known = items[:, rows.LOG_COUNT] > 0
    taste = np.vecdot(users[:, rows.FACTORS], items[:, rows.FACTORS]) * span * known
    mean = np.full(len(users), low + span * prior.mean)
    total = mean + user + item + taste + correction
    normalised = np.minimum(np.maximum((total - low) / span, 0), 1)

    probabilities = prior.distributions[table_rows(normalised)] * users[:, rows.LEVEL_RATIOS]
    cumulative = probabilities @ _CUMULATE
    calibration = (
        _CALIBRATION
        * span
        * (probabilities @ _LEVEL_NUMBERS / (cumulative[:, -1] * gaps) - normalised)
    )
    user += calibration
    rating = np.minimum(np.maximum(total + calibration, low), low + span)
    on_levels = prior.step == span / gaps
    wanted = ((_QUANTILES if on_levels else _FINE_QUANTILES) * cumulative[:, -1])[..., None]
    if on_levels:
        quantiles = low + (cumulative >= wanted).argmax(axis=2) * prior.step
    else:
        passed = ((wanted - cumulative) / (probabilities + 1e-12) + 1).clip(0, 1).sum(axis=2)
        offsets = (passed - 0.5) * (span / gaps)
        if prior.step:
            offsets = np.rint(offsets / prior.step) * prior.step
        quantiles = low + offsets.clip(0, span)
    parts = {"mean": mean, "user": user, "item": item, "taste": taste, "neighbours": correction}
    return Estimate(rating, quantiles[0], quantiles[1], quantiles[2], parts)


def residuals(ratings: csr_array, users: Floats, items: Floats, prior: Prior) -> Floats:
    """Each rating less the model's value for it, in rating units, in the order of `ratings.data`.

    They are scaled by the user's rater weight, so that a likely fake user does not affect the
    estimates of others.

    Row r of `ratings` belongs to `users[r]`, and its columns are row numbers of `items`.
    """
    lengths = np.diff(ratings.indptr)
    errors = prior.levels.normalise(ratings.data) - prior.mean
    for part in chunks(lengths, _CHUNK):
        entries = slice(ratings.indptr[part.start], ratings.indptr[part.stop])
        own = users[part, rows.PARAMETERS][row_numbers(lengths[part])]
        rated = items[ratings.indices[entries], rows.PARAMETERS]
        errors[entries] -= own[:, rows.BIAS] + rated[:, rows.BIAS]
        errors[entries] -= np.vecdot(own[:, rows.FACTORS], rated[:, rows.FACTORS])
    return errors * (users[:, rows.RATER_WEIGHT] * prior.levels.span).repeat(lengths)
