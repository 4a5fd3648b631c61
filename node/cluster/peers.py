"""This process's place in the cluster: who is there, and calls to them."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from random import Random
from typing import Any

from node.cluster.clock import Clock
from node.cluster.cluster_id import ClusterId
from node.cluster.config import ClusterConfig
from node.cluster.members import DEAD_AFTER, Member, Members, Rumour
from node.cluster.placement import Placement
from node.cluster.retry import HANDOVER, SAME_NODE, Backoff
from node.concurrency.tasks import all_of
from node.wire.codec import Reply, Request
from node.wire.errors import NoAnswer, NotFound, NotOwner, Refusal, Unavailable
from node.wire.transport import Envelope, Transport

log = logging.getLogger(__name__)

Handler = Callable[[Any, float], Awaitable[Any]]
"""Takes a request and its deadline on the monotonic clock."""


class Peers:
    def __init__(self, members: Members, cluster: ClusterId, transport: Transport) -> None:
        self.members = members
        self.me = members.me
        self.cluster = cluster
        self.config = ClusterConfig()
        self.absence: str | None = None
        """Why this node takes no part in a cluster now. It then makes and takes no calls."""
        self.transport = transport
        self.clock = Clock(time.time_ns, time.monotonic_ns, Random())
        self.handlers: Mapping[type, Handler] = {}
        self.watchers: list[Callable[[Placement], None]] = []
        """Called with the old placement when it changes."""
        self.placement = Placement(members.roster(time.monotonic()))
        self.placed_at = time.monotonic()
        """When a member last came or went."""
        self._calls: dict[asyncio.Timeout, Member] = {}
        """Calls that await an answer, each with its receiver's entry from when it was made."""
        self._failing_since: dict[str, float] = {}

    @property
    def view_digest(self) -> str:
        """Equal in processes that see the same members and the same config."""
        return f"{self.placement.digest} {self.config.epoch} {self.config.stamp}"

    def require_membership(self) -> None:
        if self.absence:
            raise Unavailable(self.absence)

    def is_failing(self, node: str) -> bool:
        """Whether every call to this member has gone unanswered for a long time."""
        now = time.monotonic()
        return now - self._failing_since.get(node, now) > DEAD_AFTER

    def take_members(self, sender: Member, rumours: Iterable[Rumour], clock: int) -> None:
        """Merge the table and the clock of a member that has been admitted."""
        now = time.monotonic()
        self.clock.observe(clock)
        self.members.merge(rumours, now)
        self.members.admit(sender, now)
        self.review()

    def review(self, now: float | None = None) -> None:
        """Bring the placement up to date with the member table."""
        old = self.placement
        roster = self.members.roster(now or time.monotonic())
        self._abandon_calls(roster.running)
        if roster == old.roster:
            return
        self.placement, placed, running = Placement(roster), roster.placed, roster.running
        if (placed, running) != (old.placed, old.running):
            self.placed_at = time.monotonic()
        for node in running - old.running:
            log.info("member up", extra={"member": node})
        for node in old.running - running:
            stopped = node not in self.members.entries or self.members.entries[node].stopped
            log.info("member stopped" if stopped else "member dead", extra={"member": node})
        for node in (old.placed - placed) & self.members.entries.keys():
            log.warning("member retired", extra={"member": node})
        for watcher in self.watchers:
            watcher(old)

    def _abandon_calls(self, running: frozenset[str]) -> None:
        """End the calls to processes that are dead, or that another has taken the place of.

        One that has said goodbye still finishes its answers.
        """
        for limit, called in self._calls.items():
            member = self.members.entries.get(called.id)
            if member and not limit.expired():
                dead = member.id not in running and not member.stopped
                restarted = called.started not in (0, member.started)
                if dead or restarted or member.address != called.address:
                    limit.reschedule(0)

    async def send(self, address: str, node: str, request: Request[Reply], seconds: float) -> Reply:
        """Call an address, whatever the member table says. `node` is `-` for whoever is there."""
        try:
            async with asyncio.timeout(seconds):
                reply = await self.transport.send(address, self._envelope(node, seconds), request)
        except (TimeoutError, NoAnswer) as error:
            if node in self.members.entries and self.members.entries[node].address == address:
                self._failing_since.setdefault(node, time.monotonic())
            raise NoAnswer(str(error) or f"{address} did not answer in time") from None
        self._failing_since.pop(node, None)
        return reply

    async def call(self, node: str, request: Request[Reply], deadline: float) -> Reply:
        """Raises a `Refusal` by the deadline, or as soon as the process is dead or replaced."""
        self.require_membership()
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            raise NoAnswer("the deadline has passed")
        if node not in self.placement.running:
            raise NoAnswer(f"node {node} is not running")
        try:
            async with asyncio.timeout(seconds) as limit:
                if node == self.me:
                    return await self._handle(request, deadline)
                member = self._calls[limit] = self.members.entries[node]
                try:
                    envelope = self._envelope(node, seconds)
                    reply = await self.transport.send(member.address, envelope, request)
                finally:
                    del self._calls[limit]
        except TimeoutError:
            raise NoAnswer(f"node {node} did not answer in time") from None
        self.members.heard_from(node, time.monotonic())
        return reply

    async def call_with_retry(
        self,
        node: str,
        request: Request[Reply],
        deadline: float,
        routed_by: Placement | None = None,
    ) -> Reply:
        """As `call`, for a request that may be repeated.

        `routed_by` is the placement by which the node was chosen. If it is given, a newer one ends
        the retries, so that the caller can turn to the new owner.
        """
        epoch, started, backoff = self.config.epoch, time.monotonic(), Backoff(deadline)
        while True:
            try:
                return await self.call(node, request, deadline)
            except Refusal as refusal:
                seconds = HANDOVER if routed_by and isinstance(refusal, NotOwner) else SAME_NODE
                backoff = backoff._replace(until=min(started + seconds, deadline))
                again = node in self.placement.running and await backoff.after(refusal)
                moved = routed_by and routed_by is not self.placement
                if not again or moved or epoch != self.config.epoch:
                    raise
                backoff = again

    async def try_call(
        self,
        node: str,
        request: Request[Reply],
        deadline: float,
        routed_by: Placement | None = None,
    ) -> Reply | None:
        """As `call_with_retry`, but a refusal is logged and gives None."""
        try:
            return await self.call_with_retry(node, request, deadline, routed_by)
        except Refusal as refusal:
            level = logging.DEBUG if isinstance(refusal, Unavailable) else logging.WARNING
            log.log(level, "no reply", extra={"member": node, "reason": str(refusal)})
            return None

    async def call_each(
        self,
        requests: Mapping[str, Request[Reply]],
        deadline: float,
        routed_by: Placement | None = None,
    ) -> dict[str, Reply]:
        """The replies of those that answered."""
        replies: dict[str, Reply | None] = dict.fromkeys(requests)

        async def collect(node: str) -> None:
            replies[node] = await self.try_call(node, requests[node], deadline, routed_by)

        await all_of(list(map(collect, requests)))
        return {node: reply for node, reply in replies.items() if reply is not None}

    def others(self, nodes: Iterable[str]) -> list[str]:
        return sorted(node for node in nodes if node != self.me)

    async def receive(self, envelope: Envelope, request: Request[Any]) -> object:
        if envelope.receiver not in ("-", self.me):
            raise Unavailable(f"node {envelope.receiver} is not at this address")
        now = time.monotonic()
        if not request.crosses_epochs:
            self.require_membership()
            if envelope.cluster != self.cluster.id:
                raise Unavailable("this node is in another cluster")
            if envelope.epoch != self.config.epoch:
                raise Unavailable("the cluster is being reset")
            self.members.heard_from(envelope.sender, now)
        return await self._handle(request, now + envelope.seconds)

    def _envelope(self, receiver: str, seconds: float) -> Envelope:
        cluster = self.cluster.id or "-"
        return Envelope(self.me or "-", receiver, cluster, self.config.epoch, round(seconds, 3))

    def _handle(self, request: Request[Reply], deadline: float) -> Awaitable[Reply]:
        if type(request) not in self.handlers:
            raise NotFound(f"this server does not take {type(request).__name__} messages")
        return self.handlers[type(request)](request, deadline)
