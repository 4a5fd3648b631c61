"""Array types, and the few operations on ragged rows that every algorithm needs."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.signedinteger[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Keys: TypeAlias = NDArray[np.int64]
"""Hashed ids, the same on every node; see `node.ids`."""


def offsets(lengths: Ints) -> Ints:
    """Where each row starts when rows are laid end to end, then the total: (rows + 1,)."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def row_numbers(lengths: Ints) -> Ints:
    """The row of each entry: lengths [2, 1] give [0, 0, 1]."""
    return np.repeat(np.arange(len(lengths)), lengths)


def spans(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each row, end to end."""
    bounds = offsets(lengths)
    return np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])


def chunks(costs: Ints, budget: int) -> list[slice]:
    """Consecutive slices whose costs add up to about `budget`; a dearer row is never split."""
    if not len(costs):
        return []
    before = (np.cumsum(costs) - costs) // budget
    edges = [0, *(np.flatnonzero(np.diff(before)) + 1).tolist(), len(costs)]
    return [slice(edges[at], edges[at + 1]) for at in range(len(edges) - 1)]
