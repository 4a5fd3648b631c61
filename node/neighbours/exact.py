"""The exact nearest neighbours, by brute force, as a reference for those that gossip finds."""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, Ints
from node.arrays.keys import NOBODY, mix
from node.arrays.ragged import sums
from node.cluster.settings import Scale, positive_shift
from node.neighbours.overlap import Overlap
from node.neighbours.similarity import METRICS


def exact_neighbours(
    matrix: csr_array, users: Ints, count: int, metric: str, scale: Scale
) -> tuple[Ints, Floats]:
    """Rows of `matrix` with positive similarity to each of `users`, best first.

    Both results are (users, count), padded with `NOBODY` and 0.
    """
    positive = matrix.astype(np.float32)
    positive.data += positive_shift(scale)
    norms = np.sqrt(sums(np.diff(positive.indptr), positive.data**2))
    by_item = positive.T.tocsr()
    neighbours = np.full((len(users), count), NOBODY)
    similarities = np.zeros((len(users), count), np.float32)
    for row, user in enumerate(users):
        mine = positive[[user]]
        # Only the user's own items matter, so co-raters' profiles are cut down to those.
        theirs = by_item[mine.indices].T.tocsr()
        others = np.flatnonzero(np.diff(theirs.indptr))
        others = others[others != user]
        overlap = Overlap(csr_array(mine.data[None]), np.zeros_like(others), theirs[others])
        scores = METRICS[metric](overlap, norms[others])
        best = np.lexsort((mix(others, int(user)), -scores))[:count]
        best = best[scores[best] > 0]
        neighbours[row, : len(best)] = others[best]
        similarities[row, : len(best)] = scores[best]
    return neighbours, similarities
