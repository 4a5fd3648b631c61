"""One step of variational Bayes: refit users from their items' rows, or items from their raters'.

    rating = mean + user bias + item bias + user factors . item factors + noise

Users and items are updated in the same way. A row's implicit embedding is computed first, as the
mean of its counterparts' embeddings. The embedding gives the prior mean of the row's bias and
factors, and its ratings give their posterior. A row never depends on which others are fitted in the
same call.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Bools, Floats, Ints, Keys
from node.arrays.keys import mix, uniform
from node.arrays.profiles import sparse
from node.arrays.ragged import renumber, row_numbers, sums
from node.model.blend import rows
from node.model.blend.levels import table_rows
from node.model.blend.prior import WARM_UP_AGE, Population, Prior
from node.model.blend.solve import regress

_DRAWS = uniform(mix(np.arange(4096), 0)[:, None], np.arange(rows.RANK + rows.EMBEDDING_RANK))
_RANDOM_INIT = ((_DRAWS - 0.5) * 12**0.5).astype(np.float32)
"""Random factors and embeddings of unit variance. An item's key selects one row."""
_INIT_SCALE = 2.0
"""The size of a new item's random factors, in prior standard deviations."""
_FACTOR_JITTER = 0.25
_EMBEDDING_JITTER = 0.003
"""The size of the random term that is added in every fit, so that unused dimensions can grow."""

_LEVEL_PSEUDOCOUNT = 5.0
"""Level ratios are smoothed by adding this to the given and the predicted count of each level."""
_GENUINE_LOG_ODDS = 8.0
"""The prior log odds that a user is genuine, before looking at which items they rated."""
_MAX_FAKE_WEIGHT = 1.0
"""The likely fake raters of one item share at most this total weight."""
_TOLERANCE = 0.04
"""A row is worth sending once it moves its predictions by this share of the noise's deviation."""
_COUNT_TOLERANCE = 0.1
"""A row is also sent once its count changes by this share, or its rater weight by this much."""


class _Side(NamedTuple):
    """The prior, with the population that is being fitted and that of its counterparts."""

    prior: Prior
    own: Population
    other: Population


def initial_users(keys: Keys, prior: Prior) -> Floats:
    """(users, USER_WIDTH): rows of users without ratings."""
    users = _unrated(len(keys), rows.USER_WIDTH, prior.users)
    users[:, rows.LEVEL_RATIOS] = 1
    return users


def initial_items(keys: Keys, prior: Prior) -> Floats:
    """(items, ITEM_WIDTH): rows of items without ratings, with random factors and embeddings."""
    items = _unrated(len(keys), rows.ITEM_WIDTH, prior.items)
    random_init = _RANDOM_INIT[_init_rows(keys)]
    deviations = np.sqrt(prior.items.variance[rows.FACTORS])
    items[:, rows.FACTORS] += _INIT_SCALE * deviations * random_init[:, : rows.RANK]
    items[:, rows.EMBEDDING] = random_init[:, rows.RANK :]
    return items


def fit_users(
    ratings: csr_array, items: Floats, previous: Floats, keys: Keys, prior: Prior
) -> Floats:
    """New rows for the users of `ratings`, whose columns are row numbers of `items`."""
    users = initial_users(keys, prior)
    normalised = prior.levels.normalise(ratings.data)
    errors = _fit(users, ratings, normalised, items, None, _Side(prior, prior.users, prior.items))
    _fill_user_statistics(users, ratings, normalised, errors, prior)
    _update_age(users, previous)
    return users


def fit_items(
    ratings: csr_array, users: Floats, previous: Floats, keys: Keys, prior: Prior
) -> Floats:
    """New rows for the items of `ratings`, whose columns are row numbers of `users`."""
    items = _unrated(len(keys), rows.ITEM_WIDTH, prior.items)
    normalised = prior.levels.normalise(ratings.data)
    _fit(items, ratings, normalised, users, keys, _Side(prior, prior.items, prior.users))
    _update_age(items, previous)
    return items


def users_moved(before: Floats, after: Floats, prior: Prior) -> Floats:
    """How far each user's row has moved; above 1, it is worth storing and sending."""
    return _moved(before, after, _Side(prior, prior.users, prior.items))


def items_moved(before: Floats, after: Floats, prior: Prior) -> Floats:
    """How far each item's row has moved; above 1, it is worth storing and sending."""
    return _moved(before, after, _Side(prior, prior.items, prior.users))


