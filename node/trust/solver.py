"""The trust solver of section 3.2.3: weights under which equation 3.7 fits one's own ratings.

Each rated item i gives one equation of system 3.13, and a last one fixes the total:

    sum_n coef(i, n) * w_n = C      coef(i, n) = 2 Rmax + (r_ni - mean_n) - (r_i - mean)
    sum_n k * w_n = k * N * Tmean   C = 2 Rmax * N * Tmean

A neighbour who has not rated i has coef(i, n) = 2 Rmax, so the matrix is a constant plus a sparse
part, and only that part is built. All weights move together, by equation 3.12:

    w_n *= sum_i (C / C_i) * coef(i, n) / sum_i coef(i, n)      C_i: equation i's left side
"""

import numpy as np

from node.arrays import Floats, offsets, row_numbers
from node.ids import uniform
from node.profiles import sparse
from node.settings import positive_shift
from node.trust.circle import Circles

LOWEST, HIGHEST = 0.1, 1.0
LAST_EQUATION_WEIGHT = 0.1
SATURATED_SHARE = 0.1
"""A user's iteration stops once more than this share of its trusts sit on a bound."""
STILL = 1e-5
"""It also stops once no trust moves by more than this."""


def starting_trusts(circles: Circles) -> Floats:
    """Equation 3.14: the middle half of the range, seeded by the pair."""
    return LOWEST + (HIGHEST - LOWEST) * (0.25 + 0.5 * uniform(circles.users, circles.neighbours))


def infer(circles: Circles) -> Floats:
    """Solve for all users of the block at once. Each has at least one rating and one neighbour."""
    overlap, scale = circles.overlap, circles.settings.scale
    common = overlap.common()
    theirs = overlap.theirs[common.theirs] - circles.neighbour_means[common.pairs]
    mine = overlap.mine[common.mine] - circles.user_means[common.pairs]
    counts = np.bincount(common.pairs, minlength=len(circles.users))
    by_neighbour = sparse(theirs - mine, common.mine, offsets(counts), len(overlap.mine))
    by_item = by_neighbour.T.tocsr()

    constant = 2 * (scale[1] + positive_shift(scale))
    items = np.diff(overlap.users.indptr)
    sizes = np.bincount(overlap.owners, minlength=len(items))
    first_pairs, first_items = offsets(sizes)[:-1], overlap.users.indptr[:-1]
    user_of_item = row_numbers(items)
    wanted = (sizes * (LOWEST + HIGHEST) / 2).astype(np.float32)

    def column_sums(per_item: Floats, last: Floats) -> Floats:
        shared = constant * np.add.reduceat(per_item, first_items) + LAST_EQUATION_WEIGHT * last
        return shared.repeat(sizes) + by_neighbour @ per_item

    below = column_sums(np.ones_like(overlap.mine), np.ones_like(wanted))
    right_sides = constant * wanted[user_of_item]
    trusts: Floats = starting_trusts(circles).astype(np.float32)
    running = np.ones(len(items), bool)
    for _ in range(circles.settings.trust_iterations):
        total = np.add.reduceat(trusts, first_pairs)
        left_sides = (constant * total).repeat(items) + by_item @ trusts
        moved = trusts * column_sums(right_sides / left_sides, wanted / total) / below
        moved = np.where(running.repeat(sizes), moved.clip(LOWEST, HIGHEST), trusts)
        bound = np.add.reduceat((moved <= LOWEST) | (moved >= HIGHEST), first_pairs, dtype=np.int32)
        running &= bound <= SATURATED_SHARE * sizes
        running &= np.logical_or.reduceat(np.abs(moved - trusts) > STILL, first_pairs)
        trusts = moved
        if not running.any():
            break
    return trusts
