import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from node.arrays.cells import CellIndex
from node.arrays.ragged import chunks, largest, offsets, ranks, renumber, representatives, sums

numbers = st.lists(st.integers(0, 20))


def ints(values):
    return np.array(values, np.int64)


@given(st.lists(numbers))
def test_row_totals_and_largest_entries(rows):
    lengths, values = ints([len(row) for row in rows]), ints([v for row in rows for v in row])
    assert sums(lengths, values).tolist() == [sum(row) for row in rows]
    picked = iter(values[largest(offsets(lengths), values, 3)])
    for row in rows:
        assert sorted(next(picked) for _ in row[:3]) == sorted(row)[-3:]


@given(numbers)
def test_chunks_cover_everything_and_a_costly_row_gets_its_own(costs):
    parts = [costs[part] for part in chunks(ints(costs), 10)]
    assert [cost for part in parts for cost in part] == costs
    assert all(len(part) == 1 or (max(part) <= 10 and sum(part) < 20) for part in parts)


@given(numbers, st.sampled_from([21, 10_000]))
def test_renumbering_and_ranks(values, size):
    found, places = renumber(ints(values), size)
    assert (found.tolist(), found[places].tolist()) == (sorted(set(values)), values)
    values.sort()
    assert ranks(ints(values)).tolist() == [values[:n].count(v) for n, v in enumerate(values)]


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), unique=True), st.data())
def test_a_cell_index_finds_exactly_the_cells_taken_in(cells, data):
    index = CellIndex(ints([row << 32 | column for row, column in cells]))
    for count in (data.draw(st.integers(0, len(cells))), len(cells)):
        index.extend(count)
        found, at = index.find(np.arange(10)[:, None], np.arange(10))
        pairs = sorted(zip(at.tolist(), (divmod(flat, 10) for flat in found), strict=True))
        assert pairs == list(enumerate(cells[:count]))


@given(numbers)
def test_equal_values_share_a_representative(values):
    found = representatives(ints(values), 21)
    assert ints(values)[found].tolist() == values
    assert len(set(found.tolist())) == len(set(values))
