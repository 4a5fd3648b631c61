"""The dashboard's page."""

from aiohttp import web

from node.api.gateway import Gateway


async def dashboard(gateway: Gateway) -> web.Response:
    """The dashboard."""
    raise web.HTTPFound("/status")
