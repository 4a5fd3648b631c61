"""What a feed carries: read from the sender's parts by topic, and handed to the receiver's."""

from dataclasses import dataclass

import numpy as np

from node.arrays import Bools, Keys
from node.arrays.keys import PARTITIONS, partitions_of
from node.arrays.ragged import distinct
from node.engine.parts import Parts
from node.model.item_copies import ItemRows
from node.model.shared_prior import PriorUpdate, TotalsReport
from node.model.user_model import RaterRows
from node.shard.items import ItemCounts, Ratings
from node.shard.outbox import NO_KEYS, Entries, Outbox, Topic
from node.wire.fields import Count, KeyList, indexes


@dataclass(frozen=True)
class Changes:
    ratings: Ratings | None = None
    rater_rows: RaterRows | None = None
    wanted_items: KeyList | None = None
    counts: ItemCounts | None = None
    item_rows: ItemRows | None = None
    moved_item_rows: ItemRows | None = None
    changed_profiles: KeyList | None = None
    erased_users: KeyList | None = None
    changed_item_partitions: KeyList | None = None
    changed_record_partitions: KeyList | None = None
    totals: TotalsReport | None = None
    prior: PriorUpdate | None = None
    passes: Count = 0
    """How many passes of learning lie between the model rows and the last new rating."""

    def __post_init__(self) -> None:
        for partitions in (self.changed_item_partitions, self.changed_record_partitions):
            if partitions is not None:
                indexes(partitions, PARTITIONS)

    @property
    def size(self) -> int:
        """The ratings and rows that it holds."""
        rows = self.rater_rows, self.item_rows, self.moved_item_rows
        ratings = len(self.ratings.batch.values) if self.ratings else 0
        return ratings + sum(len(some.models) for some in rows if some)


def collect(parts: Parts, entries: Entries, homed: Bools) -> Changes:
    """`homed` are the receiver's partitions."""
    learning = parts.learning

    def served(*topics: Topic) -> Keys:
        if not (found := [entries[topic] for topic in topics if topic in entries]):
            return NO_KEYS
        keys = distinct(np.concatenate(found))
        return keys[parts.ownership.serves(keys)]

    def at_home(users: Keys, items: Keys) -> Bools:
        return homed[partitions_of(items)]

    rerated, raters = served(Topic.RATINGS), served(Topic.RATINGS, Topic.RATER_ROWS)
    items, moved = served(Topic.ITEMS), served(Topic.MOVED_ITEMS)
    unmoved = items[~np.isin(items, moved)] if len(moved) else items
    return Changes(
        ratings=parts.users.ratings(rerated, at_home) if len(rerated) else None,
        rater_rows=learning.users.rater_rows(raters) if len(raters) else None,
        wanted_items=entries.get(Topic.WANTED_ITEMS),
        counts=parts.items.counts(items) if len(items) else None,
        item_rows=learning.items.item_rows(unmoved) if len(unmoved) else None,
        moved_item_rows=learning.items.item_rows(moved) if len(moved) else None,
        changed_profiles=entries.get(Topic.CHANGED_PROFILES),
        erased_users=entries.get(Topic.ERASED_USERS),
        changed_item_partitions=entries.get(Topic.CHANGED_ITEM_PARTITIONS),
        changed_record_partitions=entries.get(Topic.CHANGED_RECORD_PARTITIONS),
        totals=learning.report() if Topic.TOTALS in entries else None,
        prior=learning.aggregator.update if Topic.PRIOR in entries else None,
        passes=learning.passes,
    )


def apply(parts: Parts, outbox: Outbox, sender: str, changes: Changes) -> None:
    learning, copies = parts.learning, parts.learning.users.copies
    if changes.ratings:
        parts.items.take(changes.ratings)
    if changes.rater_rows or changes.moved_item_rows:
        learning.follow_passes(changes.passes)
    if changes.rater_rows:
        learning.items.take(changes.rater_rows)
    if changes.wanted_items is not None:
        outbox.put(Topic.ITEMS, sender, changes.wanted_items)
    if changes.counts:
        parts.users.take_counts(changes.counts)
    if changes.item_rows:
        copies.take(changes.item_rows, moved=False)
    if changes.moved_item_rows:
        copies.take(changes.moved_item_rows, moved=True)
    if changes.changed_profiles is not None:
        parts.overlay.cache.outdate(changes.changed_profiles)
        parts.friends.cache.outdate(changes.changed_profiles)
    if changes.erased_users is not None:
        parts.overlay.forget(changes.erased_users)
        parts.friends.cache.blank_names(changes.erased_users)
        parts.lists.forget(changes.erased_users)
        parts.schedule.note_erasure()
    if changes.changed_item_partitions is not None:
        copies.outdate(changes.changed_item_partitions)
    if changes.changed_record_partitions is not None:
        parts.catalogue.outdate(changes.changed_record_partitions)
    if changes.totals:
        learning.aggregator.take(sender, changes.totals)
    if changes.prior:
        learning.take_update(sender, changes.prior)


def follow_new_owner(parts: Parts, partitions: Bools) -> None:
    """These partitions have a new owner, which does not know what has been copied from them."""
    if len(parts.users.users):
        # The old owner may have deleted a user, and died before it told this node.
        parts.schedule.note_erasure()
    parts.overlay.cache.outdate_partitions(partitions)
    parts.friends.cache.outdate_partitions(partitions)
    parts.learning.users.copies.outdate(partitions)
    parts.catalogue.outdate(partitions)
    parts.users.want_items(parts.ownership.served, partitions)
