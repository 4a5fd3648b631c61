"""Adding nodes, retiring them, and adopting the folders of those that are gone."""

import shutil

import pytest

from loadgen.process import stop_all
from node.storage.folder import read_identities
from tests.support.cluster import call, until
from tests.support.faults import (
    exported,
    files_holding,
    fill,
    holders,
    repeatedly,
    store,
    user_held_by,
    without,
)
from trustmesh import Conflict

NODES = 1


def test_a_cluster_grows_and_shrinks_while_it_answers(rig):
    ratings = fill(rig)
    profiles = [{i: r for (u, i), r in ratings.items() if u == f"user-{n}"} for n in range(200)]

    def use(number):
        client.rate(f"writer-{number}", "new", 4)
        assert client.ratings(f"writer-{number}") == {"new": 4}
        assert client.ratings(f"user-{number % 200}") == profiles[number % 200]
        ratings[f"writer-{number}", "new"] = 4

    with rig.door.client(retries=3) as client:
        with pytest.raises(Conflict, match="no other running node"):
            client.retire(rig.nodes[0].id)
        with repeatedly(use, threads=3):
            rig.add(4)
            rig.wait_whole()
            client.request("POST", "/retire", body={"node": rig.nodes[0].id})
            rig.remove_when_empty(rig.nodes[0])
        members = client.wait_until_settled(60).members
    assert len(ratings) > 2000
    assert exported(rig.door) == ratings
    assert sum(member.stored_rows for member in members) == 3 * len(ratings)
    assert all(member.users for member in members)


def test_a_node_that_was_retired_while_down_returns_only_to_give_up_its_rows(rig):
    rig.add(max(0, 4 - len(rig.nodes)))
    rig.wait_whole()
    ratings = fill(rig)
    gone = rig.nodes[0]
    user = user_held_by(rig.nodes, gone)
    gone.stop()
    with rig.client() as client:
        client.retire(gone.id, 60)
        client.delete_user(user)
    gone.restart()
    assert exported(gone) == without(ratings, user)
    rig.remove_when_empty(gone)
    assert exported(rig.door) == without(ratings, user)
    assert rig.unequal_partitions() == []


def test_orphaned_folders_are_adopted_and_until_then_their_users_get_503(bare_rig):
    rig, pool = bare_rig, bare_rig.folder / "pool"
    shared = {"TRUSTMESH_DATA": str(pool), "TRUSTMESH_POOL": "1", "TRUSTMESH_ADOPT_AFTER": "600"}
    rig.add(5, **shared)
    rig.wait_whole()
    ratings = fill(rig)
    staying, gone = rig.nodes[:2], rig.nodes[2:]
    orphan = next(user for user, _ in ratings if set(holders(rig.nodes, user)) == set(gone))

    stop_all(gone)
    rig.nodes = staying
    for target in ("/ratings?", "/predict?item=item-0&", "/recommend?", "/neighbours?"):
        assert call(rig.door.url, "GET", f"{target}user={orphan}").status == 503
    assert not rig.door.status().complete

    # A smaller start takes the first folders, whichever members they belong to.
    stop_all(staying)
    shutil.copytree(pool, rig.folder / "backup")
    for node in staying:
        node.launch(TRUSTMESH_ADOPT_AFTER="2")
    for node in staying:
        node.attach()
    until(lambda: sorted(path.name for path in pool.iterdir()) == ["0", "1"])
    rig.wait_whole()
    assert exported(rig.door) == ratings
    assert rig.door.states() == dict.fromkeys((node.id for node in staying), "alive")

    # As if its adopter had crashed just before deleting it: a new node must not take it.
    with rig.client() as client:
        client.delete_user(orphan)
        store(client, {("user-0", "new"): 2})
    for node in staying:  # so that they do not adopt it before the new node has chosen
        node.pause()
    shutil.copytree(rig.folder / "backup" / "2", pool / "2")
    (new,) = rig.add(**shared)
    assert (pool / "3").exists()
    for node in staying:
        node.resume()
    rig.wait_whole()
    assert rig.door.states()[new.id] == "alive"
    until(lambda: not (pool / "2").exists())
    assert exported(new) == without(ratings, orphan) | {("user-0", "new"): 2}


def test_an_orphaned_folder_that_missed_a_reset_is_set_aside_and_not_deleted(bare_rig):
    rig, pool = bare_rig, bare_rig.folder / "pool"
    shared = {"TRUSTMESH_DATA": str(pool), "TRUSTMESH_POOL": "1", "TRUSTMESH_ADOPT_AFTER": "600"}
    rig.add(3, **shared)
    rig.wait_whole()
    fill(rig, users=5)
    # The last folder is the one that a restart leaves unclaimed.
    (last,) = read_identities([pool / "2"]).values()
    rig.nodes.sort(key=lambda node: node.id == last.id)
    rig.nodes.pop().stop()
    with rig.client() as client:
        client.reset()
    rig.nodes[0].restart(TRUSTMESH_ADOPT_AFTER="1")
    until(lambda: files_holding(pool, "user-4") == list(pool.glob("reset-*/rows.sqlite")) != [])
    assert exported(rig.door) == {}
