import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadgen.data.scale import fit_scale

STARS = [1, 2, 3, 4, 5] * 100


@pytest.mark.parametrize(
    ("values", "scale"),
    [
        ([3], (1, 5)),
        ([1, 1], (1, 5)),
        ([3, 4], (1, 5)),
        ([1.37, 4.5], (1, 5)),
        ([2.5, 4], (0.5, 5)),
        ([0.5, 2, 4] * 400, (0.5, 4)),
        ([0, 0, 3], (0, 5)),
        ([0, 0], (0, 5)),
        ([0, 1, 1], (0, 1)),
        ([-1, 1, -1, 1], (-1, 1)),
        ([2, 7, 9], (1, 10)),
        ([0] + [7, 9] * 500, (0, 10)),
        ([1, 4, 7] * 400, (1, 7)),
        ([-9.5, -3, 8.2], (-10, 10)),
        ([0, 35, 80], (0, 100)),
        ([55], (1, 5)),
        ([4, 55], (1, 5)),
        ([*STARS, 0], (1, 5)),
        (STARS + [-1] * 100, (1, 5)),
        (STARS + [99] * 400, (1, 5)),
    ],
)
def test_usual_scales(values, scale):
    assert fit_scale(np.array(values, dtype=float)) == scale


@given(st.lists(st.integers(2, 5), min_size=1), st.floats(5.01, 1e9) | st.floats(-1e9, -0.01))
def test_one_stray_never_widens_the_scale(bulk, stray):
    assert fit_scale(np.array([*bulk, stray])) == (1, 5)
