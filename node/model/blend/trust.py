"""Weights for correcting a user's prediction with the residuals of neighbours and friends."""

import numpy as np

from node.arrays import Floats, Ints

DAMPING = 2.0
"""correction = sum(trust * residual) / (sum(trust) + DAMPING), over neighbours who rated."""

_SHRINKAGE_COUNT = 100.0
"""A correlation over this many common items is shrunk by half."""
_SIMILARITY_WEIGHT = 0.05
"""The weight of similarity in trust, which is added to the shrunk correlation."""
_FRIEND_DAMPING = 2.0


def residual_trust(
    count: Floats, products: Floats, own_squares: Floats, their_squares: Floats, similarity: Floats
) -> Floats:
    """Trust in (0, 1] for each (user, neighbour), from sums over the items that both rated.

    The sums are of 1, of the product of the two residuals, and of each side's squared residual.
    `similarity` is equation 3.1. All arguments have one shape.
    """
    correlation = products / np.sqrt(own_squares * their_squares + 1e-12)
    return np.clip(
        _SIMILARITY_WEIGHT * similarity + correlation * count / (count + _SHRINKAGE_COUNT), 0.001, 1
    )


def friends_correction(total: Floats, friends: Ints, rating_count: Ints) -> Floats:
    """The correction from `total`, the summed residuals of the `friends` who rated the item.

    `friends` counts declared friends. They count for less as the user's own `rating_count` grows.
    All arguments have one shape.
    """
    return total / (friends + _FRIEND_DAMPING + np.sqrt(rating_count))
