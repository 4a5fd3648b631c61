"""Errors as `application/problem+json` (RFC 9457)."""

from http import HTTPStatus

import orjson
from aiohttp import web
from pydantic import ValidationError
from typing_extensions import TypedDict

from node.wire.limits import MAX_N

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Problem(TypedDict):
    title: str
    status: int
    detail: str


def problem(status: int, detail: str) -> web.Response:
    printable = detail.encode(errors="backslashreplace").decode()
    document = Problem(title=HTTPStatus(status).phrase, status=status, detail=printable)
    body, headers = orjson.dumps(document), _HEADERS.get(status)
    return web.Response(status=status, body=body, content_type=MEDIA_TYPE, headers=headers)


def invalid(error: ValidationError) -> web.Response:
    """A response that names the first validation error and its location. Rows count from 0."""
    fault = error.errors(include_url=False, include_input=False)[0]
    location = list(fault["loc"])
    if location and isinstance(location[0], int):
        location[0] = f"row {location[0]}"
    words = [str(part)[:80] for part in location]
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        message = "there is no such parameter or field"
    too_many = fault["type"] == "too_long" and fault["ctx"]["max_length"] >= MAX_N
    return problem(413 if too_many else 400, ": ".join([*words, message]))
