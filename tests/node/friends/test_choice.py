from math import e
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.friends.choice import choose, preference_of, probabilities, recommend
from node.friends.search import Response

RESPONSES = [Response("tea", 1.0, 1.0, "b"), Response("gin", 0.5, 0.0, "c")]
finite = st.floats(allow_nan=False, allow_infinity=False)


def test_any_scale_maps_onto_the_unit_range():
    assert [preference_of(stars, (1, 5)) for stars in (0, 1, 3, 4, 5, 9)] == [-1, -1, 0, 0.5, 1, 1]
    assert preference_of(1, (1, 1)) == 0


@given(finite, finite, finite)
def test_a_preference_is_always_in_range(rating, low, high):
    assert -1 <= preference_of(rating, (low, high)) <= 1


@given(st.floats(-1, 1))
def test_the_unit_scale_loses_no_bit(rating):
    assert preference_of(rating, (-1, 1)) == rating


def test_a_user_recommends_its_best_item_that_is_not_excluded():
    liked = [("c", 1.0), ("a", -0.5), ("b", 1.0)]
    assert recommend(liked) == ("b", 1.0)
    assert recommend(liked, {"b", "c"}) == ("a", -0.5)
    assert recommend(liked, {"a", "b", "c"}) is None


def test_the_logit_rule():
    assert probabilities(RESPONSES, 1) == pytest.approx([e / (e + 1), 1 / (e + 1)])
    assert probabilities(RESPONSES, 0) == [0.5, 0.5]
    assert probabilities(RESPONSES, 1e9) == [1, 0]


def test_seeded_choices_repeat_and_follow_the_probabilities():
    first, second = ([choose(RESPONSES, 1, Random(seed)) for seed in range(2000)] for _ in "12")
    assert first == second
    assert first.count(RESPONSES[0]) / 2000 == pytest.approx(e / (e + 1), abs=0.03)


def test_no_response_gives_no_choice():
    assert choose([], 6, Random(0)) is None
