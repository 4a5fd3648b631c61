"""Top items for a user, from what its neighbours liked and what is popular."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from node.arrays import Bools, Floats, Keys, representatives
from node.blend import ranking
from node.engine.catalogue import Catalogue
from node.engine.facts import current_items
from node.engine.learning import Learning
from node.engine.rounds import Overlay
from node.engine.state import State
from node.engine.steps import FEW_CELLS, Steps, in_time
from node.ids import NOBODY
from node.limits import MAX_N
from node.wire.codec import Request
from node.wire.fields import KeyList, Number

KEPT = 40
"""The length of the list that is kept for each user who has asked."""
_TOGETHER = 128
"""Users ranked between two chances for other work."""
CANDIDATES = 500_000
"""Fewer users are ranked together when they have more than this many candidates in all."""

Entry = tuple[str, Number, str | None]
"""An item's id, score and title."""


@dataclass(frozen=True)
class Recommended:
    lists: list[tuple[bool, bool, list[Entry]]]
    """For each user: whether neighbours had a say, whether it is partial, and the best first.

    It ends early if there was no time for the last users.
    """


@dataclass(frozen=True)
class Recommend(Request[Recommended]):
    users: KeyList
    count: Annotated[int, Field(ge=1, le=MAX_N)]
    exclude: KeyList
    category: str | None

    @property
    def light(self) -> bool:
        return len(self.users) <= 128 and self.category is None


class Ranked(NamedTuple):
    personal: bool
    items: Keys
    scores: Floats


@dataclass(slots=True)
class Ballot:
    """What a user's neighbours put forward. The overlay drops a kept one when they change."""

    rated_at: int
    items: Keys
    votes: Floats
    barred: Keys
    """Sorted, and not offered as popular: these items, what the user has rated, and what the
    neighbours rated badly."""
    ranked: Ranked | None = None
    ranked_at: int = 0
    """The sum of the stamps of the rows that it was ranked with, which only rise."""


_NO_KEYS, _NO_VOTES = np.zeros(0, np.int64), np.zeros(0, np.float32)


