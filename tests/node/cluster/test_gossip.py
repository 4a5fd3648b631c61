from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from node.cluster.cluster_id import ClusterId
from node.cluster.gossip import FEW_MEMBERS, Gossip, gossip_targets
from node.cluster.members import DEAD_AFTER, Member, Members
from node.cluster.peers import Peers


@given(st.integers(2, 120))
def test_a_few_regular_partners_link_all_members_in_a_few_hops(size):
    names = [f"{number:03}" for number in range(size)]
    visits = np.zeros((size, size))
    for me in names:
        visits[int(me), list(map(int, gossip_targets(me, [n for n in names if n != me])))] = 1
    assert not visits.diagonal().any()
    assert visits.sum(axis=1).max() <= FEW_MEMBERS
    assert shortest_path(visits).max() <= size.bit_length()


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1.0, monotonic=lambda: clock.now, monotonic_ns=int, time_ns=int)
    for module in ("gossip", "peers"):
        monkeypatch.setattr(f"node.cluster.{module}.time", clock)
    return clock


@pytest.fixture
def peers(clock):
    members = Members(Member("0", "me:1"), [Member("a", "peer:1")], clock.now)
    return Peers(members, ClusterId(), transport=None)


@pytest.mark.parametrize(
    ("step", "seconds", "absences"),
    [(1, 6, 0), (1, 20, 2), (4, 4, 1), (20, 20, 1)],
    ids=["overloaded", "stalled", "frozen briefly", "frozen"],
)
def test_late_beats_blame_no_peer_and_a_process_that_may_have_been_given_up_catches_up(
    clock, peers, step, seconds, absences
):
    noted = []
    gossip = Gossip(peers, [], SimpleNamespace(joined=None, on_absence=lambda: noted.append(1)))
    for clock.now in range(1 + step, 2 + seconds, step):
        assert gossip.states()["a"] != "dead"
    assert len(noted) == absences


def test_a_member_that_is_reported_dead_has_left_the_placement_before_the_next_beat(clock, peers):
    clock.now += DEAD_AFTER
    states = Gossip(peers, [], SimpleNamespace(joined=None)).states()
    assert (states, peers.placement.running) == ({"0": "alive", "a": "dead"}, {"0"})
