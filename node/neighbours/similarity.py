"""How alike two profiles are. Each metric gives one value for each pair of an `Overlap`."""

from collections.abc import Callable

import numpy as np

from node.arrays import Floats
from node.arrays.ragged import sums
from node.neighbours.overlap import Overlap

Metric = Callable[[Overlap, Floats], Floats]
"""A metric takes an overlap of positive ratings, and the norm of each partner's whole profile."""


def thesis(overlap: Overlap, norms: Floats) -> Floats:
    """Equation 3.1, which is not symmetric:

        sum(r1 * r2) / (sqrt(sum(C * r1^2)) * sqrt(sum(r2^2)))

    C is 1 for an item that both rated and 0.5 for one that only u1 rated.
    """
    squares = overlap.mine**2
    everything = sums(np.diff(overlap.users.indptr), squares)[overlap.owners]
    weighted = (everything + overlap.total(squares, None)) / 2
    return _ratio(overlap.total(overlap.mine, overlap.theirs), np.sqrt(weighted) * norms)


def rated(overlap: Overlap, norms: Floats) -> Floats:
    """Equation 3.1 with the norm of u2 taken over u1's items only."""
    return thesis(overlap, np.sqrt(overlap.total(None, overlap.theirs**2)))


def pearson(overlap: Overlap, norms: Floats) -> Floats:
    """Correlation over the common items; 0 where either side does not vary."""
    common = overlap.common()
    counts = common.counts

    def centred(values: Floats) -> Floats:
        return values - (sums(counts, values) / np.maximum(counts, 1)).repeat(counts)

    mine, theirs = centred(overlap.mine[common.mine]), centred(overlap.theirs[common.theirs])
    spread = np.sqrt(sums(counts, mine**2) * sums(counts, theirs**2))
    return _ratio(sums(counts, mine * theirs), spread)


def _ratio(numerator: Floats, denominator: Floats) -> Floats:
    ratio = np.divide(
        numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 1e-12
    )
    # Floating-point sums depend slightly on their order. Rounding keeps equal similarities equal.
    return ratio.round(6).astype(np.float32)


METRICS: dict[str, Metric] = {"thesis": thesis, "rated": rated, "pearson": pearson}
