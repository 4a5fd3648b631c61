"""The gossip round, which advances all of a node's restless profiles at once.

Only the round adds or removes neighbourhoods and cached profiles, so it may hold their slots across
a yield. When the overlay's settings change, the whole `Overlay` is replaced.
"""

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys, chunks, distinct, firsts
from node.engine.cache import Cache
from node.engine.exchange import Exchanges
from node.engine.search import seek_coraters
from node.engine.state import State
from node.engine.steps import Steps
from node.engine.trusting import infer_residual_trust, infer_trust
from node.ids import NOBODY
from node.overlay.similarity import METRICS
from node.overlay.tman import SLIGHT, Neighbourhoods

ROUND_USERS = 50_000
"""Profiles advanced in one round; it bounds the round's memory."""
CROWD_CHANGE = 0.05
"""Co-raters are sought again when the ratings of a user's items have changed by this share."""
FEW_GREETERS = 16
IDLE_PERIOD, IDLE_USERS = 120.0, 8
"""When all is stable, this many random views are still shuffled, this many seconds apart."""
_PAIRS = 250_000


class Overlay:
    def __init__(self, state: State, random: np.random.Generator) -> None:
        self.cache = Cache(state)
        self.hoods = Neighbourhoods(state.settings)
        self.exchanges = Exchanges(state, self.cache, self.hoods, random)
        self.rounds = 0
        self.activity = 0
        self._state = state
        self._random = random
        self._enrolled_at = -1
        self._working = False
        self._retrust = False
        self._next_idle = 0.0

    @property
    def pending(self) -> int:
        """Profiles with work queued."""
        hoods, own = self.hoods, self._state.own.users
        marked = hoods.needs_scores | hoods.needs_trust | hoods.needs_residual_trust
        waiting = np.maximum(own.rated_at, own.linked_at) > max(self._enrolled_at, 0)
        return int((marked | (hoods.restless > 0) | self._seekers()).sum() + waiting.sum())

    @property
    def busy(self) -> bool:
        queued = self._working or self._retrust or self.exchanges.waiting
        return bool(queued or self.cache.users.stale.any() or self.pending)

    def on_changed(self, changed: Keys, emptied: Keys) -> None:
        self.cache.outdate(changed)
        if len(emptied):
            gone = emptied[self._state.rated_slots(emptied) == NOBODY]
            self.exchanges.views.forget(gone)
            self.cache.conceal(gone)

    def retrust(self) -> None:
        self._retrust = True

    def round(self, now: float) -> Steps[bool]:
        """Returns whether anything was done."""
        before, self._working = self.activity, self.busy
        try:
            self._enrol()
            if self._working:
                yield from self._refresh()
                yield from self._gossip()
                yield from self._trust()
                self.cache.evict(self._needed())
                self._next_idle = now + IDLE_PERIOD
            elif now >= self._next_idle and len(self.hoods):
                self._next_idle = now + IDLE_PERIOD
                users = self._random.choice(self.hoods.keys[self.hoods.used], IDLE_USERS)
                yield from self.exchanges.run(distinct(users), greeters=users[:0], tman=False)
        finally:
            self._working = False
        return self.activity != before

    def _enrol(self) -> None:
        """Follow the users that this node answers for."""
        state, hoods, views = self._state, self.hoods, self.exchanges.views
        if self._enrolled_at == state.clock:
            return
        own, since, self._enrolled_at = state.own.users, max(self._enrolled_at, 0), state.clock
        gone = hoods.keys[hoods.used & (state.rated_slots(hoods.keys) == NOBODY)]
        hoods.remove(hoods.find(gone))
        views.remove(views.present(gone))
        keys = own.keys[(own.rated_at > since) & (own.length > 0)]
        slots = hoods.add(keys)
        views.add(keys)
        hoods.profile[slots] = self.cache.users.add(keys)
        self.cache.outdate(keys)
        hoods.needs_scores[slots] = True
        hoods.searched_crowd[slots] = 0
        hoods.wake(slots)
        touched = np.maximum(own.rated_at, own.linked_at) > since
        linked = np.flatnonzero(touched & (own.links > 0) & (own.length > 0))
        self.exchanges.introduce(own.keys[linked], own.friends[linked].tolist())

    def _needed(self) -> Bools:
        needed = np.zeros(len(self.cache.users.keys), bool)
        needed[self.hoods.members] = needed[self.hoods.profile] = True
        needed[NOBODY] = False
        return needed

    def _refresh(self) -> Steps[None]:
        """Fetch profiles that changed, and wake the neighbourhoods that they are part of."""
        users, hoods = self.cache.users, self.hoods
        if users.stale.any():
            yield from self.cache.fetch(np.flatnonzero(users.stale & self._needed()))
        if users.refetched.any():
            self.activity += 1
            hoods.needs_scores |= users.rerated[hoods.members].any(axis=1)
            touched = users.refetched[hoods.members].any(axis=1) | users.refetched[hoods.profile]
            hoods.needs_residual_trust |= touched
            hoods.shortlist[touched] = None
            users.rerated[:] = users.refetched[:] = False
        due = np.flatnonzero(hoods.needs_scores & self._profile_is_current())
        hoods.needs_scores[due] = False
        due = due[hoods.members[due, 0] != NOBODY]
        for part in chunks(np.full(len(due), hoods.members.shape[1]), _PAIRS):
            members = hoods.members[due[part]]
            rows, columns = np.nonzero(members != NOBODY)
            scores = np.full(members.shape, np.nan, np.float32)
            scores[rows, columns] = yield from self._score(due[part][rows], members[rows, columns])
            bar = hoods.similarity[due[part], -1]
            hoods.rescore(due[part], scores, users.keys)
            # Where the last place has got easier to take, a runner-up is to be found.
            lowered = hoods.similarity[due[part], -1] < bar - SLIGHT * np.abs(bar)
            hoods.searched_crowd[due[part][lowered]] = 0

    def _profile_is_current(self) -> Bools:
        users, profiles = self.cache.users, self.hoods.profile
        return (users.length[profiles] > 0) & ~users.stale[profiles]

    def _crowds(self) -> Floats:
        own = self._state.own.users
        return own.crowd[own.find(self.hoods.keys)]

    @property
    def _over(self) -> bool:
        limit = self._state.settings.max_rounds
        return limit is not None and self.rounds >= limit

    def _seekers(self) -> Bools:
        searched = self.hoods.searched_crowd
        return (np.abs(self._crowds() - searched) > CROWD_CHANGE * searched) & (not self._over)

    def _gossip(self) -> Steps[None]:
        hoods, exchanges = self.hoods, self.exchanges
        # A crowd above zero shows that the homes of the user's items have been fed.
        crowds = self._crowds()
        able = self._profile_is_current() & (crowds > 0)
        seekers = self._seekers() & able
        slots = np.flatnonzero(seekers | (able & (hoods.restless > 0)))[:ROUND_USERS]
        if self._over:
            hoods.restless[:] = 0
        elif len(slots):
            self.rounds += 1
            self.activity += 1
            greeters = self._greeters(slots)
            yield from self._search(slots[seekers[slots]], crowds)
            hoods.restless[slots] = np.maximum(hoods.restless[slots] - 1, 0)
            yield from exchanges.run(hoods.keys[slots], greeters=hoods.keys[greeters])
        if exchanges.waiting:
            users, candidates = exchanges.take_proposals()
            if not self._over or len(slots):
                yield from self._consider(users, candidates)

    def _greeters(self, slots: Ints) -> Ints:
        """Users who have just rated tell their neighbours so, who might not look again for long.

        When many have rated, crowds change enough for everyone to search, and nobody need greet.
        """
        greeters = slots[self.hoods.searched_crowd[slots] == 0]
        few = len(greeters) <= max(2 * CROWD_CHANGE * len(self.hoods), FEW_GREETERS)
        return greeters if few and self._state.settings.candidates == "homes" else greeters[:0]

    def _search(self, slots: Ints, crowds: Floats) -> Steps[None]:
        if self._state.settings.candidates == "plain":
            self.hoods.searched_crowd[slots] = crowds[slots]
            self.hoods.wake(slots)
        elif len(slots):
            users, found, answered = yield from seek_coraters(self._state, self.hoods.keys[slots])
            self.hoods.searched_crowd[slots[answered]] = crowds[slots[answered]]
            yield from self._consider(users, found)

    def _consider(self, users: Keys, candidates: Keys) -> Steps[None]:
        """Score candidates, and admit the better ones."""
        cache, hoods = self.cache, self.hoods
        self.activity += 1
        slots = hoods.find(users)
        # An outdated profile will do: if its ratings have changed, it is scored again.
        able = cache.users.length[hoods.profile[slots]] > 0
        slots, profiles = hoods.newcomers(slots[able], cache.users.add(candidates[able]))
        yield from cache.fetch(profiles)
        missing = ~cache.users.held[profiles]
        reachable = self._state.placement.owner_of(cache.users.keys[profiles[missing]]) >= 0
        hoods.searched_crowd[slots[missing][reachable]] = 0  # so that they are sought again
        for start in range(0, len(slots), _PAIRS):
            part = slice(start, start + _PAIRS)
            scores = yield from self._score(slots[part], profiles[part])
            hoods.merge(slots[part], profiles[part], scores, cache.users.keys)

    def _score(self, slots: Ints, profiles: Ints) -> Steps[Floats]:
        """The similarity of each pair, sorted by slot; NaN for an empty profile."""
        cache, metric = self.cache, METRICS[self._state.settings.similarity]
        starts = np.flatnonzero(firsts(slots))
        users, sizes = self.hoods.profile[slots[starts]], np.diff(starts, append=len(slots))
        scores = np.empty(len(slots), np.float32)
        for _, pairs, overlap in cache.overlaps(users, sizes, profiles):
            scores[pairs] = metric(overlap, cache.users.norm[profiles[pairs]])
            yield {}
        scores[cache.users.length[profiles] == 0] = np.nan
        return scores

    def _trust(self) -> Steps[None]:
        hoods, users = self.hoods, self.cache.users
        if self._retrust:
            self._retrust = False
            hoods.needs_trust |= hoods.used
        stable = (hoods.restless == 0) & ~hoods.needs_scores & (users.length[hoods.profile] > 0)
        due = hoods.needs_trust & stable
        if due.any():
            self.activity += 1
            yield from infer_trust(self.cache, hoods, due, self._state.settings)
            hoods.needs_trust &= ~due
        due = hoods.needs_residual_trust & stable
        if due.any():
            self.activity += 1
            yield from infer_residual_trust(self.cache, hoods, due)
            hoods.needs_residual_trust &= ~due
