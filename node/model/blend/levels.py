"""The scale as a few levels, and the distribution over them that goes with an expected rating."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Floats, Ints
from node.model.blend.rows import LEVELS, STEPS

MEANS = 200
"""The table of distributions has a row for each of MEANS + 1 evenly spaced expected ratings."""

_MAX_OFF_STEP = 0.02
"""A step still counts as the scale's if at most this fraction of the ratings lie off it."""


def table_rows(means: Floats) -> Ints:
    """The row of the table of distributions for each expected rating, normalised to [0, 1]."""
    return (means * MEANS + 0.5).astype(np.intp)


@dataclass(frozen=True)
class Levels:
    """Evenly spaced points that depend on the scale alone, so every row counts the same ones."""

    low: float
    span: float
    gaps: int

    @classmethod
    def of(cls, scale: tuple[float, float]) -> "Levels":
        low, high = scale
        gaps = [round((high - low) / step, 6) for step in STEPS]
        whole = [int(count) for count in gaps if count % 1 == 0 and 0 < count < LEVELS]
        return cls(low, high - low, max(whole, default=LEVELS - 1))

    def normalise(self, ratings: Floats) -> Floats:
        return ((ratings - self.low) / self.span).astype(np.float32)

    def nearest(self, normalised: Floats) -> Ints:
        return np.rint(normalised.clip(0, 1) * self.gaps).astype(np.intp)

    def off_step(self, ratings: Floats) -> list[Bools]:
        """Whether each rating lies off the levels, then off each of STEPS."""
        counts = [(ratings - self.low) / step for step in (self.span / self.gaps, *STEPS)]
        return [np.abs(count - np.rint(count)) > 0.001 for count in counts]

    def step(self, off_step: Floats, count: float) -> float:
        """The step that nearly all ratings keep to, or 0 on a continuous scale."""
        steps = (self.span / self.gaps, *STEPS)
        kept = [
            step for step, off in zip(steps, off_step, strict=True) if off <= _MAX_OFF_STEP * count
        ]
        return kept[0] if kept else 0.0

    def distributions(self, histogram: Floats, noise: float) -> Floats:
        """(MEANS + 1, LEVELS): the histogram, narrowed to the noise and tilted to each mean.

        p(level) is proportional to histogram(level) * exp(tilt * level - narrowing * level^2),
        which is exact for normal ratings, and keeps a skewed scale skewed and unused levels unused.
        """
        points = np.arange(self.gaps + 1) / self.gaps
        marginal = histogram[: self.gaps + 1] + 1e-3
        marginal /= marginal.sum()
        centred = points - marginal @ points
        rating_variance = max(float(marginal @ centred**2), 1e-3)
        narrowing = np.clip(1 / noise - 1 / rating_variance, 0, 2 * self.gaps**2) / 2
        tilts = np.sinh(np.linspace(-5, 5, 161)) * (2 + narrowing / 20)
        logits = np.log(marginal) - narrowing * centred**2 + tilts[:, None] * centred
        tilted = np.exp(logits - logits.max(axis=1, keepdims=True))
        tilted /= tilted.sum(axis=1, keepdims=True)
        wanted, means = np.linspace(0, 1, MEANS + 1), tilted @ points
        table = np.zeros((MEANS + 1, LEVELS), np.float32)
        for level in range(self.gaps + 1):
            table[:, level] = np.interp(wanted, means, tilted[:, level])
        return table
