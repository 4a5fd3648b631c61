"""What a node knows of the users that it answers for and of the items that it homes."""

from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_array

from node import blend
from node.arrays import Bools, Floats, Ints, Keys
from node.cluster.placement import Placement
from node.engine.holdings import Holdings, Record
from node.errors import Unavailable
from node.ids import NOBODY, PARTITIONS, keys_of, partitions_of
from node.profiles import Batch, Items, Profiles, Users
from node.settings import Settings, positive_shift
from node.table import Table


class Fitted(Table):
    """The columns of rows that this node fits. Columns named `*_at` hold `State.clock` stamps."""

    width: ClassVar[int]

    def __init__(self) -> None:
        super().__init__()
        self.name = np.full(1, "", object)
        self.model: Floats = np.zeros((1, self.width), np.float32)
        self.dirty = np.zeros(1, bool)  # its inputs have moved
        self.forced = np.zeros(1, bool)  # its ratings changed: publish it however little it moves
        self.published_at = np.zeros(1, np.int64)


class OwnUsers(Users, Fitted):
    width = blend.USER_WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.unfitted = np.zeros(1, bool)  # the model does not reflect the latest ratings yet
        self.drifted = np.zeros(1, bool)  # refitted since its residuals were last checked
        self.crowd = np.zeros(1, np.float32)  # how many ratings its items have, from anyone
        self.friends = np.full(1, None, object)  # keys
        self.trusted = np.full(1, None, object)  # their slots in `Trusted`
        self.links = np.zeros(1, np.int32)
        self.rated_at = np.zeros(1, np.int64)
        self.changed_at = np.zeros(1, np.int64)  # ratings or residuals
        self.linked_at = np.zeros(1, np.int64)


class KnownItems(Items):
    """Copies from item homes: of what own users rated, and of what was asked about."""

    def __init__(self) -> None:
        super().__init__()
        self.name = np.full(1, "", object)
        self.model: Floats = np.zeros((1, blend.ITEM_SHARED), np.float32)
        self.raters = np.zeros(1, np.int32)
        self.mean = np.zeros(1, np.float32)
        self.rated_here = np.zeros(1, bool)  # now or earlier; else it was only asked about
        self.news = np.zeros(1, bool)  # changed since its raters here were last fitted
        self.fed = np.zeros(1, bool)  # the home sends its changes unasked
        self.revision = np.zeros(1, np.int64)  # of its partition, when it was last fetched


class Raters(Users):
    def __init__(self) -> None:
        super().__init__()
        self.model: Floats = np.zeros((1, blend.USER_SHARED), np.float32)


class HomeItems(Items, Fitted):
    width = blend.ITEM_WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.raters = np.zeros(1, np.int32)  # as of the last fit, like the mean
        self.mean = np.zeros(1, np.float32)


