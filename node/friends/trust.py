"""How trust in a friend follows the recommendations that came through that friend.

    agreement = 1 - |own preference - recommender's preference|     in [-1, 1]
    learned   = gamma learned + agreement                           starts at 0
    trust     = (1 + tanh(gain learned)) / 2                        starts at 0.5

A link stores `learned`; its trust is derived.
"""

from dataclasses import dataclass
from math import tanh


@dataclass(frozen=True)
class TrustRule:
    gamma: float = 0.8
    """Memory, in [0, 1]: the share of past experience that outlives one update."""
    gain: float = 6.0
    """How quickly experience drives trust to 0 or 1. The slides use beta for this too."""
    loss: float = 1.0
    """Weight of a disagreement. Above 1, trust is lost faster than it is gained."""

    def learn(self, learned: float, own: float, recommended: float) -> float:
        """The link's new `learned` value, given both users' preferences for the chosen item."""
        agreement = 1 - abs(own - recommended)
        return self.gamma * learned + (agreement if agreement >= 0 else self.loss * agreement)

    def trust(self, learned: float) -> float:
        return (1 + tanh(self.gain * learned)) / 2
