"""Routes that store or delete rows. A 2xx answer means that two nodes have committed them."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Annotated, Any, NotRequired

import numpy as np
import orjson
from pydantic import ConfigDict, Field, with_config
from typing_extensions import TypedDict

from node.api.fields import NO_NUL, Id, Name, Query, UserQuery
from node.api.gateway import Gateway, raised
from node.arrays import Ints
from node.arrays.keys import PARTITIONS, keys_of, partitions_of
from node.cluster.settings import Rating, Scale
from node.storage.messages import Erase, Write
from node.storage.rows import ITEM, LEARNED, LINK, RATING, Value
from node.wire.errors import Refusal, Unavailable
from node.wire.limits import MAX_BATCH, MAX_CATEGORIES, MAX_TITLE

_BATCH = Field(max_length=MAX_BATCH, fail_fast=True)
_CLOSED = ConfigDict(extra="forbid")


class RatingRow(TypedDict):
    user: Id
    item: Id
    rating: Rating


@with_config(_CLOSED)
class LinkRow(TypedDict):
    user: Id
    friend: Id
    learned: NotRequired[Annotated[float, Field(strict=True, ge=-1e12, le=1e12)] | None]


@with_config(_CLOSED)
class ItemRow(TypedDict):
    item: Id
    title: NotRequired[Annotated[str, Field(max_length=MAX_TITLE, pattern=NO_NUL)] | None]
    categories: NotRequired[Annotated[list[Id], Field(max_length=MAX_CATEGORIES)] | None]


class RatingQuery(UserQuery):
    item: Name


class LinkQuery(UserQuery):
    friend: Name


class ItemQuery(Query):
    item: Name


class Stored(TypedDict):
    stored: int


class Deleted(TypedDict):
    deleted: bool


async def add_ratings(gateway: Gateway, body: Annotated[list[RatingRow], _BATCH]) -> Stored:
    """Store ratings. Of a repeated pair the last counts; one bad row refuses them all."""
    users, items, ratings = (
        list(map(itemgetter(name), body)) for name in RatingRow.__annotations__
    )
    low, high = scale = gateway.peers.config.settings.scale
    if body and not low <= min(ratings) <= max(ratings) <= high:
        for row, rating in enumerate(ratings):
            check_scale(rating, scale, f"row {row}: ")
    await _write(gateway, users, [RATING] * len(body), items, ratings)
    return {"stored": len(body)}


async def add_links(gateway: Gateway, body: Annotated[list[LinkRow], _BATCH]) -> Stored:
    """Declare directed links. `learned` restores the feedback that an export recorded."""
    learned = [row for row in body if row.get("learned") is not None]
    await _write(
        gateway,
        [row["user"] for row in body + learned],
        [LINK] * len(body) + [LEARNED] * len(learned),
        [row["friend"] for row in body + learned],
        [1.0] * len(body) + [row["learned"] for row in learned],
    )
    return {"stored": len(body)}


async def add_items(gateway: Gateway, body: Annotated[list[ItemRow], _BATCH]) -> Stored:
    """Store items' titles and categories, replacing what they had."""
    records = [orjson.dumps([r.get("title"), r.get("categories") or []]).decode() for r in body]
    items = [row["item"] for row in body]
    await _write(gateway, items, [ITEM] * len(body), [""] * len(body), records)
    return {"stored": len(body)}


async def delete_rating(gateway: Gateway, query: RatingQuery) -> Deleted:
    """Forget one rating."""
    return await _delete(gateway, query.user, query.item, RATING)


async def delete_user(gateway: Gateway, query: UserQuery) -> Deleted:
    """Forget a user's ratings, links and learned trust, and other users' links to them."""

    def request_for(partitions: Ints) -> Erase:
        return Erase(gateway.peers.clock.now(), query.user, partitions.tolist())

    for _, result in await gateway.scatter(np.arange(PARTITIONS), request_for):
        if isinstance(result, Unavailable):
            raise Unavailable(f"the erasure is not complete, so repeat it later: {result}")
        raised(result)
    return {"deleted": True}


async def delete_link(gateway: Gateway, query: LinkQuery) -> Deleted:
    """Forget a link, and the trust learned on it."""
    return await _delete(gateway, query.user, query.friend, LINK, LEARNED)


async def delete_item(gateway: Gateway, query: ItemQuery) -> Deleted:
    """Forget an item's title and categories. Its ratings belong to their users, and stay."""
    return await _delete(gateway, query.item, "", ITEM)


def check_scale(rating: float, scale: Scale, prefix: str = "") -> None:
    if not scale[0] <= rating <= scale[1]:
        raise Refusal(
            f"{prefix}rating {rating} is off the scale, which is {scale[0]:g} to {scale[1]:g}; "
            "PUT /settings changes it"
        )


async def _delete(gateway: Gateway, owner: str, key: str, *kinds: int) -> Deleted:
    await _write(gateway, [owner] * len(kinds), kinds, [key] * len(kinds), [None] * len(kinds))
    return {"deleted": True}


async def _write(
    gateway: Gateway,
    owners: Sequence[str],
    kinds: Sequence[int],
    keys: Sequence[str],
    values: Sequence[Value],
) -> None:
    hashed = keys_of(owners)

    def request_for(at: Any) -> Write:
        positions = at.tolist()
        columns: Any = ([column[p] for p in positions] for column in (owners, kinds, keys, values))
        return Write(gateway.peers.clock.now(), partitions_of(hashed[at]).tolist(), *columns)

    for _, result in await gateway.scatter(hashed, request_for):
        raised(result)
