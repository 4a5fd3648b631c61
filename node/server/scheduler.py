"""Decides when an engine learns, gossips and sends its feeds. Callers' questions come first.

A turn of learning or a round of gossip costs about as much for one change as for a hundred. So
while small changes keep coming, they are left to gather. Urgent work is not paced.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from node.cluster.peers import Peers
from node.cluster.placement import Placement
from node.cluster.retry import LONGEST_PAUSE
from node.concurrency.tasks import Tasks
from node.engine.feeds import Feed
from node.query.inspection import Summary
from node.server.runner import Runner, advance
from node.server.token_bucket import TokenBucket
from node.wire.codec import Request
from node.wire.steps import Steps

log = logging.getLogger(__name__)
T = TypeVar("T")

BACKGROUND_SECONDS = 60.0
"""How long a peer may take over one message of learning or gossip."""
_REST, _PER_CALL = 3.0, 0.001
"""After working, background work pauses for `_PER_CALL` seconds for each call that came meanwhile,
but for no more than `_REST` times as long as it worked."""
_GATHER, _GATHER_PER_MEMBER = 0.02, 0.003
"""The pause between two turns of learning is `_GATHER` seconds, and `_GATHER_PER_MEMBER` for each
member. A bulk fit pauses only for the latter."""
_TURN_PERIOD, _TURN_BURST = 10.0, 6
_ROUND_PERIOD, _ROUND_BURST = 20.0, 3
_STRAGGLER = 2.0
"""The least seconds for which a round waits for a peer, once half of them have answered."""
_WARM_UP = 3.0
"""The most seconds after a change of members for which learning waits for restored state."""
_RETRY, _IDLE = 0.25, 10.0
_SUMMARY_AGE = 0.5


class Scheduler:
    """Learning waits while `hold_learning` says so, and gossip while `hold_gossip` does."""

    def __init__(
        self,
        runner: Runner,
        peers: Peers,
        hold_learning: Callable[[], bool],
        hold_gossip: Callable[[], bool],
        on_idle: Callable[[], None],
    ) -> None:
        self._runner, self._engine = runner, runner.engine
        self._peers = peers
        self._hold_learning, self._hold_gossip = hold_learning, hold_gossip
        self._on_idle = on_idle
        self._tasks = Tasks()
        self._learn, self._gossip = asyncio.Event(), asyncio.Event()
        self._turns, self._rounds = (
            TokenBucket(_TURN_PERIOD, _TURN_BURST),
            TokenBucket(_ROUND_PERIOD, _ROUND_BURST),
        )
        self._owed = 0.0
        self._demand = 0
        """Users asked about and rows written, since background work last made way for them."""
        self._overdue: set[str] = set()
        """Peers that have yet to answer a call that a round gave up waiting for."""
        self._slowest: dict[str, float] = {}
        self._changes = 0
        self._rebuilding = False
        self._summary = (0, 0.0, self._engine.summary())
        self._summarising: asyncio.Task[None] | None = None
        self._tasks.repeat(self._turn, self._learn)
        self._tasks.repeat(self._round, self._gossip)

    def close(self) -> None:
        self._tasks.cancel()

    def wake(self) -> None:
        """Something has happened that may leave work for learning or gossip."""
        self._changes += 1
        self._learn.set()
        self._gossip.set()

    def note_demand(self, calls: int) -> None:
        self._demand += calls

    def hurry(self) -> None:
        """Somebody is waiting for the work to be finished."""
        for bucket, event in ((self._turns, self._learn), (self._rounds, self._gossip)):
            if bucket.delay:
                event.set()
            bucket.refill()

    async def summary(self) -> tuple[Summary, bool]:
        """The latest summary, and whether it is current. It does not wait for a busy engine."""
        changes, taken, last = self._summary
        working = last.busy and time.monotonic() - taken < _SUMMARY_AGE and self._runner.occupied
        if changes != self._changes and not working:
            if not self._summarising or self._summarising.done():
                self._summarising = self._tasks.start(self._summarise())
            await asyncio.wait([self._summarising], timeout=_SUMMARY_AGE)
        return self._summary[2], self._summary[0] == self._changes

    async def _summarise(self) -> None:
        changes = self._changes
        summary = await self._runner.do(self._engine.summary, light=True)
        self._summary = changes, time.monotonic(), summary

    async def _turn(self) -> float:
        self._log_rebuild()
        engine = self._engine
        if self._hold_learning() or await self._is_warming_up():
            return _RETRY / 5
        if await self._is_early(self._turns, lambda: engine.learning_urgent):
            return self._turns.delay

        def turn() -> Steps[tuple[dict[str, Feed], bool, bool]]:
            yield from engine.learn(time.monotonic())
            feeds = engine.feeds.compose(time.monotonic())
            return feeds, engine.learning_busy, engine.learning.in_bulk_fit

        placement = self._peers.placement
        feeds, busy, bulk = await self._run(turn())
        self._changes += 1
        if feeds:
            self._turns.spend()
        for node, feed in feeds.items():
            self._tasks.start(self._send(node, feed, placement))
        if not busy:
            self._on_idle()
        members = len(self._peers.placement.running)
        await asyncio.sleep(_GATHER * (not bulk) + _GATHER_PER_MEMBER * members)
        return _RETRY if busy else _IDLE

    async def _send(self, node: str, feed: Feed, placement: Placement) -> None:
        """A feed that is not taken is queued again, and goes out with whatever is new by then."""
        peers = self._peers
        deadline = time.monotonic() + BACKGROUND_SECONDS
        try:
            taken = await peers.try_call(node, feed, deadline, placement)
        except Exception:
            log.exception("feed failed")
            taken = None
        if not taken and placement is peers.placement:
            await asyncio.sleep(LONGEST_PAUSE)
        await self._runner.do(self._engine.feeds.settle, node, feed, bool(taken), light=True)
        self._changes += 1
        self._learn.set()

    def _log_rebuild(self) -> None:
        if self._rebuilding != self._engine.learning.rebuilding:
            self._rebuilding = not self._rebuilding
            log.info("rebuild started" if self._rebuilding else "rebuild finished")

    async def _is_warming_up(self) -> bool:
        """Answers are partial until neighbours' profiles have come, so those go ahead of feeds."""
        recent = time.monotonic() < self._peers.placed_at + _WARM_UP
        return recent and not await self._runner.do(lambda: self._engine.overlay.warm, light=True)

    async def _is_early(self, bucket: TokenBucket, is_urgent: Callable[[], bool]) -> bool:
        if not bucket.delay or await self._runner.do(is_urgent, light=True):
            return False
        await asyncio.sleep(_RETRY / 5)
        return True

    async def _round(self) -> float:
        engine = self._engine
        if self._hold_gossip() and await self._runner.do(lambda: engine.warm, light=True):
            return _RETRY / 5
        if await self._is_early(self._rounds, lambda: engine.gossip_urgent):
            return self._rounds.delay

        full = not self._rounds.delay

        def round() -> Steps[tuple[bool, bool]]:
            worked = yield from engine.gossip(time.monotonic(), full)
            return worked, engine.gossip_busy

        worked, busy = await self._run(round())
        if worked and full:
            self._rounds.spend()
        self._changes += 1
        if not busy:
            self._on_idle()
        await asyncio.sleep(_RETRY if self._overdue else _GATHER)
        return _IDLE if not busy else 0 if worked else _RETRY

    async def _run(self, steps: Steps[T]) -> T:
        def step(replies: Any) -> tuple[bool, Any, float]:
            started = time.thread_time()
            return *advance(steps, replies), time.thread_time() - started

        replies = None
        while True:
            placement = self._peers.placement
            done, result, took = await self._runner.do(step, replies)
            await self._make_way(took)
            if done:
                return result
            replies = await self._call(result, placement) if result else {}

    async def _call(
        self, requests: Mapping[str, Request[Any]], placement: Placement
    ) -> dict[str, Any]:
        """The replies of all but stragglers, who are not asked again until they have answered."""
        started = time.monotonic()
        calls = {
            self._tasks.start(self._timed_call(node, request, placement)): node
            for node, request in requests.items()
            if node not in self._overdue
        }
        pending = set(calls)
        while pending and 2 * len(pending) > len(calls) > 1:
            _, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        if pending:
            slowest = max(self._slowest.get(calls[call], 0.0) for call in pending)
            patience = _STRAGGLER + 3 * (time.monotonic() - started) + 2 * slowest
            _, pending = await asyncio.wait(pending, timeout=patience)
        self._overdue.update(calls[call] for call in pending)
        replies = {node: call.result() for call, node in calls.items() if call not in pending}
        return {node: reply for node, reply in replies.items() if reply is not None}

    async def _timed_call(self, node: str, request: Request[Any], placement: Placement) -> object:
        started = time.monotonic()
        try:
            reply = await self._peers.try_call(
                node, request, started + BACKGROUND_SECONDS, placement
            )
        finally:
            self._overdue.discard(node)
        if reply is not None:
            self._slowest[node] = max(time.monotonic() - started, 0.9 * self._slowest.get(node, 0))
        return reply

    async def _make_way(self, worked: float) -> None:
        """Rest after background work, for as long as callers have a use for the time."""
        self._owed = min(self._owed + _REST * worked, self._demand * _PER_CALL)
        if self._owed > _PER_CALL * 10:
            rest, self._owed, self._demand = self._owed, 0.0, 0
            await asyncio.sleep(rest)
