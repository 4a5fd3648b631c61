import numpy as np
from pytest import approx

from loadgen.methods.itemrank import ItemRank
from tests.support.methods import recommended, training

# Two users rated x with y, and one x with z. So x passes 2/3 to y and 1/3 to z; they pass all to x.
DATA = training(
    {"a": {"x": 4}, "b": {"x": 1, "y": 3}, "c": {"x": 2, "y": 2}, "d": {"x": 5, "z": 1}}
)


def scores(row, steps):
    return ItemRank(DATA, steps=steps).scores(DATA.ratings[[row]])[0, :3]


def test_one_step_from_the_uniform_start():
    flow = 0.85 * np.array([2 / 3, 2 / 9, 1 / 9])
    assert scores(0, steps=1) == approx(flow + 0.15 * np.array([1, 0, 0]))
    assert scores(1, steps=1) == approx(flow + 0.15 * np.array([1 / 4, 3 / 4, 0]))


def test_the_fixed_point():
    x = 0.15 / (1 - 0.85**2)
    assert scores(0, steps=200) == approx([x, 0.85 * x * 2 / 3, 0.85 * x / 3], rel=1e-4)


def test_the_list_follows_the_scores():
    assert recommended(ItemRank(DATA), DATA, "a", 5) == ["y", "z"]
    assert recommended(ItemRank(DATA), DATA, "g", 5) == []
