"""The columns of a user's or an item's float32 row, and the totals that a node publishes.

Rows measure ratings as a share of the scale: 0 is its lowest rating and 1 its highest.
"""

import numpy as np

from node.arrays import Floats

RANK = 16
"""Latent factors. A solve costs its square, and the wire carries one number for each."""
AXES = 32
"""Dimensions of a place; the wire carries one number for each."""
FILL_RATINGS = 30.0
"""A row with this many ratings lies halfway from the origin to its counterparts' mean place."""
LEVELS = 11
"""The most points of the scale that a predicted distribution has."""
STEPS = (1.0, 0.5, 0.1)
"""The steps of a scale that are recognised, coarsest first."""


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
BIAS = _row.one()
FACTORS = _row.many(RANK)
PARAMETERS = slice(BIAS, FACTORS.stop)
DOUBT = _row.one()
"""The mean posterior variance of the factors."""
SAY = _row.one()
"""From 0 to 1: the belief that a user is a person and not an injected profile. 1 for an item."""
LOG_COUNT = _row.one()
"""log(1 + ratings); zero marks a fresh row."""
LOG_HEARD = _row.one()
"""log(1 + ratings heard): suspects count for less."""
PLACE = _row.many(AXES)
"""Where the row lies among the others by who rated what, whatever the ratings were."""
USER_SHARED = ITEM_SHARED = _row.width
"""Only this many leading columns need to cross the wire."""

# What stays with the row's own node.
FILL = _row.one()
"""Rises from 0 towards 1 with the ratings heard."""
COMPANY = _row.one()
"""The mean LOG_COUNT of the counterparts, times FILL."""
ONE = _row.one()
FEATURES = slice(LOG_HEARD, _row.width)
"""The prior mean of the parameters is a linear function of these."""
FEATURE_COUNT = FEATURES.stop - FEATURES.start
COUNT = _row.one()
AGE = _row.one()
"""How often the row has been refitted; new ratings make it younger."""
SURPRISE = _row.many(1 + RANK)
"""The parameters less their prior mean."""
VARIANCE = _row.many(1 + RANK)
"""Of each parameter's posterior."""
LEARNED = _row.many(1 + RANK)
"""The share of each parameter's prior variance that the ratings removed."""
ITEM_WIDTH = _row.width

# Users only. From HISTOGRAM on, the totals are plain sums of the columns.
HABIT = _row.many(LEVELS)
"""How much more often than predicted the user gives each level."""
HISTOGRAM = _row.many(LEVELS)
MOMENTS = _row.many(3)
"""Sums of the ratings, of their squares, and of their squared errors."""
OFF_STEP = _row.many(1 + len(STEPS))
"""How many ratings lie off the levels, then off each of STEPS."""
USER_WIDTH = _row.width

_PLACE_PAIRS, _FEATURE_PAIRS = np.triu_indices(AXES), np.triu_indices(FEATURE_COUNT)
"""Of a symmetric matrix, the totals hold only the upper triangle."""

_total = _Columns()
SUM_ROWS = _total.one()
SUM_COUNT = _total.one()
SUM_AGE = _total.one()
SUM_SURPRISE = _total.many(1 + RANK)
SUM_LEARNED = _total.many(1 + RANK)
SUM_VARIANCE = _total.many(1 + RANK)
SUM_SQUARES = _total.many(1 + RANK)
SUM_PLACES = _total.many(len(_PLACE_PAIRS[0]))
SUM_NOVICES = _total.one()
SUM_NOVICE_FEATURES = _total.many(FEATURE_COUNT)
SUM_BIAS_GRAM = _total.many(len(_FEATURE_PAIRS[0]))
SUM_FACTOR_GRAM = _total.many(len(_FEATURE_PAIRS[0]))
SUM_TARGETS = _total.many(FEATURE_COUNT * (1 + RANK))
ITEM_TOTALS = _total.width
SUM_HISTOGRAM = _total.many(LEVELS)
SUM_MOMENTS = _total.many(3)
SUM_OFF_STEP = _total.many(1 + len(STEPS))
USER_TOTALS = _total.width

_STEP_DIVISOR = 1.5
"""Shortens the step of the regression on features. At 1, the two sides overshoot each other."""
_BLOCK = 1024
"""Rows widened to float64 at a time."""


def item_totals(rows: Floats) -> Floats:
    """(items, ITEM_WIDTH) -> (ITEM_TOTALS,), additive over rows; fresh rows add nothing."""
    totals = np.zeros(ITEM_TOTALS)
    for start in range(0, len(rows), _BLOCK):
        totals += _block_totals(rows[start : start + _BLOCK, :ITEM_WIDTH].astype(np.float64))
    return totals


def user_totals(rows: Floats) -> Floats:
    """(users, USER_WIDTH) -> (USER_TOTALS,), additive over rows; fresh rows add nothing."""
    ratings = rows[:, HISTOGRAM.start :].sum(axis=0, dtype=np.float64)
    return np.concatenate([item_totals(rows), ratings])


def symmetric(triangle: Floats) -> Floats:
    """The whole matrix of SUM_PLACES, SUM_BIAS_GRAM or SUM_FACTOR_GRAM."""
    first, second = _PLACE_PAIRS if len(triangle) == len(_PLACE_PAIRS[0]) else _FEATURE_PAIRS
    matrix = np.empty((first[-1] + 1,) * 2)
    matrix[first, second] = matrix[second, first] = triangle
    return matrix


def _block_totals(rows: Floats) -> Floats:
    count, features, surprise = rows[:, COUNT], rows[:, FEATURES], rows[:, SURPRISE]
    expected, learned = rows[:, PARAMETERS] - surprise, rows[:, LEARNED]
    novice = (count > 0) / np.maximum(count, 1) ** 2
    # Weighing rows by what they learned makes the regression a Newton step. With equal weights
    # it would be EM, which crawls when most rows have few ratings.
    for_bias = _STEP_DIVISOR * learned[:, BIAS, None] * features
    for_factors = _STEP_DIVISOR * learned[:, FACTORS].max(axis=1)[:, None] * features
    targets = features.T @ surprise
    targets[:, BIAS] += for_bias.T @ expected[:, BIAS]
    targets[:, FACTORS] += for_factors.T @ expected[:, FACTORS]

    totals = np.empty(ITEM_TOTALS)
    totals[SUM_ROWS] = np.count_nonzero(count)
    totals[SUM_COUNT] = count.sum()
    totals[SUM_AGE] = count @ rows[:, AGE]
    totals[SUM_SURPRISE] = np.einsum("rk,rk->k", surprise, surprise)
    totals[SUM_LEARNED] = learned.sum(axis=0)
    totals[SUM_VARIANCE] = count @ rows[:, VARIANCE]
    totals[SUM_SQUARES] = count @ rows[:, PARAMETERS] ** 2
    totals[SUM_PLACES] = (rows[:, PLACE].T @ (count[:, None] * rows[:, PLACE]))[_PLACE_PAIRS]
    totals[SUM_NOVICES] = novice.sum()
    totals[SUM_NOVICE_FEATURES] = novice @ features
    totals[SUM_BIAS_GRAM] = (features.T @ for_bias)[_FEATURE_PAIRS]
    totals[SUM_FACTOR_GRAM] = (features.T @ for_factors)[_FEATURE_PAIRS]
    totals[SUM_TARGETS] = targets.ravel()
    return totals
