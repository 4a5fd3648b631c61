"""The table of routes. A handler's annotations say what it takes and gives.

A parameter named `query` is filled from the query string, and one named `body` from JSON. The same
types validate requests and generate the OpenAPI document.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_origin, get_type_hints

from aiohttp import web
from pydantic import TypeAdapter

from node.api import admin, friends, metrics, pages, predict, reads, recommend, status, writes
from node.api.fields import Query
from node.api.gateway import Gateway
from node.api.openapi import document


@dataclass(frozen=True)
class Route:
    method: str
    path: str
    handler: Callable[..., Awaitable[object]]
    access: Literal["public", "read", "write"] = "read"
    """`public` needs no API key; `write` is refused by a cluster that holds an evaluation."""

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
        return [name for name, field in fields.items() if get_origin(field.annotation) is list]


async def openapi(gateway: Gateway) -> web.Response:
    """This API's OpenAPI document."""
    api = tuple(route for route in ROUTES if route.path not in pages.ASSETS)
    return web.json_response(text=document(api))


ROUTES = (
    Route("GET", "/predict", predict.predict_one),
    Route("POST", "/predict", predict.predict_many),
    Route("GET", "/recommend", recommend.recommend_one),
    Route("POST", "/recommend", recommend.recommend_many),
    Route("GET", "/neighbours", predict.neighbours),
    Route("GET", "/ratings", reads.ratings),
    Route("POST", "/ratings", writes.add_ratings, "write"),
    Route("DELETE", "/ratings", writes.delete_rating, "write"),
    Route("DELETE", "/users", writes.delete_user, "write"),
    Route("GET", "/items", reads.item),
    Route("POST", "/items", writes.add_items, "write"),
    Route("DELETE", "/items", writes.delete_item, "write"),
    Route("GET", "/trust", friends.links),
    Route("POST", "/trust", writes.add_links, "write"),
    Route("DELETE", "/trust", writes.delete_link, "write"),
    Route("GET", "/ask", friends.ask),
    Route("POST", "/feedback", friends.feedback, "write"),
    Route("GET", "/export", reads.export),
    Route("GET", "/settings", admin.settings),
    Route("PUT", "/settings", admin.configure, "write"),
    Route("POST", "/reset", admin.reset),
    Route("POST", "/retire", admin.retire),
    Route("GET", "/status", status.status),
    Route("GET", "/metrics", metrics.metrics),
    Route("GET", "/health/live", status.live, "public"),
    Route("GET", "/health/ready", status.ready, "public"),
    Route("GET", "/openapi.json", openapi, "public"),
    Route("GET", "/", pages.dashboard, "public"),
    *(Route("GET", path, handler, "public") for path, handler in pages.ASSETS.items()),
)
