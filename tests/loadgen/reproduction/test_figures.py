import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from loadgen.reproduction.check import against_memory
from loadgen.reproduction.figures import over_seeds


def summary(values):
    frame = pl.DataFrame({"value": values}, {"value": float})
    return over_seeds(frame.with_columns(curve=pl.lit("c"), x=1.0)).drop("curve", "x").rows()


def test_students_interval():
    margin = 4.3027 / 3**0.5  # the tables' t for two degrees of freedom, and a deviation of 1
    assert summary([1, 2, None, 3]) == [approx((2, 2 - margin, 2 + margin, 3), abs=1e-4)]


def test_one_seed_has_no_interval_and_none_has_no_point():
    assert summary([5]) == [(5, None, None, 1)]
    assert summary([None]) == []


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(0, 5), min_size=2, max_size=6))
def test_more_of_the_same_seeds_never_widen_the_interval(values):
    ((mean, low, high, _),), ((_, lower, higher, _),) = summary(values), summary(values * 2)
    assert low - 1e-9 <= lower <= mean + 1e-9 and mean - 1e-9 <= higher <= high + 1e-9


def test_the_check_fails_if_either_figure_is_off(experiment):
    point = {"seed": 0, "distance": "thesis", "neighbours": 8, "rounds": 6, "trust": "thesis"}
    points = pl.DataFrame([point | {"ttl": ttl, "mae": ttl, "coverage": 0.5} for ttl in (0, 1)])

    def agrees(mae, coverage):
        real = {"mae": mae, "coverage": coverage}
        return against_memory(experiment(sample=100), points, real)["agrees"]

    assert agrees(1.09, 0.41)
    assert not any([agrees(1.11, 0.5), agrees(1, 0.61), agrees(None, 0.5)])