def _moved(before: Floats, after: Floats, side: _Side) -> Floats:
    change = np.abs(after[:, : rows.EMBEDDING.start] - before[:, : rows.EMBEDDING.start])
    shift = (
        change[:, rows.BIAS] ** 2
        + change[:, rows.FACTORS] ** 2 @ side.other.mean_square[rows.FACTORS]
    )
    count_columns = [rows.RATER_WEIGHT, rows.LOG_COUNT, rows.LOG_WEIGHTED_COUNT]
    count_change = change[:, count_columns].max(axis=1)
    moved = np.maximum(
        np.sqrt(shift / side.prior.noise) / _TOLERANCE, count_change / _COUNT_TOLERANCE
    )
    # Factors start small, and at first grow too slowly to exceed the tolerance.
    if side.own.age < WARM_UP_AGE:
        moved += 2 * (after[:, rows.AGE] != before[:, rows.AGE])
    return moved


def _unrated(count: int, width: int, own: Population) -> Floats:
    row = np.zeros(width, np.float32)
    row[rows.PARAMETERS] = own.cold_start_mean
    row[rows.MEAN_POSTERIOR_VARIANCE] = own.variance[rows.FACTORS].mean()
    row[rows.RATER_WEIGHT] = 1
    return np.tile(row, (count, 1))


def _init_rows(keys: Keys) -> Keys:
    return mix(keys, 0) % len(_RANDOM_INIT)


def _update_age(fitted: Floats, previous: Floats) -> None:
    before, after = previous[:, rows.COUNT], fitted[:, rows.COUNT]
    kept = np.minimum(before, after) / np.maximum(np.maximum(before, after), 1)
    fitted[:, rows.AGE] = np.minimum(previous[:, rows.AGE] * kept**2 + 1, WARM_UP_AGE + 2)


def _fit(
    fitted: Floats,
    ratings: csr_array,
    normalised: Floats,
    counterparts: Floats,
    item_keys: Keys | None,
    side: _Side,
) -> Floats:
    """Fills the non-empty rows of `fitted`, and gives each rating's error."""
    lengths = np.diff(ratings.indptr)
    used, columns = renumber(ratings.indices, len(counterparts))
    linked = counterparts.take(used, axis=0)
    block = np.zeros((len(lengths), rows.ITEM_WIDTH), np.float32)
    block[:, rows.COUNT] = lengths
    if item_keys is None:
        block[:, rows.RATER_WEIGHT] = _rater_weights(linked, columns, lengths, side.other)
        weights, random_init = np.ones(len(columns), np.float32), np.zeros_like(_RANDOM_INIT[:1])
    else:
        block[:, rows.RATER_WEIGHT] = 1
        weights = _rating_weights(linked[:, rows.RATER_WEIGHT].take(columns), lengths)
        random_init = _RANDOM_INIT.take(_init_rows(item_keys), axis=0)
    weight_matrix = sparse(weights, columns, ratings.indptr, len(used))
    summed = weight_matrix @ linked
    weighted_count = sums(lengths, weights).astype(np.float32)
    prior_mean = _fill_features(block, summed, weighted_count, random_init, side)
    targets = normalised - side.prior.mean - linked[:, rows.BIAS].take(columns)
    variances = summed[:, rows.MEAN_POSTERIOR_VARIANCE]
    errors = _fill_posterior(block, prior_mean, linked, targets, weight_matrix, variances, side)
    np.copyto(fitted[:, : rows.ITEM_WIDTH], block, where=lengths[:, None] > 0)
    return errors


def _rater_weights(items: Floats, columns: Ints, lengths: Ints, population: Population) -> Floats:
    """The probability that each user picked items by popularity, as people do, not at random."""
    popularity = items[:, rows.LOG_COUNT]
    evidence = (popularity > 0) * (popularity - population.log_count)
    return (1 + np.tanh((_GENUINE_LOG_ODDS + sums(lengths, evidence.take(columns))) / 2)) / 2


def _rating_weights(rater_weights: Floats, lengths: Ints) -> Floats:
    """Each rating's weight. The likely fake raters of one item share a total weight of 1.

    A single such rater therefore keeps their full weight.
    """
    fake = 1 - rater_weights
    total_fake = np.maximum(sums(lengths, fake), _MAX_FAKE_WEIGHT).astype(np.float32)
    return 1 - fake * (1 - _MAX_FAKE_WEIGHT / total_fake).repeat(lengths)


