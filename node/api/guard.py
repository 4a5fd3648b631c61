"""Who may call the API."""

import hmac
from collections.abc import Mapping
from functools import lru_cache
from ipaddress import ip_address
from urllib.parse import urlsplit

from node.config import ServerConfig
from node.errors import Forbidden, Unauthorised


class Guard:
    """With a key, callers must send it. Without one, web pages of other sites are kept out."""

    def __init__(self, config: ServerConfig) -> None:
        self._key = config.api_key and config.api_key.get_secret_value().encode()
        self._hosts = frozenset(host.lower() for host in config.hosts)

    def check(self, headers: Mapping[str, str]) -> None:
        if self._key:
            scheme, _, token = headers.get("Authorization", "").partition(" ")
            given = token.encode(errors="surrogateescape")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given, self._key):
                raise Unauthorised("send the API key as `Authorization: Bearer KEY`")
            return
        host = headers.get("Host", "localhost")
        if not _is_safe(host, self._hosts):
            raise Forbidden(f"to be called as {host!r:.80}, list it in --hosts or set an API key")
        origin = headers.get("Origin")
        foreign = origin is not None and origin.partition("://")[2] != host
        if foreign or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise Forbidden("pages of other sites may not call an API that has no key")


@lru_cache(256)
def _is_safe(host: str, allowed: frozenset[str]) -> bool:
    """A site can point its own domain at this server, but not an address or a name without dots."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if "." in name and name not in allowed and not name.endswith(".localhost"):
            ip_address(name)
    except ValueError:
        return False
    return True
