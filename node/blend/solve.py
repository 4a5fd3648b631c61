"""Many small ridge regressions at once, on rows padded to a common length."""

from collections.abc import Iterator

import numpy as np

from node.arrays import Floats, Ints

_GROWTH = 1.35
"""Rows within this ratio of each other's length share a block."""
_ENTRIES = 16_384
"""The size of a block: its arrays should stay in the processor's cache."""


def blocks(lengths: Ints) -> Iterator[Ints]:
    """The numbers of the non-empty rows, in groups of similar length."""
    filled = np.flatnonzero(lengths)
    classes = np.ceil(np.log(lengths[filled]) / np.log(_GROWTH))
    for size in np.unique(classes):
        members = filled[classes == size]
        at_once = max(1, int(_ENTRIES / (_GROWTH**size + 4)))
        for start in range(0, len(members), at_once):
            yield members[start : start + at_once]


def ridge(design: Floats, targets: Floats) -> Floats:
    """For each row, the x that minimises |targets - design x|^2 + |x|^2.

    (rows, entries, parameters), (rows, entries) -> (rows, parameters). The system solved is the
    smaller of the primal and the dual: most rows of sparse data have very few entries.
    """
    _, entries, parameters = design.shape
    transposed = design.transpose(0, 2, 1)
    if entries < parameters:
        return (transposed @ _solve(design @ transposed, targets[..., None]))[..., 0]
    return _solve(transposed @ design, transposed @ targets[..., None])[..., 0]


def _solve(gram: Floats, right: Floats) -> Floats:
    size = gram.shape[-1]
    gram += np.eye(size, dtype=gram.dtype)
    return right / gram if size == 1 else np.linalg.solve(gram, right)
