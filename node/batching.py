"""Serve concurrent small requests as one batch, so that they share its fixed cost."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable, Sequence
from typing import Generic, TypeVar

from node.tasks import Tasks

G = TypeVar("G", bound=Hashable)
Q = TypeVar("Q")
A = TypeVar("A")


class Batcher(Generic[G, Q, A]):
    """Questions of one group that arrive in the same turn of the event loop go together.

    `work` gives one answer for each question; one that is an exception is raised to its asker.
    A group's next batch waits for the last one, and grows meanwhile: for `patience` seconds, or by
    default for as long as it takes.
    """

    def __init__(
        self,
        work: Callable[[G, list[Q]], Awaitable[Sequence[A | Exception]]],
        tasks: Tasks,
        patience: float | None = None,
    ) -> None:
        self._work = work
        self._tasks = tasks
        self._patience = patience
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
            await asyncio.wait([last], timeout=self._patience)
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
            if future.done():  # the asker has gone
                continue
            if isinstance(answer, Exception):
                future.set_exception(answer)
            else:
                future.set_result(answer)
