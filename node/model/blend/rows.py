"""The columns of a user's or an item's float32 row, and the totals that a node publishes.

Rows hold normalised ratings: 0 is the lowest rating of the scale and 1 is its highest. A row's
counterparts are the items that a user rated, or the users who rated an item.
"""

import numpy as np

from node.arrays import Floats

RANK = 16
"""The number of latent factors. A solve costs its square, and each is sent to peers."""
EMBEDDING_RANK = 32
"""The number of dimensions of an implicit embedding. Each is sent to peers."""
SHRINKAGE_COUNT = 30.0
"""A row with this many ratings has its embedding shrunk to half of its counterparts' mean."""
LEVELS = 11
"""The most points of the scale that a predicted distribution has."""
STEPS = (1.0, 0.5, 0.1)
"""The steps of a scale that are recognised, coarsest first."""


class _Columns:
    """Allocates consecutive column numbers."""

    def __init__(self) -> None:
        self.width = 0

    def many(self, count: int) -> slice:
        self.width += count
        return slice(self.width - count, self.width)

    def one(self) -> int:
        return self.many(1).start


_row = _Columns()

# These columns are read when the row's counterparts are fitted.
BIAS = _row.one()
FACTORS = _row.many(RANK)
PARAMETERS = slice(BIAS, FACTORS.stop)
MEAN_POSTERIOR_VARIANCE = _row.one()
"""The mean posterior variance of the factors."""
RATER_WEIGHT = _row.one()
"""The probability that a user is genuine and not an injected profile. It is 1 for an item."""
LOG_COUNT = _row.one()
"""log(1 + number of ratings). It is 0 in a row that has not been fitted to any rating."""
LOG_WEIGHTED_COUNT = _row.one()
"""log(1 + weighted count of ratings), in which likely fake raters count for less."""
EMBEDDING = _row.many(EMBEDDING_RANK)
"""The implicit embedding, which depends on who rated what and not on the ratings' values."""
USER_SHARED = ITEM_SHARED = _row.width
"""Only this many leading columns need to cross the wire."""

# These columns stay on the row's own node.
SHRINKAGE = _row.one()
"""The shrinkage factor n / (n + SHRINKAGE_COUNT), where n is the weighted count of ratings."""
COUNTERPART_LOG_COUNT = _row.one()
"""The mean LOG_COUNT of the counterparts, times SHRINKAGE."""
INTERCEPT = _row.one()
FEATURES = slice(LOG_WEIGHTED_COUNT, _row.width)
"""The prior mean of the parameters is a linear function of these."""
FEATURE_COUNT = FEATURES.stop - FEATURES.start
COUNT = _row.one()
AGE = _row.one()
"""How often the row has been refitted. It is scaled down when the number of ratings changes."""
PRIOR_DEVIATION = _row.many(1 + RANK)
"""The parameters less their prior mean."""
POSTERIOR_VARIANCE = _row.many(1 + RANK)
"""The posterior variance of each parameter."""
VARIANCE_REDUCTION = _row.many(1 + RANK)
"""The share of each parameter's prior variance that the ratings removed."""
ITEM_WIDTH = _row.width

# Only users have these columns. From HISTOGRAM on, the totals are plain sums of the columns.
LEVEL_RATIOS = _row.many(LEVELS)
"""For each level, the ratio of how often the user gives it to how often it is predicted."""
HISTOGRAM = _row.many(LEVELS)
MOMENTS = _row.many(3)
"""Sums of the ratings, of their squares, and of their squared errors."""
OFF_STEP = _row.many(1 + len(STEPS))
"""How many ratings lie off the levels, then off each of STEPS."""
USER_WIDTH = _row.width

_EMBEDDING_PAIRS, _FEATURE_PAIRS = np.triu_indices(EMBEDDING_RANK), np.triu_indices(FEATURE_COUNT)
"""The totals hold only the upper triangle of a symmetric matrix."""

