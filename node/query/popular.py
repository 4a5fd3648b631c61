"""The most popular items of the cluster: each home's best, merged and cached."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from cachetools import LRUCache
from pydantic import Field

from node.arrays import Floats, Ints, Keys
from node.arrays.keys import PARTITIONS
from node.model.blend.ranking import popularity
from node.model.learning import Learning
from node.query.catalogue import Catalogue
from node.shard.items import ItemShard
from node.shard.ownership import Ownership, answered
from node.wire.codec import Request
from node.wire.fields import KeyList, Values, indexes, same_length
from node.wire.steps import Steps

CACHED_ENTRIES = 1_000_000
"""The items in all cached lists together. A list counts as at least `_LEAST_SIZE`."""
_LEAST_SIZE = 4_000


@dataclass(frozen=True)
class PopularItems:
    items: KeyList
    scores: Values

    def __post_init__(self) -> None:
        same_length(self.items, self.scores)


@dataclass(frozen=True)
class FoundPopular:
    best: PopularItems
    rebuilding: bool


@dataclass(frozen=True)
class GetPopular(Request[FoundPopular]):
    reader: str
    partitions: KeyList
    category: str | None
    count: Annotated[int, Field(ge=1)]

    def __post_init__(self) -> None:
        indexes(self.partitions, PARTITIONS)


class _Merged(NamedTuple):
    revisions: Ints
    """Of each partition, when its home was asked."""
    parts: list[tuple[Keys, PopularItems]]
    """Each home's partitions, and its best."""
    whole: PopularItems

    @property
    def size(self) -> int:
        return min(max(sum(len(it.items) for _, it in self.parts), _LEAST_SIZE), CACHED_ENTRIES)


class Popular:
    def __init__(
        self, ownership: Ownership, shard: ItemShard, learning: Learning, catalogue: Catalogue
    ) -> None:
        self.cached: LRUCache[tuple[str | None, int], _Merged]
        self.cached = LRUCache(CACHED_ENTRIES, lambda merged: merged.size)
        self._ownership = ownership
        self._shard = shard
        self._learning = learning
        self._catalogue = catalogue

    def answer(self, request: GetPopular) -> FoundPopular:
        shard, rows = self._shard, self._learning.items.rows
        self._ownership.require(request.partitions)
        shard.item_readers.subscribe(request.reader, request.partitions)
        slots = shard.items.slots_in(np.isin(np.arange(PARTITIONS), request.partitions))
        slots = slots[rows.digest[slots] != 0]
        if request.category is not None:
            shard.record_readers.subscribe(request.reader, request.partitions)
            keys = [key for key, it in shard.records.items() if request.category in it.categories]
            slots = slots[np.isin(shard.items.keys[slots], keys)]
        scores = popularity(rows.model, self._learning.prior.value)[slots]
        best = _top(shard.items.keys[slots], scores, request.count)
        return FoundPopular(best, self._learning.rebuilding)

    def best(self, category: str | None, count: int) -> Steps[tuple[PopularItems, bool]]:
        """At least the `count` most popular items, best first, and whether they are partial."""
        count, me = 1 << max(count, 256).bit_length(), self._ownership.me
        revisions = self._learning.users.copies.revisions + self._catalogue.revisions
        known = self.cached.get((category, count))
        if known and (known.revisions == revisions).all():
            return known.whole, False
        changed = known.revisions != revisions if known else np.ones(PARTITIONS, bool)
        parts = [part for part in (known.parts if known else ()) if not changed[part[0]].any()]
        wanted = np.setdiff1d(np.arange(PARTITIONS), np.concatenate([[-1], *(p for p, _ in parts)]))
        answers = yield from self._ownership.ask_owners(
            wanted, lambda at: GetPopular(me, wanted[at], category, count)
        )
        parts += [(wanted[at], reply.best) for at, reply in answers]
        items = np.concatenate([np.zeros(0, np.int64), *(it.items for _, it in parts)])
        scores = np.concatenate([np.zeros(0, np.float32), *(it.scores for _, it in parts)])
        whole, partial = _top(items, scores, count), not answered(len(wanted), answers).all()
        partial |= any(reply.rebuilding for _, reply in answers)
        if not partial:
            self.cached[category, count] = _Merged(revisions, parts, whole)
        return whole, partial


def _top(items: Keys, scores: Floats, count: int) -> PopularItems:
    if len(items) > count:
        enough = scores >= np.partition(scores, -count)[-count]
        items, scores = items[enough], scores[enough]
    best = np.lexsort((items, -scores))[:count]
    return PopularItems(items[best], scores[best].astype(np.float32))
