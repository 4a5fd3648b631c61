"""The one loop that repairs copies and moves data, by comparing digests.

It has three duties, all done by `_reconcile`:

- Catch up. A node that is new to a partition, has just become its owner or has been out of touch
  compares it with every running member before it answers for it. It also needs a whole copy to
  have been among them, so that a partition whose holders are all down is never served as empty.
- Hand over. A copy of a partition that is placed elsewhere is dropped once every holder has
  committed its rows. While it waits for a dead holder it is kept up to date, deletes included.
- Anti-entropy. The rest of the time it compares with the other holders, one after another.
"""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable
from math import inf
from random import Random

from node.arrays.keys import PARTITIONS
from node.cluster.gossip import Gossip
from node.cluster.peers import Peers
from node.cluster.placement import Placement
from node.concurrency.tasks import attempt
from node.storage.messages import Compare, Copy, Differ, Difference, Digests
from node.storage.replication import Replication
from node.storage.rows import NOTHING
from node.storage.store import Store
from node.wire.errors import Refusal, Unavailable

ANTI_ENTROPY_PERIOD, QUIET_PERIOD = 2.0, 20.0
"""Seconds between comparisons. They slow down to the latter while no row and no member changes."""
_SECONDS = 30.0
_AT_ONCE = 8
"""Members consulted together. All of a large cluster at once would time out together."""
_PARTITIONS_AT_ONCE = 8
"""Partitions exchanged together with one member. They share commits, and wait for it together."""


