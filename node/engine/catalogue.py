"""Items' ids, titles and categories, and the most popular items: fetched from homes, and cached."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from node.arrays import Bools, Floats, Ints, Keys, distinct
from node.blend.ranking import popularity
from node.engine.facts import cached_items_limit
from node.engine.holdings import Record
from node.engine.state import State, objects
from node.engine.steps import Steps, ask
from node.ids import partitions_of
from node.table import Table
from node.wire.codec import Request
from node.wire.fields import KeyList, Values, same_length

_CHARTS, _CHARTED = 256, 1_000_000
"""Lists of popular items that are kept, by category and length, and the items in all of them."""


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


class _Charted(NamedTuple):
    revisions: Ints
    """Of each partition, when its home was asked."""
    by_node: dict[str, Chart]
    whole: Chart


class Catalogue(Table):
    def __init__(self, state: State) -> None:
        super().__init__()
        self.record = objects([Record("", None, ())])
        self.revision = np.zeros(1, np.int64)
        self._state = state
        self._charts: dict[Popular, _Charted] = {}

    def describe(self, request: Describe) -> Described:
        state = self._state
        state.require(request.items)
        names = state.home.items.name[state.home.items.find(request.items)]
        pairs = zip(request.items.tolist(), names.tolist(), strict=True)
        return Described([state.records.get(key) or (name, None, ()) for key, name in pairs])

    def popular(self, request: Popular) -> Chart:
        state, items = self._state, self._state.home.items
        scores = popularity(items.model, state.prior)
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
        with self.pinning(keys):
            replies = yield from ask({node: Describe(wanted[at]) for node, at in shares.items()})
            if len(self) > cached_items_limit(state) + len(keys):
                self.remove(self.unpinned(self.used))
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
        request = Popular(category, 1 << max(count, 256).bit_length())
        revisions = state.item_revisions + state.record_revisions
        known = self._charts.get(request)
        if known and (known.revisions == revisions).all():
            return known.whole, False
        charts, owners = {}, state.placement.owners
        if known:
            changed = set(state.placement.owner_numbers[known.revisions != revisions].tolist())
            kept = {node for number, node in enumerate(owners) if number not in changed}
            charts = {node: chart for node, chart in known.by_node.items() if node in kept}
        charts |= yield from ask({node: request for node in owners if node not in charts})
        items = np.concatenate([np.zeros(0, np.int64), *(it.items for it in charts.values())])
        scores = np.concatenate([np.zeros(0, np.float32), *(it.scores for it in charts.values())])
        items, first = np.unique(items, return_index=True)  # two homes may list one that moved
        whole, partial = _top(items, scores[first], request.count), len(charts) < len(owners)
        charted = sum(len(it.whole.items) for it in self._charts.values())
        if len(self._charts) >= _CHARTS or charted > _CHARTED:
            self._charts.clear()
        if not partial:
            self._charts[request] = _Charted(revisions, charts, whole)
        return whole, partial


def _top(items: Keys, scores: Floats, count: int) -> Chart:
    if len(items) > count:
        enough = scores >= np.partition(scores, -count)[-count]
        items, scores = items[enough], scores[enough]
    best = np.lexsort((items, -scores))[:count]
    return Chart(items[best], scores[best].astype(np.float32))
