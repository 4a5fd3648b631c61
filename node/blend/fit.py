"""One step of variational Bayes: refit users from their items' rows, or items from their raters'.

    rating = mean + user bias + item bias + user factors . item factors + noise

Both sides take the same step. A row first finds its place, the mean of its counterparts' places;
the place gives the prior mean of its bias and factors, and its ratings give their posterior.
Rows never depend on which others are fitted in the same call.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Bools, Floats, Ints, Keys, renumber, row_numbers, sums
from node.blend import rows
from node.blend.levels import lines_of
from node.blend.prior import MATURE, Population, Prior
from node.blend.solve import regress
from node.ids import mix, uniform
from node.profiles import sparse

_DRAWS = uniform(mix(np.arange(4096), 0)[:, None], np.arange(rows.RANK + rows.AXES))
_SEEDS = ((_DRAWS - 0.5) * 12**0.5).astype(np.float32)
"""Random factors and places of unit variance; an item's key picks a line."""
_FRESH_SEED = 2.0
"""How much of its seed a fresh item's factors hold, in prior standard deviations."""
_FACTOR_SEED = 0.25
_PLACE_SEED = 0.003
"""How much stays for good: a dimension that the data do not yet need must be able to grow later."""

_HABIT_RATINGS = 5.0
"""A habit is shrunk as if each level had been given, and predicted, this many more times."""
_PERSON_ODDS = 8.0
"""The log odds that a user is a person, before looking at which items they rated."""
_SUSPECTS = 1.0
"""All of an item's suspect raters together count as at most this many."""
_TOLERANCE = 0.04
"""A row is worth sending once it moves its predictions by this share of the noise's deviation."""
_COUNT_TOLERANCE = 0.1
"""Or once its count changes by this share, or its say by this much."""


class _Step(NamedTuple):
    """The prior as one side sees it."""

    prior: Prior
    own: Population
    other: Population


def fresh_users(keys: Keys, prior: Prior) -> Floats:
    """(users, USER_WIDTH): rows of users without ratings."""
    users = _unrated(len(keys), rows.USER_WIDTH, prior.users)
    users[:, rows.HABIT] = 1
    return users


def fresh_items(keys: Keys, prior: Prior) -> Floats:
    """(items, ITEM_WIDTH): rows of items without ratings. Their factors and places are random."""
    items = _unrated(len(keys), rows.ITEM_WIDTH, prior.items)
    seeds = _SEEDS[_seed_lines(keys)]
    deviations = np.sqrt(prior.items.variance[rows.FACTORS])
    items[:, rows.FACTORS] += _FRESH_SEED * deviations * seeds[:, : rows.RANK]
    items[:, rows.PLACE] = seeds[:, rows.RANK :]
    return items


def fit_users(
    ratings: csr_array, items: Floats, previous: Floats, keys: Keys, prior: Prior
) -> Floats:
    """New rows for the users of `ratings`, whose columns are row numbers of `items`."""
    users = fresh_users(keys, prior)
    shares = prior.levels.shares(ratings.data)
    errors = _fit(users, ratings, shares, items, None, _Step(prior, prior.users, prior.items))
    _tally(users, ratings, shares, errors, prior)
    _age(users, previous)
    return users


def fit_items(
    ratings: csr_array, users: Floats, previous: Floats, keys: Keys, prior: Prior
) -> Floats:
    """New rows for the items of `ratings`, whose columns are row numbers of `users`."""
    items = _unrated(len(keys), rows.ITEM_WIDTH, prior.items)
    shares = prior.levels.shares(ratings.data)
    _fit(items, ratings, shares, users, keys, _Step(prior, prior.items, prior.users))
    _age(items, previous)
    return items


def users_moved(before: Floats, after: Floats, prior: Prior) -> Floats:
    """How far each user's row has moved; above 1, it is worth storing and sending."""
    return _moved(before, after, _Step(prior, prior.users, prior.items))


def items_moved(before: Floats, after: Floats, prior: Prior) -> Floats:
    """How far each item's row has moved; above 1, it is worth storing and sending."""
    return _moved(before, after, _Step(prior, prior.items, prior.users))


def _moved(before: Floats, after: Floats, step: _Step) -> Floats:
    change = np.abs(after[:, : rows.PLACE.start] - before[:, : rows.PLACE.start])
    shift = (
        change[:, rows.BIAS] ** 2 + change[:, rows.FACTORS] ** 2 @ step.other.power[rows.FACTORS]
    )
    standing = change[:, [rows.SAY, rows.LOG_COUNT, rows.LOG_HEARD]].max(axis=1)
    moved = np.maximum(np.sqrt(shift / step.prior.noise) / _TOLERANCE, standing / _COUNT_TOLERANCE)
    if step.own.age < MATURE:  # factors grow from small seeds, at first too slowly to be noticed
        moved += 2 * (after[:, rows.AGE] != before[:, rows.AGE])
    return moved


def _unrated(count: int, width: int, own: Population) -> Floats:
    row = np.zeros(width, np.float32)
    row[rows.PARAMETERS] = own.novice
    row[rows.DOUBT] = own.variance[rows.FACTORS].mean()
    row[rows.SAY] = 1
    return np.tile(row, (count, 1))


def _seed_lines(keys: Keys) -> Keys:
    return mix(keys, 0) % len(_SEEDS)


def _age(fitted: Floats, previous: Floats) -> None:
    before, after = previous[:, rows.COUNT], fitted[:, rows.COUNT]
    kept = np.minimum(before, after) / np.maximum(np.maximum(before, after), 1)
    fitted[:, rows.AGE] = np.minimum(previous[:, rows.AGE] * kept**2 + 1, MATURE + 2)


