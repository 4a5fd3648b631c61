"""What a node does as the owner of its partitions: it takes writes, and answers reads."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np

from node.arrays import Keys
from node.arrays.keys import key_of, partitions_of
from node.arrays.ragged import distinct
from node.cluster.gossip import Gossip
from node.cluster.peers import Peers
from node.engine.feeds import Feed
from node.query.inspection import Inspect
from node.query.prediction import Predict
from node.query.recommendation import Recommend
from node.server.ingest import Ingest
from node.storage.messages import Erase, Read, Values, Write
from node.storage.repair import Repair
from node.storage.replication import Replication
from node.storage.rows import ERASED
from node.storage.store import Store
from node.wire.codec import Done, Request
from node.wire.errors import NotOwner, Unavailable

_RESERVE, _MOST_RESERVED = 2.0, 0.2
"""Seconds that a request keeps for answering after it stops waiting, and the largest share."""


class Owner:
    def __init__(
        self,
        peers: Peers,
        gossip: Gossip,
        store: Store,
        replication: Replication,
        repair: Repair,
        ingest: Ingest,
    ) -> None:
        self._peers = peers
        self._gossip = gossip
        self._store = store
        self._replication = replication
        self._repair = repair
        self._ingest = ingest

    def check(self, partitions: Iterable[int]) -> None:
        """Raise unless this node answers for all of them now."""
        self._gossip.check_for_pause()
        holders, me = self._peers.placement.live_holders, (self._peers.me,)
        for partition in partitions:
            if holders[partition][:1] != me:
                raise NotOwner()
            if not self._repair.is_current(partition):
                raise Unavailable("no up-to-date copy of that partition is running yet")

    async def prepare(self, users: Keys) -> None:
        """Make the engine reflect every acknowledged write of these users."""
        self._gossip.check_for_pause()
        if self._repair.busy:
            self.check(distinct(partitions_of(users)).tolist())
        self._ingest.scheduler.note_demand(len(users))
        await self._ingest.catch_up_on(users)

    async def write(self, write: Write, deadline: float) -> Done:
        self._ingest.note_written(len(write.owners))
        await self._replication.write(write, self.check)
        return Done()

    async def erase(self, erase: Erase, deadline: float) -> Done:
        self.check(erase.partitions)
        self._ingest.note_erasure()
        linking = await self._store.run(lambda db: db.linking_to(erase.user, erase.partitions))
        home = {partitions_of(key_of(erase.user))}.intersection(erase.partitions)
        self.check(erase.partitions)
        if partitions := sorted(home.union(linking)):
            tombstone = erase.user, ERASED, "", None, None
            columns: Any = ([field] * len(partitions) for field in tombstone)
            await self.write(Write(erase.sent, partitions, *columns), deadline)
        return Done()

    async def read(self, read: Read, deadline: float) -> Values:
        self.check([read.partition])
        owners = {read.partition: None if read.owner is None else [read.owner]}
        rows = await self._store.run(lambda db: db.values(owners, read.kind))
        self.check([read.partition])  # the copy may have been handed over meanwhile
        return Values(rows)

    async def serve(self, request: Predict | Recommend, deadline: float) -> object:
        await self.prepare(request.users)
        return await self.query(request, deadline)

    async def inspect(self, request: Inspect, deadline: float) -> object:
        self.check([partitions_of(request.user)])
        await self._ingest.catch_up_on(np.array([request.user]))
        return await self.query(request, deadline)

    async def query(self, request: Request[Any], deadline: float) -> object:
        self._gossip.check_for_pause()
        runner = self._ingest.runner
        return await runner.run(
            runner.engine.handle(request), peer_deadline(deadline), request.light
        )

    async def update(self, request: Request[Any], deadline: float) -> object:
        self._gossip.check_for_pause()
        runner = self._ingest.runner
        if isinstance(request, Feed):
            self._ingest.arrivals.note_rows(request.rating_count)
            if request.changes.erased_users is not None:
                self._ingest.note_erasure()
        try:
            return await runner.run(runner.engine.handle(request), deadline, request.light)
        finally:
            self._ingest.scheduler.wake()


def peer_deadline(deadline: float) -> float:
    return deadline - min(_RESERVE, _MOST_RESERVED * (deadline - time.monotonic()))
