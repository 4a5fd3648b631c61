import numpy as np
from pytest import approx

from loadgen.methods.moletrust import MoleTrust
from tests.support.methods import predicted, training, with_strengths


def test_worked_example_of_trust():
    # d is under the threshold, so it passes nothing on. Links within a ring, or back, are dropped.
    outward = {"ab": 0.8, "ac": 1.0, "ad": 0.5, "be": 0.6, "ce": 0.9, "de": 0.1, "df": 1.0}
    others = {"bc": 0.1, "ea": 1.0, "eg": 1.0}
    data = with_strengths(training({"a": {"t": 1}}), outward | others)
    trust, _ = MoleTrust(data).trust(np.array([0]))
    assert trust[0] == approx([0, 0.8, 1, 0.5, (0.8 * 0.6 + 1 * 0.9) / 1.8, 0, 0])


def test_worked_example_of_decay():
    # On t, b deviates by 1 and c by -2.
    data = training({"a": {"x": 3}, "b": {"t": 5, "x": 3}, "c": {"t": 1, "y": 5}}, "ab bc")
    assert predicted(MoleTrust(data, depth=1), data, "at") == approx(4)
    assert predicted(MoleTrust(data, depth=1), data, "ay") is None
    assert predicted(MoleTrust(data, depth=3), data, "at") == approx(3 + (1 - 2 * 2 / 3) / (5 / 3))


def test_a_user_with_links_but_no_ratings_gets_the_friends_mean():
    data = training({"b": {"t": 5, "x": 1}, "c": {"t": 2}}, "ab bc")
    assert predicted(MoleTrust(data), data, "at") == approx((5 + 2 / 2) / 1.5)
