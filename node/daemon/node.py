"""One node, put together."""

import asyncio
import socket
import time

from node.cluster.addresses import advertised
from node.cluster.charter import Allegiance, Charter
from node.cluster.gossip import GRACE, Gossip
from node.cluster.members import Member, Members
from node.cluster.peers import Peers
from node.config import NodeConfig
from node.daemon.friends import Friends
from node.daemon.ingest import Ingest
from node.daemon.keeper import Keeper
from node.daemon.messages import Condition, Extremes, Report, Span
from node.daemon.owner import Owner
from node.errors import StartError
from node.storage.adoption import Adoption
from node.storage.database import Database
from node.storage.folder import Folder, Identity
from node.storage.repair import Repair
from node.storage.replication import Replication
from node.storage.store import Store
from node.tasks import Tasks, attempt, to_the_end
from node.usage import peak_memory
from node.wire.transport import Traffic, Transport

_HOUSEKEEPING = 2.0
_FLUSH_SECONDS = 3.0


class Node:
    def __init__(self, config: NodeConfig, listener: socket.socket, transport: Transport) -> None:
        self.user = config.user
        self._config = config
        address = advertised(listener, config.advertise, config.join)
        folder, identity = _open_folder(config)
        others = [m for m in identity.members if m.id != identity.id and not m.retired]
        self._store = store = Store(folder, has_copies=bool(others))
        me = Member(
            identity.id, address, time.time_ns(), 0, identity.retired, False, store.seasoned
        )
        members = Members(me, identity.members, time.monotonic())
        self.peers = peers = Peers(members, identity.allegiance, store.charter, transport)
        if not peers.allegiance.cluster and not config.join:
            peers.found_cluster()
        peers.clock.observe(store.latest)

        self._tasks = Tasks()
        self._adopting = asyncio.Lock()
        self._keeper = Keeper(folder, identity, peers)
        grace = 0.0 if config.new else GRACE
        self.gossip = Gossip(
            peers, config.join, self.adopt, lambda: self._repair.fall_behind(), grace
        )
        self._ingest: Ingest = Ingest(identity.id, peers, store, self._tasks, self._is_current)
        ingest = self._ingest
        self._replication = Replication(
            peers, store, self._tasks, self._keeper.commit_to_cluster, ingest.committed
        )
        self._repair: Repair = Repair(
            peers, self.gossip, store, self._replication, ingest.replace, ingest.loading
        )
        owner = Owner(peers, self.gossip, store, self._replication, self._repair, ingest)
        Friends(peers, store, owner, ingest)
        peers.handlers |= {Report: self._report, Extremes: self._extremes}

    def start(self) -> None:
        self.gossip.start()
        self._tasks.repeat(self._repair.step, self._repair.wake)
        self._tasks.repeat(self._ingest.step, self._ingest.wake)
        self._tasks.repeat(self._keep_house, asyncio.Event())
        if self._config.pool:
            parts = self.peers, self.gossip, self._store, self._replication, self._repair
            adoption = Adoption(self._config.data, self._config.adopt_after, *parts, self.adopt)
            self._tasks.repeat(adoption.step, asyncio.Event())

    async def close(self) -> None:
        self._ingest.runner.close()
        await self._replication.flush(_FLUSH_SECONDS)
        await self._tasks.close()
        await attempt(self._keeper.save())
        await self._store.close()

    @property
    def ready(self) -> bool:
        """Whether this node has all the copies that it should, and answers for its users."""
        owned = self.peers.placement.owned_by(self.peers.me).nonzero()[0].tolist()
        return self.gossip.joined.is_set() and self._repair.caught_up and self._ingest.has(owned)

    async def adopt(self, charter: Charter) -> None:
        await to_the_end(self._adopt(charter))

    async def _adopt(self, charter: Charter) -> None:
        async with self._adopting:
            old = self.peers.charter
            if charter.version <= old.version:
                return
            await self._keeper.commit_to_cluster()
            await self._store.adopt(charter)
            self.peers.charter = charter
            if charter.epoch != old.epoch:
                self.peers.transport.traffic = Traffic()
            if charter.epoch != old.epoch or charter.settings.scale != old.settings.scale:
                self._ingest.restart()
            else:
                runner = self._ingest.runner
                await runner.change(runner.engine.configure, charter.settings)

    def _is_current(self, partition: int) -> bool:
        return self._repair.is_current(partition)

    async def _keep_house(self) -> float:
        self._store.has_copies = bool(self.peers.others(self.peers.placement.placed))
        await asyncio.gather(self._keeper.save(), self._store.scrub())
        return _HOUSEKEEPING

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
            outlook=self.peers.outlook,
            stored_rows=self._store.size,
            messages=traffic.messages,
            bytes=traffic.bytes,
            memory=peak_memory(),
            cpu_seconds=time.process_time(),
        )

    async def _extremes(self, _: Extremes, deadline: float) -> Span:
        return Span(await self._store.run(Database.extremes))


def _open_folder(config: NodeConfig) -> tuple[Folder, Identity]:
    folder = Folder.claim_in_pool(config.data) if config.pool else Folder.claim(config.data)
    if folder is None:
        raise StartError(f"another node is using {config.data}; choose another --data")
    identity = folder.identity()
    if identity is None:
        # A newcomer to a pool belongs where the other folders do, whoever it meets first.
        sibling = folder.firm_sibling() if config.pool else None
        named = Allegiance(config.cluster, firm=bool(config.cluster))
        identity = (
            Identity(allegiance=sibling.allegiance, members=sibling.members)
            if sibling
            else Identity(allegiance=named)
        )
        folder.remember(identity)
    if config.cluster not in (None, identity.allegiance.cluster):
        raise StartError(f"{folder.path} belongs to another cluster than {config.cluster}")
    return folder, identity
