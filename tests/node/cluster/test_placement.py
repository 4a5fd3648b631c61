from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from node.arrays.keys import PARTITIONS, key_of, partitions_of
from node.cluster.placement import COPIES, Placement, Roster, pack

IDS = st.text("0123456789abcdef", min_size=1, max_size=12)
NODES = st.frozensets(IDS, min_size=1, max_size=12)


def all_running(nodes):
    nodes = frozenset(nodes)
    return Placement.of(nodes, nodes)


@given(NODES)
def test_every_partition_has_three_different_holders_where_there_are_that_many(nodes):
    placement = all_running(nodes)
    assert len(placement.holders) == PARTITIONS
    for holders in placement.holders:
        assert len(holders) == len(set(holders) & nodes) == min(COPIES, len(nodes))


@given(NODES, IDS)
def test_a_newcomer_takes_copies_only_for_itself(nodes, new):
    before, after = all_running(nodes - {new}), all_running(nodes | {new})
    for was, now in zip(before.holders, after.holders, strict=True):
        assert set(now) - {new} <= set(was)


@given(NODES, st.data())
def test_a_death_moves_no_copy_and_leaves_the_quorum(nodes, data):
    running = data.draw(st.frozensets(st.sampled_from(sorted(nodes))))
    placement = Placement.of(nodes, running)
    assert placement.holders == all_running(nodes).holders
    assert placement.quorum == min(2, len(nodes))
    for partition, holders in enumerate(placement.holders):
        owners = [node for node in nodes if placement.owned_by(node)[partition]]
        assert owners == [node for node in holders if node in running][:1]


@given(NODES, st.data())
def test_two_sides_of_a_cut_never_both_have_a_quorum_for_a_partition(nodes, data):
    side = data.draw(st.frozensets(st.sampled_from(sorted(nodes))))
    one, other = Placement.of(nodes, side), Placement.of(nodes, nodes - side)
    for here, there in zip(one.live_holders, other.live_holders, strict=True):
        assert min(len(here), len(there)) < one.quorum


@given(NODES, st.lists(st.integers(0, 2**63 - 1)), st.data())
def test_splitting_gives_each_key_to_its_owner_once(nodes, keys, data):
    placement = Placement.of(nodes, data.draw(st.frozensets(st.sampled_from(sorted(nodes)))))
    shares = placement.split(np.array(keys, np.int64))
    found = sorted((at, node) for node, share in shares for at in share.tolist())
    live = [placement.live_holders[partitions_of(key)] for key in keys]
    assert found == [(at, holders[0]) for at, holders in enumerate(live) if holders]


def test_copies_are_spread_evenly():
    placement = all_running(f"{number:x}" for number in range(8))
    counts = Counter(node for holders in placement.holders for node in holders)
    assert all(70 < count < 122 for count in counts.values())


@pytest.mark.parametrize("count", [*range(4, 34), 40, 50])
def test_no_owner_has_much_more_than_the_mean(count):
    for seed in range(5):
        placement = all_running(f"{seed}-{number}" for number in range(count))
        most = np.bincount(placement.owner_numbers).max()
        assert most * count / PARTITIONS <= (1.2 if count <= 32 else 1.3)


@given(st.dictionaries(IDS, st.sampled_from("abcd"), min_size=1, max_size=12))
def test_copies_are_in_as_many_zones_as_there_can_be(zones):
    placement = Placement(Roster(frozenset(zones), frozenset(zones), zones))
    for holders in placement.holders:
        assert len(set(holders)) == min(COPIES, len(zones))
        assert len({zones[node] for node in holders}) == min(COPIES, len(set(zones.values())))


@given(NODES, IDS)
def test_a_partition_stays_with_its_owner_until_the_newcomer_claims_it(nodes, new):
    before, nodes = all_running(nodes), nodes | {new}
    claims = {node: pack(before.owned_by(node)) for node in before.owners}
    waiting = Placement(Roster(nodes, nodes, claims=claims))
    assert [row[0] for row in waiting.holders] == [row[0] for row in before.holders]
    claims = {node: pack(waiting.wanted_by(node)) for node in nodes}
    assert Placement(Roster(nodes, nodes, claims=claims)).holders == all_running(nodes).holders


def test_the_hashes_are_those_that_stored_data_was_filed_under():
    assert (key_of("196"), partitions_of(key_of("196"))) == (7630231373118682850, 226)
    assert all_running("abcde").holders[:3] == [("d", "b", "e"), ("b", "d", "e"), ("d", "e", "b")]
