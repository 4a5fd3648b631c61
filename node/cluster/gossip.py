"""Member gossip: each second, swap tables with one running member and one that is doubted."""

import asyncio
import logging
import time
from bisect import bisect
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from random import Random
from statistics import median_low

from node.cluster.charter import Allegiance, Charter
from node.cluster.members import SUSPECT_AFTER, Rumour
from node.cluster.peers import Peers
from node.errors import Conflict, Unavailable
from node.tasks import Tasks, attempt
from node.wire.codec import Request
from node.wire.fields import Stamp

log = logging.getLogger(__name__)

PERIOD = 1.0
SEED_VISITS = 5
"""About the most that a seed gets in a second, however many members there are. Seeds are visited
for ever: that refills a restarted front door and rejoins two halves."""
GRACE = 2.0
"""How long a newcomer that hears of no data waits before it believes that there is none. A front
door that has just restarted looks like a new one, until the members have visited it again."""
PROBES = 2
"""Suspects contacted in one beat. Without a limit, overload breeds the traffic that sustains it."""
FEW_MEMBERS = 10
"""Up to this many others, any of them may be visited."""
PAUSE = 3.5
"""A gap between our own beats this long means that the process was frozen."""
_TIMEOUT = 4.0


@dataclass(frozen=True)
class News:
    allegiance: Allegiance
    charter: Charter
    members: list[Rumour]
    clock: Stamp


@dataclass(frozen=True)
class Swap(Request[News]):
    crosses_epochs = True
    news: News


def regulars(me: str, others: list[str]) -> list[str]:
    """Whom to visit of the sorted `others`: those 1, 2, 4, ... places further round.

    News still crosses the cluster in a few hops, and so few connections stay open between visits.
    """
    if len(others) <= FEW_MEMBERS:
        return others
    here = bisect(others, me) - 1
    return [others[(here + 2**power) % len(others)] for power in range(len(others).bit_length())]


