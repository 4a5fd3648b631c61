"""Central user-based collaborative filtering: every rater, weighted by Pearson correlation."""

import numpy as np

from loadgen.methods.interface import Answers, Training
from loadgen.methods.resnick import resnick
from loadgen.methods.sparse import Block, with_values
from node.arrays import Floats, Ints

ROUNDING = 1e-9
"""A variance or a correlation of this relative size is rounding error, and is treated as zero."""


class Correlations:
    """Pearson's correlation of two users' ratings x and y of the n items that both have rated.

        sim = (nΣxy - ΣxΣy) / sqrt((nΣx² - (Σx)²) · (nΣy² - (Σy)²))

    It is 0 where it is undefined: under two items in common, or no variance in them.
    """

    def __init__(self, training: Training) -> None:
        self._askers = [with_values(training.ratings, training.ratings.data**k) for k in range(3)]
        self._others = [with_values(training.by_item, training.by_item.data**k) for k in range(3)]

    def of(self, users: Ints) -> Floats:
        """(len(users), all users), dense: ask for one block at a time."""
        askers = [powers[users] for powers in self._askers]
        result = (askers[0] @ self._others[0]).toarray()
        cells = np.flatnonzero(result >= 2)
        n = result.take(cells)
        x, y, xx, yy, xy = (
            (askers[of_x] @ self._others[of_y]).toarray().take(cells)
            for of_x, of_y in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        spread_x, spread_y = n * xx - x * x, n * yy - y * y
        varied = (spread_x > ROUNDING * xx) & (spread_y > ROUNDING * yy)
        values = (n * xy - x * y)[varied] / np.sqrt((spread_x * spread_y)[varied])
        result.fill(0)
        result.put(cells[varied], np.where(np.abs(values) > ROUNDING, values, 0))
        return result


def predict_pearson(training: Training, users: Ints, items: Ints, negative: bool = False) -> Floats:
    """Equation 2.26 with w = sim. Raters who correlate negatively count only on request."""
    correlations = Correlations(training)

    def weigh(block: Block) -> Floats:
        similarity = block.pick(correlations.of(block.keys))
        return similarity if negative else np.maximum(similarity, 0)

    return resnick(training, users, items, weigh)


class Pearson:
    def __init__(self, training: Training, *, negative: bool = False) -> None:
        self._training, self._negative = training, negative

    def predict(self, users: Ints, items: Ints) -> Answers:
        return Answers(predict_pearson(self._training, users, items, self._negative))
