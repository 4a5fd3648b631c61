"""HOST:PORT addresses: listening on one, and working out which one peers can reach."""

import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import Annotated

from pydantic import AfterValidator

from node.wire.errors import StartError

_ADDRESS = re.compile(r"([A-Za-z0-9_.-]{1,253}|\[[0-9a-fA-F:.]{2,45}\]):([0-9]{1,5})")
_ANYWHERE = "192.0.2.1:9"
"""Reserved for documentation, so it takes the default route."""
_STALL_SECONDS = 30


def split(address: str) -> tuple[str, int]:
    found = _ADDRESS.fullmatch(address)
    if not found or int(found[2]) > 65535:
        raise ValueError(f"expected HOST:PORT, such as 127.0.0.1:8080, not {address!r:.80}")
    return found[1].strip("[]"), int(found[2])


def join(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@lru_cache(4_096)  # every swap of member tables brings the same ones
def _normalised(address: str) -> str:
    return join(*split(address))


HostPort = Annotated[str, AfterValidator(_normalised)]


def listen(address: str) -> socket.socket:
    host, port = split(address)
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        raise StartError(f"cannot listen on {address}: {error.strerror}") from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # Linux; drops a client that stops reading
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _STALL_SECONDS * 1000)
    return listener


def is_loopback(listener: socket.socket) -> bool:
    return ip_address(listener.getsockname()[0]).is_loopback


def advertised(listener: socket.socket, given: str | None, seeds: Sequence[str]) -> str:
    host, port = listener.getsockname()[:2]
    if given:
        host, wanted = split(given)
        if host in ("0.0.0.0", "::"):
            raise StartError(f"peers cannot reach {given}; --advertise one address of this host")
        return join(host, wanted or port)
    if not ip_address(host).is_unspecified:
        return join(host, port)
    for host in _own_addresses(listener.family, seeds):
        if not ip_address(host).is_loopback:
            return join(host, port)
    raise StartError("cannot tell at which address peers reach this node; give --advertise")


def _own_addresses(family: int, seeds: Sequence[str]) -> Iterator[str]:
    """Connecting a datagram socket sends nothing; it only picks the route."""
    for target in (*seeds, _ANYWHERE, f"{socket.gethostname()}:9"):
        with suppress(OSError, ValueError), socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.connect(split(target))
            yield probe.getsockname()[0]
