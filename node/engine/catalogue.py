"""Items' ids, titles and categories, and the most popular items: fetched from homes, and cached."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from node.arrays import Bools, Floats, Ints, Keys, distinct
from node.engine.facts import CACHED_ITEMS
from node.engine.holdings import Record
from node.engine.state import State, objects
from node.engine.steps import Steps, ask
from node.ids import partitions_of
from node.table import Table
from node.wire.codec import Request
from node.wire.fields import KeyList, Values, same_length

_CHARTS = 256
"""Lists of popular items that are kept, by category and length."""


@dataclass(frozen=True)
class Described:
    records: list[tuple[str, str | None, tuple[str, ...]]]
    """(id, title, categories); the id is empty for an item that the home does not know."""


@dataclass(frozen=True)
class Describe(Request[Described]):
    items: KeyList

    @property
    def light(self) -> bool:
        return len(self.items) <= 500


@dataclass(frozen=True)
class Chart:
    items: KeyList
    scores: Values

    def __post_init__(self) -> None:
        same_length(self.items, self.scores)


@dataclass(frozen=True)
class Popular(Request[Chart]):
    category: str | None
    count: Annotated[int, Field(ge=1)]


class Catalogue(Table):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.record = objects([Record("", None, ())])
        self.revision = np.zeros(1, np.int64)
        self._state = state
        self._charts: dict[Popular, tuple[int, Chart]] = {}

    def describe(self, request: Describe) -> Described:
        state = self._state
        state.require(request.items)
        names = state.home.items.name[state.home.items.find(request.items)]
        pairs = zip(request.items.tolist(), names.tolist(), strict=True)
        return Described([state.records.get(key) or (name, None, ()) for key, name in pairs])

    def popular(self, request: Popular) -> Chart:
        """The items homed here with the most ratings, counting a rating by how high it is."""
        state, items = self._state, self._state.home.items
        low, high = state.settings.scale
        scores = items.raters * ((items.mean - low) / (high - low) + 0.01)
        wanted = (items.raters > 0) & state.loaded[partitions_of(items.keys)]
        if request.category is not None:
            keys = [key for key, it in state.records.items() if request.category in it.categories]
            wanted &= np.isin(items.keys, keys)
        return _top(items.keys[wanted], scores[wanted], request.count)

    def look_up(self, keys: Keys) -> Steps[tuple[Ints, bool]]:
        """Slots for these items, and whether a home that was needed did not answer."""
        state, slots = self._state, self.find(keys)
        stale = self.revision[slots] != state.record_revisions[partitions_of(keys)]
        if not stale.any():
            return slots, False
        wanted = distinct(keys[stale])
        revisions = state.record_revisions[partitions_of(wanted)]
        shares = dict(state.placement.split(wanted))
        replies = yield from ask({node: Describe(wanted[at]) for node, at in shares.items()})
        if len(self) > CACHED_ITEMS + len(keys):
            self.remove(np.setdiff1d(np.flatnonzero(self.used), self.find(keys)))
        for node, reply in replies.items():
            records = [Record(*fields) for fields in reply.records]
            known = np.array([bool(record.item) for record in records])
            slots = self.add(wanted[shares[node]][known])
            self.record[slots] = objects(records)[known]
            self.revision[slots] = revisions[shares[node]][known]
        return self.find(keys), sum(len(shares[node]) for node in replies) < len(wanted)

    def in_category(self, keys: Keys, category: str) -> Steps[tuple[Bools, bool]]:
        slots, partial = yield from self.look_up(keys)
        found = [category in record.categories for record in self.record[slots].tolist()]
        return np.array(found, bool), partial

    def chart(self, category: str | None, count: int) -> Steps[tuple[Chart, bool]]:
        """At least the `count` most popular items of the cluster, best first."""
        state = self._state
        request = Popular(category, 1 << max(count, 64).bit_length())
        revision = int(state.item_revisions.sum() + state.record_revisions.sum())
        if request in self._charts and self._charts[request][0] == revision:
            return self._charts[request][1], False
        owners = state.placement.owners
        charts = list((yield from ask(dict.fromkeys(owners, request))).values())
        items = np.concatenate([np.zeros(0, np.int64), *(chart.items for chart in charts)])
        scores = np.concatenate([np.zeros(0, np.float32), *(chart.scores for chart in charts)])
        chart, partial = _top(items, scores, request.count), len(charts) < len(owners)
        if len(self._charts) >= _CHARTS:
            self._charts.clear()
        if not partial:
            self._charts[request] = revision, chart
        return chart, partial


def _top(items: Keys, scores: Floats, count: int) -> Chart:
    best = np.lexsort((items, -scores))[:count]
    return Chart(items[best], scores[best].astype(np.float32))
