"""One node, put together. Its table of handlers says who answers each peer message."""

import asyncio
import socket
import time
from contextlib import suppress

from node.api.gateway import NO_HOLDERS
from node.cluster.addresses import advertised
from node.cluster.cluster_id import ClusterId
from node.cluster.config import ClusterConfig
from node.cluster.gossip import Gossip
from node.cluster.members import Member, Members
from node.cluster.membership import Membership
from node.cluster.news import Probe, Swap
from node.cluster.peers import Peers
from node.cluster.placement import pack
from node.cluster.votes import Accept, Prepare
from node.concurrency.tasks import Tasks, attempt
from node.engine.engine import QUERIES, UPDATES
from node.friends.handlers import Friends
from node.friends.messages import ForwardQuery, RedeemTicket
from node.query.inspection import Inspect, Summary
from node.query.prediction import Predict
from node.query.recommendation import Recommend
from node.server.checkpointer import (
    Checkpointer,
    GetCheckpoints,
    OfferCheckpoints,
    StoreCheckpoints,
)
from node.server.coordinator import Coordinator
from node.server.handover import Handover
from node.server.identity_writer import IdentityWriter
from node.server.ingest import Ingest
from node.server.messages import Configure, NodeReport, Report, Reset, Retire
from node.server.options import NodeConfig
from node.server.owner import Owner
from node.server.usage import peak_memory
from node.server.voter import Voter
from node.storage.adoption import Adoption
from node.storage.checkpoint_files import CheckpointFiles
from node.storage.database import Database
from node.storage.folder import Folder, Identity
from node.storage.messages import Compare, Copy, Differ, Erase, Read, Write
from node.storage.repair import Repair
from node.storage.replication import Replication
from node.storage.store import Store
from node.wire.errors import Refusal, StartError
from node.wire.transport import Traffic, Transport

_SAVE_SECONDS = 2.0
_FLUSH_SECONDS = 3.0
_CHECKPOINT_SECONDS = 5.0


