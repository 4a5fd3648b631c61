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

from node.arrays.keys import PARTITIONS
from node.cluster.peers import Peers
from node.cluster.settings import Scale
from node.cluster.votes import Fence
from node.concurrency.batching import Batcher
from node.concurrency.tasks import Tasks, attempt
from node.storage.database import Owners
from node.storage.messages import Copied, Copy, Write
from node.storage.rows import ERASED, LEARNED, LINK, Row, anonymised, check_rows
from node.storage.stamping import earliest_given_time, stamped_rows
from node.storage.store import Store
from node.wire.errors import Refusal, Unavailable, Unwritable

BACKLOG = 500_000
"""Rows in flight to one holder beyond which it is left to the repair loop."""
LATE = 10**9
"""Nanoseconds. A younger attempt cannot have been overtaken by its retry and a later write."""
_COPY_SECONDS = 60.0

OnCommit = Callable[[dict[int, set[str]], int], None]
"""Takes the owners whose rows were committed, by partition, and the number of rows."""


class Replication:
    def __init__(
        self,
        peers: Peers,
        store: Store,
        tasks: Tasks,
        fence: Callable[[], Fence | None],
        before_commit: Callable[[], Awaitable[None]],
        on_commit: OnCommit,
    ) -> None:
        self._fence = fence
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
        self._uncommitted: dict[int, tuple[set[int], list[Row]]] = {}
        """The partitions and rows of each write that is stamped, but not yet stored here."""
        self._in_flight: Counter[str] = Counter()
        self._copies: set[asyncio.Task[Copied | Refusal]] = set()
        self.lagging: set[str] = set()
        """Holders that missed a copy."""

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

    async def wait_for_commits(self) -> None:
        """Return once all rows that have passed their checks are stored, or have failed."""
        await self.commit([], self._peers.config.epoch)

    async def write(self, write: Write, check: Callable[[Iterable[int]], None]) -> None:
        """`check` raises unless this node answers for those partitions."""
        peers, partitions = self._peers, set(write.partitions)
        epoch = peers.config.epoch
        ratings = check_rows(write.partitions, write.owners, write.kinds, write.values)
        peers.clock.observe(write.sent)
        if peers.clock.now() - write.sent > LATE:
            check(partitions)
            await self._refuse_if_overtaken(write)
        # A second pass is needed only if another node has stamped rows here that we had not seen.
        for _ in range(2):
            held = await self._rivals(write, partitions)
            check(partitions)
            self._check_fence(ratings)
            placement = peers.placement
            if any(len(placement.live_holders[p]) < placement.quorum for p in partitions):
                raise Unwritable("too few holders are running to store two copies")
            peers.members.note_data()
            stamps = peers.clock.stamps(len(write.owners))
            rows = stamped_rows(write, stamps, round(time.time(), 3), held)
            if ERASED in write.kinds:
                rows = anonymised(rows, self._store.pseudonym)
            for partition in partitions:
                self._highest[partition] = stamps[-1]
            earlier = await self._spread(rows, partitions, epoch)
            unseen = [stamp for partition, stamp in earlier if stamp > self._highest[partition]]
            if not unseen:
                check(partitions)  # a new owner may have caught up before these rows were here
                return
            peers.clock.observe(max(unseen))
        raise Unavailable("two nodes are answering for this user; try again")

    async def _rivals(self, write: Write, partitions: set[int]) -> list[Row] | None:
        """The rows whose times may be later than the write's, or None if it gives no time.

        Nothing may be awaited between this and the write's stamps. The store answers in order, so a
        commit that the query missed is still among the uncommitted.
        """
        if (earliest := earliest_given_time(write)) is None:
            return None
        owners = _owners(write)
        rows = await self._store.run(lambda db: db.later_than(owners, earliest))
        for theirs, pending in self._uncommitted.values():
            if not partitions.isdisjoint(theirs):
                rows += [row for row in pending if row[1] in owners.get(row[0], ())]
        return rows

    def _check_fence(self, ratings: list[float]) -> None:
        """The commit must be queued before anything is awaited, or a vote could miss the rows."""

        def fit(scale: Scale) -> bool:
            return not ratings or scale[0] <= min(ratings) <= max(ratings) <= scale[1]

        scale, fence = self._peers.config.settings.scale, self._fence()
        if not fit(scale):
            raise Refusal(f"a rating is off the scale, which is {scale[0]:g} to {scale[1]:g}")
        if fence and fence.frozen:
            raise Unavailable("the cluster is being reset")
        if fence and fence.scale and not fit(fence.scale):
            raise Unavailable("the scale is being changed to one that a rating is off")

    async def _refuse_if_overtaken(self, write: Write) -> None:
        mine = set(zip(write.owners, write.kinds, write.keys, strict=True))
        users, pseudonym = set(write.owners), self._store.pseudonym
        owners = {p: {*names, *map(pseudonym, names)} for p, names in _owners(write).items()}
        for partition, kind, key in zip(write.partitions, write.kinds, write.keys, strict=True):
            if kind in (LINK, LEARNED):
                owners[partition].add(pseudonym(key))
        erasing = ERASED in write.kinds
        wanted: Owners = dict.fromkeys(owners) if erasing else owners
        newer = {row[1:4] for row in await self._store.run(lambda db: db.rows(wanted, write.sent))}
        if erasing:
            friends = {key for _, kind, key in newer if kind in (LINK, LEARNED)}
            overtaken = users & (friends | {owner for owner, _, _ in newer})
        else:
            overtaken = {row[0] for row in newer if row in mine or row[1] == ERASED}
        if overtaken:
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
        self._uncommitted[id(rows)] = partitions, rows
        try:
            await self.commit(rows, epoch)
        finally:
            del self._uncommitted[id(rows)]

        lacking = set(partitions) if placement.quorum > 1 else set()
        earlier: list[tuple[int, int]] = []
        failures: list[Refusal] = []
        while lacking and copies:
            done, _ = await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                share, result = copies.pop(task), task.result()
                if isinstance(result, Refusal):
                    failures.append(result)
                else:
                    lacking -= share
                    earlier += result.earlier
        if lacking:
            lasting = all(isinstance(failure, Unwritable) for failure in failures)
            reason = failures[-1] if failures else "no other holder is running"
            kind = Unwritable if lasting else Unavailable
            raise kind(f"a second copy could not be stored: {reason}")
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
        if epoch != self._peers.config.epoch:
            raise Unavailable("the cluster is being reset")
        copy = Copy(list(chain.from_iterable(batches)))
        copied = await self._peers.call_with_retry(node, copy, time.monotonic() + _COPY_SECONDS)
        return [copied] * len(batches)

    async def take_copy(self, copy: Copy, deadline: float) -> Copied:
        partitions, owners, kinds, values, stamps = (
            list(map(itemgetter(field), copy.rows)) for field in (0, 1, 2, 4, 5)
        )
        ratings = check_rows(partitions, owners, kinds, values)
        if not copy.is_repair:
            self._check_fence(ratings)
        newest = dict(zip(partitions, stamps, strict=True))  # a write's stamps rise
        earlier = [(partition, self._highest[partition]) for partition in newest]
        for partition, stamp in newest.items():
            self._highest[partition] = max(self._highest[partition], stamp)
        await self.commit(copy.rows, self._peers.config.epoch)
        return Copied(earlier)

    async def _commit(self, epoch: int, batches: list[Sequence[Row]]) -> list[None]:
        rows = list(chain.from_iterable(batches))
        if not rows:
            return [None] * len(batches)
        await self._before_commit()
        owners = await self._store.merge(rows, epoch)
        self._peers.clock.observe(self._store.latest)
        self._on_commit(owners, len(rows))
        return [None] * len(batches)


def _owners(write: Write) -> dict[int, set[str]]:
    owners = defaultdict(set)
    for partition, owner in set(zip(write.partitions, write.owners, strict=True)):
        owners[partition].add(owner)
    return owners
