"""The client: one method for each thing that the HTTP API does."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Self, TypeAlias
from uuid import uuid4

from node.wire.limits import MAX_BATCH
from trustmesh.errors import BadArgument, Error, NotSettled, Unavailable
from trustmesh.models import Advice, Event, Item, Neighbourhood, Prediction, Recommendation, Status
from trustmesh.times import seconds_of
from trustmesh.transport import Transport, encode, without_none

if TYPE_CHECKING:
    import polars as pl

    from trustmesh.bulk import Bulk, Progress
    from trustmesh.frames import Rows

Id: TypeAlias = str | int
"""Ids are text; the number 196 is the id "196"."""

Time: TypeAlias = float | datetime | str
"""Unix seconds, a datetime or ISO 8601 text. A time without a zone is in UTC."""

Kind: TypeAlias = Literal["ratings", "events", "links", "items"]

POLL_SECONDS = 0.1
_EVALUATION = "Trustmesh-Evaluation"


class Client:
    """A connection to any node of a cluster, or to its bootstrap service. Threads may share it.

    `api_key` is any of the cluster's keys. It defaults to the first that is set of
    $TRUSTMESH_API_KEY, $TRUSTMESH_WRITE_KEY and $TRUSTMESH_READ_KEY. `ca_file`, by default
    $TRUSTMESH_CA_FILE, is the certificate that an https server's must be signed by. A bulk call
    sends `batch_size` rows a request, with `in_flight` requests at once.
    """

    def __init__(
        self,
        url: str = "http://127.0.0.1:8080",
        *,
        api_key: str | None = None,
        ca_file: str | os.PathLike[str] | None = None,
        timeout: float = 120.0,
        retries: int = 12,
        batch_size: int = 25_000,
        in_flight: int = 3,
    ) -> None:
        if not 1 <= batch_size <= MAX_BATCH or in_flight < 1:
            raise BadArgument(f"batch_size must be 1 to {MAX_BATCH:,}, and in_flight at least 1")
        if api_key is None:
            keys = (os.environ.get(f"TRUSTMESH_{kind}_KEY") for kind in ("API", "WRITE", "READ"))
            api_key = next(filter(None, keys), None)
        ca_file = ca_file or os.environ.get("TRUSTMESH_CA_FILE") or None
        self._transport = Transport(url, api_key, ca_file, timeout, retries, in_flight)
        self._batching = batch_size, in_flight
        self.url = self._transport.url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Client({self.url!r})"

    def close(self) -> None:
        self._transport.close()

    def request(
        self,
        method: str,
        path: str,
        query: Mapping[str, Any] | None = None,
        body: object = None,
        *,
        patience: float = 0,
    ) -> dict[str, Any]:
        """Call any JSON route, allowing `patience` seconds more than the timeout."""
        content = None if body is None else encode(body)
        return self._transport.decode(self._transport.send(method, path, query, content, patience))

    @cached_property
    def _bulk(self) -> Bulk:
        from trustmesh.bulk import Bulk

        return Bulk(self._transport, *self._batching)

    # Predictions and recommendations

    def predict(
        self,
        user: Id | None,
        item: Id,
        *,
        method: str | None = None,
        ttl: int | None = None,
        deadline: float | None = None,
        explain: bool = False,
    ) -> Prediction:
        """With no user, the estimate is for an anonymous visitor."""
        query = {"user": user, "item": item, "method": method, "ttl": ttl, "deadline": deadline}
        if explain:
            query["explain"] = "true"
        return Prediction.of(self.request("GET", "/predict", query, patience=deadline or 0))

    def predict_many(
        self,
        pairs: Rows,
        *,
        method: str | None = None,
        ttl: int | None = None,
        deadline: float | None = None,
        keep_going: bool = False,
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """A row for each (user, item), in order.

        The columns are user, item, rating, typical, low, high, basis, support, partial and error.
        With `keep_going`, a batch that the cluster fails gives null rows that have an `error`.
        """
        options = {"method": method, "ttl": ttl, "deadline": deadline}
        return self._bulk.predict(pairs, options, keep_going, progress)

    def recommend(
        self,
        user: Id | None,
        n: int = 10,
        *,
        exclude: Iterable[Id] = (),
        category: str | None = None,
    ) -> Recommendation:
        excluded = [exclude] if isinstance(exclude, str) else list(exclude)
        query = {"user": user, "n": n, "exclude": excluded or None, "category": category}
        return Recommendation.of(self.request("GET", "/recommend", query))

    def recommend_many(
        self,
        users: Rows,
        n: int = 10,
        *,
        category: str | None = None,
        keep_going: bool = False,
        progress: Progress | None = None,
    ) -> pl.DataFrame:
        """A row for each user, in order: user, items, scores, basis, partial and error."""
        return self._bulk.recommend(users, {"n": n, "category": category}, keep_going, progress)

    def neighbours(self, user: Id) -> Neighbourhood:
        return Neighbourhood.of(self.request("GET", "/neighbours", {"user": user}))

    # Ratings

    def rate(self, user: Id, item: Id, rating: float, *, time: Time | None = None) -> None:
        """Store one rating, by default as of now. It is durable when this returns."""
        self._store("/ratings", {"user": user, "item": item, "rating": rating}, time)

    def add_ratings(self, rows: Rows, *, progress: Progress | None = None) -> int:
        """Store rows of (user, item, rating, time), and return how many. Safe to repeat."""
        return self._bulk.store("ratings", rows, progress)

    def ratings(self, user: Id) -> dict[str, float]:
        """The user's rating of each item."""
        rows = self.request("GET", "/ratings", {"user": user})["ratings"]
        return {row["item"]: row["rating"] for row in rows}

    def delete_rating(self, user: Id, item: Id) -> None:
        self._delete("/ratings", user=user, item=item)

    def delete_user(self, user: Id) -> None:
        self._delete("/users", user=user)

    # Events

    def record(
        self, user: Id, item: Id, type: str = "view", *, time: Time | None = None, value: float = 1
    ) -> None:
        """Store one event, by default as of now. It is durable when this returns."""
        self._store("/events", {"user": user, "item": item, "type": type, "value": value}, time)

    def add_events(self, rows: Rows, *, progress: Progress | None = None) -> int:
        """Store rows of (user, item, type, time, value); the last three may be left out."""
        return self._bulk.store("events", rows, progress)

    def events(self, user: Id) -> list[Event]:
        """Oldest first."""
        return list(map(Event.of, self.request("GET", "/events", {"user": user})["events"]))

    def delete_events(self, user: Id, item: Id, type: str | None = None) -> None:
        """Forget the user's event of this type with the item, or those of every type."""
        self._delete("/events", user=user, item=item, **without_none({"type": type}))

    # Items

    def add_items(self, rows: Rows, *, progress: Progress | None = None) -> int:
        """Store rows of (item, title, categories); the last two may be left out."""
        return self._bulk.store("items", rows, progress)

    def item(self, item: Id) -> Item:
        return Item.of(self.request("GET", "/items", {"item": item}))

    def delete_item(self, item: Id) -> None:
        self._delete("/items", item=item)

    # Declared links

    def add_links(self, rows: Rows, *, progress: Progress | None = None) -> int:
        """Store directed links (user, friend); an export's rows also have `learned`."""
        return self._bulk.store("links", rows, progress)

    def links(self, user: Id) -> dict[str, float]:
        """The user's trust in each friend."""
        rows = self.request("GET", "/trust", {"user": user})["links"]
        return {row["friend"]: row["trust"] for row in rows}

    def delete_link(self, user: Id, friend: Id) -> None:
        self._delete("/trust", user=user, friend=friend)

    def ask(self, user: Id, category: str) -> Advice | None:
        """Ask the user's friends for an item of a category; None if nobody answers."""
        answer = self.request("GET", "/ask", {"user": user, "category": category})
        return None if answer["item"] is None else Advice.of(answer)

    def feedback(self, ticket: str, rating: float) -> dict[str, Any]:
        """Rate what `ask` gave, which updates the trust in the friend that it came through."""
        body = {"ticket": ticket, "rating": rating, "idempotency_key": uuid4().hex}
        return self.request("POST", "/feedback", body=body)

    # The cluster

    def settings(self) -> dict[str, Any]:
        return self.request("GET", "/settings")

    def configure(self, **settings: object) -> None:
        """Change the given settings for the whole cluster, and leave the rest."""
        self.request("PUT", "/settings", body=settings)

    def status(self) -> Status:
        document = self.request("GET", "/status")
        if document.get("service") != "trustmesh":
            raise Error(f"{self.url} is not a trustmesh cluster")
        return Status.of(document)

    def wait_until(
        self,
        done: Callable[[Status], bool],
        timeout: float | None = None,
        *,
        progress: Callable[[Status], object] | None = None,
    ) -> Status:
        """Poll the status until `done` accepts one, and return it. Else raise `NotSettled`."""
        started = time.monotonic()
        while True:
            asked = time.monotonic()
            try:
                status = self.status()
            except Unavailable as error:
                state = str(error)
            else:
                if progress:
                    progress(status)
                if done(status):
                    return status
                state = f"{status.pending:,} profiles have work queued"
            if timeout is not None and time.monotonic() - started >= timeout:
                raise NotSettled(f"the cluster has not settled after {timeout:g} s: {state}")
            # A slow answer means a large or busy cluster, so poll less often to add less load.
            time.sleep(min(max(POLL_SECONDS, time.monotonic() - asked), 2))

    def wait_until_settled(
        self, timeout: float | None = None, *, progress: Callable[[Status], object] | None = None
    ) -> Status:
        """Wait until the cluster has learned what it can from the writes so far."""
        return self.wait_until(lambda status: status.settled, timeout, progress=progress)

    def reset(
        self, *, purpose: Literal["live", "evaluation"] = "live", keep_live_data: bool = False
    ) -> str:
        """Delete every row and setting, and return the new epoch.

        With `keep_live_data`, a cluster that holds any raises `Conflict` instead. After a reset
        for evaluation, the cluster takes writes only from this client.
        """
        body = {
            "purpose": purpose,
            "keep_live_data": keep_live_data,
            "idempotency_key": uuid4().hex,
        }
        epoch = self.request("POST", "/reset", body=body)["epoch"]
        mark = {_EVALUATION: epoch if purpose == "evaluation" else None}
        self._transport.headers = without_none(self._transport.headers | mark)
        return epoch

    def retire(
        self,
        node: str,
        timeout: float | None = None,
        *,
        progress: Callable[[Status], object] | None = None,
    ) -> Status:
        """Take a node out for good, by its id, and wait until its rows are held elsewhere."""

        def emptied(status: Status) -> bool:
            leaving = [member for member in status.members if member.id == node]
            gone = all(member.state == "retired" and not member.stored_rows for member in leaving)
            return gone and status.settled

        self.request("POST", "/retire", body={"node": node})
        return self.wait_until(emptied, timeout, progress=progress)

    def export(self, kind: Kind = "ratings") -> pl.DataFrame:
        """Every row of one kind, as its `add_` method takes them."""
        return self._bulk.gather(kind, self.export_pages(kind))

    def export_pages(self, kind: Kind = "ratings") -> Iterator[list[dict[str, Any]]]:
        """The same rows a page at a time, for more than memory holds."""
        cursor = None
        while True:
            page = self.request("GET", "/export", {"kind": kind, "cursor": cursor})
            yield page["rows"]
            if (cursor := page["cursor"]) is None:
                return

    def _store(self, path: str, row: dict[str, object], time: Time | None) -> None:
        self.request("POST", path, body=[row if time is None else row | {"time": seconds_of(time)}])

    def _delete(self, path: str, **ids: Id) -> None:
        if None in ids.values():  # it would drop out of the query
            raise BadArgument(f"{' and '.join(ids)} must be given")
        self.request("DELETE", path, ids)
