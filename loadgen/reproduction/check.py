"""One point of the sweeps, repeated on node processes over sockets."""

import polars as pl

from loadgen.display import Stage
from loadgen.errors import UserError
from loadgen.evaluation import driver
from loadgen.local import LocalCluster
from loadgen.methods.inmemory import NODES
from loadgen.reproduction.experiment import USUAL_RANGE, Experiment, Fold, Row

LEAST_BOUND = 0.02
SETTLE_SECONDS = 6 * 3600


def on_processes(experiment: Experiment) -> Row:
    """The first seed's last round, at the usual size and range, with the thesis's metrics."""
    seed = experiment.seeds[0]
    parts = Fold(experiment, seed).parts
    task = driver.Task.of(experiment.source, parts, experiment.scale, with_links=False)
    settings = experiment.settings("thesis", experiment.neighbours)
    plan = driver.Plan(["thesis"], [USUAL_RANGE], settings, None, seed, SETTLE_SECONDS)
    with LocalCluster(NODES) as local, local.client() as client:
        with Stage("Starting nodes", NODES) as stage:
            local.wait_ready(progress=stage.reach)
        report = driver.evaluate(client, task, plan)
    scores = report["methods"]["thesis"]
    if not report["settled"] or scores["failed"] or scores["partial"]:
        raise UserError("the node processes did not finish; run this again, or give --no-check")
    return {key: report[key] for key in ("nodes", "rounds")} | {
        key: scores[key] for key in ("mae", "coverage")
    }


def against_memory(experiment: Experiment, points: pl.DataFrame, real: Row) -> Row:
    """Compare the result on processes with the same point in memory.

    Gossip runs in a different order on processes, so the bound widens when few pairs are predicted.
    """
    memory = points.filter(
        seed=experiment.seeds[0],
        distance="thesis",
        neighbours=experiment.neighbours,
        rounds=experiment.rounds,
        trust="thesis",
        ttl=USUAL_RANGE,
    ).row(0, named=True)
    bound = max(LEAST_BOUND, experiment.asked**-0.5)
    low, high = experiment.scale
    bounds = {"mae": bound * (high - low) / 4, "coverage": bound}
    return {
        "in_memory": {key: memory[key] for key in bounds},
        "processes": real,
        "bounds": bounds,
        "agrees": all(_near(memory[key], real[key], most) for key, most in bounds.items()),
    }


def _near(one: float | None, other: float | None, bound: float) -> bool:
    return one == other if one is None or other is None else abs(one - other) <= bound
