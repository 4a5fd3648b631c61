"""What a gateway asks of a node besides its engine and its storage."""

from dataclasses import dataclass
from typing import Any

from node.cluster.config import ClusterConfig, Purpose
from node.cluster.members import NodeId
from node.query.inspection import Summary
from node.wire.codec import Done, Request
from node.wire.fields import Count, Number, Stamp


@dataclass(frozen=True)
class NodeReport:
    summary: Summary
    ready: bool
    caught_up: bool
    """It has the rows of all its partitions, though it may be rebuilding its model."""
    quiet: bool
    """Nothing is queued, in the engine or in storage."""
    empty: bool
    last_write: Stamp
    view_digest: str
    """A digest of the placement and the config, equal on nodes that agree."""
    stored_rows: Count
    messages: Count
    bytes: Count
    memory: Count
    cpu_seconds: Number


@dataclass(frozen=True)
class Report(Request[NodeReport]):
    awaited: bool = False
    """Whether writes have stopped, and the asker may be waiting for the cluster to settle."""


@dataclass(frozen=True)
class Configure(Request[ClusterConfig]):
    sent: Stamp
    """The sender's clock, here and in the other changes of the whole cluster."""
    changes: dict[str, Any]


@dataclass(frozen=True)
class Reset(Request[ClusterConfig]):
    sent: Stamp
    purpose: Purpose
    keep_live_data: bool
    key: str


@dataclass(frozen=True)
class Retire(Request[Done]):
    sent: Stamp
    node: NodeId
