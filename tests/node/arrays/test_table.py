import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.arrays.keys import NOBODY, keys_of
from node.arrays.table import Table


class Scores(Table):
    def __init__(self):
        super().__init__()
        self.score = np.full(1, -7)


@given(st.lists(st.tuples(st.booleans(), st.lists(st.integers(0, 30))), max_size=12))
def test_a_table_behaves_as_a_dict(steps):
    table, model, everyone = Scores(), {}, np.arange(31)
    for number, (adding, keys) in enumerate(steps):
        if adding:
            slots = table.add(np.array(keys, np.int64))
            assert table.score[slots].tolist() == [model.get(key, -7) for key in keys]
            table.score[slots] = number
            model |= dict.fromkeys(keys, number)
        else:
            table.remove(table.present(np.array(sorted(set(keys)), np.int64)))
            model = {key: value for key, value in model.items() if key not in keys}
        assert table.score[table.find(everyone)].tolist() == [model.get(k, -7) for k in everyone]
        assert (len(table), set(table.keys[table.used])) == (len(model), set(model))


@pytest.mark.parametrize("held", [0, 1, 3_000])
@pytest.mark.parametrize("keys", [keys_of(map(str, range(6_000))), np.arange(6_000)])
def test_a_large_batch_finds_what_small_ones_do(keys, held):
    table = Scores()
    table.add(keys[:held])
    wanted = np.append(keys, [NOBODY, 2**63 - 1]).reshape(-1, 2)
    slots = table.find(wanted)
    assert np.array_equal(slots, np.vstack([table.find(p) for p in np.array_split(wanted, 20)]))
    assert np.array_equal(table.keys[slots[slots != NOBODY]], keys[:held])
