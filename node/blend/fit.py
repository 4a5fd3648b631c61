"""One step of variational Bayes: refit users from their items' rows, or items from their raters'.

    rating = mean + user bias + item bias + user factors . item factors + noise

Both sides use the same step. A row's parameters have a normal prior whose mean is a regression on
the rows that it is linked to; the noise of a rating is the usual noise over both rows' precisions.
"""

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, Ints, Keys, row_numbers
from node.blend import rows
from node.blend.levels import MEANS
from node.blend.prior import Population, Prior
from node.blend.solve import blocks, ridge
from node.ids import uniform

_NOISE_RATINGS = 10.0
_FEATURE_RATINGS = 20.0
_HABIT_RATINGS = 2.0
_SEED = 0.1
_FRESH = 1.0
_PLACE_SEED = 0.01
_DOUBT = 1.0
_TOLERANCE = 0.02


def fresh_users(keys: Keys, prior: Prior) -> Floats:
    """(users, USER_WIDTH): rows of users without ratings."""
    fresh = _fresh(len(keys), rows.USER_WIDTH, prior.users)
    fresh[:, rows.HABIT] = 1
    return fresh


def fresh_items(keys: Keys, prior: Prior) -> Floats:
    """(items, ITEM_WIDTH): rows of items without ratings."""
    fresh = _fresh(len(keys), rows.ITEM_WIDTH, prior.items)
    seeds = _seeds(keys)
    fresh[:, rows.FACTORS] += _FRESH * np.sqrt(prior.items.variance[1:]) * seeds[:, : rows.RANK]
    fresh[:, rows.PLACE] = seeds[:, rows.RANK :]
    return fresh


def fit_users(
    ratings: csr_array, items: Floats, previous: Floats, keys: Keys, prior: Prior
) -> Floats:
    """New rows for the users of `ratings`, whose columns are row numbers of `items`."""
    users = fresh_users(keys, prior)
    shares = prior.levels.shares(ratings.data)
    seeds = np.zeros((len(keys), rows.RANK + rows.AXES), np.float32)
    errors = _fit(users, ratings, shares, items, previous, seeds, prior, prior.users, prior.items)
    _count_levels(users, ratings, shares, errors, prior)
    return users


def fit_items(
    ratings: csr_array, users: Floats, previous: Floats, keys: Keys, prior: Prior
) -> Floats:
    """New rows for the items of `ratings`, whose columns are row numbers of `users`."""
    items = _fresh(len(keys), rows.ITEM_WIDTH, prior.items)
    shares = prior.levels.shares(ratings.data)
    seeds = _seeds(keys)
    _fit(items, ratings, shares, users, previous, seeds, prior, prior.items, prior.users)
    return items


def users_moved(before: Floats, after: Floats, prior: Prior) -> Floats:
    """How far each row's shared columns moved; above 1, it is worth sending."""
    return _moved(before, after, prior.items, prior.noise)


def items_moved(before: Floats, after: Floats, prior: Prior) -> Floats:
    """As `users_moved`."""
    return _moved(before, after, prior.users, prior.noise)


def _moved(before: Floats, after: Floats, other: Population, noise: float) -> Floats:
    change = after[:, : rows.ITEM_SHARED] - before[:, : rows.ITEM_SHARED]
    shift = change[:, rows.BIAS] ** 2 + change[:, rows.FACTORS] ** 2 @ other.power[1:]
    return np.maximum(np.sqrt(shift / noise) / _TOLERANCE, np.abs(change[:, rows.LOG_COUNT]) / 0.05)


def _fresh(count: int, width: int, own: Population) -> Floats:
    fresh = np.zeros((count, width), np.float32)
    fresh[:, rows.PARAMETERS] = own.novice
    fresh[:, rows.PRECISION] = fresh[:, rows.SAY] = 1
    fresh[:, rows.DOUBT] = own.variance[1:].mean()
    fresh[:, rows.BIAS_DOUBT] = own.variance[0]
    return fresh


def _seeds(keys: Keys) -> Floats:
    draws = uniform(keys[:, None], np.arange(rows.RANK + rows.AXES)).astype(np.float32) - 0.5
    return draws * 12**0.5


def _fit(
    fitted: Floats,
    ratings: csr_array,
    shares: Floats,
    counterparts: Floats,
    previous: Floats,
    seeds: Floats,
    prior: Prior,
    own: Population,
    other: Population,
) -> Floats:
    """Fills the non-empty rows of `fitted`; gives each rating's error."""
    lengths = np.diff(ratings.indptr)
    shared = counterparts[:, : rows.ITEM_SHARED]
    errors = np.empty(len(shares), np.float32)
    for members in blocks(lengths):
        count = lengths[members]
        places = np.arange(count.max())
        present = places < count[:, None]
        entries = ratings.indptr[members, None] + places * present
        block, error = _fit_block(
            shared[ratings.indices[entries]],
            shares[entries] - prior.mean,
            present.astype(np.float32),
            previous[members, rows.PRECISION],
            seeds[members],
            prior.noise,
            own,
            other,
        )
        fitted[members, : rows.ITEM_WIDTH] = block
        errors[entries[present]] = error[present]
    return errors


