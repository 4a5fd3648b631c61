"""The front door follows the member gossip without being a member, and stores nothing."""

import socket
import time

from bootstrap.mirror import Mirror
from node.api.gateway import NO_HOLDERS, NO_NODES
from node.cluster.cluster_id import ClusterId
from node.cluster.gossip import Gossip
from node.cluster.members import Members
from node.cluster.news import Swap
from node.cluster.peers import Peers
from node.server.options import ServerConfig
from node.wire.transport import Transport


class FrontDoor:
    user: str | None = None

    def __init__(self, config: ServerConfig, _: socket.socket, transport: Transport) -> None:
        members = Members(None, (), time.monotonic())
        self.peers = Peers(members, ClusterId(name=config.cluster), transport)
        self.gossip = Gossip(self.peers, config.join, Mirror(self.peers))
        self.peers.handlers = {Swap: self.gossip.answer}

    async def why_unready(self) -> str | None:
        if all(self.peers.placement.live_holders):
            return None
        return self.peers.absence or (NO_HOLDERS if self.peers.placement.placed else NO_NODES)

    def start(self) -> None:
        self.gossip.start()

    async def prepare_to_stop(self) -> None:
        """There is nothing to save."""

    async def close(self) -> None:
        """There is nothing to flush."""
