from dataclasses import dataclass

from node.arrays import Floats, Keys
from node.overlay.overlap import Overlap
from node.settings import Settings


@dataclass(frozen=True)
class Circles:
    """What a trust metric may use: some users, each paired with every one of its neighbours.

    The arrays have one entry a pair, as has a metric's result. Ratings are shifted to be positive.
    """

    overlap: Overlap
    users: Keys
    neighbours: Keys
    user_means: Floats
    neighbour_means: Floats
    neighbour_norms: Floats
    settings: Settings
