"""Keeps this node's vote on the next config, and adopts the config that was decided."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from node.cluster.config import ClusterConfig
from node.cluster.peers import Peers
from node.cluster.votes import Accept, Fence, Prepare, Promise, Vote, took_part
from node.concurrency.tasks import shielded
from node.server.identity_writer import IdentityWriter
from node.storage.database import Database
from node.storage.replication import Replication
from node.storage.store import Store
from node.wire.codec import Done

log = logging.getLogger(__name__)


class Voter:
    """`on_adopted` gets the old config once the new one is current, and whether rows went."""

    def __init__(
        self,
        peers: Peers,
        identity: IdentityWriter,
        store: Store,
        replication: Replication,
        on_adopted: Callable[[ClusterConfig, bool], Awaitable[None]],
    ) -> None:
        self.voted_at = time.monotonic()
        self._peers = peers
        self._identity = identity
        self._store = store
        self._replication = replication
        self._on_adopted = on_adopted
        self._adopting = asyncio.Lock()
        self._drop_closed_vote()

    @property
    def open_vote(self) -> Vote | None:
        vote = self._identity.vote
        return vote if vote and vote.base == self._peers.config.version else None

    @property
    def fence(self) -> Fence | None:
        return vote.fence if (vote := self.open_vote) else None

    async def adopt(self, config: ClusterConfig) -> None:
        await shielded(self._adopt(config))

    async def _adopt(self, config: ClusterConfig) -> None:
        async with self._adopting:
            old = self._peers.config
            if config.version <= old.version:
                return
            erase = took_part(self._identity.vote, config)
            await self._identity.commit_to_cluster()
            aside = await self._store.adopt(config, erase)
            self._peers.config = config
            self._drop_closed_vote()
            if aside:
                log.warning("reset missed, rows set aside", extra={"folder": str(aside)})
            if config.epoch != old.epoch and (erase or aside or any(old.version)):
                log.warning("reset", extra={"epoch": str(config.epoch), "erased": erase})
            if changed := {k: v for k, v in config.settings if v != getattr(old.settings, k)}:
                log.info("settings changed", extra={"settings": changed})
            await self._on_adopted(old, erase)
            await self._identity.save()

    def _drop_closed_vote(self) -> None:
        """Beside a database that is restored later, it would be taken for an open one."""
        if (vote := self._identity.vote) and vote.base < self._peers.config.version:
            self._identity.vote = None

    async def prepare(self, prepare: Prepare, deadline: float) -> Promise:
        await self.adopt(prepare.base)
        vote = await self._record(lambda vote: vote.promising(prepare))
        await self._replication.wait_for_commits()
        has_rows = await self._store.run(Database.has_data)
        ratings = await self._store.run(Database.extremes) if prepare.fence.scale else None
        return Promise(vote.accepted, vote.value, has_rows, ratings)

    async def accept(self, accept: Accept, deadline: float) -> Done:
        await self._record(lambda vote: vote.accepting(accept))
        return Done()

    async def _record(self, change: Callable[[Vote], Vote]) -> Vote:
        vote = self._identity.vote = change(self.open_vote or Vote(self._peers.config.version))
        self._peers.clock.observe(vote.promised)
        self.voted_at = time.monotonic()
        await self._identity.commit_to_cluster()
        return vote
