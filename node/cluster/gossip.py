"""Member gossip: each second, swap tables with a running member, a dead one and some suspects."""

import asyncio
import logging
import time
from bisect import bisect
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from random import Random
from statistics import median_low
from typing import Protocol

from node.cluster.members import DEAD_AFTER, SUSPECT_AFTER, State
from node.cluster.news import News, Rejection, Swap
from node.cluster.peers import Peers
from node.concurrency.tasks import Tasks
from node.wire.errors import Incompatible, Refusal

log = logging.getLogger(__name__)

PERIOD = 1.0
SEED_VISITS = 3
"""About the most that a seed gets in a second, however many members there are. Seeds are visited
for ever: that refills a restarted front door and rejoins two halves."""
PROBES = 2
"""Suspects contacted in one beat. Without a limit, overload breeds the traffic that sustains it."""
FEW_MEMBERS = 10
"""Up to this many others, any of them may be visited."""
PAUSE = 3.5
"""A gap this long with no beat and no message means that the process was frozen."""
STALL = DEAD_AFTER - 2 * PERIOD
"""After a gap this long between its own beats, even a working process may have been given up."""
_TIMEOUT = 4.0
_EAGER_SECONDS = 10.0
"""For this long, a server that has no cluster yet visits its seeds more often."""


class Role(Protocol):
    """What a server makes of the gossip: a node's `Membership`, or the front door's mirror."""

    joined: asyncio.Event
    wake: asyncio.Event
    """Set to have the seeds and contacts visited now."""
    silenced: bool
    """Whether this process must not gossip again."""

    def news(self) -> News: ...

    async def learn(self, news: News, is_reply: bool) -> Rejection | None:
        """Take in the news, or say why its sender is rejected."""

    def contacts(self) -> list[str]:
        """Addresses to visit after the seeds."""

    def after_seeds(self, answered: bool, refusal: str | None) -> None:
        """`refusal` is why some seed turned this server away, if one did."""

    def on_absence(self) -> None: ...


def gossip_targets(me: str, others: list[str]) -> list[str]:
    """Whom to visit of the sorted `others`: those 1, 2, 4, ... places further round.

    News still crosses the cluster in a few hops, and so few connections stay open between visits.
    """
    if len(others) <= FEW_MEMBERS:
        return others
    here = bisect(others, me) - 1
    return [others[(here + 2**power) % len(others)] for power in range(len(others).bit_length())]


