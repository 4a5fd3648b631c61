"""Columns of arrays whose rows are found by key.

A subclass declares each column as a public array of one row, holding the default. That row always
stays last, so slot `NOBODY` reads as the defaults; never write to it. A key keeps its slot until it
is removed, but a column is replaced when the table grows: do not hold one across `add`.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from node.arrays import Bools, Ints, Keys, distinct, offsets
from node.ids import NOBODY


class Table:
    def __init__(self) -> None:
        self.keys: Keys = np.full(1, NOBODY, np.int64)
        self._sorted: Keys = np.full(1, np.iinfo(np.int64).max)
        self._slots: Ints = np.full(1, NOBODY, np.int32)
        self._free: Ints = np.empty(0, np.int32)
        self._guide: Ints | None = None
        self._pins: dict[object, Keys] = {}
        self._sought = 0
        """Keys that have been looked for since one was last added or removed."""

    def __len__(self) -> int:
        return len(self._sorted) - 1

    @property
    def used(self) -> Bools:
        return self.keys != NOBODY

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
        self._sought += keys.size
        guided = keys.size > 400 and self._sought > len(self._sorted) // 8  # repays making a guide
        at = self._guided_search(keys) if guided else self._sorted.searchsorted(keys)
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
        at = self._sorted.searchsorted(self.keys[slots])
        self._index(np.delete(self._sorted, at), np.delete(self._slots, at))
        self._free = np.concatenate([self._free, slots.astype(np.int32)])
        for column in self._columns().values():
            column[slots] = column[-1:]  # a slice, or a default that is a tuple would be unpacked

    def _index(self, ordered: Keys, slots: Ints) -> None:
        self._sorted, self._slots, self._guide, self._sought = ordered, slots, None, 0

    def _guided_search(self, keys: Keys) -> Ints:
        """As `searchsorted`, but quicker: keys are hashes, so their top bits say where to look."""
        shift = 62 - len(self._sorted).bit_length()
        if self._guide is None:
            self._guide = offsets(np.bincount(self._sorted >> shift)).astype(np.int32)
        wanted = keys.ravel()
        at = self._guide.take(wanted >> shift, mode="clip").astype(np.intp)
        short = np.flatnonzero(self._sorted.take(at) < wanted)
        at[short] += 1
        short = short[self._sorted.take(at[short]) < wanted[short]]
        at[short] = self._sorted.searchsorted(wanted[short])
        return at.reshape(keys.shape)

    def _columns(self) -> dict[str, np.ndarray]:
        return {
            name: value
            for name, value in vars(self).items()
            if isinstance(value, np.ndarray) and not name.startswith("_")
        }

    def _grow(self, extra: int) -> None:
        first = len(self.keys) - 1
        self._free = np.concatenate([self._free, np.arange(first, first + extra, dtype=np.int32)])
        for name, column in self._columns().items():
            grown = np.empty((len(column) + extra, *column.shape[1:]), column.dtype)
            grown[: len(column)], grown[len(column) :] = column, column[-1:]
            setattr(self, name, grown)
