"""Keeps the identity file up to date, so that a restarted node finds its cluster again."""

import asyncio
from dataclasses import replace

from node.cluster.members import Member
from node.cluster.peers import Peers
from node.concurrency.tasks import shielded
from node.storage.folder import Folder, Identity
from node.wire.errors import Unwritable


class IdentityWriter:
    def __init__(self, folder: Folder, identity: Identity, peers: Peers) -> None:
        self.vote = identity.vote
        self._folder = folder
        self._saved = identity
        self._peers = peers
        self._committed: tuple[object, ...] = ()
        self._lock = asyncio.Lock()

    async def commit_to_cluster(self) -> None:
        """Call before storing anything: data must never be on disk without its cluster's id."""
        peers = self._peers
        if not peers.cluster.has_data:
            peers.cluster = replace(peers.cluster, has_data=True)
        current = peers.cluster, peers.placement, self.vote, peers.clock.reading(self._saved.clock)
        if current != self._committed:
            await self.save()
            self._committed = current

    async def save(self) -> None:
        await shielded(self._save())

    async def _save(self) -> None:
        async with self._lock:
            members = tuple(map(self._remembered, sorted(self._peers.members.entries)))
            clock = self._peers.clock.reading(self._saved.clock)
            identity = Identity(self._saved.id, self._peers.cluster, members, self.vote, clock)
            if identity != self._saved:
                try:
                    await asyncio.to_thread(self._folder.remember, identity)
                except OSError as error:
                    raise Unwritable(f"storage failed: {error.strerror}") from None
                self._saved = identity

    def _remembered(self, node: str) -> Member:
        """After a restart a member is presumed to be running, unless it had retired and gone."""
        member = self._peers.members.entries[node]
        gone = member.retired and node not in self._peers.placement.running
        return replace(member, generation=0, heartbeat=0, stopped=gone, started=0, claims=b"")
