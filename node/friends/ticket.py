"""A signed note of one choice, so that any node can take the feedback without shared state.

The text is `base64url(JSON fields).hex(HMAC-SHA256)`. Its holder can read it but not alter it.
Counting a ticket only once is the caller's job: keep its nonce until it expires.
"""

import hmac
import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Iterable
from dataclasses import astuple, dataclass

_PURPOSE = b"trustmesh ticket 1\n"
"""Signed with the fields, so that nothing else signed with the same key passes as a ticket."""


class InvalidTicket(ValueError):
    """The ticket is malformed, altered, signed with an unknown key, or expired."""


@dataclass(frozen=True)
class Ticket:
    user: str
    via: str
    item: str
    preference: float
    """The recommender's preference, which the feedback is compared with."""
    nonce: str
    expires: float
    """Unix time in seconds."""


def sign(ticket: Ticket, key: bytes) -> str:
    fields = json.dumps(astuple(ticket), separators=(",", ":")).encode()
    body = urlsafe_b64encode(fields).decode().rstrip("=")
    return f"{body}.{_signature(body, key)}"


def verify(text: str, keys: Iterable[bytes], now: float) -> Ticket:
    """Read a ticket signed with any of the keys. Nothing is parsed before the signature holds."""
    body, _, signature = text.partition(".")
    if not text.isascii() or not any(
        hmac.compare_digest(signature, _signature(body, key)) for key in keys
    ):
        raise InvalidTicket("the ticket was altered or was not issued by this cluster")
    ticket = Ticket(*json.loads(urlsafe_b64decode(body + "=" * (-len(body) % 4))))
    if now >= ticket.expires:
        raise InvalidTicket("the ticket has expired")
    return ticket


def _signature(body: str, key: bytes) -> str:
    return hmac.digest(key, _PURPOSE + body.encode(), "sha256").hex()
