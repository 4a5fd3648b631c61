"""One node's derived state, and what its driver may do with it."""

from collections.abc import Generator, Iterable, Mapping
from typing import Any

import numpy as np

from node.arrays import Bools, Keys
from node.cluster.placement import Placement, pack
from node.cluster.settings import Settings
from node.engine import checkpoint
from node.engine.feeds import Feed, Feeds
from node.engine.parts import Parts
from node.model.item_copies import GetItemRows
from node.neighbours.exchange import Exchange
from node.neighbours.rounds import Overlay
from node.neighbours.search import Sample, answer_sample
from node.query.catalogue import GetRecords, get_records
from node.query.inspection import Inspect, Summary, inspect, trust_histogram
from node.query.popular import GetPopular
from node.query.prediction import Predict, Predictor
from node.query.recommendation import Recommend, Recommender
from node.query.recursion import Consult, Poll, Recursion
from node.shard.items import GetItemStatistics
from node.shard.outbox import NO_KEYS, Outbox
from node.shard.ownership import Ownership
from node.shard.snapshot import UserSnapshot
from node.shard.users import GetProfiles
from node.wire.codec import Done, Request
from node.wire.steps import Steps

QUERIES = (
    Consult,
    Poll,
    GetItemRows,
    GetItemStatistics,
    GetRecords,
    GetPopular,
    GetProfiles,
    Sample,
)
UPDATES = (Feed, Exchange)
"""What other engines send. Updates leave work for learning or gossip."""


