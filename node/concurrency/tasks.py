"""Background tasks with an owner that ends them and reports their failure."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from node.wire.errors import Refusal

log = logging.getLogger(__name__)
T = TypeVar("T")


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def repeat(self, step: Callable[[], Awaitable[float]], wake: asyncio.Event) -> None:
        """Run `step` for ever. It returns the seconds to sleep; setting `wake` ends the sleep."""

        async def loop() -> None:
            while True:
                wake.clear()
                try:
                    rest = await step()
                except Exception as error:
                    _report(error)
                    await asyncio.sleep(1)
                    continue
                with suppress(TimeoutError):
                    async with asyncio.timeout(rest):
                        await wake.wait()
                await asyncio.sleep(0)

        self.start(loop())

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def close(self) -> None:
        self.cancel()
        await asyncio.gather(*self._running, return_exceptions=True)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        _report_failure(task)


def _report_failure(work: asyncio.Future[Any]) -> None:
    if not work.cancelled() and (error := work.exception()):
        _report(error)


def _report(error: BaseException) -> None:
    if isinstance(error, Refusal):
        log.warning("postponed", extra={"reason": str(error)})
    else:
        log.error("task failed", exc_info=error)


async def attempt(work: Awaitable[T]) -> T | Refusal:
    """The result, or the refusal as a value."""
    try:
        return await work
    except Refusal as refusal:
        return refusal


async def shielded(work: Awaitable[T]) -> T:
    """Await `work`. If the caller is cancelled, the work goes on and any failure is logged."""
    future = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(future)
    except asyncio.CancelledError:
        future.add_done_callback(_report_failure)
        raise


def all_of(calls: Sequence[Awaitable[None]]) -> Awaitable[object]:
    """Run the calls concurrently. A single call is awaited directly, to save creating a task."""
    return calls[0] if len(calls) == 1 else asyncio.gather(*calls)
