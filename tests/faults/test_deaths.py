"""One node that is dead, or paused."""

import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from node.cluster.members import DEAD_AFTER
from tests.support.cluster import until
from tests.support.faults import exported, fill, holders, store, user_held_by, without

NODES = 4


def test_with_one_node_dead_all_are_served_again_within_15_s_and_its_old_copy_undoes_nothing(rig):
    ratings = fill(rig)
    dead = rig.nodes[0]
    users = sorted({user for user, _ in ratings})
    first, second, *_ = (user for user in users if holders(rig.nodes, user)[0] is dead)
    with rig.client() as client:
        dead.kill()
        killed = time.monotonic()
        answer = client.predict(first, "unseen", deadline=1)
        assert answer.partial
        assert 1 <= answer.rating <= 5
        assert client.predict(first, "unseen", method="thesis", deadline=1).partial

        def all_served():
            body = {"pairs": [[user, "item-0"] for user in users], "deadline": 2}
            answers = client.request("POST", "/predict", body=body)["predictions"]
            return not any(one["partial"] or one["basis"] in ("global", "none") for one in answers)

        until(all_served)
        ratings |= (new := {(user, "new"): 2.0 for user in users})
        store(client, new)
        assert exported(rig.door) == ratings
        assert time.monotonic() - killed < 15

        client.delete_user(first)
        client.delete_rating(second, gone := next(iter(client.ratings(second))))
        ratings = without(ratings, first)
        del ratings[second, gone]

        dead.restart()
        assert exported(dead) == ratings
        rig.wait_whole()
        assert client.wait_until_settled(60).ratings == len(ratings)
    assert rig.unequal_partitions() == []
    rig.restart(rig.nodes)


def test_a_paused_node_holds_nothing_for_long_evicts_nobody_and_moves_no_data(rig):
    ratings = fill(rig)
    paused, owner, *_ = rig.nodes
    own, copied = user_held_by(rig.nodes, paused), user_held_by(rig.nodes, owner, paused)
    item = next(item for user, item in ratings if user == own)
    again = {pair: rating for pair, rating in ratings.items() if pair[0] == copied}
    deaths = {process: len(process.events("member dead")) for process in rig.processes}
    with rig.client() as client, ThreadPoolExecutor(1) as pool:
        stored = {member.id: member.stored_rows for member in client.status().members}
        files = psutil.Process(owner.pid).num_fds()
        paused.pause()
        started = time.monotonic()
        held_up = pool.submit(client.rate, own, item, 1.25)
        for _ in range(100):
            store(client, again)
        assert psutil.Process(owner.pid).num_fds() < files + 50
        held_up.result()
        assert time.monotonic() - started < DEAD_AFTER + 6
        client.rate(own, item, 1.75)
        rig.wait_whole()

        paused.resume()
        with paused.client() as direct:
            assert direct.ratings(own)[item] == 1.75
        rig.wait_whole()
        members = client.wait_until_settled(60).members
    assert {member.id: member.stored_rows for member in members} == stored
    assert exported(paused) == ratings | {(own, item): 1.75}
    for process, before in deaths.items():
        declared = {event["member"] for event in process.events("member dead")[before:]}
        assert declared == (set() if process is paused else {paused.id})
