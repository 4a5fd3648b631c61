"""What own users answer when a friend's query reaches them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from node.arrays import Keys
from node.arrays.ragged import offsets
from node.friends import choice
from node.friends.search import Recommendation
from node.query.catalogue import Catalogue
from node.shard.ownership import Ownership
from node.shard.users import UserShard
from node.wire.steps import Steps


@dataclass(frozen=True)
class Favourites:
    offers: list[Recommendation | None]
    partial: bool


def favourites(
    ownership: Ownership,
    shard: UserShard,
    catalogue: Catalogue,
    users: Keys,
    category: str,
    exclude: Keys,
) -> Steps[Favourites]:
    """Each user's best-liked item of the category; None if it has rated none but `exclude`."""
    ownership.require(users)
    ratings = shard.profiles.batch(shard.users.find(users))
    names = shard.items.name[shard.items.find(ratings.items)]
    suitable, partial = yield from catalogue.in_category(ratings.items, category)
    suitable &= ~np.isin(ratings.items, exclude)
    entries = suitable[ratings.columns]
    scale = ownership.settings.scale
    # Ratings are stored in single precision; rounding gives back what the user wrote.
    values = ratings.values[entries].astype(float).round(6).tolist()
    preferences = [choice.preference_of(value, scale) for value in values]
    known = list(zip(names[ratings.columns[entries]].tolist(), preferences, strict=True))
    bounds = offsets(entries)[offsets(ratings.lengths)].tolist()
    offers = [choice.recommend(known[start:end]) for start, end in pairwise(bounds)]
    return Favourites(offers, partial)
