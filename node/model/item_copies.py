"""Copies of items' model rows, from their homes.

A home sends the rows of the items that own users have rated whenever they change. Other rows are
fetched when a question needs them, and again after their partition is reported to have changed.
"""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import NOBODY, PARTITIONS, partitions_of
from node.arrays.ragged import distinct
from node.arrays.table import Columns, least_recently_used
from node.model import blend
from node.model.shared_prior import SharedPrior
from node.shard.ownership import Ownership
from node.shard.users import UserShard
from node.wire.codec import Request
from node.wire.fields import Counts, KeyList, ValueRows, same_length
from node.wire.steps import Steps

CACHED_ITEMS = 250_000
"""The most items that are kept although no own user has rated them."""
SPARE_ITEMS = 5_000
"""In a small catalogue, the limit is twice the cluster's rated items and this many more."""


@dataclass(frozen=True)
class ItemRows:
    items: KeyList
    models: ValueRows
    raters: Counts

    def __post_init__(self) -> None:
        same_length(self.items, self.models, self.raters)
        same_length(self.models.T, range(blend.ITEM_SHARED))


@dataclass(frozen=True)
class FoundItemRows:
    rows: ItemRows
    """Of the items that have been fitted."""
    rebuilding: bool


@dataclass(frozen=True)
class GetItemRows(Request[FoundItemRows]):
    reader: str
    items: KeyList

    @property
    def light(self) -> bool:
        return len(self.items) <= 2_000


def cached_items_limit(prior: blend.Prior) -> int:
    return min(2 * int(prior.items.size) + SPARE_ITEMS, CACHED_ITEMS)


class ItemCopies(Columns):
    """Its slots are those of `UserShard.items`, so that rating matrices index `model` directly."""

    def __init__(self, ownership: Ownership, shard: UserShard, prior: SharedPrior) -> None:
        super().__init__(shard.items)
        self.model: Floats = np.zeros((1, blend.ITEM_SHARED), np.float32)
        self.raters = np.zeros(1, np.int32)  # 0 unless the row came from the home
        self.started = np.zeros(1, bool)  # it holds a row, though perhaps only an initial one
        self.moved = np.zeros(1, bool)  # since its raters here were last fitted
        self.revision = np.zeros(1, np.int64)  # of its partition, when it was last fetched
        self.used_at = np.zeros(1, np.int64)
        self._revisions = np.ones(PARTITIONS, np.int64)
        self._uses = 0
        self._ownership = ownership
        self._items = shard.items
        self._prior = prior

    @property
    def revisions(self) -> Ints:
        """By partition. One rises when the home reports a change after something was fetched."""
        return self._revisions

    def outdate(self, partitions: Ints | Bools) -> None:
        self._revisions[partitions] += 1

    def take(self, rows: ItemRows, moved: bool) -> None:
        """A first copy always counts as having moved."""
        slots = self._items.find(rows.items)
        known = slots != NOBODY
        slots = slots[known]
        self.moved[slots] |= moved | (self.raters[slots] == 0)
        self.model[slots], self.raters[slots] = rows.models[known], rows.raters[known]
        self.started[slots] = True

    def take_moved(self) -> Ints:
        slots = np.flatnonzero(self.moved)
        self.moved[slots] = False
        return slots

    def start(self, slots: Ints) -> None:
        """Give those of these items that have no row an initial one."""
        if len(slots := distinct(slots[~self.started[slots]])):
            fresh = blend.initial_items(self._items.keys[slots], self._prior.value)
            self.model[slots], self.started[slots] = fresh[:, : blend.ITEM_SHARED], True

    def current(self, keys: Keys) -> Steps[tuple[Ints, Bools]]:
        """The items' slots, after fetching what is missing or outdated.

        Also says which items are provisional, because their home did not answer or is rebuilding.
        For those, any earlier copy serves.
        """
        items, slots = self._items, self._items.find(keys)
        outdated = self.revision[slots] != self._revisions[partitions_of(keys)]
        provisional = outdated & (items.raters[slots] == 0)
        if provisional.any():
            wanted = distinct(keys[provisional])
            with items.pinning(keys):
                sound = yield from self._fetch(wanted)
                self._evict()
            provisional[provisional] = ~sound[wanted.searchsorted(keys[provisional])]
            slots = items.find(keys)
        self.used_at[slots] = self._uses = self._uses + 1
        return slots, provisional

    def _fetch(self, keys: Keys) -> Steps[Bools]:
        items, me = self._items, self._ownership.me
        revisions = self._revisions[partitions_of(keys)]
        answers = yield from self._ownership.ask_owners(keys, lambda at: GetItemRows(me, keys[at]))
        slots, sound = items.add(keys), np.zeros(len(keys), bool)
        for at, reply in answers:
            # A row that was sent unasked meanwhile may be newer than the reply.
            rows = reply.rows
            new = items.raters[items.find(rows.items)] == 0
            self.take(ItemRows(rows.items[new], rows.models[new], rows.raters[new]), moved=False)
            gone = slots[at[~np.isin(keys[at], rows.items)]]
            gone = gone[items.raters[gone] == 0]
            self.raters[gone], self.started[gone], sound[at] = 0, False, not reply.rebuilding
        self.start(slots)
        self.revision[slots[sound]] = revisions[sound]
        return sound

    def _evict(self) -> None:
        items, limit = self._items, cached_items_limit(self._prior.value)
        if len(items) > limit:
            spare = items.unpinned(items.count == 0)
            items.remove(least_recently_used(spare, self.used_at[spare], 1, limit))