class Gossip:
    """`adopt` makes a newer charter durable and current; `on_pause` runs after a freeze."""

    def __init__(
        self,
        peers: Peers,
        seeds: Sequence[str],
        adopt: Callable[[Charter], Awaitable[None]],
        on_pause: Callable[[], None] = lambda: None,
        grace: float = 0.0,
    ) -> None:
        self._peers = peers
        self._seeds = seeds
        self._adopt = adopt
        self._on_pause = on_pause
        self._grace = grace
        self._convinced_at: float | None = None
        self._random = Random()
        self._tasks = Tasks()
        self._last_beat = time.monotonic()
        self._complaints: dict[str, str] = {}
        self._round_trips = deque([0.0] * 5, maxlen=5)
        self._stopping = False
        self.joined = asyncio.Event()
        """Set once this process knows its cluster: by a seed, from its disk, or as the founder."""
        self.rejected: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Set when the seeds belong to another cluster and no member of ours has been met."""
        self._met_member = False
        peers.handlers[Swap] = self._answer
        entries = peers.members.entries
        if not seeds or peers.others(entries) or (peers.me and entries[peers.me].seasoned):
            self.joined.set()

    def start(self) -> None:
        self._tasks.repeat(self._beat, asyncio.Event())
        if self._seeds:
            self._tasks.repeat(self._visit_seeds, asyncio.Event())

    async def stop(self) -> None:
        """Say goodbye, so that the next holders take over at once."""
        await self._tasks.close()
        self._stopping = True
        if self._peers.me:
            await self.broadcast(1.0)

    def check_for_pause(self) -> None:
        now = time.monotonic()
        gap = now - self._last_beat
        if gap > PAUSE:
            log.warning("paused", extra={"seconds": round(gap, 1)})
            self._peers.members.excuse(gap - PERIOD, self._last_beat, now)
            self._last_beat = now
            self._on_pause()

    async def broadcast(self, seconds: float = _TIMEOUT) -> set[str]:
        """Swap with every running member and seed now. Returns the members that answered."""
        nodes = self._peers.others(self._peers.placement.running)
        entries = self._peers.members.entries
        visits = [self._visit(entries[node].address, node, seconds) for node in nodes]
        visits += [self._visit(seed, "-", seconds) for seed in self._seeds]
        answered = await asyncio.gather(*visits)
        return {node for node, done in zip(nodes, answered, strict=False) if done}

    async def swap(self, node: str) -> bool:
        return await self._visit(self._peers.members.entries[node].address, node, _TIMEOUT)

    async def _beat(self) -> float:
        self.check_for_pause()
        now, lag = time.monotonic(), median_low(self._round_trips)
        # Where even answers are slow, silence means less: it counts at the rate 1 / (1 + lag).
        self._peers.members.excuse((now - self._last_beat) * lag / (PERIOD + lag), now, now)
        self._last_beat = now
        self._peers.review()
        members, running = self._peers.members, self._peers.placement.running
        live = self._peers.others(running)
        suspects = [node for node in live if members.silence(node, now) >= SUSPECT_AFTER]
        dead = self._peers.others(self._peers.placement.placed - running)
        groups = regulars(self._peers.me or "", live), dead
        chosen = {self._random.choice(group) for group in groups if group}
        suspects.sort(key=lambda node: -members.silence(node, now))
        for node in chosen.union(suspects[:PROBES]):
            self._tasks.start(self.swap(node))
        return PERIOD

    async def _visit_seeds(self) -> float:
        await asyncio.gather(*(self._visit(seed, "-", _TIMEOUT) for seed in self._seeds))
        if not self.joined.is_set():
            return PERIOD / 4
        return max(PERIOD, len(self._peers.placement.running) / SEED_VISITS)

    async def _visit(self, address: str, node: str, seconds: float) -> bool:
        envelope, started = self._peers.envelope(node, seconds), time.monotonic()
        try:
            async with asyncio.timeout(seconds):
                request = Swap(self._news())
                reply = await attempt(self._peers.transport.send(address, envelope, request))
        except TimeoutError:
            reply = Unavailable(f"{address} did not answer in time")
        if isinstance(reply, News):
            self._round_trips.append(time.monotonic() - started)
            self._peers.members.heard_from(node, time.monotonic())
        failure = await attempt(self._learn(reply)) if isinstance(reply, News) else reply
        if failure is None:
            self._complaints.pop(address, None)
            return True
        if self._complaints.get(address) != str(failure):
            self._complaints[address] = str(failure)
            log.info("unreachable", extra={"address": address, "reason": str(failure)})
        foreign_seed = isinstance(failure, Conflict) and node == "-"
        if foreign_seed and not self._met_member and not self.rejected.done():
            self.rejected.set_result(f"{address} refused this node: {failure}")
        return False

    async def _answer(self, swap: Swap, deadline: float) -> News:
        await self._learn(swap.news)
        return self._news()

    def _news(self) -> News:
        peers = self._peers
        peers.members.beat(stopped=self._stopping)
        rumours = peers.members.rumours(time.monotonic())
        return News(peers.allegiance, peers.charter, rumours, peers.clock.now())

    async def _learn(self, news: News) -> None:
        peers = self._peers
        allegiance = peers.allegiance.meeting(news.allegiance)
        if allegiance is None:
            raise Conflict("its data belongs to another cluster; nothing was changed")
        peers.allegiance = allegiance
        if not allegiance.cluster:
            peers.found_cluster()
        self.check_for_pause()
        peers.clock.observe(news.clock)
        peers.members.merge(news.members, time.monotonic())
        peers.review()
        if news.charter.version > peers.charter.version:
            await self._adopt(news.charter)
        self._met_member |= any(member.id != peers.me for member, _ in news.members)
        now = time.monotonic()
        self._convinced_at = self._convinced_at or now + self._grace
        if now >= self._convinced_at or any(member.seasoned for member, _ in news.members):
            self.joined.set()
