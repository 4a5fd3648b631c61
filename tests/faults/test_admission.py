"""Processes that must not become members: twins, and those that nobody can reach."""

import pytest

from tests.support.cluster import call, until
from tests.support.faults import exported, fill, store

NODES = 3


def serves_every_write(rig, ratings, processes):
    for number, process in enumerate(processes):
        with process.client() as client:
            ratings |= (new := {(f"user-{user}", f"new-{number}"): 2.0 for user in range(50)})
            store(client, new)
    return all(exported(process) == ratings for process in processes)


@pytest.mark.parametrize("twist", ["none", "same address", "slow clock", "new front door"])
def test_the_second_process_on_a_copy_of_a_folder_is_refused_naming_the_first(rig, twist):
    ratings = fill(rig, users=30)
    first = rig.nodes[0]
    variables = {
        "same address": {"TRUSTMESH_ADVERTISE": first.link.address},
        "slow clock": {"FAULT_SKEW": "-86400"},
    }
    twin = rig.spawn_twin(first, **variables.get(twist, {}))
    if twist == "new front door":
        rig.door.restart()
    twin.attach()
    (event,) = until(lambda: twin.events("not a member"))
    assert f"node {first.id} is already running at {first.link.address}" in event["reason"]
    for target in ("/health/ready", "/ratings?user=user-0"):
        answer = call(twin.url, "GET", target)
        assert (answer.status, answer.json()["detail"]) == (503, event["reason"])
    rig.wait_whole()
    assert serves_every_write(rig, ratings, [rig.door, *rig.nodes])

    twin.stop()
    assert rig.door.states()[first.id] == "alive"
    assert not rig.exits


def test_a_twin_that_stood_in_for_a_paused_node_gives_way_and_its_writes_stay(rig):
    ratings = fill(rig, users=30)
    first = rig.nodes[1]
    first.pause()
    twin = rig.spawn_twin(first).attach()
    until(lambda: call(twin.url, "GET", "/health/ready").status == 200)
    with rig.door.client(retries=12) as client:
        store(client, new := {(f"user-{user}", "meanwhile"): 4.0 for user in range(50)})
    first.resume()
    until(lambda: twin.events("not a member"))
    rig.wait_whole()
    assert exported(first) == ratings | new
    twin.stop()


def test_a_newcomer_that_nobody_can_reach_owns_nothing_and_says_why(rig):
    ratings = fill(rig, users=30)
    nowhere = rig.network.link().address
    node = rig.spawn_node(TRUSTMESH_ADVERTISE=nowhere, TRUSTMESH_NEW="true").attach()
    until(lambda: f"cannot reach this node at {nowhere}" in node.whole_log())
    until(lambda: "--advertise" in call(node.url, "GET", "/health/ready").json()["detail"])
    assert all(node.id not in process.states() for process in (rig.door, *rig.nodes))
    assert serves_every_write(rig, ratings, [rig.door, *rig.nodes])
    node.stop()


@pytest.mark.parametrize("when", ["at a restart", "while it runs"])
def test_a_member_that_nobody_can_reach_is_given_up_until_it_can_be(rig, when):
    ratings = fill(rig, users=30)
    node, *others = rig.nodes
    if when == "at a restart":
        node.restart(TRUSTMESH_ADVERTISE=rig.network.link().address)
    else:
        rig.network.block(node)
    until(lambda: "cannot reach" in call(node.url, "GET", "/health/ready").json().get("detail", ""))
    until(lambda: all(one.states()[node.id] == "dead" for one in (rig.door, *others)))
    assert serves_every_write(rig, ratings, [rig.door, *others])

    if when == "at a restart":
        node.restart(TRUSTMESH_ADVERTISE=node.link.address)
    rig.network.heal()
    rig.wait_whole()
    assert exported(node) == ratings


def test_a_node_that_stood_aside_comes_back_when_the_peers_that_rejected_it_are_gone(rig):
    ratings = fill(rig, users=30)
    node, *others = rig.nodes
    node.launch()
    rig.network.block(node)
    node.attach()
    until(lambda: "cannot reach" in call(node.url, "GET", "/health/ready").json().get("detail", ""))
    for other in others:
        other.kill()
    rig.network.heal()
    until(lambda: call(node.url, "GET", "/health/ready").status == 200)
    assert exported(node) == ratings
    rig.restart(others)
