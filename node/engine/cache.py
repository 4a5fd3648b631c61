"""Copies of profiles: own users', their neighbours', and a bounded number of recent candidates'.

A profile crosses the wire when it is first needed and again only after its owner's feed says that
it changed. Slots are given up only by `evict`, which the gossip round calls at its end.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys, chunks, distinct, offsets, row_numbers, sums
from node.engine.state import State
from node.engine.steps import Steps, ask
from node.overlay.overlap import Overlap, blocks
from node.profiles import Batch, Items, Profiles, Users
from node.wire.codec import Request
from node.wire.fields import KeyList, Values, same_length

SPARE = 1_000_000
"""Ratings of non-neighbours that may be kept; each profile counts as ten more."""
FETCH = 50_000
"""Profiles asked for at once."""
_STORE = 300_000
"""Ratings stored between two chances for other work."""


@dataclass(frozen=True)
class Fetched:
    ratings: Batch
    """An unknown user has an empty row."""
    residuals: Values
    names: list[str]

    def __post_init__(self) -> None:
        same_length(self.ratings.values, self.residuals)
        same_length(self.ratings.users, self.names)


@dataclass(frozen=True)
class Fetch(Request[Fetched]):
    users: KeyList


def answer_fetch(state: State, request: Fetch) -> Fetched:
    state.require(request.users)
    own = state.own
    slots = own.users.find(request.users)
    ratings = replace(own.batch(slots), users=request.users)
    return Fetched(ratings, own.residuals[own.positions(slots)], own.users.name[slots].tolist())


class CachedUsers(Users):
    def __init__(self) -> None:
        super().__init__()
        self.name = np.full(1, "", object)
        self.held = np.zeros(1, bool)  # it has been fetched
        self.stale = np.zeros(1, bool)
        self.rerated = np.zeros(1, bool)  # a fetch changed its ratings
        self.refetched = np.zeros(1, bool)  # a fetch may have changed its residuals


class Cache(Profiles[CachedUsers, Items]):
    def __init__(self, state: State) -> None:
        super().__init__(CachedUsers(), Items(), state.own.shift)
        self._state = state

    def outdate(self, users: Keys) -> None:
        self.users.stale[self.users.present(users)] = True

    def conceal(self, users: Keys) -> None:
        """Blank the ids of deleted users, whose profiles stay until a round has replaced them."""
        self.users.name[self.users.present(users)] = ""

    def fetch(self, slots: Ints) -> Steps[None]:
        """Fetch those of these profiles that are missing or stale, as far as owners answer."""
        users = self.users
        slots = distinct(slots[~users.held[slots] | users.stale[slots]])
        for start in range(0, len(slots), FETCH):
            part = slots[start : start + FETCH]
            keys = users.keys[part]
            shares = dict(self._state.placement.split(keys))
            # Cleared before asking, so that a change reported meanwhile is not lost.
            was_stale, users.stale[part] = users.stale[part], False
            replies = yield from ask({node: Fetch(keys[at]) for node, at in shares.items()})
            sound = [
                n for n in replies if np.array_equal(replies[n].ratings.users, keys[shares[n]])
            ]
            for node in sound:
                was_stale[shares[node]] = False
            users.stale[part] |= was_stale
            for group in chunks(np.array([len(replies[n].residuals) for n in sound]), _STORE):
                self._store([replies[node] for node in sound[group]])
                yield {}

    def _store(self, replies: list[Fetched]) -> None:
        users, ratings = self.users, Batch.joined([reply.ratings for reply in replies])
        slots = users.find(ratings.users)
        if users.held[slots].any():
            users.rerated[slots] |= users.held[slots] & self.differences(ratings)[0]
            users.refetched[slots] |= users.held[slots]
        self.put(ratings, np.concatenate([reply.residuals for reply in replies]))
        users.name[slots] = [name for reply in replies for name in reply.names]
        users.held[slots] = True

    def evict(self, needed: Bools) -> None:
        """Drop what is stale and not needed; and all that is not needed, if that is too much."""
        spare = self.users.used & ~needed
        if (self.users.length[spare] + 10).sum() <= SPARE:
            spare &= self.users.stale | (self.users.length == 0)
        if spare.any():
            self.remove(np.flatnonzero(spare))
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
