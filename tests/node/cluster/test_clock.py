from random import Random

from hypothesis import given
from hypothesis import strategies as st

from node.cluster.clock import Clock

TIMES = st.integers(0, 2**61)
SECOND = 10**9
START = 1_800_000_000 * SECOND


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


@given(st.integers(1, 10**6), st.integers(0, 3_000), st.integers(0, 80_000))
def test_a_restart_keeps_the_lead_over_the_wall_clock(lead, running, stopped):
    wall = START
    clock = Clock(lambda: wall, lambda: wall, Random(0))
    assert clock.reading(None) is None
    clock.observe(wall + lead * SECOND)
    kept = clock.reading(None)
    wall += running * SECOND
    assert clock.reading(kept) is kept
    wall += stopped * SECOND
    restarted = Clock(lambda: wall, lambda: 0, Random(0))
    restarted.resume(kept)
    assert restarted.now() == wall + lead * SECOND


def test_a_wall_clock_that_was_decades_slow_and_is_corrected_during_a_stop_adds_a_day_at_most():
    clock = Clock(lambda: 0, lambda: 0, Random(0))
    clock.observe(START)
    restarted = Clock(lambda: START, lambda: 0, Random(0))
    restarted.resume(clock.reading(None))
    assert restarted.now() <= START + 86_400 * SECOND
