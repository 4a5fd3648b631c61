"""The front door follows the member gossip without being a member, and stores nothing."""

import socket
import time

from node.cluster.charter import Allegiance, Charter
from node.cluster.gossip import Gossip
from node.cluster.members import Members
from node.cluster.peers import Peers
from node.config import ServerConfig
from node.wire.transport import Transport


class FrontDoor:
    user: str | None = None

    def __init__(self, config: ServerConfig, _: socket.socket, transport: Transport) -> None:
        self.peers = Peers(Members(None, (), time.monotonic()), Allegiance(), Charter(), transport)
        self.gossip = Gossip(self.peers, config.join, self.adopt)

    @property
    def ready(self) -> bool:
        """Whether every partition has a running holder."""
        return all(self.peers.placement.live_holders)

    def start(self) -> None:
        self.gossip.start()

    async def close(self) -> None:
        """There is nothing to flush."""

    async def adopt(self, charter: Charter) -> None:
        if charter.version > self.peers.charter.version:
            self.peers.charter = charter
