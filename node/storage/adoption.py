"""Where nodes share a pool of folders, a running node takes over a folder that nobody claims.

It locks the folder, copies the rows into its own store, and retires that member; the repair loop
then moves the rows to their holders. The folder is deleted once every holder that runs has them.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from node.arrays.keys import PARTITIONS
from node.cluster.config import ClusterConfig
from node.cluster.gossip import Gossip
from node.cluster.peers import Peers
from node.cluster.votes import took_part
from node.storage.database import Database
from node.storage.folder import Folder, Identity, numbered
from node.storage.repair import Repair
from node.storage.replication import Replication
from node.storage.store import CLUSTER_CONFIG, Store
from node.wire.errors import Refusal, StartError

log = logging.getLogger(__name__)


class Adoption:
    def __init__(
        self,
        pool: Path,
        patience: float,
        peers: Peers,
        gossip: Gossip,
        store: Store,
        replication: Replication,
        repair: Repair,
        adopt: Callable[[ClusterConfig], Awaitable[None]],
    ) -> None:
        self._pool = pool
        self._patience = patience
        self._peers = peers
        self._gossip = gossip
        self._store = store
        self._replication = replication
        self._repair = repair
        self._adopt = adopt
        self._unclaimed_since: dict[Path, float] = {}
        self._next_look = 0.0
        self._adopted: list[Folder] = []
        self._from_before_reset: set[Path] = set()
        self._unreadable: set[Path] = set()

    async def step(self) -> float:
        if self._adopted and not self._repair.busy:
            while self._adopted:
                await asyncio.to_thread(self._give_up, self._adopted.pop())
        rest = min(self._patience / 4, 3.0)
        if self._peers.me not in self._peers.placement.placed or not self._gossip.joined.is_set():
            return rest
        if self._peers.absence:
            return rest
        now, placement = time.monotonic(), self._peers.placement
        # While all members run, a free folder is a rare one whose node never joined.
        if placement.placed <= placement.running and not self._unclaimed_since:
            if now < self._next_look:
                return rest
            self._next_look = now + self._patience / 2
        free = [path for path in numbered(self._pool) if Folder.is_unclaimed(path)]
        self._unclaimed_since = {path: self._unclaimed_since.get(path, now) for path in free}
        adopted = [
            identity
            for path, since in self._unclaimed_since.items()
            if now - since >= self._patience and path not in self._unreadable
            if (identity := await self._consider(path))
        ]
        if adopted:  # all at once, so that partitions move once
            for node in self._peers.members.entries.keys() & {one.id for one in adopted}:
                self._peers.members.retire(node)
            self._peers.review()
            self._repair.expect_strays()
            await self._gossip.broadcast()
        return rest

    async def _consider(self, path: Path) -> Identity | None:
        folder = Folder.claim(path)
        if folder is None:
            return None
        try:
            identity = folder.identity()
            if identity and self._is_ours(identity):
                await self._copy_rows(folder, identity)
                self._adopted.append(folder)
                log.info("folder adopted", extra={"folder": str(path), "member": identity.id})
                return identity
        except Refusal as refusal:  # our own storage failed; those before it must still be retired
            log.warning("postponed", extra={"folder": str(path), "reason": str(refusal)})
        except (StartError, sqlite3.Error) as error:
            self._unreadable.add(path)
            log.error("folder cannot be adopted", extra={"folder": str(path), "reason": str(error)})
        finally:
            if folder not in self._adopted:
                folder.release()
        return None

    def _give_up(self, folder: Folder) -> None:
        """A folder that holds rows from before a reset which it missed is never deleted."""
        if folder.path in self._from_before_reset or folder.kept_from_resets():
            self._from_before_reset.discard(folder.path)
            aside = folder.move_aside()
            log.warning("reset missed, rows set aside", extra={"folder": str(aside)})
        else:
            folder.discard()

    def _is_ours(self, identity: Identity) -> bool:
        """A free folder whose member is running is a copy, and is left alone."""
        ours = identity.cluster.id == self._peers.cluster.id or not identity.cluster.has_data
        return ours and identity.id not in self._peers.placement.running

    async def _copy_rows(self, folder: Folder, identity: Identity) -> None:
        db = await asyncio.to_thread(Database, folder.database, self._store.pseudonym)
        try:
            config = CLUSTER_CONFIG.validate_python(db.meta("charter", {}))
            await self._adopt(config)  # the running nodes may have missed a change
            epoch, replacements = config.epoch, self._store.replacements
            if epoch < self._peers.config.epoch:
                if db.has_data() and not took_part(identity.vote, self._peers.config):
                    self._from_before_reset.add(folder.path)
                return
            for partition in range(PARTITIONS):
                if rows := await asyncio.to_thread(db.rows, {partition: None}):
                    await self._replication.commit(rows, epoch)
            await self._store.mark_whole(db.meta("whole", []), replacements)
        finally:
            db.close()
