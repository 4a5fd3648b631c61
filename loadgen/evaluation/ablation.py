"""What each part of `blend` adds, by leaving it out of the answers of one settled cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace

import numpy as np
from scipy.sparse import csr_array

from loadgen.evaluation.baselines import biases
from loadgen.evaluation.metrics import accuracy
from loadgen.methods.inmemory import NODES, ask, loaded_cluster
from loadgen.methods.interface import Answers
from loadgen.methods.scoring import Scores, Trial
from node.arrays import Floats
from node.model.blend.rows import FACTORS


def ablate(trial: Trial) -> dict[str, Scores]:
    """Rows that each add one part to the row before; the last two each add to `+ trust`."""
    training, users = trial.training, trial.training.ids.users
    unlinked = replace(training, declared=csr_array(training.declared.shape))
    cluster = loaded_cluster(unlinked, NODES, {})
    cluster.settle()

    def measure(ttl: int = 0) -> Scores:
        return _score(trial, ask(cluster, training, trial.users, trial.items, "blend", ttl))

    engines = cluster.engines.values()
    trusts = [engine.overlay.neighbourhoods.residual_trust for engine in engines]
    factors = [engine.learning.users.rows.model[:, FACTORS] for engine in engines]
    plain = Answers(biases(training.ratings, trial.users, trial.items))
    rows = {"plain biases (central)": _score(trial, plain)}
    with _swapped(trusts, [np.zeros_like(it) for it in trusts]):
        with _swapped(factors, [np.zeros_like(it) for it in factors]):
            rows["biases"] = measure()
        rows["+ factors"] = measure()
    with _swapped(trusts, [_equalised(it) for it in trusts]):
        rows["+ neighbours, equal trust"] = measure()
    rows["+ trust"] = measure()
    rows["+ trust + recursion (ttl 1)"] = measure(ttl=1)
    if training.declared.nnz:
        cluster.link(list(zip(*map(users.gather, training.declared.nonzero()), strict=True)))
        cluster.settle()
        rows["+ trust + friends"] = measure()
    return rows


def _equalised(trusts: Floats) -> Floats:
    """Each user's whole trust, spread evenly over its neighbours."""
    held = trusts > 0
    return held * (trusts.sum(axis=1) / np.maximum(held.sum(axis=1), 1))[:, None]


@contextmanager
def _swapped(arrays: list[Floats], values: list[Floats]) -> Iterator[None]:
    saved = [array.copy() for array in arrays]
    for array, value in zip(arrays, values, strict=True):
        array[:] = value
    yield
    for array, value in zip(arrays, saved, strict=True):
        array[:] = value


def _score(trial: Trial, answers: Answers) -> Scores:
    typical = answers.typical
    return asdict(accuracy(trial.actual, answers.rating)) | {
        "mae_typical": None if typical is None else accuracy(trial.actual, typical).mae,
        "cold_rmse": accuracy(trial.actual[trial.cold], answers.rating[trial.cold]).rmse,
    }
