"""Clients that write, delete, read and ask for predictions without a break, through any process."""

import asyncio
import threading
import time
from collections import Counter
from itertools import count
from random import Random

import aiohttp

from tests.chaos.history import Change, Read, Rewind
from tests.support.cluster import until

USERS = [f"user-{number}" for number in range(150)]
STEADY = [f"steady-{number}" for number in range(100)]
"""These users' one rating never changes, so no fault excuses an answer that lacks it."""
_PERIOD = 0.025
_REST = 1.5
"""Seconds that a user waits after a failure, by when that attempt can no longer overtake."""
_MIX = {"rate": 35, "add": 10, "delete": 15, "erase": 2, "read": 30, "predict": 8, "steady": 25}


class Clients:
    """`rate` overwrites a few items again and again; what `add` writes must last to the end."""

    def __init__(self, rig, seed):
        self.history = []
        self.statuses = Counter()
        """Of the answers; None for a broken connection."""
        self.steady_reads = 0
        self.empty_profiles = []
        self._paused = self._has_steady = False
        self._rig = rig
        self._random = Random(seed)
        self._numbers = count(1)
        self._idle = list(USERS)
        self._unaudited = set()
        self._calm = object()
        self._stopping = False
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()), daemon=True)

    def __enter__(self):
        self.store_steady_ratings()
        self._thread.start()
        return self

    def __exit__(self, error, *_):
        self._stopping = True
        if not error:
            self._thread.join()

    def store_steady_ratings(self):
        with self._rig.door.client(retries=12) as client:
            client.add_ratings((user, "kept", 5) for user in STEADY)
            self.pause()
            client.wait_until_settled(90)
        self.history += [Change(user, "kept", 5) for user in STEADY]
        self._has_steady, self._paused = True, False

    def start_afresh(self):
        """Go on after a reset, without the steady ratings until they are stored again."""
        self.history.append(Rewind(0))
        self._has_steady = self._paused = False

    def pause(self):
        """Return once no request is under way. The next audit resumes the work."""
        self._paused = True
        time.sleep(4 * _PERIOD)
        until(lambda: len(self._idle) == len(USERS), 90)

    def excuse_stale_reads(self):
        """Until the next audit."""
        self._calm = None

    def audit(self):
        """Read every user once, allowing nothing out of date. The other work goes on."""
        self._calm = object()
        self._unaudited, self._paused = set(USERS), False
        until(lambda: not self._unaudited, 90)

    async def _run(self):
        connector = aiohttp.TCPConnector(limit=0, keepalive_timeout=10)
        self._http = aiohttp.ClientSession(connector=connector)
        async with self._http, asyncio.TaskGroup() as group:
            while not self._stopping:
                turns = [(user, "read") for user in self._idle if user in self._unaudited][:10]
                if others := [user for user in self._idle if user not in self._unaudited]:
                    (kind,) = self._random.choices(list(_MIX), list(_MIX.values()))
                    turns.append((self._random.choice(others), kind))
                for user, kind in dict(() if self._paused else turns).items():
                    self._idle.remove(user)
                    group.create_task(self._turn(user, kind))
                await asyncio.sleep(_PERIOD)

    async def _turn(self, user, kind):
        number = next(self._numbers)
        item = f"once-{number}" if kind == "add" else f"item-{self._random.randrange(4)}"
        query = {"user": user, "item": item}
        if kind == "read":
            answer = await self._read(user)
        elif kind == "steady" and self._has_steady:
            answer = await self._read_steady()
        elif kind in ("predict", "steady"):
            answer = await self._call("GET", "/predict", params=query)
        else:
            rating = None
            if kind == "erase":
                item, answer = None, await self._call("DELETE", "/users", params={"user": user})
            elif kind == "delete":
                answer = await self._call("DELETE", "/ratings", params=query)
            else:
                rating = self._random.randint(1, 4) + number / 2**20
                answer = await self._call("POST", "/ratings", json=[query | {"rating": rating}])
            self.history.append(Change(user, item, rating, answer is not None))
        if answer is None:
            await asyncio.sleep(_REST)
        self._idle.append(user)

    async def _read(self, user):
        calm, unaudited = self._calm, self._unaudited
        answer = await self._call("GET", "/ratings", params={"user": user})
        if answer is not None:
            exact = calm is not None and calm is self._calm
            self.history.append(Read(user, _by_item(answer), exact))
            unaudited.discard(user)
        return answer

    async def _read_steady(self):
        query = {"user": self._random.choice(STEADY)}
        if self._random.random() < 0.5:
            answer = await self._call("GET", "/ratings", params=query)
            right = answer and _by_item(answer) == {"kept": 5}
        else:
            answer = await self._call("GET", "/predict", params=query | {"item": "kept"})
            right = answer and (answer["basis"] == "own" or answer["partial"])
        if answer:
            self.steady_reads += 1
            if not right:
                self.empty_profiles.append((time.strftime("%X"), answer))
        return answer

    async def _call(self, method, path, **request):
        """The answer, or None for any failure. Nothing is retried."""
        addresses = [process.link.target for process in self._rig.processes]
        if not any(addresses):
            return None
        url = f"http://{self._random.choice(list(filter(None, addresses)))}{path}"
        try:
            async with self._http.request(method, url, **request) as response:
                answer = await response.json(content_type=None)
        except aiohttp.ClientError:
            self.statuses[None] += 1
            return None
        self.statuses[response.status] += 1
        return answer if response.status == 200 else None


def _by_item(answer):
    return {row["item"]: row["rating"] for row in answer["ratings"]}
