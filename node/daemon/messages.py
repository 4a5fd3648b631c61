"""What a gateway asks of a node besides its engine and its storage."""

from dataclasses import dataclass
from typing import Any

from node.cluster.charter import Charter, Purpose
from node.cluster.members import NodeId
from node.engine.inspection import Summary
from node.wire.codec import Done, Request
from node.wire.fields import Count, KeyList, Number, Stamp


@dataclass(frozen=True)
class Condition:
    summary: Summary
    ready: bool
    quiet: bool
    """Nothing is queued, in the engine or in storage."""
    empty: bool
    view_digest: str
    """A digest of the placement and the charter, equal on nodes that agree."""
    stored_rows: Count
    messages: Count
    bytes: Count
    memory: Count
    cpu_seconds: Number


@dataclass(frozen=True)
class Report(Request[Condition]):
    pass


@dataclass(frozen=True)
class Configure(Request[Charter]):
    sent: Stamp
    """The sender's clock, here and in the other changes of the whole cluster."""
    changes: dict[str, Any]


@dataclass(frozen=True)
class Reset(Request[Charter]):
    sent: Stamp
    purpose: Purpose
    keep_live_data: bool
    key: str


@dataclass(frozen=True)
class Retire(Request[Done]):
    sent: Stamp
    node: NodeId


@dataclass(frozen=True)
class Passed:
    offers: dict[str, tuple[str, Number]]
    """(item, preference) of the users who know the category."""
    links: dict[str, list[tuple[str, Number]]]
    """(friend, trust) of the others."""
    partial: bool


@dataclass(frozen=True)
class Pass(Request[Passed]):
    """A friend's query reaches these users. With no category, all just give their links."""

    users: list[str]
    category: str | None
    exclude: KeyList
    wants_links: bool


@dataclass(frozen=True)
class Spent:
    trust: Number


@dataclass(frozen=True)
class Spend(Request[Spent]):
    """Feedback on a verified ticket. A repeat with the same `attempt` is not a second use."""

    writes = True
    user: str
    via: str
    item: str
    preference: Number
    nonce: str
    issued: Stamp
    rating: Number
    attempt: str
