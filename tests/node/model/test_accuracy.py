"""Method `blend` on real ratings, on four nodes in memory."""

import numpy as np
import pytest

from loadgen.data.split import split
from node.model.blend import fit
from tests.support.blend import answers, learned, real, rmse

LONG = pytest.mark.long


def parts_of(name, protocol="holdout"):
    ratings = real(name).ratings
    parts = split(ratings, protocol)
    train, test = (it.select("user", "item", "rating").rows() for it in (parts.train, parts.test))
    return train, test, ratings.scale


@pytest.mark.parametrize(
    ("name", "protocol", "most_rmse", "most_mae", "least_precision"),
    [
        ("filmtrust", "holdout", 0.797, 0.595, 0.345),
        pytest.param("ml-latest-small", "holdout", 0.815, 0.600, 0.295, marks=LONG),
        pytest.param("ml-1m", "holdout", 0.835, 0.605, 0.360, marks=LONG),
        pytest.param("epinions", "holdout", 1.032, 0.718, 0.019, marks=LONG),
        pytest.param("epinions", "leave-one-out", 1.087, 0.752, 0.004, marks=LONG),
    ],
)
def test_accuracy_bands(name, protocol, most_rmse, most_mae, least_precision):
    train, test, scale = parts_of(name, protocol)
    cluster, actual = learned(train, nodes=4, scale=scale), np.array([row[2] for row in test])
    assert most_rmse - 0.02 < rmse(cluster, test) < most_rmse
    typical, low, high = answers(cluster, test).quantiles.T
    assert np.abs(typical - actual).mean() < most_mae
    assert np.mean((low <= actual) & (actual <= high)) > 0.78
    users = sorted({row[0] for row in train} & {row[0] for row in test})
    hidden = {row[:2] for row in test}
    lists = zip(users, cluster.recommend(users, 10), strict=True)
    hits = sum((user, item) in hidden for user, items in lists for item in items)
    assert hits / (10 * len(users)) > least_precision


@pytest.mark.parametrize("name", ["filmtrust", pytest.param("ml-latest-small", marks=LONG)])
def test_resisting_attacks_costs_under_two_thousandths_of_rmse(name, monkeypatch):
    train, test, scale = parts_of(name)
    wary = rmse(learned(train, nodes=1, scale=scale), test)
    monkeypatch.setattr(fit, "_GENUINE_LOG_ODDS", 1e9)
    assert wary - rmse(learned(train, nodes=1, scale=scale), test) < 0.002
