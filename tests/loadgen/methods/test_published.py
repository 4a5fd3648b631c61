import os

import numpy as np
import pytest

from loadgen.data.datasets import load_dataset
from loadgen.data.synthetic import generate
from loadgen.methods.interface import Training
from loadgen.methods.published import check_published, turns
from tests.support.methods import training


def test_each_sampled_rating_is_hidden_once_and_nothing_else_is():
    whole = Training.of(generate(users=300, items=200, ratings=5_000).frame, (1, 5))
    everything, seen = whole.frame(), []
    for rest, hidden in turns(whole, 23):
        assert len(hidden) <= whole.ratings.nnz / 1_000
        assert rest.frame().equals(everything[np.delete(np.arange(everything.height), hidden)])
        seen += hidden.tolist()
    assert len(set(seen)) == len(seen) == 23


def test_worked_example():
    # Each rating of x is predicted by the other, 3 away; y has no other rating.
    report = check_published(training({"a": {"x": 5, "y": 1}, "b": {"x": 2}}, "ab"), 10)
    assert report["item mean"]["mae"] == pytest.approx(3)
    assert report["item mean"]["coverage"] == pytest.approx(2 / 3)
    assert not report["item mean"]["within_bounds"]


@pytest.mark.long
@pytest.mark.skipif("TRUSTMESH_DATASETS" not in os.environ, reason="TRUSTMESH_DATASETS is not set")
def test_epinions_gives_the_published_figures():
    source = load_dataset("epinions")
    report = check_published(Training.of(source.ratings.frame, (1, 5), links=source.links), 20_000)
    assert [name for name, scores in report.items() if not scores["within_bounds"]] == []
