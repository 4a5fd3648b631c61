"""Run one method on one split, and measure it."""

import time
import traceback
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from loadgen.data.ratings import Scale
from loadgen.data.split import Split
from loadgen.evaluation.metrics import accuracy, mean, ranking
from loadgen.evaluation.scores import FEW_RATINGS
from loadgen.methods.interface import MissingLinksError, Predictor, Ranker, Training
from loadgen.methods.registry import Method
from node.arrays import Floats, Ints

TOP = 10

Scores = dict[str, Any]


@dataclass(frozen=True)
class Trial:
    """The training data and, kept apart from it, what was hidden."""

    training: Training
    users: Ints
    items: Ints
    actual: Floats
    rankable: Ints
    """The users with ratings in both parts."""

    ranked: Ints
    """Those of them whose top lists are scored."""

    @classmethod
    def of(
        cls, parts: Split, scale: Scale, links: pl.DataFrame | None, seed: int, most_ranked: int
    ) -> Self:
        """At most `most_ranked` users are ranked for, drawn by the seed; 0 means all."""
        training = Training.of(parts.train, scale, links=links, asked=parts.test, seed=seed)
        users, items = training.ids.codes(parts.test)
        rankable = np.unique(users[training.profile_sizes[users] > 0])
        ranked = np.sort(np.random.default_rng(seed).permutation(rankable)[: most_ranked or None])
        return cls(training, users, items, parts.test["rating"].to_numpy(), rankable, ranked)

    @property
    def cold(self) -> Ints:
        """The positions of cold users' hidden ratings."""
        return np.flatnonzero(self.training.profile_sizes[self.users] < FEW_RATINGS)


def score(method: Method, trial: Trial) -> Scores:
    """One row of the table. What does not apply is None; `skipped` or `failed` says why not."""
    scores: Scores = dict.fromkeys(("mae", "rmse", "coverage", "cold", "precision_at_10"))
    started, cpu_started = time.perf_counter(), time.process_time()
    try:
        model = method.fit(trial.training)
        if isinstance(model, Predictor):
            scores |= _score_ratings(model, trial)
        if isinstance(model, Ranker) and len(trial.ranked):
            scores["precision_at_10"] = _precision(model, trial)
    except MissingLinksError as error:
        scores["skipped"] = str(error)
    except Exception as error:
        if method.is_built_in:
            raise
        # An error in the user's own method must not lose the results of the other methods.
        frame = traceback.extract_tb(error.__traceback__)[-1]
        scores["failed"] = f"{type(error).__name__}: {error} ({frame.filename}:{frame.lineno})"
    scores["seconds"] = time.perf_counter() - started
    scores["cpu_seconds"] = time.process_time() - cpu_started
    return scores


def _score_ratings(model: Predictor, trial: Trial) -> Scores:
    answers = model.predict(trial.users.copy(), trial.items.copy())
    rating = getattr(answers, "rating", None)
    if rating is None or np.shape(rating) != trial.actual.shape or np.isinf(rating).any():
        raise ValueError("predict must return Answers with a finite rating or NaN for each pair")
    scores = asdict(accuracy(trial.actual, rating))
    scores["cold"] = asdict(accuracy(trial.actual[trial.cold], rating[trial.cold]))
    if answers.typical is not None:
        scores["mae_typical"] = accuracy(trial.actual, answers.typical).mae
    if answers.confidence is not None:
        answered = np.flatnonzero(~np.isnan(rating))
        doubtful, confident = np.array_split(
            answered[np.argsort(answers.confidence[answered], kind="stable")], 2
        )
        errors = np.abs(rating - trial.actual)
        scores["confidence"] = {
            "mean": mean(answers.confidence[answered]),
            "mae_upper_half": mean(errors[confident]),
            "mae_lower_half": mean(errors[doubtful]),
        }
    return scores


def _precision(model: Ranker, trial: Trial) -> float | None:
    lists = np.asarray(model.recommend(trial.ranked.copy(), TOP))
    shape = trial.training.ratings.shape
    if lists.shape != (len(trial.ranked), TOP) or lists.max() >= shape[1]:
        raise ValueError("recommend must return a (users, n) array of item codes")
    ordered = np.sort(lists, axis=1)
    if ((ordered[:, 1:] == ordered[:, :-1]) & (ordered[:, 1:] >= 0)).any():
        raise ValueError("recommend must not list an item twice for one user")
    hidden = csr_array((trial.actual, (trial.users, trial.items)), shape=shape)
    return ranking(lists, hidden[trial.ranked], trial.training.scale).precision
