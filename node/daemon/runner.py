"""Drives one engine: moves its protocols' messages, and keeps its work off the event loop.

The engine is used by one thread at a time: its own, or the event loop's for a light request that
finds that thread idle.
"""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from node.cluster.peers import Peers
from node.engine.engine import Engine
from node.engine.inspection import Summary
from node.engine.steps import Steps
from node.errors import Unavailable
from node.tasks import Tasks, to_the_end

T = TypeVar("T")

BACKGROUND_SECONDS = 60.0
"""How long a peer may take over one message of learning or gossip."""
OVERLAY_PATIENCE = 10.0
"""Gossip waits this long for learning to end, since it would otherwise fetch profiles twice."""
_REST, _A_CALL = 3.0, 0.001
"""Background work rests at most this many times as long as it worked, and this long for a call."""
_CALM_A_MEMBER = 0.06
"""Seconds that learning waits after a change of members, for each of them. Every change restarts
the feeds between all pairs of nodes, and while a cluster is scaled the next one is near."""
_RETRY, _IDLE = 0.25, 10.0
_SUMMARY_AGE = 0.5


class Runner:
    """`loading` says that a bulk load is running, whose every batch would undo the last's work."""

    def __init__(self, me: str, peers: Peers, loading: Callable[[], bool]) -> None:
        self.engine = Engine(me, peers.charter.settings, peers.placement, np.random.default_rng())
        self._peers = peers
        self._epoch = peers.charter.epoch
        self._loading = loading
        self._thread = ThreadPoolExecutor(1, "engine")
        self._queued = 0
        self._closed = False
        self._tasks = Tasks()
        self._learn, self._gossip = asyncio.Event(), asyncio.Event()
        self._learning = False
        self._gossip_due: float | None = None
        self.demand = 0
        """Users asked about and rows written, since background work last made way for them."""
        self._owed = 0.0
        self._changes = 0
        self._summary = (0, 0.0, self.engine.summary())
        self._summarising: asyncio.Task[None] | None = None
        self._tasks.repeat(self._tick, self._learn)
        self._tasks.repeat(self._round, self._gossip)

    def close(self) -> None:
        self._closed = True
        self._tasks.cancel()
        self._thread.shutdown(wait=False)

    async def do(self, work: Callable[..., T], *arguments: Any, light: bool = False) -> T:
        if self._closed or self._epoch != self._peers.charter.epoch:
            raise Unavailable("the cluster is being reset")
        if light and not self._queued:
            return work(*arguments)
        self._queued += 1
        future = asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
        future.add_done_callback(self._dequeue)
        return await to_the_end(future)

    async def change(self, work: Callable[..., object], *arguments: Any) -> None:
        """Do something that may leave work for learning or gossip."""
        await self.do(work, *arguments)
        self.wake()

    async def run(self, steps: Steps[T], deadline: float | None = None, light: bool = False) -> T:
        """Peers that have not answered by `deadline` are done without. Background work has none."""
        replies: Any = None
        while True:
            done, result, took = await self.do(_advance, steps, replies, light=light)
            if deadline is None:
                await self._make_way(took)
            if done:
                return result
            until = deadline or time.monotonic() + BACKGROUND_SECONDS
            replies = await self._peers.call_each(result, until) if result else {}
            if not result and light:
                await asyncio.sleep(0)

    def wake(self) -> None:
        self._changes += 1
        self._learn.set()
        self._gossip.set()

    async def summary(self) -> tuple[Summary, bool]:
        """The latest summary, and whether it is current. It does not wait for a busy engine."""
        changes, taken, _ = self._summary
        working = self._summary[2].busy and time.monotonic() - taken < _SUMMARY_AGE and self._queued
        if changes != self._changes and not working:
            if not self._summarising or self._summarising.done():
                self._summarising = self._tasks.start(self._summarise())
            await asyncio.wait([self._summarising], timeout=_SUMMARY_AGE)
        return self._summary[2], self._summary[0] == self._changes

    async def _summarise(self) -> None:
        changes = self._changes
        summary = await self.do(self.engine.summary, light=True)
        self._summary = changes, time.monotonic(), summary

    async def _make_way(self, worked: float) -> None:
        """Rest after background work, for as long as callers have a use for the time."""
        self._owed = min(self._owed + _REST * worked, self.demand * _A_CALL)
        if self._owed > _A_CALL * 10:
            rest, self._owed, self.demand = self._owed, 0.0, 0
            await asyncio.sleep(rest)

    def _dequeue(self, _: object) -> None:
        self._queued -= 1

    async def _tick(self) -> float:
        if self._loading():
            return _RETRY / 5
        calm = self._peers.placed_at + _CALM_A_MEMBER * len(self._peers.placement.running)
        if (wait := calm - time.monotonic()) > 0:
            return wait
        learning, now = self.engine.learning, time.monotonic()
        if await self.do(learning.held_up, now, light=True):  # as after all feeds but the last
            self._learning = True
            return _RETRY
        again = await self.run(learning.tick(now))
        busy = again or await self.do(lambda: learning.busy, light=True)
        was, self._learning = self._learning, busy
        self._changes += 1
        if was and not self._learning:
            self._gossip.set()
        return 0 if again else _RETRY if self._learning else _IDLE

    async def _round(self) -> float:
        engine, now = self.engine, time.monotonic()
        if self._loading():
            self._gossip_due = None
            return _RETRY
        self._gossip_due = self._gossip_due or now + OVERLAY_PATIENCE
        if now < self._gossip_due and (self._learning or self._learn.is_set()):
            return _RETRY
        worked = await self.run(engine.overlay.round(now))
        busy = await self.do(lambda: engine.overlay.busy)
        self._changes += 1
        if not busy:
            self._gossip_due = None
        return _IDLE if not busy else 0 if worked else _RETRY


def _advance(steps: Steps[Any], replies: Any) -> tuple[bool, Any, float]:
    """Whether the protocol has ended, its result or its requests, and the processor time taken."""
    started = time.thread_time()
    try:
        return False, steps.send(replies), time.thread_time() - started
    except StopIteration as stop:
        return True, stop.value, time.thread_time() - started
