"""A cluster is founded by an explicit act, and never by silence or by a name."""

import pytest

from loadgen.process import stop_all
from node.cluster.members import DEAD_AFTER
from tests.chaos.rig import Rig
from tests.support.cluster import call, until
from tests.support.faults import exported, fill, rows_of, stays, store

NAMED = {"TRUSTMESH_CLUSTER": "prod"}
ROWS = rows_of({("user-0", "in-the-gap"): 3})


def refuses_everything(process):
    requests = [
        ("GET", "/health/ready"),
        ("GET", "/ratings?user=user-0"),
        ("GET", "/recommend?user=user-0"),
        ("POST", "/ratings", ROWS),
        ("PUT", "/settings", {"neighbours": 5}),
        ("POST", "/reset", {"purpose": "evaluation", "keep_live_data": True}),
    ]
    return {call(process.url, *request).status for request in requests} == {503}


def test_after_a_reboot_a_wiped_node_waits_for_the_others_however_late_they_are(tmp_path):
    with Rig(tmp_path, 3, **NAMED) as rig:
        ratings = fill(rig, users=30)  # this resets the cluster first
        wiped, *others = rig.nodes
        for process in (rig.door, *rig.nodes):
            process.kill()
        wiped.lose_disk()
        rig.restart([rig.door, wiped])
        stays(lambda: refuses_everything(rig.door) and refuses_everything(wiped), DEAD_AFTER + 1)
        assert "3 empty nodes; 1 have met" in wiped.events("not a member")[-1]["reason"]

        rig.restart(others)
        rig.wait_whole()
        assert exported(wiped) == ratings
        assert not (rig.exits or rig.crashes())


def test_a_cluster_whose_nodes_are_down_is_not_reported_as_empty(tmp_path):
    with Rig(tmp_path, 1) as rig:
        assert rig.door.status().empty
        fill(rig, users=5)
        stop_all(rig.nodes)
        assert not rig.door.status().empty
        rig.door.restart()
        assert not until(rig.door.status).empty


def test_a_cluster_that_was_founded_by_mistake_under_the_same_name_erases_nothing(tmp_path):
    with Rig(tmp_path, 2, **NAMED) as rig:
        ratings = fill(rig, users=30)
        stop_all([rig.door, *rig.nodes])
        rig.door.restart()
        stray = rig.spawn_node(TRUSTMESH_NEW="true").attach()
        with rig.door.client(retries=12) as client:
            client.reset()
            store(client, own := {("stray", "item"): 1})
        rig.restart(rig.nodes)
        for node in rig.nodes:
            until(lambda: "serves another cluster" in node.whole_log())  # noqa: B023
            assert exported(node) == ratings
        assert exported(stray) == own

        stray.stop()
        rig.door.restart()
        rig.wait_whole()
        assert exported(rig.door) == ratings
        assert not (rig.exits or rig.crashes())


def test_a_wiped_node_that_kept_new_does_not_take_the_front_door_and_gives_way(tmp_path):
    with Rig(tmp_path, 3) as rig:
        ratings = fill(rig, users=30)
        wiped, *others = rig.nodes
        stop_all(rig.nodes)
        wiped.lose_disk()
        wiped.restart(TRUSTMESH_NEW="true", TRUSTMESH_EXPECT="")
        until(lambda: "serves another cluster" in wiped.log.read_text())
        assert refuses_everything(rig.door)
        rig.restart(others)
        rig.wait_whole()
        assert exported(wiped) == ratings


def test_expect_founds_one_cluster_of_all_that_have_met_and_no_sooner(bare_rig):
    rig = bare_rig
    (plain,) = rig.add()
    (first,) = rig.add(TRUSTMESH_EXPECT="3")
    until(lambda: "2 have met" in first.whole_log())
    assert refuses_everything(first)
    until(lambda: "start one node with --new, or each with --expect N" in plain.whole_log())
    rig.add(TRUSTMESH_EXPECT="3")
    rig.wait_whole()
    founded = [event for node in rig.nodes for event in node.events("cluster founded")]
    assert [event["members"] for event in founded] == [3]

    # The same front door then serves a cluster that replaces this one.
    fill(rig, users=5)
    stop_all(rig.nodes)
    rig.nodes = []
    rig.add(2, TRUSTMESH_EXPECT="2")
    rig.wait_whole()
    assert (len(rig.door.states()), exported(rig.door)) == (2, {})


@pytest.mark.parametrize("option", [{"TRUSTMESH_NEW": "true"}, {"TRUSTMESH_EXPECT": "2"}])
def test_nodes_that_may_all_found_a_cluster_end_in_one(bare_rig, option):
    bare_rig.add(4, **option)
    with bare_rig.door.client(retries=12) as client:
        store(client, ratings := {(f"user-{number}", "item"): 3 for number in range(50)})
    bare_rig.wait_whole()
    assert exported(bare_rig.nodes[-1]) == ratings


def test_new_founds_a_cluster_although_an_older_node_expects_more(bare_rig):
    bare_rig.add(TRUSTMESH_EXPECT="3")
    bare_rig.add(TRUSTMESH_NEW="true")
    bare_rig.wait_whole()
    assert [len(node.events("cluster founded")) for node in bare_rig.nodes] == [0, 1]


def test_a_name_keeps_a_node_and_a_front_door_from_another_cluster(bare_rig):
    rig = bare_rig
    (node,) = rig.add(TRUSTMESH_NEW="true", **NAMED)
    rig.wait_whole()
    other = {"TRUSTMESH_CLUSTER": "test", "TRUSTMESH_JOIN": node.link.address}
    outsider = rig.spawn_node(**other).attach()
    door = rig.spawn("other-door", "bootstrap", **other).attach()
    until(lambda: "belong to different clusters" in outsider.whole_log())
    until(lambda: "has --cluster test" in door.whole_log())
    assert (node.states(), door.states()) == ({node.id: "alive"}, {})
    assert refuses_everything(outsider)
