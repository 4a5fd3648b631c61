"""The owner's half of `blend`: users' rows, fitted to the rows of their items, and residuals."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import NOBODY
from node.arrays.ragged import chunks, distinct, offsets, sums
from node.model import blend
from node.model.fitted_rows import CHUNK, FittedRows
from node.model.item_copies import ItemCopies
from node.model.shared_prior import SharedPrior
from node.shard.outbox import Outbox, Topic
from node.shard.ownership import Ownership
from node.shard.users import UserShard
from node.wire.fields import KeyList, ValueRows, Values, same_length
from node.wire.steps import Steps

RESIDUAL_TOLERANCE = 0.02
"""The share of the scale by which a residual must move for the profile to be sent out again."""


@dataclass(frozen=True)
class RaterRows:
    users: KeyList
    models: ValueRows
    norms: Values

    def __post_init__(self) -> None:
        same_length(self.users, self.models, self.norms)
        same_length(self.models.T, range(blend.USER_SHARED))


@dataclass(frozen=True)
class SavedResiduals:
    keys: KeyList
    """The user of each rating."""
    items: KeyList
    values: Values


class UserRows(FittedRows):
    def __init__(self, shard: UserShard) -> None:
        super().__init__(shard.users, blend.USER_WIDTH, blend.user_totals)
        self.refitted = np.zeros(1, bool)  # since its residuals were last checked
        self.provisional = np.zeros(1, bool)  # it was fitted without the rows of some of its items


class UserModel:
    def __init__(
        self, ownership: Ownership, shard: UserShard, prior: SharedPrior, outbox: Outbox
    ) -> None:
        self.rows = UserRows(shard)
        self.copies = ItemCopies(ownership, shard, prior)
        self._ownership = ownership
        self._shard = shard
        self._prior = prior
        self._outbox = outbox

    @property
    def busy(self) -> bool:
        waiting = self.rows.dirty | self._rerated | self._residuals_due
        return bool(self.copies.moved.any() or len(self._served(waiting)))

    @property
    def _rerated(self) -> Bools:
        return self.rows.digest != self._shard.users.digest

    @property
    def _residuals_due(self) -> Bools:
        users = self._shard.users
        return (self.rows.refitted | (users.version == users.digest)) & (users.length > 0)

    def outdate_all(self) -> None:
        self.rows.dirty[self._served(self._shard.users.length > 0)] = True

    def fit(self, tolerance: float) -> Steps[int]:
        """Refit the rows whose inputs have changed. Returns the ratings behind those it sent."""
        users, sent = self._shard.users, 0
        self.rows.dirty[self._shard.raters_of(self.copies.take_moved())] = True
        due = self._served(self.rows.dirty | self._rerated)
        for part in chunks(users.length[due] + 4, CHUNK):
            slots = due[part]
            slots = slots[(users.keys[slots] != NOBODY) & self._ownership.serves(users.keys[slots])]
            sent += self._fit(slots, tolerance)
            yield {}
        return sent

    def fit_at_once(self, keys: Keys) -> Steps[Bools]:
        """Refit those of these users who have just rated. Says whose rows are provisional."""
        shard, users = self._shard, self._shard.users
        slots = users.find(keys)
        due = self._unfitted(slots)
        if not due.any():
            return due
        wanted = distinct(keys[due])
        ratings = shard.profiles.batch(users.find(wanted))
        _, provisional = yield from self.copies.current(ratings.items)
        slots = users.present(wanted[self._ownership.serves(wanted)])
        self._fit(slots[self._unfitted(slots)], tolerance=1)
        lacking = wanted[sums(ratings.lengths, provisional[ratings.columns]) > 0]
        self.rows.provisional[slots] &= np.isin(users.keys[slots], lacking)
        return np.isin(keys, lacking)

    def publish_residuals(self) -> Steps[None]:
        shard, users, prior = self._shard, self._shard.users, self._prior
        low, high = self._ownership.settings.scale
        due = self._served(self._residuals_due & ~self._rerated)
        for part in chunks(users.length[due], 4 * CHUNK):
            slots = due[part]
            slots = slots[
                (users.length[slots] > 0) & (self.rows.digest[slots] == users.digest[slots])
            ]
            self.rows.refitted[slots] = False
            ratings, lengths = shard.profiles.matrix(slots), users.length[slots]
            self.copies.start(ratings.indices)
            new = blend.residuals(ratings, self.rows.model[slots], self.copies.model, prior.value)
            old = shard.profiles.residuals[shard.profiles.positions(slots)]
            far = np.abs(new - old) > RESIDUAL_TOLERANCE * (high - low)
            moved = np.diff(offsets(far)[offsets(lengths)]) > 0
            moved |= users.version[slots] == users.digest[slots]
            if moved.any():
                shard.set_residuals(slots[moved], new[moved.repeat(lengths)])
            yield {}

    def rater_rows(self, keys: Keys) -> RaterRows:
        """Of those that have been fitted."""
        users = self._shard.users
        slots = users.find(keys)
        slots = slots[self.rows.digest[slots] != 0]
        models = self.rows.model[slots, : blend.USER_SHARED]
        return RaterRows(users.keys[slots], models, users.norm[slots])

    def save_residuals(self, slots: Ints) -> SavedResiduals:
        profiles, users = self._shard.profiles, self._shard.users
        slots = slots[users.version[slots] != users.digest[slots]]
        at = profiles.positions(slots)
        keys, items = users.keys[slots], profiles.items.keys[profiles.columns[at]]
        return SavedResiduals(keys.repeat(users.length[slots]), items, profiles.residuals[at])

    def restore_residuals(self, saved: SavedResiduals) -> None:
        """For the users whose restored rows are of the ratings that they have now."""
        profiles, users = self._shard.profiles, self._shard.users
        owners = users.find(saved.keys)
        found, at = profiles.locate(owners, profiles.items.find(saved.items))
        values = np.zeros(len(profiles.residuals), np.float32)
        values[at] = saved.values[found]
        slots = distinct(owners[found])
        slots = slots[self.rows.digest[slots] == users.digest[slots]]
        self._shard.set_residuals(slots, values[profiles.positions(slots)])

    def _unfitted(self, slots: Ints) -> Bools:
        rerated = self.rows.digest[slots] != self._shard.users.digest[slots]
        return rerated | self.rows.provisional[slots]

    def _served(self, chosen: Bools) -> Ints:
        slots = np.flatnonzero(chosen)
        return slots[self._ownership.serves(self._shard.users.keys[slots])]

    def _fit(self, slots: Ints, tolerance: float) -> int:
        shard, users, rows, prior = self._shard, self._shard.users, self.rows, self._prior.value
        rows.dirty[slots] = False
        rows.store(empty := slots[users.length[slots] == 0], 0, 0)
        rows.provisional[empty] = False
        # A restored row is kept until its items' rows have come. Their arrival marks it again.
        ready = shard.pools(slots)[1] | self._unfitted(slots)
        slots = slots[ready & (users.length[slots] > 0)]
        if not len(slots):
            return 0
        ratings, keys, previous = shard.profiles.matrix(slots), users.keys[slots], rows.model[slots]
        self.copies.start(ratings.indices)
        new = rows.digest[slots] == 0
        previous[new] = blend.initial_users(keys[new], prior)
        fitted = blend.fit_users(ratings, self.copies.model, previous, keys, prior)
        moved = blend.users_moved(previous, fitted, prior)
        _, far = rows.update(slots, fitted, users.digest[slots], moved, tolerance)
        rows.refitted[slots] = True
        rows.provisional[slots] = sums(
            users.length[slots], self.copies.raters[ratings.indices] == 0
        )
        if far.any():
            links = ratings if far.all() else ratings[np.flatnonzero(far)]
            self._outbox.put_for_readers(Topic.RATER_ROWS, keys[far], links, shard.items.keys)
        return int(users.length[slots[far]].sum())
