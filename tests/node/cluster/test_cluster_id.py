from hypothesis import given
from hypothesis import strategies as st

from node.cluster.cluster_id import ClusterId

NAMES = st.sampled_from([None, "prod", "test"])
SIDES = st.builds(ClusterId, st.none(), NAMES) | st.builds(
    ClusterId, st.sampled_from("abc"), NAMES, st.booleans()
)


@given(SIDES, SIDES)
def test_at_most_one_side_yields_and_never_one_that_has_data_or_another_name(one, other):
    if one.yields_to(other):
        assert not other.yields_to(one)
        assert not one.has_data
        assert one.name in (None, other.name)


@given(SIDES, SIDES)
def test_two_clusters_of_one_name_merge_unless_both_have_data(one, other):
    if one.name == other.name and one.id != other.id:
        merge = one.yields_to(other) or other.yields_to(one)
        assert merge != (one.has_data and other.has_data)


def test_new_ids_differ_whatever_the_name_and_so_do_their_pseudonyms():
    first, second = ClusterId.new("prod"), ClusterId.new("prod")
    assert first.id != second.id
    assert first.pseudonym("ann") != second.pseudonym("ann") != second.pseudonym("bob")
