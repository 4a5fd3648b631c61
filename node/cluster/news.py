"""The messages of member gossip."""

from dataclasses import dataclass
from typing import Literal

from node.cluster.addresses import HostPort
from node.cluster.cluster_id import ClusterId
from node.cluster.config import ClusterConfig
from node.cluster.members import Member, Rumour
from node.wire.codec import Request
from node.wire.fields import Count, Number, Stamp


@dataclass(frozen=True)
class Process:
    """One run of a node, as it describes itself."""

    started: Count
    uptime: Number

    def is_older_than(self, other: "Process") -> bool:
        """Uptimes are read at different moments, so the wall clocks decide when they are close."""
        if abs(self.uptime - other.uptime) > 2:
            return self.uptime > other.uptime
        return self.started < other.started


@dataclass(frozen=True)
class Probe(Request[Process]):
    crosses_epochs = True


@dataclass(frozen=True)
class NodeState:
    """What a node says of itself and of its cluster."""

    sender: Member
    uptime: Number
    expect: Count | None
    """How many empty nodes must meet for it to found a cluster, if it may found one."""
    cluster: ClusterId
    config: ClusterConfig
    members: list[Rumour]


@dataclass(frozen=True)
class Rejection:
    kind: Literal["twin", "unreachable", "foreign"]
    reason: str
    """It is worded for the log of the node that is rejected."""


@dataclass(frozen=True)
class News:
    """A front door sends no `state`: it only tells nodes where to ask."""

    clock: Stamp
    state: NodeState | None = None
    contacts: tuple[HostPort, ...] = ()
    """Where a front door knows members to be running."""
    founder: HostPort | None = None
    """The waiting node that is first in line to found a cluster."""
    rejection: Rejection | None = None
    """In a reply, why the caller's state was not taken."""


@dataclass(frozen=True)
class Swap(Request[News]):
    crosses_epochs = True
    news: News
