"""Massa and Avesani's Epinions experiment (RecSys 2007), which hides each rating in turn."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from loadgen.display import Stage
from loadgen.errors import UserError
from loadgen.evaluation.metrics import accuracy
from loadgen.methods.interface import Predictor, Training
from loadgen.methods.registry import Method
from loadgen.methods.scoring import Scores
from loadgen.methods.sparse import entry_rows
from node.arrays import Ints


@dataclass(frozen=True)
class Check:
    method: str
    mae: float
    coverage: float


CHECKS = {
    "pearson": Check("pearson", 0.843, 0.51),
    "moletrust@depth=1": Check("moletrust@depth=1", 0.832, 0.28),
    "moletrust@depth=2": Check("moletrust@depth=2", 0.846, 0.60),
    "item mean": Check("loadgen.methods.itemmean:ItemMean", 0.821, 0.88),
}
"""The figures that the paper reports."""

MAE_BOUND = 0.04
COVERAGE_BOUND = 0.05

HIDDEN_AT_ONCE = 0.001
"""The share of all ratings that one turn hides: each is predicted from 99.9% of the others."""


def turns(whole: Training, sample: int) -> Iterator[tuple[Training, Ints]]:
    """For each turn, the data without a few of the sampled ratings, and those ratings' entries."""
    ratings, rows = whole.ratings, entry_rows(whole.ratings)
    chosen = np.random.default_rng(whole.seed).permutation(ratings.nnz)[:sample]
    at_once = max(1, math.floor(HIDDEN_AT_ONCE * ratings.nnz))
    for hidden in np.array_split(chosen, math.ceil(len(chosen) / at_once)):
        data, *cells = (np.delete(each, hidden) for each in (ratings.data, rows, ratings.indices))
        rest = csr_array((data, tuple(cells)), shape=ratings.shape)
        yield replace(whole, ids=replace(whole.ids, matrix=rest)), hidden


def check_published(whole: Training, sample: int) -> dict[str, Scores]:
    """Our figures on a sample of the ratings, beside the published ones."""
    if not whole.declared.nnz or whole.ratings.nnz < 2:
        raise UserError("--published needs ratings and links: give --dataset epinions")
    methods = {name: Method.named(check.method) for name, check in CHECKS.items()}
    users, items = entry_rows(whole.ratings), whole.ratings.indices.astype(np.int64)
    predicted = {name: np.full(whole.ratings.nnz, np.nan) for name in CHECKS}
    sampled = np.zeros(whole.ratings.nnz, bool)
    with Stage("Hiding ratings", min(sample, whole.ratings.nnz)) as stage:
        for training, hidden in turns(whole, sample):
            sampled[hidden] = True
            for name, method in methods.items():
                model = method.fit(training)
                assert isinstance(model, Predictor)
                predicted[name][hidden] = model.predict(users[hidden], items[hidden]).rating
            stage.advance(len(hidden))
    report = {}
    for name, check in CHECKS.items():
        ours = accuracy(whole.ratings.data[sampled], predicted[name][sampled])
        report[name] = asdict(ours) | {
            "published": {"mae": check.mae, "coverage": check.coverage},
            "within_bounds": _near(ours.mae, check.mae, MAE_BOUND)
            and _near(ours.coverage, check.coverage, COVERAGE_BOUND),
        }
    return report


def _near(ours: float | None, theirs: float, bound: float) -> bool:
    return ours is not None and abs(ours - theirs) <= bound
