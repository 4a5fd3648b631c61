"""Carries out changes of the whole cluster: the proposer of single-decree Paxos.

Gateways send every change to the first running member, which takes them one at a time. The ballots
keep changes apart when gateways disagree about who that is. A node whose vote has been left open
runs a ballot of its own, so a change that was cut short is soon finished or given up.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from random import Random

from pydantic import ValidationError

from node.cluster.config import ClusterConfig
from node.cluster.gossip import Gossip
from node.cluster.peers import Peers
from node.cluster.settings import Scale, SettingsChange
from node.cluster.votes import Accept, Fence, Prepare, Promise
from node.concurrency.tasks import shielded
from node.server.identity_writer import IdentityWriter
from node.server.messages import Configure, Reset, Retire
from node.server.voter import Voter
from node.wire.codec import Done
from node.wire.errors import Conflict, NotFound, Refusal, Unavailable

_BALLOTS = 5
_PHASE_SECONDS = 10.0
_ABANDONED_AFTER = 5.0
"""Seconds without word from a proposer, after which a voter sees to its open vote itself."""
_STALE = 10 * 10**9
"""Nanoseconds on its way after which a request is taken to have been given up by its sender."""
_KEPT_RESETS = 8

Edit = Callable[[ClusterConfig], tuple[ClusterConfig, Fence] | None]
"""Gives a config's successor and the fence that it needs, or None if nothing is left to do."""
Check = Callable[[ClusterConfig, Fence, Mapping[str, Promise]], Refusal | None]


