"""What a cache of things from items' homes must know: which are outdated, and which to evict."""

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import NOBODY, PARTITIONS, partitions_of
from node.arrays.table import Columns, Table, least_recently_used
from node.model.shared_prior import SharedPrior

CACHED_ITEMS = 250_000
"""The most items that are kept only because questions needed them."""
SPARE_ITEMS = 5_000
"""In a small catalogue, the limit is twice the cluster's rated items and this many more."""


class ItemCache(Columns):
    """A subclass adds the columns that it fetches."""

    def __init__(self, table: Table, prior: SharedPrior) -> None:
        super().__init__(table)
        self.revision = np.zeros(1, np.int64)  # of its partition, when it was last fetched
        self.used_at = np.zeros(1, np.int64)
        self._revisions = np.ones(PARTITIONS, np.int64)
        self._uses = 0
        self._table = table
        self._prior = prior

    def __len__(self) -> int:
        return len(self._table)

    @property
    def revisions(self) -> Ints:
        """By partition. One rises when the home reports a change after something was fetched."""
        return self._revisions

    def outdate(self, partitions: Ints | Bools) -> None:
        self._revisions[partitions] += 1

    def _outdated(self, slots: Ints, keys: Keys) -> Bools:
        return self.revision[slots] != self._revisions[partitions_of(keys)]

    def _note_use(self, slots: Ints) -> None:
        self.used_at[slots[slots != NOBODY]] = self._uses = self._uses + 1

    def _evict(self, removable: Bools) -> None:
        limit = min(2 * int(self._prior.value.items.size) + SPARE_ITEMS, CACHED_ITEMS)
        if len(self._table) > limit:
            spare = self._table.unpinned(removable)
            self._table.remove(least_recently_used(spare, self.used_at[spare], 1, limit))
