"""Small training sets for the methods of `loadgen compare`, written by id."""

import math
from dataclasses import replace

import polars as pl
from hypothesis import strategies as st
from scipy.sparse import csr_array

from loadgen.methods.interface import Training

USERS, ITEMS = "abcdefg", "tuvwxyz"


def training(profiles, links="", scale=(1, 5), seed=0):
    """`profiles` is {user: {item: rating}}; links "ab bc" lead from a to b and from b to c."""
    rows = [(user, *rated) for user, profile in profiles.items() for rated in profile.items()]
    frame = pl.DataFrame(rows, {"user": str, "item": str, "rating": float}, orient="row")
    ends = pl.DataFrame(map(tuple, links.split()), {"user": str, "friend": str}, orient="row")
    asked = pl.DataFrame({"user": list(USERS), "item": list(ITEMS)})
    return Training.of(frame, scale, links=ends, asked=asked, seed=seed)


def with_strengths(data, strengths):
    """The same data with links of the given strengths, such as {"ab": 0.5}."""
    cells = [[user_code(data, link[end]) for link in strengths] for end in (0, 1)]
    links = csr_array((list(strengths.values()), tuple(cells)), shape=data.declared.shape)
    return replace(data, declared=links)


def user_code(data, user):
    return data.ids.users.index_of(user)


def item_code(data, item):
    return data.ids.items.index_of(item)


def codes(data, *pairs):
    """Pairs such as "at", which is user a and item t."""
    return data.ids.codes(pl.DataFrame(map(tuple, pairs), ["user", "item"], orient="row"))


def predicted(model, data, pair):
    rating = model.predict(*codes(data, pair)).rating[0]
    return None if math.isnan(rating) else rating


def recommended(model, data, user, n):
    users, _ = codes(data, user + ITEMS[0])
    return [data.ids.items[int(item)] for item in model.recommend(users, n)[0] if item >= 0]


def unrated(profiles):
    return [user + item for user in USERS for item in ITEMS if item not in profiles.get(user, ())]


any_profiles = st.dictionaries(
    st.sampled_from(USERS),
    st.dictionaries(st.sampled_from(ITEMS), st.integers(1, 5), min_size=2, max_size=6),
    min_size=3,
)
any_strengths = st.dictionaries(
    st.sampled_from([user + friend for user in USERS for friend in USERS if user != friend]),
    st.sampled_from([0.2, 0.5, 0.7, 1.0]),
    min_size=6,
    max_size=16,
)

FOUR_CRITICS = {
    "a": {"x": 1, "y": 2, "z": 3},  # mean 2
    "b": {"x": 2, "y": 3, "z": 4, "t": 5},  # mean 3.5, correlation with a 1
    "c": {"x": 1, "y": 3, "z": 2, "t": 2},  # mean 2, correlation with a 0.5
    "d": {"x": 5, "y": 4, "z": 3, "t": 2},  # mean 3.5, correlation with a -1
}
