"""The ratings and links of the users that this node owns, and who must hear when they change."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import NOBODY, digests, mix, partitions_of
from node.arrays.profiles import Batch, Items, Profiles, Users
from node.arrays.ragged import distinct, sums
from node.arrays.table import objects
from node.cluster.settings import positive_shift
from node.shard.items import ItemCounts, Ratings
from node.shard.outbox import Outbox, Topic
from node.shard.ownership import Ownership
from node.shard.snapshot import UserSnapshot
from node.shard.subscriptions import Subscriptions
from node.wire.codec import Request
from node.wire.fields import Flags, KeyList, Values, same_length

_ERASURES = 1_000


@dataclass(frozen=True)
class FoundProfiles:
    changed: Flags
    """For each user asked about: whether it has another version. The rest is of those alone."""
    ratings: Batch
    """An unknown user has an empty row."""
    residuals: Values
    names: list[str]
    digests: KeyList
    versions: KeyList

    def __post_init__(self) -> None:
        same_length(self.ratings.values, self.residuals)
        users = range(self.changed.sum())
        same_length(users, self.ratings.users, self.names, self.digests, self.versions)


@dataclass(frozen=True)
class GetProfiles(Request[FoundProfiles]):
    """The reader is told when one of these profiles next changes."""

    reader: str
    users: KeyList
    versions: KeyList
    """Of the copies that the reader has."""
    awaits_unknown: bool
    """Whether it is also to be told when a user who has no ratings gets some."""

    def __post_init__(self) -> None:
        same_length(self.users, self.versions)

    @property
    def light(self) -> bool:
        return len(self.users) <= 16


class OwnUsers(Users):
    def __init__(self) -> None:
        super().__init__()
        self.name = np.full(1, "", object)
        self.digest = np.zeros(1, np.int64)  # of the ratings
        self.version = np.zeros(1, np.int64)  # the digest, until there are residuals
        self.edits = np.zeros(1, np.int64)  # roughly, the ratings ever added, changed or deleted
        self.friends = np.full(1, None, object)  # keys
        self.links = np.zeros(1, np.int32)
        self.events = np.zeros(1, np.int32)
        self.rated_at = np.zeros(1, np.int64)  # on `UserShard.clock`, like the next
        self.linked_at = np.zeros(1, np.int64)


class RatedItems(Items):
    """`model.ItemCopies` adds, and evicts, rows for items that were only asked about."""

    def __init__(self) -> None:
        super().__init__()
        self.name = np.full(1, "", object)
        self.wanted = np.zeros(1, bool)  # its home has been asked for it
        self.raters = np.zeros(1, np.int32)  # its raters anywhere; 0 until the home has answered
        self.recounted = np.zeros(1, bool)


class UserShard:
    def __init__(self, ownership: Ownership, outbox: Outbox) -> None:
        shift = positive_shift(ownership.settings.scale)
        self.profiles = Profiles(OwnUsers(), RatedItems(), shift)
        self.users, self.items = self.profiles.users, self.profiles.items
        self.clock = 0
        """Rises with each change of ratings or links."""
        self.removed_at = 0
        """When a user last lost all ratings or links here."""
        self.edits = 0
        """Roughly how many ratings were added, changed or deleted after they were loaded."""
        self.subscriptions = Subscriptions(outbox, Topic.CHANGED_PROFILES)
        self._erased = 0
        self._ownership = ownership
        self._outbox = outbox

    def rated_slots(self, users: Keys) -> Ints:
        """Their slots, with `NOBODY` also for users who have no ratings."""
        slots = self.users.find(users)
        return np.where(self.users.length[slots] > 0, slots, NOBODY)

    def take(self, snapshot: UserSnapshot) -> None:
        """Replace what these users have, and tell the homes and readers of those that it serves."""
        users, batch = self.users, snapshot.ratings
        latest = digests(batch.lengths, batch.items[batch.columns], batch.values)
        before = users.find(batch.users)
        changed = latest != users.digest[before]
        had_rows = users.length[before] + users.links[before] > 0
        self.clock += 1
        if changed.any():
            self._rerate(batch.rows(changed), latest[changed], objects(snapshot.names)[changed])
            known = self.items.find(batch.items)
            self.items.name[known[known != NOBODY]] = objects(snapshot.item_names)[known != NOBODY]
        self._relink(batch.users, snapshot.friends)
        recounted = snapshot.events != users.events[users.find(batch.users)]
        slots = users.add(batch.users[recounted])
        users.events[slots] = snapshot.events[recounted]
        if (had_rows & (batch.lengths == 0)).any():
            self.removed_at = self.clock
        slots = users.present(batch.users)
        empty = slots[users.length[slots] + users.links[slots] + users.events[slots] == 0]
        if len(empty):
            self.profiles.remove(empty)

    def count_as_new(self, partitions: Bools) -> None:
        """The ratings that were loaded for these partitions have never been learned from."""
        self.edits += int(self.users.length[self.users.slots_in(partitions)].sum())

    def drop(self, partitions: Bools) -> None:
        slots = self.users.slots_in(partitions)
        rated = self._rated_by(slots)
        self.profiles.remove(slots)
        self._drop_unrated(rated)
        self.removed_at = self.clock = self.clock + 1

    def want_items(self, user_partitions: Bools, item_partitions: Bools) -> None:
        """Ask the homes again for those users' items in those partitions."""
        rated = self._rated_by(self.users.slots_in(user_partitions))
        rated = rated[item_partitions[partitions_of(self.items.keys[rated])]]
        self.items.raters[rated] = 0
        self._want(rated)

    def take_counts(self, counts: ItemCounts) -> None:
        slots = self.items.find(counts.items)
        wanted = self.items.wanted[slots]
        self.items.raters[slots[wanted]] = counts.raters[wanted]
        self.items.recounted[slots[wanted]] = True

    def take_recounted(self) -> Ints:
        """The slots of users who rated an item whose count has arrived since the last call."""
        slots = np.flatnonzero(self.items.recounted)
        self.items.recounted[slots] = False
        return self.raters_of(slots)

    def raters_of(self, items: Ints) -> Ints:
        return distinct(self.profiles.by_item(items).indices) if len(items) else items

    def pools(self, slots: Ints) -> tuple[Floats, Bools]:
        """How many ratings each user's items have in all, and whether every home has said so."""
        counts = self.items.raters[self.profiles.columns[self.profiles.positions(slots)]]
        lengths = self.users.length[slots]
        return sums(lengths, counts.astype(float)), sums(lengths, counts == 0) == 0

    def set_residuals(self, slots: Ints, residuals: Floats) -> None:
        """`residuals` holds these users' entries end to end."""
        profiles, users = self.profiles, self.users
        at = profiles.positions(slots)
        profiles.residuals[at] = residuals
        rest = digests(users.length[slots], self.items.keys[profiles.columns[at]], residuals)
        users.version[slots] = mix(users.digest[slots], rest)
        self.subscriptions.notify(users.keys[slots])

    def ratings(self, users: Keys, keep: Callable[[Keys, Keys], Bools]) -> Ratings:
        """The entries that `keep` chooses by user and item. An unknown user has an empty row."""
        slots = self.users.find(users)
        batch = replace(self.profiles.batch(slots, keep), users=users)
        names = self.items.name[self.items.find(batch.items)].tolist()
        return Ratings(batch, self.users.norm[slots], names)

    def get_profiles(self, request: GetProfiles) -> FoundProfiles:
        self._ownership.require(request.users)
        profiles, users = self.profiles, self.users
        slots = users.find(request.users)
        watched = (users.length[slots] > 0) | request.awaits_unknown
        self.subscriptions.subscribe(request.reader, request.users[watched])
        changed = users.version[slots] != request.versions
        slots = slots[changed]
        return FoundProfiles(
            changed,
            replace(profiles.batch(slots), users=request.users[changed]),
            profiles.residuals[profiles.positions(slots)],
            users.name[slots].tolist(),
            users.digest[slots],
            users.version[slots],
        )

    def _forget_unknown(self, erased: int) -> None:
        """After many erasures, drop the subscriptions to users who have no ratings.

        Readers are told, so those who still wait for such a user subscribe again.
        """
        self._erased += erased
        if self._erased > max(len(self.subscriptions) / 4, _ERASURES):
            keys, self._erased = self.subscriptions.keys[self.subscriptions.used], 0
            self.subscriptions.notify(keys[self.rated_slots(keys) == NOBODY])

    def _rerate(self, batch: Batch, latest: Keys, names: np.ndarray) -> None:
        users, profiles, outbox = self.users, self.profiles, self._outbox
        served = self._ownership.serves(batch.users)
        before = users.find(batch.users)
        formerly, lengths = self._rated_by(before), users.length[before]
        edits = np.maximum(np.abs(batch.lengths - lengths), 1)
        if served.any():
            self.edits += self._tell_homes(batch.rows(served))
        slots = profiles.put(batch)
        users.name[slots] = np.where(batch.lengths, names, "")
        users.digest[slots] = users.version[slots] = latest
        users.edits[slots] += edits
        users.rated_at[slots] = self.clock
        self._drop_unrated(formerly)
        rated = self._rated_by(slots[served])
        self._want(rated[~self.items.wanted[rated]])
        self.subscriptions.notify(batch.users)
        if len(erased := batch.users[served & (batch.lengths == 0)]):
            outbox.put_for_all(Topic.ERASED_USERS, erased)
            self._forget_unknown(len(erased))

    def _tell_homes(self, batch: Batch) -> int:
        """Queue each user for the homes of the items that change. Returns how many pairs do."""
        users, items = self.profiles.differences(batch)
        self._outbox.put_each(
            Topic.RATINGS,
            ((node, users[at]) for node, at in self._ownership.placement.split(items)),
        )
        return len(users)

    def _relink(self, keys: Keys, friends: list[Keys | None]) -> None:
        users, slots = self.users, self.users.find(keys)
        links = np.array([0 if some is None else len(some) for some in friends], np.int32)
        linked = links != users.links[slots]
        for at in np.flatnonzero(~linked & (links > 0)).tolist():
            linked[at] = not np.array_equal(users.friends[slots[at]], friends[at])  # type: ignore[arg-type]
        slots = users.add(keys[linked])
        users.friends[slots], users.links[slots] = objects(friends)[linked], links[linked]
        users.linked_at[slots] = self.clock

    def _rated_by(self, slots: Ints) -> Ints:
        return distinct(self.profiles.columns[self.profiles.positions(slots)])

    def _want(self, slots: Ints) -> None:
        self.items.wanted[slots] = True
        keys, placement = self.items.keys[slots], self._ownership.placement
        self._outbox.put_each(
            Topic.WANTED_ITEMS, ((n, keys[at]) for n, at in placement.split(keys))
        )

    def _drop_unrated(self, slots: Ints) -> None:
        items = self.items
        if len(slots := slots[items.count[slots] == 0]):
            items.wanted[slots], items.raters[slots] = False, 0
            unrated = np.zeros(len(items.keys), bool)
            unrated[slots] = True
            items.remove(items.unpinned(unrated))
