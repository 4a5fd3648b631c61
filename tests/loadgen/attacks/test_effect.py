import numpy as np

from loadgen.attacks.effect import TargetAnswers, effect
from loadgen.methods.interface import Answers
from tests.support.methods import FOUR_CRITICS, item_code, training, user_code


def test_the_shift_is_over_pairs_answered_both_times():
    before = TargetAnswers(np.array([2, 3, np.nan, 4]), np.array([False, False, False, True]))
    after = TargetAnswers(np.array([3, 5, 5, np.nan]), np.array([True, True, False, True]))
    expected = {"shift": 1.5, "answered": 0.5, "top_before": 0.25, "top_after": 0.75}
    assert effect(before, after) == expected


def test_rated_targets_are_left_out_and_an_unanswered_one_is_not_listed():
    data = training(FOUR_CRITICS)
    users = np.array([user_code(data, user) for user in "ab"])
    targets = np.array([item_code(data, item) for item in "tu"])

    class OnlyT:
        def predict(self, users, items):
            return Answers(np.where(items == targets[0], 4, np.nan))

    standing = TargetAnswers.of(OnlyT(), data, users, targets)  # a-t, a-u and b-u: b has rated t
    np.testing.assert_equal(standing.rating, [4, np.nan, np.nan])
    assert standing.listed.tolist() == [True, False, False]
