"""Central baselines that any recommender should beat.

`train` is (users, items) with explicit zeros kept. `users` and `items` are codes into it, one
pair a query, with -1 for an id that it lacks. Every query is answered.
"""

from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, Ints
from node.arrays.ragged import row_numbers

USER_DAMPING = 15
ITEM_DAMPING = 10
SWEEPS = 10
"""This and the dampings are the defaults of Surprise's BaselineOnly, so results are comparable."""


def global_mean(train: csr_array, users: Ints, items: Ints) -> Floats:
    return np.full(len(users), train.data.mean(dtype=np.float64))


def item_mean(train: csr_array, users: Ints, items: Ints) -> Floats:
    """The item's mean rating, or the global mean for an unrated item."""
    overall = train.data.mean(dtype=np.float64)
    counts = np.bincount(train.indices, minlength=train.shape[1])
    sums = np.bincount(train.indices, train.data - overall, train.shape[1])
    return overall + _pick(sums / np.maximum(counts, 1), items)


def biases(train: csr_array, users: Ints, items: Ints) -> Floats:
    """mean + b(user) + b(item), by alternating least squares, clipped to the ratings' range.

    b(item) = sum(rating - mean - b(user)) / (ITEM_DAMPING + raters), and likewise for a user.
    """
    overall = train.data.mean(dtype=np.float64)
    centred = train.data - overall
    user_count, item_count = train.shape
    rows, columns = row_numbers(np.diff(train.indptr)), train.indices.astype(np.intp)
    user_weight = USER_DAMPING + np.diff(train.indptr)
    item_weight = ITEM_DAMPING + np.bincount(columns, minlength=item_count)
    of_user = np.zeros(user_count)
    for _ in range(SWEEPS):
        of_item = np.bincount(columns, centred - of_user[rows], item_count) / item_weight
        of_user = np.bincount(rows, centred - of_item[columns], user_count) / user_weight
    estimate = overall + _pick(of_user, users) + _pick(of_item, items)
    return np.clip(estimate, train.data.min(), train.data.max())


BASELINES: dict[str, Callable[[csr_array, Ints, Ints], Floats]] = {
    "global mean": global_mean,
    "item mean": item_mean,
    "biases": biases,
}


def popular(train: csr_array, users: Ints, n: int) -> Ints:
    """The n most rated items that each known user has not rated: (users, n), padded with -1."""
    item_count = train.shape[1]
    order = np.argsort(-np.bincount(train.indices, minlength=item_count), kind="stable")
    rated = train[users][:, order]
    rated.sort_indices()
    rows = row_numbers(np.diff(rated.indptr))
    # A rated item with f unrated ones ahead of it moves ranks f, f + 1, ... down by one.
    free_ahead = rated.indices - (np.arange(len(rows)) - rated.indptr[rows])
    near = free_ahead < n
    pushes = np.bincount(rows[near] * n + free_ahead[near], minlength=len(users) * n)
    ranks = np.arange(n) + pushes.reshape(len(users), n).cumsum(axis=1)
    return np.append(order, -1)[np.minimum(ranks, item_count)]


def _pick(values: Floats, codes: Ints) -> Floats:
    return np.where(codes < 0, 0.0, values[codes])
