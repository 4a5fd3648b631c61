import numpy as np
from pytest import approx
from scipy.sparse import csr_array

from loadgen.methods.tindex import TIndex, t_index
from tests.support.methods import predicted, training


def test_the_index_of_the_thesiss_example():
    trusts = np.transpose([[0.2, 0.8, 0.1, 0.5, 0.6, 0.2, 0.5], [0.26, 0.3, 0.3, 0, 0, 0, 0]])
    assert t_index(csr_array(trusts), ceiling=10).tolist() == [4, 3]


def test_worked_example():
    # a trusts b at 1 and c at 1 - 3/5; on t, b deviates by 1 and c by -2.
    data = training({"a": {"x": 2}, "b": {"x": 2, "t": 4}, "c": {"x": 5, "t": 1}})
    assert predicted(TIndex(data), data, "at") == approx(2 + (1 - 0.4 * 2) / 1.4)


def test_the_top_trustee_is_the_rater_of_highest_index():
    # Of t's raters c has the larger profile, but d and e choose b, which gives it the higher index.
    # a's one neighbour is f, who has not rated t: the answer is the top trustee's deviation, 1.
    profiles = {
        "a": {"x": 3},
        "b": {"x": 2, "y": 3, "t": 4},
        "c": {"x": 5, "t": 1, "u": 3, "v": 3},
        "d": {"y": 3},
        "e": {"y": 3},
        "f": {"x": 3, "u": 3, "v": 3, "w": 3, "z": 3},
    }
    data = training(profiles)
    assert predicted(TIndex(data, neighbours=1, trustees=1, rounds=1), data, "at") == approx(4)
