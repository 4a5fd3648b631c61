"""Top items for a user: what its neighbours liked, topped up with what is popular."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from node.arrays import Floats, Keys, offsets, renumber
from node.blend import ranking
from node.engine.catalogue import Catalogue
from node.engine.facts import current_items
from node.engine.learning import Learning
from node.engine.rounds import Overlay
from node.engine.state import State
from node.engine.steps import Steps
from node.ids import NOBODY
from node.limits import MAX_N
from node.profiles import sparse
from node.wire.codec import Request
from node.wire.fields import KeyList, Number


@dataclass(frozen=True)
class Recommended:
    lists: list[tuple[bool, list[tuple[str, Number, str | None]]]]
    """For each user: whether neighbours had a say, and (item, score, title), best first."""
    partial: bool


@dataclass(frozen=True)
class Recommend(Request[Recommended]):
    users: KeyList
    count: Annotated[int, Field(ge=1, le=MAX_N)]
    exclude: KeyList
    category: str | None

    @property
    def light(self) -> bool:
        return len(self.users) <= 128 and self.category is None


class Candidates(NamedTuple):
    """Best first."""

    items: Keys
    scores: Floats
    shunned: Keys
    """Rated badly by the neighbours, so not offered even as popular."""

    def only(self, kept: np.ndarray | slice) -> "Candidates":
        return Candidates(self.items[kept], self.scores[kept], self.shunned)


_NONE = Candidates(np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Recommender:
    state: State
    overlay: Overlay
    learning: Learning
    catalogue: Catalogue

    def recommend(self, request: Recommend) -> Steps[Recommended]:
        self.state.require(request.users)
        users, count = request.users, request.count
        lists, partial = [], False
        for number, user in enumerate(users.tolist(), 1):
            candidates, silent = yield from self._candidates(user, request)
            lists.append(candidates)
            partial |= silent
            if number % 128 == 0:
                yield {}
        lists, silent = yield from self._rank(users, lists, count)
        personal = [len(candidates.items) > 0 for candidates in lists]
        for number, candidates in enumerate(lists):
            if len(candidates.items) < count:
                lists[number], missed = yield from self._top_up(users[number], candidates, request)
                silent |= missed

        items = np.concatenate([_NONE.items, *(candidates.items for candidates in lists)])
        slots, nameless = yield from self.catalogue.look_up(items)
        records = iter(self.catalogue.record[slots].tolist())
        named = [
            [
                (record.item, score, record.title)
                for score, record in zip(candidates.scores.tolist(), records, strict=False)
                if record.item
            ]
            for candidates in lists
        ]
        return Recommended(list(zip(personal, named, strict=True)), partial or silent or nameless)

    def _candidates(self, user: int, request: Recommend) -> Steps[tuple[Candidates, bool]]:
        hoods, own = self.overlay.hoods, self.state.own
        key = np.array([user])
        slot, profile = int(hoods.find(key)[0]), int(own.users.find(key)[0])
        if hoods.members[slot, 0] == NOBODY or not own.users.length[profile]:
            return _NONE, False
        wanted = max(request.count, ranking.SHORTLIST)
        usual = request.category is None and request.count + len(request.exclude) <= wanted // 2
        rated_at = own.users.rated_at[profile]
        kept: tuple[int, Candidates] | None = hoods.shortlist[slot]
        if usual and wanted == ranking.SHORTLIST:
            if kept is None or kept[0] != rated_at:
                kept = hoods.shortlist[slot] = rated_at, self._vote(slot, profile, wanted)
            candidates = kept[1]
        else:
            candidates = self._vote(slot, profile, None)
        if len(request.exclude):
            candidates = candidates.only(~np.isin(candidates.items, request.exclude))
        silent = False
        if request.category is not None:
            fits, silent = yield from self.catalogue.in_category(candidates.items, request.category)
            candidates = candidates.only(fits)
        return candidates.only(slice(wanted)), silent

    def _vote(self, slot: int, profile: int, limit: int | None) -> Candidates:
        """Items that the neighbours rated and the user has not."""
        hoods, cache, own = self.overlay.hoods, self.overlay.cache, self.state.own
        members = hoods.members[slot][hoods.members[slot] != NOBODY]
        at = cache.positions(members)
        items, columns = renumber(cache.columns[at], len(cache.items.keys))
        ratings = cache.ratings[at]
        profiles = sparse(ratings, columns, offsets(cache.users.length[members]), len(items))
        rated = own.items.keys[own.columns[own.positions(np.array([profile]))]]
        mine = np.isin(items, cache.items.find(rated), kind="table")
        similarities = hoods.similarity[slot, : len(members)]
        weights = ranking.neighbour_weights(profiles, mine.nonzero()[0], similarities)
        votes = ranking.votes(profiles, weights, self.state.prior)

        low, high = self.state.settings.scale
        bad = np.bincount(columns, ratings - (low + 0.3 * (high - low)), len(items)) < 0
        offered = np.flatnonzero((votes > 0) & ~mine & ~bad)
        if limit is not None and len(offered) > limit:
            offered = offered[votes[offered].argpartition(-limit)[-limit:]]
            bad[:] = False  # a full list needs no topping up
        keys = cache.items.keys[items[offered]]
        order = np.lexsort((keys, -votes[offered]))
        scores = votes[offered[order]].astype(np.float32)
        return Candidates(keys[order], scores, cache.items.keys[items[bad]])

    def _rank(
        self, users: Keys, lists: list[Candidates], count: int
    ) -> Steps[tuple[list[Candidates], bool]]:
        state, own = self.state, self.state.own
        yield from self.learning.fit_at_once(users)
        items = np.concatenate([_NONE.items, *(candidates.items for candidates in lists)])
        columns, silent = yield from current_items(state, items)
        user_rows, item_rows = own.users.model[own.users.find(users)], own.items.model[columns]
        ranked, start = [], 0
        for row, candidates in zip(user_rows, lists, strict=True):
            end = start + len(candidates.items)
            if end > start:
                scores = ranking.rank(candidates.scores, row, item_rows[start:end], state.prior)
                best = (-scores).argsort(kind="stable")[:count]
                candidates = Candidates(candidates.items[best], scores[best], candidates.shunned)
            ranked.append(candidates)
            start = end
        return ranked, bool(silent.any())

    def _top_up(
        self, user: np.int64, candidates: Candidates, request: Recommend
    ) -> Steps[tuple[Candidates, bool]]:
        own = self.state.own
        rated = own.items.keys[own.columns[own.positions(own.users.find(np.array([user])))]]
        barred = np.concatenate([rated, request.exclude, candidates.items, candidates.shunned])
        chart, silent = yield from self.catalogue.chart(
            request.category, request.count + len(barred)
        )
        free = ~np.isin(chart.items, barred)
        room = request.count - len(candidates.items)
        items, popularity = chart.items[free][:room], chart.scores[free][:room]
        # Popular items come after the personal ones, so their scores do too.
        shares = popularity / chart.scores[:1].sum()
        floor = candidates.scores[-1] if len(candidates.items) else 1.0
        scores = floor - abs(floor) * (1 - shares)
        topped = np.append(candidates.items, items), np.append(candidates.scores, scores)
        return Candidates(*topped, candidates.shunned), silent
