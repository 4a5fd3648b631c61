"""Who holds a copy of what. A reader is told of one change, and subscribes again by fetching."""

from collections.abc import Collection

import numpy as np

from node.arrays import Bools, Keys
from node.arrays.ragged import distinct
from node.arrays.table import Table
from node.shard.outbox import Outbox, Topic


class Subscriptions(Table):
    """The keys are users, or partition numbers."""

    def __init__(self, outbox: Outbox, topic: Topic) -> None:
        super().__init__()
        self.readers: Bools = np.zeros((1, 0), bool)  # a column for each of `_nodes`
        self._nodes: list[str] = []
        self._outbox = outbox
        self._topic = topic

    def subscribe(self, node: str, keys: Keys) -> None:
        """A reader that keeps no copy gives an empty name."""
        if not node:
            return
        if node not in self._nodes:
            self._nodes.append(node)
            self.readers = np.column_stack([self.readers, np.zeros(len(self.readers), bool)])
        slots = self.add(keys)
        self.readers[slots, self._nodes.index(node)] = True

    def notify(self, keys: Keys) -> None:
        slots = distinct(self.present(keys))
        if len(slots):
            readers, keys = self.readers[slots], self.keys[slots]
            for number in np.flatnonzero(readers.any(axis=0)).tolist():
                self._outbox.put(self._topic, self._nodes[number], keys[readers[:, number]])
            self.remove(slots)

    def keep_only(self, partitions: Bools, nodes: Collection[str]) -> None:
        self.remove(self.slots_in(~partitions))
        self.readers = self.readers[:, [node in nodes for node in self._nodes]]
        self._nodes = [node for node in self._nodes if node in nodes]
