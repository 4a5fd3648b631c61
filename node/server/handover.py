"""Loads the partitions that this node is to own, and claims them once it is warm.

A partition without another owner is loaded from its last checkpoint, and served at once. One that
another node still serves is loaded from that node's present state, and claimed only when its
answers would be as good here.
"""

import asyncio
from collections.abc import Callable

import numpy as np

from node.arrays import Bools
from node.arrays.keys import PARTITIONS
from node.cluster.gossip import Gossip
from node.cluster.peers import Peers
from node.cluster.placement import pack, unpack
from node.concurrency.tasks import attempt
from node.server.checkpointer import Checkpointer
from node.server.ingest import Ingest

_POLL, _IDLE = 0.05, 60.0


class Handover:
    """`is_current` says whether the stored copy of a partition here may be answered from."""

    def __init__(
        self,
        peers: Peers,
        gossip: Gossip,
        ingest: Ingest,
        checkpointer: Checkpointer,
        is_current: Callable[[int], bool],
    ) -> None:
        self.wake = asyncio.Event()
        self._me = str(peers.me)
        self._peers = peers
        self._gossip = gossip
        self._ingest = ingest
        self._checkpointer = checkpointer
        self._is_current = is_current
        self._just_reset = False

    @property
    def serves_all(self) -> bool:
        """Whether every partition that this node owns is loaded."""
        return bool(self._ingest.loaded[self._peers.placement.owned_by(self._me)].all())

    @property
    def finished(self) -> bool:
        """Whether this node serves every partition that it is to own."""
        placement = self._peers.placement
        wanted = placement.wanted_by(self._me)
        return bool((self._ingest.loaded & placement.owned_by(self._me))[wanted].all())

    def restart(self, just_reset: bool) -> None:
        """The engine has been replaced."""
        self._just_reset = just_reset
        self._claim(self._ingest.loaded)
        self.wake.set()

    async def step(self) -> float:
        ingest, placement, runner = self._ingest, self._peers.placement, self._ingest.runner
        lacking = np.flatnonzero(placement.wanted_by(self._me) & ~ingest.loaded).tolist()
        owners = {p: placement.live_holders[p][0] for p in lacking if self._may_load(p)}
        own = [partition for partition, owner in owners.items() if owner == self._me]
        saved: dict[int, bytes] | None
        if not self._peers.cluster.has_data or (own and self._just_reset):
            partitions, saved = own or list(owners), None
        elif own:
            partitions, saved = own, await self._checkpointer.find(own)
        else:
            saved = await self._fetch_live(owners) if ingest.has_stable_members() else {}
            partitions = list(saved)
        if partitions and runner is ingest.runner:
            await ingest.load(np.isin(np.arange(PARTITIONS), partitions), saved, live=not own)
        if runner is not ingest.runner:
            return 0
        self._just_reset &= not ingest.loaded[self._peers.placement.wanted_by(self._me)].all()
        warm = await runner.do(lambda: runner.engine.warm, light=True)
        before = self._peers.placement.owned_by(self._me)
        claimed = unpack(self._peers.members.own.claims)
        self._claim(ingest.loaded & (before | warm))
        placement = self._peers.placement
        if (placement.owned_by(self._me) & ~before).any():
            await self._gossip.broadcast()
        elif (withdrawn := claimed & ~ingest.loaded).any():
            # A successor that still saw these claims could give the partitions back.
            successors = (
                node for node in placement.owners if placement.owned_by(node)[withdrawn].any()
            )
            await asyncio.gather(*map(self._gossip.swap, self._peers.others(successors)))
        return _IDLE if self.finished else _POLL

    def _may_load(self, partition: int) -> bool:
        """An entry that was read from disk does not show what its member claims now."""
        entries, holders = self._peers.members.entries, self._peers.placement.live_holders
        return self._is_current(partition) and all(entries[n].started for n in holders[partition])

    async def _fetch_live(self, owners: dict[int, str]) -> dict[int, bytes]:
        """What the present owners give. A partition that loses its owner meanwhile comes first."""
        calls = []
        for node in set(owners.values()):
            theirs = [partition for partition, owner in owners.items() if owner == node]
            calls.append(asyncio.create_task(attempt(self._checkpointer.fetch(node, theirs, True))))
        try:
            while self.serves_all and not all(call.done() for call in calls):
                await asyncio.wait(calls, timeout=_POLL)
            results = [call.result() for call in calls if call.done()]
        finally:
            for call in calls:
                call.cancel()
        return {p: it for found in results if isinstance(found, dict) for p, it in found.items()}

    def _claim(self, partitions: Bools) -> None:
        if pack(partitions) != self._peers.members.own.claims:
            self._peers.members.claim(pack(partitions))
            self._peers.review()
