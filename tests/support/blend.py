"""Synthetic ratings from two taste clusters, and the `blend` model fitted centrally."""

import os
from pathlib import Path

import numpy as np
import pytest

from loadgen.data.datasets import load_dataset
from loadgen.data.published import PUBLISHED
from node.arrays.keys import keys_of
from node.cluster.settings import Settings
from node.engine.memory import MemoryCluster
from node.model import blend
from node.model.aggregator import PERIOD


def tastes(users=120, items=40, each=14, seed=0):
    """(user, item, liking) with likings from 0 to 1. Even users like even items; odd, odd."""
    random = np.random.default_rng(seed)
    quality = random.normal(0, 0.08, items)
    return [
        (f"u{user}", f"i{item}", float(np.clip(0.5 + quality[item] + match + noise, 0, 1)))
        for user in range(users)
        for item in random.choice(items, each, replace=False)
        for match, noise in [(0.22 * (-1) ** (user + item), random.normal(0, 0.1))]
    ]


def stars(**sizes):
    return [(user, item, 1.0 + round(4 * liking)) for user, item, liking in tastes(**sizes)]


def hold_out(rows):
    return [row for number, row in enumerate(rows) if number % 5], rows[::5]


def learned(rows, nodes=3, **settings):
    cluster = MemoryCluster(nodes, Settings(**settings))
    cluster.rate(rows)
    cluster.settle()
    return cluster


def rest(cluster):
    """Wait until even the slightest changes have reached the prior."""
    for _ in range(2 * int(PERIOD) + 5):
        cluster.learn()


def answers(cluster, rows, ttl=None):
    return cluster.predict([row[0] for row in rows], [row[1] for row in rows], "blend", ttl)


def rating(cluster, user, item):
    return float(answers(cluster, [(user, item)]).rating[0])


def rmse(cluster, rows):
    return float(np.sqrt(np.mean((answers(cluster, rows).rating - [row[2] for row in rows]) ** 2)))


def empty_prior(scale=(1, 5)):
    return blend.Prior.of(np.zeros(blend.USER_TOTALS), np.zeros(blend.ITEM_TOTALS), scale)


def fit_centrally(ratings, sweeps=8):
    """Users' rows, items' rows and the prior, for a (users, items) matrix on 1 to 5."""
    user_keys, item_keys = (keys_of(map(str, range(size))) for size in ratings.shape)
    prior = empty_prior()
    users, items = blend.initial_users(user_keys, prior), blend.initial_items(item_keys, prior)
    for _ in range(sweeps):
        users = blend.fit_users(ratings, items, users, user_keys, prior)
        items = blend.fit_items(ratings.T.tocsr(), users, items, item_keys, prior)
        prior = blend.Prior.of(blend.user_totals(users), blend.item_totals(items), (1, 5))
    return users, items, prior


def real(name):
    folder = os.environ.get("TRUSTMESH_DATASETS")
    if not folder or not Path(folder, name, PUBLISHED[name].ratings).is_file():
        pytest.skip(f"{name} is not in TRUSTMESH_DATASETS")
    return load_dataset(name)
