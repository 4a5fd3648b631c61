import numpy as np
from pytest import approx
from scipy.sparse import csr_array

from loadgen.methods.pmf import PMF, ridge
from tests.support.methods import FOUR_CRITICS, predicted, training


def test_one_least_squares_step():
    found = ridge(csr_array([[1.0, 2.0], [0, 0]]), np.array([[1.0], [2.0]]), penalty=1)
    assert found.ravel() == approx([(1 + 4) / (1 + 4 + 1), 0])


def test_worked_example():
    # Less the mean of 3, the matrix is ±2, with the one singular value 4. The minimum of
    # equation 2.6 lowers that by λ, to 3, so the entries become ±1.5.
    data = training({"a": {"x": 5, "y": 1}, "b": {"x": 1, "y": 5}})
    model = PMF(data, factors=1, penalty=1, sweeps=50)
    assert [predicted(model, data, pair) for pair in ("ax", "ay")] == approx([4.5, 1.5])


def test_an_unrated_user_or_item_is_not_counted_as_covered():
    data = training(FOUR_CRITICS)
    assert [predicted(PMF(data), data, pair) for pair in ("gx", "aw")] == [None, None]


def test_noise_gets_a_higher_penalty_than_structure():
    random = np.random.default_rng(0)
    structure = np.outer(random.choice([-2, 2], 40), random.choice([-1, 1], 40))

    def penalty(values):
        return PMF(
            training({f"u{u}": {f"i{i}": 3 + values[u, i] for i in range(40)} for u in range(40)})
        ).penalty

    assert penalty(random.choice([-2, 2], (40, 40))) > 2 * penalty(structure)
