"""`/predict` and `/neighbours`."""

from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from node.api.explain import Explained, Neighbour, PredictQuery, explained
from node.api.fields import TTL, Body, Deadline, Id, UserQuery
from node.api.gateway import Gateway
from node.api.guard import Key
from node.api.prediction_batches import Prediction, documents_of, each, predict
from node.arrays.keys import key_of
from node.cluster.settings import WHOLE
from node.query.inspection import Inspect
from node.query.recursion import Method
from node.wire.limits import MAX_BATCH


class PredictBody(Body):
    pairs: Annotated[list[tuple[Id | None, Id]], Field(max_length=MAX_BATCH, fail_fast=True)]
    method: Method = "blend"
    ttl: Annotated[int, TTL, WHOLE] | None = None
    deadline: Deadline = 120.0


class PredictionList(TypedDict):
    predictions: list[Prediction]


class Neighbours(TypedDict):
    user: str
    neighbours: list[Neighbour]
    stable: bool


async def predict_one(gateway: Gateway, query: PredictQuery, key: Key) -> Explained:
    """Predict one rating.

    Without `user`, it is for the node's own user if it has one, else for an anonymous visitor.
    An explanation lists neighbours only for the API key.
    """
    user = query.user or gateway.host.user
    if query.explain:
        return await explained(gateway, user, query, with_neighbours=key is Key.API)
    options = query.method, query.ttl, query.deadline
    return await gateway.together(each, user or query.item, options, (user, query.item))


async def predict_many(gateway: Gateway, body: PredictBody) -> PredictionList:
    """Predict a batch of [user, item] pairs, in order.

    A null user is an anonymous visitor. A pair that cannot be answered in time is marked `partial`.
    """
    found, _ = await predict(gateway, body.pairs, body.method, body.ttl, body.deadline)
    return {"predictions": documents_of(gateway, body.pairs, body.method, found)}


async def neighbours(gateway: Gateway, query: UserQuery) -> Neighbours:
    """A user's neighbours, most similar first, with the trust that method `thesis` inferred."""
    key = key_of(query.user)
    found = await gateway.call(key, Inspect(key, None))
    listed: list[Neighbour] = [
        {"user": one.user, "similarity": one.similarity, "trust": one.trust}
        for one in found.neighbours
    ]
    return {"user": query.user, "neighbours": listed, "stable": found.stable}