def _fit_block(
    linked: Floats,
    targets: Floats,
    present: Floats,
    precision: Floats,
    seeds: Floats,
    noise: float,
    own: Population,
    other: Population,
) -> tuple[Floats, Floats]:
    count = present.sum(axis=1)
    say = present * linked[..., rows.SAY]
    weights = say * linked[..., rows.PRECISION]
    gain = (precision / noise)[:, None]
    sums = np.stack([say, weights], axis=1) @ linked
    heard = say.sum(axis=1)

    block = np.empty((len(count), rows.ITEM_WIDTH), np.float32)
    features = block[:, rows.FEATURES]
    features[:, 0] = 1
    features[:, 1] = np.log1p(heard)
    features[:, 2] = heard / (heard + _FEATURE_RATINGS)
    means = sums[:, 0] / (heard + _FEATURE_RATINGS)[:, None]
    features[:, 3] = means[:, rows.LOG_COUNT]
    features[:, 4:] = means[:, rows.PLACE] @ other.whitening
    block[:, rows.PLACE] = features[:, 4:] + _PLACE_SEED * seeds[:, rows.RANK :]
    expected = features @ own.regression
    expected[:, rows.FACTORS] += _SEED * np.sqrt(own.variance[1:]) * seeds[:, : rows.RANK]

    doubt = sums[:, 1, rows.DOUBT, None] * (_DOUBT * other.doubt / other.doubt[1:].mean())
    doubt[:, rows.BIAS] = 0
    stiffness = 1 / own.variance + gain * doubt
    start = expected / (own.variance * stiffness)

    targets = targets - linked[..., rows.BIAS]
    design = linked[..., rows.PARAMETERS].copy()
    design[..., rows.BIAS] = 1
    squares = (weights[:, None] @ (design * design))[:, 0]
    root, reach = np.sqrt(gain * weights), 1 / np.sqrt(stiffness)
    left = targets - (design @ start[..., None])[..., 0]
    scaled = design * root[..., None]
    scaled *= reach[:, None]
    parameters = start + reach * ridge(scaled, left * root)
    errors = targets - (design @ parameters[..., None])[..., 0]

    variance = 1 / (stiffness + gain * squares)
    squared = (
        (weights * errors**2).sum(axis=1)
        + sums[:, 1, rows.BIAS_DOUBT]
        + (variance * (squares + doubt) + parameters**2 * doubt).sum(axis=1)
    )
    precision = (heard + _NOISE_RATINGS) / (squared / noise + _NOISE_RATINGS)
    block[:, rows.PARAMETERS] = parameters
    block[:, rows.LOG_COUNT] = np.log1p(count)
    block[:, rows.PRECISION] = precision
    block[:, rows.DOUBT] = variance[:, rows.FACTORS].mean(axis=1)
    block[:, rows.BIAS_DOUBT] = variance[:, rows.BIAS]
    block[:, rows.SAY] = 1
    block[:, rows.COUNT] = count
    block[:, rows.SURPRISE] = parameters - expected
    block[:, rows.LEARNED] = 1 - variance / own.variance
    block[:, rows.VARIANCE] = variance
    block[:, rows.NOISE] = squared * count / weights.sum(axis=1)
    return block, errors


def _count_levels(
    users: Floats, ratings: csr_array, shares: Floats, errors: Floats, prior: Prior
) -> None:
    owners = row_numbers(np.diff(ratings.indptr))
    cells: Ints = owners * rows.LEVELS + prior.levels.nearest(shares)
    given = np.bincount(cells, minlength=len(users) * rows.LEVELS).reshape(-1, rows.LEVELS)
    lines = np.rint((shares - errors).clip(0, 1) * MEANS).astype(np.int32)
    picks = csr_array((np.ones_like(shares), lines, ratings.indptr), (len(users), MEANS + 1))
    users[:, rows.HABIT] = (given + _HABIT_RATINGS) / (picks @ prior.distributions + _HABIT_RATINGS)
    users[:, rows.HISTOGRAM] = given
    users[:, rows.RATING_SUM] = np.bincount(owners, shares, len(users))
    for column, off in enumerate(prior.levels.off_step(ratings.data), rows.OFF_STEP.start):
        users[:, column] = np.bincount(owners[off], minlength=len(users))
