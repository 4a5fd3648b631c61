import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.arrays.keys import keys_of
from node.cluster.settings import Settings
from node.engine.memory import MemoryCluster
from node.query import recursion
from node.query.prediction import BASES
from tests.support import equations
from tests.support import recursion_example as example
from tests.support.profiles import neighbours_of, population, settled

SPARSE = population(60, 90, 4)
PAIRS = list(itertools.product(SPARSE, [f"i{item}" for item in range(0, 90, 6)]))


def answers(cluster, pairs, ttl, method="thesis"):
    found = cluster.predict(*zip(*pairs, strict=True), method, ttl)
    assert not found.partial.any()
    return np.where(found.basis > 0, found.rating, np.nan)


def assert_follows_the_equations(cluster, profiles, pairs, ttl):
    neighbourhoods, eager = neighbours_of(cluster, profiles), cluster.settings.recursion == "eager"
    expected = [
        profiles[user].get(item)
        or equations.prediction(profiles, neighbourhoods, user, item, ttl, eager)
        for user, item in pairs
    ]
    expected = np.array(expected, float).clip(1, 5)
    np.testing.assert_allclose(answers(cluster, pairs, ttl), expected, atol=1e-4)


def example_cluster(**changes):
    cluster = MemoryCluster(3, Settings(**example.SETTINGS | changes))
    names = example.names_across(lambda name: cluster.placement.owner_of(keys_of([name]))[0])
    cluster.rate(example.ratings(names))
    cluster.settle()
    return cluster, names


@pytest.mark.parametrize(("form", "cases"), [("lazy", example.LAZY), ("eager", example.EAGER)])
def test_the_example_of_section_3_1_4_across_three_nodes(form, cases):
    cluster, names = example_cluster(recursion=form)
    for case in cases:
        found = cluster.predict([names[case.role]], [example.FILM], "thesis", case.ttl)
        basis = BASES[found.basis[0]]
        rating = None if basis == "none" else round(float(found.rating[0]), 5)
        assert (case.role, case.ttl, rating, basis, found.support[0]) == case


@pytest.mark.parametrize("poll_above", [0, 10**9], ids=["polled", "asked"])
def test_a_silent_node_makes_the_answer_partial(poll_above, monkeypatch):
    monkeypatch.setattr(recursion, "POLL_ABOVE", poll_above)
    cluster, names = example_cluster()
    cluster.cut.add(cluster.placement.owners[example.HOSTS["cat"]])
    found = cluster.predict([names["ann"], names["bob"]], [example.FILM] * 2, "thesis", 1)
    assert found.rating == pytest.approx([4.5, 4.5])
    assert found.partial.tolist() == [True, False]


def test_an_offer_above_the_scale_is_passed_on_whole():
    profiles = {
        "asker": {"a": 3.0},
        "generous": {"a": 5.0, "b": 5.0},
        "rater": {"b": 2.0, "film": 4.0},
    }
    cluster = settled(profiles)
    assert answers(cluster, [("generous", "film"), ("asker", "film")], 1) == pytest.approx([5, 4])


@settings(max_examples=12)
@given(
    st.lists(
        st.dictionaries(st.sampled_from("abcdefghij"), st.integers(1, 5), min_size=1, max_size=3),
        min_size=4,
        max_size=12,
    ),
    st.sampled_from(["thesis", "pearson"]),
)
def test_any_small_network_agrees_with_a_walk_along_each_path(drawn, trust):
    profiles = {f"u{number}": profile for number, profile in enumerate(drawn)}
    cluster = settled(profiles, nodes=2, neighbours=3, trust=trust)
    pairs = list(itertools.product(profiles, "abcdefghij"))
    for form, ttl in itertools.product(["lazy", "eager"], range(3)):
        cluster.configure(recursion=form)
        assert_follows_the_equations(cluster, profiles, pairs, ttl)


@pytest.mark.parametrize("form", ["lazy", "eager"])
def test_polling_and_asking_pair_by_pair_both_follow_the_equations(form, monkeypatch):
    cluster = settled(SPARSE, neighbours=4, recursion=form)
    for poll_above, ttl in itertools.product([0, 10**9], [1, 2]):
        monkeypatch.setattr(recursion, "POLL_ABOVE", poll_above)
        assert_follows_the_equations(cluster, SPARSE, PAIRS, ttl)
    assert_follows_the_equations(cluster, SPARSE, PAIRS[::9], 3)


def test_one_node_and_eight_give_the_same_predictions():
    one, eight = settled(SPARSE, nodes=1), settled(SPARSE, nodes=8)
    for mine, theirs in zip(
        *(neighbours_of(c, SPARSE).values() for c in (one, eight)), strict=True
    ):
        assert mine == pytest.approx(theirs, abs=1e-3)
    coverage = []
    for ttl in range(3):
        expected = answers(one, PAIRS, ttl)
        np.testing.assert_allclose(answers(eight, PAIRS, ttl), expected, atol=1e-3)
        coverage.append(np.isfinite(expected).mean())
    assert 0 < coverage[0] < coverage[1] < coverage[2]
