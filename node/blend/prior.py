"""Everything cluster-wide that the model knows, as a pure function of the summed totals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from node.arrays import Floats
from node.blend import rows
from node.blend.levels import Levels

MATURE = 11.5
"""Sweeps go on, however little moves, until the rows behind the average rating are this old."""

_START_MOMENTS = np.array([0.5, 0.32, 0.05])
"""One imagined rating, mid-scale and well spread, so that an empty cluster has a prior too."""
_START_ROWS = 10.0
"""The starting variances count as this many well-known rows."""
_BIAS_VARIANCE = 0.15
"""The starting variance of the biases, over the variance of the ratings."""
_FACTOR_VARIANCE = 0.046
"""The least prior variance of a factor, over the standard deviation of the ratings."""
_FACTOR_STARTS = 1 + 12 / np.arange(1, rows.RANK + 1)
"""Their starting variances, over that least: on little data, narrow factors never take off."""
_BIAS_RIDGE = 3.0
_FACTOR_RIDGE = 1.0
"""Penalties of the regressions from features to the prior mean."""

_GROWTH = 0.05
"""The relative change in the number of ratings after which every row is refitted."""
_DRIFT = 0.02
"""The same for the noise variance."""


@dataclass(frozen=True)
class Population:
    """What is known of users in general, or of items. Vectors are (bias, factors...)."""

    variance: Floats
    """Of a row's parameters around their prior mean."""
    regression: Floats
    """(features, parameters): a row's features times this are its prior mean."""
    novice: Floats
    """The prior mean of a row without ratings: that of the rows with fewest."""
    doubt: Floats
    """The posterior variance behind the average rating."""
    power: Floats
    """The mean square of the parameters behind the average rating."""
    whitening: Floats
    """(AXES, AXES): makes the places uncorrelated, with unit variance, turning them least."""
    colouring: Floats
    """The inverse of that."""
    size: float
    """Rows that have ratings."""
    log_count: float
    """LOG_COUNT of a row with the mean number of ratings."""
    age: float
    """AGE behind the average rating."""

    @classmethod
    def of(cls, totals: Floats, spread: float) -> "Population":
        """`spread` is the variance of all ratings."""
        # MacKay's update. Without the floor it would prune a factor before it has found its
        # direction, and for good.
        floor = _FACTOR_VARIANCE * spread**0.5
        start = np.append(_BIAS_VARIANCE * spread, floor * _FACTOR_STARTS)
        variance = totals[rows.SUM_SURPRISE] + _START_ROWS * start
        variance /= totals[rows.SUM_LEARNED] + _START_ROWS
        variance[rows.FACTORS] = np.maximum(variance[rows.FACTORS], floor)
        targets = totals[rows.SUM_TARGETS].reshape(rows.FEATURE_COUNT, -1)
        regression = np.hstack(
            [
                _regress(totals[rows.SUM_BIAS_GRAM], targets[:, :1], _BIAS_RIDGE),
                _regress(totals[rows.SUM_FACTOR_GRAM], targets[:, 1:], _FACTOR_RIDGE),
            ]
        )
        novice = totals[rows.SUM_NOVICE_FEATURES] / (totals[rows.SUM_NOVICES] + 1e-9) @ regression
        count = totals[rows.SUM_COUNT] + 1
        doubt = (totals[rows.SUM_VARIANCE] + variance) / count
        power = (totals[rows.SUM_SQUARES] + variance) / count
        extents, axes = np.linalg.eigh(rows.symmetric(totals[rows.SUM_PLACES]) / count)
        widths = np.sqrt(extents + 1e-3 + 1 / count)
        return cls(
            variance=variance.astype(np.float32),
            regression=regression.astype(np.float32),
            novice=novice.astype(np.float32),
            doubt=doubt.astype(np.float32),
            power=power.astype(np.float32),
            whitening=(axes / widths @ axes.T).astype(np.float32),
            colouring=(axes * widths @ axes.T).astype(np.float32),
            size=float(totals[rows.SUM_ROWS]),
            log_count=float(np.log1p(count / (totals[rows.SUM_ROWS] + 1))),
            age=float(totals[rows.SUM_AGE]) / max(float(count) - 1, 1),
        )


def _regress(gram: Floats, targets: Floats, penalty: float) -> Floats:
    square = rows.symmetric(gram)
    return np.linalg.solve(square + penalty * np.eye(len(square)), targets)


@dataclass(frozen=True)
class Prior:
    """The mean and the variances are in shares of the scale."""

    levels: Levels
    count: float
    """Ratings in the cluster."""
    mean: float
    spread: float
    """The variance of the ratings."""
    noise: float
    """The variance of a rating around the model's value, were the parameters known."""
    step: float
    """Of the scale, in rating units; 0 if it is continuous."""
    histogram: Floats
    users: Population
    items: Population

    @classmethod
    def of(cls, user_totals: Floats, item_totals: Floats, scale: tuple[float, float]) -> "Prior":
        levels = Levels.of(scale)
        count = float(user_totals[rows.SUM_COUNT])
        moments = (user_totals[rows.SUM_MOMENTS] + _START_MOMENTS) / (count + 1)
        mean, square, error = moments.tolist()
        spread = max(square - mean**2, 1e-6)
        users, items = Population.of(user_totals, spread), Population.of(item_totals, spread)
        taste = users.doubt * (items.power + items.doubt) + users.power * items.doubt
        uncertainty = float(users.doubt[0] + items.doubt[0] + taste[rows.FACTORS].sum())
        return cls(
            levels=levels,
            count=count,
            mean=mean,
            spread=spread,
            noise=max(error + uncertainty, 0.01 * spread),
            step=levels.step(user_totals[rows.SUM_OFF_STEP], count),
            histogram=user_totals[rows.SUM_HISTOGRAM].copy(),
            users=users,
            items=items,
        )

    @cached_property
    def distributions(self) -> Floats:
        """(MEANS + 1, LEVELS): the chance of each level, for each expected rating."""
        return self.levels.distributions(self.histogram, self.noise)

    def moved(self, other: "Prior") -> float:
        """How far apart two priors are; above 1, every row is worth refitting."""
        if self.levels != other.levels:
            return np.inf
        return float(np.abs(self._summary() - other._summary()).max())

    def _summary(self) -> Floats:
        age = min(self.users.age, MATURE)
        return np.array([np.log1p(self.count) / _GROWTH, np.log(self.noise) / _DRIFT, 2 * age])
