"""Which nodes hold and own each partition. Every server works it out alike from the member table.

Holders are chosen by rendezvous hashing, in different zones where there are enough. One holder is
the partition's target, chosen so that nodes have even shares. The target becomes the owner at once
if no running node claims the partition. Otherwise the claimant stays the owner until the target is
warm and claims it too.
"""

import math
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple
from zlib import crc32

import numpy as np

from node.arrays import Bools, Ints, Keys
from node.arrays.keys import PARTITIONS, keys_of, mix, partitions_of

COPIES = 3
_OVERLOAD = 1.05
"""A node's share of the targets may exceed the mean by this factor, before rounding up."""

Holders = tuple[str, ...]


class Roster(NamedTuple):
    """All that a placement depends on."""

    placed: frozenset[str]
    running: frozenset[str]
    zones: Mapping[str, str] = {}
    claims: Mapping[str, bytes] = {}
    """By running node: the partitions that it is ready to answer for, as `pack` gives them."""


def pack(partitions: Bools) -> bytes:
    return np.packbits(partitions).tobytes() if partitions.any() else b""


def unpack(bits: bytes) -> Bools:
    return np.unpackbits(np.frombuffer(bits.ljust(PARTITIONS // 8, b"\0"), np.uint8)).view(bool)


class Placement:
    """A partition's owner answers for its users and items. It comes first in `live_holders`."""

    def __init__(self, roster: Roster) -> None:
        placed, running, zones, claims = self.roster = roster
        self.placed, self.running = placed, running
        preferred = _preferred_holders(tuple((n, zones.get(n, "")) for n in sorted(placed)))
        self._targets = [next((n for n in row if n in running), None) for row in preferred]
        claimants: list[list[str]] = [[] for _ in preferred]
        for node in sorted(claims):
            for partition in np.flatnonzero(unpack(claims[node])).tolist():
                claimants[partition].append(node)
        self.holders = [
            _led_by_claimant(row, claiming)
            for row, claiming in zip(preferred, claimants, strict=True)
        ]
        """While a former holder is still the owner, a partition has one more than `COPIES`."""
        self.live_holders = [tuple(n for n in row if n in running) for row in self.holders]
        self.quorum = min(len(placed), 2)
        """Commits that a write needs. Dead members count, so a cut-off node stops writing."""
        firsts = [row[0] if row else None for row in self.live_holders]
        self.digest = crc32(repr((sorted(placed), sorted(running), firsts)).encode())
        self.owners = sorted({node for node in firsts if node})
        self._numbers = {node: number for number, node in enumerate(self.owners)}
        self.owner_numbers: Ints = np.array(
            [self._numbers.get(n or "", -1) for n in firsts], np.int16
        )
        """By partition: the index into `owners`, or -1 while no holder is running."""

    @classmethod
    def of(cls, placed: frozenset[str], running: frozenset[str]) -> "Placement":
        """Without zones or claims."""
        return cls(Roster(placed, running))

    def owned_by(self, node: str | None) -> Bools:
        return self.owner_numbers == self._numbers.get(node or "", -2)

    def wanted_by(self, node: str) -> Bools:
        """The partitions that a node owns, or is to warm up and take over."""
        return self.owned_by(node) | np.array([target == node for target in self._targets])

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


def _led_by_claimant(holders: Holders, claimants: list[str]) -> Holders:
    if not claimants:
        return holders
    return _led_by(next((node for node in holders if node in claimants), claimants[0]), holders)


def _led_by(first: str, holders: Holders) -> Holders:
    return first, *(node for node in holders if node != first)


@lru_cache(4)
def _preferred_holders(members: tuple[tuple[str, str], ...]) -> list[Holders]:
    """For each partition, its holders in the order in which they answer for it."""
    if not members:
        return [()] * PARTITIONS
    nodes, zones = [node for node, _ in members], dict(members)
    merit = mix(mix(keys_of(nodes)[None, :], np.arange(PARTITIONS)[:, None]), 0)
    ranked = np.argsort(-merit, axis=1)[:, : None if any(zones.values()) else COPIES].tolist()
    return _balanced(
        [_across_zones([nodes[at] for at in row], zones) for row in ranked], len(nodes)
    )


def _across_zones(ranked: list[str], zones: Mapping[str, str]) -> Holders:
    """The best of each zone come before the second best of any. No zone counts as a zone apart."""
    seen: Counter[str] = Counter()
    places = {}
    for node in ranked:
        seen[zones[node]] += 1
        places[node] = seen[zones[node]] if zones[node] else 1
    return tuple(sorted(ranked, key=places.__getitem__)[:COPIES])


def _balanced(holders: list[Holders], count: int) -> list[Holders]:
    """Reorder the rows, as little as needed, until no node comes first in too many.

    Each step is an augmenting path: a chain of partitions that each pass to another holder, from
    a node that has too many to one that has room.
    """
    limit = math.ceil(_OVERLOAD * PARTITIONS / count)
    leading: dict[str, list[int]] = {node: [] for row in holders for node in row}
    for partition, row in enumerate(holders):
        leading[row[0]].append(partition)

    def shed(start: str) -> bool:
        reached: dict[str, tuple[str, int] | None] = {start: None}
        queue = deque([start])
        while queue and len(leading[queue[0]]) >= limit:
            node = queue.popleft()
            for partition in leading[node]:
                for other in holders[partition]:
                    if other not in reached:
                        reached[other] = node, partition
                        queue.append(other)
        if not queue:
            return False
        taker = queue[0]
        while link := reached[taker]:
            giver, partition = link
            leading[giver].remove(partition)
            leading[taker].append(partition)
            taker = giver
        return True

    for node in sorted(leading):
        while len(leading[node]) > limit and shed(node):
            pass
    first = {partition: node for node, led in leading.items() for partition in led}
    return [_led_by(first[partition], row) for partition, row in enumerate(holders)]
