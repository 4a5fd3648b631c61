from random import Random

from hypothesis import given
from hypothesis import strategies as st

from node.cluster.clock import Clock

TIMES = st.integers(0, 2**61)


@given(st.lists(st.tuples(TIMES, TIMES, st.integers(1, 5))))
def test_stamps_rise_above_all_that_were_made_or_seen_however_the_wall_clock_jumps(steps):
    wall, highest = 0, -1
    clock = Clock(lambda: wall, lambda: 0, Random(0))
    for wall, seen, count in steps:
        clock.observe(seen)
        stamps = clock.stamps(count)
        assert len(stamps) == count
        assert stamps[0] > max(highest, seen, wall)
        highest = stamps[-1]


def test_it_runs_on_from_a_faster_clock_and_does_not_overshoot_when_its_own_is_corrected():
    wall, steady = 1_000, 0
    clock = Clock(lambda: wall, lambda: steady, Random(0))
    clock.observe(9_000)
    wall, steady = 1_010, 10
    assert clock.now() == 9_010
    wall = 9_010
    assert clock.now() == 9_010
