"""What a gateway asks of owners for `/ask` and `/feedback`."""

from dataclasses import dataclass

from node.wire.codec import Request
from node.wire.fields import KeyList, Number, Stamp


@dataclass(frozen=True)
class ForwardedQuery:
    offers: dict[str, tuple[str, Number]]
    """(item, preference) of the users who know the category."""
    links: dict[str, list[tuple[str, Number]]]
    """(friend, trust) of the others."""
    partial: bool


@dataclass(frozen=True)
class ForwardQuery(Request[ForwardedQuery]):
    """A friend's query reaches these users. With no category, all just give their links."""

    users: list[str]
    category: str | None
    exclude: KeyList
    wants_links: bool


@dataclass(frozen=True)
class Redeemed:
    trust: Number


@dataclass(frozen=True)
class RedeemTicket(Request[Redeemed]):
    """Feedback on a verified ticket. A repeat with the same `attempt` is not a second use."""

    writes = True
    user: str
    via: str
    item: str
    preference: Number
    nonce: str
    issued: Stamp
    rating: Number
    attempt: str
