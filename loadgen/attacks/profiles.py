"""The profiles that an attacker injects, and the items that they aim at."""

from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np
import polars as pl
from scipy.sparse import csr_array, vstack

from loadgen.errors import UserError
from loadgen.methods.interface import Training
from loadgen.methods.sparse import ratio
from node.arrays import Floats, Ints

BANDWAGON_SHARE = 0.1
"""Of a bandwagon profile's ratings, the share that go to the most rated items."""
TARGET_RATERS = 5
"""A target has at least this many honest ratings, so that every method can predict it."""
SINK_POOL = 50
"""Items to sink are drawn from this many with the largest sum of (rating - global mean).

Those are the items that fill the top lists.
"""


class Kind(StrEnum):
    RANDOM = "random"
    """Other items are rated around the mean of all ratings."""
    AVERAGE = "average"
    """Each other item is rated around its own mean."""
    BANDWAGON = "bandwagon"
    """Like RANDOM, but the most rated items also get the top rating."""


class Aim(StrEnum):
    PUSH = "push"
    SINK = "sink"


class Filler(StrEnum):
    """How a profile picks the other items that it rates."""

    UNIFORM = "uniform"
    POPULAR = "popular"
    """Items are picked in proportion to their number of ratings, as people pick them."""


@dataclass(frozen=True)
class Attack:
    kind: Kind
    aim: Aim
    percent: float
    """Injected profiles, per hundred honest users."""
    filler: Filler = Filler.UNIFORM

    def profiles(self, training: Training) -> int:
        return max(1, round(np.count_nonzero(training.profile_sizes) * self.percent / 100))


def choose_targets(training: Training, aim: Aim, count: int) -> Ints:
    """Draw up to `count` targets: items rated at most the mean to push, popular ones to sink."""
    raters, ratings = training.rater_counts, training.by_item
    overall_mean = ratings.data.mean()
    pool = np.flatnonzero(raters >= TARGET_RATERS)
    if aim == Aim.PUSH:
        pool = pool[_item_means(training)[pool] <= overall_mean]
    else:
        good = ratings.sum(axis=1) - overall_mean * raters
        pool = pool[np.argsort(-good[pool], kind="stable")[:SINK_POOL]]
    if not len(pool):
        raise UserError(f"no item to {aim}: a target needs {TARGET_RATERS} ratings or more")
    return np.sort(np.random.default_rng(training.seed).permutation(pool)[:count])


def inject(training: Training, attack: Attack, targets: Ints) -> Training:
    """The same data and codes, with the attack's profiles as further users.

    Each rates all the targets, and as many other items as the mean honest user rates.
    """
    random = np.random.default_rng([training.seed, 1])
    count, honest = attack.profiles(training), training.ratings
    others = np.setdiff1d(np.flatnonzero(training.rater_counts), targets)
    size = min(round(honest.nnz / np.count_nonzero(training.profile_sizes)), len(others))
    hits = round(size * BANDWAGON_SHARE + 0.5) if attack.kind == Kind.BANDWAGON and size else 0
    popular, others = np.split(others[np.argsort(-training.rater_counts[others])], [hits])
    odds = training.rater_counts[others] ** float(attack.filler == Filler.POPULAR)
    # Taking the smallest exponential variates gives a weighted sample without replacement.
    races = (random.exponential(1 / odds).argsort()[: size - hits] for _ in range(count))
    fillers = np.array([others[winners] for winners in races])

    low, high = training.scale
    fixed = [high if attack.aim == Aim.PUSH else low] * len(targets) + [high] * hits
    items = np.hstack([np.tile(np.append(targets, popular), (count, 1)), fillers])
    ratings = np.hstack(
        [np.tile(fixed, (count, 1)), _filler_ratings(training, attack, fillers, random)]
    )
    cells = np.arange(count).repeat(items.shape[1]), items.ravel()
    injected = csr_array((ratings.ravel(), cells), shape=(count, honest.shape[1]))

    known = training.ids.users
    prefix = "~" * (1 + max(map(len, known)))  # longer than any honest id
    users = pl.concat([known, pl.Series([f"{prefix}{number}" for number in range(count)])])
    declared = training.declared.copy()
    declared.resize((len(users), len(users)))
    ids = replace(training.ids, users=users, matrix=vstack([honest, injected], format="csr"))
    return replace(training, ids=ids, declared=declared)


def _filler_ratings(
    training: Training, attack: Attack, items: Ints, random: np.random.Generator
) -> Floats:
    """Normal draws for the filler items, moved to the nearest rating that someone has given."""
    given = training.by_item.data
    if attack.kind == Kind.AVERAGE:
        means = _item_means(training)
        squares = ratio(training.by_item.power(2).sum(axis=1), training.rater_counts)
        drawn = random.normal(means[items], np.sqrt(np.maximum(squares - means**2, 0))[items])
    else:
        drawn = random.normal(given.mean(), given.std(), items.shape)
    levels = np.unique(given)
    return levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, drawn)]


def _item_means(training: Training) -> Floats:
    return ratio(training.by_item.sum(axis=1), training.rater_counts)
