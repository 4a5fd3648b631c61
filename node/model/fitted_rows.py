"""The model rows that this node fits, of users or of items, and their totals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import partitions_of
from node.arrays.table import Columns, Table
from node.wire.fields import KeyList, ValueRows

CHUNK = 60_000
"""Ratings that are fitted between two chances for other work."""


@dataclass(frozen=True)
class SavedRows:
    keys: KeyList
    digests: KeyList
    models: ValueRows


class FittedRows(Columns):
    """A row that has never been fitted is all zeros, and adds nothing to the totals."""

    def __init__(self, table: Table, width: int, totals_of: Callable[[Floats], Floats]) -> None:
        super().__init__(table)
        self.model: Floats = np.zeros((1, width), np.float32)
        self.digest = np.zeros(1, np.int64)  # of the ratings that it was fitted to
        self.dirty = np.zeros(1, bool)  # its counterparts or the prior have moved
        self.drift = np.zeros(1, np.float32)  # how far it has moved since it was last sent
        self.version = np.zeros(1, np.int64)
        self.counted = np.zeros(1, bool)  # it is in the totals as it is now
        self.stored = 0
        """How many rows have ever been stored."""
        self._table = table
        self._totals_of = totals_of
        self._totals: Floats | None = None
        self._uncounted: list[Floats] = []
        """Former values of rows, which are still in the totals."""

    def update(
        self, slots: Ints, rows: Floats, digests: Keys, moved: Floats, tolerance: float
    ) -> tuple[Bools, Bools]:
        """Take refitted rows. Returns which were stored, and which have moved enough to be sent.

        A row is stored if its ratings have changed, or if it has moved by more than `tolerance`.
        """
        stored = (digests != self.digest[slots]) | (moved > tolerance)
        drift = np.where(self.digest[slots] == 0, np.inf, self.drift[slots] + moved * stored)
        far = stored & (drift > tolerance)
        self.dirty[slots], self.drift[slots] = False, np.where(far, 0, drift)
        self.store(slots[stored], rows[stored], digests[stored])
        return stored, far

    def store(self, slots: Ints, rows: Floats | int, digests: Keys | int) -> None:
        self._uncount(slots)
        self.stored += len(slots)
        self.model[slots], self.digest[slots], self.version[slots] = rows, digests, self.stored

    def on_remove(self, slots: Ints) -> None:
        self._uncount(slots)
        self.stored += len(slots)

    def totals(self, partitions: Bools) -> Floats:
        """Over the rows of these partitions. Only rows that have changed are added up again."""
        wanted = self._table.used & partitions[partitions_of(self._table.keys)]
        self._uncount(np.flatnonzero(self.counted & ~wanted))
        added = wanted & ~self.counted
        totals = self._totals_of(self.model[added])
        if self._totals is not None:
            totals += self._totals
        if self._uncounted:
            totals -= self._totals_of(np.concatenate(self._uncounted))
        self.counted[added], self._totals, self._uncounted = True, totals, []
        return totals

    def save(self, slots: Ints) -> SavedRows:
        slots = slots[self.digest[slots] != 0]
        return SavedRows(self._table.keys[slots], self.digest[slots], self.model[slots])

    def restore(self, saved: SavedRows) -> None:
        """Rows whose keys are not in the table are left out."""
        slots = self._table.find(saved.keys)
        self.store(slots[slots >= 0], saved.models[slots >= 0], saved.digests[slots >= 0])

    def _uncount(self, slots: Ints) -> None:
        slots = slots[self.counted[slots]]
        if len(slots):
            self.counted[slots] = False
            self._uncounted.append(self.model[slots])
            if sum(map(len, self._uncounted)) > np.count_nonzero(self.counted):
                self.counted[:], self._totals, self._uncounted = False, None, []
