"""The scale as a few levels, and the distribution over them that goes with an expected rating."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Floats, Ints
from node.blend.rows import LEVELS, STEPS

MEANS = 200
"""The table of distributions has a line for each of MEANS + 1 evenly spaced expected ratings."""

_STRAYS = 0.02
"""The share of ratings that may lie off a step that still counts as the scale's."""


def lines_of(means: Floats) -> Ints:
    """The line of the table of distributions for each expected share, from 0 to 1."""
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

    def shares(self, ratings: Floats) -> Floats:
        return ((ratings - self.low) / self.span).astype(np.float32)

    def nearest(self, shares: Floats) -> Ints:
        return np.rint(shares.clip(0, 1) * self.gaps).astype(np.intp)

    def off_step(self, ratings: Floats) -> list[Bools]:
        """Whether each rating lies off the levels, then off each of STEPS."""
        counts = [(ratings - self.low) / step for step in (self.span / self.gaps, *STEPS)]
        return [np.abs(count - np.rint(count)) > 0.001 for count in counts]

    def step(self, off_step: Floats, count: float) -> float:
        """The step that nearly all ratings keep to, or 0 on a continuous scale."""
        steps = (self.span / self.gaps, *STEPS)
        kept = [step for step, off in zip(steps, off_step, strict=True) if off <= _STRAYS * count]
        return kept[0] if kept else 0.0

    def distributions(self, histogram: Floats, noise: float) -> Floats:
        """(MEANS + 1, LEVELS): the histogram, narrowed to the noise and tilted to each mean.

        p(level) is proportional to histogram(level) * exp(tilt * level - narrowing * level^2),
        which is exact for normal ratings, and keeps a skewed scale skewed and unused levels unused.
        """
        points = np.arange(self.gaps + 1) / self.gaps
        usual = histogram[: self.gaps + 1] + 1e-3
        usual /= usual.sum()
        centred = points - usual @ points
        spread = max(float(usual @ centred**2), 1e-3)
        narrowing = np.clip(1 / noise - 1 / spread, 0, 2 * self.gaps**2) / 2
        tilts = np.sinh(np.linspace(-5, 5, 161)) * (2 + narrowing / 20)
        logits = np.log(usual) - narrowing * centred**2 + tilts[:, None] * centred
        tilted = np.exp(logits - logits.max(axis=1, keepdims=True))
        tilted /= tilted.sum(axis=1, keepdims=True)
        wanted, means = np.linspace(0, 1, MEANS + 1), tilted @ points
        table = np.zeros((MEANS + 1, LEVELS), np.float32)
        for level in range(self.gaps + 1):
            table[:, level] = np.interp(wanted, means, tilted[:, level])
        return table
