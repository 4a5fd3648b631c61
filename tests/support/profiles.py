"""Small sets of profiles, as dicts of user to item to rating, and overlays formed from them."""

import numpy as np
import pytest
from hypothesis import strategies as st
from scipy.sparse import csr_array

from node.arrays.keys import key_of
from node.cluster.settings import Settings
from node.engine.memory import MemoryCluster
from node.neighbours.overlap import Overlap
from tests.support.equations import SIMILARITIES, thesis_similarity

ITEMS = 12
profile = st.dictionaries(st.integers(0, ITEMS - 1), st.integers(1, 5), min_size=1, max_size=8)
neighbourhood = st.tuples(profile, st.lists(profile, min_size=1, max_size=12))
"""A user's profile, and its neighbours'."""


def matrix(profiles):
    dense = [[profile.get(item, 0) for item in range(ITEMS)] for profile in profiles]
    return csr_array(np.array(dense, np.float32))


def overlap_of(neighbourhoods):
    """The neighbourhoods as one block, and the norm of each neighbour."""
    owners = np.array([row for row, (_, others) in enumerate(neighbourhoods) for _ in others])
    partners = matrix([other for _, others in neighbourhoods for other in others])
    norms = np.linalg.norm(partners.toarray(), axis=1)
    return Overlap(matrix([mine for mine, _ in neighbourhoods]), owners, partners), norms


def population(users, items, each, seed=0):
    """Each user rates from 2 to `each` items, chosen evenly."""
    random = np.random.default_rng(seed)
    return {
        f"u{user}": {
            f"i{item}": float(random.integers(1, 6))
            for item in random.choice(items, random.integers(2, each + 1), replace=False)
        }
        for user in range(users)
    }


def rows(profiles):
    return [(user, *row) for user, profile in profiles.items() for row in profile.items()]


def settled(profiles, nodes=3, loss=0.0, **settings):
    cluster = MemoryCluster(nodes, Settings(**settings))
    cluster.loss = loss
    cluster.rate(rows(profiles))
    cluster.settle()
    cluster.loss = 0.0
    return cluster


def neighbours_of(cluster, users, column="trust"):
    return {
        user: {other.user: getattr(other, column) for other in cluster.neighbours(user).neighbours}
        for user in users
    }


def quality(cluster, profiles):
    """The similarities of the neighbours found, over those of the best possible."""
    similarity, size = SIMILARITIES[cluster.settings.similarity], cluster.settings.neighbours
    found = best = 0
    for user, others in neighbours_of(cluster, profiles).items():
        scores = {
            n: max(similarity(profiles[user], p), 0) for n, p in profiles.items() if n != user
        }
        found += sum(scores[name] for name in others)
        best += sum(sorted(scores.values())[-size:])
    return found / best


def assert_current(cluster, profiles, least=0.99):
    """Neighbourhoods are stable and near the best, and their similarities are up to date."""
    assert quality(cluster, profiles) > least
    for user, others in neighbours_of(cluster, profiles, "similarity").items():
        expected = {n: thesis_similarity(profiles[user], profiles[n]) for n in others}
        assert others == pytest.approx(expected, abs=1e-5)
        assert cluster.neighbours(user).stable


def assert_homes_agree(cluster, profiles):
    """The homes hold exactly the owners' ratings, and every owner has its items' latest rows."""
    engines = [engine for node, engine in cluster.engines.items() if node not in cluster.cut]
    homed, models = [], {}
    for engine in engines:
        held = engine.items.profiles.batch(np.flatnonzero(engine.items.raters.used))
        columns = held.users.repeat(held.lengths), held.items[held.columns], held.values
        homed += zip(*(column.tolist() for column in columns), strict=True)
        found = engine.learning.items.item_rows(held.items)
        models |= zip(found.items.tolist(), found.models.tolist(), strict=True)
    assert sorted(homed) == sorted((key_of(u), key_of(i), r) for u, i, r in rows(profiles))
    for engine in engines:
        items, copies = engine.users.items, engine.learning.users.copies
        for slot in np.flatnonzero(items.count):
            assert copies.model[slot].tolist() == models[items.keys[slot]]
