"""Copies of items' model rows, from their homes.

A home sends the rows of the items that own users have rated whenever they change. Other rows are
fetched when a question needs them, and again after their partition is reported to have changed.
"""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import NOBODY, partitions_of
from node.arrays.ragged import distinct
from node.model import blend
from node.model.item_cache import ItemCache
from node.model.shared_prior import SharedPrior
from node.shard.ownership import Ownership
from node.shard.users import UserShard
from node.wire.codec import Request
from node.wire.fields import Counts, KeyList, ValueRows, same_length
from node.wire.steps import Steps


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


class ItemCopies(ItemCache):
    """Its slots are those of `UserShard.items`, so that rating matrices index `model` directly."""

    def __init__(self, ownership: Ownership, shard: UserShard, prior: SharedPrior) -> None:
        super().__init__(shard.items, prior)
        self.model: Floats = np.zeros((1, blend.ITEM_SHARED), np.float32)
        self.raters = np.zeros(1, np.int32)  # 0 unless the row came from the home
        self.started = np.zeros(1, bool)  # it holds a row, though perhaps only an initial one
        self.moved = np.zeros(1, bool)  # since its raters here were last fitted
        self._ownership = ownership
        self._items = shard.items

    def take(self, rows: ItemRows, moved: bool) -> None:
        """A first copy always counts as having moved."""
        slots = self._items.find(rows.items)
        known = slots != NOBODY
        slots = slots[known]
        self.moved[slots] |= (moved | (self.raters[slots] == 0)) & (self._items.count[slots] > 0)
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
        provisional = self._outdated(slots, keys) & (items.raters[slots] == 0)
        if provisional.any():
            wanted = distinct(keys[provisional])
            with items.pinning(keys):
                sound = yield from self._fetch(wanted)
                self._evict(items.count == 0)
            provisional[provisional] = ~sound[wanted.searchsorted(keys[provisional])]
            slots = items.find(keys)
        self._note_use(slots)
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
