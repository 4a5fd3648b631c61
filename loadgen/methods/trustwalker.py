"""TrustWalker (Jamali and Ester): random walks along links that may settle for a similar item."""

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from scipy.sparse import csr_array
from scipy.special import expit

from loadgen.methods.interface import Answers, Training
from loadgen.methods.pearson import ROUNDING
from loadgen.methods.sparse import entry_rows, expand, ratio, row_blocks, with_values
from node.arrays import Floats, Ints
from node.arrays.ragged import renumber

MOMENTS = np.arange(3)
"""A walk's outcome is carried as E[r⁰], the chance that it gives a rating, E[r¹] and E[r²]."""


class TrustWalker:
    """The mean of the ratings that walks from the asker return, and its confidence.

    At user v after k steps, a walk returns v's rating of the item i if there is one. Otherwise it
    stops with the chance φ (equation 2.17) and returns v's rating of an item j, drawn in proportion
    to sim(i, j); or it follows one of v's links at random, if k < `depth`.

        φ = max_j sim(i, j) / (1 + exp(-k / 2))        confidence = 1 - σ² / (scale's width / 2)²

    No walk is sampled: the outcome's moments are computed exactly, backwards from the last step.
    There is no answer where fewer than one of `walks` walks would return a rating.
    """

    def __init__(
        self, training: Training, *, depth: NonNegativeInt = 6, walks: PositiveInt = 10_000
    ) -> None:
        self._training, self._depth, self._walks = training, depth, walks
        links = training.links
        chances = links.data / links.sum(axis=1)[entry_rows(links)]
        self._step = with_values(links, chances).astype(np.float32)
        deviations = training.deviations
        self._by_item = [with_values(deviations, deviations.data**k) for k in range(3)]
        self._by_user = [powers.T.tocsr() for powers in self._by_item]
        # With the scale mapped to [-1, 1], the greatest variance is 1 and float32 is enough.
        low, high = training.scale
        self._middle, self._reach = (low + high) / 2, (high - low) / 2
        self._powers = ((training.by_item.data - self._middle) / self._reach) ** MOMENTS[:, None]

    def predict(self, users: Ints, items: Ints) -> Answers:
        moments = np.zeros((len(users), len(MOMENTS)))
        targets = np.unique(items)
        targets = targets[self._training.rater_counts[targets] > 0]
        for part in row_blocks(len(targets), len(MOMENTS) * self._step.shape[0]):
            block = targets[part]
            asked = np.flatnonzero(np.isin(items, block))
            moments[asked] = self._outcomes(block)[users[asked], block.searchsorted(items[asked])]
        chance = np.where(moments[:, 0] * self._walks >= 1, moments[:, 0], 0)
        mean, square = ratio(moments[:, 1], chance), ratio(moments[:, 2], chance)
        rating = np.clip(self._middle + self._reach * mean, *self._training.scale)
        return Answers(rating, confidence=np.clip(1 - (square - mean**2), 0, 1))

    def similarities(self, items: Ints) -> csr_array:
        """(len(items), all items): equations 2.18 and 2.19, where they are positive.

            sim(i, j) = Σ d_i·d_j / sqrt(Σ d_i² · Σ d_j²) / (1 + exp(-n / 2))

        d is a rating less its user's mean. The sums run over the n users who rated both; n must
        be at least 2, since the correlation of a single user's ratings is always ±1.
        """
        common = (self._by_item[0][items] @ self._by_user[0]).tocoo()
        enough = common.data >= 2
        n, rows, columns = common.data[enough], common.row[enough], common.col[enough]
        dot, own, other = (
            (self._by_item[of_i][items] @ self._by_user[of_j]).toarray()[rows, columns]
            for of_i, of_j in ((1, 1), (2, 0), (0, 2))
        )
        alike = dot > ROUNDING * self._reach**2
        values = dot[alike] / np.sqrt(own * other)[alike] * expit(n[alike] / 2)
        return csr_array((values, (rows[alike], columns[alike])), shape=common.shape)

    def _outcomes(self, items: Ints) -> Floats:
        """(users, items, moments): what a walk that starts at each user returns for each item."""
        table = self._training.by_item
        stops, closest, settled = self._substitutes(items)
        column, entry = expand(table, items)
        outcome = np.zeros((table.shape[1], len(items), len(MOMENTS)), np.float32)
        for steps in range(self._depth, -1, -1):
            cells = outcome.reshape(-1, len(MOMENTS))
            onward = cells.take(stops, axis=0)
            cells[stops] = onward + expit(steps / 2) * closest[:, None] * (settled - onward)
            outcome[table.indices[entry], column] = self._powers[:, entry].T
            if steps:
                outcome = (self._step @ outcome.reshape(len(outcome), -1)).reshape(outcome.shape)
        return outcome

    def _substitutes(self, items: Ints) -> tuple[Ints, Floats, Floats]:
        """The flat cells of (users, items) where a walk may settle for a similar item.

        With them come each cell's greatest similarity, and the moments of a stop there.
        """
        table, similar = self._training.by_item, self.similarities(items).tocoo()
        pair, entry = expand(table, similar.col)
        cells = table.indices[entry].astype(np.int64) * len(items) + similar.row[pair]
        stops, stop = renumber(cells, table.shape[1] * len(items))
        weight, closest = similar.data[pair], np.zeros(len(stops))
        np.maximum.at(closest, stop, weight)
        sums = np.column_stack([np.bincount(stop, weight * each[entry]) for each in self._powers])
        return stops, closest, sums / sums[:, :1]
