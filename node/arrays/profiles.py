"""Users' ratings as sparse rows that can be replaced at the cost of the row alone.

Rows live in an append-only pool, which is a valid CSR matrix: replacing a profile appends a row and
repoints the user. The pool is compacted when it is full. Pool row 0 is empty, for unknown users.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.cells import CellIndex
from node.arrays.ragged import distinct, offsets, renumber, row_numbers, spans, sums
from node.arrays.table import Table
from node.wire.fields import Counts, KeyList, Values, indexes, same_length

_PATCH_COST = 10
"""Patching an entry into a transpose takes about as long as transposing this many."""


@dataclass(frozen=True)
class Batch:
    """Sparse rows that name users and items by key, not by local slot. `columns` index `items`."""

    users: KeyList
    lengths: Counts
    items: KeyList
    columns: Counts
    values: Values

    def __post_init__(self) -> None:
        same_length(self.users, self.lengths)
        same_length(self.columns, self.values, range(self.lengths.sum()))
        indexes(self.columns, len(self.items))

    @classmethod
    def empty(cls, users: Keys) -> "Batch":
        lengths, columns = np.zeros(len(users), np.int32), np.zeros(0, np.int32)
        return cls(users, lengths, users[:0], columns, np.zeros(0, np.float32))

    @classmethod
    def joined(cls, batches: Sequence["Batch"]) -> "Batch":
        """The rows of one or more batches, end to end."""
        if len(batches) == 1:
            return batches[0]
        listed = np.concatenate([batch.items for batch in batches])
        items, inverse = np.unique(listed, return_inverse=True)
        parts = np.split(inverse.astype(np.int32), np.cumsum([len(b.items) for b in batches[:-1]]))
        columns = [part[batch.columns] for part, batch in zip(parts, batches, strict=True)]
        return cls(
            np.concatenate([batch.users for batch in batches]),
            np.concatenate([batch.lengths for batch in batches]),
            items,
            np.concatenate(columns),
            np.concatenate([batch.values for batch in batches]),
        )

    def merged(self, other: "Batch") -> "Batch":
        """One row for each user, with the entries of both batches, which share no pair."""
        both = Batch.joined([self, other])
        users, rows = np.unique(both.users, return_inverse=True)
        order = rows.repeat(both.lengths).argsort(kind="stable")
        lengths = np.bincount(rows, both.lengths, len(users)).astype(np.int32)
        return Batch(users, lengths, both.items, both.columns[order], both.values[order])

    def matrix(self) -> csr_array:
        return sparse(self.values, self.columns, offsets(self.lengths), len(self.items))

    def rows(self, chosen: Bools) -> "Batch":
        """A batch of only the chosen users."""
        if chosen.all():
            return self
        part = self.only(chosen.repeat(self.lengths))
        return replace(part, users=self.users[chosen], lengths=self.lengths[chosen])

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
        self.mean = np.zeros(1, np.float32)
        self.norm = np.zeros(1, np.float32)  # of the ratings, shifted to be positive


class Items(Table):
    def __init__(self) -> None:
        super().__init__()
        self.count = np.zeros(1, np.int32)  # ratings in these profiles


U = TypeVar("U", bound=Users)
T = TypeVar("T", bound=Items)


class Profiles(Generic[U, T]):
    """Each entry has a rating and a residual: what the `blend` model leaves unexplained."""

    def __init__(self, users: U, items: T, shift: float) -> None:
        self.users = users
        self.items = items
        self.shift = shift
        self.columns: Ints = np.empty(0, np.int32)
        self.ratings: Floats = np.empty(0, np.float32)
        self.residuals: Floats = np.empty(0, np.float32)
        self._bounds = np.zeros(2, np.int32)
        self._rows = 1
        self._cells = np.empty(0, np.int64)  # pool row << 32 | item slot, ascending
        self._index: CellIndex | None = None
        self._transposed: csr_array | None = None
        self._replaced: Ints = np.empty(0, np.int32)  # user slots, since it was transposed

    def put(self, batch: Batch, residuals: Floats | None = None) -> Ints:
        """Replace the profiles of distinct users, and return their slots."""
        slots = self.users.add(batch.users)
        columns = self.items.add(batch.items)[batch.columns]
        self._empty(slots)
        self._reserve(len(slots), len(columns))
        start = int(self._bounds[self._rows])
        end = start + len(columns)
        width = len(self.items.keys)
        order = sparse(np.arange(len(columns)), columns, offsets(batch.lengths), width)
        order.sort_indices()
        self.columns[start:end] = order.indices
        self.ratings[start:end] = batch.values[order.data]
        self.residuals[start:end] = 0 if residuals is None else residuals[order.data]
        self._append_rows(slots, batch.lengths, start)
        np.add.at(self.items.count, order.indices, np.int32(1))
        self.users.mean[slots] = sums(batch.lengths, batch.values) / np.maximum(batch.lengths, 1)
        self.users.norm[slots] = np.sqrt(sums(batch.lengths, (batch.values + self.shift) ** 2))
        return slots

    def remove(self, slots: Ints) -> None:
        self._empty(slots)
        self.users.remove(slots)

    def differences(self, batch: Batch) -> tuple[Keys, Keys]:
        """The (user, item) pairs that `put` would add, change or remove."""
        slots, owners = self.users.find(batch.users), row_numbers(batch.lengths)
        found, at = self.locate(slots[owners], self.items.find(batch.items)[batch.columns])
        new = np.ones(len(owners), bool)
        new[found] = self.ratings[at] != batch.values[found]
        old = self.positions(slots)
        gone = ~np.isin(old, at)
        return (
            np.append(batch.users[owners[new]], batch.users.repeat(self.users.length[slots])[gone]),
            np.append(batch.items[batch.columns[new]], self.items.keys[self.columns[old[gone]]]),
        )

    def positions(self, slots: Ints) -> Ints:
        """Where these users' entries are in `columns`, `ratings` and `residuals`, end to end."""
        return spans(self._bounds[self.users.row[slots]], self.users.length[slots])

    def items_of(self, slot: int) -> Keys:
        row = self.users.row[slot]
        return self.items.keys.take(self.columns[self._bounds[row] : self._bounds[row + 1]])

    def matrix(self, slots: Ints | slice, values: Floats | None = None) -> csr_array:
        """A copy, (slots, item slots), holding ratings or else `values`, a column of the pool."""
        values = self.ratings if values is None else values
        end = self._bounds[self._rows]
        bounds = self._bounds[: self._rows + 1]
        pool = sparse(values[:end], self.columns[:end], bounds, len(self.items.keys))
        return pool[self.users.row[slots]]

    def by_item(self, slots: Ints) -> csr_array:
        """A copy of the ratings of distinct items: (slots, user slots).

        The transpose is kept, and rows that were replaced since are patched in, so that the cost
        follows the items asked for.
        """
        replaced, kept = self._replaced, self._transposed
        patch = self.users.length[replaced].sum() + len(replaced)
        if kept is None or (patch and (patch + 20 * len(slots)) * _PATCH_COST > kept.nnz):
            kept = self._transposed = self.matrix(slice(None)).T.tocsr()
            replaced = self._replaced = replaced[:0]
        old = kept[np.where(slots < kept.shape[0], slots, -1)]
        if not len(replaced):
            return sparse(old.data, old.indices, old.indptr, len(self.users.keys))
        new = self.matrix(replaced)[:, slots]
        current = ~np.isin(old.indices, replaced)
        rows = np.append(row_numbers(np.diff(old.indptr))[current], new.indices)
        order = rows.argsort(kind="stable")
        return sparse(
            np.append(old.data[current], new.data)[order],
            np.append(old.indices[current], replaced.repeat(np.diff(new.indptr)))[order],
            offsets(np.bincount(rows, minlength=len(slots))),
            len(self.users.keys),
        )

    def batch(self, slots: Ints, keep: Callable[[Keys, Keys], Bools] | None = None) -> Batch:
        """`keep` chooses entries by their user's key and their item's."""
        at, users, lengths = self.positions(slots), self.users.keys[slots], self.users.length[slots]
        if keep:
            kept = keep(users.repeat(lengths), self.items.keys[self.columns[at]])
            at, lengths = at[kept], np.diff(offsets(kept)[offsets(lengths)]).astype(np.int32)
        used, columns = renumber(self.columns[at], len(self.items.keys))
        return Batch(users, lengths, self.items.keys[used], columns, self.ratings[at])

    def locate(self, slots: Ints, columns: Ints) -> tuple[Ints, Ints]:
        """Look up (user slot, item slot) pairs; the arguments broadcast.

        Returns the flat indices of the pairs that are rated, and their positions in the pool.
        """
        cells = self._cells[: self._bounds[self._rows]]
        wanted = ((self.users.row.take(slots) << 32) | columns).ravel()  # -1 if item is NOBODY
        if not len(cells):
            return wanted[:0], wanted[:0]
        at = cells.searchsorted(wanted)
        found = (cells.take(at, mode="clip") == wanted).nonzero()[0]
        return found, at[found]

    def locate_many(self, slots: Ints, columns: Ints) -> tuple[Ints, Ints]:
        """Like `locate`, but unordered. The first large batch builds an index, which is kept."""
        if slots.size < 1_000:
            return self.locate(slots, columns)
        self._index = self._index or CellIndex(self._cells)
        self._index.extend(int(self._bounds[self._rows]))
        return self._index.find(self.users.row.take(slots), columns)

    def _empty(self, slots: Ints) -> None:
        if self._transposed is not None:
            self._replaced = distinct(np.append(self._replaced, slots))
        np.subtract.at(self.items.count, self.columns[self.positions(slots)], np.int32(1))
        self.users.row[slots] = self.users.length[slots] = 0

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
        # Less than half of the pool is left spare, because scipy copies an array that is a small
        # view of a large one.
        room = (len(live) + entries) * 3 // 2
        for name in ("columns", "ratings", "residuals"):
            old = getattr(self, name)
            new = np.empty(room, old.dtype)
            new[: len(live)] = old[live]
            setattr(self, name, new)
        self._cells = np.empty(room, np.int64)
        self._index = None
        self._bounds = np.zeros((len(slots) + rows) * 2 + 2, np.int32)
        self._rows = 1
        self._append_rows(slots, self.users.length[slots], 0)
