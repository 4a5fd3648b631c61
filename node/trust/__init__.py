"""Local trust in each neighbour, for method `thesis`. A new metric is one file and one line."""

from collections.abc import Callable

from node.arrays import Floats
from node.trust import simple, solver
from node.trust.circle import Circles

METRICS: dict[str, Callable[[Circles], Floats]] = {
    "thesis": solver.infer,
    "pearson": simple.pearson,
    "equal": simple.equal,
}
