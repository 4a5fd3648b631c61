from dataclasses import dataclass

from node.arrays import Floats, Keys
from node.cluster.settings import Settings
from node.neighbours.overlap import Overlap


@dataclass(frozen=True)
class NeighbourPairs:
    """What a trust metric may use: some users, each paired with every one of its neighbours.

    Each array has one entry for each pair, and so does a metric's result. Ratings are shifted to be
    positive.
    """

    overlap: Overlap
    users: Keys
    neighbours: Keys
    user_means: Floats
    neighbour_means: Floats
    neighbour_norms: Floats
    settings: Settings
