"""Probabilistic matrix factorisation (Salakhutdinov and Mnih)."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.sparse import csr_array

from loadgen.methods.interface import Answers, Training
from loadgen.methods.sparse import entry_rows, row_blocks, with_values
from node.arrays import Floats, Ints

PENALTIES = (2, 4, 8, 12, 16, 24, 32)
"""The candidates for λ, in standard deviations of the ratings."""

VALIDATION_SHARE = 0.1


class PMF:
    """p(u, i) = μ + U_u · V_i, where μ is the mean rating and U and V minimise equation 2.6:

        E = ½ Σ (r(u, i) - μ - U_u · V_i)² + λ/2 · (Σ |U_u|² + Σ |V_i|²)

    Unless it is given, λ is chosen on a part of the training ratings. A user or an item without
    ratings has no vector, and so no answer.
    """

    def __init__(
        self,
        training: Training,
        *,
        factors: Annotated[int, Field(ge=1, le=100)] = 10,
        penalty: PositiveFloat | None = None,
        sweeps: PositiveInt = 10,
    ) -> None:
        self._training, self._factors, self._sweeps = training, factors, sweeps
        self._mean = training.ratings.data.mean()
        centred = with_values(training.ratings, training.ratings.data - self._mean)
        self.penalty = penalty or self._choose_penalty(centred)
        self._users, self._items = self._factorise(centred, self.penalty)

    def predict(self, users: Ints, items: Ints) -> Answers:
        training = self._training
        rating = np.clip(
            self._mean + np.vecdot(self._users[users], self._items[items]), *training.scale
        )
        known = (training.profile_sizes[users] > 0) & (training.rater_counts[items] > 0)
        return Answers(np.where(known, rating, np.nan))

    def _factorise(self, centred: csr_array, penalty: float) -> tuple[Floats, Floats]:
        """Alternating least squares: the same minimum as gradient descent, with no step size."""
        random = np.random.default_rng(self._training.seed)
        by_item = centred.T.tocsr()
        users: Floats = random.normal(0, 0.1, (centred.shape[0], self._factors))
        # Start one factor as an item bias. That is the strongest signal, and on sparse data it
        # emerges slowly from a random start.
        users[:, 0] += 1
        for _ in range(self._sweeps):
            items = ridge(by_item, users, penalty)
            users = ridge(centred, items, penalty)
        return users, items

    def _choose_penalty(self, centred: csr_array) -> float:
        """Raise λ until the error on a validation part stops falling."""
        held = np.random.default_rng(self._training.seed).random(centred.nnz) < VALIDATION_SHARE
        rows, columns, values = entry_rows(centred), centred.indices, centred.data
        rest = csr_array((values[~held], (rows[~held], columns[~held])), shape=centred.shape)
        unit = float(values.std()) or 1.0
        best, least = PENALTIES[0], np.inf
        for penalty in PENALTIES:
            users, items = self._factorise(rest, penalty * unit)
            error = np.sum((np.vecdot(users[rows[held]], items[columns[held]]) - values[held]) ** 2)
            if error >= least:
                break
            best, least = penalty, error
        return best * unit


def ridge(ratings: csr_array, fixed: Floats, penalty: float) -> Floats:
    """Each row's best vector, (VᵀV + λI)⁻¹ Vᵀr, over the `fixed` vectors V of its columns."""
    factors = fixed.shape[1]
    result = np.empty((ratings.shape[0], factors))
    for part in row_blocks(ratings.shape[0], factors**2):
        rows = ratings[part]
        rated = with_values(rows, 1)
        gram = np.stack([rated @ (fixed * fixed[:, [k]]) for k in range(factors)], axis=1)
        gram += penalty * np.eye(factors)
        result[part] = np.linalg.solve(gram, (rows @ fixed)[..., None])[..., 0]
    return result
