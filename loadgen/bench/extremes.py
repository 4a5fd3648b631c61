"""Inputs at the edge: a user who rated a great deal, and an item that everyone rated."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from loadgen.bench.job import NODES, fill
from loadgen.bench.results import SECONDS, Measure, seconds
from loadgen.bench.serving import gets, random_pairs
from loadgen.bench.traffic import Traffic
from loadgen.evaluation.driver import Task
from loadgen.local import LocalCluster

HEAVY = 20_000
_USER, _ITEM = "rates everything", "rated by everyone"


def measure(task: Task, traffic: Traffic) -> Iterator[Measure]:
    random, ratings = np.random.default_rng(0), task.train["rating"].to_numpy()
    known = task.train["item"].unique(maintain_order=True).head(HEAVY).to_list()
    items = known + [f"extra {number}" for number in range(HEAVY - len(known))]
    users = task.train["user"].unique(maintain_order=True)
    pairs = random_pairs(task).head(5_000)
    cases = {
        f"a user with {HEAVY:,} ratings": (
            pl.DataFrame({"user": _USER, "item": items}),
            pairs.with_columns(user=pl.lit(_USER)),
        ),
        "an item that everyone rated": (pl.DataFrame({"user": users, "item": _ITEM}), pairs),
    }
    with LocalCluster(NODES) as cluster:
        cluster.wait_ready()
        client, address = cluster.client(), cluster.bootstrap.address
        fill(client, task)
        client.wait_until_settled()
        for name, (rows, asked) in cases.items():
            rated = rows.with_columns(rating=random.choice(ratings, rows.height))
            stored = seconds(partial(client.add_ratings, rated))
            settled = stored + seconds(client.wait_until_settled)
            memory = sum(member.memory or 0 for member in client.status().members) / 2**20
            yield Measure(f"{name}: until settled", SECONDS, [settled], {"peak MiB": memory})
            calls = {
                "GET /predict": gets("/predict", asked),
                "GET /predict, thesis": gets("/predict", asked, method="thesis"),
                "GET /recommend": gets("/recommend", asked.select("user")),
            }
            for call, requests in calls.items():
                yield traffic.measure(f"{name}: {call}, one caller", address, requests, 1)
            again = rated.row(0)[0], "one more", task.scale[1]
            change = seconds(partial(client.rate, *again)) + seconds(client.wait_until_settled)
            yield Measure(f"{name}: one more rating, until settled", SECONDS, [change])
