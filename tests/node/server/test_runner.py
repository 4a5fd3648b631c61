"""Large questions take turns, and are stopped when their time is up."""

import asyncio
import math
import time
from types import SimpleNamespace

import pytest

from node.cluster.placement import Placement
from node.cluster.settings import Settings
from node.query.recursion import CELLS
from node.server.runner import LANES, Runner
from node.wire.steps import in_time

PLACES = LANES[math.inf]


class HeldPeers:
    """Peers that answer once `go` is set."""

    config = SimpleNamespace(settings=Settings(), epoch=0)
    placement = Placement.of(frozenset("a"), frozenset("a"))

    def __init__(self):
        self.go = asyncio.Event()
        self.asked = asyncio.Queue()

    async def call_each(self, requests, deadline, routed_by):
        self.asked.put_nowait(requests["a"])
        await self.go.wait()
        return requests


@pytest.fixture
def peers():
    return HeldPeers()


@pytest.fixture
async def start(peers):
    runner, tasks = Runner("a", peers), []

    def question(name, cells, chunks):
        heard = []
        while len(heard) < chunks and (yield from in_time(cells)):
            heard.append((yield {"a": name}).get("a"))
        return heard

    def start(name, cells, seconds=60, chunks=1):
        work = runner.run(question(name, cells, chunks), time.monotonic() + seconds)
        tasks.append(asyncio.create_task(work))
        return tasks[-1]

    yield start
    for task in tasks:
        task.cancel()
    runner.close()


async def asked(peers, count):
    async with asyncio.timeout(30):
        return [await peers.asked.get() for _ in range(count)]


async def test_large_questions_wait_for_a_place_and_small_ones_pass_them(peers, start):
    large = [start(number, CELLS) for number in range(PLACES + 2)]
    start("small", 5_000)
    assert await asked(peers, PLACES + 1) == [*range(PLACES), "small"]
    large[0].cancel()
    assert await asked(peers, 1) == [PLACES]
    peers.go.set()
    assert await large[-1] == [PLACES + 1]


async def test_a_long_question_gives_up_its_place_between_chunks(peers, start):
    for _ in range(PLACES):
        start("long", CELLS, chunks=math.inf)
    short = start("short", CELLS, seconds=20)
    peers.go.set()
    assert await short == ["short"]


async def test_a_question_that_gets_no_place_ends_without_asking_peers(peers, start):
    for number in range(PLACES):
        start(number, CELLS)
    await asked(peers, PLACES)
    async with asyncio.timeout(30):
        heard = await start("late", CELLS, seconds=0.2, chunks=math.inf)
    assert not any(heard)
    assert peers.asked.empty()
