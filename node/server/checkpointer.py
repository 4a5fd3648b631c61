"""Saves the partitions that this node owns, and keeps their other holders' copies up to date."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from node.arrays.keys import PARTITIONS
from node.cluster.peers import Peers
from node.concurrency.tasks import Tasks
from node.engine import checkpoint
from node.server.ingest import Ingest
from node.storage.checkpoint_files import CheckpointFiles
from node.wire.codec import Done, Request
from node.wire.errors import NotOwner, Refusal, Unavailable
from node.wire.fields import Count, Partition

_PERIOD, _IDLE = 2.0, 10.0
_SECONDS = 60.0
_FIND_SECONDS = 3.0
"""How long a holder may take to send stored checkpoints. Nobody answers for their partitions
meanwhile, so after this they are rebuilt instead."""
_TOGETHER = 16
"""Partitions in one message, and saved between two chances for other work."""

Saved = list[tuple[Partition, bytes]]


@dataclass(frozen=True)
class WantedCheckpoints:
    partitions: list[Partition]


@dataclass(frozen=True)
class OfferCheckpoints(Request[WantedCheckpoints]):
    checksums: list[tuple[Partition, Count | None]]
    """None for one that the owner could not write, whose old copies must go."""


@dataclass(frozen=True)
class StoreCheckpoints(Request[Done]):
    owner: str
    checkpoints: Saved


@dataclass(frozen=True)
class FoundCheckpoints:
    checkpoints: Saved


@dataclass(frozen=True)
class GetCheckpoints(Request[FoundCheckpoints]):
    partitions: list[Partition]
    live: bool
    """Whether they are to be made now, by their owner, instead of being read from its disk."""


class Checkpointer:
    def __init__(self, peers: Peers, ingest: Ingest, files: CheckpointFiles, tasks: Tasks) -> None:
        self.wake = asyncio.Event()
        self._peers = peers
        self._ingest = ingest
        self._files = files
        self._tasks = tasks
        self._saving = asyncio.Lock()
        self._copying: set[str] = set()
        self._copied: dict[str, object] = {}
        """By holder: the process that last took this node's checkpoints, and what they were."""

    @property
    def busy(self) -> bool:
        return self._saving.locked() or bool(self._copying)

    async def step(self) -> float:
        runner = self._ingest.runner
        engine = runner.engine

        def is_due() -> bool:
            idle = engine.schedule.has_large_change and not (
                engine.learning_busy or engine.gossip_busy
            )
            return engine.schedule.is_due(time.monotonic(), idle)

        with suppress(Unavailable):
            if await runner.do(is_due, light=True):
                await self._save()
        if self._ingest.has_stable_members() and not self._peers.absence:
            await self._drop_strays()
            self._start_copying()
            if not (self._copying or engine.schedule.has_erasure):
                return _IDLE
        return _PERIOD

    async def save_changes(self) -> None:
        runner = self._ingest.runner
        async with self._saving:
            has_changes = await runner.do(lambda: runner.engine.schedule.has_changes)
        if has_changes:
            await self._save()
        while self._copying:  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def find(self, partitions: list[int]) -> dict[int, bytes]:
        """The checkpoints on this node's disk, or else on other holders', and the prior."""
        found = await asyncio.to_thread(self._files.read, [*partitions, checkpoint.PRIOR])
        holders = self._peers.placement.live_holders
        for node in self._peers.others({node for p in partitions for node in holders[p]}):
            lacking = [p for p in partitions if p not in found and node in holders[p]]
            with suppress(Refusal):
                found |= await self.fetch(node, lacking, live=False)
        return found

    async def fetch(self, node: str, partitions: list[int], live: bool) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        epoch, seconds = self._peers.config.epoch, _SECONDS if live else _FIND_SECONDS
        for some in _groups(partitions):
            request = GetCheckpoints(some, live)
            reply = await self._peers.call_with_retry(node, request, time.monotonic() + seconds)
            found.update(reply.checkpoints)
        await asyncio.to_thread(self._files.write, found, epoch)
        return found

    async def get(self, request: GetCheckpoints, deadline: float) -> FoundCheckpoints:
        if not request.live:
            stored = await asyncio.to_thread(self._files.read, request.partitions)
            return FoundCheckpoints(list(stored.items()))
        runner = self._ingest.runner
        if not await runner.do(lambda: runner.engine.ready, light=True):
            raise Unavailable("this node hands nothing over while it is rebuilding")
        found = await self._snapshot(request.partitions)
        if found.keys() != set(request.partitions):
            raise NotOwner()
        return FoundCheckpoints(list(found.items()))

    async def offer(self, offer: OfferCheckpoints, deadline: float) -> WantedCheckpoints:
        if lost := [partition for partition, checksum in offer.checksums if checksum is None]:
            await asyncio.to_thread(self._files.delete, lost)
        here = self._files.checksums
        return WantedCheckpoints([p for p, checksum in offer.checksums if here.get(p) != checksum])

    async def store(self, request: StoreCheckpoints, deadline: float) -> Done:
        holders = self._peers.placement.live_holders
        if any(holders[p][:1] != (request.owner,) for p, _ in request.checkpoints):
            raise Unavailable("the sender sees another placement")
        epoch = self._peers.config.epoch
        await asyncio.to_thread(self._files.write, dict(request.checkpoints), epoch)
        return Done()

    async def _snapshot(self, partitions: list[int]) -> dict[int, bytes]:
        """Checkpoints of those of the partitions that this node serves."""
        runner, chosen = self._ingest.runner, np.isin(np.arange(PARTITIONS), partitions)
        engine = runner.engine
        return await runner.do(lambda: checkpoint.save(engine, chosen & engine.ownership.served))

    async def _save(self) -> None:
        async with self._saving:
            runner, epoch = self._ingest.runner, self._peers.config.epoch
            await runner.do(runner.engine.schedule.note_saving)
            self._ingest.scheduler.wake()
            for some in _groups(np.flatnonzero(self._ingest.loaded).tolist()):
                await asyncio.to_thread(self._files.write, await self._snapshot(some), epoch)
            prior = await runner.do(checkpoint.save_prior, runner.engine)
            await asyncio.to_thread(self._files.write, prior, epoch)
            self._start_copying()

    async def _drop_strays(self) -> None:
        held = self._peers.placement.held_by(self._peers.me)
        if strays := self._files.checksums.keys() - held - {checkpoint.PRIOR}:
            await asyncio.to_thread(self._files.delete, strays)

    def _shares(self) -> dict[str, list[tuple[int, int | None]]]:
        """By holder, the checksums of what it should have from this node."""
        shares, holders = defaultdict(list), self._peers.placement.live_holders
        for partition in sorted(self._files.checksums.keys() | self._files.unwritten):
            if partition < PARTITIONS and holders[partition][:1] == (self._peers.me,):
                for node in holders[partition][1:]:
                    shares[node].append((partition, self._files.checksums.get(partition)))
        return shares

    def _start_copying(self) -> None:
        """Each holder has a task of its own, so that a silent one holds up nothing else."""
        shares, entries = self._shares(), self._peers.members.entries
        self._copied = {node: it for node, it in self._copied.items() if node in shares}
        for node in shares.keys() - self._copying:
            if self._copied.get(node) != (state := (entries[node].started, shares[node])):
                self._copying.add(node)
                self._tasks.start(self._copy_to(node, shares[node], state))

    async def _copy_to(
        self, node: str, checksums: list[tuple[int, int | None]], state: object
    ) -> None:
        peers = self._peers
        try:
            offer = OfferCheckpoints(checksums)
            wanted = await peers.call(node, offer, time.monotonic() + _SECONDS)
            for some in _groups(wanted.partitions):
                found = await asyncio.to_thread(self._files.read, some)
                request = StoreCheckpoints(str(peers.me), list(found.items()))
                await peers.call(node, request, time.monotonic() + _SECONDS)
            self._copied[node] = state
        except Refusal:
            return  # the next step tries again
        finally:
            self._copying.discard(node)
        self._start_copying()


def _groups(partitions: Iterable[int]) -> Iterable[list[int]]:
    remaining = iter(partitions)
    return iter(lambda: list(islice(remaining, _TOGETHER)), [])
