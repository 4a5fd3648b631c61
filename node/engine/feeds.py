"""The feeds in which nodes tell each other of changes: ratings, model rows and outdated copies.

A node sends a peer one feed at a time, and only when the outbox has something for it. Everything
in a feed replaces and never adds, so a repeat does no harm.

A node gives each partition a new token whenever it starts to serve it, and every feed carries the
sender's tokens. A home knows from them which pairs of (user partition, item partition) it lacks,
and asks for just those ratings. So a move costs the ratings of the partitions that moved.

Feeds between two nodes belong to a session. A sender that may have left something out, as while it
took the peer for dead, starts a new one, and the peer then treats all of its tokens as new.
"""

from dataclasses import dataclass, field

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import PARTITIONS, partitions_of
from node.arrays.ragged import distinct
from node.cluster.placement import Placement
from node.cluster.settings import Scale
from node.engine.changes import Changes, apply, collect, follow_new_owner
from node.engine.parts import Parts
from node.shard.items import Ratings
from node.shard.outbox import NO_KEYS, Entries, Outbox, Topic
from node.wire.codec import Done, Request
from node.wire.errors import Unavailable
from node.wire.fields import Count, Counts, KeyList, PartitionSet, indexes, same_length

PAGE_RATINGS, PAGE_ROWS = 1_000_000, 200_000
"""About the most that one feed holds of ratings, and of each kind of row."""
_URGENT = {Topic.HELLO, Topic.ERASED_USERS, Topic.CHANGED_RECORD_PARTITIONS, Topic.PRIOR}


@dataclass(frozen=True)
class Resync:
    pairs: Counts
    """Each is `user partition * PARTITIONS + item partition`."""
    ratings: Ratings
    """All that the sender has in those pairs."""

    def __post_init__(self) -> None:
        indexes(self.pairs, PARTITIONS**2)


@dataclass(frozen=True)
class Feed(Request[Done]):
    sender: str
    session: Count
    sequence: Count
    scale: Scale
    partitions: KeyList
    """Those that the sender serves."""
    tokens: KeyList
    homed: PartitionSet
    """The receiver's partitions, as the sender sees them."""
    rebuilding: bool
    wanted: Counts
    """The pairs that the sender lacks."""
    resync: Resync | None
    changes: Changes

    def __post_init__(self) -> None:
        same_length(self.partitions, self.tokens)
        indexes(self.partitions, PARTITIONS)
        indexes(self.wanted, PARTITIONS**2)

    @property
    def rating_count(self) -> int:
        sent = self.changes.ratings, self.resync and self.resync.ratings
        return sum(len(ratings.batch.values) for ratings in sent if ratings)

    @property
    def light(self) -> bool:
        return not self.resync and self.changes.size <= 1_000


def _no_pairs() -> Bools:
    return np.zeros((PARTITIONS, PARTITIONS), bool)


@dataclass
class _Peer:
    session: int
    sequence: int = 0
    their_session: int = 0
    their_sequence: int = 0
    tokens: Keys = field(default_factory=lambda: np.zeros(PARTITIONS, np.int64))
    owed: Ints = field(default_factory=lambda: NO_KEYS)
    """The pairs that it has asked for."""
    in_flight: Feed | None = None


