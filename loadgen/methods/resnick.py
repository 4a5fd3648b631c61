"""Resnick's formula, which the user-based methods share: they differ in their weights."""

from collections.abc import Callable

import numpy as np

from loadgen.methods.interface import Training
from loadgen.methods.sparse import Block, weighted_means
from node.arrays import Floats, Ints


def resnick(
    training: Training, users: Ints, items: Ints, weigh: Callable[[Block], Floats]
) -> Floats:
    """Equation 2.26, clipped to the scale; NaN where no rater of the item has any weight.

        p(u, i) = mean(u) + Σ_v w(u, v) · (r(v, i) - mean(v)) / Σ_v |w(u, v)|

    `weigh` gets blocks of askers paired with entries of `training.by_item`. A user without ratings
    has no mean, but may have links; that user gets the weighted mean of the ratings themselves.
    """
    result = training.means[users] + weighted_means(users, items, training.deviations, weigh)
    new = training.profile_sizes[users] == 0
    result[new] = weighted_means(users[new], items[new], training.by_item, weigh)
    return np.clip(result, *training.scale)
