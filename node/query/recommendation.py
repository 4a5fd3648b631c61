"""Top items for a user, from what its neighbours liked and what is popular."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from node.arrays import Bools, Keys
from node.arrays.keys import NOBODY
from node.arrays.ragged import representatives
from node.engine.parts import Parts
from node.model.blend import ranking
from node.query.lists import Candidates, Ranked
from node.wire.codec import Request
from node.wire.fields import KeyList, Number
from node.wire.limits import MAX_N
from node.wire.steps import FEW_CELLS, Steps, in_time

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
    """For each user: whether neighbours contributed, whether it is partial, and the best first.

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


_NO_KEYS, _NO_VOTES = np.zeros(0, np.int64), np.zeros(0, np.float32)


@dataclass(frozen=True)
class Recommender:
    parts: Parts

    def recommend(self, request: Recommend) -> Steps[Recommended]:
        self.parts.ownership.require(request.users)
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
            overlay = self.parts.overlay
            partial = overlay.incomplete(overlay.neighbourhoods.find(users))
            partial |= self.parts.provisional
            found, silent = yield from (
                self._cached_lists(users) if usual else self._uncached_lists(users, request)
            )
            found = [_without(it, exclude, count) for it in found] if len(exclude) else found
            items = np.concatenate([_NO_KEYS, *(it.items[:count] for it in found)])
            slots, nameless = yield from self.parts.catalogue.look_up(items)
            records = iter(self.parts.catalogue.record[slots].tolist())
            for (personal, _, scores), rebuilding in zip(found, partial.tolist(), strict=False):
                pairs = zip(scores[:count].tolist(), records, strict=False)
                entries = [(it.item, score, it.title) for score, it in pairs if it.item]
                lists.append((personal, silent or nameless or rebuilding, entries))
        return Recommended(lists)

    def _cells_held(self, request: Recommend) -> int:
        """About how many candidates the request has. A category keeps all that were voted for."""
        each = 2 * max(request.count + len(request.exclude), ranking.SHORTLIST)
        if request.category is not None:
            each += self.parts.ownership.settings.neighbours * ranking.SHORTLIST
        return len(request.users) * each

    def _cached_lists(self, users: Keys) -> Steps[tuple[list[Ranked], bool]]:
        """Each user's best `KEPT`, made again only as far as their inputs have changed."""
        own, table = self.parts.users.users, self.parts.overlay.neighbourhoods
        model, slots, profiles = self.parts.learning, table.find(users), own.find(users)
        shared = model.users.copies.revisions.sum() + model.prior.changes
        stamps = (model.users.rows.version[profiles] + shared).tolist()
        inputs = zip(own.digest[profiles].tolist(), table.version[slots].tolist(), strict=True)
        shortlists: list[Candidates] = []
        for user, slot, profile, made_from in zip(
            users.tolist(), slots, profiles, inputs, strict=True
        ):
            kept = self.parts.lists.get(user)
            if kept is None or kept.made_from != made_from:
                kept = self._vote(slot, profile, ranking.SHORTLIST)
                kept.made_from = made_from
                if slot != NOBODY:
                    self.parts.lists[user] = kept
            shortlists.append(kept)
        lists = {
            number: shortlist.ranked
            for number, shortlist in enumerate(shortlists)
            if shortlist.ranked and shortlist.ranked_at == stamps[number]
        }
        silent = False
        if due := [number for number in range(len(users)) if number not in lists]:
            made, silent = yield from self._rank(users[due], [shortlists[n] for n in due], KEPT)
            for number, ranked in zip(due, made, strict=True):
                lists[number] = ranked
                if not silent:
                    shortlists[number].ranked, shortlists[number].ranked_at = ranked, stamps[number]
        return [lists[number] for number in range(len(users))], silent

    def _uncached_lists(self, users: Keys, request: Recommend) -> Steps[tuple[list[Ranked], bool]]:
        """For a category, a long list or many exclusions, which the kept lists cannot serve.

        Gives lists for the first of the users, as many as `CANDIDATES` allows.
        """
        shortlists, partial, candidates = [], False, 0
        count = request.count + len(request.exclude)
        for user in users[:, None]:
            slot, profile = (
                self.parts.overlay.neighbourhoods.find(user)[0],
                self.parts.users.profiles.users.find(user)[0],
            )
            if request.category is None:
                shortlist = self._vote(slot, profile, max(count, ranking.SHORTLIST))
            else:
                shortlist = self._vote(slot, profile, None)
                fits, silent = yield from self.parts.catalogue.in_category(
                    shortlist.items, request.category
                )
                shortlist.items, shortlist.votes = shortlist.items[fits], shortlist.votes[fits]
                partial |= silent
            shortlists.append(shortlist)
            candidates += len(shortlist.excluded) + count
            if candidates > CANDIDATES:
                break
        users = users[: len(shortlists)]
        lists, silent = yield from self._rank(users, shortlists, count, request.category)
        return lists, partial or silent

    def _vote(self, slot: int, profile: int, limit: int | None) -> Candidates:
        """The best-voted items that the user has not rated."""
        neighbourhoods, cache, own = (
            self.parts.overlay.neighbourhoods,
            self.parts.overlay.cache,
            self.parts.users.profiles,
        )
        members, rated = neighbourhoods.members[slot], np.sort(own.items_of(profile))
        members = members[members != NOBODY]
        if not len(members) or not len(rated):
            return Candidates(_NO_KEYS, _NO_VOTES, rated)
        at = cache.positions(members)
        items = cache.columns.take(at).astype(np.intp)
        columns = representatives(items, len(cache.items.keys))
        lengths, similarities = (
            cache.users.length[members],
            neighbourhoods.similarity[slot, : len(members)],
        )
        votes, bad = ranking.votes(
            cache.ratings.take(at), columns, lengths, similarities, self.parts.learning.prior.value
        )
        disliked = cache.items.keys.take(items.take(bad.nonzero()[0]))
        offered = ((votes > 0) & ~bad).nonzero()[0]
        keys, votes = cache.items.keys.take(items.take(offered)), votes.take(offered)
        # Ties go by key, so that a list does not depend on which node made it.
        order = votes.view(np.int32).astype(np.int64) << 32 | keys >> 31
        best = order.argsort()[::-1][: limit and limit + len(rated)]
        best = best[~_among(keys.take(best), rated)][:limit]
        keys = keys.take(best)
        excluded = np.sort(np.concatenate([keys, rated, disliked]))
        return Candidates(keys, votes.take(best), excluded)

    def _rank(
        self, users: Keys, shortlists: list[Candidates], count: int, category: str | None = None
    ) -> Steps[tuple[list[Ranked], bool]]:
        learning = self.parts.learning
        wanted, most = max(count, ranking.SHORTLIST), max(len(it.excluded) for it in shortlists)
        best_known, partial = yield from self.parts.popular.best(category, wanted + most)
        offers = []
        for shortlist in shortlists:
            popular = best_known.items[: wanted + len(shortlist.excluded)]
            popular = popular[~_among(popular, shortlist.excluded)][:wanted]
            offers.append(np.concatenate([shortlist.items, popular]))

        unfitted = yield from learning.users.fit_at_once(users)
        columns, silent = yield from learning.users.copies.current(np.concatenate(offers))
        rows = learning.users.rows.model[self.parts.users.users.find(users)]
        lists, start = [], 0
        for row, shortlist, items in zip(rows, shortlists, offers, strict=True):
            votes = np.zeros(len(items), np.float32)
            votes[: len(shortlist.votes)] = shortlist.votes
            item_rows = learning.users.copies.model.take(
                columns[start : start + len(items)], axis=0
            )
            scores = ranking.rank(votes, row, item_rows, learning.prior.value)
            best = (-scores).argsort(kind="stable")[:count]
            lists.append(Ranked(len(shortlist.items) > 0, items[best], scores[best]))
            start += len(items)
        return lists, partial or bool(silent.any() or unfitted.any())


def _without(ranked: Ranked, exclude: Keys, count: int) -> Ranked:
    """The best `count` that are not among the sorted `exclude`, as a copy."""
    at = np.flatnonzero(~_among(ranked.items, exclude))[:count]
    return Ranked(ranked.personal, ranked.items[at], ranked.scores[at])


def _among(keys: Keys, ordered: Keys) -> Bools:
    """`np.isin` for sorted keys, without its cost on short arrays."""
    if not len(ordered):
        return np.zeros(len(keys), bool)
    return ordered.take(ordered.searchsorted(keys), mode="clip") == keys
