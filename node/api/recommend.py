"""`/recommend`."""

from typing import Annotated, Literal

from pydantic import Field
from typing_extensions import TypedDict

from node.api.fields import NO_NUL, Body, Deadline, Id, Name, Query
from node.api.gateway import Gateway, raised
from node.arrays.keys import keys_of
from node.cluster.settings import WHOLE
from node.query.catalogue import GetRecords
from node.query.recommendation import Recommend
from node.wire.errors import NoAnswer, Refusal, TooLarge
from node.wire.limits import MAX_BATCH, MAX_N

_COUNT = Field(ge=1, le=MAX_N)
_ANONYMOUS = ""
"""The user that stands for an anonymous visitor. No real id is empty, so it has no ratings."""


class RecommendQuery(Query):
    user: Name | None = None
    n: Annotated[int, _COUNT] = 10
    exclude: list[Annotated[str, Field(pattern=NO_NUL)]] = Field(
        default_factory=list,
        description="Repeat it, or join ids with commas; a known item's id is never split.",
    )
    category: Name | None = None
    deadline: Deadline = 3.0


class RecommendBody(Body):
    users: Annotated[list[Id], Field(max_length=MAX_N, fail_fast=True)]
    n: Annotated[int, _COUNT, WHOLE] = 10
    exclude: Annotated[list[Id], Field(max_length=MAX_BATCH, fail_fast=True, default_factory=list)]
    category: Name | None = None
    deadline: Deadline = 120.0


class ScoredItem(TypedDict):
    item: str
    score: float
    title: str | None


class Recommendation(TypedDict):
    user: str | None
    items: list[ScoredItem]
    basis: Literal["neighbours", "popular", "none"]
    partial: bool


class RecommendationList(TypedDict):
    recommendations: list[Recommendation]


async def recommend_one(gateway: Gateway, query: RecommendQuery) -> Recommendation:
    """The best items for a user, never one that they have rated.

    A new user or an anonymous visitor gets popular items.
    """
    user = query.user or gateway.host.user or _ANONYMOUS
    exclude = await _split_ids(gateway, query.exclude, query.deadline) if query.exclude else ()
    options = query.n, exclude, query.category, query.deadline
    return await gateway.together(_each, user, options, user)


async def recommend_many(gateway: Gateway, body: RecommendBody) -> RecommendationList:
    """The best items for each of several users, in order."""
    if len(body.users) * body.n > MAX_BATCH:
        raise TooLarge(f"users times n may be at most {MAX_BATCH:,}")
    options = body.n, tuple(body.exclude), body.category, body.deadline
    answers = zip(body.users, await _each(gateway, body.users, *options), strict=True)
    listed = [_missing(user) if isinstance(one, Refusal) else one for user, one in answers]
    return {"recommendations": listed}


async def _each(
    gateway: Gateway,
    users: list[str],
    count: int,
    exclude: tuple[str, ...],
    category: str | None,
    seconds: float,
) -> list[Recommendation | Refusal]:
    keys, excluded = keys_of(users), keys_of(exclude)
    answers: dict[int, Recommendation | Refusal] = {}
    for at, result in await gateway.scatter(
        keys, lambda at: Recommend(keys[at], count, excluded, category), seconds
    ):
        if isinstance(result, Refusal):
            # Only the owner knows what a user has rated, so no other node can answer instead.
            for index in at.tolist():
                answers[index] = _missing(users[index]) if isinstance(result, NoAnswer) else result
            continue
        for index in at[len(result.lists) :].tolist():  # the owner had no time for these
            answers[index] = _missing(users[index])
        for index, (personal, partial, items) in zip(at.tolist(), result.lists, strict=False):
            answers[index] = {
                "user": users[index] or None,
                "items": [{"item": i, "score": score, "title": title} for i, score, title in items],
                "basis": "neighbours" if personal else "popular" if items else "none",
                "partial": partial,
            }
    return [answers[index] for index in range(len(users))]


def _missing(user: str) -> Recommendation:
    return {"user": user or None, "items": [], "basis": "none", "partial": True}


async def _split_ids(gateway: Gateway, values: list[str], seconds: float) -> tuple[str, ...]:
    joined = [value for value in values if "," in value]
    keys, ids = keys_of(joined), set(values)
    for at, result in await gateway.scatter(keys, lambda at: GetRecords("", keys[at]), seconds):
        for index, (known, _, _) in zip(at.tolist(), raised(result).records, strict=True):
            if not known:
                ids.update(joined[index].split(","))
    return tuple(sorted(ids))
