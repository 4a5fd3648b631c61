"""Copies of the profiles that own users have declared trust in, and what they add to `blend`."""

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import PARTITIONS, partitions_of
from node.arrays.ragged import row_numbers
from node.arrays.table import Columns, objects
from node.model import blend
from node.neighbours.cache import Cache
from node.shard.ownership import Ownership
from node.shard.users import UserShard
from node.wire.steps import Steps

MOST_FRIENDS = 256
"""Of one user's links, only this many are followed, which bounds the copies."""
_NO_FRIENDS = np.zeros(0, np.int32)


class FriendProfiles(Columns):
    """`refresh` runs in the background, so that a prediction never waits for a friend's owner."""

    def __init__(self, ownership: Ownership, shard: UserShard) -> None:
        super().__init__(shard.users)
        self.friend_slots = objects([_NO_FRIENDS])  # each user's friends, as slots in the cache
        self.cache = Cache(ownership, awaits_unknown=True)
        self._cold: Bools = np.zeros(PARTITIONS, bool)
        self._ownership = ownership
        self._shard = shard
        self._followed_at = 0
        self._unlinked = False
        self._needed: Bools = np.zeros(1, bool)

    @property
    def busy(self) -> bool:
        relinked = self._unlinked or self._shard.users.linked_at.max() > self._followed_at
        return bool(relinked or not self.warm or len(self.cache.stale))

    @property
    def warm(self) -> bool:
        """Whether the friends of all users that were loaded have been fetched."""
        return not self._cold.any()

    @property
    def complete(self) -> bool:
        """The same for the users that this node answers for."""
        return not (self._cold & self._ownership.served).any()

    def incomplete(self, users: Keys) -> Bools:
        own = self._shard.users
        return self._cold[partitions_of(users)] & (own.links[own.find(users)] > 0)

    def load(self, partitions: Bools) -> None:
        self._cold |= partitions & self._shard.users.links.any()

    def on_remove(self, slots: Ints) -> None:
        self._unlinked |= any(map(len, self.friend_slots[slots]))

    def refresh(self) -> Steps[None]:
        if not self.busy:
            return
        self._follow_links()
        users, loaded = self.cache.users, self._cold.copy()
        users.stale |= self._needed & ~users.held
        yield from self.cache.fetch(np.flatnonzero(users.stale & self._needed))
        self.cache.evict(self._needed)
        if not len(self.cache.reachable(np.flatnonzero(self._needed & ~users.held))):
            self._cold &= ~loaded

    def corrections(self, users: Ints, items: Keys) -> tuple[Floats, Ints] | None:
        """For pairs of an own slot and an item: the correction, and the friends who rated it.

        None if none of the users has a friend.
        """
        cache = self.cache
        if not len(cache.users):
            return None
        friend_slots = self.friend_slots[users].tolist()
        pairs = row_numbers(np.fromiter(map(len, friend_slots), np.intp, len(friend_slots)))
        if not len(pairs):
            return None
        found, at = cache.locate(np.concatenate(friend_slots), cache.items.find(items)[pairs])
        friends = np.bincount(pairs[found], minlength=len(users))
        total = np.bincount(pairs[found], cache.residuals[at], len(users)).astype(np.float32)
        return blend.friends_correction(total, friends, self._shard.users.length[users]), friends

    def _follow_links(self) -> None:
        own, cached = self._shard.users, self.cache.users
        relinked = np.flatnonzero(own.linked_at > self._followed_at)
        self._followed_at = self._shard.clock
        if len(relinked):
            friends = own.friends[relinked]
            kept = [_NO_FRIENDS if it is None else it[:MOST_FRIENDS] for it in friends]
            slots = cached.add(np.concatenate(kept))
            ends = np.cumsum([len(some) for some in kept])
            self.friend_slots[relinked] = objects(
                [part.copy() for part in np.split(slots, ends[:-1])]
            )
        if len(relinked) or self._unlinked:
            self._unlinked, self._needed = False, np.zeros(len(cached.keys), bool)
            self._needed[np.concatenate([_NO_FRIENDS, *self.friend_slots[own.links > 0]])] = True
