"""The dashboard's static files. They hold no data, so they need no key."""

from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path

from aiohttp import web

from node.api.gateway import Gateway

_FOLDER = Path(__file__).with_name("dashboard")
_PAGE = _FOLDER / "index.html"
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With these two, the browser refuses to turn any string into markup.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache",
}

Handler = Callable[[Gateway], Awaitable[web.Response]]


async def dashboard(gateway: Gateway) -> web.Response:
    """The dashboard."""
    return _response(_PAGE)


def _handler(file: Path) -> Handler:
    async def asset(gateway: Gateway) -> web.Response:
        return _response(file)

    return asset


def _response(file: Path) -> web.Response:
    media_type = _MEDIA_TYPES[file.suffix]
    return web.Response(
        body=_read(file), content_type=media_type, charset="utf-8", headers=_HEADERS
    )


@cache
def _read(file: Path) -> bytes:
    return file.read_bytes()


ASSETS = {
    f"/dashboard/{file.name}": _handler(file)
    for file in sorted(_FOLDER.iterdir())
    if file.suffix in _MEDIA_TYPES and file != _PAGE
}
"""Handlers by URL path. Each file has its own route, so no request ever names a path on disk."""
