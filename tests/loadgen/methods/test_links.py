import numpy as np
import pytest
from pytest import approx
from scipy.sparse import random_array
from scipy.sparse.csgraph import dijkstra

from loadgen.methods.links import graded_links, hops
from tests.support.methods import training


@pytest.mark.parametrize("limit", [1, 2, np.inf])
def test_hops_are_shortest_paths_across_several_words(limit):
    random = np.random.default_rng(0)
    links = random_array((150, 150), density=0.012, format="csr", rng=random)
    sources = random.integers(0, 150, 140)
    expected = dijkstra(links, indices=sources, unweighted=True, limit=limit)
    assert np.array_equal(hops(links.T.tocsr(), sources, limit), np.nan_to_num(expected, posinf=-1))


def test_links_are_graded_by_agreement_and_opposite_errors_do_not_cancel():
    profiles = {"a": {"x": 1, "y": 5}, "b": {"x": 5, "y": 1}, "c": {"x": 2}, "d": {"z": 1}}
    graded = graded_links(training(profiles, "ab ac ad"))
    assert graded.data == approx([1 - 8 / 10, 1 - 1 / 5, (0.2 + 0.8) / 2])
