"""Copies of profiles: own users', their neighbours', and those of recent candidates.

A profile crosses the wire when it is first needed, and again only after its owner has reported a
change. Slots are given up only by `evict`.
"""

from collections.abc import Iterator

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.profiles import Batch, Items, Profiles, Users
from node.arrays.ragged import chunks, distinct, offsets, row_numbers, sums
from node.arrays.table import least_recently_used
from node.cluster.settings import positive_shift
from node.neighbours.overlap import Overlap, blocks
from node.shard.ownership import Ownership
from node.shard.users import FoundProfiles, GetProfiles
from node.wire.steps import Steps

SPARE = 1_000_000
"""Ratings of non-neighbours that may be kept; each profile counts as ten more."""
FETCH = 50_000
"""Profiles asked for at once."""
_STORE = 300_000
"""Ratings stored between two chances for other work."""
_NO_VERSION = 1


class CachedUsers(Users):
    def __init__(self) -> None:
        super().__init__()
        self.name = np.full(1, "", object)
        self.digest = np.zeros(1, np.int64)
        self.version = np.full(1, _NO_VERSION, np.int64)
        self.used_at = np.zeros(1, np.int64)
        self.held = np.zeros(1, bool)  # it has been fetched
        self.stale = np.zeros(1, bool)
        self.rerated = np.zeros(1, bool)  # a fetch changed its ratings
        self.refetched = np.zeros(1, bool)  # a fetch changed its ratings or its residuals


class Cache(Profiles[CachedUsers, Items]):
    def __init__(self, ownership: Ownership, awaits_unknown: bool = False) -> None:
        super().__init__(CachedUsers(), Items(), positive_shift(ownership.settings.scale))
        self.found_erased = 0
        """Users whose deletion showed in a fetch, before any news of it."""
        self._ownership = ownership
        self._awaits_unknown = awaits_unknown
        self._fetches = 0

    @property
    def stale(self) -> Ints:
        """The slots of outdated profiles whose owners are running."""
        return self.reachable(np.flatnonzero(self.users.stale))

    def reachable(self, slots: Ints) -> Ints:
        return slots[self._ownership.placement.owner_of(self.users.keys[slots]) >= 0]

    def outdate(self, users: Keys) -> None:
        self.users.stale[self.users.present(users)] = True

    def outdate_partitions(self, partitions: Bools) -> None:
        self.users.stale[self.users.slots_in(partitions)] = True

    def blank_names(self, users: Keys) -> None:
        """Blank the ids of deleted users, whose profiles stay until the next fetch."""
        slots = self.users.present(users)
        self.users.name[slots], self.users.version[slots] = "", _NO_VERSION
        self.users.stale[slots] = True

    def fetch(self, slots: Ints) -> Steps[None]:
        """Fetch those of these profiles that are missing or stale, as far as owners answer."""
        users = self.users
        users.used_at[slots] = self._fetches = self._fetches + 1
        slots = distinct(slots[~users.held[slots] | users.stale[slots]])
        for start in range(0, len(slots), FETCH):
            yield from self._fetch(slots[start : start + FETCH])

    def evict(self, needed: Bools) -> None:
        """Of the profiles that are not needed, drop the outdated and the least recently used."""
        users, spare = self.users, np.flatnonzero(self.users.used & ~needed)
        useless = users.stale[spare] | (users.length[spare] == 0)
        kept = spare[~useless]
        oldest = least_recently_used(kept, users.used_at[kept], users.length[kept] + 10, SPARE)
        self.remove(np.append(spare[useless], oldest))
        self.items.remove(np.flatnonzero(self.items.used & (self.items.count == 0)))

    def overlaps(
        self, users: Ints, sizes: Ints, partners: Ints, residuals: bool = False
    ) -> Iterator[tuple[slice, slice, Overlap]]:
        """Pair each user with its next `sizes` partners, block by block.

        Gives the block's users, its pairs, and their shifted ratings or else their residuals.
        """
        bounds = offsets(sizes)
        costs = sums(sizes, self.users.length[partners].astype(np.float32)).astype(np.int64)
        for block in blocks(self.users.length[users], costs):
            pairs = slice(bounds[block.start], bounds[block.stop])
            values: Floats = self.residuals if residuals else self.ratings
            mine, theirs = self.matrix(users[block], values), self.matrix(partners[pairs], values)
            if self.shift and not residuals:
                mine.data += self.shift
                theirs.data += self.shift
            yield block, pairs, Overlap(mine, row_numbers(sizes[block]), theirs)

    def _fetch(self, slots: Ints) -> Steps[None]:
        users, me = self.users, self._ownership.me
        keys, versions = users.keys[slots], users.version[slots]
        # This is cleared before asking, so that a change reported meanwhile is not lost.
        was_stale, users.stale[slots] = users.stale[slots], False
        answers = yield from self._ownership.ask_owners(
            keys, lambda at: GetProfiles(me, keys[at], versions[at], self._awaits_unknown)
        )
        replies = []
        for at, reply in answers:
            if (
                len(reply.changed) == len(at)
                and (keys[at][reply.changed] == reply.ratings.users).all()
            ):
                was_stale[at] = False
                replies += [reply] if reply.changed.any() else []
        users.stale[slots] |= was_stale
        for group in chunks(np.array([len(reply.residuals) for reply in replies]), _STORE):
            self._store(replies[group])
            yield {}

    def _store(self, replies: list[FoundProfiles]) -> None:
        users, ratings = self.users, Batch.joined([reply.ratings for reply in replies])
        slots = self.put(ratings, np.concatenate([reply.residuals for reply in replies]))
        digests = np.concatenate([reply.digests for reply in replies])
        users.rerated[slots] |= users.held[slots] & (users.digest[slots] != digests)
        users.refetched[slots] |= users.held[slots]
        self.found_erased += int(np.count_nonzero(users.name[slots[ratings.lengths == 0]]))
        users.name[slots] = [name for reply in replies for name in reply.names]
        users.version[slots] = np.concatenate([reply.versions for reply in replies])
        users.digest[slots], users.held[slots] = digests, True
