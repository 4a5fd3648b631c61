"""Many small ridge regressions at once, on rows padded to a common length."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, Ints

_GROWTH = 1.35
"""Rows within this ratio of each other's length share a block."""
_ENTRIES = 16_384
"""The size of a block: its arrays should stay in the processor's cache."""


def regress(
    weights: csr_array, features: Floats, targets: Floats, start: Floats, penalties: Floats
) -> tuple[Floats, Floats, Floats]:
    """Solves a ridge regression, shrunk towards `start`, for each row of `weights`.

    The columns of `weights` are row numbers of `features`, and `targets` has one value for each
    entry. Returns both results of `ridge`, and each entry's weighted error.
    """
    lengths, padding = np.diff(weights.indptr), weights.nnz
    # An extra all-zero entry pads the short rows of a block.
    features = np.concatenate([features, np.zeros((1, features.shape[1]), features.dtype)])
    columns = np.append(weights.indices, len(features) - 1)
    roots = np.sqrt(np.append(weights.data, np.float32(1)))
    targets = np.append(targets, np.float32(0)) * roots
    solution, diagonal, errors = start.copy(), penalties.copy(), np.empty_like(targets)
    weighted = (roots != 1).any()
    for members in blocks(lengths):
        count = lengths[members, None]
        positions = np.arange(count.max())
        entries = np.where(positions < count, weights.indptr[members, None] + positions, padding)
        design = features.take(columns.take(entries), axis=0)  # (rows, entries, parameters)
        if weighted:
            design *= roots.take(entries)[..., None]
        residual = targets.take(entries) - (design @ start[members, :, None])[..., 0]
        change, diagonal[members] = ridge(design, residual, penalties[members])
        solution[members] += change
        errors[entries] = residual - (design @ change[..., None])[..., 0]
    return solution, diagonal, errors[:padding]


def blocks(lengths: Ints) -> Iterator[Ints]:
    """The numbers of the non-empty rows, in groups of similar length."""
    filled = np.flatnonzero(lengths)
    classes = np.ceil(np.log(lengths[filled]) / np.log(_GROWTH))
    for size in np.unique(classes):
        members = filled[classes == size]
        at_once = max(1, int(_ENTRIES / (_GROWTH**size + 4)))
        for start in range(0, len(members), at_once):
            yield members[start : start + at_once]


def ridge(design: Floats, targets: Floats, penalties: Floats) -> tuple[Floats, Floats]:
    """For each row, the x that minimises |targets - design x|^2 + sum(penalties * x^2).

    `design` is (rows, entries, parameters) and `targets` (rows, entries). `penalties` and both
    results are (rows, parameters): x, and the diagonal of the normal equations. The system solved
    is the smaller of the primal and the dual: most rows of sparse data have very few entries.
    """
    _, entries, parameters = design.shape
    transposed = design.transpose(0, 2, 1)
    if entries < parameters:
        scaled = transposed / penalties[..., None]
        dual = _solve(design @ scaled, 1, targets[..., None])
        return (scaled @ dual)[..., 0], penalties + np.einsum("rek,rek->rk", design, design)
    gram = transposed @ design
    x = _solve(gram, penalties, (targets[:, None] @ design)[:, 0, :, None])
    return x[..., 0], gram.diagonal(axis1=1, axis2=2)


def _solve(gram: Floats, diagonal: Floats | int, right: Floats) -> Floats:
    """Adds `diagonal` to `gram` in place."""
    np.einsum("rkk->rk", gram)[:] += diagonal
    return right / gram if gram.shape[-1] == 1 else np.linalg.solve(gram, right)
