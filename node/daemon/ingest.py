"""Keeps the engine in step with storage: a commit marks its owners, who are then read afresh."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import chain

import numpy as np
import orjson

from node.arrays import Keys
from node.batching import Batcher
from node.cluster.peers import Peers
from node.daemon.runner import Runner
from node.engine.holdings import Holdings, Record
from node.ids import PARTITIONS, key_of, partitions_of
from node.storage.database import Database, Owners
from node.storage.rows import ITEM, LINK, RATING
from node.storage.store import Store
from node.tasks import Tasks

BULK_ROWS = 1_000
BULK_GAP, BULK_HOLD = 0.4, 15.0
"""Commits of `BULK_ROWS` less than the gap apart are a bulk load. Learning waits for its end, or
for the hold."""
_GAP_A_MEMBER = 0.1
"""The gap is longer in a large cluster, where only some of a load's batches come to each node."""
_PERIOD = 0.1
_PARTS, _FEW, _MANY = 8, 256, 4_096
"""Owners are read in this many parts, of between so few and so many. Only one part's rows are
Python objects at a time, and a question about a user waits for no more than one."""


class Ingest:
    """Owns the runner, and replaces it when all derived state must go.

    `is_current` says whether the copy of a partition here may be answered from.
    """

    def __init__(
        self, me: str, peers: Peers, store: Store, tasks: Tasks, is_current: Callable[[int], bool]
    ) -> None:
        self.wake = asyncio.Event()
        self.runner = Runner(me, peers, self.loading)
        self._me = me
        self._peers = peers
        self._store = store
        self._is_current = is_current
        self._loaded = np.zeros(PARTITIONS, bool)
        self._marked: dict[int, str] = {}
        self._reading: dict[int, str] = {}
        """By key: the owners that have yet to be read, and those that are being taken in."""
        self._passes: Batcher[None, list[int], None] = Batcher(self._pass, tasks)
        self._taking_all = asyncio.Lock()
        self._passing = False
        self._moved, self._moving = True, False
        self._bulk_began = self._bulk_seen = -np.inf

    @property
    def behind(self) -> bool:
        return bool(self._moved or self._marked or self._passing)

    def has(self, partitions: Iterable[int]) -> bool:
        return bool(self._loaded[list(partitions)].all())

    def loading(self) -> bool:
        now = time.monotonic()
        return now - self._bulk_seen < self._gap and now - self._bulk_began < BULK_HOLD

    @property
    def _gap(self) -> float:
        return max(BULK_GAP, _GAP_A_MEMBER * len(self._peers.placement.running))

    def note_rows(self, count: int) -> None:
        if count >= BULK_ROWS:
            now = time.monotonic()
            # A load that never ends gives learning every other turn.
            if now - self._bulk_seen >= self._gap or now - self._bulk_began > 2 * BULK_HOLD:
                self._bulk_began = now
            self._bulk_seen = now

    def committed(self, owners: Mapping[int, Iterable[str]], rows: int) -> None:
        self.note_rows(rows)
        self.runner.demand += rows if rows < BULK_ROWS else 0
        for partition, names in owners.items():
            if self._loaded[partition]:
                self._marked.update((key_of(name), name) for name in names)
        if self._marked:
            self.wake.set()

    def replace(self) -> None:
        """The placement, or which copies are current, has changed."""
        self._moved = True
        self.wake.set()

    def restart(self) -> None:
        self.runner.close()
        self.runner = Runner(self._me, self._peers, self.loading)
        self._loaded, self._marked = np.zeros(PARTITIONS, bool), {}
        self.replace()

    async def step(self) -> float:
        # Reading is not undone by further batches, so it may start at the first lull.
        if self._moved or not self.loading() or time.monotonic() - self._bulk_seen > self._gap / 4:
            await self.catch_up()
        if not self.behind:
            return 60.0
        # A stream of writes is left to gather; a bulk load is watched for its lull.
        await asyncio.sleep(_PERIOD / 5 if self.loading() else _PERIOD)
        return 0

    async def catch_up(self) -> None:
        """Return once the engine has all that was committed before the call."""
        async with self._taking_all:
            await self._take(list(self._marked))

    async def catch_up_on(self, users: Keys) -> None:
        """The same for these users only, who go ahead of the others."""
        if not self.behind:
            return
        lacking = [key for key in users.tolist() if key in self._marked or key in self._reading]
        if lacking or self._moved or self._moving:
            await self._take(lacking)

    async def _take(self, keys: list[int]) -> None:
        size = min(max(len(keys) // _PARTS + 1, _FEW), _MANY)
        for start in range(0, len(keys) or 1, size):
            await self._passes.ask(None, keys[start : start + size])

    async def _pass(self, _: None, wanted: list[list[int]]) -> list[None]:
        runner, loaded = self.runner, self._loaded
        self._passing = True
        try:
            if self._moved:
                await self._follow_placement(runner, loaded)
            keys = list(self._marked) if len(self._marked) <= _FEW else chain.from_iterable(wanted)
            await self._take_marked(runner, loaded, keys)
        finally:
            self._passing = False
        return [None] * len(wanted)

    async def _follow_placement(self, runner: Runner, loaded: np.ndarray) -> None:
        self._moved, self._moving = False, True
        placement = self._peers.placement
        # A partition that was loaded stays so while it catches up: its changes get marked.
        loaded &= placement.owned_by(self._me)
        owned = np.flatnonzero(placement.owned_by(self._me) & ~loaded).tolist()
        new = [partition for partition in owned if self._is_current(partition)]
        loaded[new] = True
        try:
            size = PARTITIONS // _PARTS
            shares = (dict.fromkeys(new[at : at + size]) for at in range(0, len(new), size))
            parts = [await self._read(share) for share in shares]
            wanted = loaded.copy()

            def place() -> None:
                runner.engine.place(placement, wanted)
                for holdings in parts:
                    runner.engine.take_in(holdings)

            await runner.change(place)
        except BaseException:
            loaded[new], self._moved = False, True
            raise
        finally:
            self._moving = False

    async def _take_marked(self, runner: Runner, loaded: np.ndarray, keys: Iterable[int]) -> None:
        self._reading = {key: self._marked.pop(key) for key in keys if key in self._marked}
        owners = defaultdict(list)
        for key, name in self._reading.items():
            if loaded[partitions_of(key)]:
                owners[partitions_of(key)].append(name)
        try:
            if owners:
                await runner.change(runner.engine.take_in, await self._read(owners))
        except BaseException:
            self.committed(owners, 0)
            raise
        finally:
            self._reading = {}

    async def _read(self, owners: Owners) -> Holdings:
        return await self._store.run(partial(_holdings, owners))


def _holdings(owners: Owners, db: Database) -> Holdings:
    records = []
    for item, _, text in db.values(owners, ITEM):
        title, categories = orjson.loads(text)
        records.append(Record(item, title, tuple(categories)))
    names = [name for some in owners.values() for name in some or ()]
    names += [record.item for record in records]
    return Holdings.of(names, db.lists(owners, RATING), db.lists(owners, LINK), records)
