"""The cluster's answers. A field that a newer server adds is ignored."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self


@dataclass(frozen=True)
class _Answer:
    @classmethod
    def of(cls, document: Mapping[str, Any]) -> Self:
        """Build one from the API's JSON; a field that the server left out is None."""
        given = {**document, **cls._nested(document)}
        values: dict[str, Any] = {field.name: given.get(field.name) for field in fields(cls)}
        return cls(**values)

    @staticmethod
    def _nested(document: Mapping[str, Any]) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Prediction(_Answer):
    user: str | None
    item: str
    rating: float | None
    """The expected value; None when the method has no answer."""
    typical: float | None
    """The median of the predicted distribution (blend only)."""
    interval: tuple[float, float] | None
    """Holds the real rating at least 80% of the time (blend only)."""
    basis: str
    """own, neighbours, recursive, item, user, global or none."""
    support: int
    partial: bool
    """A node that was needed did not answer in time, or the model is being rebuilt."""
    method: str
    explanation: dict[str, Any] | None

    @staticmethod
    def _nested(document: Mapping[str, Any]) -> dict[str, Any]:
        return {"interval": tuple(document.get("interval") or ()) or None}


@dataclass(frozen=True)
class ScoredItem(_Answer):
    item: str
    score: float
    title: str | None


@dataclass(frozen=True)
class Recommendation(_Answer):
    items: list[ScoredItem]
    """Best first."""
    basis: str
    partial: bool

    @staticmethod
    def _nested(document: Mapping[str, Any]) -> dict[str, Any]:
        return {"items": [ScoredItem.of(item) for item in document["items"]]}


@dataclass(frozen=True)
class Neighbour(_Answer):
    user: str
    similarity: float
    trust: float


@dataclass(frozen=True)
class Neighbourhood(_Answer):
    neighbours: list[Neighbour]
    """Most similar first."""
    stable: bool

    @staticmethod
    def _nested(document: Mapping[str, Any]) -> dict[str, Any]:
        return {"neighbours": [Neighbour.of(one) for one in document["neighbours"]]}


@dataclass(frozen=True)
class Item(_Answer):
    item: str
    title: str | None
    categories: list[str]
    ratings: int
    mean: float | None


@dataclass(frozen=True)
class Event(_Answer):
    item: str
    type: str
    time: float | None
    """Unix seconds; None if it is unknown."""
    value: float


@dataclass(frozen=True)
class Advice(_Answer):
    """An item recommended through the friend `via`. Give `ticket` back with the feedback."""

    item: str
    via: str
    trust: float
    ticket: str


@dataclass(frozen=True)
class Member(_Answer):
    """One node. Its figures are None while it does not answer."""

    id: str
    address: str
    state: str
    """alive, suspect, dead or retired."""
    ready: bool
    users: int | None
    ratings: int | None
    stored_rows: int | None
    """The rows on the node's disk, including replicas."""
    fed_ratings: int | None
    """The ratings that it has been sent as their items' home, since it started."""
    cached_ratings: int | None
    """The ratings in the node's cached profiles of its users and their neighbours."""
    pending: int | None
    rounds: int | None
    messages: int | None
    bytes: int | None
    memory: int | None
    """Peak resident bytes."""
    cpu_seconds: float | None


@dataclass(frozen=True)
class Status(_Answer):
    service: str
    nodes: int
    """The number of live nodes."""
    users: int
    ratings: int
    events: int
    items: int
    links: int
    empty: bool
    complete: bool
    """Whether the counts cover every user; not while a node is silent or catching up."""
    settled: bool
    pending: int
    """Profiles with work queued."""
    rounds: int
    sweeps: int
    messages: int
    bytes: int
    """The bytes sent between nodes since the last reset. `messages` counts the same traffic."""
    purpose: str
    """live or evaluation."""
    epoch: str
    trust_histogram: list[int]
    members: list[Member]

    @staticmethod
    def _nested(document: Mapping[str, Any]) -> dict[str, Any]:
        return {"members": [Member.of(member) for member in document.get("members", ())]}
