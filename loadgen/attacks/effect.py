"""A method's predictions and rankings of the target items, and how an attack changes them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from loadgen.evaluation.metrics import mean
from loadgen.methods.interface import Predictor, Ranker, Training
from loadgen.methods.scoring import TOP
from loadgen.methods.sparse import with_values
from node.arrays import Bools, Floats, Ints

POPULAR_CANDIDATES = 200
"""A method that does not rank is asked to predict the targets and this many most rated items."""


@dataclass(frozen=True)
class TargetAnswers:
    """One entry for each (user, target) that the user has not rated."""

    rating: Floats
    """NaN where the method has no answer."""
    listed: Bools
    """Whether the target is in the user's top list."""

    @classmethod
    def of(cls, model: Predictor | Ranker, honest: Training, users: Ints, targets: Ints) -> Self:
        rating = np.full((len(users), len(targets)), np.nan)
        if isinstance(model, Ranker):
            lists = np.asarray(model.recommend(users.copy(), TOP))
        else:
            lists = _best_predicted(model, honest, users, targets)
        if isinstance(model, Predictor):
            rating = _predicted(model, honest, users, targets)
        listed = (lists[:, :, None] == targets).any(axis=1)
        unrated = _unrated(honest, users, targets)
        return cls(rating[unrated], listed[unrated])


def effect(before: TargetAnswers, after: TargetAnswers) -> dict[str, float | None]:
    """The shift is the mean change of the predictions that were answered both times."""
    change = after.rating - before.rating
    answered = ~np.isnan(change)
    return {
        "shift": mean(change[answered]),
        "answered": mean(answered),
        "top_before": mean(before.listed),
        "top_after": mean(after.listed),
    }


def _unrated(honest: Training, users: Ints, items: Ints) -> Bools:
    rated = honest.ratings[users][:, items]
    return with_values(rated, np.ones(rated.nnz)).toarray() == 0


def _predicted(model: Predictor, honest: Training, users: Ints, items: Ints) -> Floats:
    """(users, items); NaN for what the user has rated, and where there is no answer."""
    rows, columns = np.nonzero(_unrated(honest, users, items))
    ratings = np.full((len(users), len(items)), np.nan)
    ratings[rows, columns] = model.predict(users[rows], items[columns]).rating
    return ratings


def _best_predicted(model: Predictor, honest: Training, users: Ints, targets: Ints) -> Ints:
    items = np.union1d(
        np.argsort(-honest.rater_counts, kind="stable")[:POPULAR_CANDIDATES], targets
    )
    # Clipped predictions tie, so the items are shuffled to break ties at random.
    items = np.random.default_rng(honest.seed).permutation(items)
    ratings = _predicted(model, honest, users, items)
    best = np.argsort(-ratings, axis=1, kind="stable")[:, :TOP]
    return np.where(np.isnan(np.take_along_axis(ratings, best, axis=1)), -1, items[best])
