"""What single ratings cost a settled cluster: one at a time, and as a steady stream."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from typing import TypeVar

import numpy as np

from loadgen.bench.job import settled_cluster, spent
from loadgen.bench.results import SECONDS, Measure, seconds
from loadgen.evaluation.driver import Task

T = TypeVar("T")

WRITES, IDLE_SHARE = 120, 0.25
STREAM_NODES, STREAM_RATE, STREAM_SECONDS = 4, 200, 120
_CALLERS = 32
_WRITES_A_READ = 4


def one_write(task: Task, counts: Sequence[int], python: str) -> Iterator[Measure]:
    """One hidden rating a second, less what the cluster spends when idle."""
    for nodes in counts:
        with settled_cluster(task, nodes, python) as cluster:
            client = cluster.client()
            start, started = client.status(), time.perf_counter()
            for row in _paced(_shuffled(task)[:WRITES], 1):
                client.rate(*row)
            written = client.wait_until_settled()
            time.sleep(IDLE_SHARE * (time.perf_counter() - started))
            rested = client.status()
        cost = {
            field: (spent(start, written, field) - spent(written, rested, field) / IDLE_SHARE)
            / WRITES
            for field in ("cpu_seconds", "bytes", "messages")
        }
        beside: dict[str, float | None] = {"kB": cost["bytes"] / 1e3, "messages": cost["messages"]}
        name = f"one rating on {nodes} node(s)"
        yield Measure(name, "CPU ms", [1e3 * cost["cpu_seconds"]], beside)


def stream(task: Task, python: str) -> Iterator[Measure]:
    """The figure is the time that the cluster needs to settle once the writes end."""
    with settled_cluster(task, STREAM_NODES, python) as cluster:
        client, rows = cluster.client(retries=0), cycle(_shuffled(task))
        backlog: list[int] = []

        def call(number: int, user: str, item: str, rating: float) -> float:
            taken = seconds(lambda: client.rate(user, item, rating))
            if not number % _WRITES_A_READ:
                client.recommend(user)
            if not number % (5 * STREAM_RATE):
                backlog.append(client.status().pending)
            return taken

        before, started = client.status(), time.perf_counter()
        with ThreadPoolExecutor(_CALLERS) as pool:
            numbers = _paced(range(STREAM_RATE * STREAM_SECONDS), STREAM_RATE)
            calls = [pool.submit(call, number, *next(rows)) for number in numbers]
        duration = time.perf_counter() - started
        draining = seconds(client.wait_until_settled)
        cpu = spent(before, client.status(), "cpu_seconds")
    latencies = [done.result() for done in calls if not done.exception()]
    first, second = np.array_split(backlog, 2)
    beside: dict[str, float | None] = {
        "writes/s": len(latencies) / duration,
        "p99 ms": 1e3 * float(np.percentile(latencies, 99)),
        "errors": len(calls) - len(latencies),
        "most pending, first half": int(first.max()),
        "second half": int(second.max(initial=0)),
        "CPU ms a write": 1e3 * cpu / len(calls),
    }
    yield Measure(f"settling after {STREAM_SECONDS} s of writes", SECONDS, [draining], beside)


def _shuffled(task: Task) -> list[tuple[str, str, float]]:
    return task.test["user", "item", "rating"].sample(fraction=1, shuffle=True, seed=0).rows()


def _paced(things: Sequence[T], rate: float) -> Iterator[T]:
    started = time.perf_counter()
    for number, thing in enumerate(things, 1):
        yield thing
        time.sleep(max(started + number / rate - time.perf_counter(), 0))
