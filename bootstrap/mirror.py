"""The front door's side of member gossip: it follows the nodes, and sends no state of its own.

Its members and its config are worked out from the latest news from each node that is running. So
they go back when the nodes are restored from a backup.
"""

import asyncio
import logging
import time
from dataclasses import replace

from node.cluster.admission import check_sender, is_ours
from node.cluster.cluster_id import ClusterId
from node.cluster.news import News, NodeState, Rejection
from node.cluster.peers import Peers
from node.cluster.waiting import WaitingNodes

log = logging.getLogger(__name__)

_FOREIGN = Rejection(
    "foreign",
    "the front door serves another cluster; restart it if that one is gone for good, "
    "or else see 'Two clusters by mistake' in the manual",
)


class Mirror:
    """With a name in `peers.cluster`, it follows only a cluster of that name."""

    silenced = False

    def __init__(self, peers: Peers) -> None:
        self.joined = asyncio.Event()
        self.wake = asyncio.Event()
        self._peers = peers
        self._wanted = ClusterId(name=peers.cluster.name)
        self._waiting = WaitingNodes()
        self._latest: dict[str, NodeState] = {}
        self._followed: set[str] = set()

    def news(self) -> News:
        peers, founder = self._peers, self._waiting.founder()
        running = (peers.members.entries[node] for node in peers.placement.running)
        return News(
            peers.clock.now(),
            contacts=tuple(member.address for member in running if member.started),
            founder=founder.sender.address if founder else None,
        )

    async def learn(self, news: News, is_reply: bool) -> Rejection | None:
        peers, state = self._peers, news.state
        if state is None:
            return None
        if not (self._wanted.accepts(state.cluster.name) or state.cluster == ClusterId()):
            return Rejection("foreign", f"the front door has --cluster {self._wanted.name}")
        if rejection := await check_sender(peers, state):
            return rejection
        self._waiting.note(state)
        if state.cluster.id is None:
            return None
        if not is_ours(peers, state):
            if not self._should_follow(state):
                return _FOREIGN
            peers.members.keep_only(())
            peers.cluster, self._latest = state.cluster, {}
            self._followed.add(state.cluster.id)
            log.info("following cluster", extra={"through": state.sender.address})
        if state.cluster.has_data:
            peers.cluster = state.cluster
        known = self._latest.get(state.sender.id, state).sender
        if known.started != state.sender.started or known.heartbeat <= state.sender.heartbeat:
            self._latest[state.sender.id] = state
        peers.take_members(state.sender, state.members, news.clock)
        self._reflect()
        self.joined.set()
        return None

    def contacts(self) -> list[str]:
        return []

    def after_seeds(self, answered: bool, refusal: str | None) -> None:
        """A front door never founds a cluster."""

    def on_absence(self) -> None:
        """It has no copies to catch up on."""

    def _should_follow(self, state: NodeState) -> bool:
        """Whether to leave the cluster that is being served for the sender's.

        A cluster with data is left only when all of it is down, and never for a stranger's data.
        An empty cluster of like size is its replacement, where a lone empty node may be a wiped
        member. A cluster that was served before has been restored.
        """
        cluster, placement = self._peers.cluster, self._peers.placement
        if cluster.has_data:
            empty = not state.cluster.has_data and 2 * len(state.members) > len(placement.placed)
            restored = state.cluster.id in self._followed - {cluster.id}
            return not placement.running and (empty or restored)
        moved = state.sender.id in self._peers.members.entries and cluster.yields_to(state.cluster)
        return state.cluster.has_data or moved or not placement.running

    def _reflect(self) -> None:
        peers, entries = self._peers, self._peers.members.entries
        running = peers.members.running(time.monotonic())
        self._latest = {
            node: state
            for node, state in self._latest.items()
            if node in running and entries[node].started == state.sender.started
        }
        if not self._latest:
            return
        states = self._latest.values()
        peers.config = max((state.config for state in states), key=lambda one: one.version)
        told = [member for state in states for member, _ in state.members]
        retired = {member.id for member in told if member.retired}
        peers.members.keep_only({member.id for member in told})
        for node, member in entries.items():
            if member.retired and node not in retired:
                entries[node] = replace(member, retired=False)
        peers.review()
