"""`/ask` over a data set's declared links."""

import time
from collections.abc import Iterator

import numpy as np
import polars as pl

from loadgen import loader
from loadgen.bench.job import fill
from loadgen.bench.results import Measure
from loadgen.bench.serving import gets
from loadgen.bench.traffic import Traffic
from loadgen.evaluation.driver import Task
from loadgen.local import DEFAULT_NODES, LocalCluster

CATEGORIES = 100
QUERIES = 500


def measure(task: Task, links: pl.DataFrame, traffic: Traffic) -> Iterator[Measure]:
    """Each item is put in one of `CATEGORIES` by a seeded draw. Askers are users with a link."""
    random = np.random.default_rng(0)

    def categories(count: int) -> pl.Series:
        return pl.Series(random.integers(CATEGORIES, size=count)).cast(pl.String)

    items = task.train["item"].unique(maintain_order=True)
    catalogue = pl.DataFrame({"item": items, "categories": categories(len(items))})
    askers = (
        links["user"].unique(maintain_order=True).sample(QUERIES, with_replacement=True, seed=0)
    )
    queries = pl.DataFrame({"user": askers, "category": categories(QUERIES)})
    with LocalCluster(DEFAULT_NODES) as cluster:
        cluster.wait_ready()
        client = cluster.client()
        fill(client, task)
        loader.send(client, None, links, catalogue.with_columns(pl.concat_list("categories")))
        before = client.wait_until_settled().messages
        answers, times = [], []
        for query in queries.iter_rows(named=True):
            started = time.perf_counter()
            answers.append(client.request("GET", "/ask", query))
            times.append((time.perf_counter() - started) * 1000)
        # A node's count leaves out the front door's messages, which the answers report.
        between = client.status().messages - before
        found = pl.DataFrame(answers, infer_schema_length=None)
        beside: dict[str, float | None] = {
            "p99 ms": float(np.percentile(times, 99)),
            "answered": found["item"].count() / QUERIES,
            "partial": float(found["partial"].sum()),
            "users asked": float(found["asked"].sum()) / QUERIES,
            "messages": (float(found["messages"].sum()) + between) / QUERIES,
        }
        yield Measure("GET /ask, one caller", "ms", [float(np.median(times))], beside)
        address = cluster.bootstrap.address
        yield traffic.measure("GET /ask, 8 callers", address, gets("/ask", queries), 8)
