"""The model's cluster-wide hyperparameters, as a pure function of the summed totals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from node.arrays import Floats
from node.model.blend import rows
from node.model.blend.levels import Levels

WARM_UP_AGE = 11.5
"""Sweeps continue, however little changes, until the rating-weighted mean AGE reaches this."""

_START_MOMENTS = np.array([0.5, 0.32, 0.05])
"""The moments of one mid-scale pseudo-rating, so that an empty cluster has a prior too."""
_START_ROWS = 10.0
"""The starting variances weigh as much as this many rows whose parameters are well determined."""
_BIAS_VARIANCE = 0.15
"""The starting variance of the biases, over the variance of the ratings."""
_MIN_FACTOR_VARIANCE = 0.046
"""The least prior variance of a factor, over the standard deviation of the ratings."""
_FACTOR_STARTS = 1 + 12 / np.arange(1, rows.RANK + 1)
"""The factors' starting variances, as multiples of that minimum.

On little data, factors that start with a small variance never grow.
"""
_BIAS_RIDGE = 3.0
_FACTOR_RIDGE = 1.0
"""The ridge penalties of the regressions from the features to the prior mean."""

_GROWTH = 0.05
"""The relative change in the number of ratings after which every row is refitted."""
_DRIFT = 0.02
"""The relative change in the noise variance after which every row is refitted."""


@dataclass(frozen=True)
class Population:
    """The hyperparameters of all users, or of all items. Vectors are (bias, factors...)."""

    variance: Floats
    """The variance of a row's parameters around their prior mean."""
    regression: Floats
    """(features, parameters): a row's features times this are its prior mean."""
    cold_start_mean: Floats
    """The prior mean of a row without ratings, estimated from the rows with the fewest."""
    posterior_variance: Floats
    """The mean posterior variance of the parameters, weighting rows by their rating counts."""
    mean_square: Floats
    """The mean square of the parameters, weighting rows by their rating counts."""
    whitening: Floats
    """The ZCA whitening matrix of the embeddings: (EMBEDDING_RANK, EMBEDDING_RANK).

    It makes them uncorrelated, with unit variance, and rotates them as little as possible.
    """
    colouring: Floats
    """The inverse of `whitening`."""
    size: float
    """The number of rows that have ratings."""
    log_count: float
    """LOG_COUNT of a row with the mean number of ratings."""
    age: float
    """The mean AGE, weighting rows by their rating counts."""

    @classmethod
    def of(cls, totals: Floats, rating_variance: float) -> "Population":
        """`rating_variance` is the variance of all normalised ratings."""
        # This is MacKay's update. Without the floor it would permanently prune a factor that has
        # not yet found its direction.
        floor = _MIN_FACTOR_VARIANCE * rating_variance**0.5
        start = np.append(_BIAS_VARIANCE * rating_variance, floor * _FACTOR_STARTS)
        variance = totals[rows.SUM_SQUARED_DEVIATIONS] + _START_ROWS * start
        variance /= totals[rows.SUM_VARIANCE_REDUCTION] + _START_ROWS
        variance[rows.FACTORS] = np.maximum(variance[rows.FACTORS], floor)
        targets = totals[rows.SUM_TARGETS].reshape(rows.FEATURE_COUNT, -1)
        regression = np.hstack(
            [
                _regress(totals[rows.SUM_BIAS_GRAM], targets[:, :1], _BIAS_RIDGE),
                _regress(totals[rows.SUM_FACTOR_GRAM], targets[:, 1:], _FACTOR_RIDGE),
            ]
        )
        cold_start_mean = (
            totals[rows.SUM_COLD_START_FEATURES]
            / (totals[rows.SUM_COLD_START_WEIGHTS] + 1e-9)
            @ regression
        )
        count = totals[rows.SUM_COUNT] + 1
        posterior_variance = (totals[rows.SUM_POSTERIOR_VARIANCE] + variance) / count
        mean_square = (totals[rows.SUM_SQUARES] + variance) / count
        eigenvalues, eigenvectors = np.linalg.eigh(
            rows.symmetric(totals[rows.SUM_EMBEDDING_GRAM]) / count
        )
        deviations = np.sqrt(eigenvalues + 1e-3 + 1 / count)
        return cls(
            variance=variance.astype(np.float32),
            regression=regression.astype(np.float32),
            cold_start_mean=cold_start_mean.astype(np.float32),
            posterior_variance=posterior_variance.astype(np.float32),
            mean_square=mean_square.astype(np.float32),
            whitening=(eigenvectors / deviations @ eigenvectors.T).astype(np.float32),
            colouring=(eigenvectors * deviations @ eigenvectors.T).astype(np.float32),
            size=float(totals[rows.SUM_ROWS]),
            log_count=float(np.log1p(count / (totals[rows.SUM_ROWS] + 1))),
            age=float(totals[rows.SUM_AGE]) / max(float(count) - 1, 1),
        )


def _regress(gram: Floats, targets: Floats, penalty: float) -> Floats:
    square = rows.symmetric(gram)
    return np.linalg.solve(square + penalty * np.eye(len(square)), targets)


@dataclass(frozen=True)
class Prior:
    """The mean and the variances are of ratings normalised to [0, 1]."""

    levels: Levels
    count: float
    """The number of ratings in the cluster."""
    mean: float
    rating_variance: float
    noise: float
    """The variance of a rating around the model's value, were the parameters known."""
    step: float
    """The step of the scale, in rating units. It is 0 if the scale is continuous."""
    histogram: Floats
    users: Population
    items: Population

    @classmethod
    def of(cls, user_totals: Floats, item_totals: Floats, scale: tuple[float, float]) -> "Prior":
        levels = Levels.of(scale)
        count = float(user_totals[rows.SUM_COUNT])
        moments = (user_totals[rows.SUM_MOMENTS] + _START_MOMENTS) / (count + 1)
        mean, square, error = moments.tolist()
        rating_variance = max(square - mean**2, 1e-6)
        users = Population.of(user_totals, rating_variance)
        items = Population.of(item_totals, rating_variance)
        product_variance = (
            users.posterior_variance * (items.mean_square + items.posterior_variance)
            + users.mean_square * items.posterior_variance
        )
        uncertainty = float(
            users.posterior_variance[0]
            + items.posterior_variance[0]
            + product_variance[rows.FACTORS].sum()
        )
        return cls(
            levels=levels,
            count=count,
            mean=mean,
            rating_variance=rating_variance,
            noise=max(error + uncertainty, 0.01 * rating_variance),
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
        age = min(self.users.age, WARM_UP_AGE)
        return np.array([np.log1p(self.count) / _GROWTH, np.log(self.noise) / _DRIFT, 2 * age])
