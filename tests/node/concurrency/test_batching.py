import asyncio

import pytest

from node.concurrency.batching import Batcher
from node.concurrency.tasks import Tasks


class Desk:
    """Doubles each number, but waits until the test lets it proceed."""

    def __init__(self, max_wait):
        self.batches, self.open, self.taken = [], asyncio.Event(), asyncio.Semaphore(0)
        self.ask = Batcher(self._work, Tasks(), max_wait).ask

    async def _work(self, group, questions):
        self.batches.append(questions)
        self.taken.release()
        await self.open.wait()
        return [ValueError(number) if number < 0 else 2 * number for number in questions]


async def test_questions_gather_while_their_group_is_served_and_other_groups_go_ahead():
    desk = Desk(max_wait=None)
    answers = [desk.ask("a", 1), desk.ask("a", 2)]
    for number in (3, 4):
        await desk.taken.acquire()
        answers += [desk.ask("a", number), desk.ask(number, 0)]
    await desk.taken.acquire()
    assert desk.batches == [[1, 2], [0], [0]]
    desk.open.set()
    assert await asyncio.gather(*answers) == [2, 4, 6, 0, 8, 0]
    assert desk.batches[-1] == [3, 4]


async def test_a_batch_that_hangs_holds_up_the_next_only_for_the_patience():
    desk = Desk(max_wait=0.001)
    first = desk.ask("a", -1)
    await desk.taken.acquire()
    second = desk.ask("a", 1)
    await asyncio.wait_for(desk.taken.acquire(), 10)
    desk.open.set()
    assert await second == 2
    with pytest.raises(ValueError, match="-1"):
        await first
