"""A hash table over the cells of a sparse matrix, each written as `row << 32 | column`.

For a large batch it is several times quicker than binary search, which misses the processor's cache
at every step. A column's cells start out side by side, so queries sorted by column stay in cache.
"""

import numpy as np

from node.arrays import Ints
from node.ids import NOBODY

_GOLDEN = np.int64(0x1E3779B97F4A7C15)


class CellIndex:
    """Follows an array of distinct cells that is filled from the front."""

    def __init__(self, cells: Ints) -> None:
        self._cells = cells
        self._count = 0
        self._positions = np.full(2 << len(cells).bit_length(), NOBODY, np.int32)
        self._mask = len(self._positions) - 1

    def extend(self, count: int) -> None:
        """Take in the first `count` cells."""
        waiting = np.arange(self._count, count)
        cells, self._count = self._cells[self._count : count], count
        places = self._first(cells >> 32, cells & 0xFFFFFFFF)
        while len(waiting):
            free = self._positions.take(places) == NOBODY
            self._positions[places[free]] = waiting[free]
            lost = np.flatnonzero(self._positions.take(places) != waiting)
            waiting, cells = waiting[lost], cells[lost]
            places = self._next(places[lost], cells)

    def find(self, rows: Ints, columns: Ints) -> tuple[Ints, Ints]:
        """Which pairs are cells, as flat indices of the broadcast in any order, and where."""
        places = self._first(rows, columns).ravel()
        at = self._positions.take(places)
        live = np.flatnonzero(at != NOBODY)
        wanted = (rows << 32 | columns).take(live)
        places, at = places.take(live), at.take(live)
        found, positions = [live[:0]], [at[:0]]
        while len(live):
            same = self._cells.take(at) == wanted
            hit = np.flatnonzero(same)
            found.append(live.take(hit))
            positions.append(at.take(hit))
            places = self._next(places, wanted)
            places[hit] = 0  # they are done, and this place is in the processor's cache
            at = self._positions.take(places)
            on = np.flatnonzero((at != NOBODY) & ~same)
            live, wanted, places, at = live.take(on), wanted.take(on), places.take(on), at.take(on)
        return np.concatenate(found), np.concatenate(positions)

    def _first(self, rows: Ints, columns: Ints) -> Ints:
        places = rows + (columns * _GOLDEN >> 32)
        places &= self._mask
        return places

    def _next(self, places: Ints, cells: Ints) -> Ints:
        """Steps are odd, so they reach every place."""
        return (places + (cells * _GOLDEN >> 32 | 1)) & self._mask
