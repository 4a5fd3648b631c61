"""T-Man (section 3.1.2): each user keeps the most similar users that it has come across."""

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import NOBODY, mix
from node.arrays.ragged import distinct, firsts, ranks
from node.arrays.table import Table
from node.cluster.settings import Settings

EQUAL_TRUST = 0.55
"""What every neighbour has until the neighbourhood is stable: the middle of the trust range."""
SLIGHT = 0.01
"""When item homes supply candidates, a change of less than this share in a neighbourhood's total
similarity is taken in, but sets off no more gossip."""
_FEW = 8
"""Up to this many profiles are quicker to find by comparison than through a lookup table."""


class Neighbourhoods(Table):
    """The wide columns are (users, neighbours), most similar first; members are profile slots."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        shape = (1, settings.neighbours)
        self.profile: Ints = np.full(1, NOBODY, np.int32)  # the user's own profile slot
        self.members: Ints = np.full(shape, NOBODY, np.int32)
        self.similarity: Floats = np.zeros(shape, np.float32)
        self.trust: Floats = np.zeros(shape, np.float32)  # of method `thesis`
        self.residual_trust: Floats = np.zeros(shape, np.float32)  # of method `blend`
        self.active_rounds = np.zeros(1, np.int32)  # unchanged rounds still needed to be stable
        self.needs_scores = np.zeros(1, bool)
        self.needs_trust = np.zeros(1, bool)
        self.needs_residual_trust = np.zeros(1, bool)
        self.pool = np.zeros(1, np.float32)  # its candidate pool: its items' raters, with repeats
        self.searched_pool = np.zeros(1, np.float32)  # the pool at the last search
        self.searched_edits = np.zeros(1, np.int64)  # the user's edits at the last search
        self.slack = np.zeros(1, np.float32)  # what runners-up could have gained since then
        self.rebuilding = np.zeros(1, bool)  # it was lost, and has not been stable since
        self.restored = np.zeros(1, np.int64)  # the `fingerprint` that it was saved with, or 0
        self.stranded = np.zeros(1, bool)  # it is restored, but some member's owner is not running
        self.version = np.zeros(1, np.int64)  # rises when anything that lists rest on changes
        self._changes = 0

    def wake(self, slots: Ints) -> None:
        self.active_rounds[slots] = self._settings.patience
        self._outdate(slots)

    def touch(self, slots: Ints) -> None:
        self.version[slots] = self._changes = self._changes + 1

    def containing(self, profiles: Bools) -> Ints:
        """The slots of the neighbourhoods that have one of these profile slots as a member."""
        wanted = np.flatnonzero(profiles)
        if len(wanted) > _FEW:
            return np.flatnonzero(profiles.take(self.members).any(axis=1))
        found = [np.flatnonzero(self.members == slot) for slot in wanted.tolist()]
        return distinct(np.concatenate([wanted[:0], *found]) // self.members.shape[1])

    def partners(self, slots: Ints, random: np.random.Generator) -> Ints:
        """A neighbour of each user to gossip with, favouring the more similar; or `NOBODY`."""
        sizes = (self.members[slots] != NOBODY).sum(axis=1)
        return self.members[slots, (random.random(len(slots)) ** 2 * sizes).astype(np.int64)]

    def newcomers(self, slots: Ints, candidates: Ints) -> tuple[Ints, Ints]:
        """The distinct (slot, candidate) pairs that are not neighbours yet, sorted by slot."""
        users = distinct(slots)
        held = np.column_stack([self.profile[users], self.members[users]])
        # The lowest bit sorts an incumbent just ahead of the same user as a candidate.
        offered = slots.astype(np.int64) << 33 | candidates.astype(np.int64) << 1 | 1
        known = (users.astype(np.int64)[:, None] << 33 | held.astype(np.int64) << 1)[held != NOBODY]
        pairs = np.concatenate([offered, known])
        pairs.sort()
        pairs = pairs[firsts(pairs >> 1) & (pairs & 1 == 1)]
        return pairs >> 33, (pairs >> 1) & 0xFFFFFFFF

    def merge(self, slots: Ints, candidates: Ints, scores: Floats, keys: Keys) -> None:
        """Admit those `newcomers` that fill a place or are strictly better than a neighbour.

        `keys` maps profile slots to keys. Ties go to the incumbent, then by a hash of the pair.
        """
        worst = np.where(self.members[slots, -1] == NOBODY, self._floor, self.similarity[slots, -1])
        better = scores > worst
        slots, candidates, scores = slots[better], candidates[better], scores[better]
        places = ranks(slots)
        width = 2 * self._settings.neighbours  # a crowded row takes several passes
        for start in range(0, places.max(initial=-1) + 1, width):
            now = (places >= start) & (places < start + width)
            opening = places[now] == start
            users, cells = slots[now][opening], (opening.cumsum() - 1, places[now] - start)
            members = np.full((len(users), cells[1].max() + 1), NOBODY, np.int32)
            similarity = np.zeros(members.shape, np.float32)
            members[cells], similarity[cells] = candidates[now], scores[now]
            members = np.hstack([self.members[users], members])
            self._keep_best(users, members, np.hstack([self.similarity[users], similarity]), keys)

    def rescore(self, slots: Ints, scores: Floats, keys: Keys) -> None:
        """Take new similarities for the present members; NaN evicts one."""
        members = np.where(scores > self._floor, self.members[slots], NOBODY)
        bar = self.similarity[slots, -1:]
        self._keep_best(slots, members, scores, keys)
        # No runner-up is above the old last place, so this bounds what a search could add.
        self.slack[slots] += np.maximum(bar - self.similarity[slots], 0).sum(axis=1)
        worthwhile = self.slack[slots] > SLIGHT * np.abs(self.similarity[slots]).sum(axis=1)
        self.searched_pool[slots[worthwhile]] = 0

    def _outdate(self, slots: Ints) -> None:
        self.needs_trust[slots] = self.needs_residual_trust[slots] = True
        self.touch(slots)

    @property
    def _floor(self) -> float:
        return -2.0 if self._settings.fill else 0.0

    def _keep_best(self, slots: Ints, members: Ints, scores: Floats, keys: Keys) -> None:
        size = self._settings.neighbours
        empty = members == NOBODY
        scores = np.where(empty, 0, scores)
        rank = np.rint((2 - scores.astype(np.float64)) * 1e6).astype(np.int64) << 32
        rank |= mix(self.keys[slots, None], keys[members]) >> 32
        rank[:, size:] |= 1 << 31
        rank[empty] = np.iinfo(np.int64).max
        order = np.arange(len(slots))[:, None], rank.argsort(axis=1)[:, :size]
        members, scores = members[order], scores[order]
        filled, before = members != NOBODY, self.similarity[slots].sum(axis=1)
        slight = np.abs(scores.sum(axis=1) - before) < SLIGHT * before
        slight &= (filled == (self.members[slots] != NOBODY)).all(axis=1)
        self.members[slots], self.similarity[slots] = members, scores
        self.trust[slots] = filled * np.float32(EQUAL_TRUST)
        self.residual_trust[slots] = filled / np.float32(size)
        self._outdate(slots)
        self.wake(slots[~slight] if self._settings.candidates == "homes" else slots)
