"""Keeps this node's vote on the next charter, and adopts the charter that was decided."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from node.cluster.charter import Charter
from node.cluster.peers import Peers
from node.cluster.votes import Accept, Fence, Prepare, Promise, Vote, took_part
from node.daemon.identity_writer import IdentityWriter
from node.storage.database import Database
from node.storage.replication import Replication
from node.storage.store import Store
from node.tasks import to_the_end
from node.wire.codec import Done

log = logging.getLogger(__name__)


class Voter:
    """`on_adopted` is given the old charter once the new one is current."""

    def __init__(
        self,
        peers: Peers,
        identity: IdentityWriter,
        store: Store,
        replication: Replication,
        on_adopted: Callable[[Charter], Awaitable[None]],
    ) -> None:
        self.voted_at = time.monotonic()
        self._peers = peers
        self._identity = identity
        self._store = store
        self._replication = replication
        self._on_adopted = on_adopted
        self._adopting = asyncio.Lock()
        self._drop_closed_vote()
        peers.handlers |= {Prepare: self._prepare, Accept: self._accept}

    @property
    def open_vote(self) -> Vote | None:
        vote = self._identity.vote
        return vote if vote and vote.base == self._peers.charter.version else None

    @property
    def fence(self) -> Fence | None:
        return vote.fence if (vote := self.open_vote) else None

    async def adopt(self, charter: Charter) -> None:
        await to_the_end(self._adopt(charter))

    async def _adopt(self, charter: Charter) -> None:
        async with self._adopting:
            old = self._peers.charter
            if charter.version <= old.version:
                return
            erase = took_part(self._identity.vote, charter)
            await self._identity.commit_to_cluster()
            aside = await self._store.adopt(charter, erase)
            self._peers.charter = charter
            self._drop_closed_vote()
            if aside:
                log.warning("reset missed, rows set aside", extra={"folder": str(aside)})
            if charter.epoch != old.epoch and (erase or aside or any(old.version)):
                log.warning("reset", extra={"epoch": str(charter.epoch), "erased": erase})
            if changed := {k: v for k, v in charter.settings if v != getattr(old.settings, k)}:
                log.info("settings changed", extra={"settings": changed})
            await self._on_adopted(old)
            await self._identity.save()

    def _drop_closed_vote(self) -> None:
        """Beside a database that is restored later, it would be taken for an open one."""
        if (vote := self._identity.vote) and vote.base < self._peers.charter.version:
            self._identity.vote = None

    async def _prepare(self, prepare: Prepare, deadline: float) -> Promise:
        await self.adopt(prepare.base)
        vote = await self._record(lambda vote: vote.promising(prepare))
        await self._replication.wait_for_commits()
        has_rows = await self._store.run(Database.has_data)
        ratings = await self._store.run(Database.extremes) if prepare.fence.scale else None
        return Promise(vote.accepted, vote.value, has_rows, ratings)

    async def _accept(self, accept: Accept, deadline: float) -> Done:
        await self._record(lambda vote: vote.accepting(accept))
        return Done()

    async def _record(self, change: Callable[[Vote], Vote]) -> Vote:
        vote = self._identity.vote = change(self.open_vote or Vote(self._peers.charter.version))
        self._peers.clock.observe(vote.promised)
        self.voted_at = time.monotonic()
        await self._identity.commit_to_cluster()
        return vote