class Repair:
    """`on_change` is called when `is_current` may change; `loading` tells of a bulk load."""

    def __init__(
        self,
        peers: Peers,
        gossip: Gossip,
        store: Store,
        replication: Replication,
        on_change: Callable[[], None],
        loading: Callable[[], bool],
    ) -> None:
        self._peers = peers
        self._gossip = gossip
        self._store = store
        self._replication = replication
        self._on_change = on_change
        self._loading = loading
        self._random = Random()
        self._held = peers.placement.held_by(peers.me)
        self._known = set(peers.members.entries)
        self._compared: dict[int, set[str]] = {partition: set() for partition in self._held}
        """For each partition that is catching up, the members already compared with."""
        self._strays = True
        self._replacements = store.replacements
        self._compared_at = -inf
        self._comparison_took = 0.0
        self.wake = asyncio.Event()

    def is_current(self, partition: int) -> bool:
        return partition in self._store.whole and partition not in self._compared

    @property
    def has_owned_copies(self) -> bool:
        """Whether every partition that this node owns is here, though some may be behind."""
        owned = self._peers.placement.owned_by(self._peers.me)
        return self._store.whole.issuperset(owned.nonzero()[0].tolist())

    @property
    def caught_up(self) -> bool:
        return not self._compared and self._held <= self._store.whole

    @property
    def busy(self) -> bool:
        return bool(self._compared) or self._strays

    def fall_behind(self, partitions: Iterable[int] | None = None) -> None:
        for partition in self._held if partitions is None else partitions:
            self._compared[partition] = set()
        self._on_change()
        self.wake.set()

    def expect_strays(self) -> None:
        self._strays = True
        self.wake.set()

    def follow_placement(self, old: Placement) -> None:
        new, me = self._peers.placement, self._peers.me
        before, self._held = self._held, new.held_by(me)
        self._compared = {p: nodes for p, nodes in self._compared.items() if p in self._held}
        strangers = [
            m for node, m in self._peers.members.entries.items() if node not in self._known
        ]
        self._known.update(member.id for member in strangers)
        # Members with data that we had never heard of: any of our copies may be behind.
        reunited = any(member.has_data for member in strangers)
        self._strays = True
        self._replication.lagging |= new.running - old.running

        def unsure(partition: int) -> bool:
            was, now = old.live_holders[partition], new.live_holders[partition]
            gained = now[:1] == (me,) and was[:1] != (me,)
            # The owner that is back may not know that it was given up: bring it what it missed.
            returned = was[:1] == (me,) and now[:1] != (me,) and old.placed == new.placed
            return gained or returned or len(was) < old.quorum <= len(now)

        self.fall_behind(p for p in self._held if reunited or p not in before or unsure(p))

    async def step(self) -> float:
        await self._gossip.joined.wait()
        if self._replacements != self._store.replacements:
            self._replacements = self._store.replacements
            self.fall_behind()
        for partition in self._held - self._store.whole:
            self._compared.setdefault(partition, set())
        if self._compared:
            await self._catch_up()
        started = time.monotonic()
        due = started >= self._next_comparison and not self._loading()
        if due or self._strays:
            await self._hand_over()
        if due:
            await self._anti_entropy()
            self._compared_at, self._comparison_took = started, time.monotonic() - started
        return 0.25 if self.busy else ANTI_ENTROPY_PERIOD

    @property
    def _next_comparison(self) -> float:
        peers = self._peers
        unchanged_for = self._compared_at - max(self._store.merged_at, peers.placed_at)
        absent = peers.placement.placed - peers.placement.running
        if absent or self._compared or self._replication.lagging:
            unchanged_for = 0
        rest = max(ANTI_ENTROPY_PERIOD, 10 * self._comparison_took, unchanged_for / 4)
        return self._compared_at + min(rest, QUIET_PERIOD)

    async def _catch_up(self) -> None:
        peers, plan = self._peers, dict(self._compared)
        owed = {
            node: partitions
            for node in peers.others(peers.placement.running)
            if (partitions := [p for p, compared in plan.items() if node not in compared])
        }
        fetching = asyncio.Lock()  # one source at a time: the next one then has little to add
        swapping = asyncio.Semaphore(_AT_ONCE)

        async def consult(node: str) -> None:
            # The swap first tells the old owner that it must stop taking writes.
            async with swapping:
                told = node in peers.placement.running and await self._gossip.swap(node)
            if told:
                whole = await self._reconcile(node, owed[node], owed[node], fetching)
                await self._store.mark_whole(whole, self._replacements)
                for partition in owed[node]:
                    plan[partition].add(node)

        await asyncio.gather(*(attempt(consult(node)) for node in owed))
        placed = peers.others(peers.placement.placed)
        everywhere = [p for p in plan if plan[p].issuperset(placed)]
        await self._store.mark_whole(everywhere, self._replacements)
        running = peers.others(peers.placement.running)
        for partition, compared in plan.items():
            finished = compared.issuperset(running) and partition in self._store.whole
            if finished and self._compared.get(partition) is compared:
                del self._compared[partition]
            elif compared.issuperset(running) and time.monotonic() >= self._next_comparison:
                compared.clear()  # no whole copy yet; one may turn up
        self._on_change()

    async def _hand_over(self) -> None:
        digests = await self._store.digests(range(PARTITIONS))
        placement = self._peers.placement
        strays = [
            partition
            for partition, digest in digests.items()
            if partition not in self._held and (digest != NOTHING or partition in self._store.whole)
        ]
        # A copy that waits for a dead holder is kept, but does not count as pending work.
        waiting = {p for p in strays if placement.live_holders[p] != placement.holders[p]}
        self._strays = len(waiting) < len(strays)
        safe: dict[int, set[str]] = {partition: set() for partition in strays}
        for node in {node for p in strays for node in placement.live_holders[p]}:
            theirs = [p for p in strays if node in placement.holders[p]]
            whole = await attempt(self._reconcile(node, theirs, waiting, asyncio.Lock()))
            # The swap tells of any newer holder that looked there before these rows arrived.
            if not isinstance(whole, Refusal) and await self._gossip.swap(node):
                for partition in safe.keys() & whole:
                    safe[partition].add(node)
        for partition, nodes in safe.items():
            holders = self._peers.placement.holders[partition]
            if holders and nodes.issuperset(holders):
                await self._store.drop(partition, digests[partition])

    async def _anti_entropy(self) -> None:
        holders, lagging = self._peers.placement.live_holders, self._replication.lagging
        other_holders = self._peers.others({node for p in self._held for node in holders[p]})
        lagging.intersection_update(other_holders)
        for node in list(lagging) or self._random.sample(other_holders, min(len(other_holders), 1)):
            if self._compared and self.wake.is_set():
                return  # catching up comes first
            lagging.discard(node)
            shared = [p for p in self._held if node in holders[p]]
            result = await attempt(self._reconcile(node, shared, shared, asyncio.Lock()))
            if isinstance(result, Refusal):
                lagging.add(node)

    async def _reconcile(
        self, node: str, partitions: list[int], wanted: Collection[int], turn: asyncio.Lock
    ) -> list[int]:
        """Fetch its rows of the `wanted` partitions, and give it ours of those that it holds.

        Returns the partitions that are whole there.
        """
        peers, store = self._peers, self._store
        epoch = peers.config.epoch
        theirs = await peers.call(node, Compare(partitions), time.monotonic() + _SECONDS)
        async with turn:
            mine, differing = await store.digests(partitions), []
            for partition, digest in zip(partitions, theirs.digests, strict=True):
                pull = partition in wanted and digest != NOTHING
                push = node in peers.placement.holders[partition] and mine[partition] != NOTHING
                if digest != mine[partition] and (pull or push):
                    differing.append((partition, pull, push))
            for start in range(0, len(differing), _PARTITIONS_AT_ONCE):
                group = differing[start : start + _PARTITIONS_AT_ONCE]
                exchanges = (attempt(self._exchange(node, *one, epoch)) for one in group)
                if refusals := [refusal for refusal in await asyncio.gather(*exchanges) if refusal]:
                    raise refusals[0]
        return theirs.whole

    async def _exchange(
        self, node: str, partition: int, pull: bool, push: bool, epoch: int
    ) -> None:
        peers, deadline = self._peers, time.monotonic() + _SECONDS
        owners = await self._store.run(lambda db: db.owner_digests(partition))
        difference = await peers.call(node, Differ(partition, owners, pull), deadline)
        wanted = difference.owners if push else []
        rows = await self._store.run(lambda db: db.rows({partition: wanted}))
        if difference.rows:
            await self._replication.commit(difference.rows, epoch)
        if epoch != peers.config.epoch:
            raise Unavailable("the cluster is being reset")
        if rows:
            await peers.call(node, Copy(rows, is_repair=True), deadline)

    async def compare(self, request: Compare, deadline: float) -> Digests:
        before = self._store.whole
        digests = await self._store.digests(request.partitions)
        whole = list(before.intersection(self._store.whole, request.partitions))
        return Digests([digests[partition] for partition in request.partitions], whole)

    async def differ(self, request: Differ, deadline: float) -> Difference:
        partition, theirs = request.partition, request.owners
        mine = await self._store.run(lambda db: db.owner_digests(partition))
        owners = [owner for owner in mine | theirs if mine.get(owner) != theirs.get(owner)]
        sent = owners if request.send_rows else []
        return Difference(await self._store.run(lambda db: db.rows({partition: sent})), owners)
