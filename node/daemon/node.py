"""One node, put together."""

import asyncio
import socket
import time

from node.cluster.addresses import advertised
from node.cluster.charter import Charter
from node.cluster.cluster_id import ClusterId
from node.cluster.gossip import Gossip
from node.cluster.members import Member, Members
from node.cluster.membership import Membership
from node.cluster.peers import Peers
from node.config import NodeConfig
from node.daemon.coordinator import Coordinator
from node.daemon.friends import Friends
from node.daemon.identity_writer import IdentityWriter
from node.daemon.ingest import Ingest
from node.daemon.messages import Condition, Report
from node.daemon.owner import Owner
from node.daemon.voter import Voter
from node.errors import StartError
from node.storage.adoption import Adoption
from node.storage.database import Database
from node.storage.folder import Folder, Identity
from node.storage.repair import Repair
from node.storage.replication import Replication
from node.storage.store import Store
from node.tasks import Tasks, attempt
from node.usage import peak_memory
from node.wire.transport import Traffic, Transport

_SAVE_SECONDS = 2.0
_FLUSH_SECONDS = 3.0


class Node:
    def __init__(self, config: NodeConfig, listener: socket.socket, transport: Transport) -> None:
        self.user = config.user
        self._config = config
        address = advertised(listener, config.advertise, config.join)
        folder, identity = _open_folder(config)
        now = time.time_ns()
        me = Member(identity.id, address, now, retired=identity.retired, started=now)
        members = Members(me, identity.members, time.monotonic())
        self.peers = peers = Peers(members, identity.cluster, transport)
        has_copies = bool(peers.others(peers.placement.placed))
        self._store = store = Store(folder, has_copies, lambda user: peers.cluster.pseudonym(user))
        peers.charter = store.charter
        peers.clock.observe(max(store.latest, identity.vote.promised if identity.vote else 0))
        peers.clock.resume(identity.clock)
        if store.opened_with_data:
            members.note_data()

        self._tasks = Tasks()
        self._identity = writer = IdentityWriter(folder, identity, peers)
        self._ingest: Ingest = Ingest(identity.id, peers, store, self._tasks, self._is_current)
        ingest = self._ingest
        self._replication = replication = Replication(
            peers,
            store,
            self._tasks,
            lambda: self._voter.fence,
            writer.commit_to_cluster,
            ingest.committed,
        )
        self._voter: Voter = Voter(peers, writer, store, replication, self._follow_charter)
        membership = Membership(
            peers,
            _expected(config),
            bool(config.join),
            self._voter.adopt,
            store.forget_whole,
            lambda: self._repair.fall_behind(),
        )
        self.gossip = Gossip(peers, config.join, membership)
        self._coordinator = Coordinator(peers, self.gossip, self._voter, writer)
        self._repair: Repair = Repair(
            peers, self.gossip, store, replication, ingest.replace, ingest.loading
        )
        owner = Owner(peers, self.gossip, store, replication, self._repair, ingest)
        Friends(peers, store, owner, ingest)
        peers.handlers[Report] = self._report

    def start(self) -> None:
        self.gossip.start()
        self._tasks.repeat(self._repair.step, self._repair.wake)
        self._tasks.repeat(self._ingest.step, self._ingest.wake)
        self._tasks.repeat(self._coordinator.close_abandoned_vote, asyncio.Event())
        self._tasks.repeat(self._store.scrub, asyncio.Event())
        members_changed = asyncio.Event()
        self.peers.watchers.append(lambda _: members_changed.set())
        self._tasks.repeat(self._save_members, members_changed)
        if self._config.pool:
            parts = self.peers, self.gossip, self._store, self._replication, self._repair
            pool, patience = self._config.data, self._config.adopt_after
            adoption = Adoption(pool, patience, *parts, self._voter.adopt)
            self._tasks.repeat(adoption.step, asyncio.Event())

    async def close(self) -> None:
        self._ingest.runner.close()
        await self._replication.flush(_FLUSH_SECONDS)
        await self._tasks.close()
        await attempt(self._identity.save())
        await self._store.close()

    @property
    def ready(self) -> bool:
        """Whether this node has all the copies that it should, and answers for its users."""
        owned = self.peers.placement.owned_by(self.peers.me).nonzero()[0].tolist()
        member = self.gossip.joined.is_set() and not self.peers.absence
        return member and self._repair.caught_up and self._ingest.has(owned)

    async def _follow_charter(self, old: Charter) -> None:
        charter, runner = self.peers.charter, self._ingest.runner
        if charter.epoch != old.epoch:
            self.peers.transport.traffic = Traffic()
            self._repair.wake.set()
        if charter.epoch != old.epoch or charter.settings.scale != old.settings.scale:
            self._ingest.restart()
        elif charter.settings != old.settings:
            await runner.change(runner.engine.configure, charter.settings)

    def _is_current(self, partition: int) -> bool:
        return self._repair.is_current(partition)

    async def _save_members(self) -> float:
        self._store.has_copies = bool(self.peers.others(self.peers.placement.placed))
        await self._identity.save()
        return _SAVE_SECONDS

    async def _report(self, _: Report, deadline: float) -> Condition:
        ingest, traffic = self._ingest, self.peers.transport.traffic
        if ingest.behind and not ingest.loading():
            await asyncio.wait([self._tasks.start(ingest.catch_up())], timeout=0.5)
        summary, current = await ingest.runner.summary()
        holding = bool(summary.ratings) or await self._store.run(Database.has_data)
        queued = ingest.behind or self._repair.busy or self._replication.busy
        quiet = current and not summary.busy and not queued
        if quiet:  # a settled cluster's row counts are exact
            await self._store.digests(self._store.whole)
        return Condition(
            summary,
            ready=self.ready,
            quiet=quiet,
            empty=not holding,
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
