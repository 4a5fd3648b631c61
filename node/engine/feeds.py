"""Each node streams its changes to every owner, itself included, in one kind of message.

A feed carries what changed between two readings of the sender's clock: users' ratings of the items
that the receiver homes, which profiles changed at all (for caches), and model rows. All of it
replaces, never adds, so repeats do no harm. When a node restarts or its placement changes it takes
a new incarnation, and the feeds from it and to it start again from zero.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.sparse import csr_array

from node import blend
from node.arrays import Bools, Floats, Ints, Keys, row_numbers
from node.engine.facts import ItemRows, item_rows, store_item_rows
from node.engine.state import State
from node.engine.steps import Steps, ask
from node.errors import Unavailable
from node.ids import NOBODY, PARTITIONS, partitions_of
from node.profiles import Batch
from node.wire.codec import Request
from node.wire.fields import Count, Doubles, Flags, KeyList, ValueRows, Values, same_length

PAGE = 1_000_000
"""Ratings in one feed, about."""

Totals = tuple[Floats, Floats]
_TOTAL_SIZES = blend.USER_TOTALS, blend.ITEM_TOTALS


def _no_totals() -> list[Floats]:
    return [np.zeros(size) for size in _TOTAL_SIZES]


@dataclass(frozen=True)
class Progress:
    """Sent once the feed has caught up with its sender."""

    step: Count
    items_at: Count
    records_at: Count


@dataclass(frozen=True)
class Receipt:
    in_order: bool


@dataclass(frozen=True)
class Feed(Request[Receipt]):
    sender: str
    incarnation: Count
    since: Count
    until: Count
    loaded: Flags
    """The sender's partitions."""
    homed: Flags
    """The receiver's, as the sender sees them."""
    roster: KeyList
    """When `since` is zero: all of the sender's users."""
    changed: KeyList
    emptied: KeyList
    ratings: Batch
    norms: Values
    item_names: list[str]
    users: KeyList
    user_models: ValueRows
    items: ItemRows
    totals: tuple[Doubles | None, Doubles | None]
    """Over the sender's users, and its items; None if they have not changed."""
    progress: Progress | None

    def __post_init__(self) -> None:
        same_length(self.loaded, self.homed, range(PARTITIONS))
        same_length(self.ratings.users, self.norms)
        same_length(self.ratings.items, self.item_names)
        same_length(self.users, self.user_models)
        same_length(self.user_models.T, range(blend.USER_SHARED))
        for totals, size in zip(self.totals, _TOTAL_SIZES, strict=True):
            if totals is not None:
                same_length(totals, range(size))

    @property
    def light(self) -> bool:
        rows = len(self.changed) + len(self.users) + len(self.items.items)
        return self.since > 0 and not len(self.ratings.users) and rows <= 4_000


@dataclass
class Heard:
    incarnation: int = 0
    until: int = 0
    progress: Progress | None = None
    totals: list[Floats] = field(default_factory=_no_totals)


