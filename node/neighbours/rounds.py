"""The gossip round, which advances all of a node's active neighbourhoods at once.

Only the round removes neighbourhoods and cached profiles, so it may hold their slots across a
yield. When the overlay's settings change, the whole `Overlay` is replaced.
"""

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import NOBODY
from node.arrays.ragged import chunks, distinct, firsts
from node.neighbours import saved
from node.neighbours.cache import Cache
from node.neighbours.exchange import Exchanges
from node.neighbours.inference import infer_residual_trust, infer_trust
from node.neighbours.search import seek_coraters
from node.neighbours.similarity import METRICS
from node.neighbours.tman import Neighbourhoods
from node.shard.items import ItemShard
from node.shard.ownership import Ownership
from node.shard.users import UserShard
from node.wire.steps import Steps

ROUND_USERS = 50_000
"""Profiles advanced in one round; it bounds the round's memory."""
SEARCH_CHANGE = 0.1
"""Co-raters are sought again when this share of a user's ratings, or of its items', has changed."""
FEW_ADVERTISERS = 16
IDLE_PERIOD, IDLE_USERS = 120.0, 2
"""When all is stable, this many random views are still shuffled, this many seconds apart."""
_PAIRS = 250_000


class Overlay:
    def __init__(
        self, ownership: Ownership, users: UserShard, items: ItemShard, random: np.random.Generator
    ) -> None:
        self.cache = Cache(ownership)
        self.neighbourhoods = Neighbourhoods(ownership.settings)
        self.exchanges = Exchanges(ownership, items, self.cache, self.neighbourhoods, random)
        self.rounds = 0
        self.activity = 0
        self._ownership = ownership
        self._shard = users
        self._random = random
        self._enrolled_at = self._removed_at = 0
        self._working = self._retrust = False
        self._next_idle = 0.0

    @property
    def pending(self) -> int:
        """Profiles with work queued."""
        table, own = self.neighbourhoods, self._shard.users
        marked = table.needs_scores | table.needs_trust | table.needs_residual_trust
        marked |= (table.active_rounds > 0) | self._seekers()
        waiting = np.maximum(own.rated_at, own.linked_at) > self._enrolled_at
        return int(np.count_nonzero(marked & ~table.stranded) + np.count_nonzero(waiting))

    @property
    def busy(self) -> bool:
        shard = self._shard
        queued = self._working or self._retrust or self.exchanges.waiting or not self.warm
        news = shard.removed_at > self._removed_at or shard.items.recounted.any()
        changed = len(self.cache.stale) or self.cache.users.refetched.any()
        return bool(queued or news or changed or self.pending)

    @property
    def urgent(self) -> bool:
        """Whether some user lacks neighbours that suit them, because of a change or a restart."""
        table, own = self.neighbourhoods, self._shard.users
        rerated = np.flatnonzero((own.rated_at > self._enrolled_at) & (own.length > 0))
        unsearched = (table.searched_pool == 0) & (table.pool > 0) & (not self._over)
        lacking = ((unsearched | table.rebuilding) & ~table.stranded).any()
        lacking |= self._needs_search(rerated).any()
        return bool(lacking or not self.warm)

    @property
    def warm(self) -> bool:
        """Whether restored neighbourhoods have their profiles, as far as owners are running."""
        return not self.neighbourhoods.restored[~self.neighbourhoods.stranded].any()

    @property
    def complete(self) -> bool:
        """Whether no neighbourhood that this node answers for is `incomplete`."""
        table = self.neighbourhoods
        return not self._ownership.serves(table.keys[table.rebuilding | (table.restored > 0)]).any()

    def incomplete(self, slots: Ints) -> Bools:
        """Which of these neighbourhoods are being rebuilt, or lack their members' profiles."""
        return self.neighbourhoods.rebuilding[slots] | (self.neighbourhoods.restored[slots] > 0)

    def forget(self, erased: Keys) -> None:
        self.exchanges.views.forget(erased[self._shard.rated_slots(erased) == NOBODY])
        self.cache.blank_names(erased)

    def rebuild_unsearched(self, users: Keys) -> None:
        """Count as being rebuilt the neighbourhoods of those who now need a search."""
        self._enrol()
        table, slots = self.neighbourhoods, self.neighbourhoods.present(users)
        table.rebuilding[slots] |= table.searched_pool[slots] == 0

    def retrust(self) -> None:
        self._retrust = True

    def load(
        self, partitions: Bools, earlier: saved.SavedNeighbourhoods | None, lost: bool
    ) -> None:
        """Enrol these partitions' users. If `lost`, those that were not saved are rebuilding."""
        self._enrol()
        table, own = self.neighbourhoods, self._shard.users
        table.rebuilding[self.neighbourhoods.slots_in(partitions)] = lost
        if earlier:
            saved.restore(self.cache, table, earlier, own.digest[own.find(earlier.keys)])

    def save(self, partitions: Bools) -> saved.SavedNeighbourhoods:
        slots = self.neighbourhoods.slots_in(partitions)
        slots = slots[self._shard.rated_slots(self.neighbourhoods.keys[slots]) != NOBODY]
        return saved.save(self.cache, self.neighbourhoods, slots)

    def round(self, now: float, full: bool) -> Steps[bool]:
        """Returns whether anything was done. Only a `full` round follows neighbours' changes."""
        before, self._working = self.activity, self.busy
        try:
            if self._working:
                self._drop_departed()
                self._enrol()
                yield from self._refresh(full)
                yield from self._gossip()
                yield from self._trust()
                self.cache.evict(self._needed())
                self._next_idle = now + IDLE_PERIOD
            elif now >= self._next_idle and len(self.neighbourhoods):
                self._next_idle = now + IDLE_PERIOD
                users = self._random.choice(
                    self.neighbourhoods.keys[self.neighbourhoods.used], IDLE_USERS
                )
                yield from self.exchanges.run(distinct(users), advertisers=users[:0], tman=False)
        finally:
            self._working = False
        return self.activity != before

    def _drop_departed(self) -> None:
        shard, table, views = self._shard, self.neighbourhoods, self.exchanges.views
        if self._removed_at < shard.removed_at:
            self._removed_at = shard.removed_at
            gone = table.keys[table.used & (shard.rated_slots(table.keys) == NOBODY)]
            table.remove(table.find(gone))
            views.remove(views.present(gone))

    def _enrol(self) -> None:
        """Follow the changes of the users whose partitions are loaded."""
        shard, own, table = self._shard, self._shard.users, self.neighbourhoods
        since, self._enrolled_at = self._enrolled_at, shard.clock
        rerated = np.flatnonzero((own.rated_at > since) & (own.length > 0))
        if len(rerated):
            keys = own.keys[rerated]
            slots = table.add(keys)
            self.exchanges.views.add(keys)
            table.profile[slots] = self.cache.users.add(keys)
            self.cache.outdate(keys)
            far = self._needs_search(rerated)
            table.searched_pool[slots[far]] = 0
            table.searched_edits[slots[far]] = own.edits[rerated[far]]
            table.needs_scores[slots] = True
            table.wake(slots)
        self._count_pools(distinct(np.append(rerated, shard.take_recounted())))
        touched = np.maximum(own.rated_at, own.linked_at) > since
        linked = np.flatnonzero(touched & (own.links > 0) & (own.length > 0))
        linked = linked[self._ownership.serves(own.keys[linked])]
        self.exchanges.introduce(own.keys[linked], own.friends[linked].tolist())

    def _needs_search(self, profiles: Ints) -> Bools:
        """Which of these own users have changed so much that co-raters are to be sought again."""
        own, table = self._shard.users, self.neighbourhoods
        edits = np.abs(own.edits[profiles] - table.searched_edits[table.find(own.keys[profiles])])
        return edits > SEARCH_CHANGE * own.length[profiles]

    def _count_pools(self, profiles: Ints) -> None:
        table, (pools, complete) = self.neighbourhoods, self._shard.pools(profiles)
        slots = table.find(self._shard.users.keys[profiles])
        # A count that lacks some homes' answers is too low, and would set off a needless search.
        known = (slots != NOBODY) & (complete | (table.searched_pool[slots] == 0))
        table.pool[slots[known]] = pools[known]

    def _needed(self) -> Bools:
        needed = np.zeros(len(self.cache.users.keys), bool)
        needed[self.neighbourhoods.members] = needed[self.neighbourhoods.profile] = True
        needed[NOBODY] = False
        return needed

    def _refresh(self, full: bool) -> Steps[None]:
        """Fetch profiles that changed, and wake the neighbourhoods that they are part of."""
        users, table = self.cache.users, self.neighbourhoods
        if users.stale.any() or not self.warm:
            followed = np.full(len(users.keys), full)
            followed[table.profile] = True
            due = ((users.stale & followed) | ~users.held) & self._needed()
            yield from self.cache.fetch(np.flatnonzero(due))
        self._check_restored()
        if full and users.refetched.any():
            self.activity += 1
            table.needs_scores[table.containing(users.rerated)] = True
            touched = np.flatnonzero(users.refetched[table.profile])
            touched = np.append(touched, table.containing(users.refetched))
            table.needs_residual_trust[touched] = True
            table.touch(touched)
            users.rerated[:] = users.refetched[:] = False
        due = np.flatnonzero(
            table.needs_scores & self._profile_is_current() & (table.restored == 0)
        )
        table.needs_scores[due] = False
        due = due[table.members[due, 0] != NOBODY]
        for part in chunks(np.full(len(due), table.members.shape[1]), _PAIRS):
            members = table.members[due[part]]
            rows, columns = np.nonzero(members != NOBODY)
            scores = np.full(members.shape, np.nan, np.float32)
            scores[rows, columns] = yield from self._score(due[part][rows], members[rows, columns])
            table.rescore(due[part], scores, users.keys)

    def _check_restored(self) -> None:
        """Once its profiles are here, score a restored neighbourhood again if they have changed."""
        table, users = self.neighbourhoods, self.cache.users
        slots = np.flatnonzero(table.restored)
        if not len(slots):
            return
        missing = users.used & ~users.held
        awaited = np.zeros(len(users.keys), bool)
        awaited[self.cache.reachable(np.flatnonzero(missing))] = True
        profiles = np.column_stack([table.profile[slots], table.members[slots]])
        lacking = missing[profiles].any(axis=1)
        table.stranded[slots] = lacking & ~awaited[profiles].any(axis=1)
        slots = slots[~lacking]
        changed = saved.fingerprints(self.cache, table, slots) != table.restored[slots]
        table.needs_scores[slots[changed]] = True
        table.restored[slots] = 0
        table.touch(slots)
        self.activity += len(slots) > 0

    def _profile_is_current(self) -> Bools:
        users, profiles = self.cache.users, self.neighbourhoods.profile
        return (users.length[profiles] > 0) & ~users.stale[profiles]

    @property
    def _over(self) -> bool:
        limit = self._ownership.settings.max_rounds
        return limit is not None and self.rounds >= limit

    def _seekers(self) -> Bools:
        searched = self.neighbourhoods.searched_pool
        return (np.abs(self.neighbourhoods.pool - searched) > SEARCH_CHANGE * searched) & (
            not self._over
        )

    def _gossip(self) -> Steps[None]:
        table, exchanges = self.neighbourhoods, self.exchanges
        # A pool above zero shows that homes have taken the user's ratings.
        able = self._profile_is_current() & (table.pool > 0) & (table.restored == 0)
        able &= self._ownership.serves(table.keys)
        seekers = self._seekers() & able
        slots = np.flatnonzero(seekers | (able & (table.active_rounds > 0)))[:ROUND_USERS]
        if self._over:
            table.active_rounds[:] = 0
        elif len(slots):
            self.rounds += 1
            self.activity += 1
            advertisers = self._advertisers(slots)
            yield from self._search(slots[seekers[slots]])
            table.active_rounds[slots] = np.maximum(table.active_rounds[slots] - 1, 0)
            yield from exchanges.run(table.keys[slots], advertisers=table.keys[advertisers])
        if exchanges.waiting:
            users, candidates = exchanges.take_proposals()
            if not self._over or len(slots):
                yield from self._consider(users, candidates)

    def _advertisers(self, slots: Ints) -> Ints:
        """Users who have just rated offer themselves to their neighbours, who seldom search.

        When many have rated, pools change enough for everyone to search, so none advertises.
        """
        advertisers = slots[self.neighbourhoods.searched_pool[slots] == 0]
        few = len(advertisers) <= max(2 * SEARCH_CHANGE * len(self.neighbourhoods), FEW_ADVERTISERS)
        return (
            advertisers
            if few and self._ownership.settings.candidates == "homes"
            else advertisers[:0]
        )

    def _search(self, slots: Ints) -> Steps[None]:
        table, pools = self.neighbourhoods, self.neighbourhoods.pool[slots]
        table.slack[slots] = 0
        if self._ownership.settings.candidates == "plain":
            table.searched_pool[slots] = pools
            table.wake(slots)
        elif len(slots):
            keys = table.keys[slots]
            users, found, answered = yield from seek_coraters(self._ownership, self._shard, keys)
            table.searched_pool[slots[answered]] = pools[answered]
            yield from self._consider(users, found)

    def _consider(self, users: Keys, candidates: Keys) -> Steps[None]:
        """Score candidates, and admit the better ones."""
        cache, table = self.cache, self.neighbourhoods
        self.activity += 1
        slots = table.find(users)
        # An outdated profile will do: if its ratings have changed, it is scored again.
        able = cache.users.length[table.profile[slots]] > 0
        slots, profiles = table.newcomers(slots[able], cache.users.add(candidates[able]))
        yield from cache.fetch(profiles)
        missing = ~cache.users.held[profiles]
        reachable = self._ownership.placement.owner_of(cache.users.keys[profiles[missing]]) >= 0
        table.searched_pool[slots[missing][reachable]] = 0  # so that they are sought again
        for start in range(0, len(slots), _PAIRS):
            part = slice(start, start + _PAIRS)
            scores = yield from self._score(slots[part], profiles[part])
            table.merge(slots[part], profiles[part], scores, cache.users.keys)

    def _score(self, slots: Ints, profiles: Ints) -> Steps[Floats]:
        """The similarity of each pair, sorted by slot; NaN for an empty profile."""
        cache, metric = self.cache, METRICS[self._ownership.settings.similarity]
        starts = np.flatnonzero(firsts(slots))
        users, sizes = (
            self.neighbourhoods.profile[slots[starts]],
            np.diff(starts, append=len(slots)),
        )
        scores = np.empty(len(slots), np.float32)
        for _, pairs, overlap in cache.overlaps(users, sizes, profiles):
            scores[pairs] = metric(overlap, cache.users.norm[profiles[pairs]])
            yield {}
        scores[cache.users.length[profiles] == 0] = np.nan
        return scores

    def _trust(self) -> Steps[None]:
        table, users = self.neighbourhoods, self.cache.users
        if self._retrust:
            self._retrust = False
            table.needs_trust |= table.used
        stable = (table.active_rounds == 0) & ~table.needs_scores & (table.restored == 0)
        slots = np.flatnonzero(stable & (users.length[table.profile] > 0))
        due = slots[table.needs_trust[slots]]
        if len(due):
            self.activity += 1
            yield from infer_trust(self.cache, table, due, self._ownership.settings)
            table.needs_trust[due] = False
        due = slots[table.needs_residual_trust[slots]]
        if len(due):
            self.activity += 1
            # Until a user has residuals, there is nothing to correlate.
            fitted = (users.version != users.digest)[table.profile[due]]
            yield from infer_residual_trust(self.cache, table, due[fitted])
            table.needs_residual_trust[due] = False
        table.rebuilding[slots[(table.searched_pool[slots] > 0) | self._over]] = False