class State:
    def __init__(self, me: str, settings: Settings, placement: Placement) -> None:
        shift = positive_shift(settings.scale)
        self.me = me
        self.settings = settings
        self.placement = placement
        self.loaded: Bools = np.zeros(PARTITIONS, bool)
        """Partitions that this node owns and has read from storage."""
        self.own = Profiles(OwnUsers(), KnownItems(), shift)
        self.home = Profiles(Raters(), HomeItems(), shift)
        """Everyone's ratings of the items homed here."""
        self.records: dict[int, Record] = {}
        self.clock = 0
        """Counts changes that peers must hear of."""
        self.items_at = self.records_at = 0
        self.item_revisions = np.ones(PARTITIONS, np.int64)
        self.record_revisions = np.ones(PARTITIONS, np.int64)
        """Raised when a partition's home reports a change, which outdates what was fetched."""
        totals = np.zeros(blend.USER_TOTALS), np.zeros(blend.ITEM_TOTALS)
        self.prior = blend.Prior.of(*totals, settings.scale)
        self._by_item: csr_array | None = None

    def stamps(self, count: int = 1) -> Ints:
        self.clock += count
        return np.arange(self.clock - count, self.clock) + 1

    def require(self, keys: Keys) -> None:
        if not self.loaded[partitions_of(keys)].all():
            raise Unavailable("this node does not answer for that partition now")

    def rated_slots(self, users: Keys) -> Ints:
        """Slots in `own`, with `NOBODY` also for users who have no ratings."""
        slots = self.own.users.find(users)
        return np.where(self.own.users.length[slots] > 0, slots, NOBODY)

    @property
    def by_item(self) -> csr_array:
        """`home` turned round: (item slots, rater slots)."""
        if self._by_item is None:
            self._by_item = self.home.matrix(slice(None)).T.tocsr()
        return self._by_item

    def take_in(self, holdings: Holdings) -> Ints:
        """Returns the slots of the users who have just lost their last rating."""
        users, items, batch = self.own.users, self.own.items, holdings.ratings
        self._take_records(batch.users, holdings.records)
        changed, touched = self.own.differences(batch)
        new_items = items.find(batch.items) == NOBODY
        slots = self.own.put(batch.rows(changed))
        self._start(items, batch.items[new_items], blend.fresh_items)
        rated = items.find(batch.items)
        items.name[rated], items.rated_here[rated] = holdings.item_names, True
        items.fed[items.find(touched)] = False
        users.name[slots] = np.where(users.length[slots], objects(holdings.names)[changed], "")
        users.dirty[slots] = users.forced[slots] = users.unfitted[slots] = users.length[slots] > 0
        users.rated_at[slots] = users.changed_at[slots] = self.stamps(len(slots))

        links = np.array([0 if keys is None else len(keys) for keys in holdings.friends], np.int32)
        linked = (links > 0) | (users.links[users.find(batch.users)] > 0)
        with_links = users.add(batch.users[linked])
        users.friends[with_links] = objects(holdings.friends)[linked]
        users.links[with_links] = links[linked]
        users.linked_at[with_links] = self.stamps(len(with_links))
        return slots[users.length[slots] == 0]

    def drop_unused(self, sent_until: int, links_followed_at: int) -> None:
        """Free the rows of own users who have nothing left, and of items that they rate no more.

        Feeds report a deletion from the user's empty row, so every owner must have been sent it.
        """
        users, items = self.own.users, self.own.items
        empty = users.used & (users.length == 0) & (users.links == 0)
        empty &= users.changed_at <= sent_until
        self.own.remove(np.flatnonzero(empty & (users.linked_at <= links_followed_at)))
        items.remove(items.unpinned(items.rated_here & (items.count == 0)))

    def take_at_home(self, batch: Batch, norms: Floats, names: list[str]) -> None:
        """Replace what these users have rated of the items homed here."""
        raters, items = self.home.users, self.home.items
        changed, touched = self.home.differences(batch)
        if changed.any():
            new = batch.users[changed & (raters.find(batch.users) == NOBODY)]
            slots = self.home.put(batch.rows(changed))
            self._start(raters, new, blend.fresh_users)
            self.home.remove(slots[raters.length[slots] == 0])
            items.name[items.find(batch.items)] = names
            slots = items.find(touched)
            items.dirty[slots] = items.forced[slots] = True
            self._by_item = None
        raters.norm[raters.present(batch.users)] = norms[batch.lengths > 0]

    def _start(self, table: KnownItems | Raters, keys: Keys, fresh: Any) -> None:
        table.model[table.find(keys)] = fresh(keys, self.prior)[:, : table.model.shape[1]]

    def _take_records(self, owners: Keys, records: list[Record]) -> None:
        old = [self.records.pop(key) for key in self.records.keys() & set(owners.tolist())]
        keys = keys_of(record.item for record in records).tolist()
        self.records.update(zip(keys, records, strict=True))
        if set(old) != set(records):
            self.records_at = int(self.stamps()[0])


def objects(values: list[Any]) -> np.ndarray:
    """A flat array of these objects, whatever they are."""
    return np.fromiter(values, object, len(values))
