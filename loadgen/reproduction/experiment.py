"""What is run: the data, its leave-one-out splits, and the settings of section 4.1."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from loadgen.data.datasets import Dataset
from loadgen.data.ratings import Scale
from loadgen.data.split import Protocol, Split, split
from loadgen.evaluation.metrics import accuracy
from loadgen.methods.interface import Training
from loadgen.methods.odonovan import Trust, odonovan_trust
from node.arrays import Floats

Row = dict[str, Any]

MAX_ROUNDS = 5_000
RANGES = (0, 1, 2)
USUAL_RANGE = 1
"""The search range of every figure but 4.3."""

_CHECKPOINTS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000)


@dataclass(frozen=True)
class Experiment:
    source: Dataset
    seeds: range
    sizes: list[int]
    """The neighbourhood sizes of figures 4.1 and 4.3. `neighbours` is one of them."""

    neighbours: int
    """The size in the other figures."""

    rounds: int
    sample: int
    """At most this many of the hidden ratings are predicted; 0 is all."""

    @cached_property
    def scale(self) -> Scale:
        return self.source.ratings.scale

    @cached_property
    def raters(self) -> int:
        """The number of users with ratings. Each of them has one rating hidden."""
        return self.source.ratings.frame["user"].n_unique()

    @cached_property
    def population(self) -> int:
        """The thesis divides by this: it also counts users who appear only in links."""
        users, links = self.source.ratings.frame["user"], self.source.links
        known = [users] if links is None else [users, links["user"], links["friend"]]
        return pl.concat(known).n_unique()

    @property
    def asked(self) -> int:
        return min(self.sample or self.raters, self.raters)

    @property
    def checkpoints(self) -> list[int]:
        return [rounds for rounds in _CHECKPOINTS if rounds < self.rounds] + [self.rounds]

    def settings(self, distance: str, neighbours: int) -> dict[str, Any]:
        """The thesis's settings: every profile gossips in every round, with plain T-Man."""
        return {
            "similarity": distance,
            "neighbours": neighbours,
            "candidates": "plain",
            "recursion": "eager",
            "fill": True,
            "stable_rounds": 2 * MAX_ROUNDS,
            "max_rounds": self.rounds,
        }


class Fold:
    """One seed's split. Every user has a rating hidden, whether or not it is asked for."""

    def __init__(self, experiment: Experiment, seed: int) -> None:
        whole = split(experiment.source.ratings, Protocol.LEAVE_ONE_OUT, seed)
        order = np.random.default_rng([seed, 1]).permutation(whole.test.height)
        self.experiment = experiment
        self.parts = Split(whole.train, whole.test[order[: experiment.asked]])
        self.training = Training.of(whole.train, experiment.scale, asked=whole.test, seed=seed)
        self.users, self.items = self.training.ids.codes(self.parts.test)

    @cached_property
    def odonovan(self) -> Trust:
        """O'Donovan's trust, computed from all the training ratings, as in the thesis."""
        return odonovan_trust(self.training)

    def score(self, predicted: Floats) -> Row:
        """Equation 4.1, and coverage by both counts. An unanswered pair is predicted as NaN."""
        found = accuracy(self.parts.test["rating"].to_numpy(), predicted)
        return {"mae": found.mae, **self.coverages(found.coverage or 0.0)}

    def coverages(self, answered: float) -> Row:
        share = self.experiment.raters / self.experiment.population
        return {"coverage": answered, "thesis_coverage": answered * share}
