"""Everyone's ratings of the items that are homed on this node, their statistics and records."""

from dataclasses import dataclass, replace

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import NOBODY, PARTITIONS, digests, keys_of, partitions_of
from node.arrays.profiles import Batch, Items, Profiles, Users
from node.arrays.ragged import distinct, sums
from node.arrays.table import objects
from node.cluster.settings import positive_shift
from node.shard.outbox import Outbox, Topic
from node.shard.ownership import Ownership
from node.shard.snapshot import Record, UserSnapshot
from node.shard.subscriptions import Subscriptions
from node.wire.codec import Request
from node.wire.errors import Unavailable
from node.wire.fields import Count, Counts, KeyList, Number, Values, same_length

COUNT_CHANGE = 0.05
"""An item's raters' owners are told its count again when that has changed by this share."""


@dataclass(frozen=True)
class Ratings:
    """What an owner sends to a home."""

    batch: Batch
    norms: Values
    """Of each user's whole profile."""
    item_names: list[str]

    def __post_init__(self) -> None:
        same_length(self.batch.users, self.norms)
        same_length(self.batch.items, self.item_names)

    def without_empty_rows(self) -> "Ratings":
        kept = self.batch.lengths > 0
        batch = replace(self.batch, users=self.batch.users[kept], lengths=self.batch.lengths[kept])
        return Ratings(batch, self.norms[kept], self.item_names)


@dataclass(frozen=True)
class ItemCounts:
    items: KeyList
    raters: Counts

    def __post_init__(self) -> None:
        same_length(self.items, self.raters)


@dataclass(frozen=True)
class ItemStatistics:
    raters: Count
    mean: Number


@dataclass(frozen=True)
class GetItemStatistics(Request[ItemStatistics]):
    item: Count

    @property
    def light(self) -> bool:
        return True


@dataclass(frozen=True)
class SavedItems:
    keys: KeyList
    names: list[str]
    digests: KeyList
    raters: Counts
    means: Values


class HomeItems(Items):
    """The statistics are as of the last `recount`, or else from a checkpoint."""

    def __init__(self) -> None:
        super().__init__()
        self.name = np.full(1, "", object)
        self.digest = np.zeros(1, np.int64)
        self.raters = np.zeros(1, np.int32)
        self.mean = np.zeros(1, np.float32)
        self.announced = np.zeros(1, np.int32)  # the count that was last sent out
        self.stale = np.zeros(1, bool)


