import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from loadgen.loader import by_partition
from node.arrays.keys import key_of, partitions_of

ids = st.integers(0, 20).map(str)


@given(st.lists(st.tuples(ids, ids)), st.sampled_from(["item", "friend"]))
def test_rows_come_in_the_order_of_storage_and_repeats_in_their_own(pairs, key):
    rows = pl.DataFrame(pairs, {"user": pl.String, key: pl.String}, orient="row").with_row_index()
    expected = sorted(rows.rows(), key=lambda row: (partitions_of(key_of(row[1])), *row[1:]))
    assert by_partition(rows).rows() == expected
