"""Who may call the API, and with which key."""

import hmac
from collections.abc import Mapping
from enum import IntEnum
from functools import lru_cache
from hashlib import sha256
from ipaddress import ip_address
from urllib.parse import urlsplit

from node.server.options import ServerConfig
from node.wire.errors import Forbidden, Unauthorised


class Key(IntEnum):
    """The kinds of key, weakest first. Each allows all that the weaker ones do."""

    NONE = 0
    READ = 1
    WRITE = 2
    API = 3

    @property
    def label(self) -> str:
        """The name that the `Trustmesh-Key` header and the OpenAPI document use."""
        return self.name.lower()

    @property
    def phrase(self) -> str:
        return f"the {'API' if self is Key.API else self.label} key"


class Guard:
    """If any key is set, callers must send one. If none is, pages of other sites are kept out."""

    def __init__(self, config: ServerConfig) -> None:
        keys = {Key.READ: config.read_key, Key.WRITE: config.write_key, Key.API: config.api_key}
        self._digests = {kind: _digest(key.get_secret_value()) for kind, key in keys.items() if key}
        self._hosts = frozenset(host.lower() for host in config.hosts)

    def admit(self, headers: Mapping[str, str], needed: Key, route: str) -> Key:
        """The caller's key, if it is strong enough. A server without keys allows everything."""
        if not self._digests:
            self._check_site(headers)
            return Key.API
        held = self._identify(headers.get("Authorization", ""))
        if held < needed:
            wanted = f"{route} needs {needed.phrase} (TRUSTMESH_{needed.name}_KEY)"
            if needed > max(self._digests):
                wanted += ", which this server does not have"
            elif needed not in self._digests:
                wanted += " or, as this server has none, the API key"
            raise Forbidden(f"{wanted}; {held.phrase} was sent")
        return held

    def _identify(self, authorization: str) -> Key:
        scheme, _, token = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise Unauthorised("send a key as `Authorization: Bearer KEY`")
        # All digests have the same length and all are compared, so timing reveals nothing about a
        # key.
        given = _digest(token)
        matches = [kind for kind, key in self._digests.items() if hmac.compare_digest(given, key)]
        if not matches:
            raise Unauthorised("the key that was sent is not one of this server's")
        return max(matches)

    def _check_site(self, headers: Mapping[str, str]) -> None:
        host = headers.get("Host", "localhost")
        if not _is_safe(host, self._hosts):
            raise Forbidden(f"to be called as {host!r:.80}, list it in --hosts or set an API key")
        origin = headers.get("Origin")
        foreign = origin is not None and origin.partition("://")[2] != host
        if foreign or headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin"):
            raise Forbidden("pages of other sites may not call an API that has no key")


def _digest(key: str) -> bytes:
    return sha256(key.encode(errors="surrogateescape")).digest()


@lru_cache(256)
def _is_safe(host: str, allowed: frozenset[str]) -> bool:
    """Whether a Host header is safe from DNS rebinding.

    A site can point its own domain at this server, but not an IP address or a name without dots.
    """
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if "." in name and name not in allowed and not name.endswith(".localhost"):
            ip_address(name)
    except ValueError:
        return False
    return True
