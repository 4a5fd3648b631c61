from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from node.cluster.members import DEAD_AFTER, SUSPECT_AFTER, Member, Members

ME, PEER = Member("0", "me:1", generation=5), Member("a", "peer:1", generation=1)

# One version of a member has one address, as only that member makes its versions.
ENTRIES = st.builds(
    lambda node, life, beat, retired: Member(node, f"host:{life}", life, beat, retired),
    st.sampled_from("abc"),
    st.integers(1, 3),
    st.integers(0, 3),
    st.booleans(),
)


def told(entries):
    members = Members(None, (), 0)
    for entry in entries:
        members.merge([(entry, 0)], 0)
    return members


@given(st.lists(ENTRIES), st.data())
def test_order_and_repeats_of_rumours_do_not_matter(entries, data):
    shuffled = data.draw(st.permutations(entries + entries))
    assert told(entries).entries == told(shuffled).entries


@given(st.lists(ENTRIES), st.lists(ENTRIES))
def test_one_swap_makes_two_tables_equal_and_nobody_comes_out_of_retirement(some, others):
    one, other = told(some), told(others)
    other.merge(one.rumours(0), 0)
    one.merge(other.rumours(0), 0)
    assert one.entries == other.entries
    everyone = {entry.id for entry in some + others}
    working = everyone - {entry.id for entry in some + others if entry.retired}
    assert one.placed() == (working or everyone)


def test_silence_makes_a_suspect_and_then_a_dead_member_that_keeps_its_place():
    members = told([PEER])
    states = [members.state("a", now) for now in (0, SUSPECT_AFTER, DEAD_AFTER)]
    assert states == ["alive", "suspect", "dead"]
    assert (members.running(DEAD_AFTER), members.placed()) == (set(), {"a"})


def test_only_a_newer_heartbeat_revives_a_member_and_only_as_of_when_it_was_heard():
    members = told([PEER])
    members.merge([(PEER, 0)], 100)
    assert members.state("a", 100) == "dead"
    members.merge([(replace(PEER, heartbeat=1), 50)], 100)
    assert members.state("a", 100) == "dead"
    members.merge([(replace(PEER, heartbeat=2), 1)], 100)
    assert members.state("a", 100) == "alive"


def test_a_goodbye_counts_at_once_and_a_restart_undoes_it():
    members = told([PEER, replace(PEER, heartbeat=1, stopped=True)])
    assert members.state("a", 0) == "dead"
    members.merge([(replace(PEER, generation=2, address="moved:2"), 0)], 0)
    assert (members.state("a", 0), members.entries["a"].address) == ("alive", "moved:2")


def test_a_member_remembered_from_disk_is_presumed_alive_until_there_is_news():
    members = Members(ME, [replace(PEER, generation=0)], 100)
    assert members.state("a", 101) == "alive"
    members.merge([(PEER, 60)], 101)
    assert members.state("a", 101) == "dead"


def test_our_own_pause_is_not_held_against_the_others():
    members = told([PEER])
    members.discount_silence(60, since=0, now=61)
    assert members.state("a", 61) == "alive"


def test_an_admitted_process_outranks_an_earlier_one_on_a_faster_clock_and_learns_so():
    earlier = Member("0", "old:1", generation=99, stopped=True, started=99)
    peer, me = told([earlier]), Members(replace(ME, started=5), (), 0)
    me.merge(peer.rumours(0), 0)
    assert me.own == replace(ME, started=5)
    peer.admit(me.own, 0)
    me.merge(peer.rumours(0), 0)
    assert me.own == peer.entries["0"] == replace(ME, generation=100, started=5)


def test_a_dead_member_comes_back_by_its_news_and_not_by_any_message():
    members = Members(ME, [replace(PEER, claims=b"\xff")], 0)
    members.heard_from(PEER.id, DEAD_AFTER - 1)
    assert PEER.id in members.running(DEAD_AFTER + 1)
    later = 3 * DEAD_AFTER
    members.heard_from(PEER.id, later)
    assert members.roster(later).claims == {}
    members.admit(replace(PEER, generation=2, started=1), later)
    assert (PEER.id in members.running(later), members.roster(later).claims) == (True, {})
