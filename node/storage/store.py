"""The database as the event loop sees it: one worker thread, shared commits, cached digests."""

import asyncio
import logging
import shutil
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter

from node.cluster.config import ClusterConfig
from node.concurrency.tasks import shielded
from node.storage.database import Database, is_damage
from node.storage.folder import Folder
from node.storage.rows import ERASED, Digest, Pseudonym, Row
from node.wire.errors import StartError, Unavailable, Unwritable

log = logging.getLogger(__name__)
T = TypeVar("T")
CLUSTER_CONFIG = TypeAdapter(ClusterConfig)
_SHORTEST_REST, _LONGEST_REST = 2.0, 30.0
"""Seconds between scrubs, which within these bounds take a twentieth of the time."""


class Store:
    """The attributes are written by the worker thread, each in one assignment."""

    def __init__(self, folder: Folder, has_copies: bool, pseudonym: Pseudonym) -> None:
        self.pseudonym = pseudonym
        self.has_copies = has_copies
        """Whether other nodes could refill a damaged database."""
        self._folder = folder
        self._deleted = True
        self._thread = ThreadPoolExecutor(1, "store")
        self._digests: dict[int, Digest] = {}
        self._sizes: dict[int, int] = {}
        self.config = ClusterConfig()
        self.whole: frozenset[int] = frozenset()
        """Partitions whose copy here descends from a full one, though it may be behind."""
        self.latest = 0
        """The highest stamp ever stored."""
        self.merged_at = 0.0
        """When rows were last committed, on the monotonic clock."""
        self.replacements = 0
        """How often all copies here have stopped being whole, as when the file is replaced."""
        try:
            self._db = Database(folder.database, pseudonym)
        except sqlite3.Error as error:
            if not (is_damage(error) and has_copies):
                reason = " ".join(str(error).split())
                raise StartError(f"cannot open {folder.database}: {reason}") from None
            self._replace(error)
        self.config = CLUSTER_CONFIG.validate_python(self._db.meta("charter", {}))
        self.whole = frozenset(self._db.meta("whole", []))
        self.latest = self._db.meta("latest", 0)
        self.opened_with_data = self._db.has_data()

    @property
    def size(self) -> int:
        """Rows, as of the last digests."""
        return sum(self._sizes.copy().values())

    async def close(self) -> None:
        await self.run(Database.close)
        self._thread.shutdown()

    async def run(self, work: Callable[[Database], T]) -> T:
        """Work that has been queued is done even if the caller is cancelled."""
        return await shielded(asyncio.wrap_future(self._thread.submit(self._guarded, work)))

    async def merge(self, rows: Sequence[Row], epoch: int) -> dict[int, set[str]]:
        """Commit rows, and return their owners by partition."""

        def work(db: Database) -> dict[int, set[str]]:
            if epoch != self.config.epoch:
                raise Unavailable("the cluster is being reset")
            latest = max(self.latest, max(map(itemgetter(5), rows), default=0))
            if ERASED in map(itemgetter(2), rows):
                self._forget_damaged()
            with db.transaction():
                owners = db.merge(rows)
                db.set_meta("latest", latest)
            self.latest, self.merged_at = latest, time.monotonic()
            self._deleted |= None in map(itemgetter(4), rows)
            for partition in owners:
                self._digests.pop(partition, None)
            return owners

        return await self.run(work)

    async def digests(self, partitions: Iterable[int]) -> dict[int, Digest]:
        wanted = list(partitions)

        def work(db: Database) -> dict[int, Digest]:
            return {partition: self._digest(db, partition) for partition in wanted}

        return await self.run(work)

    async def mark_whole(self, partitions: Collection[int], replacements: int) -> None:
        """`replacements` is as it was before their rows were fetched."""

        def work(db: Database) -> None:
            if replacements == self.replacements:
                self._set_whole(db, self.whole.union(partitions))

        await self.run(work)

    async def forget_whole(self) -> None:
        """For a node that changes cluster: an empty copy was whole only in the one that it left."""

        def work(db: Database) -> None:
            self._set_whole(db, frozenset())
            self.replacements += 1

        await self.run(work)

    async def drop(self, partition: int, expected: Digest) -> None:
        """Give up a copy, unless it has changed since it had this digest."""

        def work(db: Database) -> None:
            if self._digest(db, partition) == expected:
                self._forget_damaged()
                with db.transaction():
                    self._set_whole(db, self.whole - {partition})
                    db.drop(partition)
                del self._digests[partition], self._sizes[partition]
                self._deleted = True

        await self.run(work)

    async def adopt(self, config: ClusterConfig, erase: bool) -> Path | None:
        """A new epoch starts a new file. Returns where the old one was kept, if it was."""

        def work(db: Database) -> Path | None:
            if config.epoch != self.config.epoch:
                return self._start_epoch(config, erase)
            db.set_meta("charter", CLUSTER_CONFIG.dump_python(config))
            self.config = config
            return None

        return await self.run(work)

    async def scrub(self) -> float:
        """Leave no trace in the files of what has been deleted. Returns the seconds to rest."""
        started, unclean = time.monotonic(), self._db.unclean
        if self._deleted:
            await self.run(partial(self._clean, None))
        for table in unclean:
            await self.run(partial(self._clean, table))
        if unclean:
            while await self.run(Database.shrink):
                await self.run(Database.empty_log)
        return min(max(20 * (time.monotonic() - started), _SHORTEST_REST), _LONGEST_REST)

    def _clean(self, table: str | None, db: Database) -> None:
        if table and table in db.unclean:
            db.rewrite(table)
        db.empty_log()
        self._deleted = False

    def _start_epoch(self, config: ClusterConfig, erase: bool) -> Path | None:
        """A node that missed the reset has also missed what was written since."""
        folder, keep = self._folder, not erase and self._db.has_data()
        folder.remove_next_database()
        with closing(Database(folder.next_database, self.pseudonym)) as new:
            with new.transaction():
                new.set_meta("charter", CLUSTER_CONFIG.dump_python(config))
                new.set_meta("whole", sorted(self.whole) if erase else [])
                new.set_meta("latest", self.latest)
            new.empty_log()
        if erase:
            self._forget_damaged()
        self._db.close()
        try:
            return folder.replace_database(keep)
        finally:
            folder.prepare()
            self._db = Database(folder.database, self.pseudonym)
            self.config = CLUSTER_CONFIG.validate_python(self._db.meta("charter", {}))
            self.whole = frozenset(self._db.meta("whole", []))
            self.replacements += not erase
            self._digests, self._sizes = {}, {}

    def _digest(self, db: Database, partition: int) -> Digest:
        if partition not in self._digests:
            self._digests[partition] = db.digest(partition)
            self._sizes[partition] = self._digests[partition][0]
        return self._digests[partition]

    def _set_whole(self, db: Database, whole: frozenset[int]) -> None:
        if whole != self.whole:
            db.set_meta("whole", sorted(whole))
            self.whole = whole

    def _forget_damaged(self) -> None:
        """Nothing can be erased from a database that was set aside, so it goes as a whole."""
        for aside in self._folder.damaged():
            shutil.rmtree(aside)
            log.info("damaged database deleted", extra={"folder": str(aside)})

    def _guarded(self, work: Callable[[Database], T]) -> T:
        try:
            try:
                return work(self._db)
            except sqlite3.Error as error:
                if is_damage(error) and self.has_copies:
                    self._db.close()
                    self._replace(error)
                    raise Unavailable(f"storage failed: {error}") from None
                raise
        except (sqlite3.Error, OSError) as error:
            self._deleted = True  # so that the log gives back the room that the attempt took
            raise Unwritable(f"storage failed: {error}") from None

    def _replace(self, error: sqlite3.Error) -> None:
        self.whole, self._digests, self._sizes = frozenset(), {}, {}
        self.replacements += 1
        aside = self._folder.set_database_aside("damaged")
        log.error("damaged database set aside", extra={"reason": str(error), "folder": str(aside)})
        self._db = Database(self._folder.database, self.pseudonym)
        self._db.set_meta("charter", CLUSTER_CONFIG.dump_python(self.config))