@dataclass(frozen=True)
class Recommender:
    state: State
    overlay: Overlay
    learning: Learning
    catalogue: Catalogue

    def recommend(self, request: Recommend) -> Steps[Recommended]:
        self.state.require(request.users)
        count, exclude = request.count, np.sort(request.exclude)
        usual = request.category is None and count + len(exclude) <= KEPT
        lists: list[tuple[bool, bool, list[Entry]]] = []
        cells = self._cells_held(request)
        if cells > FEW_CELLS and not (yield from in_time(cells)):
            return Recommended([])
        while len(lists) < len(request.users):
            if lists and not (yield from in_time()):
                break
            users = request.users[len(lists) : len(lists) + _TOGETHER]
            found, silent = yield from (self._kept(users) if usual else self._made(users, request))
            found = [_without(it, exclude, count) for it in found] if len(exclude) else found
            items = np.concatenate([_NO_KEYS, *(it.items[:count] for it in found)])
            slots, nameless = yield from self.catalogue.look_up(items)
            records = iter(self.catalogue.record[slots].tolist())
            for personal, _, scores in found:
                pairs = zip(scores[:count].tolist(), records, strict=False)
                entries = [(it.item, score, it.title) for score, it in pairs if it.item]
                lists.append((personal, silent or nameless, entries))
        return Recommended(lists)

    def _cells_held(self, request: Recommend) -> int:
        """About how many candidates the request has. A category keeps all that were voted for."""
        each = 2 * max(request.count + len(request.exclude), ranking.SHORTLIST)
        if request.category is not None:
            each += self.state.settings.neighbours * ranking.SHORTLIST
        return len(request.users) * each

    def _kept(self, users: Keys) -> Steps[tuple[list[Ranked], bool]]:
        """Each user's best `KEPT`, made again only as far as their inputs have changed."""
        own, hoods = self.state.own.users, self.overlay.hoods
        slots, profiles = hoods.find(users), own.find(users)
        stamps = (own.published_at[profiles] + self.state.item_revisions.sum()).tolist()
        ballots: list[Ballot] = hoods.shortlist[slots].tolist()
        for number, rated_at in enumerate(own.rated_at[profiles].tolist()):
            if ballots[number] is None or ballots[number].rated_at != rated_at:
                slot = slots[number]
                ballots[number] = self._vote(slot, profiles[number], ranking.SHORTLIST)
                if slot != NOBODY:
                    hoods.shortlist[slot] = ballots[number]
        lists = {
            number: ballot.ranked
            for number, ballot in enumerate(ballots)
            if ballot.ranked and ballot.ranked_at == stamps[number]
        }
        silent = False
        if due := [number for number in range(len(users)) if number not in lists]:
            made, silent = yield from self._rank(users[due], [ballots[n] for n in due], KEPT)
            for number, ranked in zip(due, made, strict=True):
                lists[number] = ranked
                if not silent:
                    ballots[number].ranked, ballots[number].ranked_at = ranked, stamps[number]
        return [lists[number] for number in range(len(users))], silent

    def _made(self, users: Keys, request: Recommend) -> Steps[tuple[list[Ranked], bool]]:
        """For a category, a long list or many exclusions, which the kept lists cannot serve.

        Gives lists for the first of the users, as many as `CANDIDATES` allows.
        """
        ballots, partial, candidates = [], False, 0
        count = request.count + len(request.exclude)
        for user in users[:, None]:
            slot, profile = self.overlay.hoods.find(user)[0], self.state.own.users.find(user)[0]
            if request.category is None:
                ballot = self._vote(slot, profile, max(count, ranking.SHORTLIST))
            else:
                ballot = self._vote(slot, profile, None)
                fits, silent = yield from self.catalogue.in_category(ballot.items, request.category)
                ballot.items, ballot.votes = ballot.items[fits], ballot.votes[fits]
                partial |= silent
            ballots.append(ballot)
            candidates += len(ballot.barred) + count
            if candidates > CANDIDATES:
                break
        users = users[: len(ballots)]
        lists, silent = yield from self._rank(users, ballots, count, request.category)
        return lists, partial or silent

    def _vote(self, slot: int, profile: int, limit: int | None) -> Ballot:
        """The best-voted items that the user has not rated."""
        hoods, cache, own = self.overlay.hoods, self.overlay.cache, self.state.own
        rated_at = int(own.users.rated_at[profile])
        members, rated = hoods.members[slot], np.sort(own.items_of(profile))
        members = members[members != NOBODY]
        if not len(members) or not len(rated):
            return Ballot(rated_at, _NO_KEYS, _NO_VOTES, rated)
        at = cache.positions(members)
        items = cache.columns.take(at).astype(np.intp)
        columns = representatives(items, len(cache.items.keys))
        lengths, similarities = cache.users.length[members], hoods.similarity[slot, : len(members)]
        votes, bad = ranking.votes(
            cache.ratings.take(at), columns, lengths, similarities, self.state.prior
        )
        shunned = cache.items.keys.take(items.take(bad.nonzero()[0]))
        offered = ((votes > 0) & ~bad).nonzero()[0]
        keys, votes = cache.items.keys.take(items.take(offered)), votes.take(offered)
        # Ties go by key, so that a list does not depend on which node made it.
        order = votes.view(np.int32).astype(np.int64) << 32 | keys >> 31
        best = order.argsort()[::-1][: limit and limit + len(rated)]
        best = best[~_among(keys.take(best), rated)][:limit]
        keys = keys.take(best)
        barred = np.sort(np.concatenate([keys, rated, shunned]))
        return Ballot(rated_at, keys, votes.take(best), barred)

    def _rank(
        self, users: Keys, ballots: list[Ballot], count: int, category: str | None = None
    ) -> Steps[tuple[list[Ranked], bool]]:
        state, own = self.state, self.state.own
        wanted, most = max(count, ranking.SHORTLIST), max(len(it.barred) for it in ballots)
        chart, partial = yield from self.catalogue.chart(category, wanted + most)
        offers = []
        for ballot in ballots:
            popular = chart.items[: wanted + len(ballot.barred)]
            popular = popular[~_among(popular, ballot.barred)][:wanted]
            offers.append(np.concatenate([ballot.items, popular]))

        yield from self.learning.fit_at_once(users)
        columns, silent = yield from current_items(state, np.concatenate(offers))
        profiles = own.users.find(users)
        rows = own.users.model[profiles]
        lists, start = [], 0
        for row, ballot, items in zip(rows, ballots, offers, strict=True):
            votes = np.zeros(len(items), np.float32)
            votes[: len(ballot.votes)] = ballot.votes
            item_rows = own.items.model.take(columns[start : start + len(items)], axis=0)
            scores = ranking.rank(votes, row, item_rows, state.prior)
            best = (-scores).argsort(kind="stable")[:count]
            lists.append(Ranked(len(ballot.items) > 0, items[best], scores[best]))
            start += len(items)
        return lists, partial or bool(silent.any())


def _without(ranked: Ranked, exclude: Keys, count: int) -> Ranked:
    """The best `count` that are not among the sorted `exclude`, as a copy."""
    at = np.flatnonzero(~_among(ranked.items, exclude))[:count]
    return Ranked(ranked.personal, ranked.items[at], ranked.scores[at])


def _among(keys: Keys, ordered: Keys) -> Bools:
    """`np.isin` for sorted keys, without its cost on short arrays."""
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered.take(ordered.searchsorted(keys), mode="clip") == keys
