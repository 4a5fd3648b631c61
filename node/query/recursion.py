"""Recursive prediction (section 3.1.4), shared by both methods.

A user's deviation for an item is its neighbours' trust-weighted mean deviation (equation 3.7):

    sum(trust * deviation) / (sum(trust) + damping)

For `thesis` a rater's deviation is its rating less its mean, and for `blend` its residual. With
`ttl` above zero, a neighbour who has not rated the item offers its own deviation at `ttl` - 1.
Offers are not clipped to the scale: that would let a generous neighbour pass on only bad news.

A result depends only on (user, item, ttl), so the asking node walks down level by level, with each
pair once and one batch for each peer. Owners look up their own users' neighbours; nobody forwards.

Each level multiplies the pairs by the neighbourhood size. A level that would pass `CELLS` is cut
into pieces, in the order of the items, and each piece is followed to the bottom before the next.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.cells import CellIndex
from node.arrays.keys import NOBODY
from node.arrays.profiles import Batch
from node.arrays.ragged import distinct, positions_in, renumber, row_numbers, sums
from node.engine.parts import Parts
from node.model import blend
from node.wire.codec import Request
from node.wire.errors import Unavailable
from node.wire.fields import Count, Counts, Flags, KeyList, Values, same_length
from node.wire.steps import Steps

Method = Literal["blend", "thesis"]

POLL_ABOVE = 300
"""Pairs for each item above which the last level is polled instead of being asked pair by pair."""
CELLS = 2_000_000
"""Pairs times neighbours in one piece of a level, which bounds the memory of the asker and of its
peers. Pieces share no work, so a lower limit is slower where they split an item."""
_OVERSIZE = 4 * CELLS


@dataclass(frozen=True)
class Opinions:
    """For each pair, sums over the neighbours who rated the item."""

    weighted: Values
    trust: Values
    support: Counts
    open: Flags
    """Whether the pair's other neighbours are to be asked."""
    partial: Flags
    """Whether the user's neighbourhood is still being rebuilt."""
    trusted: Batch
    """The users of open pairs, with trust in each of their neighbours."""

    def __post_init__(self) -> None:
        same_length(self.weighted, self.trust, self.support, self.open, self.partial)


@dataclass(frozen=True)
class Consult(Request[Opinions]):
    users: KeyList
    items: KeyList
    method: Method
    deeper: bool

    def __post_init__(self) -> None:
        same_length(self.users, self.items)

    @property
    def light(self) -> bool:
        return len(self.users) <= 256


@dataclass(frozen=True)
class Poll(Request[Batch]):
    """Every deviation at ttl 0 that any of these users has for any of these items."""

    users: KeyList
    items: KeyList
    method: Method
    most: Count = CELLS
    """The reply covers only the first users, at least one, if all might have more deviations."""


@dataclass(frozen=True)
class Deviations:
    values: Floats
    """Zero where `support` is."""
    support: Ints
    """Neighbours who rated the item or offered a prediction."""
    direct: Bools
    partial: Bools


