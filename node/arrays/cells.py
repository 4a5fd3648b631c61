"""A hash table over the cells of a sparse matrix, each written as `row << 32 | column`.

For a large batch it is several times quicker than binary search, which misses the processor's cache
at every step. The cells of one column hash to adjacent buckets, so queries sorted by column stay in
cache. Collisions are resolved by double hashing.
"""

import numpy as np

from node.arrays import Ints
from node.arrays.keys import NOBODY

_GOLDEN = np.int64(0x1E3779B97F4A7C15)


class CellIndex:
    """An index over an array of distinct cells, which its owner fills from the front."""

    def __init__(self, cells: Ints) -> None:
        self._cells = cells
        self._count = 0
        self._positions = np.full(2 << len(cells).bit_length(), NOBODY, np.int32)
        self._mask = len(self._positions) - 1

    def extend(self, count: int) -> None:
        """Extend the index to cover the first `count` cells."""
        waiting = np.arange(self._count, count)
        cells, self._count = self._cells[self._count : count], count
        buckets = self._first_bucket(cells >> 32, cells & 0xFFFFFFFF)
        while len(waiting):
            free = self._positions.take(buckets) == NOBODY
            self._positions[buckets[free]] = waiting[free]
            collided = np.flatnonzero(self._positions.take(buckets) != waiting)
            waiting, cells = waiting[collided], cells[collided]
            buckets = self._next_bucket(buckets[collided], cells)

    def find(self, rows: Ints, columns: Ints) -> tuple[Ints, Ints]:
        """Look up (row, column) pairs; the arguments broadcast.

        Returns the flat indices of the pairs that were found, in any order, and their positions in
        the array of cells.
        """
        buckets = self._first_bucket(rows, columns).ravel()
        at = self._positions.take(buckets)
        live = np.flatnonzero(at != NOBODY)
        wanted = (rows << 32 | columns).take(live)
        buckets, at = buckets.take(live), at.take(live)
        found, positions = [live[:0]], [at[:0]]
        while len(live):
            same = self._cells.take(at) == wanted
            hit = np.flatnonzero(same)
            found.append(live.take(hit))
            positions.append(at.take(hit))
            buckets = self._next_bucket(buckets, wanted)
            buckets[hit] = 0  # finished lookups read bucket 0, which stays in cache
            at = self._positions.take(buckets)
            on = np.flatnonzero((at != NOBODY) & ~same)
            live, wanted, buckets, at = (
                live.take(on),
                wanted.take(on),
                buckets.take(on),
                at.take(on),
            )
        return np.concatenate(found), np.concatenate(positions)

    def _first_bucket(self, rows: Ints, columns: Ints) -> Ints:
        buckets = rows + (columns * _GOLDEN >> 32)
        buckets &= self._mask
        return buckets

    def _next_bucket(self, buckets: Ints, cells: Ints) -> Ints:
        """The next bucket to probe. The step is odd, so probing reaches every bucket."""
        return (buckets + (cells * _GOLDEN >> 32 | 1)) & self._mask
