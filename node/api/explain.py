"""`explain=true`: the parts of an estimate, and the neighbours behind it."""

import time
from typing import Annotated, NotRequired

from typing_extensions import TypedDict

from node.api.fields import TTL, Deadline, Name, Query
from node.api.gateway import Gateway
from node.api.prediction_batches import Prediction, documents_of, predict, rounded
from node.arrays.keys import key_of
from node.query.inspection import Inspect
from node.query.prediction import PARTS, default_ttl
from node.query.recursion import Method
from node.wire.errors import NoAnswer

_MAX_EXPANDED = 6
"""At each level, at most this many neighbours have their own neighbours shown."""


class PredictQuery(Query):
    item: Name
    user: Name | None = None
    method: Method = "blend"
    ttl: Annotated[int, TTL] | None = None
    deadline: Deadline = 3.0
    explain: bool = False


class Neighbour(TypedDict):
    user: str
    similarity: float
    trust: float


class Witness(Neighbour):
    """A neighbour who rated the item, or who predicted it from its own `neighbours`."""

    rating: float
    predicted: bool
    neighbours: "list[Witness]"


class Explanation(TypedDict):
    parts: dict[str, float]
    ttl: int
    neighbours: list[Witness]


class Explained(Prediction):
    explanation: NotRequired[Explanation]


async def explained(
    gateway: Gateway, user: str | None, query: PredictQuery, *, with_neighbours: bool
) -> Explained:
    """Predicts one rating, and adds the parts of the estimate.

    Neighbours reveal other users' ids and ratings, so they are fetched only if `with_neighbours`.
    """
    settings, pairs = gateway.peers.config.settings, [(user, query.item)]
    ttl = default_ttl(query.method, settings.ttl) if query.ttl is None else query.ttl
    deadline = time.monotonic() + query.deadline
    found, refusals = await predict(gateway, pairs, query.method, ttl, query.deadline)
    if refusals:
        raise refusals[0][1]
    (answer,) = documents_of(gateway, pairs, query.method, found)
    parts = dict(zip(PARTS, rounded(found.parts[0], settings.scale), strict=True))
    explanation: Explanation = {"parts": parts, "ttl": ttl, "neighbours": []}
    if answer["basis"] in ("own", "none"):
        explanation["parts"] = {}
    elif with_neighbours and user and answer["basis"] in ("neighbours", "recursive"):
        try:
            explanation["neighbours"] = await _witnesses(gateway, user, query, ttl, deadline)
        except NoAnswer:
            answer["partial"] = True
    return {**answer, "explanation": explanation}


async def _witnesses(
    gateway: Gateway, user: str, query: PredictQuery, ttl: int, deadline: float
) -> list[Witness]:
    """The neighbours who contributed at one level of the recursion, most trusted first."""
    key, method = key_of(user), query.method
    inspected = await gateway.call(
        key, Inspect(key, key_of(query.item)), deadline - time.monotonic()
    )
    trusts = {
        n.user: n.residual_trust if method == "blend" else n.trust for n in inspected.neighbours
    }
    trusted = sorted(
        (n for n in inspected.neighbours if trusts[n.user]), key=lambda n: -trusts[n.user]
    )
    ratings = {one.user: one.rating for one in trusted if one.rating is not None}
    if ttl and (not ratings or gateway.peers.config.settings.recursion == "eager"):
        pairs = [(one.user, query.item) for one in trusted if one.rating is None]
        found, _ = await predict(gateway, pairs, method, ttl - 1, deadline - time.monotonic())
        for answer in documents_of(gateway, pairs, method, found):
            if answer["basis"] in ("neighbours", "recursive"):
                ratings[answer["user"] or ""] = answer["rating"] or 0.0
    witnesses: list[Witness] = [
        {
            "user": one.user,
            "similarity": one.similarity,
            "trust": trusts[one.user],
            "rating": ratings[one.user],
            "predicted": one.rating is None,
            "neighbours": [],
        }
        for one in trusted
        if one.user in ratings
    ]
    for witness in [witness for witness in witnesses if witness["predicted"]][:_MAX_EXPANDED]:
        witness["neighbours"] = await _witnesses(gateway, witness["user"], query, ttl - 1, deadline)
    return witnesses
