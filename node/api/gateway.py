"""Reaching the owner of each user or item, whichever node that is now."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from node.arrays import Ints, Keys
from node.arrays.keys import key_of, partitions_of
from node.cluster.gossip import Gossip
from node.cluster.peers import Peers
from node.cluster.retry import FAILOVER, Backoff
from node.concurrency.batching import Batcher
from node.concurrency.tasks import Tasks, all_of, attempt
from node.wire.codec import Reply, Request
from node.wire.errors import Refusal, Unavailable

T = TypeVar("T")

SECONDS = 30.0
"""The timeout of a call whose caller sets no deadline."""
NO_NODES = "no node has joined yet"
NO_HOLDERS = "some partitions have no running holder; start the nodes that are down"
_BATCH_SECONDS = 0.02
"""How long new requests may wait to form a batch while their owner works on earlier ones."""


class Host(Protocol):
    """The process that a gateway runs in."""

    peers: Peers
    gossip: Gossip
    user: str | None

    async def why_unready(self) -> str | None: ...


class Gateway:
    def __init__(self, host: Host, secrets: Sequence[bytes]) -> None:
        self.host = host
        self.peers = host.peers
        self.secrets = secrets
        self.tasks = Tasks()
        self.last_writes = 0, 0
        """The stamp of the cluster's last write, as each of the last two `/status` calls saw it."""
        self._batcher: Batcher[Any, Any, Any] = Batcher(self._answer, self.tasks, _BATCH_SECONDS)

    def together(
        self, work: Callable[..., Any], name: str, options: tuple[Any, ...], question: object
    ) -> asyncio.Future[Any]:
        """Answer `question` in a batch: concurrent callers share `work(gateway, batch, *options)`.

        Batches are grouped by the owner of `name`, so a slow node does not delay requests for
        others.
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
        peers, epoch, now = self.peers, self.peers.config.epoch, time.monotonic()
        peers.require_membership()
        deadline = now + seconds
        results: list[tuple[Ints, Reply | Refusal]] = []

        async def reach(node: str | None, at: Ints, backoff: Backoff) -> None:
            if node is None:
                reason = "no node that holds it is running"
                results.append((at, Unavailable(reason if peers.placement.placed else NO_NODES)))
                return
            request = make(at)
            reply = await attempt(peers.call(node, request, deadline))
            retry = isinstance(reply, Refusal) and await backoff.after(reply)
            if retry and (peers.config.epoch == epoch or not request.writes):
                return await spread(at, retry)
            results.append((at, reply))

        async def spread(at: Ints, backoff: Backoff) -> None:
            placement = peers.placement
            calls = [reach(node, at[some], backoff) for node, some in placement.split(keys[at])]
            if len(unowned := at[placement.owner_of(keys[at]) < 0]):
                calls.append(reach(None, unowned, backoff))
            await all_of(calls)

        await spread(np.arange(len(keys)), Backoff(min(now + FAILOVER, deadline)))
        return results


def raised(result: T | Refusal) -> T:
    if isinstance(result, Refusal):
        raise result
    return result
