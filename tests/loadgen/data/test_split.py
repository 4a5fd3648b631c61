import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadgen.data.matrix import Indexed
from loadgen.data.ratings import Ratings
from loadgen.data.split import Protocol, split
from loadgen.data.synthetic import generate
from loadgen.errors import UserError

RATINGS = generate(users=40, ratings=300)
ROWS = RATINGS.frame.rows()
SEEDS = st.integers(0, 2**32)


@given(SEEDS)
def test_leave_one_out_hides_each_users_first_row_in_a_shuffle(seed):
    first = {}
    for at in np.random.default_rng(seed).permutation(len(ROWS)):
        first.setdefault(ROWS[at][0], at)
    expected = [ROWS[at] for at in sorted(first.values())]
    assert split(RATINGS, "leave-one-out", seed).test.rows() == expected


@given(SEEDS)
def test_holdout_draws_once_for_each_row(seed):
    random = np.random.default_rng(seed)
    expected = [row for row in ROWS if random.random() < 0.2]
    assert split(RATINGS, "holdout", seed).test.rows() == expected


@pytest.mark.parametrize("protocol", Protocol)
def test_every_rating_is_in_exactly_one_part(protocol):
    parts = split(RATINGS, protocol, 0)
    assert sorted(parts.train.rows() + parts.test.rows()) == sorted(ROWS)


def test_last_hides_each_users_latest_row_and_of_equals_the_last():
    frame = RATINGS.frame.with_columns(pl.col("time") // 1e7)
    latest = {row[0]: row for row in sorted(frame.rows(), key=lambda row: row[3])}
    assert sorted(split(Ratings(frame, "", (1, 5)), "last").test.rows()) == sorted(latest.values())


def test_temporal_hides_the_newest_fifth():
    parts = split(RATINGS, "temporal")
    assert parts.test.height == 60
    assert parts.train["time"].max() < parts.test["time"].min()


@pytest.mark.parametrize("frame", [RATINGS.frame.drop("time"), RATINGS.frame.with_columns(time=0)])
def test_temporal_needs_times_that_differ(frame):
    with pytest.raises(UserError, match="times"):
        split(Ratings(frame, "flat", (1, 5)), "temporal")


def test_the_matrix_keeps_zeros_and_marks_unknown_ids():
    train = pl.DataFrame({"user": ["7", "007", "7"], "item": list("yxx"), "rating": [0.0, 2, 3]})
    indexed = Indexed.of(train)
    assert (indexed.matrix.toarray().tolist(), indexed.matrix.nnz) == ([[2, 0], [3, 0]], 3)
    users, items = indexed.codes(pl.DataFrame({"user": ["7", "new"], "item": ["new", "x"]}))
    assert (users.tolist(), items.tolist()) == ([1, -1], [-1, 0])