class Feeds:
    def __init__(self, parts: Parts, outbox: Outbox, random: np.random.Generator) -> None:
        self.received = 0
        self.ratings_received = 0
        self._parts = parts
        self._ownership = parts.ownership
        self._outbox = outbox
        self._random = random
        self._peers: dict[str, _Peer] = {}
        self._tokens: Keys = np.zeros(PARTITIONS, np.int64)
        self._rebuilding = False
        self._missing, self._requested = _no_pairs(), _no_pairs()
        self.synchronised = True
        """Whether every partition that has an owner has sent its ratings of the items here."""

    @property
    def busy(self) -> bool:
        changed = self._rebuilding != self._parts.learning.rebuilding or self._parts.items.busy
        return changed or self._outbox.busy or not self.synchronised

    @property
    def urgent(self) -> bool:
        return not self.synchronised or self._outbox.has(_URGENT)

    def follow(self, old: Placement | None) -> None:
        """Called when the placement or the served partitions have changed."""
        placement, served = self._ownership.placement, self._ownership.served
        for node in self._peers.keys() - placement.running:
            del self._peers[node]
            self._outbox.close(node)
            self._parts.learning.restart_with(node)
        for node in sorted(placement.running):
            owned, peer = placement.owned_by(node), self._peers.get(node)
            # A peer that served partitions before this node knew of it was not sent their changes.
            if not peer or (old and peer.tokens[owned & ~old.owned_by(node)].any()):
                self._start_session(node)
        gained, changed = served & (self._tokens == 0), served != (self._tokens != 0)
        if changed.any():
            self._tokens = np.where(gained, self._new_id(), self._tokens * served)
            self._missing[:, changed], self._requested[:, changed] = served[changed], False
            self._parts.users.want_items(gained, np.ones(PARTITIONS, bool))
            self._outbox.put_for_all(Topic.HELLO)
        self._check_synchronised()

    def compose(self, now: float) -> dict[str, Feed]:
        """The next feed for each node that is ready for one. `settle` must follow for each."""
        self._parts.items.recount()
        if self._rebuilding != self._parts.learning.rebuilding:
            self._rebuilding = self._parts.learning.rebuilding
            self._outbox.put_for_all(Topic.HELLO)
        return {node: self._compose(node, now) for node in self._outbox.ready()}

    def settle(self, node: str, feed: Feed, delivered: bool) -> None:
        peer = self._peers.get(node)
        if peer and peer.in_flight is feed:
            peer.in_flight = None
            self._outbox.settle(node, delivered)
            if not delivered:
                self._requested.ravel()[feed.wanted] = False
                if feed.resync:
                    peer.owed = distinct(np.append(peer.owed, feed.resync.pairs))

    def receive(self, feed: Feed) -> None:
        ownership, node = self._ownership, feed.sender
        placement, peer = ownership.placement, self._peers.get(node)
        agreed = (feed.homed == placement.owned_by(ownership.me)).all()
        if not peer or not agreed or not placement.owned_by(node)[feed.partitions].all():
            raise Unavailable("the sender sees another placement")
        if feed.scale != ownership.settings.scale:
            raise Unavailable("the sender has other settings")
        if feed.session != peer.their_session:
            peer.their_session, peer.their_sequence = feed.session, 0
            peer.tokens, peer.owed = np.zeros(PARTITIONS, np.int64), NO_KEYS
            self._parts.learning.restart_with(node)
            self._outbox.put(Topic.HELLO, node)
        if feed.sequence <= peer.their_sequence:
            return
        peer.their_sequence = feed.sequence
        self.received += 1
        self.ratings_received += feed.rating_count
        self._take_tokens(node, peer, feed)
        if len(feed.wanted):
            peer.owed = distinct(np.append(peer.owed, feed.wanted))
            self._outbox.put(Topic.HELLO, node)
        if feed.resync:
            pairs = _as_matrix(feed.resync.pairs) & ownership.served
            self._parts.items.take_pairs(pairs, feed.resync.ratings)
            self._missing &= ~pairs
            self._check_synchronised()
        apply(self._parts, self._outbox, node, feed.changes)
        self._parts.learning.note_rebuilding(node, feed.rebuilding)

    def _new_id(self) -> int:
        return int(self._random.integers(1, 2**62))

    def _start_session(self, node: str) -> None:
        self._peers.setdefault(node, _Peer(0)).session = self._new_id()
        # The peer will forget what it was asked for, and what was reported to it.
        self._requested[self._ownership.placement.owned_by(node)] = False
        self._parts.learning.report_again_to(node)
        self._outbox.open(node)
        self._outbox.put(Topic.HELLO, node)

    def _take_tokens(self, node: str, peer: _Peer, feed: Feed) -> None:
        tokens = np.zeros(PARTITIONS, np.int64)
        tokens[feed.partitions] = feed.tokens
        new, peer.tokens = (tokens != peer.tokens) & (tokens != 0), tokens
        if new.any():
            self._missing[new], self._requested[new] = self._ownership.served, False
            follow_new_owner(self._parts, new)
            self._outbox.put(Topic.HELLO, node)
            self._check_synchronised()

    def _check_synchronised(self) -> None:
        owned = self._ownership.placement.owner_numbers >= 0
        lacking = self._missing[owned].max(axis=0, initial=False)
        self._parts.items.note_missing(lacking, self._missing.max(axis=0))
        self.synchronised = not lacking.any()

    def _compose(self, node: str, now: float) -> Feed:
        ownership, peer = self._ownership, self._peers[node]
        homed, entries = ownership.placement.owned_by(node), self._outbox.take(node, now)
        self._page(node, entries)
        resync = self._resync(node, peer, homed)
        if resync:
            entries[Topic.RATER_ROWS] = np.append(
                entries.get(Topic.RATER_ROWS, NO_KEYS), resync.ratings.batch.users
            )
        wanted = NO_KEYS
        if not self.synchronised:
            theirs = homed & (peer.tokens != 0)
            wanted = np.flatnonzero(self._missing & ~self._requested & theirs[:, None])
            self._requested.ravel()[wanted] = True
        peer.sequence += 1
        partitions = np.flatnonzero(self._tokens)
        peer.in_flight = Feed(
            sender=ownership.me,
            session=peer.session,
            sequence=peer.sequence,
            scale=ownership.settings.scale,
            partitions=partitions,
            tokens=self._tokens[partitions],
            homed=homed,
            rebuilding=self._rebuilding,
            wanted=wanted.astype(np.int32),
            resync=resync,
            changes=collect(self._parts, entries, homed),
        )
        return peer.in_flight

    def _page(self, node: str, entries: Entries) -> None:
        users = self._parts.users.users
        for topic, keys in entries.items():
            room = PAGE_ROWS
            if topic is Topic.RATINGS:
                ratings = users.length[users.find(keys)].cumsum()
                room = (
                    int(ratings.searchsorted(PAGE_RATINGS * len(self._ownership.placement.owners)))
                    + 1
                )
            if len(keys) > room:
                entries[topic] = keys[:room]
                self._outbox.postpone(node, topic, keys[room:])

    def _resync(self, node: str, peer: _Peer, homed: Bools) -> Resync | None:
        """The ratings that the peer has asked for, of as many user partitions as fit."""
        if not len(peer.owed):
            return None
        shard = self._parts.users
        pairs = _as_matrix(peer.owed) & self._ownership.served[:, None] & homed
        slots = shard.users.slots_in(pairs.max(axis=1))
        keys = shard.users.keys[slots]
        sizes = np.bincount(partitions_of(keys), shard.users.length[slots], PARTITIONS)
        sizes = sizes * pairs.mean(axis=1)
        later = (sizes.cumsum() - sizes > PAGE_RATINGS)[:, None]
        peer.owed, pairs = np.flatnonzero(pairs & later), pairs & ~later
        if len(peer.owed):
            self._outbox.put(Topic.HELLO, node)
        ratings = shard.ratings(keys, lambda u, i: pairs[partitions_of(u), partitions_of(i)])
        return Resync(np.flatnonzero(pairs).astype(np.int32), ratings.without_empty_rows())


def _as_matrix(pairs: Ints) -> Bools:
    matrix = _no_pairs()
    matrix.ravel()[pairs] = True
    return matrix
