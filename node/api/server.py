"""From an HTTP request to a handler and back: admission, validation, errors and logging."""

import asyncio
import logging
import re
import secrets
import time
from itertools import count
from typing import Any
from urllib.parse import unquote

import orjson
from aiohttp import web
from aiohttp.http import HttpProcessingError
from pydantic import BaseModel, ValidationError

from node.api import metrics
from node.api.gateway import Gateway
from node.api.guard import Guard, Key
from node.api.problems import invalid, problem
from node.api.routes import ROUTES, Route
from node.server.options import ServerConfig
from node.wire.errors import Conflict, Forbidden, Overloaded, Refusal, TooLarge
from node.wire.limits import (
    BODY_SECONDS,
    IDLE_SECONDS,
    MAX_BODY,
    MAX_BUFFERED,
    MAX_REQUESTS,
    MAX_URL,
)
from node.wire.transport import PREFIX, request_id

log = logging.getLogger(__name__)

EVALUATION = "Trustmesh-Evaluation"
KEY = "Trustmesh-Key"
"""The header that tells an admitted caller which kind of key it has."""
_SMALL_BODY = 16_384
"""A body of up to this many bytes is accepted even when the buffer budget is used up."""
_REQUEST_ID = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_ROUTES = {(route.method, route.path): route for route in ROUTES}
_ROUTES |= {("HEAD", route.path): route for route in ROUTES if route.method == "GET"}


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Filters out aiohttp's reports of malformed requests, which quote them and could log a key."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


logging.getLogger("aiohttp.server").addFilter(_is_our_fault)


class Server:
    def __init__(self, gateway: Gateway, config: ServerConfig) -> None:
        self._gateway = gateway
        self._guard = Guard(config)
        self._ids = map(f"{secrets.token_hex(4)}-{{}}".format, count(1))
        self._requests = self._buffered = 0

    def protocol(self) -> web.Server:
        # The keep-alive timeout also ends a client that is slow to send its headers.
        return web.Server(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
            max_line_size=MAX_URL,
            read_bufsize=2**20,
        )

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        route = _ROUTES.get((request.method, request.path))
        if route is None:
            return await self._unrouted(request)
        started, name = time.perf_counter(), request.headers.get("X-Request-Id")
        if not (name and _REQUEST_ID.fullmatch(name)):
            name = next(self._ids)
        request_id.set(name)
        self._requests += 1
        key = Key.NONE
        try:
            key = self._admit(route, request)
            response = await self._serve(route, request, key)
        except Refusal as refusal:
            response = problem(refusal.status, str(refusal))
            if refusal.status >= 500 and route.key is not Key.NONE:
                log.warning("unavailable", extra={"route": route.path, "reason": str(refusal)})
        except ValidationError as error:
            response = invalid(error)
        except Exception:
            log.exception("request failed", extra={"route": route.path})
            response = problem(500, f"an internal error; the log has it as request {name}")
        finally:
            self._requests -= 1
        response.headers["X-Request-Id"] = name
        if key is not Key.NONE:
            response.headers[KEY] = key.label
        seconds = time.perf_counter() - started
        metrics.timer(f"{route.method} {route.path}", response.status).observe(seconds)
        if log.isEnabledFor(logging.DEBUG):
            fields = {"method": route.method, "route": route.path, "status": response.status}
            log.debug("request", extra={**fields, "seconds": round(seconds, 6)})
        return response

    def _admit(self, route: Route, request: web.BaseRequest) -> Key:
        if route.key is Key.NONE:
            return Key.NONE
        key = self._guard.admit(request.headers, route.key, f"{route.method} {route.path}")
        if self._requests > MAX_REQUESTS:
            raise Overloaded(f"{MAX_REQUESTS:,} requests are already being served")
        return key

    async def _serve(self, route: Route, request: web.BaseRequest, key: Key) -> web.StreamResponse:
        given: dict[str, Any] = {"key": key} if "key" in route.types else {}
        if route.query:
            given["query"] = route.query.model_validate(_parameters(route, request))
        body = bytearray()
        try:
            if route.body:
                await self._read(request, body)
                given["body"] = route.body.validate_json(body.removeprefix(b"\xef\xbb\xbf"))
            if route.writes:
                self._check_purpose(request.headers.get(EVALUATION))
            answer = await route.handler(self._gateway, **given)
        finally:
            self._buffered -= len(body)
        if isinstance(answer, web.StreamResponse):
            return answer
        text = orjson.dumps(answer, BaseModel.model_dump)
        return web.Response(body=text, content_type="application/json")

    async def _read(self, request: web.BaseRequest, body: bytearray) -> None:
        """Read the body. Its bytes count against MAX_BUFFERED until the request has been served."""
        too_large = TooLarge(f"a body may have {MAX_BODY // 2**20} MiB; send it in parts")
        if (request.content_length or 0) > MAX_BODY:
            raise too_large
        if request.headers.get("Content-Encoding", "identity") != "identity":
            raise Refusal("send the body without compression")
        if request.headers.get("Expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
            request.writer.output_size = 0
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while chunk := await request.content.readany():
                    body += chunk
                    self._buffered += len(chunk)
                    if len(body) > MAX_BODY:
                        raise too_large
                    if self._buffered > MAX_BUFFERED and len(body) > _SMALL_BODY:
                        raise Overloaded("too many large requests are already being served")
        except TimeoutError:
            raise Refusal(f"the body did not arrive within {BODY_SECONDS:g} s") from None
        except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
            raise Refusal("the body is cut short or badly framed") from None

    def _check_purpose(self, mark: str | None) -> None:
        config = self._gateway.peers.config
        if mark is None and config.purpose == "evaluation":
            raise Conflict("this cluster holds an evaluation; empty it with `loadgen reset` first")
        if mark is not None and (config.purpose, str(config.epoch)) != ("evaluation", mark):
            raise Conflict("the cluster has been reset since this evaluation began")

    async def _unrouted(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.method == "POST" and request.path.startswith(PREFIX):
            peers = self._gateway.peers
            try:
                if "Origin" in request.headers:
                    raise Forbidden("this route is for nodes, not for web pages")
                return await peers.transport.receive(request, peers.receive)
            except Refusal as refusal:
                response = problem(refusal.status, str(refusal))
                response.force_close()
                return response
        allowed = ", ".join(method for method, path in _ROUTES if path == request.path)
        if not allowed:
            return problem(404, "there is no such route; /openapi.json lists them")
        response = problem(405, f"this route takes {allowed}")
        response.headers["Allow"] = allowed
        return response


def _parameters(route: Route, request: web.BaseRequest) -> dict[str, Any]:
    try:
        unquote(request.rel_url.raw_query_string, errors="strict")
    except UnicodeError:
        raise Refusal("the query is not percent-encoded UTF-8") from None
    query = request.query
    parameters: dict[str, Any] = dict(query.items())
    if len(parameters) < len(query):
        for name in parameters.keys() - route.repeatable:
            if len(query.getall(name)) > 1:
                raise Refusal(f"{name:.80}: it is given more than once")
    for name in route.repeatable:
        if name in parameters:
            parameters[name] = query.getall(name)
    return parameters