class Coordinator:
    def __init__(
        self, peers: Peers, gossip: Gossip, voter: Voter, identity: IdentityWriter
    ) -> None:
        self._peers = peers
        self._gossip = gossip
        self._voter = voter
        self._identity = identity
        self._random = Random()
        self._lock = asyncio.Lock()

    async def close_abandoned_vote(self) -> float:
        def edit(base: ClusterConfig) -> tuple[ClusterConfig, Fence] | None:
            return (base, Fence()) if self._voter.open_vote else None

        idle = time.monotonic() - self._voter.voted_at
        if self._voter.open_vote and idle > _ABANDONED_AFTER and not self._lock.locked():
            self._voter.voted_at = time.monotonic()
            await self._decide(edit, lambda *_: None, time.monotonic() + 3 * _PHASE_SECONDS)
        return self._random.uniform(1, 3)

    async def configure(self, request: Configure, deadline: float) -> ClusterConfig:
        def edit(base: ClusterConfig) -> tuple[ClusterConfig, Fence] | None:
            try:
                new = SettingsChange(**request.changes).applied_to(base.settings)
            except ValidationError as error:
                raise Refusal(error.errors()[0]["msg"].removeprefix("Value error, ")) from None
            if new == base.settings:
                return None
            narrower = not _holds(new.scale, base.settings.scale)
            return replace(base, settings=new), Fence(new.scale if narrower else None)

        self._refuse_if_stale(request.sent)
        return await shielded(self._decide(edit, self._check_scale, deadline))

    async def reset(self, request: Reset, deadline: float) -> ClusterConfig:
        def edit(base: ClusterConfig) -> tuple[ClusterConfig, Fence] | None:
            if request.key in dict(base.resets):
                return None
            epoch = max(base.epoch + 1, self._peers.clock.stamps(1)[0])
            resets = (*base.resets, (request.key, epoch))[-_KEPT_RESETS:]
            return ClusterConfig(epoch, purpose=request.purpose, resets=resets), Fence(frozen=True)

        def check(base: ClusterConfig, _: Fence, promises: Mapping[str, Promise]) -> Refusal | None:
            live = base.purpose == "live" and any(one.has_rows for one in promises.values())
            if live and request.keep_live_data:
                return Conflict("the cluster holds live data; `loadgen reset` empties it")
            if not self._covers_every_write(promises):
                return Unavailable(
                    "the nodes that are out of reach could go on taking writes after a reset; "
                    "start them, or retire those that are gone"
                )
            return None

        self._refuse_if_stale(request.sent)
        return await shielded(self._decide(edit, check, deadline))

    async def retire(self, request: Retire, deadline: float) -> Done:
        """It needs no majority, since it is how a cluster recovers from losing one."""
        peers = self._peers
        self._refuse_if_stale(request.sent)
        async with self._turn():
            await self._gossip.broadcast()
            if request.node not in peers.members.entries:
                raise NotFound(f"there is no node {request.node}")
            if not (peers.placement.placed & peers.placement.running) - {request.node}:
                raise Conflict("no other running node could take its rows")
            peers.members.retire(request.node)
            peers.review()
            await asyncio.gather(self._identity.save(), self._gossip.broadcast())
        return Done()

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        await self._gossip.joined.wait()
        async with self._lock:
            yield

    async def _decide(self, edit: Edit, check: Check, deadline: float) -> ClusterConfig:
        peers = self._peers
        async with self._turn():
            failure = Unavailable("other changes kept overtaking this one; try again")
            for ballot in range(_BALLOTS):
                await asyncio.sleep(ballot * self._random.uniform(0, 0.2))
                if shortfall := self._shortfall(peers.placement.running):
                    raise shortfall
                await self._gossip.broadcast()
                if time.monotonic() > deadline:
                    break
                if (proposal := edit(peers.config)) is None:
                    return peers.config
                outcome = await self._ballot(peers.config, *proposal, check)
                if isinstance(outcome, ClusterConfig):
                    return outcome
                failure = outcome or failure
            raise failure

    async def _ballot(
        self, base: ClusterConfig, wanted: ClusterConfig, fence: Fence, check: Check
    ) -> ClusterConfig | Unavailable | None:
        """Gives the wanted config once decided, a shortfall of votes, or None if another won."""
        peers = self._peers
        peers.clock.observe(base.stamp)
        (ballot,) = peers.clock.stamps(1)
        requests = dict.fromkeys(peers.placement.running, Prepare(base, ballot, fence))
        promises = await peers.call_each(requests, time.monotonic() + _PHASE_SECONDS)
        if shortfall := self._shortfall(promises):
            return shortfall
        earlier = max(promises.values(), key=lambda promise: promise.accepted).value
        objection = None if earlier else check(base, fence, promises)
        # A change that is refused still needs a successor, which takes the fences down.
        value = earlier or replace(base if objection else wanted, stamp=ballot)
        votes = dict.fromkeys(promises, Accept(base.version, ballot, value))
        accepted = await peers.call_each(votes, time.monotonic() + _PHASE_SECONDS)
        if shortfall := self._shortfall(accepted):
            return shortfall
        await self._voter.adopt(value)
        await self._gossip.broadcast()
        if objection:
            raise objection
        return None if earlier else value

    def _check_scale(
        self, _: ClusterConfig, fence: Fence, promises: Mapping[str, Promise]
    ) -> Refusal | None:
        if fence.scale is None:
            return None
        for rating in (end for promise in promises.values() for end in promise.ratings or ()):
            if not _holds(fence.scale, (rating, rating)):
                return Conflict(
                    f"the cluster holds a rating of {rating:g}, which is off that scale"
                )
        if not self._covers_every_write(promises):
            return Unavailable("the scale cannot change while some ratings are out of reach")
        return None

    def _covers_every_write(self, nodes: Collection[str]) -> bool:
        """Whether every acknowledged write, past or under way, needs one of these nodes."""
        placement = self._peers.placement
        return all(len(set(row) - set(nodes)) < placement.quorum for row in placement.holders)

    def _shortfall(self, nodes: Collection[str]) -> Unavailable | None:
        placed = self._peers.placement.placed
        count = len(placed.intersection(nodes))
        if 2 * count <= len(placed):
            return Unavailable(
                f"only {count} of {len(placed)} nodes answered; "
                "start the others, or retire those that are gone"
            )
        if self._peers.me not in nodes:
            return Unavailable(f"node {self._peers.me} could not store its vote")
        return None

    def _refuse_if_stale(self, sent: int) -> None:
        if self._peers.clock.now() - sent > _STALE:
            raise Unavailable("the request was held up on its way; try again")


def _holds(outer: Scale, inner: Scale) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]
