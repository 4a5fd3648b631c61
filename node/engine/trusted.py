"""Copies of the profiles that own users have declared trust in, and what they add to `blend`."""

import numpy as np

from node import blend
from node.arrays import Bools, Floats, Ints, Keys, row_numbers
from node.engine.cache import Cache
from node.engine.state import State, objects
from node.engine.steps import Steps

MOST_FRIENDS = 256
"""Of one user's links, only this many are followed, which bounds the copies."""


class Trusted:
    """`refresh` runs in the background, so that a prediction never waits for a friend's owner."""

    def __init__(self, state: State) -> None:
        self.cache = Cache(state)
        self._state = state
        self.followed_at = 0
        """Changes of links up to this stamp have been followed."""
        self._needed: Bools = np.zeros(1, bool)

    @property
    def busy(self) -> bool:
        relinked = self._state.own.users.linked_at.max() > self.followed_at
        return bool(relinked or self.cache.users.stale.any())

    def refresh(self) -> Steps[None]:
        if not self.busy:
            return
        self._follow_links()
        users = self.cache.users
        users.stale |= self._needed & ~users.held
        # A profile without an owner is outdated again by the first feed of the next one.
        users.stale &= self._state.placement.owner_of(users.keys) >= 0
        yield from self.cache.fetch(np.flatnonzero(users.stale & self._needed))
        self.cache.evict(self._needed)

    def corrections(self, users: Ints, items: Keys) -> tuple[Floats, Ints] | None:
        """For pairs of an own slot and an item: the correction, and the friends who rated it.

        None if none of the users has a friend.
        """
        own, cache = self._state.own.users, self.cache
        if not len(cache.users):
            return None
        circles = [_NO_FRIENDS if it is None else it for it in own.trusted[users].tolist()]
        pairs = row_numbers(np.fromiter(map(len, circles), np.intp, len(circles)))
        if not len(pairs):
            return None
        found, at = cache.locate(np.concatenate(circles), cache.items.find(items)[pairs])
        friends = np.bincount(pairs[found], minlength=len(users))
        total = np.bincount(pairs[found], cache.residuals[at], len(users)).astype(np.float32)
        return blend.friends_correction(total, friends, own.length[users]), friends

    def _follow_links(self) -> None:
        own, cached = self._state.own.users, self.cache.users
        relinked = np.flatnonzero(own.linked_at > self.followed_at)
        self.followed_at = self._state.clock
        if not len(relinked):
            return
        circles = [_NO_FRIENDS if it is None else it[:MOST_FRIENDS] for it in own.friends[relinked]]
        slots = cached.add(np.concatenate(circles))
        ends = np.cumsum([len(circle) for circle in circles])
        own.trusted[relinked] = objects([part.copy() for part in np.split(slots, ends[:-1])])
        self._needed = np.zeros(len(cached.keys), bool)
        self._needed[np.concatenate([_NO_FRIENDS, *own.trusted[own.links > 0]])] = True


_NO_FRIENDS = np.zeros(0, np.int32)
