"""Items' ids, titles and categories: fetched from their homes, and cached."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import partitions_of
from node.arrays.ragged import distinct
from node.arrays.table import Table, objects
from node.model.item_cache import ItemCache
from node.model.shared_prior import SharedPrior
from node.shard.items import ItemShard
from node.shard.ownership import Ownership, answered
from node.shard.snapshot import Record
from node.wire.codec import Request
from node.wire.fields import KeyList
from node.wire.steps import Steps


@dataclass(frozen=True)
class FoundRecords:
    records: list[tuple[str, str | None, tuple[str, ...]]]
    """(id, title, categories); the id is empty for an item that the home does not know."""


@dataclass(frozen=True)
class GetRecords(Request[FoundRecords]):
    reader: str
    items: KeyList

    @property
    def light(self) -> bool:
        return len(self.items) <= 500


def get_records(ownership: Ownership, shard: ItemShard, request: GetRecords) -> FoundRecords:
    ownership.require(request.items)
    shard.record_readers.subscribe(request.reader, distinct(partitions_of(request.items)))
    names = shard.items.name[shard.items.find(request.items)]
    pairs = zip(request.items.tolist(), names.tolist(), strict=True)
    return FoundRecords([shard.records.get(key) or (name, None, ()) for key, name in pairs])


class Catalogue(ItemCache):
    def __init__(self, ownership: Ownership, prior: SharedPrior) -> None:
        super().__init__(Table(), prior)
        self.record = objects([Record("", None, ())])
        self._ownership = ownership

    def look_up(self, keys: Keys) -> Steps[tuple[Ints, bool]]:
        """Slots for these items, and whether a home that was needed did not answer."""
        table, slots, partial = self._table, self._table.find(keys), False
        outdated = self._outdated(slots, keys)
        if outdated.any():
            with table.pinning(keys):
                partial = yield from self._fetch(distinct(keys[outdated]))
                self._evict(table.used)
            slots = table.find(keys)
        self._note_use(slots)
        return slots, partial

    def in_category(self, keys: Keys, category: str) -> Steps[tuple[Bools, bool]]:
        slots, partial = yield from self.look_up(keys)
        found = [category in record.categories for record in self.record[slots].tolist()]
        return np.array(found, bool), partial

    def _fetch(self, keys: Keys) -> Steps[bool]:
        revisions, me = self._revisions[partitions_of(keys)], self._ownership.me
        answers = yield from self._ownership.ask_owners(keys, lambda at: GetRecords(me, keys[at]))
        for at, reply in answers:
            records = [Record(*fields) for fields in reply.records]
            known = np.array([bool(record.item) for record in records])
            slots = self._table.add(keys[at][known])
            self.record[slots], self.revision[slots] = objects(records)[known], revisions[at][known]
        return not answered(len(keys), answers).all()
