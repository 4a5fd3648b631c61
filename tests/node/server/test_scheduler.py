"""Small changes are left to gather, unless they are urgent or somebody waits for them."""

import asyncio
from types import SimpleNamespace

import pytest

from node.cluster.placement import Placement
from node.cluster.settings import Settings
from node.server import scheduler as module
from node.server.runner import Runner
from node.server.scheduler import Scheduler
from node.shard.snapshot import UserSnapshot
from tests.support.blend import stars


class LoneNode:
    """A real engine and scheduler, whose only peer is the engine itself."""

    config = SimpleNamespace(settings=Settings(), epoch=0)
    placement = Placement.of(frozenset("a"), frozenset("a"))
    placed_at = 0.0

    def __init__(self):
        self.runner = Runner("a", self)
        self.engine = self.runner.engine
        self.engine.load(self.placement.owned_by("a"), [], None)
        self.scheduler = Scheduler(self.runner, self, lambda: False, lambda: False, lambda: None)
        self.profiles = {}

    async def try_call(self, node, request, deadline, routed_by):
        return await self.runner.run(self.engine.handle(request), deadline)

    async def rate(self, rows):
        for user, item, rating in rows:
            self.profiles.setdefault(user, {})[item] = rating
        await self.take_in(list({user for user, _, _ in rows}))

    async def take_in(self, users):
        ratings = {user: (it, it.values()) for user in users if (it := self.profiles.get(user))}
        await self.runner.do(self.engine.take_in, UserSnapshot.of(users, ratings, {}, [], {}))
        self.scheduler.wake()

    async def knows(self, item):
        return await self.runner.do(lambda: item in self.engine.items.items.name)

    async def wait_until(self, condition, hurry=False):
        async with asyncio.timeout(60):
            while not await condition():
                if hurry:
                    self.scheduler.hurry()
                await asyncio.sleep(0.01)

    async def is_settled(self):
        summary, current = await self.scheduler.summary()
        working = await self.runner.do(lambda: self.engine.learning_busy or self.engine.gossip_busy)
        return current and summary.ratings and not working


@pytest.fixture
async def paced(monkeypatch):
    """A settled node that has used up its turns, and has left the rating of `late` to gather."""
    monkeypatch.setattr(module, "_TURN_PERIOD", 3600.0)
    monkeypatch.setattr(module, "_TURN_BURST", 1)
    node = LoneNode()
    await node.rate(stars(users=100))
    await node.wait_until(node.is_settled, hurry=True)
    node.scheduler.hurry()
    await node.rate([("u1", "first", 3)])
    await node.wait_until(lambda: node.knows("first"))
    await node.rate([("u2", "late", 3)])
    await asyncio.sleep(0.5)
    assert not await node.knows("late")
    yield node
    node.scheduler.close()
    node.runner.close()


async def test_a_change_that_was_left_to_gather_is_sent_when_somebody_waits(paced):
    paced.scheduler.hurry()
    await paced.wait_until(lambda: paced.knows("late"))


async def test_a_deletion_is_sent_at_once_with_whatever_has_gathered(paced):
    del paced.profiles["u3"]
    await paced.take_in(["u3"])
    await paced.wait_until(lambda: paced.knows("late"))