def _fill_features(
    block: Floats, summed: Floats, weighted_count: Floats, random_init: Floats, side: _Side
) -> Floats:
    """Fills the features from the counterparts' summed rows, and gives the prior mean.

    With whitening, alternating between users and items is a subspace iteration: the embeddings
    converge to the leading singular vectors of the matrix of who rated what.
    """
    shrunk = weighted_count + rows.SHRINKAGE_COUNT
    embedding = summed[:, rows.EMBEDDING] @ side.other.whitening / shrunk[:, None]
    block[:, rows.EMBEDDING] = embedding + _EMBEDDING_JITTER * random_init[:, rows.RANK :]
    block[:, rows.LOG_COUNT] = np.log1p(block[:, rows.COUNT])
    block[:, rows.LOG_WEIGHTED_COUNT] = np.log1p(weighted_count)
    block[:, rows.SHRINKAGE] = weighted_count / shrunk
    block[:, rows.COUNTERPART_LOG_COUNT] = summed[:, rows.LOG_COUNT] / shrunk
    block[:, rows.INTERCEPT] = 1
    prior_mean = block[:, rows.FEATURES] @ side.own.regression
    deviations = np.sqrt(side.own.variance[rows.FACTORS])
    prior_mean[:, rows.FACTORS] += _FACTOR_JITTER * deviations * random_init[:, : rows.RANK]
    return prior_mean


def _fill_posterior(
    block: Floats,
    prior_mean: Floats,
    linked: Floats,
    targets: Floats,
    weights: csr_array,
    summed_variance: Floats,
    side: _Side,
) -> Floats:
    """Fills the posterior, and gives the weighted errors. The means x minimise

        (sum(weight * (target - x . design)^2) + sum(summed_variance * x^2)) / noise
            + sum((x - prior_mean)^2 / variance)

    where `summed_variance` is the weighted sum of the counterparts' posterior variances. Uncertain
    counterparts, such as those with few ratings, therefore regularise the fit more.
    """
    noise, variance = side.prior.noise, side.own.variance
    relative_variance = (
        side.other.posterior_variance / side.other.posterior_variance[rows.FACTORS].mean()
    )
    relative_variance[rows.BIAS] = 0
    prior_precision = 1 / variance + summed_variance[:, None] * (relative_variance / noise)
    start = prior_mean / (variance * prior_precision)

    design = linked[:, rows.PARAMETERS].copy()
    design[:, rows.BIAS] = 1
    means, diagonal, errors = regress(weights, design, targets, start, prior_precision * noise)
    posterior = noise / diagonal

    block[:, rows.PARAMETERS] = means
    block[:, rows.PRIOR_DEVIATION] = means - prior_mean
    block[:, rows.POSTERIOR_VARIANCE] = posterior
    block[:, rows.MEAN_POSTERIOR_VARIANCE] = posterior[:, rows.FACTORS].mean(axis=1)
    block[:, rows.VARIANCE_REDUCTION] = 1 - posterior / variance
    return errors


def _fill_user_statistics(
    users: Floats, ratings: csr_array, normalised: Floats, errors: Floats, prior: Prior
) -> None:
    """Fills the columns that only users have."""
    count, table = len(users), prior.distributions
    lengths = np.diff(ratings.indptr)
    cells = row_numbers(lengths) * rows.LEVELS + prior.levels.nearest(normalised)
    given = np.bincount(cells, minlength=count * rows.LEVELS).reshape(count, rows.LEVELS)
    positions = table_rows((normalised - errors).clip(0, 1))
    predicted = (
        csr_array((np.ones_like(normalised), positions, ratings.indptr), (count, len(table)))
        @ table
    )
    users[:, rows.LEVEL_RATIOS] = (given + _LEVEL_PSEUDOCOUNT) / (predicted + _LEVEL_PSEUDOCOUNT)
    users[:, rows.HISTOGRAM] = given
    summed: list[Floats | Bools] = [normalised, normalised**2, errors**2]
    summed += prior.levels.off_step(ratings.data)
    for column, values in enumerate(summed, rows.MOMENTS.start):
        users[:, column] = sums(lengths, values)
