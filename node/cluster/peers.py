"""This process's place in the cluster: who is there, and calls to them."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from random import Random
from typing import Any

from node.cluster.charter import Charter
from node.cluster.clock import Clock
from node.cluster.cluster_id import ClusterId
from node.cluster.members import DEAD_AFTER, Member, Members, Rumour
from node.cluster.placement import Placement
from node.errors import NotFound, Refusal, Silent, Unavailable
from node.tasks import all_of
from node.wire.codec import Reply, Request
from node.wire.transport import Envelope, Transport

log = logging.getLogger(__name__)

Handler = Callable[[Any, float], Awaitable[Any]]
"""Takes a request and its deadline on the monotonic clock."""

_RETRIES = 3


class Peers:
    def __init__(self, members: Members, cluster: ClusterId, transport: Transport) -> None:
        self.members = members
        self.me = members.me
        self.cluster = cluster
        self.charter = Charter()
        self.absence: str | None = None
        """Why this node takes no part in a cluster now. It then makes and takes no calls."""
        self.transport = transport
        self.clock = Clock(time.time_ns, time.monotonic_ns, Random())
        self.handlers: dict[type, Handler] = {}
        self.watchers: list[Callable[[Placement], None]] = []
        """Called with the old placement when it changes."""
        self.placement = Placement(members.placed(), members.running(time.monotonic()))
        self.placed_at = time.monotonic()
        """When it last changed."""
        self._calls: dict[str, set[asyncio.Timeout]] = defaultdict(set)
        self._failing_since: dict[str, float] = {}

    @property
    def view_digest(self) -> str:
        """Equal in processes that see the same members and the same charter."""
        return f"{self.placement.digest} {self.charter.epoch} {self.charter.stamp}"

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

    def review(self) -> None:
        """Bring the placement up to date with the member table."""
        old = self.placement
        placed, running = self.members.placed(), self.members.running(time.monotonic())
        if (placed, running) == (old.placed, old.running):
            return
        self.placement, self.placed_at = Placement(placed, running), time.monotonic()
        for node in running - old.running:
            log.info("member up", extra={"member": node})
        for node in old.running - running:
            stopped = node not in self.members.entries or self.members.entries[node].stopped
            log.info("member stopped" if stopped else "member dead", extra={"member": node})
            for limit in () if stopped else self._calls[node]:
                if not limit.expired():
                    limit.reschedule(0)
        for node in (old.placed - placed) & self.members.entries.keys():
            log.warning("member retired", extra={"member": node})
        for watcher in self.watchers:
            watcher(old)

    async def send(self, address: str, node: str, request: Request[Reply], seconds: float) -> Reply:
        """Call an address, whatever the member table says. `node` is `-` for whoever is there."""
        try:
            async with asyncio.timeout(seconds):
                reply = await self.transport.send(address, self._envelope(node, seconds), request)
        except (TimeoutError, Silent) as error:
            if node in self.members.entries and self.members.entries[node].address == address:
                self._failing_since.setdefault(node, time.monotonic())
            raise Silent(str(error) or f"{address} did not answer in time") from None
        self._failing_since.pop(node, None)
        return reply

    async def call(self, node: str, request: Request[Reply], deadline: float) -> Reply:
        """Raises a `Refusal` by the deadline, or as soon as the node is given up for dead."""
        self.require_membership()
        seconds = deadline - time.monotonic()
        if seconds <= 0:
            raise Silent("the deadline has passed")
        if node not in self.placement.running:
            raise Silent(f"node {node} is not running")
        try:
            async with asyncio.timeout(seconds) as limit:
                if node == self.me:
                    return await self._handle(request, deadline)
                self._calls[node].add(limit)
                try:
                    address = self.members.entries[node].address
                    envelope = self._envelope(node, seconds)
                    reply = await self.transport.send(address, envelope, request)
                finally:
                    self._calls[node].discard(limit)
        except TimeoutError:
            raise Silent(f"node {node} did not answer in time") from None
        self.members.heard_from(node, time.monotonic())
        return reply

    async def insist(self, node: str, request: Request[Reply], deadline: float) -> Reply:
        """As `call`, for a request that may be repeated: a broken connection is tried again."""
        epoch = self.charter.epoch
        for _ in range(_RETRIES):
            try:
                return await self.call(node, request, deadline)
            except Silent:
                if epoch != self.charter.epoch:
                    raise
        return await self.call(node, request, deadline)

    async def call_each(
        self, requests: Mapping[str, Request[Reply]], deadline: float
    ) -> dict[str, Reply]:
        """The replies of those that answered."""
        replies = {}

        async def collect(node: str) -> None:
            try:
                replies[node] = await self.insist(node, requests[node], deadline)
            except Refusal as refusal:
                level = logging.DEBUG if isinstance(refusal, Unavailable) else logging.WARNING
                log.log(level, "no reply", extra={"member": node, "reason": str(refusal)})

        await all_of(list(map(collect, requests)))
        return {node: replies[node] for node in requests if node in replies}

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
            if envelope.epoch != self.charter.epoch:
                raise Unavailable("the cluster is being reset")
            self.members.heard_from(envelope.sender, now)
        return await self._handle(request, now + envelope.seconds)

    def _envelope(self, receiver: str, seconds: float) -> Envelope:
        cluster = self.cluster.id or "-"
        return Envelope(self.me or "-", receiver, cluster, self.charter.epoch, round(seconds, 3))

    def _handle(self, request: Request[Reply], deadline: float) -> Awaitable[Reply]:
        if type(request) not in self.handlers:
            raise NotFound(f"this server does not take {type(request).__name__} messages")
        return self.handlers[type(request)](request, deadline)
