"""The parts of one node's derived state, put together."""

from collections.abc import Generator
from typing import Any

import numpy as np

from node.arrays import Bools, Keys
from node.cluster.placement import Placement
from node.engine.cache import Fetch, answer_fetch
from node.engine.catalogue import Catalogue, Describe, Popular
from node.engine.exchange import Exchange
from node.engine.facts import Facts, answer_facts
from node.engine.feeds import Feed, Feeds
from node.engine.holdings import Holdings
from node.engine.inspection import Inspect, Summary, inspect, trust_histogram
from node.engine.learning import Learning
from node.engine.prediction import Predict, Predictor
from node.engine.recommendation import Recommend, Recommender
from node.engine.recursion import Consult, Poll, Recursion
from node.engine.rounds import Overlay
from node.engine.search import Sample, answer_sample
from node.engine.state import State
from node.engine.steps import Steps
from node.ids import partitions_of
from node.settings import Settings
from node.wire.codec import Request

QUERIES = (Predict, Recommend, Inspect, Consult, Poll, Facts, Describe, Popular, Fetch, Sample)
UPDATES = (Feed, Exchange)
"""The requests that `Engine.handle` takes. Updates leave work for `learning` or `overlay`."""

_SHAPE_OF_OVERLAY = {"neighbours", "similarity", "candidates", "fill", "exchange", "stable_rounds"}
_SHAPE_OF_OVERLAY |= {"view", "healing", "swap", "peer"}


class Engine:
    """Its driver runs `learning.tick` and `overlay.round` whenever they may have work."""

    def __init__(
        self, me: str, settings: Settings, placement: Placement, random: np.random.Generator
    ) -> None:
        self.state = State(me, settings, placement)
        self.feeds = Feeds(self.state, random, self._profiles_changed)
        self.learning = Learning(self.state, self.feeds)
        self.overlay = Overlay(self.state, random)
        self.catalogue = Catalogue(self.state)
        self._random = random
        self.feeds.restart()

    def configure(self, settings: Settings) -> None:
        """Take new settings. Another scale needs a new engine."""
        old, self.state.settings = self.state.settings, settings
        changed = {name for name, value in settings if value != getattr(old, name)}
        if changed & _SHAPE_OF_OVERLAY:
            self.overlay = Overlay(self.state, self._random)
        elif changed & {"trust", "trust_iterations", "trust_stride"}:
            self.overlay.retrust()

    def place(self, placement: Placement, loaded: Bools) -> None:
        """Follow a new placement, and forget the users of partitions that are not `loaded`."""
        state, users = self.state, self.state.own.users
        moved = placement.owners != state.placement.owners or not np.array_equal(
            placement.owner_numbers, state.placement.owner_numbers
        )
        if not moved and np.array_equal(loaded, state.loaded):
            return
        state.placement, state.loaded = placement, loaded
        lost = np.flatnonzero(users.used & ~loaded[partitions_of(users.keys)])
        self.learning.users.clear(lost)
        state.own.remove(lost)
        state.own.items.fed[:] = False
        state.records = {k: it for k, it in state.records.items() if loaded[partitions_of(k)]}
        homed = state.home.items
        homed.dirty |= homed.forced
        self.feeds.restart()

    def take_in(self, holdings: Holdings) -> None:
        self.learning.users.clear(self.state.take_in(holdings))

    def handle(self, request: Request[Any]) -> Steps[Any]:
        reply = self._dispatch(request)
        if isinstance(reply, Generator):
            reply = yield from reply
        if isinstance(request, Predict | Recommend):
            self.state.require(request.users)  # they may have been handed over during a wait
        return reply

    def _dispatch(self, request: Request[Any]) -> object:
        state, overlay = self.state, self.overlay
        match request:
            case Predict():
                return Predictor(state, overlay, self.learning).predict(request)
            case Recommend():
                return Recommender(state, overlay, self.learning, self.catalogue).recommend(request)
            case Inspect():
                return inspect(state, overlay, request)
            case Consult(users, items, method, deeper):
                state.require(users)
                return Recursion(state, overlay, method).consult(users, items, deeper)
            case Poll(users, items, method, most):
                state.require(users)
                return Recursion(state, overlay, method).poll(users, items, most)
            case Facts():
                return answer_facts(state, request, self.feeds.complete)
            case Describe():
                return self.catalogue.describe(request)
            case Popular():
                return self.catalogue.popular(request)
            case Fetch():
                return answer_fetch(state, request)
            case Sample():
                return answer_sample(state, request)
            case Feed():
                copies = overlay.cache.users.keys, self.learning.trusted.cache.users.keys
                return self.feeds.receive(request, copies)
            case Exchange():
                return overlay.exchanges.answer(request)
        raise TypeError(f"the engine does not take {type(request).__name__}")

    def summary(self) -> Summary:
        state, overlay = self.state, self.overlay
        users, items = state.own.users, state.home.items
        return Summary(
            users=int(np.count_nonzero(users.length)),
            ratings=int(users.length.sum()),
            items=int(np.count_nonzero(items.count)),
            links=int(users.links.sum()),
            pending=overlay.pending,
            busy=self.learning.busy or overlay.busy,
            activity=state.clock + self.feeds.received + overlay.activity,
            rounds=overlay.rounds,
            sweeps=self.learning.steps_taken // 2,
            cached_ratings=int(overlay.cache.users.length.sum()),
            trust_histogram=trust_histogram(overlay),
        )

    def _profiles_changed(self, changed: Keys, emptied: Keys) -> None:
        self.overlay.on_changed(changed, emptied)
        self.learning.trusted.cache.outdate(changed)