class Engine(Parts):
    """Its driver calls `learn` and `gossip`, and sends `feeds`, whenever they may have work."""

    def __init__(
        self, me: str, settings: Settings, placement: Placement, random: np.random.Generator
    ) -> None:
        ownership = Ownership(me, settings, placement)
        outbox = Outbox(ownership)
        super().__init__(ownership, outbox, random)
        self.feeds = Feeds(self, outbox, random)
        self._random = random
        self.feeds.follow(None)

    @property
    def learning_busy(self) -> bool:
        return self.feeds.busy or self.learning.busy

    @property
    def gossip_busy(self) -> bool:
        return self._awaits_residuals or self.friends.busy or self.overlay.busy

    @property
    def learning_urgent(self) -> bool:
        """Whether there is more to do than to follow ordinary writes."""
        return self.learning.provisional or self.learning.in_bulk_fit or self.feeds.urgent

    @property
    def gossip_urgent(self) -> bool:
        return self._awaits_residuals or not self.friends.warm or self.overlay.urgent

    @property
    def _awaits_residuals(self) -> bool:
        return self.provisional and not self.learning.provisional

    @property
    def warm(self) -> bool:
        """Whether all that was loaded is as good here as it was where it came from."""
        return self.overlay.warm and self.friends.warm and self.learning.prior.known

    @property
    def ready(self) -> bool:
        """Whether the answers for the served partitions rest on nothing that is being rebuilt."""
        return not self.provisional and self.overlay.complete and self.friends.complete

    def configure(self, settings: Settings) -> None:
        """Take new settings. Another scale needs a new engine."""
        old, self.ownership.settings = self.ownership.settings, settings
        changed = {name for name, value in settings if value != getattr(old, name)}
        if changed & checkpoint.OVERLAY_SETTINGS:
            self.overlay = Overlay(self.ownership, self.users, self.items, self._random)
            self.overlay.load(self.ownership.loaded, None, lost=True)
            self.lists.clear()
        elif changed & checkpoint.TRUST_SETTINGS:
            self.overlay.retrust()
        if changed & (checkpoint.OVERLAY_SETTINGS | checkpoint.TRUST_SETTINGS):
            self.schedule.note_overlay_change()

    def place(self, placement: Placement) -> None:
        """Follow a new placement, and forget the partitions that are no longer wanted here."""
        ownership = self.ownership
        old, ownership.placement = ownership.placement, placement
        if (lost := ownership.loaded & ~placement.wanted_by(ownership.me)).any():
            ownership.loaded = ownership.loaded & ~lost
            self.lists.forget(self.users.users.keys[self.users.users.slots_in(lost)])
            self.users.drop(lost)
            self.items.drop(lost)
        self._serve(old)

    def load(
        self,
        partitions: Bools,
        snapshots: Iterable[UserSnapshot],
        saved: Mapping[int, bytes] | None,
        live: bool = False,
    ) -> None:
        """Take in wanted partitions' stored rows, and go on from their checkpoints.

        `saved` is None in a cluster that has just been founded or reset, which has nothing to
        rebuild. `live` checkpoints have just been made by the owner that hands them over.
        """
        for snapshot in snapshots:
            self.take_in(snapshot)
        if saved is None:
            self.learning.start_empty()
            self.users.count_as_new(partitions)
        else:
            checkpoint.restore_prior(self, saved.get(checkpoint.PRIOR, b""))
            checkpoint.restore(self, partitions, saved, live)
            self.friends.load(partitions)
            self.schedule.note_erasure()
        self.ownership.loaded = self.ownership.loaded | partitions
        self._serve(None)

    def take_in(self, snapshot: UserSnapshot, missed: Keys = NO_KEYS) -> None:
        """Replace what these ids have, as users or as items.

        The `missed` ones were written while this node was out of touch. Another node has learned
        from them already, so answers here are partial until they are as good again.
        """
        self.users.take(snapshot)
        self.items.take_records(snapshot)
        if len(missed):
            self.overlay.rebuild_unsearched(missed)
            if self.learning.has_bulk:
                self.learning.rebuild()

    def learn(self, now: float) -> Steps[None]:
        return self.learning.tick(now, self.feeds.synchronised)

    def gossip(self, now: float, full: bool = True) -> Steps[bool]:
        """Returns whether the overlay did anything. Unless it is `full`, it does what is urgent."""
        rebuilds = None if self.learning.provisional else self.learning.rebuilds
        yield from self.friends.refresh()
        worked = yield from self.overlay.round(now, full or self.provisional)
        if rebuilds is not None:
            self.rebuilds_followed = rebuilds
        return worked

    def handle(self, request: Request[Any]) -> Steps[Any]:
        reply = self._dispatch(request)
        if isinstance(reply, Generator):
            reply = yield from reply
        if isinstance(request, Predict | Recommend):
            self.ownership.require(request.users)  # they may have been handed over during a wait
        return reply

    def summary(self) -> Summary:
        overlay, users, served = self.overlay, self.users.users, self.ownership.served
        own = users.slots_in(served)
        return Summary(
            users=int(np.count_nonzero(users.length[own] + users.events[own])),
            ratings=int(users.length[own].sum()),
            events=int(users.events[own].sum()),
            items=int(np.count_nonzero(self.items.items.raters[self.items.items.slots_in(served)])),
            links=int(users.links[own].sum()),
            pending=overlay.pending,
            served=pack(served),
            ready=self.ready,
            rebuilding=self.learning.rebuilding_anywhere,
            busy=self.learning_busy or self.gossip_busy or self.schedule.has_large_change,
            activity=self.users.clock + self.feeds.received + overlay.activity,
            rounds=overlay.rounds,
            sweeps=self.learning.steps // 2,
            fed_ratings=self.feeds.ratings_received,
            cached_ratings=int(overlay.cache.users.length.sum()),
            trust_histogram=trust_histogram(overlay),
        )

    def _serve(self, old: Placement | None) -> None:
        ownership = self.ownership
        served = ownership.served = ownership.loaded & ownership.placement.owned_by(ownership.me)
        for readers in (
            self.users.subscriptions,
            self.items.item_readers,
            self.items.record_readers,
        ):
            readers.keep_only(served, ownership.placement.running)
        self.feeds.follow(old)

    def _dispatch(self, request: Request[Any]) -> object:
        match request:
            case Predict():
                return Predictor(self).predict(request)
            case Recommend():
                return Recommender(self).recommend(request)
            case Inspect():
                return inspect(self, request)
            case Consult(users, items, method, deeper):
                self.ownership.require(users)
                return Recursion(self, method).consult(users, items, deeper)
            case Poll(users, items, method, most):
                self.ownership.require(users)
                return Recursion(self, method).poll(users, items, most)
            case GetItemRows():
                return self.learning.get_item_rows(request)
            case GetItemStatistics():
                return self.items.get_statistics(request)
            case GetRecords():
                return get_records(self.ownership, self.items, request)
            case GetPopular():
                return self.popular.answer(request)
            case GetProfiles():
                return self.users.get_profiles(request)
            case Sample():
                return answer_sample(self.ownership, self.items, request)
            case Feed():
                self.feeds.receive(request)
                return Done()
            case Exchange():
                return self.overlay.exchanges.answer(request)
        raise TypeError(f"the engine does not take {type(request).__name__}")
