"""ItemRank (Gori and Pucci): PageRank over items, biased towards the user's own ratings."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from scipy.sparse import csr_array

from loadgen.methods.interface import Training
from loadgen.methods.sparse import best_unrated, ratio, with_values
from node.arrays import Floats, Ints


class ItemRank:
    """Equations 2.7 and 2.12, from a uniform start. It ranks, and predicts no ratings.

        IR ← decay · C · IR + (1 - decay) · d

    C(i, j) is the number of users who rated both items, 0 for i = j, divided by its column's sum;
    d is the user's ratings divided by their sum. C is never built: with B the 0/1 matrix of who
    rated what, the counts are BᵀB less its diagonal.
    """

    def __init__(
        self,
        training: Training,
        *,
        decay: Annotated[float, Field(gt=0, lt=1)] = 0.85,
        steps: PositiveInt = 20,
    ) -> None:
        self._ratings, self._decay, self._steps = training.positive, decay, steps
        self._rated = with_values(training.ratings, 1).astype(np.float32)
        self._raters = self._rated.sum(axis=0)[:, None]
        column_sums = self._rated.T @ (training.profile_sizes - 1)
        self._shares = ratio(decay, column_sums, 0).astype(np.float32)[:, None]

    def recommend(self, users: Ints, n: int) -> Ints:
        return best_unrated(self._ratings[users], n, self.scores)

    def scores(self, profiles: csr_array) -> Floats:
        """(profiles, items); all 0 for an empty profile."""
        sums, own = profiles.sum(axis=1), profiles.tocoo()
        bias = (1 - self._decay) * own.data / sums[own.row]
        ranks = np.zeros(profiles.shape[::-1], np.float32)
        ranks[:, sums > 0] = 1 / np.count_nonzero(self._raters)
        for _ in range(self._steps):
            flow = ranks * self._shares
            ranks = self._rated.T @ (self._rated @ flow)
            ranks -= self._raters * flow
            ranks[own.col, own.row] += bias
        return ranks.T
