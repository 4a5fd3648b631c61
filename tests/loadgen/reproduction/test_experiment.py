import numpy as np
from pytest import approx

from loadgen.reproduction.controls import ANSWERABLE, RATED, controls
from loadgen.reproduction.experiment import Fold


def test_the_thesis_counts_users_without_ratings_as_unanswered(experiment, four_users):
    fold = Fold(experiment(four_users), 0)
    predicted = fold.parts.test["rating"].to_numpy() + np.array([1, -2, np.nan, 0])
    assert fold.score(predicted) == approx({"mae": 1, "coverage": 3 / 4, "thesis_coverage": 3 / 6})


def test_a_sample_asks_less_but_hides_as_much(experiment):
    whole, some = Fold(experiment(), 3), Fold(experiment(sample=20), 3)
    assert (len(whole.users), len(some.users)) == (150, 20)
    assert some.parts.train.equals(whole.parts.train)
    assert whole.parts.test.join(whole.parts.train, on=["user", "item"]).is_empty()


def test_the_bounds_on_coverage(experiment, four_users):
    fold = Fold(experiment(four_users), 0)
    left = set(fold.parts.train["item"])
    users = {user for user, item, _ in fold.parts.test.rows() if item in left}
    found = {row["control"]: row["coverage"] for row in controls(fold)}
    assert found[RATED] == len(users) / 4 > found[ANSWERABLE] == len(users & {"a", "b"}) / 4


def test_the_last_round_is_always_measured(experiment):
    assert experiment(rounds=1).checkpoints == [1]
    assert experiment(rounds=30).checkpoints == [1, 2, 5, 10, 20, 30]
