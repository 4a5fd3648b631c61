"""Runs one engine's protocols: it moves their messages, and keeps their work off the event loop.

The engine is used by one thread at a time: its own, or the event loop's for a light request that
finds that thread idle.
"""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

from node.cluster.peers import Peers
from node.concurrency.tasks import shielded
from node.engine.engine import Engine
from node.wire.errors import Unavailable
from node.wire.limits import MAX_DEADLINE
from node.wire.steps import FEW_CELLS, Overdue, Pause, Steps

T = TypeVar("T")

_GRACE, _LONGEST_GRACE = 0.1, 1.0
"""When it may wait for peers no longer, a question works on alone for this share of that time, and
for at most so many seconds."""
LANES = {8_000: 256, 64_000: 32, 500_000: 4, math.inf: 2}
"""Questions that are worked on at once, by the most cells that each holds. This bounds their
memory, and small ones never wait for large ones. Requests that ask no further peer take no place,
so nodes cannot wait for each other in a circle."""


class Runner:
    def __init__(self, me: str, peers: Peers) -> None:
        self.engine = Engine(me, peers.config.settings, peers.placement, np.random.default_rng())
        self._peers = peers
        self._epoch = peers.config.epoch
        self._thread = ThreadPoolExecutor(1, "engine")
        self._queued = 0
        self._lanes = {cells: asyncio.Semaphore(places) for cells, places in LANES.items()}
        self._closed = False

    @property
    def occupied(self) -> bool:
        return self._queued > 0

    def close(self) -> None:
        self._closed = True
        self._thread.shutdown(wait=False)

    def submit(self, work: Callable[..., T], *arguments: Any) -> asyncio.Future[T]:
        """Queue work behind all that was queued before."""
        self._queued += 1
        future = asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        future.add_done_callback(self._dequeue)
        return future

    async def do(self, work: Callable[..., T], *arguments: Any, light: bool = False) -> T:
        if self._closed or self._epoch != self._peers.config.epoch:
            raise Unavailable("the cluster is being reset")
        if light and not self._queued:
            return work(*arguments)
        return await shielded(self.submit(work, *arguments))

    async def run(self, steps: Steps[T], deadline: float, light: bool = False) -> T:
        """Answer a question. Peers that have not answered by `deadline` are done without.

        Soon after the deadline, the question is told at its next pause to answer as it is.
        """
        replies: Any = None
        lane: asyncio.Semaphore | None = None
        grace = min(_GRACE * max(deadline - time.monotonic(), 0), _LONGEST_GRACE)
        overdue, stop = deadline + grace, math.inf
        try:
            while True:
                placement = self._peers.placement  # the engine hears of a later one after this step
                done, result = await self.do(advance, steps, replies, deadline, stop, light=light)
                if done:
                    return result
                replies, stop = {}, overdue if isinstance(result, Pause) else math.inf
                if result:
                    replies = await self._peers.call_each(result, deadline, placement)
                elif isinstance(result, Pause) and result.cells is not None:
                    if lane:
                        lane.release()
                        lane = None
                    lane = await self._enter_lane(result.cells, deadline)
                if not result and light:
                    await asyncio.sleep(0)
        finally:
            if lane:
                lane.release()

    async def _enter_lane(self, cells: int, deadline: float) -> asyncio.Semaphore | None:
        """Past its deadline a question needs no place, for it holds nothing while peers answer."""
        if cells > FEW_CELLS:
            lane = next(lane for most, lane in self._lanes.items() if cells <= most)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(deadline - time.monotonic(), MAX_DEADLINE)):
                    await lane.acquire()
                return lane
        return None

    def _dequeue(self, _: object) -> None:
        self._queued -= 1


def advance(
    steps: Steps[Any], replies: Any, late: float = math.inf, stop: float = math.inf
) -> tuple[bool, Any]:
    """Whether the protocol has ended, and its result or its requests.

    After `late` its requests go unanswered, and after `stop` it is told that it is overdue. The
    clock is read here because a step may have waited long for the engine's thread.
    """
    try:
        requests = steps.throw(Overdue()) if time.monotonic() > stop else steps.send(replies)
        while requests and time.monotonic() > late:
            requests = steps.send({})
        return False, requests
    except StopIteration as end:
        return True, end.value
