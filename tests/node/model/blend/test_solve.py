import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from node.model.blend.solve import blocks, regress, ridge


@given(st.integers(1, 9), st.integers(1, 6), st.integers(0, 99))
def test_ridge_solves_the_normal_equations_in_either_form(entries, parameters, seed):
    random = np.random.default_rng(seed)
    design, targets = random.normal(size=(3, entries, parameters)), random.normal(size=(3, entries))
    penalties = random.uniform(0.1, 3, (3, parameters))
    found = ridge(design, targets, penalties)
    for a, y, penalty, x, diagonal in zip(design, targets, penalties, *found, strict=True):
        normal = a.T @ a + np.diag(penalty)
        np.testing.assert_allclose(x, np.linalg.inv(normal) @ a.T @ y, atol=1e-9)
        np.testing.assert_allclose(diagonal, np.diag(normal))


@given(st.lists(st.integers(0, 50_000), max_size=40))
def test_blocks_hold_each_filled_row_once_with_little_padding(lengths):
    lengths = np.array(lengths, int)
    found = list(blocks(lengths))
    assert sorted(row for block in found for row in block) == np.flatnonzero(lengths).tolist()
    assert all(lengths[block].max() < 1.5 * lengths[block].min() for block in found)


@given(st.integers(0, 99), st.booleans())
def test_ragged_rows_are_regressed_as_each_would_be_alone(seed, weighted):
    random = np.random.default_rng(seed)
    dense = (random.random((12, 20)) < np.linspace(0, 1, 12)[:, None]).astype(float)
    weights = csr_array(dense * (random.uniform(0.1, 1, dense.shape) if weighted else 1))
    features, targets = random.normal(size=(20, 4)), random.normal(size=weights.nnz)
    start, penalties = random.normal(size=(12, 4)), random.uniform(0.1, 3, (12, 4))
    solution, _, errors = regress(weights, features, targets, start, penalties)
    for row, penalty in enumerate(penalties):
        at = slice(*weights.indptr[row : row + 2])
        a, w, y = features[weights.indices[at]], weights.data[at], targets[at]
        x = np.linalg.solve(a.T * w @ a + np.diag(penalty), a.T * w @ y + penalty * start[row])
        np.testing.assert_allclose(solution[row], x, atol=1e-8)
        np.testing.assert_allclose(errors[at], np.sqrt(w) * (y - a @ x), atol=1e-8)
