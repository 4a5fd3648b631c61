"""The Python client of a trustmesh cluster. See docs/client.md."""

from trustmesh.client import Client
from trustmesh.errors import (
    BadArgument,
    Conflict,
    Error,
    Invalid,
    NotFound,
    NotSettled,
    Refused,
    Unauthorised,
    Unavailable,
    Unreachable,
)
from trustmesh.models import (
    Advice,
    Event,
    Item,
    Member,
    Neighbour,
    Neighbourhood,
    Prediction,
    Recommendation,
    ScoredItem,
    Status,
)

__all__ = [
    "Advice",
    "BadArgument",
    "Client",
    "Conflict",
    "Error",
    "Event",
    "Invalid",
    "Item",
    "Member",
    "Neighbour",
    "Neighbourhood",
    "NotFound",
    "NotSettled",
    "Prediction",
    "Recommendation",
    "Refused",
    "ScoredItem",
    "Status",
    "Unauthorised",
    "Unavailable",
    "Unreachable",
]
