import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from loadgen.data.datasets import load_dataset
from loadgen.data.synthetic import CLUSTERS, generate
from loadgen.errors import UserError


def cluster(column):
    return pl.col(column).cast(int) % CLUSTERS


@given(st.integers(1, 30), st.integers(1, 20), st.sampled_from([None, 40]), st.integers(0, 99))
def test_any_size_is_met_exactly_with_different_pairs(users, each, items, seed):
    frame = generate(users, items, users * each, seed).frame
    assert frame.height == frame.n_unique(["user", "item"]) == users * each
    assert frame["user"].n_unique() == users
    assert set(frame["rating"]) <= {1, 2, 3, 4, 5}


def test_the_seed_decides():
    assert generate(50, seed=1).frame.equals(generate(50, seed=1).frame)
    assert not generate(50, seed=1).frame.equals(generate(50, seed=2).frame)


def test_the_default_has_a_long_tail_taste_clusters_links_and_items():
    data = load_dataset("synthetic")
    frame = data.ratings.frame
    assert frame.height == 120_000
    assert "synthetic" in data.ratings.label

    counts = frame["item"].value_counts(sort=True)["count"]
    assert counts.head(len(counts) // 10).sum() > 0.4 * frame.height

    def spread(group):
        groups = frame.group_by("item", group).agg(pl.col("rating").var(), pl.len())
        return groups.filter(pl.col("len") > 5)["rating"].mean()

    assert spread(cluster("user")) < 0.7 * spread(pl.col("user").cast(int) // CLUSTERS % 12)
    assert 0.8 < data.links.select(cluster("user") == cluster("friend")).mean().item() < 0.95
    assert set(data.links["friend"]) <= set(frame["user"])
    assert set(data.items["item"]) == set(frame["item"])
    assert data.items["title"].str.contains("synthetic").all()


@pytest.mark.parametrize("size", ["0", "10:5", "x", "-1", "1:2:3", "9999999999", "1:90000000"])
def test_an_impossible_size_is_refused(size):
    with pytest.raises(UserError, match="synthetic"):
        load_dataset(f"synthetic:{size}")
