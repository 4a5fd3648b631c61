"""Reaching the owner of each user or item, whichever node that is now."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from node.arrays import Ints, Keys
from node.batching import Batcher
from node.cluster.gossip import Gossip
from node.cluster.peers import Peers
from node.errors import Refusal, Unavailable, Unwritable
from node.ids import key_of, partitions_of
from node.tasks import Tasks, all_of, attempt
from node.wire.codec import Reply, Request

T = TypeVar("T")

SECONDS = 30.0
"""For a call whose caller sets no deadline."""
RETRY_SECONDS = 12.0
"""How long an owner that fails is tried again: enough for the next holder to take over."""
NO_NODES = "no node has joined yet"
_GATHER_SECONDS = 0.02
"""How long questions may gather while their owner works on earlier ones."""


class Host(Protocol):
    """The process that a gateway runs in."""

    peers: Peers
    gossip: Gossip
    user: str | None

    @property
    def ready(self) -> bool: ...


class Gateway:
    def __init__(self, host: Host, secrets: Sequence[bytes]) -> None:
        self.host = host
        self.peers = host.peers
        self.secrets = secrets
        self.tasks = Tasks()
        self._batcher: Batcher[Any, Any, Any] = Batcher(self._answer, self.tasks, _GATHER_SECONDS)

    def together(
        self, work: Callable[..., Any], name: str, options: tuple[Any, ...], question: object
    ) -> asyncio.Future[Any]:
        """One answer of `work(gateway, questions, *options)`, which concurrent callers share.

        Questions are grouped by the owner of `name`, so a slow node holds up no other's.
        """
        holders = self.peers.placement.live_holders[partitions_of(key_of(name))]
        return self._batcher.ask((work, options, holders[:1]), question)

    async def _answer(self, group: Any, questions: list[Any]) -> Sequence[Any]:
        work, options, _ = group
        return await work(self, questions, *options)

    async def call(self, key: int, request: Request[Reply], seconds: float = SECONDS) -> Reply:
        ((_, reply),) = await self.scatter(np.array([key]), lambda _: request, seconds)
        return raised(reply)

    async def scatter(
        self, keys: Keys, make: Callable[[Ints], Request[Reply]], seconds: float = SECONDS
    ) -> list[tuple[Ints, Reply | Refusal]]:
        """Send each owner the request for its keys, given as positions. Every key gets a result."""
        peers, epoch, now = self.peers, self.peers.charter.epoch, time.monotonic()
        peers.require_membership()
        deadline, last_try = now + seconds, now + min(seconds, RETRY_SECONDS)
        results: list[tuple[Ints, Reply | Refusal]] = []

        async def reach(node: str | None, at: Ints, pause: float) -> None:
            if node is None:
                reason = "no node that holds it is running"
                results.append((at, Unavailable(reason if peers.placement.placed else NO_NODES)))
                return
            request = make(at)
            reply = await attempt(peers.call(node, request, deadline))
            passing = isinstance(reply, Unavailable) and not isinstance(reply, Unwritable)
            if passing and time.monotonic() + 2 * pause < last_try:
                await asyncio.sleep(pause)
                if peers.charter.epoch == epoch or not request.writes:
                    return await spread(at, min(2 * pause, 0.4))
            results.append((at, reply))

        async def spread(at: Ints, pause: float) -> None:
            placement = peers.placement
            calls = [reach(node, at[some], pause) for node, some in placement.split(keys[at])]
            if len(orphans := at[placement.owner_of(keys[at]) < 0]):
                calls.append(reach(None, orphans, pause))
            await all_of(calls)

        await spread(np.arange(len(keys)), 0.02)
        return results


def raised(result: T | Refusal) -> T:
    if isinstance(result, Refusal):
        raise result
    return result
