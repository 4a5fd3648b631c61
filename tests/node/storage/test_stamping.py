from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from node.storage.messages import ARRIVAL, Write
from node.storage.rows import EVENT
from node.storage.stamping import earliest_given_time, stamped_rows

NOW = 1_000.0


def play(batches):
    """The rows that a holder has after these writes of (key, value, time)."""
    held, starts = {}, count(0, 100)
    for batch in filter(None, batches):
        keys, values, times = map(list, zip(*batch, strict=True))
        size, start = len(batch), next(starts)
        write = Write(0, [0] * size, ["u"] * size, [EVENT] * size, keys, values, times)
        rivals = None if earliest_given_time(write) is None else list(held.values())
        for row in stamped_rows(write, range(start, start + size), NOW, rivals):
            held[row[3]] = max(held.get(row[3], row), row, key=lambda one: one[5])
    return {key: (row[4], row[6]) for key, row in held.items()}


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 9)), max_size=12), st.data())
def test_any_order_and_grouping_of_timed_rows_leaves_the_latest(events, data):
    rows = data.draw(st.permutations([(key, -time, time) for key, time in events * 2]))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(rows)), max_size=6)))
    batches = [rows[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    assert play(batches) == {key: (-time, time) for key, time in sorted(events)}


def test_a_row_with_no_time_of_its_own_replaces_any_and_so_does_one_after_a_delete():
    future = ("a", 1, 2 * NOW)
    assert play([[future], [("a", 2, ARRIVAL)]]) == {"a": (2, NOW)}
    assert play([[future, ("a", 2, ARRIVAL), ("a", 3, 5)]]) == {"a": (2, NOW)}
    assert play([[future], [("a", 2, None)]]) == {"a": (2, None)}
    assert play([[future], [("a", None, None)], [("a", 2, 5)]]) == {"a": (2, 5)}
    assert play([[future], [("a", 2, 2 * NOW)]]) == {"a": (2, 2 * NOW)}


def test_a_row_that_wins_is_sent_again_under_its_own_stamp():
    held = (0, "u", EVENT, "a", 1.0, 7, 50.0)
    write = Write(0, [0], ["u"], [EVENT], ["a"], [2.0], [40.0])
    assert stamped_rows(write, range(100, 101), NOW, [held]) == [held]
