import polars as pl
import pytest

from loadgen.data.datasets import Dataset, load_dataset
from loadgen.data.ratings import Ratings
from loadgen.reproduction.experiment import Experiment


@pytest.fixture
def experiment():
    def make(source=None, seeds=range(1), sizes=(8,), neighbours=8, rounds=6, sample=0):
        source = source or load_dataset("synthetic:150")
        return Experiment(source, seeds, list(sizes), neighbours, rounds, sample)

    return make


@pytest.fixture
def four_users():
    """Any split leaves a and b one rating and c and d none. Users e and f have only a link."""
    rows = [
        ("a", "x", 1),
        ("a", "y", 1),
        ("b", "x", 2),
        ("b", "y", 2),
        ("c", "x", 3),
        ("d", "z", 4),
    ]
    frame = pl.DataFrame(rows, {"user": str, "item": str, "rating": float}, orient="row")
    links = pl.DataFrame({"user": ["a", "e"], "friend": ["b", "f"]})
    return Dataset(Ratings(frame, "four users", (1, 5)), lambda: links)
