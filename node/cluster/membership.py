"""A node's side of member gossip: founding a cluster, joining one, and staying out of others.

A node that has no cluster waits, however long the silence, unless it was told that it may found
one. It joins on a member's reply, which shows that the member has reached it in turn.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from math import inf
from random import Random

from node.cluster.admission import check_sender, is_ours, twin_of
from node.cluster.cluster_id import ClusterId
from node.cluster.config import ClusterConfig
from node.cluster.members import DEAD_AFTER
from node.cluster.news import News, NodeState, Probe, Process, Rejection
from node.cluster.peers import Peers
from node.cluster.waiting import WaitingNodes, precedence
from node.wire.errors import Unavailable

log = logging.getLogger(__name__)

_UNREACHABLE_SECONDS = 30.0
_CONTACTS = 3
"""Addresses from a front door that are tried at once."""
_FOREIGN = Rejection(
    "foreign",
    "the nodes belong to different clusters; nothing was changed; if they should be one, "
    "see 'Two clusters by mistake' in the manual",
)


class Membership:
    """The node founds a cluster once it has met `expect` empty nodes, itself included.

    `adopt` makes a newer config durable and current. `on_join` runs when the node takes another
    cluster, and `on_absence` when it finds that its cluster has gone on without it.
    """

    def __init__(
        self,
        peers: Peers,
        expect: int | None,
        has_seeds: bool,
        adopt: Callable[[ClusterConfig], Awaitable[None]],
        on_join: Callable[[], Awaitable[None]],
        on_absence: Callable[[], None],
    ) -> None:
        self.joined = asyncio.Event()
        """Set once the node has a cluster, and has asked its seeds about it."""
        self.wake = asyncio.Event()
        self.silenced = False
        self._peers = peers
        self._expect = expect
        self._has_seeds = has_seeds
        self._adopt = adopt
        self._on_join = on_join
        self.on_absence = on_absence
        self._random = Random()
        self._born = time.monotonic()
        self._error_due = inf
        self._accepted_at = -inf
        self._waiting = WaitingNodes()
        self._contacts: set[str] = set()
        self._founder: str | None = None
        self._saw_members = False
        self._unreachable = "", -inf
        """Why a server last rejected this node as unreachable, and when."""
        if peers.cluster.id is None:
            peers.absence = "looking for the cluster"

    def news(self) -> News:
        founder = None if self._peers.cluster.id else self._waiting.founder()
        address = founder.sender.address if founder else None
        return News(self._peers.clock.now(), self._state(), founder=address)

    def contacts(self) -> list[str]:
        """Some addresses that were heard of since the last call, and that no member here has."""
        entries = self._peers.members.entries
        running = (entries[node] for node in self._peers.placement.running)
        unknown = sorted(self._contacts - {one.address for one in running if one.started})
        chosen = self._random.sample(unknown, min(len(unknown), _CONTACTS))
        if self._founder and not chosen and self._peers.cluster.id is None:
            chosen = [self._founder]
        self._saw_members = bool(self._contacts)
        self._contacts, self._founder = set(), None
        return chosen

    def after_seeds(self, answered: bool, refusal: str | None) -> None:
        """Found a cluster if that is allowed now. `answered` says that some seed took our call."""
        peers, (reason, rejected_at) = self._peers, self._unreachable
        unreachable = time.monotonic() - rejected_at < DEAD_AFTER
        if peers.cluster.id is None:
            name, founder = peers.cluster.name, self._waiting.founder()
            met = [one.sender for one in self._waiting.recent() if one.cluster.accepts(name)]
            first = not founder or precedence(self._state()) < precedence(founder)
            enough = self._expect is not None and len(met) + 1 >= self._expect
            clear = (answered or not self._has_seeds) and not (self._saw_members or self._contacts)
            if not (enough and first and clear):
                awaited = self._awaited(len(met) + 1)
                awaited = (
                    f"a seed refuses this node: {refusal}" if refusal and not answered else awaited
                )
                return self._stand_aside(reason if unreachable else awaited)
            peers.cluster, peers.absence = ClusterId.new(name), None
            peers.members.merge([(member, 0) for member in met], time.monotonic())
            log.info("cluster founded", extra={"members": len(met) + 1})
            peers.review()
        if not peers.absence:
            self.joined.set()
        elif rejected_at > -inf and not unreachable:  # whoever said so has gone
            self._take_part()

    async def learn(self, news: News, is_reply: bool) -> Rejection | None:
        peers, state = self._peers, news.state
        if self.silenced:
            raise Unavailable("this process is a copy of a running node")
        self._contacts.update(news.contacts)
        if news.founder not in (None, peers.members.own.address):
            self._founder = news.founder
        ours = state is not None and is_ours(peers, state)
        if news.rejection:
            self._take_rejection(news.rejection, by_member=ours)
        if state is None or state.sender.started == peers.members.own.started:
            return None
        if not (ours or self._may_merge_with(state.cluster)):
            return _FOREIGN
        if rejection := await check_sender(peers, state):
            return rejection
        if state.sender.id == peers.me:
            self._take_rejection(twin_of(state.sender, state.sender.address), by_member=True)
            return None
        accepted = is_reply and not news.rejection
        if not news.rejection:
            self._waiting.note(state)
        if peers.cluster.yields_to(state.cluster):
            if accepted:
                await self._join(state, news.clock)
            else:
                self._contacts.add(state.sender.address)
        elif is_ours(peers, state):
            await self._merge(state, news.clock, accepted)
        if not is_reply and (self._contacts or peers.cluster.id is None):
            self.wake.set()
        return None

    def _state(self) -> NodeState:
        peers, now = self._peers, time.monotonic()
        own, rumours = peers.members.own, peers.members.rumours(now)
        return NodeState(own, now - self._born, self._expect, peers.cluster, peers.config, rumours)

    def _may_merge_with(self, other: ClusterId) -> bool:
        mine = self._peers.cluster
        if mine.id is None and other.id is None:
            return mine.accepts(other.name) or other.accepts(mine.name)
        return mine.yields_to(other) or other.yields_to(mine)

    async def _join(self, state: NodeState, clock: int) -> None:
        peers = self._peers
        # The members of an empty cluster that is being left must each be admitted themselves.
        peers.members.keep_only(())
        peers.cluster = state.cluster
        log.info("cluster joined", extra={"through": state.sender.address})
        peers.take_members(state.sender, state.members, clock)
        await self._on_join()
        await self._merge(state, clock, accepted=True)

    async def _merge(self, state: NodeState, clock: int, accepted: bool) -> None:
        peers, now = self._peers, time.monotonic()
        if state.cluster.has_data and not peers.cluster.has_data:
            peers.cluster = replace(peers.cluster, has_data=True)
        generation = peers.members.own.generation
        peers.take_members(state.sender, state.members, clock)
        if peers.members.own.generation != generation:  # another process had taken our place
            self.on_absence()
        if state.config.version > peers.config.version:
            await self._adopt(state.config)
        if accepted:
            self._accepted_at, self._error_due = now, inf
            self._take_part()

    def _take_part(self) -> None:
        if self._peers.absence and not self.silenced:
            self._peers.absence = None
            self.on_absence()
        self.joined.set()

    def _take_rejection(self, rejection: Rejection, by_member: bool) -> None:
        if rejection.kind == "twin":
            self._stand_aside(rejection.reason, logging.ERROR)
            self.silenced = True
        elif rejection.kind == "unreachable":
            self._unreachable = rejection.reason, time.monotonic()
            # One broken link does not take out a node that the other members reach.
            if by_member and time.monotonic() - self._accepted_at > DEAD_AFTER:
                self._stand_aside(rejection.reason, logging.WARNING)
                self._note_unreachable(rejection.reason)

    def _note_unreachable(self, reason: str) -> None:
        """On a busy host a call back may just be late, so only a lasting failure is an error."""
        now = time.monotonic()
        self._error_due = min(self._error_due, now + _UNREACHABLE_SECONDS)
        if now > self._error_due:
            self._error_due = inf
            log.error("still not a member", extra={"reason": reason})

    def _stand_aside(self, reason: str, level: int = logging.INFO) -> None:
        if reason != self._peers.absence and not self.silenced:
            self._peers.absence = reason
            log.log(level, "not a member", extra={"reason": reason})

    def _awaited(self, met: int) -> str:
        if self._expect is None:
            return (
                "waiting for a member of the cluster to answer; to found a new cluster, start "
                "one node with --new, or each with --expect N"
            )
        if met < self._expect:
            return f"waiting for a member, or for {self._expect} empty nodes; {met} have met"
        return "waiting for a seed to answer, or for the member or founder that it names"

    async def probe(self, _: Probe, deadline: float) -> Process:
        if self.silenced:
            raise Unavailable("this process is a copy of a running node")
        return Process(self._peers.members.own.started, time.monotonic() - self._born)
