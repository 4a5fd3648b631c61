"""Routes that store or delete rows. A 2xx answer means that two nodes have committed them."""

from operator import itemgetter
from typing import Annotated, NotRequired

import numpy as np
import orjson
from pydantic import Field, with_config
from typing_extensions import TypedDict

from node.api.fields import BATCH, CLOSED, NO_NUL, Id, Name, Query, Time, UserQuery
from node.api.gateway import Gateway, raised
from node.api.rows import Deleted, Stored, delete, write
from node.arrays import Ints
from node.arrays.keys import PARTITIONS
from node.cluster.settings import Rating, Scale
from node.storage.messages import ARRIVAL, Erase
from node.storage.rows import ITEM, LEARNED, LINK, RATING
from node.wire.errors import Refusal, Unavailable
from node.wire.limits import MAX_CATEGORIES, MAX_TITLE


@with_config(CLOSED)
class RatingRow(TypedDict):
    user: Id
    item: Id
    rating: Rating
    time: NotRequired[Time | None]


@with_config(CLOSED)
class LinkRow(TypedDict):
    user: Id
    friend: Id
    learned: NotRequired[Annotated[float, Field(strict=True, ge=-1e12, le=1e12)] | None]


@with_config(CLOSED)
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


async def add_ratings(gateway: Gateway, body: Annotated[list[RatingRow], BATCH]) -> Stored:
    """Store ratings. Of a repeated pair the latest counts; one bad row refuses them all."""
    users, items, ratings = (
        list(map(itemgetter(name), body)) for name in ("user", "item", "rating")
    )
    low, high = scale = gateway.peers.config.settings.scale
    if body and not low <= min(ratings) <= max(ratings) <= high:
        for row, rating in enumerate(ratings):
            check_scale(rating, scale, f"row {row}: ")
    times = [row.get("time", ARRIVAL) for row in body]
    await write(gateway, users, [RATING] * len(body), items, ratings, times)
    return {"stored": len(body)}


async def add_links(gateway: Gateway, body: Annotated[list[LinkRow], BATCH]) -> Stored:
    """Declare directed links. `learned` restores the feedback that an export recorded."""
    learned = [row for row in body if row.get("learned") is not None]
    await write(
        gateway,
        [row["user"] for row in body + learned],
        [LINK] * len(body) + [LEARNED] * len(learned),
        [row["friend"] for row in body + learned],
        [1.0] * len(body) + [row["learned"] for row in learned],
    )
    return {"stored": len(body)}


async def add_items(gateway: Gateway, body: Annotated[list[ItemRow], BATCH]) -> Stored:
    """Store items' titles and categories, replacing what they had."""
    records = [orjson.dumps([r.get("title"), r.get("categories") or []]).decode() for r in body]
    items = [row["item"] for row in body]
    await write(gateway, items, [ITEM] * len(body), [""] * len(body), records)
    return {"stored": len(body)}


async def delete_rating(gateway: Gateway, query: RatingQuery) -> Deleted:
    """Forget one rating."""
    return await delete(gateway, query.user, [(RATING, query.item)])


async def delete_user(gateway: Gateway, query: UserQuery) -> Deleted:
    """Forget a user's ratings, events, links and learned trust, and other users' links to them."""

    def request_for(partitions: Ints) -> Erase:
        return Erase(gateway.peers.clock.now(), query.user, partitions.tolist())

    for _, result in await gateway.scatter(np.arange(PARTITIONS), request_for):
        if isinstance(result, Unavailable):
            raise Unavailable(f"the erasure is not complete, so repeat it later: {result}")
        raised(result)
    return {"deleted": True}


async def delete_link(gateway: Gateway, query: LinkQuery) -> Deleted:
    """Forget a link, and the trust learned on it."""
    return await delete(gateway, query.user, [(LINK, query.friend), (LEARNED, query.friend)])


async def delete_item(gateway: Gateway, query: ItemQuery) -> Deleted:
    """Forget an item's title and categories. Its ratings belong to their users, and stay."""
    return await delete(gateway, query.item, [(ITEM, "")])


def check_scale(rating: float, scale: Scale, prefix: str = "") -> None:
    if not scale[0] <= rating <= scale[1]:
        raise Refusal(
            f"{prefix}rating {rating} is off the scale, which is {scale[0]:g} to {scale[1]:g}; "
            "PUT /settings changes it"
        )
