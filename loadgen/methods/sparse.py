"""Sparse operations in blocks, so that memory follows the ratings and never users squared."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from node.arrays import Bools, Floats, Ints
from node.arrays.ragged import chunks, offsets, ranks, row_numbers, spans

BLOCK_CELLS = 2_000_000
"""The size of a block's dense arrays: 16 MB each, which a processor's cache can still hold."""


@dataclass(frozen=True)
class Block:
    """The queries of a few keys, each query paired with every entry of one row of a table.

    In a user-based method the keys are the asking users and the entries are the ratings of the
    item asked for. In an item-based one the keys are items and the entries the asker's ratings.
    """

    keys: Ints
    """Distinct and sorted."""

    queries: Ints
    """Positions among all the queries."""

    query: Ints
    """(pairings,): a position in `queries`; ascending."""

    key: Ints
    """(pairings,): a position in `keys`."""

    entry: Ints
    """(pairings,): a position in the table's data."""

    column: Ints
    """(pairings,): the entry's column."""

    def pick(self, dense: NDArray[Any]) -> NDArray[Any]:
        """Each pairing's cell of a (keys, columns) array."""
        return dense[self.key, self.column]

    def total(self, values: Floats | Bools) -> Floats:
        """The sum over each query's pairings: (pairings,) to (queries,)."""
        return np.bincount(self.query, values, len(self.queries)).astype(np.float64, copy=False)


def blocks(keys: Ints, rows: Ints, table: csr_array) -> Iterator[Block]:
    """Pair query k with row `rows[k]` of the table. A query whose row is empty is left out."""
    sizes = np.diff(table.indptr)[rows]
    order = np.flatnonzero(sizes)
    order = order[np.argsort(keys[order], kind="stable")]
    distinct, key_of, counts = np.unique(keys[order], return_inverse=True, return_counts=True)
    pairings = np.bincount(key_of, sizes[order]).astype(np.int64)
    bounds = offsets(counts)
    for part in chunks(pairings + table.shape[1], BLOCK_CELLS):
        taken = slice(bounds[part.start], bounds[part.stop])
        queries = order[taken]
        query, entry = expand(table, rows[queries])
        key = (key_of[taken] - part.start)[query]
        yield Block(distinct[part], queries, query, key, entry, table.indices[entry])


def weighted_means(
    keys: Ints, rows: Ints, table: csr_array, weigh: Callable[[Block], Floats]
) -> Floats:
    """Σ w·x / Σ |w| over the entries x of each query's row; NaN where every weight is 0."""
    result = np.full(len(keys), np.nan)
    for block in blocks(keys, rows, table):
        weights = weigh(block)
        weighted = block.total(weights * table.data[block.entry])
        result[block.queries] = ratio(weighted, block.total(np.abs(weights)))
    return result


def expand(table: csr_array, rows: Ints) -> tuple[Ints, Ints]:
    """For each entry of the given rows: its position in `rows`, and its position in the data."""
    starts = table.indptr[rows]
    sizes = table.indptr[rows + 1] - starts
    return row_numbers(sizes), spans(starts, sizes)


def row_blocks(rows: int, width: int) -> list[slice]:
    """Slices of `range(rows)` that are short enough to be made dense."""
    return chunks(np.full(rows, width), BLOCK_CELLS)


def entry_rows(matrix: csr_array) -> Ints:
    return row_numbers(np.diff(matrix.indptr))


def with_values(matrix: csr_array, values: Floats | Bools | float) -> csr_array:
    """The same entries with other values. Zeros stay entries."""
    data = np.broadcast_to(values, matrix.nnz).astype(np.float64)
    return csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def first_in_rows(matrix: csr_array, n: int, *keys: Floats | Ints) -> csr_array:
    """The n entries of each row that sort first by the first key, then by the next, and so on."""
    rows = entry_rows(matrix)
    order = np.lexsort((*reversed(keys), rows))
    kept = order[ranks(rows) < n]
    return csr_array((matrix.data[kept], (rows[kept], matrix.indices[kept])), shape=matrix.shape)


def best_unrated(rated: csr_array, n: int, score: Callable[[csr_array], Floats]) -> Ints:
    """(rows, n): the unrated items of highest positive score, padded with -1.

    `score` maps some rows of `rated` to a dense (rows, items). Of equals, the lower code wins.
    """
    result = np.full((rated.shape[0], n), -1)
    for part in row_blocks(*rated.shape):
        profiles = rated[part]
        scores = np.ascontiguousarray(score(profiles))
        scores[entry_rows(profiles), profiles.indices] = 0
        for chosen, row in zip(result[part], scores, strict=True):
            found = np.flatnonzero(row > 0)
            if len(found) > n:
                found = found[row[found] >= np.partition(row[found], -n)[-n]]
            best = found[np.argsort(-row[found], kind="stable")[:n]]
            chosen[: len(best)] = best
    return result


def ratio(above: Floats | Ints | float, below: Floats | Ints, otherwise: float = np.nan) -> Floats:
    """above / below, and `otherwise` where below is 0."""
    result = np.full(np.broadcast(above, below).shape, otherwise, np.float64)
    return np.divide(above, below, out=result, where=below != 0)