@dataclass(frozen=True)
class Recursion:
    parts: Parts
    method: Method

    def deviations(self, users: Keys, items: Keys, ttl: int) -> Steps[Deviations]:
        """For pairs whose users this node answers for."""
        opinions = self.consult(users, items, ttl > 0)
        return (yield from self._descend(users, items, opinions, ttl))

    def consult(self, users: Keys, items: Keys, deeper: bool) -> Opinions:
        """A user who has rated the item gives no opinion: whoever asks has counted its rating."""
        self._check_size(users)
        own, neighbourhoods, cache = (
            self.parts.users.profiles,
            self.parts.overlay.neighbourhoods,
            self.parts.overlay.cache,
        )
        profiles = self.parts.users.rated_slots(users)
        slots = np.where(profiles == NOBODY, NOBODY, neighbourhoods.find(users))
        slots[own.locate_many(profiles, own.items.find(items))[0]] = NOBODY
        members = neighbourhoods.members.take(slots, axis=0)
        found, at = cache.locate_many(members, cache.items.find(items)[:, None])
        pairs, places = np.divmod(found, members.shape[1])
        trust = self._trusts[slots[pairs], places]
        weighted = trust * self._deviations_at(at, members.ravel()[found])
        support = np.bincount(pairs[trust > 0], minlength=len(users)).astype(np.int32)
        ask_on = (members[:, 0] != NOBODY) & deeper
        if self.parts.ownership.settings.recursion == "lazy":
            ask_on &= support == 0
        return Opinions(
            np.bincount(pairs, weighted, len(users)).astype(np.float32),
            np.bincount(pairs, trust, len(users)).astype(np.float32),
            support,
            ask_on,
            self.parts.overlay.incomplete(slots),
            self._trusted_neighbours(distinct(users[ask_on])) if ask_on.any() else _NO_NEIGHBOURS,
        )

    def poll(self, users: Keys, items: Keys, most: int) -> Batch:
        """One sparse product, whose cost follows the items' raters and not the pairs asked."""
        self._check_size(users)
        own, cache = self.parts.users.profiles, self.parts.overlay.cache
        if self.parts.overlay.incomplete(self.parts.overlay.neighbourhoods.find(users)).any():
            raise Unavailable("these neighbourhoods are still being rebuilt")
        trusted = self._trusted_neighbours(users)
        members = cache.users.find(trusted.items)
        profiles = cache.matrix(members, cache.residuals if self.method == "blend" else None)
        rated = profiles[:, cache.items.find(items)]
        if self.method == "thesis":
            rated.data -= cache.users.mean[members].repeat(np.diff(rated.indptr))
        rated.data = rated.data + np.complex64(1j)  # the imaginary part adds up the trusts
        trusts = trusted.matrix()
        if len(users) * len(items) > most:
            ratings = sums(trusted.lengths, np.diff(rated.indptr)[trusted.columns].astype(float))
            fitting = max(int(np.minimum(ratings, len(items)).cumsum().searchsorted(most)), 1)
            users, trusts = users[:fitting], trusts[:fitting]
        totals = trusts @ rated
        lengths = np.diff(totals.indptr).astype(np.int32)
        values = self._finish(totals.data.real, totals.data.imag)
        answers = Batch(users, lengths, items, totals.indices.astype(np.int32), values)
        if self.parts.ownership.settings.recursion == "lazy":
            return answers  # it is never asked about an item that the user rated
        slots = self.parts.users.rated_slots(users).repeat(lengths)
        kept = np.ones(len(values), bool)
        kept[own.locate(slots, own.items.find(items)[totals.indices])[0]] = False
        return answers.only(kept)

    def _check_size(self, users: Keys) -> None:
        """While `neighbours` is being raised, a peer may still cut its pieces for the old value."""
        if len(users) * self.parts.ownership.settings.neighbours > _OVERSIZE:
            raise Unavailable("the sender has other settings")

    @property
    def _trusts(self) -> Floats:
        neighbourhoods = self.parts.overlay.neighbourhoods
        return neighbourhoods.residual_trust if self.method == "blend" else neighbourhoods.trust

    def _deviations_at(self, at: Ints, raters: Ints) -> Floats:
        cache = self.parts.overlay.cache
        if self.method == "blend":
            return cache.residuals[at]
        return cache.ratings[at] - cache.users.mean[raters]

    def _finish(self, weighted: Floats, trust: Floats) -> Floats:
        damping = blend.DAMPING if self.method == "blend" else 0.0
        return weighted / np.maximum(trust + damping, 1e-30)

    def _trusted_neighbours(self, users: Keys) -> Batch:
        neighbourhoods, cached = self.parts.overlay.neighbourhoods, self.parts.overlay.cache.users
        slots = np.where(
            self.parts.users.rated_slots(users) == NOBODY, NOBODY, neighbourhoods.find(users)
        )
        trusts = self._trusts[slots]
        trusted = trusts > 0
        members, columns = renumber(neighbourhoods.members[slots][trusted], len(cached.keys))
        lengths = trusted.sum(axis=1, dtype=np.int32)
        return Batch(users, lengths, cached.keys[members], columns, trusts[trusted])

    def _descend(self, users: Keys, items: Keys, opinions: Opinions, ttl: int) -> Steps[Deviations]:
        weighted, trust, support = opinions.weighted, opinions.trust, opinions.support
        pairs, partial = opinions.open.nonzero()[0], opinions.partial
        if len(pairs):
            neighbours, asked = opinions.trusted.items, distinct(items[pairs])
            paths = opinions.trusted.matrix()[positions_in(opinions.trusted.users, users[pairs])]
            lengths = np.diff(paths.indptr)
            cells = asked.searchsorted(items[pairs]).repeat(lengths) << 32 | paths.indices
            if ttl == 1 and len(cells) > POLL_ABOVE * len(asked):
                offered, missing = yield from self._poll_peers(neighbours, asked, cells)
            else:
                offered, missing = yield from self._ask_peers(neighbours, asked, cells, ttl - 1)
            answering = np.flatnonzero(~np.isnan(offered))
            owners = pairs[row_numbers(lengths)]
            whose, trusts = owners[answering], paths.data[answering]
            weighted = weighted + np.bincount(whose, trusts * offered[answering], len(users))
            trust = trust + np.bincount(whose, trusts, len(users))
            support = support + np.bincount(whose, minlength=len(users))
            partial[owners[missing]] = True
        values = self._finish(weighted, trust) * (support > 0)
        return Deviations(values, support, opinions.support > 0, partial)

    def _ask_peers(
        self, neighbours: Keys, asked: Keys, cells: Ints, ttl: int
    ) -> Steps[tuple[Floats, Bools]]:
        """For each cell, `item << 32 | neighbour`: its deviation or NaN, and if it is partial."""
        wanted = distinct(cells)
        answers = []
        for piece in _pieces(len(wanted), self.parts.ownership.settings.neighbours):
            users, items = neighbours[wanted[piece] & 0xFFFFFFFF], asked[wanted[piece] >> 32]
            answers.append((yield from self._ask_piece(users, items, ttl)))
        offered, partial = map(np.concatenate, zip(*answers, strict=True))
        at = wanted.searchsorted(cells)
        return offered[at], partial[at]

    def _ask_piece(self, users: Keys, items: Keys, ttl: int) -> Steps[tuple[Floats, Bools]]:
        answers = yield from self.parts.ownership.ask_owners(
            users, lambda at: Consult(users[at], items[at], self.method, ttl > 0)
        )
        opinions = _gather(len(users), answers)
        del answers  # so that the levels below do not hold them too
        below = yield from self._descend(users, items, opinions, ttl)
        return np.where(below.support > 0, below.values, np.nan), below.partial

    def _poll_peers(
        self, neighbours: Keys, asked: Keys, cells: Ints
    ) -> Steps[tuple[Floats, Bools]]:
        """As `_ask_peers` at ttl 0."""
        offered, silent = np.full(len(cells), np.nan, np.float32), np.ones(len(neighbours), bool)
        size, waiting = (
            max(CELLS // self.parts.ownership.settings.neighbours, 1),
            np.arange(len(neighbours)),
        )
        while len(waiting):
            piece, waiting = waiting[:size], waiting[size:]
            answering = []
            for at, reply in (yield from self._poll_piece(neighbours[piece], asked)):
                if len(reply.users):
                    whom, rest = np.split(piece[at], [len(reply.users)])
                    silent[whom], waiting = False, np.append(waiting, rest)
                    answering.append((whom, reply))
            if answering:
                _copy_polled(answering, asked, cells, offered)
        return offered, silent[cells & 0xFFFFFFFF]

    def _poll_piece(self, users: Keys, items: Keys) -> Steps[list[tuple[Ints, Batch]]]:
        ownership = self.parts.ownership
        most = CELLS // max(len(distinct(ownership.placement.owner_of(users))), 1)
        return ownership.ask_owners(users, lambda at: Poll(users[at], items, self.method, most))


def cells_held(pairs: int, neighbours: int, ttl: int) -> int:
    """The most cells in one level of a walk from this many pairs."""
    return min(pairs * neighbours**ttl, CELLS) if ttl else 0


def _pieces(rows: int, width: int) -> list[slice]:
    """At least one slice, each of rows that have at most `CELLS` entries together."""
    size = max(CELLS // width, 1)
    return [slice(start, start + size) for start in range(0, rows or 1, size)]


def _copy_polled(
    replies: list[tuple[Ints, Batch]], asked: Keys, cells: Ints, offered: Floats
) -> None:
    """Write the deviations that were polled into `offered`, which has an entry for each cell."""
    known = [
        whom.repeat(reply.lengths) << 32 | asked.searchsorted(reply.items)[reply.columns]
        for whom, reply in replies
    ]
    index = CellIndex(np.concatenate(known))
    index.extend(sum(map(len, known)))
    found, at = index.find(cells & 0xFFFFFFFF, cells >> 32)
    offered[found] = np.concatenate([reply.values for _, reply in replies])[at]


_NO_NEIGHBOURS = Batch.empty(np.zeros(0, np.int64))


def _gather(count: int, replies: list[tuple[Ints, Opinions]]) -> Opinions:
    """Put peers' replies back in the order asked. Pairs that got none are partial."""
    weighted, trust = np.zeros((2, count), np.float32)
    support, ask_on, silent = np.zeros(count, np.int32), np.zeros(count, bool), np.ones(count, bool)
    for at, reply in replies:
        weighted[at], trust[at] = reply.weighted, reply.trust
        support[at], ask_on[at], silent[at] = reply.support, reply.open, reply.partial
    trusted = Batch.joined([_NO_NEIGHBOURS, *(reply.trusted for _, reply in replies)])
    return Opinions(weighted, trust, support, ask_on, silent, trusted)
