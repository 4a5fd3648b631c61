"""Routes that read stored rows back, from their owner."""

import asyncio
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field
from typing_extensions import TypedDict

from node.api.fields import Query, UserQuery
from node.api.gateway import Gateway
from node.api.writes import ItemQuery
from node.arrays.keys import PARTITIONS, key_of, partitions_of
from node.shard.items import GetItemStatistics
from node.storage.messages import Read
from node.storage.rows import ITEM, LEARNED, LINK, RATING

PAGE = 20_000
"""A page of an export ends at a partition boundary, once it has at least this many rows."""


class Rated(TypedDict):
    item: str
    rating: float


class Ratings(TypedDict):
    user: str
    ratings: list[Rated]


class Item(TypedDict):
    item: str
    title: str | None
    categories: list[str]
    ratings: int
    mean: float | None


class ExportQuery(Query):
    kind: Literal["ratings", "links", "items"] = "ratings"
    cursor: Annotated[int, Field(ge=0, lt=PARTITIONS)] = 0


class Page(TypedDict):
    rows: list[dict[str, Any]]
    cursor: int | None


async def ratings(gateway: Gateway, query: UserQuery) -> Ratings:
    """A user's ratings; none for an unknown user."""
    rows = await read(gateway, query.user, RATING)
    return {"user": query.user, "ratings": [{"item": row[1], "rating": row[2]} for row in rows]}


async def item(gateway: Gateway, query: ItemQuery) -> Item:
    """An item's title and categories, and the number and mean of its ratings."""
    key = key_of(query.item)
    rows = await read(gateway, query.item, ITEM)
    title, categories = orjson.loads(rows[0][2]) if rows else (None, [])
    found = await gateway.call(key, GetItemStatistics(key))
    count, mean = found.raters, float(f"{found.mean:.6g}") if found.raters else None
    return Item(item=query.item, title=title, categories=categories, ratings=count, mean=mean)


async def export(gateway: Gateway, query: ExportQuery) -> Page:
    """One page of all rows of a kind, as its POST route takes them.

    Send `cursor` back for the next page, until it is null.
    """
    rows: list[dict[str, Any]] = []
    partition, step = query.cursor, 1
    while partition < PARTITIONS and len(rows) < PAGE:
        some = range(partition, min(partition + step, PARTITIONS))
        for part in await asyncio.gather(*(_exported(gateway, p, query.kind) for p in some)):
            rows += part
        partition, step = some.stop, min(2 * step, 16)
    return {"rows": rows, "cursor": partition if partition < PARTITIONS else None}


async def read(gateway: Gateway, owner: str, kind: int) -> list[tuple[str, str, Any]]:
    key = key_of(owner)
    return (await gateway.call(key, Read(partitions_of(key), owner, kind))).rows


async def _exported(gateway: Gateway, partition: int, kind: str) -> list[dict[str, Any]]:
    async def rows(stored: int) -> list[tuple[str, str, Any]]:
        return (await gateway.call(partition, Read(partition, None, stored))).rows

    if kind == "ratings":
        return [{"user": u, "item": i, "rating": rating} for u, i, rating in await rows(RATING)]
    if kind == "links":
        learned = {(user, friend): value for user, friend, value in await rows(LEARNED)}
        links = await rows(LINK)
        return [{"user": u, "friend": f, "learned": learned.get((u, f))} for u, f, _ in links]
    records = [(name, orjson.loads(text)) for name, _, text in await rows(ITEM)]
    return [{"item": name, "title": it[0], "categories": it[1]} for name, it in records]
