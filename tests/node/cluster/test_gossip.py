import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from node.cluster.gossip import FEW_MEMBERS, gossip_targets


@given(st.integers(2, 120))
def test_a_few_regular_partners_link_all_members_in_a_few_hops(size):
    names = [f"{number:03}" for number in range(size)]
    visits = np.zeros((size, size))
    for me in names:
        visits[int(me), list(map(int, gossip_targets(me, [n for n in names if n != me])))] = 1
    assert not visits.diagonal().any()
    assert visits.sum(axis=1).max() <= FEW_MEMBERS
    assert shortest_path(visits).max() <= size.bit_length()
