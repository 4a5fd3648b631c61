"""`/ask`, `/feedback` and `GET /trust`: recommendation through declared links."""

import asyncio
import hmac
import secrets
import time
from random import Random
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from node.api.fields import Body, Deadline, IdempotencyKey, Name, UserQuery
from node.api.gateway import SECONDS, Gateway
from node.api.rows import read
from node.api.writes import check_scale
from node.arrays import Keys
from node.arrays.keys import key_of, keys_of
from node.cluster.settings import Rating
from node.friends import search, ticket
from node.friends.choice import choose
from node.friends.messages import ForwardQuery, RedeemTicket
from node.storage.rows import RATING
from node.wire.errors import NoAnswer, Refusal
from node.wire.limits import MAX_ASKED, MAX_DEPTH

TICKET_SECONDS = 30 * 24 * 3600


class AskQuery(UserQuery):
    category: Name
    depth: Annotated[int, Field(ge=1, le=MAX_DEPTH)] = search.DEPTH
    budget: Annotated[int, Field(ge=1, le=MAX_ASKED)] = search.BUDGET
    deadline: Deadline = 3.0
    seed: int | None = Field(None, description="Makes the choice repeatable.")


class FeedbackBody(Body):
    ticket: Annotated[str, Field(max_length=16_384)]
    rating: Rating
    idempotency_key: IdempotencyKey = Field(default_factory=lambda: secrets.token_hex(12))


class Advice(TypedDict):
    item: str | None
    via: str | None
    trust: float | None
    ticket: str | None
    responses: int
    asked: int
    messages: int
    partial: bool


class Feedback(TypedDict):
    user: str
    item: str
    via: str
    trust: float


class Link(TypedDict):
    friend: str
    trust: float


class Links(TypedDict):
    user: str
    links: list[Link]


async def links(gateway: Gateway, query: UserQuery) -> Links:
    """A user's declared links, with the trust that feedback has taught."""
    found = await _links(gateway, query.user, SECONDS)
    return {"user": query.user, "links": [{"friend": f, "trust": trust} for f, trust in found]}


async def ask(gateway: Gateway, query: AskQuery) -> Advice:
    """Ask a user's friends, and theirs, for an item of a category that the user has not rated.

    `item`, `via`, `trust` and `ticket` are null when nobody answers.
    """
    deadline = time.monotonic() + query.deadline
    partial = False
    try:
        own, rated = await asyncio.gather(
            _links(gateway, query.user, query.deadline), read(gateway, query.user, RATING)
        )
    except NoAnswer:
        own, rated, partial = [], [], True
    exclude = keys_of([item for _, item, *_ in rated])
    walk, messages = search.Search(query.user, own, query.depth, query.budget), 2
    while walk.frontier:
        messages += len(set(gateway.peers.placement.owner_of(keys_of(walk.frontier)).tolist()))
        partial |= await _advance(gateway, walk, query.category, exclude, deadline)
    chosen = choose(walk.responses, gateway.peers.config.settings.sharpness, Random(query.seed))
    signed = None
    if chosen:
        expires = gateway.peers.clock.now() / 1e9 + TICKET_SECONDS
        fields = query.user, chosen.via, chosen.item, chosen.preference, secrets.token_hex(12)
        signed = ticket.sign(ticket.Ticket(*fields, expires), _ticket_keys(gateway)[0])
    return {
        "item": chosen.item if chosen else None,
        "via": chosen.via if chosen else None,
        "trust": chosen.trust if chosen else None,
        "ticket": signed,
        "responses": len(walk.responses),
        "asked": walk.asked,
        "messages": messages,
        "partial": partial or walk.silent > 0,
    }


async def feedback(gateway: Gateway, body: FeedbackBody) -> Feedback:
    """Rate what `/ask` gave. It stores the rating and updates trust in `via`, once."""
    try:
        it = ticket.verify(body.ticket, _ticket_keys(gateway), gateway.peers.clock.now() / 1e9)
    except ticket.InvalidTicket as error:
        raise Refusal(str(error)) from None
    check_scale(body.rating, gateway.peers.config.settings.scale)
    issued, attempt = int((it.expires - TICKET_SECONDS) * 1e9), body.idempotency_key
    request = RedeemTicket(
        it.user, it.via, it.item, it.preference, it.nonce, issued, body.rating, attempt
    )
    redeemed = await gateway.call(key_of(it.user), request)
    return {"user": it.user, "item": it.item, "via": it.via, "trust": redeemed.trust}


async def _links(gateway: Gateway, user: str, seconds: float) -> list[tuple[str, float]]:
    reply = await gateway.call(key_of(user), ForwardQuery([user], None, keys_of([]), True), seconds)
    return reply.links.get(user, [])


async def _advance(
    gateway: Gateway, walk: search.Search, category: str, exclude: Keys, deadline: float
) -> bool:
    """Ask one level of the search, and return whether any reply was partial.

    Unless it is the last level, it waits at most half of the time left, so that an unresponsive
    node leaves time for the deeper levels.
    """
    users, onward = walk.frontier, walk.wants_links
    replies: dict[str, search.Reply] = {}
    partial = False
    for at, result in await gateway.scatter(
        keys_of(users),
        lambda at: ForwardQuery([users[index] for index in at.tolist()], category, exclude, onward),
        (deadline - time.monotonic()) / (2 if onward else 1),
    ):
        if not isinstance(result, Refusal):
            replies |= {users[index]: result.links.get(users[index], ()) for index in at.tolist()}
            replies |= {user: search.Recommendation(*it) for user, it in result.offers.items()}
            partial |= result.partial
    walk.advance(replies)
    return partial


def _ticket_keys(gateway: Gateway) -> list[bytes]:
    """The keys that sign tickets. Without a secret, anyone who knows the cluster id can sign."""
    peers = gateway.peers
    scope = f"ticket {peers.cluster.id} {peers.config.epoch}".encode()
    return [hmac.digest(secret, scope, "sha256") for secret in gateway.secrets]
