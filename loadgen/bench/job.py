"""The whole job: from training ratings in memory to an answer for every hidden pair."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import polars as pl

from loadgen import loader
from loadgen.bench import peers
from loadgen.bench.libraries import TOP
from loadgen.bench.results import SECONDS, Measure, seconds
from loadgen.data.matrix import Indexed
from loadgen.display import Stage
from loadgen.evaluation import metrics
from loadgen.evaluation.driver import Task
from loadgen.evaluation.scores import Scorer
from loadgen.local import LocalCluster
from trustmesh import Client, Status

NODES = 2


@dataclass(frozen=True)
class Outcome:
    stages: dict[str, float]
    """Seconds to start, load, settle and predict."""
    answers: pl.DataFrame
    status: Status

    @property
    def total(self) -> float:
        return sum(self.stages.values())


def whole_job(cluster: LocalCluster, started: float, task: Task) -> Outcome:
    """`started` is when the cluster was told to start, by `time.perf_counter`."""
    cluster.wait_ready()
    client = cluster.client()
    stages = {"start": time.perf_counter() - started}
    stages["load"] = seconds(lambda: fill(client, task))
    stages["settle"] = seconds(client.wait_until_settled)
    started = time.perf_counter()
    answers = client.predict_many(task.test["user", "item"])
    stages["predict"] = time.perf_counter() - started
    return Outcome(stages, answers, client.status())


def fill(client: Client, task: Task) -> None:
    client.configure(scale=task.scale)
    client.add_ratings(loader.by_partition(task.train))


@contextmanager
def settled_cluster(task: Task, nodes: int, python: str) -> Iterator[LocalCluster]:
    with LocalCluster(nodes, python=python) as cluster:
        with Stage(f"Loading {nodes} node(s)"):
            cluster.wait_ready()
            fill(cluster.client(), task)
            cluster.client().wait_until_settled()
        yield cluster


def spent(before: Status, after: Status, counter: str) -> float:
    """How far a counter has risen, over the nodes that answered the second time."""
    earlier = {member.id: getattr(member, counter) or 0 for member in before.members}
    later = {member.id: getattr(member, counter) for member in after.members}
    return sum(value - earlier.get(node, 0) for node, value in later.items() if value is not None)


def measure(task: Task, libraries: Sequence[str], repeats: int) -> Iterator[Measure]:
    scorer = Scorer(Indexed.of(task.train), task.test, task.scale)
    users, outcomes, ranking = scorer.ranked_users, [], []
    for _ in range(repeats):
        started = time.perf_counter()
        with Stage(f"trustmesh on {NODES} nodes"), LocalCluster(NODES) as cluster:
            outcomes.append(whole_job(cluster, started, task))
            started = time.perf_counter()
            lists = cluster.client().recommend_many(users, TOP)
            ranking.append(time.perf_counter() - started)

    def precision(lists: pl.DataFrame) -> dict[str, float | None]:
        return {f"precision@{TOP}": scorer.recommendations(lists, TOP)["recommend"]["precision"]}

    def accuracy(answers: pl.DataFrame) -> dict[str, float | None]:
        paired = task.test.join(answers, ["user", "item"], "left", maintain_order="left")
        predicted = paired["rating_right"].clip(*task.scale).to_numpy()
        found = metrics.accuracy(paired["rating"].to_numpy(), predicted)
        return {"RMSE": found.rmse, "coverage": found.coverage}

    def rates(count: int, times: list[float]) -> list[float]:
        return [count / taken for taken in times]

    last, pairs = outcomes[-1], task.test.height
    totals = [one.total for one in outcomes]
    job = Measure("whole job", SECONDS, totals, accuracy(last.answers) | last.stages)
    asking = Measure(
        "POST /predict", "pairs/s", rates(pairs, [o.stages["predict"] for o in outcomes])
    )
    ranked = [o.total - o.stages["predict"] + r for o, r in zip(outcomes, ranking, strict=True)]
    top = Measure(f"whole job, top {TOP}", SECONDS, ranked, precision(lists))
    yield from (job, asking, top)
    for name in libraries:
        if not (runs := peers.runs(name, task, repeats)):
            continue
        answers, totals = runs[0].answers, [run.total for run in runs]
        if "rating" in answers.columns:
            theirs = Measure(f"{name} ({runs[0].way})", SECONDS, totals, accuracy(answers))
            speed = Measure(f"{name} predicting", "pairs/s", rates(pairs, [r.answer for r in runs]))
            yield from (theirs, job.over(theirs), speed, asking.over(speed))
        else:
            offered = answers.group_by("user").agg(items="item")
            lists = lists.drop("items").join(offered, "user", "left", maintain_order="left")
            theirs = Measure(name, SECONDS, totals, precision(lists))
            yield from (theirs, top.over(theirs))
