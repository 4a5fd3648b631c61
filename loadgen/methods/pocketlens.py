"""PocketLens (Miller, Konstan and Riedl), as it stands once a user has met every peer."""

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array, vstack

from loadgen.methods.interface import Answers, Training
from loadgen.methods.sparse import best_unrated, entry_rows, row_blocks, weighted_means, with_values
from node.arrays import Ints


class PocketLens:
    """Item-to-item cosine (equations 2.14 and 2.15) over profiles scaled to length 1.

        sim(i, j) = min(n / significance, 1) · Σ x_i·x_j / sqrt(Σ x_i² · Σ x_j²)

    The sums run over the n users who rated both items. An item's rank is the sum of its
    similarities to the user's items; its rating is their ratings' mean, weighted by similarity.
    """

    def __init__(self, training: Training, *, significance: PositiveInt = 50) -> None:
        self._training, self._significance = training, significance
        ratings = training.positive
        lengths = np.sqrt(with_values(ratings, ratings.data**2).sum(axis=1))
        scaled = ratings.data / lengths[entry_rows(ratings)]
        self._by_user = [with_values(ratings, scaled**k) for k in range(3)]
        self._by_item = [powers.T.tocsr() for powers in self._by_user]

    def predict(self, users: Ints, items: Ints) -> Answers:
        rating = weighted_means(
            items,
            users,
            self._training.ratings,
            lambda block: block.pick(self.similarities(block.keys).toarray()),
        )
        return Answers(np.clip(rating, *self._training.scale))

    def recommend(self, users: Ints, n: int) -> Ints:
        rated = self._by_user[0][users]
        own = np.unique(rated.indices)
        if not len(own):
            return np.full((len(users), n), -1)
        parts = row_blocks(len(own), rated.shape[1])
        model = vstack([self.similarities(own[part]) for part in parts], format="csr")
        return best_unrated(rated, n, lambda profiles: (profiles[:, own] @ model).toarray())

    def similarities(self, items: Ints) -> csr_array:
        """(len(items), all items)."""
        # Every term is positive, so the four products have the same entries.
        common, dot, own, other = (
            (self._by_item[of_i][items] @ self._by_user[of_j]).sorted_indices()
            for of_i, of_j in ((0, 0), (1, 1), (2, 0), (0, 2))
        )
        significance = np.minimum(common.data / self._significance, 1)
        return with_values(common, significance * dot.data / np.sqrt(own.data * other.data))