@dataclass
class Feeds:
    """`on_changed` gets the keys of profiles that changed, and of those that are now empty."""

    state: State
    random: np.random.Generator
    on_changed: Callable[[Keys, Keys], None]
    heard: dict[str, Heard] = field(default_factory=lambda: defaultdict(Heard))
    received: int = 0
    ratings_received: int = 0
    _incarnation: int = 0
    _sent: dict[str, int] = field(default_factory=dict)
    _totals: list[Floats] = field(default_factory=_no_totals)
    _totals_at: list[int] = field(default_factory=lambda: [0, 0])

    def restart(self) -> None:
        self._incarnation = int(self.random.integers(1, 2**62))
        self._sent = {}
        for node in self.heard.keys() - self.state.placement.placed:
            del self.heard[node]
        self.state.stamps()

    @property
    def behind(self) -> list[str]:
        """Owners that have yet to hear something."""
        state = self.state
        owners = state.placement.owners if state.me in state.placement.owners else []
        return [node for node in owners if self._sent.get(node, 0) < state.clock]

    @property
    def sent_until(self) -> int:
        """The stamp up to which every owner has taken this node's changes."""
        return min((self._sent.get(node, 0) for node in self.state.placement.owners), default=0)

    @property
    def complete(self) -> bool:
        """Whether every owner has fed this node in full."""
        return all(self.heard[node].progress for node in self.state.placement.owners)

    @property
    def totals(self) -> Totals:
        """Over the whole cluster, as far as its owners have been heard."""
        users, items = _no_totals()
        for node in self.state.placement.owners:
            if (heard := self.heard[node]).progress:
                users += heard.totals[0]
                items += heard.totals[1]
        return users, items

    def flush(self, step: int, totals: Totals) -> Steps[bool]:
        """Send each owner its next feed. Returns whether all of them took it."""
        for side, latest in enumerate(totals):
            if not np.array_equal(latest, self._totals[side]):
                self._totals[side], self._totals_at[side] = latest, int(self.state.stamps()[0])
        sent, groups = self._sent, defaultdict(list)
        for node in self.behind:
            groups[sent.setdefault(node, 0)].append(node)
        feeds: dict[str, Feed] = {}
        for since, nodes in groups.items():
            feeds |= self._compose(since, nodes, step)
        receipts = yield from ask(feeds)
        for node, receipt in receipts.items():
            if node in sent:  # else it took a new incarnation meanwhile
                sent[node] = feeds[node].until if receipt.in_order else 0
        return len(receipts) == len(feeds)

    def _compose(self, since: int, nodes: list[str], step: int) -> dict[str, Feed]:
        state, placement = self.state, self.state.placement
        users, items = state.own.users, state.home.items
        rated = np.flatnonzero(users.rated_at > since)
        rated = rated[users.rated_at[rated].argsort()]
        fitting = int(users.length[rated].cumsum().searchsorted(PAGE)) + 1
        until = int(users.rated_at[rated[fitting - 1]]) if fitting < len(rated) else state.clock
        rated = rated[:fitting]

        def recent(stamps: Ints) -> Ints:
            return np.flatnonzero((stamps > since) & (stamps <= until))

        ratings = state.own.batch(rated)
        homes = placement.owner_of(ratings.items)[ratings.columns]
        user_slots, item_slots = recent(users.published_at), recent(items.published_at)
        user_readers = self._readers(state.own.matrix(user_slots), state.own.items.keys)
        item_readers = self._readers(state.by_item[item_slots], state.home.users.keys)
        progress = Progress(step, state.items_at, state.records_at)
        user_totals, item_totals = (
            totals if at > since else None
            for totals, at in zip(self._totals, self._totals_at, strict=True)
        )
        feeds = {}
        for node in nodes:
            number = placement.owners.index(node)
            theirs, slots = ratings.only(homes == number), user_slots[user_readers[number]]
            feeds[node] = Feed(
                sender=state.me,
                incarnation=self._incarnation,
                since=since,
                until=until,
                loaded=state.loaded.copy(),
                homed=placement.owned_by(node),
                roster=users.keys[users.length > 0] if since == 0 else users.keys[:0],
                changed=users.keys[recent(users.changed_at)],
                emptied=ratings.users[ratings.lengths == 0],
                ratings=theirs,
                norms=users.norm[rated],
                item_names=state.own.items.name[state.own.items.find(theirs.items)].tolist(),
                users=users.keys[slots],
                user_models=users.model[slots, : blend.USER_SHARED],
                items=item_rows(state, item_slots[item_readers[number]]),
                totals=(user_totals, item_totals),
                progress=progress if until == state.clock else None,
            )
        return feeds

    def _readers(self, ratings: csr_array, counterparts: Keys) -> Bools:
        """(owners + 1, rows): who owns a counterpart of each row. The last line is nobody."""
        placement = self.state.placement
        readers = np.zeros((len(placement.owners) + 1, ratings.shape[0]), bool)
        owners = placement.owner_of(counterparts).take(ratings.indices)
        readers[owners, row_numbers(np.diff(ratings.indptr))] = True
        return readers

    def receive(self, feed: Feed, copies: Sequence[Keys]) -> Receipt:
        """`copies` are the keys of each cache of profiles here."""
        state, heard = self.state, self.heard[feed.sender]
        mine, theirs = (state.placement.owned_by(node) for node in (state.me, feed.sender))
        if (feed.homed != mine).any() or (feed.loaded & ~theirs).any():
            raise Unavailable("the sender sees another placement")
        if feed.incarnation != heard.incarnation and feed.sender != state.me:
            self._sent.pop(feed.sender, None)
        if feed.since == 0:
            heard = self.heard[feed.sender] = Heard(feed.incarnation)
            self._drop_missing(feed, np.concatenate(copies))
        elif feed.incarnation != heard.incarnation or feed.since > heard.until:
            return Receipt(in_order=False)
        elif feed.until <= heard.until:
            return Receipt(in_order=True)

        heard.until = feed.until
        self.received += 1
        self.ratings_received += len(feed.ratings.users)
        self.on_changed(feed.changed, feed.emptied)
        if len(feed.ratings.users):
            state.take_at_home(feed.ratings, feed.norms, feed.item_names)
        self._take_users(feed.users, feed.user_models)
        store_item_rows(state, feed.items, fed=True)
        for side, totals in enumerate(feed.totals):
            if totals is not None:
                heard.totals[side] = totals.copy()  # a view would keep the whole message alive
        if feed.progress:
            if not heard.progress or heard.progress.items_at != feed.progress.items_at:
                state.item_revisions[theirs] += 1
            if not heard.progress or heard.progress.records_at != feed.progress.records_at:
                state.record_revisions[theirs] += 1
            heard.progress = feed.progress
        return Receipt(in_order=True)

    def _take_users(self, keys: Keys, models: Floats) -> None:
        home = self.state.home
        slots = home.users.find(keys)
        news = (slots != NOBODY) & (home.users.model[slots] != models).any(axis=1)
        home.users.model[slots[news]] = models[news]
        home.items.dirty[home.columns[home.positions(slots[news])]] = True

    def _drop_missing(self, feed: Feed, known_users: Keys) -> None:
        """Users of the sender's partitions who were deleted while we were not listening."""

        def missing(keys: Keys) -> Keys:
            keys = keys[(keys != NOBODY) & feed.loaded[partitions_of(keys)]]
            return keys[~np.isin(keys, feed.roster)]

        gone = missing(known_users)
        self.on_changed(gone, gone)
        gone = missing(self.state.home.users.keys)
        self.state.take_at_home(Batch.empty(gone), np.zeros(len(gone), np.float32), [])
