"""A seeded cluster in one process, for tests and sweeps.

It runs the daemon's engines and passes every message between nodes through the real codec. It has
no sockets, storage or clocks, so its results are labelled in-memory.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from node.arrays import Keys
from node.cluster.placement import Placement
from node.engine.engine import Engine
from node.engine.holdings import Holdings, Record
from node.engine.inspection import Inspect, Neighbourhood
from node.engine.prediction import Predict, Predictions
from node.engine.recommendation import Recommend
from node.engine.recursion import Method
from node.engine.steps import Steps, ask
from node.errors import Unavailable
from node.ids import keys_of
from node.settings import Settings
from node.wire.codec import Request, decode, encode

T = TypeVar("T")


class MemoryCluster:
    def __init__(self, nodes: int, settings: Settings | None = None, seed: int = 0) -> None:
        names = frozenset(f"{number:x}" for number in range(nodes))
        self.settings = settings or Settings()
        self.placement = Placement(names, names)
        self.engines = {
            name: Engine(name, self.settings, self.placement, np.random.default_rng([seed, number]))
            for number, name in enumerate(sorted(names))
        }
        self.loss = 0.0
        """The chance that a message between two nodes, or its reply, is lost."""
        self.cut: set[str] = set()
        """Nodes that neither work nor answer, though the placement still names them."""
        self.messages = self.bytes = 0
        self._random = np.random.default_rng(seed)
        self._now = 0.0
        self._ratings: dict[str, dict[str, float]] = defaultdict(dict)
        self._links: dict[str, set[str]] = defaultdict(set)
        self._records: dict[str, Record] = {}
        self._place()

    def rate(self, rows: Iterable[tuple[str, str, float | None]]) -> None:
        """Store (user, item, rating); a rating of None deletes."""
        users: dict[str, None] = {}
        for user, item, rating in rows:
            users[user] = None
            if rating is None:
                self._ratings[user].pop(item, None)
            else:
                self._ratings[user][item] = rating
        self._deliver(list(users))

    def link(self, rows: Sequence[tuple[str, str]]) -> None:
        for user, friend in rows:
            self._links[user].add(friend)
        self._deliver(list(dict.fromkeys(user for user, _ in rows)))

    def describe(self, records: Sequence[Record]) -> None:
        self._records |= {record.item: record for record in records}
        self._deliver([record.item for record in records])

    def configure(self, **changes: Any) -> None:
        """Change any setting but the scale."""
        self.settings = Settings.model_validate(dict(self.settings) | changes)
        for engine in self.engines.values():
            engine.configure(self.settings)

    def fail_over(self, dead: Iterable[str]) -> None:
        """Give these nodes up for dead, so that the next holders take their partitions."""
        self.cut.update(dead)
        self.placement = Placement(self.placement.placed, self.placement.placed - self.cut)
        self._place()
        self._deliver(list(self._ratings | self._links | self._records))

    def learn(self) -> None:
        """One turn of learning on each node."""
        self._now += 1
        for engine in self._working():
            self.run(engine.state.me, engine.learning.tick(self._now))

    def gossip(self) -> None:
        """One round on each node."""
        for engine in self._working():
            self.run(engine.state.me, engine.overlay.round(self._now))

    def settle(self, turns: int = 5_000) -> None:
        """Learn, then gossip, until no node has work."""
        for _ in range(turns):
            if any(engine.learning.busy for engine in self._working()):
                self.learn()
            elif any(engine.overlay.busy for engine in self._working()):
                self.gossip()
            else:
                return
        raise TimeoutError(f"not settled after {turns} turns")

    @property
    def rounds(self) -> int:
        return max(engine.overlay.rounds for engine in self.engines.values())

    def predict(
        self, users: Iterable[str], items: Iterable[str], method: Method, ttl: int | None = None
    ) -> Predictions:
        user_keys, item_keys = keys_of(users), keys_of(items)
        result, anonymous = Predictions.missing(len(user_keys)), np.zeros(len(user_keys), bool)
        for at, part in self._scatter(
            user_keys, lambda at: Predict(user_keys[at], item_keys[at], anonymous[at], method, ttl)
        ):
            result.fill(at, part)
        return result

    def recommend(
        self, users: Sequence[str], count: int, category: str | None = None
    ) -> list[list[str]]:
        keys, lists = keys_of(users), [list[str]() for _ in users]
        for at, part in self._scatter(
            keys, lambda at: Recommend(keys[at], count, keys[:0], category)
        ):
            for place, (_, _, items) in zip(at, part.lists, strict=True):
                lists[place] = [item for item, _, _ in items]
        return lists

    def neighbours(self, user: str) -> Neighbourhood:
        keys = keys_of([user])
        return self._scatter(keys, lambda _: Inspect(int(keys[0]), None))[0][1]

    def run(self, node: str, steps: Steps[T]) -> T:
        """Drive one of `node`'s protocols to its end."""
        replies: Any = None
        while True:
            try:
                requests = steps.send(replies)
            except StopIteration as stop:
                return stop.value
            replies = {}
            for receiver, request in requests.items():
                with suppress(Unavailable):
                    replies[receiver] = self._call(node, receiver, request)

    def _scatter(self, keys: Keys, make: Callable[[Any], Request[T]]) -> list[tuple[Any, T]]:
        shares = dict(self.placement.split(keys))
        replies = self.run("", ask({node: make(at) for node, at in shares.items()}))
        return [(shares[node], reply) for node, reply in replies.items()]

    def _call(self, sender: str, receiver: str, request: Request[T]) -> T:
        engine = self.engines[receiver]
        if sender == receiver:
            return self.run(receiver, engine.handle(request))
        lost = self._random.random() < self.loss
        if receiver in self.cut or (lost and self._random.random() < 0.5):
            raise Unavailable("the message was lost")
        self.messages += 1
        reply = self.run(receiver, engine.handle(self._carry(type(request), request)))
        if lost:
            raise Unavailable("the reply was lost")
        return self._carry(request.reply, reply)

    def _carry(self, kind: type[T], message: object) -> T:
        data = encode(message)
        self.bytes += len(data)
        return decode(kind, data)

    def _working(self) -> list[Engine]:
        return [engine for node, engine in self.engines.items() if node not in self.cut]

    def _place(self) -> None:
        for node, engine in self.engines.items():
            engine.place(self.placement, self.placement.owned_by(node))

    def _deliver(self, names: list[str]) -> None:
        for node, at in self.placement.split(keys_of(names)):
            owners = [names[place] for place in at]
            ratings = {o: (it, it.values()) for o in owners if (it := self._ratings.get(o))}
            links = {o: (sorted(to), [1.0] * len(to)) for o in owners if (to := self._links.get(o))}
            records = [self._records[owner] for owner in owners if owner in self._records]
            self.engines[node].take_in(Holdings.of(owners, ratings, links, records))
