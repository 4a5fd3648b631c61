from math import tanh

import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.friends.trust import TrustRule

preferences = st.floats(-1, 1)


def test_the_update_follows_the_formula():
    rule = TrustRule(gamma=0.8, gain=2)
    assert rule.trust(0) == 0.5
    assert rule.learn(1, own=0.5, recommended=1) == pytest.approx(1.3)
    assert rule.learn(1, own=-1, recommended=1) == pytest.approx(-0.2)
    assert rule.trust(-0.2) == pytest.approx((1 + tanh(-0.4)) / 2)


def test_faster_loss_weighs_only_disagreement():
    rule = TrustRule(loss=3)
    assert (rule.learn(0, 1, 1), rule.learn(0, -1, 1)) == (1, -3)


@given(st.lists(st.tuples(preferences, preferences)))
def test_memory_and_trust_stay_bounded(history):
    rule, learned = TrustRule(), 0.0
    for own, recommended in history:
        learned = rule.learn(learned, own, recommended)
    assert abs(learned) <= 1 / (1 - rule.gamma)
    assert 0 <= rule.trust(learned) <= 1
