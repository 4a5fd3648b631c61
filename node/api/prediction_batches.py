"""Getting predictions from their owners, and putting them in the form that callers see."""

import math
import time
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from typing_extensions import TypedDict

from node.api.gateway import Gateway
from node.arrays import Floats, Ints, Keys
from node.arrays.keys import keys_of, partitions_of
from node.cluster.settings import Scale
from node.query.prediction import BASES, NONE, Predict, Predictions
from node.query.recursion import Method
from node.wire.errors import NoAnswer, Refusal

_RESERVE, _RESERVE_A_PAIR, _MOST_RESERVED = 1.0, 2e-5, 0.25
"""Seconds of the deadline that owners do not get, and the largest share of it. They are for
writing the answer, and for an estimate that does without an owner that is silent."""


class Prediction(TypedDict):
    user: str | None
    item: str
    rating: float | None
    typical: float | None
    interval: Annotated[list[float], Field(min_length=2, max_length=2)] | None
    basis: Literal["own", "neighbours", "recursive", "item", "user", "global", "none"]
    support: int
    partial: bool
    method: Method


Pair = tuple[str | None, str]


async def each(
    gateway: Gateway, pairs: list[Pair], method: Method, ttl: int | None, seconds: float
) -> list[Prediction | Refusal]:
    found, refusals = await predict(gateway, pairs, method, ttl, seconds)
    answers: list[Prediction | Refusal] = [*documents_of(gateway, pairs, method, found)]
    for at, refusal in refusals:
        for index in at.tolist():
            answers[index] = refusal
    return answers


async def predict(
    gateway: Gateway, pairs: Sequence[Pair], method: Method, ttl: int | None, seconds: float
) -> tuple[Predictions, list[tuple[Ints, Refusal]]]:
    """The predictions, and the positions and refusals of pairs whose user has no usable replica.

    A replica is usable if it is running and up to date.
    """
    deadline = time.monotonic() + seconds
    users = keys_of([user or item for user, item in pairs])
    items = keys_of([item for _, item in pairs])
    anonymous = np.array([user is None for user, _ in pairs], bool)
    results = await gateway.scatter(
        users,
        lambda at: Predict(users[at], items[at], anonymous[at], method, ttl),
        seconds - min(_RESERVE + _RESERVE_A_PAIR * len(pairs), _MOST_RESERVED * seconds),
    )
    if len(results) == 1 and isinstance(results[0][1], Predictions):
        return results[0][1], []
    found, refusals = Predictions.missing(len(pairs)), []
    for at, result in results:
        if isinstance(result, Predictions):
            found.fill(at, result)
        elif not isinstance(result, NoAnswer):
            refusals.append((at, result))
    silent = [at for at, result in results if isinstance(result, NoAnswer)]
    if silent and method == "blend":
        await _fall_back_to_anonymous(
            gateway, users, items, np.concatenate(silent), found, deadline
        )
    return found, refusals


async def _fall_back_to_anonymous(
    gateway: Gateway, users: Keys, items: Keys, at: Ints, found: Predictions, deadline: float
) -> None:
    """Have some other node answer these pairs as for an anonymous visitor."""
    numbers = gateway.peers.placement.owner_numbers
    others = np.flatnonzero((numbers >= 0) & ~np.isin(numbers, numbers[partitions_of(users[at])]))
    if len(others):
        keys, anonymous = np.full(len(at), others[at[0] % len(others)]), np.ones(len(at), bool)
        request = Predict(keys, items[at], anonymous, "blend", 0)
        seconds = deadline - time.monotonic()
        ((_, result),) = await gateway.scatter(keys[:1], lambda _: request, seconds)
        if isinstance(result, Predictions):
            found.fill(at, result)
            found.partial[at] = True


def rounded(values: Floats, scale: Scale) -> Any:
    """Round to the six significant digits that single precision holds."""
    return values.astype(float).round(5 - math.floor(math.log10(max(map(abs, scale))))).tolist()


def documents_of(
    gateway: Gateway, pairs: Sequence[Pair], method: Method, found: Predictions
) -> list[Prediction]:
    scale, blend = gateway.peers.config.settings.scale, method == "blend"
    none: list[Any] = [None] * len(pairs)
    bases: Any = BASES
    documents: list[Prediction] = [
        {
            "user": user,
            "item": item,
            "rating": rating,
            "typical": typical,
            "interval": interval,
            "basis": bases[basis],
            "support": support,
            "partial": partial,
            "method": method,
        }
        for (user, item), rating, typical, interval, basis, support, partial in zip(
            pairs,
            rounded(found.rating, scale),
            rounded(found.quantiles[:, 0], scale) if blend else none,
            rounded(found.quantiles[:, 1:], scale) if blend else none,
            found.basis.tolist(),
            found.support.tolist(),
            found.partial.tolist(),
            strict=True,
        )
    ]
    for index in (found.basis == NONE).nonzero()[0].tolist():
        documents[index].update({"rating": None, "typical": None, "interval": None})
    return documents
