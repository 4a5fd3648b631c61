"""The two alternatives that the solver is compared with."""

import numpy as np

from node.arrays import Floats
from node.overlay import similarity
from node.overlay.tman import EQUAL_TRUST
from node.trust.circle import Circles


def pearson(circles: Circles) -> Floats:
    """Correlation over common items. Equation 3.7 takes no negative weights, so those are 0."""
    return np.maximum(similarity.pearson(circles.overlap, circles.neighbour_norms), 0)


def equal(circles: Circles) -> Floats:
    return np.full(len(circles.users), EQUAL_TRUST)
