"""Keeps the engine in step with storage: a commit marks its owners, who are then read afresh."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain

import numpy as np
import orjson

from node.arrays import Bools, Keys
from node.arrays.keys import PARTITIONS, key_of, partitions_of
from node.cluster.peers import Peers
from node.concurrency.batching import Batcher
from node.concurrency.tasks import Tasks, shielded
from node.server.bulk import BULK_ROWS, BulkLoad
from node.server.runner import Runner
from node.server.scheduler import Scheduler
from node.shard.snapshot import Record, UserSnapshot
from node.storage.database import Database, Owners
from node.storage.rows import EVENT, ITEM, LINK, RATING
from node.storage.store import Store

_STABLE_PER_MEMBER = 0.06
"""Seconds that moves wait after a change of members, for each of them. While a cluster is being
scaled, the next change is near."""
_PERIOD = 0.1
_PARTS, _FEW, _MANY = 8, 256, 4_096
"""Owners are read in this many parts, of between so few and so many. Only one part's rows are
Python objects at a time, and a question about a user waits for no more than one."""


class Ingest:
    """It owns the engine's runner and scheduler, and replaces them to drop all derived state."""

    def __init__(
        self,
        me: str,
        peers: Peers,
        store: Store,
        tasks: Tasks,
        is_current: Callable[[int], bool],
        on_idle: Callable[[], None],
    ) -> None:
        self.wake = asyncio.Event()
        self.writes = BulkLoad(peers, patience=1, haste=0)
        """Of the rows that are stored here. Learning waits for it."""
        self.arrivals = BulkLoad(peers, patience=4, haste=0.25)
        """Of those, and of the ratings that are sent here as their items' home. Gossip waits for
        it, and for longer, since every tenth more of ratings repeats its searches."""
        self._me = me
        self._peers = peers
        self._store = store
        self._tasks = tasks
        self._is_current = is_current
        self._on_idle = on_idle
        self._reading: dict[int, str] = {}
        self._passes: Batcher[None, list[int], None] = Batcher(self._pass, tasks)
        self._taking_all, self._opening_lock = asyncio.Lock(), asyncio.Lock()
        self._start()

    @property
    def behind(self) -> bool:
        return bool(self._marked or self._reading)

    def has_stable_members(self) -> bool:
        peers = self._peers
        return time.monotonic() > peers.placed_at + _STABLE_PER_MEMBER * len(
            peers.placement.running
        )

    def note_written(self, rows: int) -> None:
        self.writes.note_written(rows)
        self.arrivals.note_written(rows)

    def note_erasure(self) -> None:
        self.writes.note_erasure()
        self.arrivals.note_erasure()

    def hurry(self) -> None:
        """Writes have stopped, and somebody is waiting for the work to be finished."""
        if not self.behind:  # a fit that starts on part of a load needs more sweeps
            self.writes.awaited = self.arrivals.awaited = True
        self.scheduler.hurry()

    def committed(self, owners: Mapping[int, Iterable[str]], rows: int) -> None:
        self.note_written(rows)
        self.scheduler.note_demand(rows if rows < BULK_ROWS else 0)
        for partition, names in owners.items():
            if self.loaded[partition]:
                keyed = {key_of(name): name for name in names}
                self._marked.update(keyed)
                if not self._is_current(partition):
                    self._missed.update(keyed)
            elif self._opening[partition]:
                self._deferred[partition].update(names)
        if self._marked:
            self.wake.set()

    def follow_placement(self, _: object) -> None:
        placement = self._peers.placement
        wanted = placement.wanted_by(self._me)
        self.loaded &= wanted
        self._opening &= wanted
        placed = self.runner.submit(self.runner.engine.place, placement)
        self._tasks.start(self._wake_after(placed))

    def close(self) -> None:
        self.scheduler.close()
        self.runner.close()

    def restart(self) -> None:
        self.close()
        self._start()

    async def load(self, partitions: Bools, saved: Mapping[int, bytes] | None, live: bool) -> None:
        """Read partitions from storage into the engine, as `Engine.load` describes."""
        runner, loaded, opening, deferred = self.runner, self.loaded, self._opening, self._deferred
        async with self._opening_lock:
            opening |= partitions & self._peers.placement.wanted_by(self._me)
            try:
                numbers, size = np.flatnonzero(opening).tolist(), PARTITIONS // _PARTS
                shares = (numbers[at : at + size] for at in range(0, len(numbers), size))
                snapshots = [await self._read(dict.fromkeys(share)) for share in shares]
                # If the placement has moved on meanwhile, the caller chooses again.
                if opening[numbers].all():
                    await runner.do(runner.engine.load, opening.copy(), snapshots, saved, live)
                    loaded |= opening
                    self.committed(deferred, 0)
                    self.scheduler.wake()
            finally:
                opening[:] = False
                deferred.clear()

    async def step(self) -> float:
        # Reading is not undone by further batches, so it may start at the first pause.
        if self.writes.has_paused():
            await self.catch_up()
        if not self.behind:
            return 60.0
        # A stream of writes is left to gather; a bulk load is watched for its pause.
        await asyncio.sleep(_PERIOD / 5 if self.writes.is_running() else _PERIOD)
        return 0

    async def catch_up(self) -> None:
        """Return once the engine has all that was committed before the call."""
        async with self._taking_all:
            await self._take(list(self._marked))

    async def catch_up_on(self, users: Keys) -> None:
        """The same for these users only, who go ahead of the others."""
        if self._opening_lock.locked() and self._opening[partitions_of(users)].any():
            async with self._opening_lock:
                pass
        if self.behind:
            keys = users.tolist()
            await self._take([key for key in keys if key in self._marked or key in self._reading])

    def _start(self) -> None:
        self.runner = Runner(self._me, self._peers)
        self.scheduler = Scheduler(
            self.runner,
            self._peers,
            hold_learning=lambda: self.writes.is_running() or not self.has_stable_members(),
            hold_gossip=self.arrivals.is_running,
            on_idle=self._on_idle,
        )
        self.loaded: Bools = np.zeros(PARTITIONS, bool)
        self._opening: Bools = np.zeros(PARTITIONS, bool)
        self._marked: dict[int, str] = {}
        """By key: the owners that have yet to be read."""
        self._missed: set[int] = set()
        """Those of them whose rows came while this node was catching up."""
        self._deferred: dict[int, set[str]] = defaultdict(set)
        """The same for partitions that are being opened, whose first reading must come before."""

    async def _wake_after(self, change: asyncio.Future[None]) -> None:
        await shielded(change)
        self.scheduler.wake()

    async def _take(self, keys: list[int]) -> None:
        size = min(max(len(keys) // _PARTS + 1, _FEW), _MANY)
        for start in range(0, len(keys), size):
            await self._passes.ask(None, keys[start : start + size])

    async def _pass(self, _: None, wanted: list[list[int]]) -> list[None]:
        runner, loaded = self.runner, self.loaded
        keys = list(self._marked) if len(self._marked) <= _FEW else chain.from_iterable(wanted)
        self._reading = {key: self._marked.pop(key) for key in keys if key in self._marked}
        missed = self._missed.intersection(self._reading)
        self._missed -= missed
        owners: dict[int, list[str]] = defaultdict(list)
        for key, name in self._reading.items():
            owners[partitions_of(key)].append(name)
        try:
            # They are read again if a partition is handed over during the reading.
            while owners := {p: names for p, names in owners.items() if loaded[p]}:
                snapshot = await self._read(owners)
                if loaded[list(owners)].all():
                    await runner.do(runner.engine.take_in, snapshot, np.fromiter(missed, np.int64))
                    self.scheduler.wake()
                    break
        except BaseException:
            self.committed(owners, 0)
            raise
        finally:
            self._reading = {}
        return [None] * len(wanted)

    async def _read(self, owners: Owners) -> UserSnapshot:
        return await self._store.run(partial(_snapshot, owners))


def _snapshot(owners: Owners, db: Database) -> UserSnapshot:
    records = []
    for item, _, text, _ in db.values(owners, ITEM):
        title, categories = orjson.loads(text)
        records.append(Record(item, title, tuple(categories)))
    names = [name for some in owners.values() for name in some or ()]
    names += [record.item for record in records]
    ratings, links = db.lists(owners, RATING), db.lists(owners, LINK)
    return UserSnapshot.of(names, ratings, links, records, db.counts(owners, EVENT))
