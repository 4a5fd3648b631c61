from pytest import approx

from loadgen.methods.pocketlens import PocketLens
from tests.support.methods import predicted, recommended, training

# At length 1, b and c are (0.6, 0.8) and (0.8, 0.6): the cosine of x and t is 0.96, from two
# users. The cosines of y with t and with z are 1, from one user each.
DATA = training(
    {
        "a": {"x": 5, "y": 1},
        "b": {"x": 1.5, "t": 2},
        "c": {"x": 4, "t": 3},
        "d": {"y": 3, "t": 4},
        "e": {"y": 5, "z": 5},
    }
)


def test_worked_example():
    x, y = 0.96 * 2 / 50, 1 / 50
    assert predicted(PocketLens(DATA), DATA, "at") == approx((5 * x + 1 * y) / (x + y))


def test_significance_stops_at_one():
    assert predicted(PocketLens(DATA, significance=1), DATA, "at") == approx((5 * 0.96 + 1) / 1.96)


def test_items_are_ranked_by_their_summed_similarities():
    assert recommended(PocketLens(DATA), DATA, "a", 5) == ["t", "z"]
    assert recommended(PocketLens(DATA), DATA, "g", 5) == []
