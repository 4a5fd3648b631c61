"""What own users answer when a friend's query reaches them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from node.arrays import Keys, offsets
from node.engine.catalogue import Catalogue
from node.engine.state import State
from node.engine.steps import Steps
from node.social import choice
from node.social.search import Recommendation


@dataclass(frozen=True)
class Favourites:
    offers: list[Recommendation | None]
    partial: bool


def favourites(
    state: State, catalogue: Catalogue, users: Keys, category: str, exclude: Keys
) -> Steps[Favourites]:
    """Each user's best-liked item of the category; None if it has rated none but `exclude`."""
    state.require(users)
    ratings = state.own.batch(state.own.users.find(users))
    names = state.own.items.name[state.own.items.find(ratings.items)]
    suitable, partial = yield from catalogue.in_category(ratings.items, category)
    suitable &= ~np.isin(ratings.items, exclude)
    entries = suitable[ratings.columns]
    scale = state.settings.scale
    # Ratings are stored in single precision; rounding gives back what the user wrote.
    values = ratings.values[entries].astype(float).round(6).tolist()
    preferences = [choice.preference_of(value, scale) for value in values]
    known = list(zip(names[ratings.columns[entries]].tolist(), preferences, strict=True))
    bounds = offsets(entries)[offsets(ratings.lengths)].tolist()
    offers = [choice.recommend(known[start:end]) for start, end in pairwise(bounds)]
    return Favourites(offers, partial)
