"""How much a neighbour's residuals say about a user's."""

import numpy as np

from node.arrays import Floats

DAMPING = 1.0
"""correction = sum(trust * residual) / (sum(trust) + DAMPING), over neighbours who rated."""

_COMMON = 50.0


def residual_trust(
    count: Floats, products: Floats, own_squares: Floats, their_squares: Floats, similarity: Floats
) -> Floats:
    """Trust in (0, 1] for each (user, neighbour), from sums over the items that both rated.

    The sums are of 1, of the product of the two residuals, and of each side's squared residual.
    `similarity` is equation 3.1. All arguments have one shape.
    """
    correlation = products / np.sqrt(own_squares * their_squares + 1e-12)
    return np.clip(0.1 * similarity + correlation * count / (count + _COMMON), 0.001, 1)
