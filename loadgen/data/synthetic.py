"""Made-up ratings, links and items: taste clusters, long-tailed popularity and activity.

User `n` belongs to cluster `n % CLUSTERS` and item `n` to category `n % len(CATEGORIES)`, so the
three tables agree without sharing state. Ids count from 1.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from loadgen.data.limits import MAX_ROWS
from loadgen.data.ratings import Ratings
from loadgen.errors import UserError

USERS = 3_000
RATINGS_PER_USER = 40
MAX_ITEMS = 2_000_000
CLUSTERS = 12
CATEGORIES = (
    *("Action", "Animation", "Comedy", "Crime", "Documentary"),
    *("Drama", "Fantasy", "Horror", "Romance", "Science fiction"),
)
FRIENDS = 6
LINKS_WITHIN_CLUSTER = 0.85

_FIRST_SECOND, _LAST_SECOND = 1_577_836_800, 1_704_067_200  # the years 2020 to 2023
_ADJECTIVES = ("NoAnswer", "Golden", "Last", "Hidden", "Distant", "Broken", "Winter", "Paper")
_NOUNS = ("Harbour", "Orchard", "Signal", "Voyage", "Garden", "Mirror", "Bridge", "Lantern")

Codes = NDArray[np.int64]


def generate(
    users: int = USERS, items: int | None = None, ratings: int | None = None, seed: int = 0
) -> Ratings:
    """Exactly `ratings` whole ratings from 1 to 5, with times, at least one by every user."""
    ratings = users * RATINGS_PER_USER if ratings is None else ratings
    if not 1 <= users <= ratings <= MAX_ROWS:
        raise UserError(
            f"synthetic data needs a user, a rating for each user, and at most {MAX_ROWS:,} ratings"
        )
    if items is None:
        items = max(ratings // 60, 10 * ratings // users)
    if items > MAX_ITEMS:
        raise UserError(f"{ratings:,} synthetic ratings need more than {users:,} users")
    if 2 * ratings > users * items:
        raise UserError(f"{ratings:,} synthetic ratings need more than {items:,} items")

    random = np.random.default_rng(seed)
    # (clusters, items): in stars, partly for the item's category and partly for the item itself
    liking = random.normal(0, 0.5, (CLUSTERS, len(CATEGORIES)))
    taste = liking[:, np.arange(items) % len(CATEGORIES)] + random.normal(0, 0.6, (CLUSTERS, items))
    user, item = np.divmod(_pairs(users, taste, ratings, random), items)
    stars = 3.1 + taste[user % CLUSTERS, item] + random.normal(0, 0.55, ratings)
    stars += random.normal(0, 0.35, users)[user] + random.normal(0, 0.4, items)[item]
    frame = pl.DataFrame(
        {
            "user": _ids(user),
            "item": _ids(item),
            "rating": np.clip(np.rint(stars), 1, 5),
            "time": np.floor(random.uniform(_FIRST_SECOND, _LAST_SECOND, ratings)),
        }
    )
    reading = f"synthetic: generated with seed {seed} in {CLUSTERS} taste clusters; not real people"
    return Ratings(frame, f"synthetic ({users:,} users)", (1.0, 5.0), reading=reading)


def links(users: int, seed: int = 0) -> pl.DataFrame:
    """A few friends for each user, mostly from the user's own cluster."""
    random = np.random.default_rng([seed, 1])
    user = np.repeat(np.arange(users), random.poisson(FRIENDS, users))
    anyone = random.integers(users, size=len(user))
    alike = anyone - anyone % CLUSTERS + user % CLUSTERS
    within = (random.random(len(user)) < LINKS_WITHIN_CLUSTER) & (alike < users)
    frame = pl.DataFrame({"user": _ids(user), "friend": _ids(np.where(within, alike, anyone))})
    return frame.filter(pl.col("user") != pl.col("friend")).unique(maintain_order=True)


def catalogue(ids: pl.Series) -> pl.DataFrame:
    """A title and a category for each generated item among `ids`."""
    item = ids.unique().cast(pl.Int64).sort().to_numpy() - 1
    frame = pl.DataFrame(
        {
            "item": _ids(item),
            "adjective": pl.Series(_ADJECTIVES).gather(item % len(_ADJECTIVES)),
            "noun": pl.Series(_NOUNS).gather(item // len(_ADJECTIVES) % len(_NOUNS)),
            "category": pl.Series(CATEGORIES).gather(item % len(CATEGORIES)),
        }
    )
    return frame.select(
        "item",
        title=pl.format("The {} {} (synthetic {})", "adjective", "noun", "item"),
        categories=pl.concat_list("category"),
    )


def _pairs(
    users: int, taste: NDArray[np.float64], count: int, random: np.random.Generator
) -> Codes:
    """`count` different values of user * items + item, sorted."""
    items = taste.shape[1]
    popularity = 1 / (random.permutation(items) + 10.0)
    appeal = popularity * np.exp(0.7 * taste)  # people tend to pick what they will like
    activity = random.lognormal(0, 0.9, users)
    pairs = np.empty(0, dtype=np.int64)
    wanted = np.ones(users, dtype=np.int64)
    flatten = 1.0
    while len(pairs) < count:
        drawn = [pairs]
        for cluster in range(min(CLUSTERS, users)):
            user = np.repeat(np.arange(cluster, users, CLUSTERS), wanted[cluster::CLUSTERS])
            weights = appeal[cluster] ** flatten
            item = np.repeat(np.arange(items), random.multinomial(len(user), _shares(weights)))
            drawn.append(user * items + random.permutation(item))
        pairs = np.concatenate(drawn)
        pairs.sort(kind="stable")
        pairs = pairs[np.diff(pairs, prepend=-1) > 0]
        wanted = random.multinomial(count - len(pairs), _shares(activity**flatten))
        # Redraws of repeated pairs grow more even, or a dense request would never fill.
        flatten *= 0.9 if len(pairs) > users else 1.0
    return pairs


def _shares(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    return weights / weights.sum()


def _ids(codes: Codes) -> pl.Series:
    return pl.Series(codes + 1).cast(pl.String)
