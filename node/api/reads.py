"""Routes that read stored rows back, from their owner."""

import asyncio
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field
from typing_extensions import TypedDict

from node.api.events import event_of
from node.api.fields import Query, UserQuery
from node.api.gateway import Gateway
from node.api.rows import Living, read
from node.api.writes import ItemQuery
from node.arrays.keys import PARTITIONS, key_of
from node.shard.items import GetItemStatistics
from node.storage.messages import Read
from node.storage.rows import EVENT, ITEM, LEARNED, LINK, RATING

PAGE = 20_000
"""A page of an export ends at a partition boundary, once it has at least this many rows."""


class Rated(TypedDict):
    item: str
    rating: float
    time: float | None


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
    kind: Literal["ratings", "events", "links", "items"] = "ratings"
    cursor: Annotated[int, Field(ge=0, lt=PARTITIONS)] = 0


class Page(TypedDict):
    rows: list[dict[str, Any]]
    cursor: int | None


async def ratings(gateway: Gateway, query: UserQuery) -> Ratings:
    """A user's ratings; none for an unknown user."""
    rows = await read(gateway, query.user, RATING)
    rated = [Rated(item=name, rating=rating, time=time) for _, name, rating, time in rows]
    return {"user": query.user, "ratings": rated}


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


async def _exported(gateway: Gateway, partition: int, kind: str) -> list[dict[str, Any]]:
    async def rows(stored: int) -> list[Living]:
        return (await gateway.call(partition, Read(partition, None, stored))).rows

    if kind == "ratings":
        return [{"user": u, "item": i, "rating": r, "time": t} for u, i, r, t in await rows(RATING)]
    if kind == "events":
        return [{"user": row[0], **event_of(*row[1:])} for row in await rows(EVENT)]
    if kind == "links":
        learned = {(user, friend): value for user, friend, value, _ in await rows(LEARNED)}
        links = await rows(LINK)
        return [{"user": u, "friend": f, "learned": learned.get((u, f))} for u, f, *_ in links]
    records = [(name, orjson.loads(text)) for name, _, text, _ in await rows(ITEM)]
    return [{"item": name, "title": it[0], "categories": it[1]} for name, it in records]
