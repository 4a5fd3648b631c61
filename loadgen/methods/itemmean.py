"""The item's mean rating: a published check, and the shortest example of a method."""

import numpy as np

from loadgen.evaluation.baselines import item_mean
from loadgen.methods.interface import Answers, Training
from node.arrays import Ints


class ItemMean:
    """p(u, i) = mean(i). Unlike the baseline, it has no answer for an item that nobody rated."""

    def __init__(self, training: Training) -> None:
        self._training = training

    def predict(self, users: Ints, items: Ints) -> Answers:
        means = item_mean(self._training.ratings, users, items)
        return Answers(np.where(self._training.rater_counts[items] > 0, means, np.nan))
