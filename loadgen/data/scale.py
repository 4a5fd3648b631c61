"""Infers which common scale a file's ratings are on. A few outliers never widen it."""

import numpy as np
from numpy.typing import NDArray

from loadgen.data.ratings import Scale

Values = NDArray[np.float64]

RARE_TOPS = (2, 3, 4, 6, 7, 20)
"""Uncommon scale maxima, which a small sample from a wider scale often shows by chance."""

LARGE_SAMPLE = 1_000
"""With this many ratings, an observed maximum in RARE_TOPS is taken as the top of the scale."""


def fit_scale(values: Values) -> Scale:
    """The common scale that most of some finite values fit. Outliers may lie outside it."""
    high = _usual_top(values)
    bulk = values[np.abs(values) <= high]
    if not len(bulk):
        return 1.0, high
    least, most = float(bulk.min()), float(bulk.max())
    reach = max(most, -least)
    # A lone negative value, such as -1 beside 1 to 5, marks a missing rating.
    signed = _common(bulk < 0, 0.05) and -least >= most / 2
    if reach <= 1 and least < 1 and most > 0:
        return -1.0 if signed else 0.0, 1.0
    if reach in RARE_TOPS and len(bulk) >= LARGE_SAMPLE:
        high = reach
    return -high if signed else _bottom(bulk[bulk >= 0], high), high


def _usual_top(values: Values) -> float:
    size = np.abs(values)
    percent = (size > 10) & (size <= 100)
    # One value repeated, such as 99, is a code for "no answer" rather than a percentage.
    if _common(percent, 0.35) and np.ptp(size[percent]) > 0:
        return 100.0
    return 10.0 if _common((size > 5) & (size <= 10), 0.05) else 5.0


def _bottom(values: Values, high: float) -> float:
    small = np.count_nonzero((values < 1) & (values != 0.5))
    # Zero often stands for "not rated", so on a scale of stars rare zeros are outliers.
    if small and (high > 5 or small >= 0.01 * len(values)):
        return 0.0
    fractions = values % 1
    half_stars = fractions.any() and not (fractions % 0.5).any()
    return 0.5 if half_stars or (values == 0.5).any() else 1.0


def _common(chosen: NDArray[np.bool_], share: float) -> bool:
    """Whether the chosen values are too many to be errors.

    A single value counts as an error unless it is the only one.
    """
    return int(np.count_nonzero(chosen)) >= max(min(2, len(chosen)), share * len(chosen), 1)
