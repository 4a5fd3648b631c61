"""Everything cluster-wide that the model knows, as a pure function of the summed totals."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from node.arrays import Floats
from node.blend import rows
from node.blend.levels import Levels

# Starting values, in squared shares of the scale. The data outweigh them after a few rows.
_NOISE = 0.05
_BIAS_VARIANCE = 0.01
_FACTOR_VARIANCE = 0.02
_DECAY = 0.5
_START_ROWS = 10.0
_RIDGE = 2.0
_BIAS_RIDGE = 2.0
_FACTOR_ROWS = 1e7

_TOLERANCE = 0.02


@dataclass(frozen=True)
class Population:
    """What is known of users in general, or of items. Vectors are (bias, factors...)."""

    variance: Floats
    """Of a row's parameters around their prior mean."""
    regression: Floats
    """(features, parameters): a row's features times this are its prior mean."""
    novice: Floats
    """The prior mean of a row without ratings."""
    doubt: Floats
    """The posterior variance behind the average rating."""
    power: Floats
    """The mean square of the parameters behind the average rating."""
    whitening: Floats
    """(AXES, AXES): makes the places uncorrelated, with unit variance, turning them least."""

    @classmethod
    def of(cls, totals: Floats) -> "Population":
        start = np.append(_BIAS_VARIANCE, _FACTOR_VARIANCE / np.arange(1, rows.RANK + 1) ** _DECAY)
        weight = np.append(_START_ROWS, np.full(rows.RANK, _FACTOR_ROWS))
        variance = (totals[rows.SUM_SURPRISE] + weight * start) / (
            totals[rows.SUM_LEARNED] + weight
        )
        targets = totals[rows.SUM_TARGETS].reshape(rows.FEATURE_COUNT, -1)
        regression = np.hstack(
            [
                _ridge(totals[rows.SUM_BIAS_GRAM], targets[:, :1], _BIAS_RIDGE),
                _ridge(totals[rows.SUM_FACTOR_GRAM], targets[:, 1:], _RIDGE),
            ]
        )
        novice = totals[rows.SUM_NOVICE_FEATURES] / (totals[rows.SUM_NOVICES] + 1e-9) @ regression
        count = totals[rows.SUM_COUNT] + 1
        doubt = (totals[rows.SUM_VARIANCE] + start) / count
        power = (totals[rows.SUM_SQUARES] + start) / count
        spread, axes = np.linalg.eigh(totals[rows.SUM_PLACES].reshape(rows.AXES, -1) / count)
        whitening = axes / np.sqrt(spread + 1e-3 + 1 / count) @ axes.T
        fields = variance, regression, novice, doubt, power, whitening
        return cls(*(field.astype(np.float32) for field in fields))


def _ridge(gram: Floats, targets: Floats, penalty: float) -> Floats:
    square = gram.reshape(rows.FEATURE_COUNT, -1)
    return np.linalg.solve(square + penalty * np.eye(len(square)), targets)


@dataclass(frozen=True)
class Prior:
    levels: Levels
    count: float
    """Ratings in the cluster."""
    mean: float
    noise: float
    step: float
    """Of the scale, in rating units; 0 if it is continuous."""
    histogram: Floats
    users: Population
    items: Population

    @classmethod
    def of(cls, user_totals: Floats, item_totals: Floats, scale: tuple[float, float]) -> "Prior":
        levels = Levels.of(scale)
        count = float(user_totals[rows.SUM_COUNT])
        return cls(
            levels=levels,
            count=count,
            mean=float(user_totals[rows.SUM_RATINGS] + 0.5) / (count + 1),
            noise=float(user_totals[rows.SUM_NOISE] + _START_ROWS * _NOISE) / (count + _START_ROWS),
            step=levels.step(user_totals[rows.SUM_OFF_STEP], count),
            histogram=user_totals[rows.SUM_HISTOGRAM].copy(),
            users=Population.of(user_totals),
            items=Population.of(item_totals),
        )

    @cached_property
    def distributions(self) -> Floats:
        return self.levels.distributions(self.histogram, self.noise)

    def moved(self, other: "Prior") -> float:
        """How far apart two priors are; above 1, every row is worth refitting."""
        if self.levels != other.levels:
            return np.inf
        return float(np.abs(self._summary() - other._summary()).max()) / _TOLERANCE

    def _summary(self) -> Floats:
        taste = self.users.power[1:] @ self.items.power[1:]
        return np.array([np.log1p(self.count) / 2, np.log(self.noise), 5 * taste / self.noise])
