from itertools import groupby

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from loadgen.loader import by_partition
from node.ids import keys_of, partitions_of


@given(st.lists(st.integers(0, 40).map(str)))
def test_rows_are_grouped_by_partition_and_user_in_their_old_order(users):
    rows = pl.DataFrame({"user": users}, {"user": pl.String}).with_row_index()
    ordered = by_partition(rows)
    assert ordered.sort("index").equals(rows)
    partitions = partitions_of(keys_of(ordered["user"])).tolist()
    assert partitions == sorted(partitions)
    runs = [list(run) for _, run in groupby(ordered.rows(), key=lambda row: row[1])]
    assert len(runs) == len(set(users))
    assert all(run == sorted(run) for run in runs)
