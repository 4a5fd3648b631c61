"""How cost grows with the nodes, with the data, and with both together."""

import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import polars as pl

from loadgen.bench.job import NODES, whole_job
from loadgen.bench.results import SECONDS, Measure
from loadgen.data import synthetic
from loadgen.data.split import Protocol, split
from loadgen.display import Stage
from loadgen.evaluation.driver import Task
from loadgen.local import LocalCluster

USERS_PER_NODE, RATINGS_PER_USER = 2_500, 15
TIMES = 10


def by_nodes(task: Task, counts: Sequence[int], python: str) -> Iterator[Measure]:
    for nodes in counts:
        yield _cost(f"{nodes} node(s)", task, nodes, python)


def together(counts: Sequence[int]) -> Iterator[Measure]:
    for nodes in counts:
        users = USERS_PER_NODE * nodes
        made = synthetic.generate(users, ratings=users * RATINGS_PER_USER)
        parts = split(made, Protocol.HOLDOUT)
        task = Task(parts.train, parts.test, None, made.scale)
        yield _cost(f"{users:,} synthetic users on {nodes} node(s)", task, nodes)


def by_data(task: Task) -> Iterator[Measure]:
    """The larger inputs are `TIMES` copies of the users, with more items or with the same ones."""
    small = _cost(f"{task.train.height:,} ratings", task, NODES)
    yield small
    for raters_factor in (2, TIMES):
        train, test = (_copies(rows, raters_factor) for rows in (task.train, task.test))
        larger = replace(task, train=train, test=test)
        shape = f"{raters_factor} times the raters an item"
        large = _cost(f"{train.height:,} ratings, {shape}", larger, NODES)
        memory = (large.beside["peak MiB a node"] or 0) / (small.beside["peak MiB a node"] or 1)
        times = [large.values[0] / small.values[0]]
        yield from (
            large,
            Measure(f"{TIMES} times the ratings, {shape}", "x", times, {"memory": memory}),
        )


def _copies(rows: pl.DataFrame, raters_factor: int) -> pl.DataFrame:
    return pl.concat(
        rows.with_columns(pl.col("user") + f"#{copy}", pl.col("item") + f"#{copy // raters_factor}")
        for copy in range(TIMES)
    )


def _cost(name: str, task: Task, nodes: int, python: str = sys.executable) -> Measure:
    started = time.perf_counter()
    with Stage(name), LocalCluster(nodes, python=python) as cluster:
        outcome = whole_job(cluster, started, task)
    members = outcome.status.members

    def mean(field: str) -> float:
        return sum(getattr(member, field) or 0 for member in members) / len(members)

    beside: dict[str, float | None] = {
        "CPU s a node": mean("cpu_seconds"),
        "peak MiB a node": mean("memory") / 2**20,
        "MiB moved a node": mean("bytes") / 2**20,
        "cached ratings a node": mean("cached_ratings"),
        "most users over the mean": max(one.users or 0 for one in members) / mean("users"),
    }
    return Measure(name, SECONDS, [outcome.total], beside)