_total = _Columns()
SUM_ROWS = _total.one()
SUM_COUNT = _total.one()
SUM_AGE = _total.one()
SUM_SQUARED_DEVIATIONS = _total.many(1 + RANK)
SUM_VARIANCE_REDUCTION = _total.many(1 + RANK)
SUM_POSTERIOR_VARIANCE = _total.many(1 + RANK)
SUM_SQUARES = _total.many(1 + RANK)
SUM_EMBEDDING_GRAM = _total.many(len(_EMBEDDING_PAIRS[0]))
SUM_COLD_START_WEIGHTS = _total.one()
SUM_COLD_START_FEATURES = _total.many(FEATURE_COUNT)
SUM_BIAS_GRAM = _total.many(len(_FEATURE_PAIRS[0]))
SUM_FACTOR_GRAM = _total.many(len(_FEATURE_PAIRS[0]))
SUM_TARGETS = _total.many(FEATURE_COUNT * (1 + RANK))
ITEM_TOTALS = _total.width
SUM_HISTOGRAM = _total.many(LEVELS)
SUM_MOMENTS = _total.many(3)
SUM_OFF_STEP = _total.many(1 + len(STEPS))
USER_TOTALS = _total.width

_STEP_DIVISOR = 1.5
"""This damps the update of the regression on features. At 1, user and item updates overshoot."""
_BLOCK = 1024
"""The number of rows that are converted to float64 at a time."""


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
    """Expands SUM_EMBEDDING_GRAM, SUM_BIAS_GRAM or SUM_FACTOR_GRAM to the whole matrix."""
    first, second = (
        _EMBEDDING_PAIRS if len(triangle) == len(_EMBEDDING_PAIRS[0]) else _FEATURE_PAIRS
    )
    matrix = np.empty((first[-1] + 1,) * 2)
    matrix[first, second] = matrix[second, first] = triangle
    return matrix


def _block_totals(rows: Floats) -> Floats:
    count, features, deviation = rows[:, COUNT], rows[:, FEATURES], rows[:, PRIOR_DEVIATION]
    prior_mean, reduction = rows[:, PARAMETERS] - deviation, rows[:, VARIANCE_REDUCTION]
    cold_start_weights = (count > 0) / np.maximum(count, 1) ** 2
    # Weighting rows by their variance reduction makes the regression a Newton step. With equal
    # weights it would be EM, which converges slowly when most rows have few ratings.
    for_bias = _STEP_DIVISOR * reduction[:, BIAS, None] * features
    for_factors = _STEP_DIVISOR * reduction[:, FACTORS].max(axis=1)[:, None] * features
    targets = features.T @ deviation
    targets[:, BIAS] += for_bias.T @ prior_mean[:, BIAS]
    targets[:, FACTORS] += for_factors.T @ prior_mean[:, FACTORS]

    totals = np.empty(ITEM_TOTALS)
    totals[SUM_ROWS] = np.count_nonzero(count)
    totals[SUM_COUNT] = count.sum()
    totals[SUM_AGE] = count @ rows[:, AGE]
    totals[SUM_SQUARED_DEVIATIONS] = np.einsum("rk,rk->k", deviation, deviation)
    totals[SUM_VARIANCE_REDUCTION] = reduction.sum(axis=0)
    totals[SUM_POSTERIOR_VARIANCE] = count @ rows[:, POSTERIOR_VARIANCE]
    totals[SUM_SQUARES] = count @ rows[:, PARAMETERS] ** 2
    totals[SUM_EMBEDDING_GRAM] = (rows[:, EMBEDDING].T @ (count[:, None] * rows[:, EMBEDDING]))[
        _EMBEDDING_PAIRS
    ]
    totals[SUM_COLD_START_WEIGHTS] = cold_start_weights.sum()
    totals[SUM_COLD_START_FEATURES] = cold_start_weights @ features
    totals[SUM_BIAS_GRAM] = (features.T @ for_bias)[_FEATURE_PAIRS]
    totals[SUM_FACTOR_GRAM] = (features.T @ for_factors)[_FEATURE_PAIRS]
    totals[SUM_TARGETS] = targets.ravel()
    return totals
