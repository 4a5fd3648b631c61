import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from node.blend.solve import blocks, ridge


@given(st.integers(1, 9), st.integers(1, 6), st.integers(0, 99))
def test_ridge_solves_the_normal_equations_in_either_form(entries, parameters, seed):
    random = np.random.default_rng(seed)
    design, targets = random.normal(size=(3, entries, parameters)), random.normal(size=(3, entries))
    expected = [
        np.linalg.inv(a.T @ a + np.eye(parameters)) @ a.T @ y
        for a, y in zip(design, targets, strict=True)
    ]
    np.testing.assert_allclose(ridge(design, targets), expected, atol=1e-9)


@given(st.lists(st.integers(0, 50_000), max_size=40))
def test_blocks_hold_each_filled_row_once_with_little_padding(lengths):
    lengths = np.array(lengths, int)
    found = list(blocks(lengths))
    assert sorted(row for block in found for row in block) == np.flatnonzero(lengths).tolist()
    assert all(lengths[block].max() < 1.5 * lengths[block].min() for block in found)
