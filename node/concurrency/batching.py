"""Serve concurrent small requests as one batch, so that they share its fixed cost."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from node.concurrency.tasks import Tasks

G = TypeVar("G", bound=Hashable)
Q = TypeVar("Q")
A = TypeVar("A")


class Batcher(Generic[G, Q, A]):
    """Requests of one group that arrive in the same turn of the event loop form one batch.

    `work` returns one answer for each request, and an answer that is an exception is raised to that
    caller. A group's next batch keeps growing while it waits for the previous one to finish. It
    waits at most `max_wait` seconds, or by default without limit.
    """

    def __init__(
        self,
        work: Callable[[G, list[Q]], Awaitable[Sequence[A | Exception]]],
        tasks: Tasks,
        max_wait: float | None = None,
    ) -> None:
        self._work = work
        self._tasks = tasks
        self._max_wait = max_wait
        self._latest: dict[G, asyncio.Task[None]] = {}
        self._waiting: dict[G, list[tuple[Q, asyncio.Future[A]]]] = {}

    def ask(self, group: G, question: Q) -> asyncio.Future[A]:
        future: asyncio.Future[A] = asyncio.get_running_loop().create_future()
        if group not in self._waiting:
            self._waiting[group] = []
            self._latest[group] = self._tasks.start(self._serve(group, self._latest.get(group)))
        self._waiting[group].append((question, future))
        return future

    async def _serve(self, group: G, last: asyncio.Task[None] | None) -> None:
        if last:
            await asyncio.wait([last], timeout=self._max_wait)
        await self._answer(group, self._waiting.pop(group))
        if self._latest.get(group) is asyncio.current_task():
            del self._latest[group]

    async def _answer(self, group: G, batch: list[tuple[Q, asyncio.Future[A]]]) -> None:
        answers: Sequence[A | Exception]
        try:
            answers = await self._work(group, [question for question, _ in batch])
        except Exception as error:
            answers = [error] * len(batch)
        for (_, future), answer in zip(batch, answers, strict=True):
            if future.done():  # the caller was cancelled
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)
