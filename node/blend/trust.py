"""How much a neighbour's residuals say about a user's."""

import numpy as np

from node.arrays import Floats, Ints

DAMPING = 2.0
"""correction = sum(trust * residual) / (sum(trust) + DAMPING), over neighbours who rated."""

_COMMON = 100.0
"""A correlation over this many common items counts half."""
_SIMILAR = 0.05
"""The trust that similarity alone earns."""
_FRIEND_DAMPING = 2.0


def residual_trust(
    count: Floats, products: Floats, own_squares: Floats, their_squares: Floats, similarity: Floats
) -> Floats:
    """Trust in (0, 1] for each (user, neighbour), from sums over the items that both rated.

    The sums are of 1, of the product of the two residuals, and of each side's squared residual.
    `similarity` is equation 3.1. All arguments have one shape.
    """
    correlation = products / np.sqrt(own_squares * their_squares + 1e-12)
    return np.clip(_SIMILAR * similarity + correlation * count / (count + _COMMON), 0.001, 1)


def friends_correction(total: Floats, friends: Ints, given: Ints) -> Floats:
    """From the sum of the residuals of declared `friends` who rated the item.

    They count for less, the more ratings the user has `given`. All arguments have one shape.
    """
    return total / (friends + _FRIEND_DAMPING + np.sqrt(given))
