"""The few operations on ragged rows that every algorithm needs."""

from itertools import pairwise

import numpy as np

from node.arrays import Bools, Floats, Ints


def offsets(lengths: Ints | Bools) -> Ints:
    """Where each row starts when rows are laid end to end, then the total: (rows + 1,)."""
    result = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=result[1:])
    return result


def row_numbers(lengths: Ints) -> Ints:
    """The row of each entry: lengths [2, 1] give [0, 0, 1]."""
    return np.repeat(np.arange(len(lengths)), lengths)


def spans(starts: Ints, lengths: Ints) -> Ints:
    """`range(start, start + length)` for each row, end to end."""
    positions = (starts + lengths - lengths.cumsum()).repeat(lengths)
    positions += np.arange(len(positions))
    return positions


def chunks(costs: Ints, budget: int) -> list[slice]:
    """Consecutive slices whose costs add up to about `budget`. A costlier row gets its own."""
    if not len(costs):
        return []
    before = (np.cumsum(costs) - costs) // budget
    cuts = (np.diff(before) != 0) | (costs[1:] > budget)
    edges = [0, *(np.flatnonzero(cuts) + 1).tolist(), len(costs)]
    return [slice(start, end) for start, end in pairwise(edges)]


def firsts(values: Ints) -> Bools:
    """Which entries differ from the one before: [7, 7, 9] gives [True, False, True]."""
    marks = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=marks[1:])
    return marks


def distinct(values: Ints) -> Ints:
    """The sorted distinct values. Sorting is several times quicker than `np.unique`'s hashing."""
    ordered = np.sort(values, axis=None)
    return ordered[firsts(ordered)]


def renumber(values: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct values, all in [0, size), and each value's index among them."""
    if values.size * 16 < size:
        found = distinct(values)
        return found, found.searchsorted(values).astype(np.int32)
    lookup = np.zeros(size, np.int32)
    lookup[values] = 1
    found = np.flatnonzero(lookup)
    lookup[found] = np.arange(len(found))
    return found, lookup.take(values)


def representatives(values: Ints, size: int) -> Ints:
    """For each value, all in [0, size), a position that holds it: the same one for equal values."""
    lookup = np.empty(size, np.int32)
    lookup[values] = np.arange(len(values), dtype=np.int32)
    return lookup.take(values)


def ranks(groups: Ints) -> Ints:
    """How many earlier entries of sorted input are equal: [7, 7, 9] gives [0, 1, 0]."""
    positions = np.arange(len(groups))
    return positions - np.maximum.accumulate(positions * firsts(groups))


def sums(lengths: Ints, values: Floats | Bools) -> Floats:
    """The total of each row, in double precision."""
    totals, filled = np.zeros(len(lengths)), lengths > 0
    totals[filled] = np.add.reduceat(values, offsets(lengths)[:-1][filled], dtype=float)
    return totals


def largest(bounds: Ints, values: Floats | Ints, count: int) -> Ints:
    """Positions of the `count` largest values of each row, row by row, in no order within a row."""
    picks = [
        np.arange(start, end)
        if end - start <= count
        else start + values[start:end].argpartition(-count)[-count:]
        for start, end in pairwise(bounds.tolist())
    ]
    return np.concatenate([np.empty(0, np.int64), *picks])


def positions_in(known: Ints, wanted: Ints) -> Ints:
    """Where each of `wanted` is in `known`, which holds them all, in any order."""
    order = known.argsort()
    return order[known[order].searchsorted(wanted)]