class Node:
    def __init__(self, config: NodeConfig, listener: socket.socket, transport: Transport) -> None:
        self.user = config.user
        self._config = config
        address = advertised(listener, config.advertise, config.join)
        folder, identity = _open_folder(config)
        now = time.time_ns()
        me = Member(
            identity.id, address, now, retired=identity.retired, started=now, zone=config.zone
        )
        members = Members(me, identity.members, time.monotonic())
        self.peers = peers = Peers(members, identity.cluster, transport)
        has_copies = bool(peers.others(peers.placement.placed))
        self._store = store = Store(folder, has_copies, lambda user: peers.cluster.pseudonym(user))
        peers.config = store.config
        peers.clock.observe(max(store.latest, identity.vote.promised if identity.vote else 0))
        peers.clock.resume(identity.clock)
        if store.opened_with_data:
            members.note_data()

        self._tasks = Tasks()
        self._identity = writer = IdentityWriter(folder, identity, peers)
        self._files = CheckpointFiles(folder.checkpoints, folder.database, store.config.epoch)
        self._ingest = ingest = Ingest(
            identity.id,
            peers,
            store,
            self._tasks,
            is_current=lambda partition: self._repair.is_current(partition),
            on_idle=lambda: self._checkpointer.wake.set(),
        )
        self._checkpointer: Checkpointer = Checkpointer(peers, ingest, self._files, self._tasks)
        self._replication = replication = Replication(
            peers,
            store,
            self._tasks,
            lambda: self._voter.fence,
            writer.commit_to_cluster,
            ingest.committed,
        )
        self._voter: Voter = Voter(peers, writer, store, replication, self._follow_config)
        membership = Membership(
            peers,
            _expected(config),
            bool(config.join),
            self._voter.adopt,
            self._forget_old_cluster,
            lambda: self._repair.fall_behind(),
        )
        self.gossip = Gossip(peers, config.join, membership)
        self._coordinator = Coordinator(peers, self.gossip, self._voter, writer)
        self._repair: Repair = Repair(
            peers,
            self.gossip,
            store,
            replication,
            lambda: self._handover.wake.set(),
            ingest.writes.is_running,
        )
        self._handover: Handover = Handover(
            peers, self.gossip, ingest, self._checkpointer, self._repair.is_current
        )
        owner = Owner(peers, self.gossip, store, replication, self._repair, ingest)
        friends = Friends(peers, store, owner, ingest)
        self._members_changed = asyncio.Event()
        self._has_taken_over = False
        peers.watchers = [
            ingest.follow_placement,
            self._repair.follow_placement,
            lambda _: self._members_changed.set(),
        ]
        peers.handlers = {
            Swap: self.gossip.answer,
            Probe: membership.probe,
            Prepare: self._voter.prepare,
            Accept: self._voter.accept,
            Configure: self._coordinator.configure,
            Reset: self._coordinator.reset,
            Retire: self._coordinator.retire,
            Report: self._report,
            Write: owner.write,
            Erase: owner.erase,
            Read: owner.read,
            Copy: replication.take_copy,
            Compare: self._repair.compare,
            Differ: self._repair.differ,
            GetCheckpoints: self._checkpointer.get,
            OfferCheckpoints: self._checkpointer.offer,
            StoreCheckpoints: self._checkpointer.store,
            Predict: owner.serve,
            Recommend: owner.serve,
            Inspect: owner.inspect,
            ForwardQuery: friends.forward_query,
            RedeemTicket: friends.redeem_ticket,
            **dict.fromkeys(QUERIES, owner.query),
            **dict.fromkeys(UPDATES, owner.update),
        }

    def start(self) -> None:
        self.gossip.start()
        self._tasks.repeat(self._repair.step, self._repair.wake)
        self._tasks.repeat(self._ingest.step, self._ingest.wake)
        self._tasks.repeat(self._handover.step, self._handover.wake)
        self._tasks.repeat(self._checkpointer.step, self._checkpointer.wake)
        self._tasks.repeat(self._coordinator.close_abandoned_vote, asyncio.Event())
        self._tasks.repeat(self._store.scrub, asyncio.Event())
        self._tasks.repeat(self._save_members, self._members_changed)
        if self._config.pool:
            parts = self.peers, self.gossip, self._store, self._replication, self._repair
            pool, patience = self._config.data, self._config.adopt_after
            adoption = Adoption(pool, patience, *parts, self._voter.adopt)
            self._tasks.repeat(adoption.step, asyncio.Event())

    async def prepare_to_stop(self) -> None:
        with suppress(TimeoutError, Refusal):
            async with asyncio.timeout(_CHECKPOINT_SECONDS):
                await self._checkpointer.save_changes()

    async def close(self) -> None:
        self.peers.watchers = []
        self._ingest.close()
        await self._replication.flush(_FLUSH_SECONDS)
        await self._tasks.close()
        await attempt(self._identity.save())
        await self._store.close()

    async def why_unready(self) -> str | None:
        """A node that has been ready stays so while partitions move, since callers are retried."""
        summary, _ = await self._ingest.scheduler.summary()
        if self._is_ready(summary):
            return None
        if self.peers.absence or not self.gossip.joined.is_set():
            return self.peers.absence or "this node is still joining"
        if summary.rebuilding:
            return "the model is being rebuilt, and answers are partial meanwhile"
        if not summary.ready and not all(self.peers.placement.live_holders):
            return NO_HOLDERS
        if self._has_taken_over and summary.ready and self._repair.has_owned_copies:
            return None
        return "this node is catching up on its rows, or on its users' neighbours"

    def _is_ready(self, summary: Summary) -> bool:
        """Whether this node has all the copies that it should, and its answers are good."""
        good = self._is_caught_up(summary) and summary.ready
        self._has_taken_over |= good and self._handover.finished
        return good and self._has_taken_over

    def _is_caught_up(self, summary: Summary) -> bool:
        """The summary may be from before the latest partitions were loaded."""
        member = self.gossip.joined.is_set() and not self.peers.absence
        counted = summary.served == pack(self.peers.placement.owned_by(self.peers.me))
        return member and counted and self._repair.caught_up and self._handover.serves_all

    async def _forget_old_cluster(self) -> None:
        """What was loaded and claimed in an empty cluster means nothing in the one just joined."""
        self._restart_engine(just_reset=False)
        await self._store.forget_whole()

    def _restart_engine(self, just_reset: bool) -> None:
        self._ingest.restart()
        self._has_taken_over = False
        self._handover.restart(just_reset)

    async def _follow_config(self, old: ClusterConfig, erased: bool) -> None:
        config, ingest = self.peers.config, self._ingest
        reset = config.epoch != old.epoch
        if reset:
            self.peers.transport.traffic = Traffic()
            self._files.start_epoch(config.epoch)
            self._repair.wake.set()
        if reset or config.settings.scale != old.settings.scale:
            self._restart_engine(just_reset=reset and erased)
        elif config.settings != old.settings:
            await ingest.runner.do(ingest.runner.engine.configure, config.settings)
            ingest.scheduler.wake()

    async def _save_members(self) -> float:
        self._store.has_copies = bool(self.peers.others(self.peers.placement.placed))
        await self._identity.save()
        return _SAVE_SECONDS

    async def _report(self, report: Report, deadline: float) -> NodeReport:
        ingest, traffic = self._ingest, self.peers.transport.traffic
        if report.awaited:
            ingest.hurry()
        if ingest.behind and (report.awaited or not ingest.writes.is_running()):
            await asyncio.wait([self._tasks.start(ingest.catch_up())], timeout=0.5)
        summary, current = await ingest.scheduler.summary()
        holding = bool(summary.ratings) or await self._store.run(Database.has_data)
        queued = ingest.behind or self._repair.busy or self._replication.busy
        queued |= self._checkpointer.busy or not self._handover.finished
        quiet = current and not summary.busy and not queued
        if quiet:  # a settled cluster's row counts are exact
            await self._store.digests(self._store.whole)
        return NodeReport(
            summary,
            ready=self._is_ready(summary),
            caught_up=self._is_caught_up(summary),
            quiet=quiet,
            empty=not holding,
            last_write=self._store.latest,
            view_digest=self.peers.view_digest,
            stored_rows=self._store.size,
            messages=traffic.messages,
            bytes=traffic.bytes,
            memory=peak_memory(),
            cpu_seconds=time.process_time(),
        )


def _expected(config: NodeConfig) -> int | None:
    """How many empty nodes must meet for this one to found a cluster, if it may found one.

    A node of a pool has no cluster only when no folder of the pool has stored anything.
    """
    return config.expect or (1 if config.new or config.pool or not config.join else None)


def _open_folder(config: NodeConfig) -> tuple[Folder, Identity]:
    folder = Folder.claim_in_pool(config.data) if config.pool else Folder.claim(config.data)
    if folder is None:
        raise StartError(f"another node is using {config.data}; choose another --data")
    folder.prepare()
    found = folder.identity()
    identity = found or Identity()
    # A newcomer to a pool belongs where the other folders do, whoever it meets first.
    if not identity.cluster.has_data and config.pool and (sibling := folder.sibling_with_data()):
        identity = Identity(identity.id, sibling.cluster, sibling.members)
    if identity.cluster.id is None:
        identity = Identity(identity.id, ClusterId(name=config.cluster))
    if config.cluster not in (None, identity.cluster.name):
        raise StartError(f"{folder.path} belongs to another cluster than {config.cluster}")
    if identity != found:
        folder.remember(identity)
    return folder, identity
