"""The trust solver of section 3.2.3: weights under which equation 3.7 fits one's own ratings.

Each rated item i gives one equation of system 3.13, and a last one fixes the total:

    sum_n coef(i, n) * w_n = C      coef(i, n) = 2 Rmax + (r_ni - mean_n) - (r_i - mean)
    sum_n k * w_n = k * N * Tmean   C = 2 Rmax * N * Tmean

A neighbour who has not rated i has coef(i, n) = 2 Rmax, so the matrix is a constant plus a sparse
part, and only that part is built. All weights move together, by equation 3.12:

    w_n *= sum_i (C / C_i) * coef(i, n) / sum_i coef(i, n)      C_i: equation i's left side

The constant dominates, so one iteration moves a trust by about 0.01%, and the stopping rule takes
thousands of iterations. One step therefore stands for up to `trust_stride` of them. The part of the
factor that all neighbours share only corrects the total, so it is applied once; the rest is raised
to the power of the stride. A stride of 1 is exactly equation 3.12.
"""

import numpy as np

from node.arrays import Floats
from node.arrays.keys import uniform
from node.arrays.profiles import sparse
from node.arrays.ragged import offsets, sums
from node.cluster.settings import positive_shift
from node.neighbours.trust.pairs import NeighbourPairs

LOWEST, HIGHEST = 0.1, 1.0
LAST_EQUATION_WEIGHT = 0.1
SATURATED_SHARE = 0.1
"""A user's iteration stops once more than this share of its trusts sit on a bound."""
TOLERANCE = 1e-5
"""A user's iteration also stops once no trust moves by more than this in one iteration."""


def starting_trusts(pairs: NeighbourPairs) -> Floats:
    """Equation 3.14: the middle half of the range, seeded by the pair."""
    return LOWEST + (HIGHEST - LOWEST) * (0.25 + 0.5 * uniform(pairs.users, pairs.neighbours))


class System:
    """System 3.13 for each user of a block. Each has at least one rating and one neighbour."""

    def __init__(self, pairs: NeighbourPairs) -> None:
        overlap, scale = pairs.overlap, pairs.settings.scale
        common = overlap.common()
        gaps = overlap.theirs.take(common.theirs) - overlap.mine.take(common.mine)
        gaps += (pairs.user_means - pairs.neighbour_means).repeat(common.counts)
        self._by_neighbour = sparse(gaps, common.mine, offsets(common.counts), len(overlap.mine))
        self._by_item = self._by_neighbour.T
        self._constant = 2 * (scale[1] + positive_shift(scale))
        self._items, self._first_items = np.diff(overlap.users.indptr), overlap.users.indptr[:-1]
        self.sizes = np.bincount(overlap.owners, minlength=len(self._items))
        self.firsts = offsets(self.sizes)[:-1]
        self._wanted = (self.sizes * (LOWEST + HIGHEST) / 2).astype(np.float32)
        self._right_sides = (self._constant * self._wanted).repeat(self._items)
        self._denominators = self._column_sums(
            np.ones_like(overlap.mine), np.ones_like(self._wanted)
        )

    def totals(self, per_pair: Floats) -> Floats:
        return np.add.reduceat(per_pair, self.firsts)

    def factors(self, trusts: Floats) -> Floats:
        """What equation 3.12 multiplies each trust by."""
        total = self.totals(trusts)
        left_sides = (self._constant * total).repeat(self._items) + self._by_item @ trusts
        return (
            self._column_sums(self._right_sides / left_sides, self._wanted / total)
            / self._denominators
        )

    def safe_strides(self) -> Floats:
        """For each user, a stride that cannot overshoot: one over the trace of the Jacobian."""
        gaps = self._by_neighbour.data
        trace = self.totals(
            sums(np.diff(self._by_neighbour.indptr), gaps * gaps) / self._denominators
        )
        return self._constant * self.sizes / np.maximum(trace, 1e-30)

    def _column_sums(self, per_item: Floats, last: Floats) -> Floats:
        shared = self._constant * np.add.reduceat(per_item, self._first_items)
        shared += LAST_EQUATION_WEIGHT * last
        return shared.repeat(self.sizes) + self._by_neighbour @ per_item


def infer(pairs: NeighbourPairs) -> Floats:
    system, settings = System(pairs), pairs.settings
    sizes, longest = system.sizes, settings.trust_stride
    strides = system.safe_strides().clip(1, longest).astype(np.float32)
    trusts: Floats = starting_trusts(pairs).astype(np.float32)
    running = np.ones(len(sizes), bool)
    for done in range(0, settings.trust_iterations, longest):
        stride = np.minimum(strides, settings.trust_iterations - done)
        factors = system.factors(trusts)
        shared = (system.totals(trusts * factors) / system.totals(trusts)).repeat(sizes)
        moved = trusts * shared * np.exp(np.log(factors / shared) * stride.repeat(sizes))
        moved = np.where(running.repeat(sizes), moved.clip(LOWEST, HIGHEST), trusts)
        bound = system.totals(((moved <= LOWEST) | (moved >= HIGHEST)).astype(np.float32))
        running &= bound <= SATURATED_SHARE * sizes
        running &= np.maximum.reduceat(np.abs(moved - trusts), system.firsts) > TOLERANCE * stride
        trusts = moved
        if not running.any():
            break
    return trusts
