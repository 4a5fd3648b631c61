"""Writes: the owner stamps rows, commits them, and waits for one more holder to do the same.

An attempt that its sender has given up may still arrive, held up by a cut link. Stamped afresh, it
would undo what was written since. So a late attempt is refused if any of its rows has changed since
it was sent; a sender that is still waiting simply sends it again.
"""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from itertools import chain
from operator import itemgetter

from node.batching import Batcher
from node.cluster.peers import Peers
from node.errors import Refusal, Unavailable
from node.ids import PARTITIONS
from node.storage.messages import Copied, Copy, Write
from node.storage.rows import ERASED, Row, check_rows
from node.storage.store import Store
from node.tasks import Tasks, attempt

BACKLOG = 500_000
"""Rows in flight to one holder beyond which it is left to the repair loop."""
LATE = 10**9
"""Nanoseconds. A retry and a further write cannot both overtake an attempt in less."""
_COPY_SECONDS = 60.0

OnCommit = Callable[[dict[int, set[str]], int], None]
"""Takes the owners whose rows were committed, by partition, and the number of rows."""


class Replication:
    def __init__(
        self,
        peers: Peers,
        store: Store,
        tasks: Tasks,
        before_commit: Callable[[], Awaitable[None]],
        on_commit: OnCommit,
    ) -> None:
        self._before_commit = before_commit
        self._peers = peers
        self._store = store
        self._tasks = tasks
        self._on_commit = on_commit
        self._commits: Batcher[int, Sequence[Row], None] = Batcher(self._commit, tasks)
        # One copy at a time to each holder, so that one that hangs ties up one connection.
        self._sends: Batcher[tuple[str, int], list[Row], Copied]
        self._sends = Batcher(self._copy, tasks)
        self._highest = [0] * PARTITIONS
        self._in_flight: Counter[str] = Counter()
        self._copies: set[asyncio.Task[Copied | Refusal]] = set()
        self.lagging: set[str] = set()
        """Holders that missed a copy."""
        peers.handlers[Copy] = self._take_copy

    @property
    def busy(self) -> bool:
        return bool(self._copies)

    async def flush(self, seconds: float) -> None:
        """Give the copies that are under way this long to arrive."""
        if self._copies:
            await asyncio.wait(self._copies, timeout=seconds)

    async def commit(self, rows: Sequence[Row], epoch: int) -> None:
        """Store rows here. Concurrent calls share a transaction."""
        await self._commits.ask(epoch, rows)

    async def write(self, write: Write, check: Callable[[Iterable[int]], None]) -> None:
        """`check` raises unless this node answers for those partitions."""
        peers, partitions = self._peers, set(write.partitions)
        epoch = peers.charter.epoch
        peers.clock.observe(write.sent)
        if peers.clock.now() - write.sent > LATE:
            check(partitions)
            await self._refuse_if_overtaken(write)
        # A second pass is needed only if another node has stamped rows here that we had not seen.
        for _ in range(2):
            check(partitions)
            placement = peers.placement
            if any(len(placement.live_holders[p]) < placement.quorum for p in partitions):
                raise Unavailable("too few holders are running to store two copies")
            peers.members.season()
            stamps = peers.clock.stamps(len(write.owners))
            columns = write.partitions, write.owners, write.kinds, write.keys, write.values
            rows = list(zip(*columns, stamps, strict=True))
            for partition in partitions:
                self._highest[partition] = stamps[-1]
            earlier = await self._spread(rows, partitions, epoch)
            unseen = [stamp for partition, stamp in earlier if stamp > self._highest[partition]]
            if not unseen:
                check(partitions)  # a new owner may have caught up before these rows were here
                return
            peers.clock.observe(max(unseen))
        raise Unavailable("two nodes are answering for this user; try again")

    async def _refuse_if_overtaken(self, write: Write) -> None:
        owners: dict[int, set[str]] = defaultdict(set)
        for partition, owner in zip(write.partitions, write.owners, strict=True):
            owners[partition].add(owner)
        newer = {row[1:4] for row in await self._store.run(lambda db: db.rows(owners, write.sent))}
        if newer:
            mine = set(zip(write.owners, write.kinds, write.keys, strict=True))
            users = {row[0] for row in mine} & {row[0] for row in newer}
            if mine & newer or any(row[1] == ERASED and row[0] in users for row in mine | newer):
                raise Unavailable("a later write has overtaken this one; try again")

    async def _spread(
        self, rows: list[Row], partitions: set[int], epoch: int
    ) -> list[tuple[int, int]]:
        placement = self._peers.placement
        shares: dict[str, set[int]] = defaultdict(set)
        for partition in partitions:
            for node in self._peers.others(placement.live_holders[partition]):
                shares[node].add(partition)
        copies = {}
        for node, share in shares.items():
            part = rows if share == partitions else [row for row in rows if row[0] in share]
            task = self._tasks.start(attempt(self._send(node, part, epoch)))
            copies[task] = share
            self._copies.add(task)
            task.add_done_callback(self._copies.discard)
        await self.commit(rows, epoch)

        lacking = set(partitions) if placement.quorum > 1 else set()
        earlier: list[tuple[int, int]] = []
        reason = "no other holder is running"
        while lacking and copies:
            done, _ = await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                share, result = copies.pop(task), task.result()
                if isinstance(result, Refusal):
                    reason = str(result)
                else:
                    lacking -= share
                    earlier += result.earlier
        if lacking:
            raise Unavailable(f"a second copy could not be stored: {reason}")
        return earlier

    async def _send(self, node: str, rows: list[Row], epoch: int) -> Copied:
        backlog = self._in_flight[node]
        self._in_flight[node] += len(rows)
        try:
            if backlog > BACKLOG:
                raise Unavailable(f"node {node} is behind")
            return await self._sends.ask((node, epoch), rows)
        except Refusal:
            self.lagging.add(node)
            raise
        finally:
            self._in_flight[node] -= len(rows)

    async def _copy(self, group: tuple[str, int], batches: list[list[Row]]) -> list[Copied]:
        node, epoch = group
        if epoch != self._peers.charter.epoch:
            raise Unavailable("the cluster is being reset")
        copy = Copy(list(chain.from_iterable(batches)))
        copied = await self._peers.insist(node, copy, time.monotonic() + _COPY_SECONDS)
        return [copied] * len(batches)

    async def _take_copy(self, copy: Copy, deadline: float) -> Copied:
        partitions, owners, kinds, values, stamps = (
            list(map(itemgetter(field), copy.rows)) for field in (0, 1, 2, 4, 5)
        )
        check_rows(partitions, owners, kinds, values)
        newest = dict(zip(partitions, stamps, strict=True))  # a write's stamps rise
        earlier = [(partition, self._highest[partition]) for partition in newest]
        for partition, stamp in newest.items():
            self._highest[partition] = max(self._highest[partition], stamp)
        await self.commit(copy.rows, self._peers.charter.epoch)
        return Copied(earlier)

    async def _commit(self, epoch: int, batches: list[Sequence[Row]]) -> list[None]:
        rows = list(chain.from_iterable(batches))
        await self._before_commit()
        owners = await self._store.merge(rows, epoch)
        self._peers.clock.observe(self._store.latest)
        self._on_commit(owners, len(rows))
        return [None] * len(batches)
