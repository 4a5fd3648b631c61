"""The columns of a user's or an item's float32 row, and the totals that a node publishes.

Rows measure ratings as a share of the scale: 0 is its lowest rating and 1 its highest.
"""

import numpy as np

from node.arrays import Floats

RANK = 16
"""Latent factors. A solve costs its square, and the wire carries one number for each."""
AXES = 16
"""Dimensions of a place."""
LEVELS = 11
"""The most points of the scale that a predicted distribution has."""
STEPS = (1.0, 0.5, 0.1)
"""The steps of a scale that are recognised, coarsest first."""

_PARAMETERS = 1 + RANK


class _Columns:
    """Hands out consecutive columns."""

    def __init__(self) -> None:
        self.width = 0

    def many(self, count: int) -> slice:
        self.width += count
        return slice(self.width - count, self.width)

    def one(self) -> int:
        return self.many(1).start


_row = _Columns()

# What the other side reads.
PARAMETERS = _row.many(_PARAMETERS)
BIAS, FACTORS = 0, slice(1, _PARAMETERS)
PLACE = _row.many(AXES)
"""Where the row lies among the others by who rated what, whatever the ratings were."""
LOG_COUNT = _row.one()
"""log(1 + ratings); zero marks a fresh row."""
PRECISION = _row.one()
"""The usual noise variance over this row's."""
DOUBT = _row.one()
"""The mean posterior variance of the factors."""
BIAS_DOUBT = _row.one()
SAY = _row.one()
"""How much this row's ratings count on the other side, from 0 to 1."""
USER_SHARED = ITEM_SHARED = _row.width
"""Only this many leading columns need to cross the wire."""

# What stays with the row's own node.
FEATURE_COUNT = 4 + AXES
COUNT = _row.one()
FEATURES = _row.many(FEATURE_COUNT)
"""What the set of counterparts says about the row, whatever the ratings were."""
SURPRISE = _row.many(_PARAMETERS)
"""The parameters less their prior mean."""
LEARNED = _row.many(_PARAMETERS)
"""The share of each parameter's prior variance that the ratings removed."""
VARIANCE = _row.many(_PARAMETERS)
NOISE = _row.one()
"""The sum of expected squared errors."""
ITEM_WIDTH = _row.width

# Users only.
HABIT = _row.many(LEVELS)
"""How much more often than predicted the user gives each level."""
HISTOGRAM = _row.many(LEVELS)
RATING_SUM = _row.one()
OFF_STEP = _row.many(len(STEPS) + 1)
"""How many ratings lie off the levels, then off each of STEPS."""
USER_WIDTH = _row.width

_total = _Columns()
SUM_ROWS = _total.one()
SUM_COUNT = _total.one()
SUM_NOISE = _total.one()
SUM_SURPRISE = _total.many(_PARAMETERS)
SUM_LEARNED = _total.many(_PARAMETERS)
SUM_VARIANCE = _total.many(_PARAMETERS)
SUM_SQUARES = _total.many(_PARAMETERS)
SUM_PLACES = _total.many(AXES**2)
SUM_NOVICES = _total.one()
SUM_NOVICE_FEATURES = _total.many(FEATURE_COUNT)
SUM_BIAS_GRAM = _total.many(FEATURE_COUNT**2)
SUM_FACTOR_GRAM = _total.many(FEATURE_COUNT**2)
SUM_TARGETS = _total.many(FEATURE_COUNT * _PARAMETERS)
ITEM_TOTALS = _total.width
SUM_HISTOGRAM = _total.many(LEVELS)
SUM_RATINGS = _total.one()
SUM_OFF_STEP = _total.many(len(STEPS) + 1)
USER_TOTALS = _total.width

_BLOCK = 2048
"""Rows widened to float64 at a time."""


def item_totals(rows: Floats) -> Floats:
    """(items, ITEM_WIDTH) -> (ITEM_TOTALS,), additive over rows; fresh rows add nothing."""
    totals = np.zeros(ITEM_TOTALS)
    for start in range(0, len(rows), _BLOCK):
        totals += _block_totals(rows[start : start + _BLOCK].astype(np.float64))
    return totals


def user_totals(rows: Floats) -> Floats:
    """(users, USER_WIDTH) -> (USER_TOTALS,), additive over rows; fresh rows add nothing."""
    ratings = rows[:, HISTOGRAM.start :].sum(axis=0, dtype=np.float64)
    return np.concatenate([item_totals(rows), ratings])


def _block_totals(rows: Floats) -> Floats:
    count, features, surprise = rows[:, COUNT], rows[:, FEATURES], rows[:, SURPRISE]
    learned = rows[:, LEARNED]
    novice = (count > 0) / np.maximum(count, 1) ** 2
    bias_weight, factor_weight = learned[:, :1], learned[:, FACTORS].max(axis=1, keepdims=True)
    # Undoing the shrinkage lets the regression on features converge in a step, where EM crawls.
    weight = np.hstack([bias_weight, np.repeat(factor_weight, RANK, axis=1)])
    targets = weight * (rows[:, PARAMETERS] - surprise) + surprise

    totals = np.empty(ITEM_TOTALS)
    totals[SUM_ROWS] = np.count_nonzero(count)
    totals[SUM_COUNT] = count.sum()
    totals[SUM_NOISE] = rows[:, NOISE].sum()
    totals[SUM_SURPRISE] = np.einsum("rk,rk->k", surprise, surprise)
    totals[SUM_LEARNED] = learned.sum(axis=0)
    totals[SUM_VARIANCE] = count @ rows[:, VARIANCE]
    totals[SUM_SQUARES] = count @ rows[:, PARAMETERS] ** 2
    totals[SUM_PLACES] = (rows[:, PLACE].T @ (count[:, None] * rows[:, PLACE])).ravel()
    totals[SUM_NOVICES] = novice.sum()
    totals[SUM_NOVICE_FEATURES] = novice @ features
    totals[SUM_BIAS_GRAM] = (features.T @ (bias_weight * features)).ravel()
    totals[SUM_FACTOR_GRAM] = (features.T @ (factor_weight * features)).ravel()
    totals[SUM_TARGETS] = (features.T @ targets).ravel()
    return totals
