"""Calls of any size, cut into batches under the server's limits, a few in flight at once."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import orjson
import polars as pl

from node.wire.limits import MAX_BODY, MAX_N
from trustmesh import frames
from trustmesh.errors import Error, Invalid, Refused, Unreachable
from trustmesh.frames import Rows
from trustmesh.transport import Transport, encode, without_none

Progress: TypeAlias = Callable[[int], object]
"""Called with the number of rows in each batch, as it is done."""

Result = TypeVar("Result")

_ROUTES = {"ratings": "/ratings", "events": "/events", "links": "/trust", "items": "/items"}
_MAX_ITEMS_PER_BATCH = 10_000
"""The most recommended items that one batch of users may ask for in total."""


@dataclass(frozen=True)
class _Query:
    """A batch route, with the fields that hold its questions and its answers."""

    path: str
    question: str
    answer: str
    schema: frames.Schema
    batch_size: int


@dataclass(frozen=True)
class Bulk:
    transport: Transport
    batch_size: int
    in_flight: int

    def store(self, kind: str, rows: Rows, progress: Progress | None) -> int:
        layout = frames.STORED[kind]
        frame = layout.frame(rows)

        def send(batch: pl.DataFrame, body: bytes) -> int:
            answer = self.transport.send("POST", _ROUTES[kind], body=body)
            return self.transport.decode(answer)["stored"]

        # The last row of a repeated key must win, but concurrent batches may be stored in any
        # order. Rows with repeats are therefore sent one batch at a time.
        repeats = frame.select(layout.ids).hash_rows().n_unique() < frame.height
        batches = _batches(frame, self.batch_size, frames.as_objects)
        return sum(_run(send, batches, 1 if repeats else self.in_flight, progress))

    def predict(
        self, pairs: Rows, options: Mapping[str, Any], keep_going: bool, progress: Progress | None
    ) -> pl.DataFrame:
        route = _Query("/predict", "pairs", "predictions", frames.PREDICTION, self.batch_size)
        answers = self._ask(route, frames.PAIRS.frame(pairs), options, keep_going, progress)
        return answers.select(
            "user",
            "item",
            "rating",
            "typical",
            pl.col("interval").list.first().alias("low"),
            pl.col("interval").list.last().alias("high"),
            "basis",
            "support",
            "partial",
            "error",
        )

    def recommend(
        self, users: Rows, options: Mapping[str, Any], keep_going: bool, progress: Progress | None
    ) -> pl.DataFrame:
        size = min(self.batch_size, MAX_N, max(1, _MAX_ITEMS_PER_BATCH // max(1, options["n"])))
        route = _Query("/recommend", "users", "recommendations", frames.RECOMMENDATION, size)
        answers = self._ask(route, frames.USERS.frame(users), options, keep_going, progress)
        scored = pl.col("items").list
        return answers.select(
            "user",
            scored.eval(pl.element().struct.field("item")).alias("items"),
            scored.eval(pl.element().struct.field("score")).alias("scores"),
            "basis",
            "partial",
            "error",
        )

    def gather(self, kind: str, pages: Iterable[list[dict[str, Any]]]) -> pl.DataFrame:
        schema = frames.STORED[kind].schema
        return pl.concat(pl.DataFrame(page, schema) for page in pages)

    def _ask(
        self,
        query: _Query,
        asked: pl.DataFrame,
        options: Mapping[str, Any],
        keep_going: bool,
        progress: Progress | None,
    ) -> pl.DataFrame:
        """Returns `asked` with the answers' columns and an `error` column added."""
        blank = pl.DataFrame(schema={**query.schema, "error": frames.TEXT})

        def write(batch: pl.DataFrame) -> bytes:
            rows = orjson.Fragment(frames.as_arrays(batch))
            return encode({query.question: rows, **without_none(options)})

        def send(batch: pl.DataFrame, body: bytes) -> pl.DataFrame:
            try:
                answer = self.transport.send(
                    "POST", query.path, body=body, patience=options.get("deadline") or 0
                )
            except (Unreachable, Refused) as error:
                client_error = (
                    isinstance(error, Refused) and error.status < 500 and error.status != 429
                )
                if client_error or not keep_going:
                    raise
                return blank.clear(batch.height).with_columns(error=pl.lit(str(error)))
            answers = frames.read(answer, query.answer, query.schema)
            if answers.height != batch.height:
                raise Error(f"{answers.height} {query.answer} came for {batch.height} asked")
            return answers.with_columns(error=pl.lit(None, frames.TEXT))

        parts = _run(send, _batches(asked, query.batch_size, write), self.in_flight, progress)
        return asked.hstack(pl.concat([blank, *parts]))


def _batches(
    frame: pl.DataFrame, size: int, write: Callable[[pl.DataFrame], bytes]
) -> Iterator[tuple[pl.DataFrame, bytes]]:
    for batch in frame.iter_slices(size):
        body = write(batch)
        if len(body) > MAX_BODY and batch.height > 1:
            yield from _batches(batch, (batch.height + 1) // 2, write)
        else:
            yield batch, body


def _run(
    send: Callable[[pl.DataFrame, bytes], Result],
    batches: Iterator[tuple[pl.DataFrame, bytes]],
    in_flight: int,
    progress: Progress | None,
) -> list[Result]:
    """The results in order. Only the batches in flight, and the next, are held as JSON."""
    results: list[Result] = []
    pending: deque[tuple[int, int, Future[Result]]] = deque()

    def collect_oldest() -> None:
        start, rows, future = pending.popleft()
        try:
            results.append(future.result())
        except Invalid as error:
            if not start:
                raise
            detail = f"in the batch that starts at row {start}: {error.detail}"
            raise Invalid(error.status, error.title, detail) from None
        if progress:
            progress(rows)

    pool = ThreadPoolExecutor(in_flight)
    try:
        start = 0
        for batch, body in batches:
            if len(pending) == in_flight:
                collect_oldest()
            pending.append((start, batch.height, pool.submit(send, batch, body)))
            start += batch.height
        while pending:
            collect_oldest()
    except Exception:
        pool.shutdown()  # wait, so that no write is stored after the call has failed
        raise
    finally:
        pool.shutdown(wait=False)  # but Ctrl-C does not wait for a slow batch
    return results
