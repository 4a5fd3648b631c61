import numpy as np
import polars as pl
import pytest

from tests.containers.stack import NoEngine, build


@pytest.fixture(scope="session")
def image():
    try:
        build()
    except NoEngine as reason:
        pytest.skip(str(reason))


@pytest.fixture(scope="session")
def ratings():
    """Enough users to reach nearly every partition, in the order of `ratings_of`."""
    random = np.random.default_rng(0)
    rows = [
        (f"u{user}", f"i{item}", float(random.integers(1, 6)))
        for user in range(800)
        for item in random.choice(60, 6, replace=False)
    ]
    return pl.DataFrame(rows, ["user", "item", "rating"], orient="row").sort("user", "item")
