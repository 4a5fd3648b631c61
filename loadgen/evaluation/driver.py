"""Runs one evaluation through the public API alone. Hidden ratings' values are never sent."""

import time
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from loadgen import loader
from loadgen.data.datasets import Dataset
from loadgen.data.matrix import Indexed
from loadgen.data.ratings import Scale
from loadgen.data.scale import fit_scale
from loadgen.data.split import Split
from loadgen.display import Stage, say
from loadgen.errors import UserError
from loadgen.evaluation import metrics
from loadgen.evaluation.scores import Scorer
from node.neighbours.exact import exact_neighbours
from node.server.usage import peak_memory
from node.wire.limits import MAX_DEADLINE
from trustmesh import Client, Error, NotSettled

METHODS = ("thesis", "blend")
OVERLAY_SAMPLE = 200
"""Users whose neighbourhoods are compared with the exact ones."""


@dataclass(frozen=True)
class Plan:
    methods: list[str]
    ttls: list[int | None]
    """None is the method's default."""
    settings: dict[str, Any]
    top: int | None
    seed: int
    timeout: float


@dataclass(frozen=True)
class Task:
    train: pl.DataFrame
    test: pl.DataFrame
    links: pl.DataFrame | None
    scale: Scale

    @classmethod
    def of(cls, source: Dataset, parts: Split, scale: Scale | None, with_links: bool) -> Self:
        if scale is None:
            scale = fit_scale(parts.train["rating"].to_numpy())
            if not parts.train["rating"].is_between(*scale).all():
                # The training part is too small to show the file's scale.
                scale = source.ratings.scale
        # With each user's pairs in one batch, a node searches their neighbourhood once.
        test = loader.by_partition(parts.test)
        return cls(parts.train, test, source.links if with_links else None, scale)


def evaluate(client: Client, task: Task, plan: Plan) -> dict[str, Any]:
    """Reset the cluster, load, settle, ask and score. The result is ready to write as JSON."""
    epoch = client.reset(purpose="evaluation", keep_live_data=True)
    client.configure(**plan.settings, scale=task.scale)
    settings = client.settings()
    say(f"The scale is {task.scale[0]:g} to {task.scale[1]:g}.")
    started = time.monotonic()
    loader.send(client, task.train, task.links)
    loaded = time.monotonic()

    with Stage("Settling") as settling:
        indexed = Indexed.of(task.train)  # this overlaps with the cluster's settling
        scorer = Scorer(indexed, task.test, task.scale)
        try:
            status = client.wait_until_settled(plan.timeout, progress=settling.watch)
        except NotSettled as error:
            say(f"Measuring anyway, though {error}")
            status = client.status()

    methods = _predict(client, task, plan, scorer)
    seconds = {
        "load": loaded - started,
        "converge": settling.seconds,
        "predict": sum(scores["seconds"] for scores in methods.values()),
    }
    top = None
    if plan.top:
        with Stage(f"Recommending {plan.top}", len(scorer.ranked_users)) as stage:
            lists = client.recommend_many(
                scorer.ranked_users, plan.top, keep_going=True, progress=stage.advance
            )
        top, seconds["recommend"] = scorer.recommendations(lists, plan.top), stage.seconds
    with Stage("Scoring") as stage:
        baselines = scorer.baselines()
        quality = _overlay_quality(client, indexed, settings, plan.seed)
    seconds["score"] = stage.seconds

    try:
        last = client.status()
    except Error as error:
        say(f"Traffic and memory are as they were before predicting: {error}")
        last = status
    if last.epoch != epoch:
        raise UserError("the cluster was reset during this evaluation, so its figures are void")
    return {
        "train": task.train.height,
        "test": task.test.height,
        "links": 0 if task.links is None else task.links.height,
        "nodes": status.nodes,
        "nodes_at_end": last.nodes,
        "settings": settings,
        "methods": methods,
        "baselines": baselines,
        "top": top,
        "settled": status.settled,
        "rounds": status.rounds,
        "sweeps": status.sweeps,
        "overlay_quality": quality,
        "messages": last.messages,
        "bytes": last.bytes,
        "memory": {
            "nodes": sum(member.memory or 0 for member in last.members),
            "driver": peak_memory(),
        },
        "seconds": seconds,
    }


def _predict(client: Client, task: Task, plan: Plan, scorer: Scorer) -> dict[str, dict[str, Any]]:
    pairs = task.test.select("user", "item")
    results = {}
    for method in plan.methods:
        for ttl in plan.ttls:
            name = method if len(plan.ttls) == 1 else f"{method} ttl={ttl}"
            with Stage(f"Predicting with {name}", pairs.height) as stage:
                answers = client.predict_many(
                    pairs,
                    method=method,
                    ttl=ttl,
                    deadline=MAX_DEADLINE,
                    keep_going=True,
                    progress=stage.advance,
                )
            for error in answers["error"].drop_nulls().unique(maintain_order=True).head(3):
                say(f"A request failed: {error}")
            scores = scorer.predictions(answers)
            results[name] = {"method": method, "ttl": ttl, **scores, "seconds": stage.seconds}
    return results


def _overlay_quality(
    client: Client, indexed: Indexed, settings: dict[str, Any], seed: int
) -> float | None:
    sample = np.random.default_rng(seed).permutation(len(indexed.users))[:OVERLAY_SAMPLE]
    try:
        found = [
            neighbour.similarity
            for user in indexed.users.gather(sample)
            for neighbour in client.neighbours(user).neighbours
        ]
    except Error as error:
        say(f"Overlay quality was not measured: {error}")
        return None
    _, exact = exact_neighbours(
        indexed.matrix, sample, settings["neighbours"], settings["similarity"], settings["scale"]
    )
    return metrics.overlay_quality(np.array(found), exact)
