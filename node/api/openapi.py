"""The OpenAPI document, generated from the types that validate requests."""

import inspect
import json
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any, Protocol

from aiohttp import web
from pydantic import TypeAdapter

from node.api.guard import Key
from node.api.problems import MEDIA_TYPE, Problem

_SCHEME = {
    "type": "http",
    "scheme": "bearer",
    "description": "Each operation's role is the weakest key that may call it: `read`, `write` or "
    "`api`. A server that has no keys needs none.",
}


class Described(Protocol):
    @property
    def method(self) -> str: ...
    @property
    def path(self) -> str: ...
    @property
    def key(self) -> Key: ...
    @property
    def handler(self) -> Any: ...
    @property
    def types(self) -> dict[str, Any]: ...


@cache
def document(routes: Sequence[Described]) -> str:
    wanted: list[Any] = [("problem", "validation", TypeAdapter(Problem))]
    for route in routes:
        for part in ("query", "body", "return"):
            if route.types.get(part, web.Response) is not web.Response:
                wanted.append(((route, part), "validation", TypeAdapter(route.types[part])))
    found, definitions = TypeAdapter.json_schemas(
        wanted, ref_template="#/components/schemas/{model}"
    )
    schemas, named = {key: schema for (key, _), schema in found.items()}, definitions["$defs"]

    paths: dict[str, dict[str, Any]] = {}
    queries = set()
    for route in routes:
        summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
        answer = schemas.get((route, "return"))
        operation: dict[str, Any] = {
            "operationId": route.handler.__name__,
            "summary": summary,
            "description": f"{description}\n\n{_needs(route.key)}".lstrip(),
            "responses": {
                "200": {"description": "Done", **(_content(answer) if answer else {})},
                "default": {"description": "Refused", **_content(schemas["problem"], MEDIA_TYPE)},
            },
            "security": [] if route.key is Key.NONE else [{}, {"key": [route.key.label]}],
        }
        if "query" in route.types:
            queries.add(name := route.types["query"].__name__)
            operation["parameters"] = _parameters(named[name])
        if "body" in route.types:
            operation["requestBody"] = {"required": True, **_content(schemas[route, "body"])}
        paths.setdefault(route.path, {})[route.method.lower()] = operation
    components = {
        "schemas": {name: schema for name, schema in named.items() if name not in queries},
        "securitySchemes": {"key": _SCHEME},
    }
    info = {"title": "trustmesh", "version": version("trustmesh")}
    return json.dumps({"openapi": "3.1.0", "info": info, "paths": paths, "components": components})


def _needs(key: Key) -> str:
    if key is Key.NONE:
        return "It needs no key."
    return f"It needs {key.phrase}{'' if key is Key.API else ' or a stronger one'}."


def _content(schema: object, media_type: str = "application/json") -> dict[str, Any]:
    return {"content": {media_type: {"schema": schema}}}


def _parameters(model: dict[str, Any]) -> list[dict[str, Any]]:
    parameters = []
    for name, schema in model["properties"].items():
        if "anyOf" in schema:  # a query has no null: the parameter is left out instead
            schema = {"description": schema.get("description", ""), **schema["anyOf"][0]}
        required = name in model.get("required", ())
        parameters.append({"name": name, "in": "query", "required": required, "schema": schema})
    return parameters