class Gossip:
    def __init__(self, peers: Peers, seeds: Sequence[str], role: Role) -> None:
        self.joined = role.joined
        self._peers = peers
        self._seeds = seeds
        self._role = role
        self._random = Random()
        self._tasks = Tasks()
        self._started = time.monotonic()
        self._last_beat = self._last_active = self._discounted_at = self._started
        self._complaints: dict[tuple[str, str], str] = {}
        self._round_trips = deque([0.0] * 5, maxlen=5)
        self._stopping = False
        self._refusals: dict[str, str] = {}
        """By seed: why it turned the last visit away."""

    def start(self) -> None:
        self._tasks.repeat(self._beat, asyncio.Event())
        self._tasks.repeat(self._visit_seeds, self._role.wake)

    async def stop(self) -> None:
        """Say goodbye, so that the next holders take over at once."""
        await self._tasks.close()
        self._stopping = True
        if self._peers.me:
            await self.broadcast(1.0)

    def check_for_pause(self) -> None:
        """Catch up if this process was frozen, or so slow that peers may have given it up."""
        now = time.monotonic()
        if (late := now - self._discounted_at) > PAUSE:
            self._peers.members.discount_silence(late - PERIOD, self._discounted_at, now)
            self._discounted_at = now
        gap, self._last_active = now - self._last_active, now
        if gap > PAUSE or now - self._last_beat > STALL:
            log.warning("paused", extra={"seconds": round(now - self._last_beat, 1)})
            self._last_beat = now
            self._role.on_absence()

    def states(self) -> dict[str, State]:
        """Each member's state now. The placement is brought up to the same moment."""
        self.check_for_pause()
        members, now = self._peers.members, time.monotonic()
        self._peers.review(now)
        return {node: members.state(node, now) for node in sorted(members.entries)}

    async def broadcast(self, seconds: float = _TIMEOUT) -> set[str]:
        """Swap with every running member and seed now. Returns the members that answered."""
        nodes = self._peers.others(self._peers.placement.running)
        entries = self._peers.members.entries
        visits = [self._visit(entries[node].address, node, seconds) for node in nodes]
        visits += [self._visit(seed, "-", seconds) for seed in self._seeds]
        answered = await asyncio.gather(*visits)
        return {node for node, done in zip(nodes, answered, strict=False) if done}

    async def swap(self, node: str) -> bool:
        member = self._peers.members.entries.get(node)
        return member is not None and await self._visit(member.address, node, _TIMEOUT)

    async def _beat(self) -> float:
        self.check_for_pause()
        now, lag = time.monotonic(), median_low(self._round_trips)
        # Where even answers are slow, silence means less: it counts at the rate 1 / (1 + lag).
        self._peers.members.discount_silence(
            (now - self._discounted_at) * lag / (PERIOD + lag), now, now
        )
        self._last_beat = self._discounted_at = now
        self._peers.review()
        members, running = self._peers.members, self._peers.placement.running
        live = self._peers.others(running)
        suspects = [node for node in live if members.silence(node, now) >= SUSPECT_AFTER]
        dead = self._peers.others(self._peers.placement.placed - running)
        groups = gossip_targets(self._peers.me or "", live), dead
        chosen = {self._random.choice(group) for group in groups if group}
        suspects.sort(key=lambda node: -members.silence(node, now))
        for node in chosen.union(suspects[:PROBES]):
            self._tasks.start(self.swap(node))
        return PERIOD

    async def _visit_seeds(self) -> float:
        peers, role = self._peers, self._role
        had_cluster = peers.cluster.id
        answered = await self._visit_all(self._seeds)
        await self._visit_all(role.contacts())
        role.after_seeds(answered, next(iter(self._refusals.values()), None))
        if peers.cluster.id != had_cluster:
            await self.broadcast()
        if not self.joined.is_set():
            return PERIOD / 4 if time.monotonic() - self._started < _EAGER_SECONDS else PERIOD
        return max(PERIOD, len(peers.placement.running) / SEED_VISITS)

    async def _visit_all(self, addresses: Iterable[str]) -> bool:
        return any(await asyncio.gather(*(self._visit(one, "-", _TIMEOUT) for one in addresses)))

    async def _visit(self, address: str, node: str, seconds: float) -> bool:
        """Returns whether each side has taken the other's news."""
        if self._role.silenced:
            return False
        started = time.monotonic()
        self._refusals.pop(address, None)
        try:
            reply = await self._peers.send(address, node, Swap(self._news()), seconds)
            self._round_trips.append(time.monotonic() - started)
            self.check_for_pause()
            objection = await self._role.learn(reply, is_reply=True)
        except Incompatible as refusal:
            self._rejected(address, node, str(refusal))
            return False
        except Refusal as refusal:
            self._complain(logging.INFO, "unreachable", address, node, str(refusal))
            return False
        if reply.rejection:
            self._rejected(address, node, reply.rejection.reason)
        elif objection:
            self._complain(logging.WARNING, "peer rejected", address, node, objection.reason)
        else:
            self._complaints.pop((address, node), None)
        return not (reply.rejection or objection)

    async def answer(self, swap: Swap, deadline: float) -> News:
        self.check_for_pause()
        rejection = await self._role.learn(swap.news, is_reply=False)
        if rejection and (state := swap.news.state):
            address, node = state.sender.address, state.sender.id
            self._complain(logging.WARNING, "peer rejected", address, node, rejection.reason)
        return replace(self._news(), rejection=rejection)

    def _news(self) -> News:
        self._peers.members.beat(stopped=self._stopping)
        return self._role.news()

    def _rejected(self, address: str, node: str, reason: str) -> None:
        if address in self._seeds:
            self._refusals[address] = reason
        self._complain(logging.WARNING, "rejected by peer", address, node, reason)

    def _complain(self, level: int, event: str, address: str, node: str, reason: str) -> None:
        if self._complaints.get((address, node)) != reason:
            self._complaints[address, node] = reason
            log.log(level, event, extra={"address": address, "reason": reason})
