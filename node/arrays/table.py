"""Columns of arrays whose rows are found by key.

A subclass declares each column as a public array of one row, holding the default. That row always
stays last, so slot `NOBODY` reads as the defaults; never write to it. A key keeps its slot until it
is removed, but a column is replaced when the table grows: do not hold one across `add`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import NOBODY, partitions_of
from node.arrays.ragged import distinct, offsets


class Columns:
    """Further columns of a table's rows, which belong to another module than the table does."""

    def __init__(self, table: "Table") -> None:
        """A subclass declares its columns after this call, while the table is still empty."""
        table.extensions.append(self)

    def on_remove(self, slots: Ints) -> None:
        """Called before these rows are removed."""


class Table:
    def __init__(self) -> None:
        self.keys: Keys = np.full(1, NOBODY, np.int64)
        self._sorted: Keys = np.full(1, np.iinfo(np.int64).max)
        self._slots: Ints = np.full(1, NOBODY, np.int32)
        self._free: Ints = np.empty(0, np.int32)
        self._radix_index: Ints | None = None
        self.extensions: list[Columns] = []
        self._pins: dict[object, Keys] = {}
        self._lookups = 0
        """The number of keys looked up since a key was last added or removed."""

    def __len__(self) -> int:
        return len(self._sorted) - 1

    @property
    def used(self) -> Bools:
        return self.keys != NOBODY

    def slots_in(self, partitions: Bools) -> Ints:
        return np.flatnonzero(self.used & partitions[partitions_of(self.keys)])

    @contextmanager
    def pinning(self, keys: Keys) -> Iterator[None]:
        """Keep these keys out of `unpinned` while the block lasts."""
        pin = object()
        self._pins[pin] = keys
        try:
            yield
        finally:
            del self._pins[pin]

    def unpinned(self, chosen: Bools) -> Ints:
        """The chosen slots that are in use and may be removed."""
        chosen = chosen & self.used
        for keys in list(self._pins.values()):
            chosen[self.find(keys)] = False
        return np.flatnonzero(chosen)

    def find(self, keys: Keys) -> Ints:
        """Each key's slot, or `NOBODY`; any shape."""
        self._lookups += keys.size
        # The radix index is built only once there have been enough lookups to repay its cost.
        use_radix = keys.size > 400 and self._lookups > len(self._sorted) // 8
        at = self._radix_search(keys) if use_radix else self._sorted.searchsorted(keys)
        return np.where(self._sorted.take(at) == keys, self._slots.take(at), NOBODY)

    def present(self, keys: Keys) -> Ints:
        """The slots of those keys that are here."""
        slots = self.find(keys)
        return slots[slots != NOBODY]

    def add(self, keys: Keys) -> Ints:
        """Each key's slot, after giving new keys a row of defaults."""
        slots = self.find(keys)
        missing = slots == NOBODY
        if missing.any():
            new = distinct(keys[missing])
            if len(new) > len(self._free):
                self._grow(max(len(new) - len(self._free), len(self.keys) // 4))
            given, self._free = self._free[: len(new)], self._free[len(new) :]
            self.keys[given] = new
            at = self._sorted.searchsorted(new)
            self._index(np.insert(self._sorted, at, new), np.insert(self._slots, at, given))
            slots[missing] = given[new.searchsorted(keys[missing])]
        return slots

    def remove(self, slots: Ints) -> None:
        """`slots` are distinct and in use."""
        if not len(slots):
            return
        for extension in self.extensions:
            extension.on_remove(slots)
        at = self._sorted.searchsorted(self.keys[slots])
        self._index(np.delete(self._sorted, at), np.delete(self._slots, at))
        self._free = np.concatenate([self._free, slots.astype(np.int32)])
        for _, _, column in self._columns():
            # A slice is used, since a default that is a tuple would otherwise be unpacked.
            column[slots] = column[-1:]

    def _index(self, ordered: Keys, slots: Ints) -> None:
        self._sorted, self._slots, self._radix_index, self._lookups = ordered, slots, None, 0

    def _radix_search(self, keys: Keys) -> Ints:
        """Like `searchsorted`, but quicker: keys are hashes, so their top bits give a start."""
        shift = 62 - len(self._sorted).bit_length()
        if self._radix_index is None:
            self._radix_index = offsets(np.bincount(self._sorted >> shift)).astype(np.int32)
        wanted = keys.ravel()
        at = self._radix_index.take(wanted >> shift, mode="clip").astype(np.intp)
        short = np.flatnonzero(self._sorted.take(at) < wanted)
        at[short] += 1
        short = short[self._sorted.take(at[short]) < wanted[short]]
        at[short] = self._sorted.searchsorted(wanted[short])
        return at.reshape(keys.shape)

    def _columns(self) -> list[tuple[object, str, np.ndarray]]:
        return [
            (owner, name, value)
            for owner in (self, *self.extensions)
            for name, value in vars(owner).items()
            if isinstance(value, np.ndarray) and not name.startswith("_")
        ]

    def _grow(self, extra: int) -> None:
        first = len(self.keys) - 1
        self._free = np.concatenate([self._free, np.arange(first, first + extra, dtype=np.int32)])
        for owner, name, column in self._columns():
            grown = np.empty((len(column) + extra, *column.shape[1:]), column.dtype)
            grown[: len(column)], grown[len(column) :] = column, column[-1:]
            setattr(owner, name, grown)


def least_recently_used(slots: Ints, used_at: Ints, sizes: Ints | int, limit: int) -> Ints:
    """Those of a cache's `slots` that are to be evicted. `used_at` and `sizes` go with them.

    There are none while all fit in `limit`. Otherwise a quarter of it is freed, so that evictions
    are rare.
    """
    sizes = np.broadcast_to(sizes, len(slots))
    if sizes.sum() <= limit:
        return slots[:0]
    newest_first = (-used_at).argsort(kind="stable")
    return slots[newest_first[sizes[newest_first].cumsum() > limit * 3 // 4]]


def objects(values: Sequence[object]) -> np.ndarray:
    """A flat array of these objects, whatever they are."""
    return np.fromiter(values, object, len(values))
