"""The table of routes, with the key that each needs.

A handler's annotations say what it takes and gives. A parameter named `query` is filled from the
query string, one named `body` from JSON, and one named `key` with the kind of key that the caller
sent. The same types validate requests and generate the OpenAPI document.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_origin, get_type_hints

from aiohttp import web
from pydantic import TypeAdapter

from node.api import (
    admin,
    events,
    friends,
    metrics,
    pages,
    predict,
    reads,
    recommend,
    status,
    writes,
)
from node.api.fields import Query
from node.api.gateway import Gateway
from node.api.guard import Key
from node.api.openapi import document


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Awaitable[object]]
    key: Key
    """The weakest key that may call it. It has no default, so that every route has to choose."""
    writes: bool = field(default=False, kw_only=True)
    """Whether a cluster that holds an evaluation refuses it, except from that evaluation."""

    @cached_property
    def types(self) -> dict[str, Any]:
        return get_type_hints(self.handler, include_extras=True)

    @cached_property
    def query(self) -> type[Query] | None:
        return self.types.get("query")

    @cached_property
    def body(self) -> TypeAdapter[Any] | None:
        return TypeAdapter(self.types["body"]) if "body" in self.types else None

    @cached_property
    def repeatable(self) -> list[str]:
        """Query parameters that are lists."""
        fields = self.query.model_fields if self.query else {}
        return [name for name, one in fields.items() if get_origin(one.annotation) is list]


async def openapi(gateway: Gateway) -> web.Response:
    """This API's OpenAPI document."""
    api = tuple(route for route in ROUTES if route.path not in pages.ASSETS)
    return web.json_response(text=document(api))


ROUTES = (
    Route("GET", "/predict", predict.predict_one, Key.READ),
    Route("POST", "/predict", predict.predict_many, Key.READ),
    Route("GET", "/recommend", recommend.recommend_one, Key.READ),
    Route("POST", "/recommend", recommend.recommend_many, Key.READ),
    Route("GET", "/neighbours", predict.neighbours, Key.API),
    Route("GET", "/ratings", reads.ratings, Key.WRITE),
    Route("POST", "/ratings", writes.add_ratings, Key.WRITE, writes=True),
    Route("DELETE", "/ratings", writes.delete_rating, Key.WRITE, writes=True),
    Route("GET", "/events", events.events, Key.WRITE),
    Route("POST", "/events", events.add_events, Key.WRITE, writes=True),
    Route("DELETE", "/events", events.delete_events, Key.WRITE, writes=True),
    Route("DELETE", "/users", writes.delete_user, Key.WRITE, writes=True),
    Route("GET", "/items", reads.item, Key.READ),
    Route("POST", "/items", writes.add_items, Key.WRITE, writes=True),
    Route("DELETE", "/items", writes.delete_item, Key.WRITE, writes=True),
    Route("GET", "/trust", friends.links, Key.WRITE),
    Route("POST", "/trust", writes.add_links, Key.WRITE, writes=True),
    Route("DELETE", "/trust", writes.delete_link, Key.WRITE, writes=True),
    Route("GET", "/ask", friends.ask, Key.WRITE),
    Route("POST", "/feedback", friends.feedback, Key.WRITE, writes=True),
    Route("GET", "/export", reads.export, Key.API),
    Route("GET", "/settings", admin.settings, Key.API),
    Route("PUT", "/settings", admin.configure, Key.API, writes=True),
    Route("POST", "/reset", admin.reset, Key.API),
    Route("POST", "/retire", admin.retire, Key.API),
    Route("GET", "/status", status.status, Key.READ),
    Route("GET", "/metrics", metrics.metrics, Key.READ),
    Route("GET", "/health/live", status.live, Key.NONE),
    Route("GET", "/health/ready", status.ready, Key.NONE),
    Route("GET", "/openapi.json", openapi, Key.NONE),
    Route("GET", "/", pages.dashboard, Key.NONE),
    *(Route("GET", path, handler, Key.NONE) for path, handler in pages.ASSETS.items()),
)
