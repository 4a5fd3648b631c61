"""Users' ratings as sparse rows that can be replaced at the cost of the row alone.

Rows live in an append-only pool, which is a valid CSR matrix: replacing a profile appends a row and
repoints the user. The pool is compacted when it is full. Pool row 0 is empty, for unknown users.
"""

from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Bools, Floats, Ints, Keys, offsets, renumber, row_numbers, spans
from node.table import Table
from node.wire.fields import Counts, KeyList, Values, indexes, same_length


@dataclass(frozen=True)
class Batch:
    """Sparse rows in a form that any node understands. `columns` index `items`."""

    users: KeyList
    lengths: Counts
    items: KeyList
    columns: Counts
    values: Values

    def __post_init__(self) -> None:
        same_length(self.users, self.lengths)
        same_length(self.columns, self.values, range(self.lengths.sum()))
        indexes(self.columns, len(self.items))

    def matrix(self) -> csr_array:
        return sparse(self.values, self.columns, offsets(self.lengths), len(self.items))

    def only(self, entries: Bools) -> "Batch":
        """The same users, with just these entries."""
        lengths = np.diff(offsets(entries)[offsets(self.lengths)]).astype(np.int32)
        used, columns = renumber(self.columns[entries], len(self.items))
        return Batch(self.users, lengths, self.items[used], columns, self.values[entries])


def sparse(values: np.ndarray, columns: Ints, bounds: Ints, width: int) -> csr_array:
    """A CSR matrix over these arrays, with the 32-bit indices that scipy is quickest on."""
    parts = values, columns.astype(np.int32, copy=False), bounds.astype(np.int32, copy=False)
    return csr_array(parts, shape=(len(bounds) - 1, width))


class Users(Table):
    def __init__(self) -> None:
        super().__init__()
        self.row = np.zeros(1, np.int64)
        self.length = np.zeros(1, np.int32)


U = TypeVar("U", bound=Users)
T = TypeVar("T", bound=Table)


class Profiles(Generic[U, T]):
    """Each entry has a rating and a residual: what the `blend` model leaves unexplained."""

    def __init__(self, users: U, items: T) -> None:
        self.users = users
        self.items = items
        self._bounds = np.zeros(2, np.int32)
        self._rows = 1
        self._cells = np.empty(0, np.int64)  # pool row << 32 | item slot, ascending
        self.columns: Ints = np.empty(0, np.int32)
        self.ratings: Floats = np.empty(0, np.float32)
        self.residuals: Floats = np.empty(0, np.float32)

    def put(self, batch: Batch, residuals: Floats | None = None) -> Ints:
        """Replace the profiles of distinct users, and return their slots."""
        slots = self.users.add(batch.users)
        columns = self.items.add(batch.items)[batch.columns]
        self.users.row[slots] = self.users.length[slots] = 0
        self._reserve(len(slots), len(columns))
        start = int(self._bounds[self._rows])
        end = start + len(columns)
        order = sparse(
            np.arange(len(columns)), columns, offsets(batch.lengths), len(self.items.keys)
        )
        order.sort_indices()
        self.columns[start:end] = order.indices
        self.ratings[start:end] = batch.values[order.data]
        self.residuals[start:end] = 0 if residuals is None else residuals[order.data]
        self._append_rows(slots, batch.lengths, start)
        return slots

    def positions(self, slots: Ints) -> Ints:
        """Where these users' entries are in `columns`, `ratings` and `residuals`, end to end."""
        return spans(self._bounds[self.users.row[slots]], self.users.length[slots])

    def matrix(self, slots: Ints, values: Floats | None = None) -> csr_array:
        """(slots, item slots), holding ratings or else `values`, a column of the pool."""
        values = self.ratings if values is None else values
        end = self._bounds[self._rows]
        bounds = self._bounds[: self._rows + 1]
        pool = sparse(values[:end], self.columns[:end], bounds, len(self.items.keys))
        return pool[self.users.row[slots]]

    def batch(self, slots: Ints) -> Batch:
        at = self.positions(slots)
        used, columns = renumber(self.columns[at], len(self.items.keys))
        users, lengths = self.users.keys[slots], self.users.length[slots]
        return Batch(users, lengths, self.items.keys[used], columns, self.ratings[at])

    def locate(self, slots: Ints, columns: Ints) -> tuple[Ints, Ints]:
        """Which (user, item) pairs are rated, as flat indices of the broadcast, and where."""
        cells = self._cells[: self._bounds[self._rows]]
        wanted = ((self.users.row[slots] << 32) | columns).ravel()  # negative if item is NOBODY
        if not len(cells):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        at = cells.searchsorted(wanted)
        found = np.flatnonzero(cells.take(at, mode="clip") == wanted)
        return found, at[found]

    def unrated_items(self) -> Bools:
        """By item slot: in the table, but in nobody's profile."""
        unrated = self.items.used
        unrated[self.columns[self.positions(np.flatnonzero(self.users.length))]] = False
        return unrated

    def _append_rows(self, slots: Ints, lengths: Ints, start: int) -> None:
        first, self._rows = self._rows, self._rows + len(slots)
        self._bounds[first + 1 : self._rows + 1] = start + np.cumsum(lengths)
        end = self._bounds[self._rows]
        self._cells[start:end] = ((first + row_numbers(lengths)) << 32) | self.columns[start:end]
        self.users.row[slots] = np.arange(first, self._rows)
        self.users.length[slots] = lengths

    def _reserve(self, rows: int, entries: int) -> None:
        fits = self._bounds[self._rows] + entries <= len(self.columns)
        if fits and self._rows + rows < len(self._bounds):
            return
        slots = np.flatnonzero(self.users.row)
        live = self.positions(slots)
        # At most half is spare: scipy copies an array that is a small view of a large one.
        room = (len(live) + entries) * 3 // 2
        for name in ("columns", "ratings", "residuals"):
            old = getattr(self, name)
            new = np.empty(room, old.dtype)
            new[: len(live)] = old[live]
            setattr(self, name, new)
        self._cells = np.empty(room, np.int64)
        self._bounds = np.zeros((len(slots) + rows) * 2 + 2, np.int32)
        self._rows = 1
        self._append_rows(slots, self.users.length[slots], 0)


def keyed(users: Keys, items: Keys, values: Floats, everyone: Keys) -> Batch:
    """A batch of distinct (user, item) entries. `everyone` is sorted, and may add empty rows."""
    rows = everyone.searchsorted(users)
    order = np.argsort(rows, kind="stable")
    used, columns = np.unique(items[order], return_inverse=True)
    lengths = np.bincount(rows, minlength=len(everyone)).astype(np.int32)
    return Batch(everyone, lengths, used, columns.astype(np.int32), values[order].astype("f4"))
