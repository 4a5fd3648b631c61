"""`/events`: what users did with items, such as views and purchases."""

from typing import Annotated, NotRequired

from pydantic import Field, with_config
from typing_extensions import TypedDict

from node.api.fields import BATCH, CLOSED, Id, Name, Time, UserQuery
from node.api.gateway import Gateway
from node.api.rows import Deleted, Stored, delete, read, write
from node.storage.messages import ARRIVAL
from node.storage.rows import EVENT, event_key, split_event_key
from node.wire.limits import MAX_EVENT_VALUE, MAX_ID

DEFAULT_TYPE = "view"

EventType = Annotated[
    str, Field(min_length=1, max_length=MAX_ID, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")
]


@with_config(CLOSED)
class EventRow(TypedDict):
    user: Id
    item: Id
    type: NotRequired[EventType | None]
    time: NotRequired[Time | None]
    value: NotRequired[Annotated[float, Field(strict=True, ge=0, le=MAX_EVENT_VALUE)] | None]


class EventQuery(UserQuery):
    item: Name
    type: EventType | None = Field(None, description="Left out, it means every type.")


class Event(TypedDict):
    item: str
    type: str
    time: float | None
    value: float


class Events(TypedDict):
    user: str
    events: list[Event]


async def add_events(gateway: Gateway, body: Annotated[list[EventRow], BATCH]) -> Stored:
    """Store events. Of those with one user, item and type, the one with the latest time counts.

    `type` is `view` and `value` is 1 unless they are given. One bad row refuses them all.
    """
    await write(
        gateway,
        [row["user"] for row in body],
        [EVENT] * len(body),
        [event_key(row.get("type") or DEFAULT_TYPE, row["item"]) for row in body],
        [1.0 if (value := row.get("value")) is None else value for row in body],
        [row.get("time", ARRIVAL) for row in body],
    )
    return {"stored": len(body)}


async def events(gateway: Gateway, query: UserQuery) -> Events:
    """A user's events, oldest first; none for an unknown user. Those without a time lead."""
    found = [event_of(*row[1:]) for row in await read(gateway, query.user, EVENT)]
    found.sort(key=lambda event: -1 if event["time"] is None else event["time"])
    return {"user": query.user, "events": found}


async def delete_events(gateway: Gateway, query: EventQuery) -> Deleted:
    """Forget a user's event of one type with an item, or those of every type."""
    if query.type:
        keys = [event_key(query.type, query.item)]
    else:
        stored = (row[1] for row in await read(gateway, query.user, EVENT))
        keys = [key for key in stored if split_event_key(key)[1] == query.item]
    return await delete(gateway, query.user, [(EVENT, key) for key in keys])


def event_of(key: str, value: float, time: float | None) -> Event:
    name, item = split_event_key(key)
    return {"item": item, "type": name, "time": time, "value": value}
