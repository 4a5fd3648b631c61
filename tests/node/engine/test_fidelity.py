"""Method `thesis` on real ratings, in memory, against a central run with exact neighbours."""

import os
from pathlib import Path

import numpy as np
import pytest

from loadgen.data.datasets import load_dataset
from loadgen.data.published import PUBLISHED
from loadgen.data.split import split
from node.engine.memory import MemoryCluster


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("epinions", {0: (0.957, 0.165), 1: (0.945, 0.477), 2: (0.913, 0.685)}),
        ("ml-1m", {1: (0.738, 0.997)}),
    ],
)
def test_leave_one_out_error_and_coverage(name, table):
    folder = os.environ.get("TRUSTMESH_DATASETS")
    if not folder or not Path(folder, name, PUBLISHED[name].ratings).is_file():
        pytest.skip(f"{name} is not in TRUSTMESH_DATASETS")
    parts = split(load_dataset(name).ratings, "leave-one-out")
    cluster = MemoryCluster(4)
    cluster.rate(parts.train.select("user", "item", "rating").iter_rows())
    cluster.settle()
    assert cluster.rounds <= 6
    for ttl, (mae, coverage) in table.items():
        found = cluster.predict(parts.test["user"], parts.test["item"], "thesis", ttl)
        errors = np.abs(found.rating - parts.test["rating"].to_numpy())[found.basis > 0]
        assert errors.mean() == pytest.approx(mae, abs=0.015)
        assert len(errors) / parts.test.height == pytest.approx(coverage, abs=0.01)
