"""Which nodes hold each partition, by rendezvous hashing. Every node works it out alike."""

from collections.abc import Iterator
from zlib import crc32

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.ids import PARTITIONS, keys_of, mix, partitions_of

COPIES = 3


class Placement:
    """A partition's first running holder is its owner: it answers for those users and items."""

    def __init__(self, placed: frozenset[str], running: frozenset[str]) -> None:
        self.placed = placed
        self.running = running
        nodes = sorted(placed)
        self.digest = crc32(repr((nodes, sorted(running))).encode())
        merit = mix(mix(keys_of(nodes)[None, :], np.arange(PARTITIONS)[:, None]), 0)
        best = np.argsort(-merit, axis=1)[:, :COPIES].tolist()
        self.holders = [tuple(nodes[at] for at in row) for row in best]
        self.live_holders = [tuple(n for n in row if n in running) for row in self.holders]
        self.quorum = min(len(nodes), 2)
        """Commits that a write needs. Dead members count, so a cut-off node stops writing."""
        firsts = [row[0] if row else None for row in self.live_holders]
        self.owners = sorted({node for node in firsts if node})
        numbers = {node: number for number, node in enumerate(self.owners)}
        self.owner_numbers: Ints = np.array([numbers[n] if n else -1 for n in firsts], np.int16)
        """By partition: the index into `owners`, or -1 while no holder is running."""

    def owned_by(self, node: str | None) -> Bools:
        number = self.owners.index(node) if node in self.owners else -2
        return self.owner_numbers == number

    def held_by(self, node: str | None) -> set[int]:
        return {partition for partition, row in enumerate(self.holders) if node in row}

    def owner_of(self, keys: Keys) -> Ints:
        return self.owner_numbers[partitions_of(keys)]

    def split(self, keys: Keys) -> Iterator[tuple[str, Ints]]:
        """Each owner with the ascending positions of its keys. Keys without one are left out."""
        numbers = self.owner_of(keys)
        order = numbers.argsort(kind="stable")
        ends = np.bincount(numbers + 1, minlength=len(self.owners) + 1).cumsum().tolist()
        for number, node in enumerate(self.owners):
            if ends[number] < ends[number + 1]:
                yield node, order[ends[number] : ends[number + 1]]