def _fit(
    fitted: Floats,
    ratings: csr_array,
    shares: Floats,
    counterparts: Floats,
    item_keys: Keys | None,
    step: _Step,
) -> Floats:
    """Fills the non-empty rows of `fitted`, and gives each rating's error."""
    lengths = np.diff(ratings.indptr)
    used, columns = renumber(ratings.indices, len(counterparts))
    linked = counterparts.take(used, axis=0)
    block = np.zeros((len(lengths), rows.ITEM_WIDTH), np.float32)
    block[:, rows.COUNT] = lengths
    if item_keys is None:
        block[:, rows.SAY] = _say(linked, columns, lengths, step.other)
        weights, seeds = np.ones(len(columns), np.float32), np.zeros_like(_SEEDS[:1])
    else:
        block[:, rows.SAY] = 1
        weights = _hearing(linked[:, rows.SAY].take(columns), lengths)
        seeds = _SEEDS.take(_seed_lines(item_keys), axis=0)
    heard = sparse(weights, columns, ratings.indptr, len(used))
    summed = heard @ linked
    expected = _locate(block, summed, sums(lengths, weights).astype(np.float32), seeds, step)
    targets = shares - step.prior.mean - linked[:, rows.BIAS].take(columns)
    errors = _infer(block, expected, linked, targets, heard, summed[:, rows.DOUBT], step)
    np.copyto(fitted[:, : rows.ITEM_WIDTH], block, where=lengths[:, None] > 0)
    return errors


def _say(items: Floats, columns: Ints, lengths: Ints, population: Population) -> Floats:
    """The chance that each user picked items as people do, by popularity, and not blindly."""
    popularity = items[:, rows.LOG_COUNT]
    evidence = (popularity > 0) * (popularity - population.log_count)
    return (1 + np.tanh((_PERSON_ODDS + sums(lengths, evidence.take(columns))) / 2)) / 2


def _hearing(say: Floats, lengths: Ints) -> Floats:
    """Each rating's weight. A lone suspect is heard in full; a crowd of them is not."""
    suspect = 1 - say
    crowd = np.maximum(sums(lengths, suspect), _SUSPECTS).astype(np.float32)
    return 1 - suspect * (1 - _SUSPECTS / crowd).repeat(lengths)


def _locate(block: Floats, summed: Floats, heard: Floats, seeds: Floats, step: _Step) -> Floats:
    """Fills the features from the counterparts' summed rows, and gives the prior mean.

    Whitening makes the alternation of places a subspace iteration: they converge to the leading
    singular vectors of the matrix of who rated what.
    """
    shrunk = heard + rows.FILL_RATINGS
    place = summed[:, rows.PLACE] @ step.other.whitening / shrunk[:, None]
    block[:, rows.PLACE] = place + _PLACE_SEED * seeds[:, rows.RANK :]
    block[:, rows.LOG_COUNT] = np.log1p(block[:, rows.COUNT])
    block[:, rows.LOG_HEARD] = np.log1p(heard)
    block[:, rows.FILL] = heard / shrunk
    block[:, rows.COMPANY] = summed[:, rows.LOG_COUNT] / shrunk
    block[:, rows.ONE] = 1
    expected = block[:, rows.FEATURES] @ step.own.regression
    deviations = np.sqrt(step.own.variance[rows.FACTORS])
    expected[:, rows.FACTORS] += _FACTOR_SEED * deviations * seeds[:, : rows.RANK]
    return expected


def _infer(
    block: Floats,
    expected: Floats,
    linked: Floats,
    targets: Floats,
    weights: csr_array,
    doubt: Floats,
    step: _Step,
) -> Floats:
    """Fills the posterior, and gives the weighted errors. The means x minimise

        (sum(weight * (target - x . design)^2) + sum(doubt * x^2)) / noise
            + sum((x - expected)^2 / variance)

    so doubt about the counterparts regularises, the more where they have few ratings.
    """
    noise, variance = step.prior.noise, step.own.variance
    profile = step.other.doubt / step.other.doubt[rows.FACTORS].mean()
    profile[rows.BIAS] = 0
    stiffness = 1 / variance + doubt[:, None] * (profile / noise)
    start = expected / (variance * stiffness)

    design = linked[:, rows.PARAMETERS].copy()
    design[:, rows.BIAS] = 1
    means, firmness, errors = regress(weights, design, targets, start, stiffness * noise)
    posterior = noise / firmness

    block[:, rows.PARAMETERS] = means
    block[:, rows.SURPRISE] = means - expected
    block[:, rows.VARIANCE] = posterior
    block[:, rows.DOUBT] = posterior[:, rows.FACTORS].mean(axis=1)
    block[:, rows.LEARNED] = 1 - posterior / variance
    return errors


def _tally(users: Floats, ratings: csr_array, shares: Floats, errors: Floats, prior: Prior) -> None:
    """Fills the columns that only users have."""
    count, table = len(users), prior.distributions
    lengths = np.diff(ratings.indptr)
    cells = row_numbers(lengths) * rows.LEVELS + prior.levels.nearest(shares)
    given = np.bincount(cells, minlength=count * rows.LEVELS).reshape(count, rows.LEVELS)
    lines = lines_of((shares - errors).clip(0, 1))
    predicted = (
        csr_array((np.ones_like(shares), lines, ratings.indptr), (count, len(table))) @ table
    )
    users[:, rows.HABIT] = (given + _HABIT_RATINGS) / (predicted + _HABIT_RATINGS)
    users[:, rows.HISTOGRAM] = given
    summed: list[Floats | Bools] = [shares, shares**2, errors**2]
    summed += prior.levels.off_step(ratings.data)
    for column, values in enumerate(summed, rows.MOMENTS.start):
        users[:, column] = sums(lengths, values)
