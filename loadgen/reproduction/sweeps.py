"""Run every part of an experiment that is not on disk yet, and gather the rows."""

from collections.abc import Callable
from functools import cache, partial

import polars as pl

from loadgen.display import Stage
from loadgen.reproduction.controls import controls
from loadgen.reproduction.experiment import Experiment, Fold, Row
from loadgen.reproduction.overlays import sweep
from loadgen.reproduction.store import Store

COLUMNS = {
    "seed": int,
    "control": str,
    "distance": str,
    "neighbours": int,
    "rounds": int,
    "trust": str,
    "ttl": int,
    "bracket": float,
    **dict.fromkeys(("mae", "coverage", "thesis_coverage", "overlay_quality", "share"), float),
}
"""A row is a control, a point of an overlay, or a bracket of trust; the rest of it is null."""


def run_sweeps(experiment: Experiment, store: Store) -> pl.DataFrame:
    overlays = [("thesis", size) for size in experiment.sizes]
    overlays.append(("pearson", experiment.neighbours))
    rows = []
    for seed in experiment.seeds:
        fold = cache(partial(Fold, experiment, seed))
        parts = {"controls": partial(_controls, fold)}
        parts |= {f"{it[0]}-{it[1]}": partial(_overlay, fold, *it) for it in overlays}
        for name, work in parts.items():
            rows += [{"seed": seed, **row} for row in store.once(f"seed{seed}-{name}", work)]
    return pl.DataFrame(rows, COLUMNS)


def _controls(fold: Callable[[], Fold]) -> list[Row]:
    with Stage(f"Seed {fold().training.seed}, central controls"):
        return controls(fold())


def _overlay(fold: Callable[[], Fold], distance: str, size: int) -> list[Row]:
    title = f"Seed {fold().training.seed}, {size} neighbours by distance {distance}, round"
    with Stage(title, fold().experiment.rounds) as stage:
        return sweep(fold(), distance, size, stage.reach)
