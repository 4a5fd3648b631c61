"""What each running node has yet to be told, as keys by topic.

Only keys are queued. The values are read when a feed is sent, so a row that changes twice is sent
once, and a feed that fails is simply queued again.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Keys
from node.arrays.ragged import distinct, row_numbers
from node.shard.ownership import Ownership

PATIENCE, PATIENCE_PER_MEMBER = 2.0, 0.25
"""Seconds without an answer after which a node is a straggler, which nobody waits for."""
_PARTS = 64
"""Queued arrays are merged once there are this many, which bounds the queue of a silent node."""

NO_KEYS: Keys = np.zeros(0, np.int64)


class Topic(Enum):
    HELLO = auto()
    """No keys: the feed's own fields have changed."""
    RATINGS = auto()
    """Users whose ratings of the receiver's items have changed."""
    RATER_ROWS = auto()
    WANTED_ITEMS = auto()
    """Items of the receiver that the sender's users have rated, and that it has no copy of."""
    ITEMS = auto()
    """Items whose count and row the receiver is to store."""
    MOVED_ITEMS = auto()
    """Items whose row has moved so far that their raters are to be refitted."""
    CHANGED_PROFILES = auto()
    ERASED_USERS = auto()
    CHANGED_ITEM_PARTITIONS = auto()
    CHANGED_RECORD_PARTITIONS = auto()
    TOTALS = auto()
    PRIOR = auto()


Entries = dict[Topic, Keys]


@dataclass
class _Queue:
    keys: dict[Topic, list[Keys]] = field(default_factory=lambda: defaultdict(list))
    puts: int = 0
    delivered: int = 0
    """The value of `puts` up to which the node has taken everything."""
    in_flight: tuple[Entries, int] | None = None
    unanswered_since: float | None = None


class Outbox:
    def __init__(self, ownership: Ownership) -> None:
        self._ownership = ownership
        self._queues: dict[str, _Queue] = {}

    @property
    def patience(self) -> float:
        return PATIENCE + PATIENCE_PER_MEMBER * len(self._queues)

    @property
    def busy(self) -> bool:
        return any(queue.keys or queue.in_flight for queue in self._queues.values())

    def has(self, topics: Set[Topic]) -> bool:
        """Whether one of these topics could be sent now."""
        queues = self._queues.values()
        return any(not queue.in_flight and not topics.isdisjoint(queue.keys) for queue in queues)

    def open(self, node: str) -> None:
        self._queues.setdefault(node, _Queue())

    def close(self, node: str) -> None:
        del self._queues[node]

    def put(self, topic: Topic, node: str, keys: Keys = NO_KEYS) -> None:
        if queue := self._queues.get(node):
            parts = queue.keys[topic]
            parts.append(keys)
            queue.puts += 1
            if len(parts) > _PARTS:
                parts[:] = [distinct(np.concatenate(parts))]

    def put_each(self, topic: Topic, shares: Iterable[tuple[str, Keys]]) -> None:
        for node, keys in shares:
            self.put(topic, node, keys)

    def put_for_all(self, topic: Topic, keys: Keys = NO_KEYS) -> None:
        self.put_each(topic, ((node, keys) for node in self._queues))

    def put_for_readers(self, topic: Topic, keys: Keys, links: csr_array, others: Keys) -> None:
        """Queue each key for the owners of the `others` that its row of `links` has entries for."""
        placement = self._ownership.placement
        readers = np.zeros((len(placement.owners) + 1, len(keys)), bool)
        owners = placement.owner_of(others.take(links.indices))
        readers[owners, row_numbers(np.diff(links.indptr))] = True
        for number in np.flatnonzero(readers[:-1].any(axis=1)).tolist():
            self.put(topic, placement.owners[number], keys[readers[number]])

    def ready(self) -> list[str]:
        """Nodes that have something queued, and no feed on its way."""
        return [node for node, queue in self._queues.items() if queue.keys and not queue.in_flight]

    def take(self, node: str, now: float) -> Entries:
        """Everything that is queued for a node. It is in flight until `settle` is called."""
        queue = self._queues[node]
        entries = {topic: distinct(np.concatenate(parts)) for topic, parts in queue.keys.items()}
        queue.keys.clear()
        queue.in_flight = entries, queue.puts
        if queue.unanswered_since is None:
            queue.unanswered_since = now
        return entries

    def postpone(self, node: str, topic: Topic, keys: Keys) -> None:
        """Leave some of what was just taken for the next feed."""
        queue = self._queues[node]
        self.put(topic, node, keys)
        if queue.in_flight:
            queue.in_flight = queue.in_flight[0], queue.delivered

    def settle(self, node: str, delivered: bool) -> None:
        queue = self._queues[node]
        (entries, puts), queue.in_flight = queue.in_flight or ({}, queue.delivered), None
        if delivered:
            queue.delivered, queue.unanswered_since = puts, None
        else:
            for topic, keys in entries.items():
                self.put(topic, node, keys)

    def is_straggler(self, node: str, now: float) -> bool:
        since = self._queues[node].unanswered_since if node in self._queues else None
        return since is not None and now - since > self.patience

    def marks(self) -> dict[str, int]:
        """A position in each queue, for `has_delivered`."""
        return {node: queue.puts for node, queue in self._queues.items()}

    def has_delivered(self, marks: Mapping[str, int], now: float) -> bool:
        """Whether all but stragglers have taken what was queued when the marks were made."""
        return all(
            queue.delivered >= min(marks.get(node, 0), queue.puts) or self.is_straggler(node, now)
            for node, queue in self._queues.items()
        )
