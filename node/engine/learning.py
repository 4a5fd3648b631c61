"""Learning the `blend` model by exchange: owners fit users, and homes fit items, in turns.

Nobody coordinates. Each node counts steps, odd for users and even for items, and takes the next one
when it has heard every owner finish the last, if it has rows to refit or someone else has moved on.
A row is refitted when its inputs move and published when it moves enough, so work follows change
and a settled cluster sends nothing.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from node import blend
from node.arrays import Floats, Ints, Keys, chunks, distinct, offsets, sums
from node.engine.facts import current_items
from node.engine.feeds import Feeds
from node.engine.state import Fitted, State
from node.engine.steps import Steps
from node.engine.trusted import Trusted
from node.ids import partitions_of

CHUNK = 60_000
"""Ratings fitted between two chances for other work."""
STRAGGLER_SECONDS = 30.0
"""How long to wait for an owner that is running but not heard from."""
STEPS_AT_FULL_PRECISION = 60
"""After this many steps with no new rating the tolerance grows, so that learning always ends."""
RESIDUAL_TOLERANCE = 0.02
"""Share of the scale by which a residual must move for the profile to be sent out again."""
RESIDUAL_STEPS = 80
"""Residuals are checked when learning pauses, and at least this often."""


class Side:
    """The rows of one kind that this node fits, and their totals."""

    def __init__(self, table: Fitted, total: Callable[[Floats], Floats]) -> None:
        self._table = table
        self._total = total
        self._totals: Floats | None = None

    @property
    def totals(self) -> Floats:
        if self._totals is None:
            self._totals = self._total(self._table.model)
        return self._totals

    def expect(self, changes: int) -> None:
        """Adding everything up again is cheaper than following this many changes."""
        if changes * 2 > len(self._table):
            self._totals = None

    def store(self, slots: Ints, rows: Floats) -> None:
        if self._totals is not None and len(slots):
            self._totals = self._totals + self._total(rows) - self._total(self._table.model[slots])
        self._table.model[slots] = rows

    def clear(self, slots: Ints) -> None:
        self.expect(len(slots))
        self.store(slots, np.zeros_like(self._table.model[slots]))
        self._table.published_at[slots] = 0


class Learning:
    def __init__(self, state: State, feeds: Feeds) -> None:
        self.users = Side(state.own.users, blend.user_totals)
        self.items = Side(state.home.items, blend.item_totals)
        self.trusted = Trusted(state)
        self.step = 0
        self.steps_taken = 0
        self._state = state
        self._feeds = feeds
        self._anchor = state.prior
        """The prior under which all rows were last refitted."""
        self._prior_from = -1
        self._waiting_since: float | None = None
        self._ratings_seen = self._calm_since = self._residuals_checked = 0

    @property
    def busy(self) -> bool:
        state = self._state
        if state.me not in state.placement.owners:
            return False
        steps = self._heard_steps()
        unfinished = min(steps) < self.step or max(steps) > self.step
        waiting = unfinished or self._prior_from != self._feeds.received or self._feeds.behind
        chores = state.own.users.drifted.any() or self.trusted.busy
        return bool(waiting or chores or self._has_work())

    def held_up(self, now: float) -> bool:
        """Whether a tick would only find that some owner has yet to finish the last step."""
        if self._state.me not in self._state.placement.owners or self._feeds.behind:
            return False
        return self._must_wait(self._heard_steps(), now)

    def tick(self, now: float) -> Steps[bool]:
        """Do what can be done now. Returns whether it is worth calling again at once."""
        if self._state.me not in self._state.placement.owners:
            return False
        worked = False
        if not self._feeds.behind or self._overdue(now):
            worked = yield from self._advance(now)
        if self._feeds.behind:
            worked = yield from self._feeds.flush(self.step, (self.users.totals, self.items.totals))
        self._state.drop_unused(self._feeds.sent_until, self.trusted.followed_at)
        return worked

    def fit_at_once(self, users: Keys) -> Steps[None]:
        """Bring the rows of users who have just rated up to date, ahead of the next step."""
        own = self._state.own
        slots = own.users.find(users)
        if not own.users.unfitted[slots].any():
            return
        users = distinct(users[own.users.unfitted[slots]])
        rated = own.items.keys[distinct(own.columns[own.positions(own.users.find(users))])]
        yield from current_items(self._state, rated)
        slots = own.users.present(users)
        slots = slots[own.users.unfitted[slots]]
        self.users.store(slots, self._fit_users(slots, own.matrix(slots)))
        own.users.unfitted[slots] = False

    def _heard_steps(self) -> list[int]:
        heard = (self._feeds.heard[node].progress for node in self._state.placement.owners)
        return [progress.step if progress else -1 for progress in heard]

    def _must_wait(self, steps: list[int], now: float) -> bool:
        return min(steps) < self.step and max(steps) <= self.step + 1 and not self._overdue(now)

    def _overdue(self, now: float) -> bool:
        if self._waiting_since is None:
            self._waiting_since = now
        return now - self._waiting_since > STRAGGLER_SECONDS

    def _has_work(self) -> bool:
        own, home = self._state.own, self._state.home
        news = own.items.news & (own.items.count > 0)
        return bool(own.users.dirty.any() or home.items.dirty.any() or news.any())

    def _advance(self, now: float) -> Steps[bool]:
        steps = self._heard_steps()
        if max(steps) - 1 > self.step:  # a newcomer joins in where the others are, and says so
            self.step = max(steps) - 1
            self._state.stamps()
        if self._must_wait(steps, now):
            return False
        self._waiting_since = None
        self._update_prior()
        stepping = self._has_work() or max(steps) > self.step
        drifted = bool(self._state.own.users.drifted.any())
        if not stepping or self.steps_taken - self._residuals_checked >= RESIDUAL_STEPS:
            yield from self._publish_residuals()
            if stepping or not drifted:  # else friends' residuals are about to change too
                yield from self.trusted.refresh()
        if stepping:
            yield from self._item_step() if self.step % 2 else self._user_step()
            self.step += 1
            self.steps_taken += 1
            self._state.stamps()
        return stepping or drifted

    def _update_prior(self) -> None:
        state, feeds = self._state, self._feeds
        if self._ratings_seen != feeds.ratings_received:
            self._ratings_seen, self._calm_since = feeds.ratings_received, self.steps_taken
        if self._prior_from == feeds.received:
            return
        self._prior_from = feeds.received
        state.prior = blend.Prior.of(*feeds.totals, state.settings.scale)
        if state.prior.moved(self._anchor) > self._tolerance:
            self._anchor = state.prior
            state.own.users.dirty |= state.own.users.length > 0
            state.home.items.dirty |= state.home.items.count > 0

    @property
    def _tolerance(self) -> float:
        extra = self.steps_taken - self._calm_since - STEPS_AT_FULL_PRECISION
        return 1.1 ** min(max(extra, 0), 500)

    def _user_step(self) -> Steps[None]:
        state, own = self._state, self._state.own
        if own.items.news.any():
            everyone = own.matrix(slice(None))
            users = np.flatnonzero(own.users.length)
            touched = own.items.news.take(everyone.indices)
            own.users.dirty[users] |= np.logical_or.reduceat(touched, everyone.indptr[users])
            own.items.news[:] = False
        due = np.flatnonzero(own.users.dirty)
        self.users.expect(len(due))
        for part in chunks(own.users.length[due] + 4, CHUNK):
            slots = due[part][own.users.dirty[due[part]]]  # a slot given up meanwhile is clean
            ratings = own.matrix(slots)
            rows = self._fit_users(slots, ratings)
            moved = blend.users_moved(own.users.model[slots], rows, state.prior)
            self._publish(self.users, own.users, slots, rows, moved)
            own.users.unfitted[slots] = False
            own.users.drifted[slots] = True
            own.users.crowd[slots] = sums(
                own.users.length[slots], own.items.raters[ratings.indices]
            )
            yield {}

    def _fit_users(self, slots: Ints, ratings: csr_array) -> Floats:
        own, prior = self._state.own, self._state.prior
        keys, previous = own.users.keys[slots], own.users.model[slots]
        new = ~previous.any(axis=1)
        previous[new] = blend.fresh_users(keys[new], prior)
        return blend.fit_users(ratings, own.items.model, previous, keys, prior)

    def _item_step(self) -> Steps[None]:
        state, items = self._state, self._state.home.items
        items.dirty &= state.placement.owned_by(state.me)[partitions_of(items.keys)]
        unrated = np.flatnonzero(items.used & (items.count == 0))
        if len(unrated):
            self.items.clear(unrated)
            items.remove(unrated)
            state.items_at = int(state.stamps()[0])
        due = np.flatnonzero(items.dirty)
        self.items.expect(len(due))
        for part in chunks(items.count[due] + 4, CHUNK):
            slots = due[part][items.count[due[part]] > 0]
            ratings, keys, previous = state.by_item[slots], items.keys[slots], items.model[slots]
            new = items.raters[slots] == 0
            previous[new] = blend.fresh_items(keys[new], state.prior)
            rows = blend.fit_items(ratings, state.home.users.model, previous, keys, state.prior)
            moved = blend.items_moved(previous, rows, state.prior)
            if self._publish(self.items, items, slots, rows, moved):
                state.items_at = state.clock
            items.raters[slots] = items.count[slots]
            items.mean[slots] = sums(items.count[slots], ratings.data) / items.count[slots]
            yield {}

    def _publish(self, side: Side, table: Fitted, slots: Ints, rows: Floats, moved: Floats) -> bool:
        worth = table.forced[slots] | (moved > self._tolerance)
        table.dirty[slots] = table.forced[slots] = False
        if worth.any():
            side.store(slots[worth], rows[worth])
            table.published_at[slots[worth]] = self._state.stamps()
        return bool(worth.any())

    def _publish_residuals(self) -> Steps[None]:
        state, own = self._state, self._state.own
        self._residuals_checked = self.steps_taken
        low, high = state.settings.scale
        due = np.flatnonzero(own.users.drifted)
        for part in chunks(own.users.length[due], 4 * CHUNK):
            own.users.drifted[due[part]] = False
            slots = due[part][own.users.length[due[part]] > 0]
            at, lengths = own.positions(slots), own.users.length[slots]
            new = blend.residuals(
                own.matrix(slots), own.users.model[slots], own.items.model, state.prior
            )
            far = np.abs(new - own.residuals[at]) > RESIDUAL_TOLERANCE * (high - low)
            moved = np.logical_or.reduceat(far, offsets(lengths)[:-1])
            if moved.any():
                entries = moved.repeat(lengths)
                own.residuals[at[entries]] = new[entries]
                own.users.changed_at[slots[moved]] = state.stamps()
            yield {}
