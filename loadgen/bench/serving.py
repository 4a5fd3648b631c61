"""Every route that an application calls, on a cluster that holds the training ratings."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product

import polars as pl

from loadgen.bench import bare
from loadgen.bench.job import fill
from loadgen.bench.results import SECONDS, Measure, rate, seconds
from loadgen.bench.traffic import Traffic, request
from loadgen.evaluation.driver import METHODS, Task
from loadgen.local import LocalCluster
from node.cluster.placement import COPIES
from trustmesh import Client

SAMPLE = 50_000
_BATCHES = (50_000, 20_000, 2_000)
"""Pairs in a timed batch, by ttl."""


def random_pairs(task: Task) -> pl.DataFrame:
    """Users and items drawn uniformly and independently, so that caches get no unfair hits."""
    return pl.DataFrame(
        task.train[name].unique(maintain_order=True).sample(SAMPLE, with_replacement=True, seed=n)
        for n, name in enumerate(("user", "item"))
    )


def gets(path: str, rows: pl.DataFrame, **options: object) -> list[bytes]:
    return [request("GET", path, row | options) for row in rows.iter_rows(named=True)]


def measure(task: Task, nodes: int, traffic: Traffic) -> Iterator[Measure]:
    """One node is called directly, and several through the front door."""
    pairs = random_pairs(task)
    with bare.constant_server() as address:
        constant = traffic.measure("aiohttp alone", address, gets("/predict", pairs))
    sqlite = bare.sqlite_load(task.train, traffic.repeats)
    yield from (constant, sqlite)
    with LocalCluster(nodes) as cluster:
        cluster.wait_ready()
        server = cluster.nodes[0] if nodes == 1 else cluster.bootstrap
        client, address = cluster.client(server), server.address
        loads = []
        for _ in range(traffic.repeats):
            client.reset()
            loads.append(
                task.train.height * min(nodes, COPIES) / seconds(partial(fill, client, task))
            )
        load = Measure("bulk load, each copy counted", "rows/s", loads)
        yield from (load, load.over(sqlite))
        asked = gets("/predict", pairs)
        with ThreadPoolExecutor(1) as pool:
            settled = pool.submit(client.wait_until_settled)
            yield traffic.measure("GET /predict, converging", address, asked, 8, settled.done)
        yield from _reads(client, address, pairs, traffic, constant)
        yield from _writes(client, address, task, pairs, traffic)
        yield from _commands(cluster, client, traffic.repeats)


def _reads(
    client: Client, address: str, pairs: pl.DataFrame, traffic: Traffic, constant: Measure
) -> Iterator[Measure]:
    users, few = pairs.select("user"), pairs.head(5_000)
    for path, rows in (("/predict", pairs), ("/recommend", users)):
        asked = gets(path, rows)
        ours = traffic.measure(f"GET {path}", address, asked)
        yield from (ours, ours.over(constant))
        yield traffic.measure(f"GET {path}, one caller", address, asked[::-1], 1)
    for method, ttl in product(METHODS, range(len(_BATCHES))):
        name, batch = f"/predict, {method}, ttl {ttl}", pairs.head(_BATCHES[ttl])
        asked = gets("/predict", few, method=method, ttl=ttl)
        yield traffic.measure(f"GET {name}, 8 callers", address, asked, 8)
        work = partial(client.predict_many, batch, method=method, ttl=ttl)
        yield rate(f"POST {name}", "pairs", batch.height, work, traffic.repeats)
    some = users.head(5_000)
    yield rate(
        "POST /recommend",
        "users",
        some.height,
        lambda: client.recommend_many(some),
        traffic.repeats,
    )
    dashboard = {
        "/status": [request("GET", "/status", {})],
        "/ratings": gets("/ratings", some),
        "/neighbours": gets("/neighbours", some),
        "/predict, explained": gets("/predict", few, method="thesis", explain="true"),
    }
    for name, asked in dashboard.items():
        yield traffic.measure(f"GET {name}, one caller", address, asked, 1)


def _writes(
    client: Client, address: str, task: Task, pairs: pl.DataFrame, traffic: Traffic
) -> Iterator[Measure]:
    top = task.scale[1]
    fresh = [
        _freshness(client, user, item, top) for user, item in pairs.head(traffic.repeats).rows()
    ]
    for number, name in enumerate(("its user's next answer", "it shapes others'", "settled")):
        yield Measure(f"a new rating, until {name}", SECONDS, [f[number] for f in fresh])
    rows = pairs.head(20_000).rows(named=True)
    posts = [request("POST", "/ratings", {}, [row | {"rating": top}]) for row in rows]
    yield traffic.measure("POST /ratings, one row, one caller", address, posts, 1)
    yield traffic.measure("POST /ratings, one row", address, posts[::-1])
    reads = gets("/predict", pairs.tail(18_000))
    tenth = enumerate(posts[len(posts) // 2 :][: len(reads) // 9])
    mixed = [one for n, post in tenth for one in (post, *reads[9 * n : 9 * n + 9])]
    yield traffic.measure("one write to nine predictions", address, mixed)
    deletes = [request("DELETE", "/ratings", row) for row in rows]
    yield traffic.measure("DELETE /ratings", address, deletes)
    erasures = [request("DELETE", "/users", {"user": row["user"]}) for row in rows[:100]]
    yield replace(traffic, seconds=0, repeats=1).measure("DELETE /users", address, erasures)


def _freshness(client: Client, user: str, item: str, rating: float) -> tuple[float, float, float]:
    """Seconds until the user's next answer, until the item's home counts it, and until settled."""
    client.delete_rating(user, item)
    client.wait_until_settled()
    before, started = client.predict(None, item), time.perf_counter()
    client.rate(user, item, rating)
    client.predict(user, item)
    own = time.perf_counter() - started
    while client.predict(None, item).support == before.support:
        time.sleep(0.01)
    others = time.perf_counter() - started
    client.wait_until_settled()
    return own, others, time.perf_counter() - started


def _commands(cluster: LocalCluster, client: Client, repeats: int) -> Iterator[Measure]:
    def run(*arguments: str) -> None:
        subprocess.run([sys.executable, "-P", "-m", *arguments], check=True, capture_output=True)

    count = client.wait_until_settled().ratings
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/ratings.csv"
        export = partial(run, "loadgen", "export", file, "--cluster", client.url)
        yield rate("loadgen export", "rows", count, export, repeats)
        describe = partial(run, "loadgen", "describe", "--ratings", file)
        yield rate("loadgen describe", "rows", count, describe, repeats)
    for program in ("loadgen", "node"):
        times = [seconds(partial(run, program, "--help")) for _ in range(repeats)]
        yield Measure(f"{program} --help", SECONDS, times)
    ready, settled = [], []
    for _ in range(repeats):
        ready.append(seconds(cluster.nodes[0].restart) + seconds(cluster.wait_ready))
        settled.append(ready[-1] + seconds(cluster.client().wait_until_settled))
    yield Measure("restart of a node, until ready", SECONDS, ready)
    yield Measure("restart of a node, until settled", SECONDS, settled)
