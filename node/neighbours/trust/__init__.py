"""Local trust in each neighbour, for method `thesis`. A new metric is one file and one line."""

from collections.abc import Callable

from node.arrays import Floats
from node.neighbours.trust import simple, solver
from node.neighbours.trust.pairs import NeighbourPairs

METRICS: dict[str, Callable[[NeighbourPairs], Floats]] = {
    "thesis": solver.infer,
    "pearson": simple.pearson,
    "equal": simple.equal,
}
