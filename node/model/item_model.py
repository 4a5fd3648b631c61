"""The home's half of `blend`: items' rows, fitted to copies of their raters' rows."""

import numpy as np

from node.arrays import Floats, Ints, Keys
from node.arrays.keys import NOBODY, partitions_of
from node.arrays.ragged import chunks, distinct
from node.arrays.table import Columns
from node.model import blend
from node.model.fitted_rows import CHUNK, FittedRows
from node.model.item_copies import ItemRows
from node.model.shared_prior import SharedPrior
from node.model.user_model import RaterRows
from node.shard.items import ItemShard
from node.shard.outbox import Outbox, Topic
from node.wire.steps import Steps


class RaterCopies(Columns):
    def __init__(self, shard: ItemShard) -> None:
        super().__init__(shard.raters)
        self.model: Floats = np.zeros((1, blend.USER_SHARED), np.float32)
        self.started = np.zeros(1, bool)  # it holds a row, though perhaps only an initial one


class ItemModel:
    def __init__(self, shard: ItemShard, prior: SharedPrior, outbox: Outbox) -> None:
        self.rows = FittedRows(shard.items, blend.ITEM_WIDTH, blend.item_totals)
        self._raters = RaterCopies(shard)
        self._shard = shard
        self._prior = prior
        self._outbox = outbox

    @property
    def busy(self) -> bool:
        return bool(len(self._due()))

    def outdate_all(self) -> None:
        self.rows.dirty |= self._shard.items.used

    def take(self, rows: RaterRows) -> None:
        shard, copies = self._shard, self._raters
        shard.take_norms(rows.users, rows.norms)
        slots = shard.raters.find(rows.users)
        new = (slots != NOBODY) & (copies.model[slots] != rows.models).any(axis=1)
        copies.model[slots[new]], copies.started[slots[new]] = rows.models[new], True
        self.rows.dirty[shard.profiles.columns[shard.profiles.positions(slots[new])]] = True

    def fit(self, tolerance: float) -> Steps[int]:
        """Refit the rows whose inputs have changed. Returns the ratings behind those it sent."""
        shard, sent = self._shard, 0
        shard.recount()
        due = self._due()
        for part in chunks(shard.items.count[due] + 4, CHUNK):
            slots = due[part]
            slots = slots[(shard.items.count[slots] > 0) & (shard.items.digest[slots] != 0)]
            sent += self._fit(slots, tolerance) if len(slots) else 0
            yield {}
        return sent

    def item_rows(self, keys: Keys) -> ItemRows:
        """Of those that have been fitted."""
        items = self._shard.items
        slots = items.find(keys)
        slots = slots[self.rows.digest[slots] != 0]
        models = self.rows.model[slots, : blend.ITEM_SHARED]
        return ItemRows(items.keys[slots], models, items.raters[slots])

    def _due(self) -> Ints:
        return self._shard.current(self.rows.dirty | (self.rows.digest != self._shard.items.digest))

    def _fit(self, slots: Ints, tolerance: float) -> int:
        shard, rows, copies, prior = self._shard, self.rows, self._raters, self._prior.value
        ratings, keys = shard.profiles.by_item(slots), shard.items.keys[slots]
        if len(unknown := distinct(ratings.indices[~copies.started[ratings.indices]])):
            fresh = blend.initial_users(shard.raters.keys[unknown], prior)
            copies.model[unknown], copies.started[unknown] = fresh[:, : blend.USER_SHARED], True
        previous, new = rows.model[slots], rows.digest[slots] == 0
        previous[new] = blend.initial_items(keys[new], prior)
        fitted = blend.fit_items(ratings, copies.model, previous, keys, prior)
        moved = blend.items_moved(previous, fitted, prior)
        stored, far = rows.update(slots, fitted, shard.items.digest[slots], moved, tolerance)
        for topic, chosen in ((Topic.MOVED_ITEMS, far), (Topic.ITEMS, stored & ~far)):
            if chosen.any():
                links = ratings if chosen.all() else ratings[np.flatnonzero(chosen)]
                self._outbox.put_for_readers(topic, keys[chosen], links, shard.raters.keys)
        shard.item_readers.notify(distinct(partitions_of(keys[stored])))
        return int(shard.items.count[slots[far]].sum())