class ItemShard:
    def __init__(self, ownership: Ownership, outbox: Outbox) -> None:
        self.profiles = Profiles(Users(), HomeItems(), positive_shift(ownership.settings.scale))
        self.raters, self.items = self.profiles.users, self.profiles.items
        self.records: dict[int, Record] = {}
        self.incomplete: Bools = np.zeros(PARTITIONS, bool)
        """Partitions that still lack the ratings of some running owner."""
        self._checkpointed: Bools = np.zeros(PARTITIONS, bool)
        """Partitions whose checkpoint rests on more ratings than have come."""
        self.edits = 0
        """Roughly how many ratings were added, changed or deleted."""
        self.item_readers = Subscriptions(outbox, Topic.CHANGED_ITEM_PARTITIONS)
        self.record_readers = Subscriptions(outbox, Topic.CHANGED_RECORD_PARTITIONS)
        self._ownership = ownership
        self._outbox = outbox

    @property
    def busy(self) -> bool:
        return bool(len(self.current(self.items.stale)))

    @property
    def _frozen(self) -> Bools:
        return self.incomplete | self._checkpointed

    def current(self, chosen: Bools) -> Ints:
        """The chosen slots whose partitions are served, and have the ratings to be refitted."""
        slots = np.flatnonzero(chosen)
        return slots[
            (self._ownership.served & ~self._frozen)[partitions_of(self.items.keys[slots])]
        ]

    def take(self, ratings: Ratings) -> None:
        """Replace all that these users have rated here."""
        self._put(ratings.batch.only(self._serves_entries(ratings.batch)), ratings)

    def take_pairs(self, pairs: Bools, ratings: Ratings) -> None:
        """Replace the ratings in these cells of (user partition, item partition)."""
        self._put(
            self._outside(pairs).merged(ratings.batch.only(self._serves_entries(ratings.batch))),
            ratings,
        )

    def take_norms(self, users: Keys, norms: Floats) -> None:
        slots = self.raters.find(users)
        self.raters.norm[slots[slots != NOBODY]] = norms[slots != NOBODY]

    def take_records(self, snapshot: UserSnapshot) -> None:
        owners = self.records.keys() & set(snapshot.ratings.users.tolist())
        old = {self.records.pop(key) for key in owners}
        keys = keys_of(record.item for record in snapshot.records).tolist()
        self.records.update(zip(keys, snapshot.records, strict=True))
        changed = keys_of(record.item for record in old.symmetric_difference(snapshot.records))
        self.record_readers.notify(partitions_of(changed))

    def drop(self, partitions: Bools) -> None:
        self._put(self._outside(np.broadcast_to(partitions, (PARTITIONS, PARTITIONS))), None)
        self.items.remove(self.items.slots_in(partitions))
        self.records = {k: it for k, it in self.records.items() if not partitions[partitions_of(k)]}
        self._checkpointed &= ~partitions

    def rely_on_checkpoint(self, partitions: Bools) -> None:
        """Keep what was restored until the ratings of every partition of users have come."""
        self._checkpointed |= partitions

    def note_missing(self, from_owners: Bools, at_all: Bools) -> None:
        """Say which partitions lack ratings that running owners have, and which lack any."""
        frozen = self._frozen
        self.incomplete = from_owners
        self._checkpointed &= at_all | ~self._ownership.served
        if (thawed := frozen & ~self._frozen).any():
            self.items.stale[self.items.slots_in(thawed)] = True

    def recount(self) -> None:
        """Bring the statistics up to date, and drop the items that have lost their last rating."""
        items, slots = self.items, self.current(self.items.stale)
        if not len(slots):
            return
        items.stale[slots] = False
        ratings, counts = self.profiles.by_item(slots), items.count[slots]
        latest = digests(counts, self.raters.keys[ratings.indices], ratings.data)
        changed = latest != items.digest[slots]
        self.edits += int(np.maximum(np.abs(counts - items.raters[slots]), changed).sum())
        items.digest[slots], items.raters[slots] = latest, counts
        items.mean[slots] = sums(counts, ratings.data) / np.maximum(counts, 1)
        told = items.announced[slots]
        news = np.flatnonzero(np.abs(counts - told) > COUNT_CHANGE * told)
        items.announced[slots[news]] = counts[news]
        keys = items.keys[slots]
        self._outbox.put_for_readers(Topic.ITEMS, keys[news], ratings[news], self.raters.keys)
        self.item_readers.notify(partitions_of(keys[counts == 0]))
        items.remove(slots[counts == 0])

    def counts(self, items: Keys) -> ItemCounts:
        """At least 1 each, since whoever asks has a rater."""
        return ItemCounts(items, np.maximum(self.items.raters[self.items.find(items)], 1))

    def get_statistics(self, request: GetItemStatistics) -> ItemStatistics:
        keys = np.array([request.item])
        self._ownership.require(keys)
        slot = self.items.find(keys)[0]
        if self.incomplete[partitions_of(request.item)] and not self.items.raters[slot]:
            raise Unavailable("the ratings of this item have not all come yet")
        return ItemStatistics(int(self.items.raters[slot]), float(self.items.mean[slot]))

    def save(self, partitions: Bools) -> SavedItems:
        items, slots = self.items, self.items.slots_in(partitions)
        slots = slots[items.raters[slots] > 0]
        names, digest = items.name[slots].tolist(), items.digest[slots]
        return SavedItems(items.keys[slots], names, digest, items.raters[slots], items.mean[slots])

    def restore(self, saved: SavedItems) -> None:
        items = self.items
        slots = items.add(saved.keys)
        items.name[slots], items.digest[slots] = objects(saved.names), saved.digests
        items.raters[slots] = items.announced[slots] = saved.raters
        items.mean[slots] = saved.means

    def _serves_entries(self, batch: Batch) -> Bools:
        return self._ownership.serves(batch.items)[batch.columns]

    def _outside(self, pairs: Bools) -> Batch:
        """The raters of the pairs' user partitions, with only their ratings outside the pairs."""
        raters = self.raters
        slots = np.flatnonzero(raters.used & pairs.max(axis=1)[partitions_of(raters.keys)])
        return self.profiles.batch(slots, lambda u, i: ~pairs[partitions_of(u), partitions_of(i)])

    def _put(self, batch: Batch, sent: Ratings | None) -> None:
        raters, items = self.raters, self.items
        users, touched = self.profiles.differences(batch)
        if len(users):
            batch = batch.rows(np.isin(batch.users, users))
            norms = raters.norm[raters.find(batch.users)]
            slots = self.profiles.put(batch)
            raters.norm[slots] = norms
            self.profiles.remove(slots[batch.lengths == 0])
            items.stale[items.find(distinct(touched))] = True
        if sent:
            self.take_norms(sent.batch.users, sent.norms)
            slots = items.find(sent.batch.items)
            items.name[slots[slots != NOBODY]] = objects(sent.item_names)[slots != NOBODY]
