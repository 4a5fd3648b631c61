"""The two alternatives that the solver is compared with."""

import numpy as np

from node.arrays import Floats
from node.neighbours import similarity
from node.neighbours.tman import EQUAL_TRUST
from node.neighbours.trust.pairs import NeighbourPairs


def pearson(pairs: NeighbourPairs) -> Floats:
    """Correlation over common items. Equation 3.7 takes no negative weights, so those are 0."""
    return np.maximum(similarity.pearson(pairs.overlap, pairs.neighbour_norms), 0)


def equal(pairs: NeighbourPairs) -> Floats:
    return np.full(len(pairs.users), EQUAL_TRUST)
