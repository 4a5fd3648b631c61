import statistics

import pytest
from hypothesis import given
from pytest import approx

from loadgen.methods.pearson import Correlations, Pearson
from tests.support.methods import (
    FOUR_CRITICS,
    any_profiles,
    codes,
    predicted,
    training,
    user_code,
)


def test_worked_example():
    data = training(FOUR_CRITICS)
    assert predicted(Pearson(data), data, "at") == approx(2 + (1 * 1.5 + 0.5 * 0) / 1.5)
    with_d = 2 + (1 * 1.5 + 0.5 * 0 + -1 * -1.5) / 2.5
    assert predicted(Pearson(data, negative=True), data, "at") == approx(with_d)


@pytest.mark.parametrize("own", [{"x": 1}, {"x": 3.3, "y": 3.3, "z": 3.3}])
def test_an_undefined_correlation_gives_no_answer(own):
    data = training(FOUR_CRITICS | {"a": own})
    assert predicted(Pearson(data, negative=True), data, "at") is None


@given(any_profiles)
def test_correlations_are_those_of_the_shared_items(profiles):
    data = training(profiles)
    found = Correlations(data).of(codes(data, *(user + "t" for user in profiles))[0])
    for row, own in zip(found, profiles.values(), strict=True):
        for other, theirs in profiles.items():
            shared = own.keys() & theirs.keys()
            try:
                expected = statistics.correlation(*([p[i] for i in shared] for p in (own, theirs)))
            except statistics.StatisticsError:
                expected = 0
            assert row[user_code(data, other)] == approx(expected, abs=1e-9)
