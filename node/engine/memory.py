"""A seeded cluster in one process, for tests and sweeps.

It runs the server's engines and passes every message between nodes through the real codec. It has
no sockets, storage or clocks, so its results are labelled in-memory.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, TypeVar

import numpy as np

from node.arrays import Keys
from node.arrays.keys import keys_of, partitions_of
from node.cluster.placement import Placement, Roster, pack
from node.cluster.settings import Settings
from node.engine import checkpoint
from node.engine.engine import Engine
from node.query.inspection import Inspect, Neighbourhood
from node.query.prediction import Predict, Predictions
from node.query.recommendation import Recommend
from node.query.recursion import Method
from node.shard.snapshot import Record, UserSnapshot
from node.wire.codec import Request, decode, encode
from node.wire.errors import Unavailable
from node.wire.steps import Steps, ask

T = TypeVar("T")

ATTEMPTS = 7
"""As many tries as the server's backoff makes for one call."""


class MemoryCluster:
    def __init__(self, nodes: int, settings: Settings | None = None, seed: int = 0) -> None:
        names = frozenset(f"{number:x}" for number in range(nodes))
        self.settings = settings or Settings()
        self.placement = Placement.of(names, names)
        self.engines: dict[str, Engine] = {}
        self.checkpoints: dict[int, bytes] = {}
        self.loss = 0.0
        """The chance that a message between two nodes, or its reply, is lost."""
        self.cut: set[str] = set()
        """Nodes that neither work nor answer, though the placement still names them."""
        self.messages = self.bytes = 0
        self._random = np.random.default_rng(seed)
        self._seed = seed
        self._now = 0.0
        self._ratings: dict[str, dict[str, float]] = defaultdict(dict)
        self._links: dict[str, set[str]] = defaultdict(set)
        self._records: dict[str, Record] = {}
        self._starts = 0
        for node in sorted(names):
            self._start(node)
            self.engines[node].load(self.placement.owned_by(node), [], None)
        self.settle()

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

    def save(self) -> None:
        """Checkpoint every partition, as its holders would have it."""
        for engine in self._working():
            self.checkpoints |= checkpoint.save(engine, engine.ownership.served)
            self.checkpoints |= checkpoint.save_prior(engine)

    def fail_over(self, dead: Iterable[str]) -> None:
        """Give these nodes up for dead, so that the next holders take their partitions."""
        self.cut.update(dead)
        self.place(Placement.of(self.placement.placed, self.placement.placed - self.cut))

    def restart(self, nodes: Iterable[str]) -> None:
        for node in nodes:
            self._start(node)
        self.place(self.placement)

    def place(self, placement: Placement, live: dict[int, bytes] | None = None) -> None:
        """Each node loads what it has gained, from the stored rows and the checkpoints."""
        self.placement = placement
        names = list(self._ratings | self._links | self._records)
        partitions = partitions_of(keys_of(names))
        for engine in self._working():
            engine.place(placement)
            new = placement.wanted_by(engine.ownership.me) & ~engine.ownership.loaded
            if new.any():
                snapshot = self._snapshot(list(compress(names, new[partitions])))
                engine.load(new, [snapshot], live or self.checkpoints, live=bool(live))

    def join(self, node: str) -> None:
        """Start a node, which loads its partitions from their owners. `place` gives them to it."""
        old, nodes = self.placement, self.placement.placed | {node}
        claims = {owner: pack(old.owned_by(owner)) for owner in old.owners}
        self.placement = Placement(Roster(nodes, old.running | {node}, claims=claims))
        saved: dict[int, bytes] = {}
        for engine in self._working():
            saved |= checkpoint.save(engine, engine.ownership.served)
        self._start(node)
        self.place(self.placement, saved)

    def feed(self) -> None:
        """Each node sends the feeds that it has ready."""
        for engine in self._working():
            feeds = engine.feeds.compose(self._now)
            taken = self.run(engine.ownership.me, ask(feeds))
            for node, feed in feeds.items():
                engine.feeds.settle(node, feed, node in taken)

    def learn(self) -> None:
        """One turn of learning on each node, and then their feeds. A turn counts as a second."""
        self._now += 1
        for engine in self._working():
            self.run(engine.ownership.me, engine.learn(self._now))
        self.feed()

    def gossip(self) -> None:
        """One round on each node."""
        for engine in self._working():
            self.run(engine.ownership.me, engine.gossip(self._now))

    def settle(self, turns: int = 5_000) -> None:
        """Learn, then gossip, until no node has work."""
        for _ in range(turns):
            if any(engine.learning_busy for engine in self._working()):
                self.learn()
            elif any(engine.gossip_busy for engine in self._working()):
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
                for _ in range(ATTEMPTS):
                    with suppress(Unavailable):
                        replies[receiver] = self._call(node, receiver, request)
                        break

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

    def _start(self, node: str) -> None:
        random, self._starts = np.random.default_rng([self._seed, self._starts]), self._starts + 1
        self.engines[node] = Engine(node, self.settings, self.placement, random)

    def _deliver(self, names: list[str]) -> None:
        for node, at in self.placement.split(keys_of(names)):
            self.engines[node].take_in(self._snapshot([names[place] for place in at]))

    def _snapshot(self, owners: list[str]) -> UserSnapshot:
        ratings = {o: (it, it.values()) for o in owners if (it := self._ratings.get(o))}
        links = {o: (sorted(to), [1.0] * len(to)) for o in owners if (to := self._links.get(o))}
        records = [self._records[owner] for owner in owners if owner in self._records]
        return UserSnapshot.of(owners, ratings, links, records, {})
