from hypothesis import given
from hypothesis import strategies as st

from node.cluster.charter import Allegiance, Charter

SIDES = st.just(Allegiance()) | st.builds(Allegiance, st.sampled_from("abc"), st.booleans())


@given(SIDES, SIDES)
def test_both_sides_of_a_meeting_agree_and_one_that_holds_data_never_changes_cluster(one, other):
    met = one.meeting(other)
    assert met == other.meeting(one)
    firm = {side for side in (one, other) if side.firm}
    assert (met is None) == (len(firm) == 2)
    assert met is None or firm <= {met}


def test_a_reset_outranks_any_later_change_of_the_old_epoch():
    assert Charter(epoch=2).version > Charter(epoch=1, stamp=10**18).version
