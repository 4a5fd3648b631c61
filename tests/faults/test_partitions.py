"""Cut links and wrong clocks."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from loadgen.process import stop_all
from tests.support.cluster import until
from tests.support.faults import exported, fill, store, user_held_by, without
from trustmesh import Unavailable

NODES = 5


def test_the_last_write_wins_whatever_the_clocks_say(rig):
    ratings = fill(rig)
    fast, slow, *_ = rig.nodes
    user = user_held_by(rig.nodes, fast, slow)
    fast.restart(FAULT_SKEW="86400")
    with rig.client() as client:
        store(client, {(user, "changed"): 1, (user, "deleted"): 1})
        # Whatever the others have learned of the fast clock must be on their disks.
        for process in (rig.door, *rig.nodes):
            process.kill()
    slow.launch(FAULT_SKEW="-86400")
    rig.restart([rig.door, *rig.nodes[2:]])
    slow.attach()
    fast.restart(FAULT_SKEW="0")
    rig.wait_whole()
    fast.stop()
    with slow.client() as client:
        client.rate(user, "changed", 2)
        client.delete_rating(user, "deleted")
    fast.restart()
    rig.wait_whole()
    assert exported(fast) == ratings | {(user, "changed"): 2}


def test_parts_that_are_cut_off_past_every_timeout_merge_unaided(rig):
    ratings = fill(rig)
    a, b, c, d, alone = rig.nodes
    left, right = user_held_by(rig.nodes, a, c, b), user_held_by(rig.nodes, a, c, d)
    lonely = user_held_by(rig.nodes, alone, a, b)
    rig.network.cut([a, b], [c, d, rig.door])
    rig.network.cut([alone], [a, b, c, d, rig.door])

    with alone.client() as client, ThreadPoolExecutor(1) as pool:
        early = pool.submit(client.rate, lonely, "unacknowledged", 5)
        for side in ([a, b], [c, d], [alone]):
            for node in side:
                until(lambda: node.status().nodes == len(side))  # noqa: B023
        with pytest.raises(Unavailable):
            early.result()
        late = pool.submit(client.rate, lonely, "refused", 5)
        with a.client() as one, c.client() as other:
            one.rate(left, "left", 1)
            # Their own rows go, but links to them may be held on the other side.
            with pytest.raises(Unavailable, match="the erasure is not complete"):
                one.delete_user(lonely)
            assert one.ratings(lonely) == {}
            other.rate(right, "right", 2)
            with pytest.raises(Unavailable, match="only 2 of 5 nodes"):
                one.reset()
        with pytest.raises(Unavailable, match="too few holders"):
            late.result()

    rig.network.heal()
    rig.wait_whole()
    expected = without(ratings, lonely) | {(left, "left"): 1, (right, "right"): 2}
    for node in rig.nodes:
        assert without(exported(node), lonely) == expected
    with alone.client() as client:
        assert client.ratings(lonely).keys() <= {"unacknowledged"}


def send_a_write_and_die(rig, gateway, user):
    """The write waits in a cut link. Returns how many writes had been answered before it."""
    writes, answered = rig.network.requests["Write"], rig.network.answered["Write"]
    with gateway.client() as client, ThreadPoolExecutor(1) as pool:
        held_up = pool.submit(client.rate, user, "late", 5)
        until(lambda: rig.network.requests["Write"] > writes)
        gateway.kill()
        assert held_up.exception()
    return answered


def ratings_after_a_delete_and_the_late_write(rig, client, user, answered):
    client.delete_rating(user, "late")
    rig.network.delay = lambda: 1.5
    rig.network.heal()
    until(lambda: rig.network.answered["Write"] > answered)
    return client.ratings(user)


def test_a_write_that_was_held_up_and_given_up_does_not_undo_a_later_delete(rig):
    fill(rig)
    owner, gateway, *_ = rig.nodes
    user = user_held_by(rig.nodes, owner)
    rig.network.cut([gateway], [owner])
    answered = send_a_write_and_die(rig, gateway, user)
    with owner.client() as client:
        assert "late" not in ratings_after_a_delete_and_the_late_write(rig, client, user, answered)


def test_a_write_sent_by_a_fast_clock_while_all_nodes_were_down_does_not_undo_a_delete(rig):
    owner = rig.nodes[0]
    user = user_held_by(rig.nodes, owner)
    rig.door.restart(FAULT_SKEW="200000")
    rig.wait_whole()
    fill(rig)
    rig.network.cut([rig.door], rig.nodes)
    for node in rig.nodes:
        node.kill()
    time.sleep(6)
    answered = send_a_write_and_die(rig, rig.door, user)
    rig.restart(rig.nodes)
    with owner.client(retries=12) as client:
        assert "late" not in ratings_after_a_delete_and_the_late_write(rig, client, user, answered)
    rig.door.restart(FAULT_SKEW="0")


def test_a_reset_is_refused_while_two_nodes_that_could_take_writes_would_miss_it(rig):
    ratings = fill(rig, users=20)
    stop_all(rig.nodes[:2])
    with rig.client() as client, pytest.raises(Unavailable, match="could go on taking writes"):
        client.reset()
    rig.restart(rig.nodes[:2])
    rig.wait_whole()
    assert exported(rig.door) == ratings
