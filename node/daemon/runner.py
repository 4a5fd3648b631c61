"""Drives one engine: moves its protocols' messages, and keeps its work off the event loop.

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
from node.engine.engine import Engine
from node.engine.inspection import Summary
from node.engine.steps import FEW_CELLS, Checkpoint, Overdue, Steps
from node.errors import Unavailable
from node.limits import MAX_DEADLINE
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
_GRACE, _LONGEST_GRACE = 0.1, 1.0
"""When it may wait for peers no longer, a question works on alone for this share of that time, and
for at most so many seconds."""
LANES = {8_000: 256, 64_000: 32, 500_000: 4, math.inf: 2}
"""Questions that are worked on at once, by the most cells that each holds. This bounds their
memory, and small ones never wait for large ones. Requests that ask no further peer take no place,
so nodes cannot wait for each other in a circle."""


class Runner:
    """`loading` says that a bulk load is running, whose every batch would undo the last's work."""

    def __init__(self, me: str, peers: Peers, loading: Callable[[], bool]) -> None:
        self.engine = Engine(me, peers.charter.settings, peers.placement, np.random.default_rng())
        self._peers = peers
        self._epoch = peers.charter.epoch
        self._loading = loading
        self._thread = ThreadPoolExecutor(1, "engine")
        self._queued = 0
        self._lanes = {cells: asyncio.Semaphore(places) for cells, places in LANES.items()}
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
        """Peers that have not answered by `deadline` are done without. Background work has none.

        Soon after the deadline, a question is told at its next checkpoint to answer as it is.
        """
        replies: Any = None
        lane: asyncio.Semaphore | None = None
        late = deadline or math.inf
        grace = min(_GRACE * max(late - time.monotonic(), 0), _LONGEST_GRACE)
        overdue, stop = late + grace, math.inf
        try:
            while True:
                done, result, took = await self.do(
                    _advance, steps, replies, late, stop, light=light
                )
                if deadline is None:
                    await self._make_way(took)
                if done:
                    return result
                replies, stop = {}, overdue if isinstance(result, Checkpoint) else math.inf
                if result:
                    until = deadline or time.monotonic() + BACKGROUND_SECONDS
                    replies = await self._peers.call_each(result, until)
                elif isinstance(result, Checkpoint) and result.cells is not None:
                    if lane:
                        lane.release()
                        lane = None
                    lane = await self._enter_lane(result.cells, late)
                if not result and light:
                    await asyncio.sleep(0)
        finally:
            if lane:
                lane.release()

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

    async def _enter_lane(self, cells: int, deadline: float) -> asyncio.Semaphore | None:
        """Past its deadline a question needs no place, for it holds nothing while peers answer."""
        if cells > FEW_CELLS:
            lane = next(lane for most, lane in self._lanes.items() if cells <= most)
            with suppress(TimeoutError):
                async with asyncio.timeout(min(deadline - time.monotonic(), MAX_DEADLINE)):
                    await lane.acquire()
                return lane
        return None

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


def _advance(steps: Steps[Any], replies: Any, late: float, stop: float) -> tuple[bool, Any, float]:
    """Whether the protocol has ended, its result or its requests, and the processor time taken.

    After `late` its requests go unanswered, and after `stop` it is told that it is overdue. The
    clock is read here because a step may have waited long for the engine's thread.
    """
    started = time.thread_time()
    try:
        requests = steps.throw(Overdue()) if time.monotonic() > stop else steps.send(replies)
        while requests and time.monotonic() > late:
            requests = steps.send({})
        return False, requests, time.thread_time() - started
    except StopIteration as end:
        return True, end.value, time.thread_time() - started
