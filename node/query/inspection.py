"""What a node shows of itself: a user's neighbourhood, and a summary for `/status`."""

from dataclasses import dataclass

import numpy as np

from node.arrays.keys import NOBODY
from node.engine.parts import Parts
from node.neighbours.rounds import Overlay
from node.neighbours.trust.solver import HIGHEST, LOWEST
from node.wire.codec import Request
from node.wire.fields import Count, Number

BRACKETS = 9
"""Of the trust histogram: 0.1 to 0.2, and so on up to 1."""


@dataclass(frozen=True)
class Neighbour:
    user: str
    similarity: Number
    trust: Number
    residual_trust: Number
    rating: Number | None
    """Of the item asked about."""


@dataclass(frozen=True)
class Neighbourhood:
    neighbours: list[Neighbour]
    stable: bool


@dataclass(frozen=True)
class Inspect(Request[Neighbourhood]):
    user: Count
    item: Count | None

    @property
    def light(self) -> bool:
        return True


@dataclass(frozen=True)
class Summary:
    users: Count
    ratings: Count
    events: Count
    items: Count
    links: Count
    pending: Count
    served: bytes
    """The partitions that it answers for, as `placement.pack` gives them."""
    ready: bool
    rebuilding: bool
    """Whether the model is being rebuilt, on any node."""
    busy: bool
    activity: Count
    """Changes whenever the node does any work."""
    rounds: Count
    sweeps: Count
    fed_ratings: Count
    """Ratings that this node has been sent as the home of their items."""
    cached_ratings: Count
    trust_histogram: list[Count]


def inspect(parts: Parts, request: Inspect) -> Neighbourhood:
    overlay = parts.overlay
    user = np.array([request.user])
    parts.ownership.require(user)
    neighbourhoods, cache = overlay.neighbourhoods, overlay.cache
    if parts.users.rated_slots(user)[0] == NOBODY:
        return Neighbourhood([], stable=True)
    slot = neighbourhoods.find(user)[0]
    places = np.flatnonzero(cache.users.name[neighbourhoods.members[slot]] != "")
    members = neighbourhoods.members[slot, places]
    ratings = np.full(len(members), None, object)
    if request.item is not None:
        found, at = cache.locate(members, cache.items.find(np.array([request.item])))
        ratings[found] = cache.ratings[at].astype(float).round(6).tolist()
    numbers = (
        column[slot, places].astype(float).round(6).tolist()
        for column in (
            neighbourhoods.similarity,
            neighbourhoods.trust,
            neighbourhoods.residual_trust,
        )
    )
    neighbours = list(map(Neighbour, cache.users.name[members], *numbers, ratings))
    stable = slot != NOBODY and not (
        neighbourhoods.active_rounds[slot] or neighbourhoods.needs_trust[slot]
    )
    return Neighbourhood(neighbours, bool(stable and not overlay.incomplete(slot)))


def trust_histogram(overlay: Overlay) -> list[int]:
    neighbourhoods = overlay.neighbourhoods
    # A sample is enough for a picture, and keeps this cheap on a large node.
    stride = 1 + len(neighbourhoods.keys) // 2_000
    trusts = neighbourhoods.trust[::stride][~neighbourhoods.needs_trust[::stride]]
    counts, _ = np.histogram(trusts[trusts > 0].clip(LOWEST, HIGHEST), BRACKETS, (LOWEST, HIGHEST))
    return (counts * stride).tolist()
