"""Folders that the released code writes, opened by this code."""

import io
import os
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from loadgen.process import stop_all
from tests.chaos.rig import Rig
from tests.support.cluster import call, until
from tests.support.faults import everything, exported, files_holding, store
from trustmesh import Conflict

RELEASE = "a20c5b7"
"""The last commit that writes storage format 1."""
LEAVER = "leaver@example.com"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The variables under which a server runs the released code."""
    command = ["git", "archive", RELEASE, "node", "bootstrap"]
    archive = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs a clone that has commit {RELEASE}")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return {"PYTHONPATH": str(folder), "TRUSTMESH_NEW": "true"}


def start_released(rig, count, released):
    rig.door.restart(PYTHONPATH=released["PYTHONPATH"])
    rig.add(count, **released)
    rig.wait_whole()


def write_some_of_everything(client):
    """Returns a ticket that was used, and one that was not."""
    client.request("POST", "/reset", body={})
    client.configure(scale=[0, 10], neighbours=25, max_rounds=2**40)
    store(client, {(f"user-{n % 300}", f"item-{n % 41}"): n % 11 for n in range(3000)})
    store(client, {(LEAVER, "item-1"): 1, ("zoë", "007"): 0.1})
    client.add_items([(f"item-{number}", f"Title {number}", ["films"]) for number in range(41)])
    client.add_links([("visitor", "user-0"), ("user-1", "user-2"), ("user-1", "zoë")])
    client.delete_user(LEAVER)
    client.delete_rating("user-0", "item-0")
    client.delete_link("user-1", "user-2")
    client.delete_item("item-40")
    client.wait_until_settled(60)
    used, unused = (client.ask("visitor", "films").ticket for _ in range(2))
    client.request("POST", "/feedback", body={"ticket": used, "rating": 9})
    client.wait_until_settled(60)
    return used, unused


def upgraded(before):
    untimed = [row | {"time": None} for row in before["ratings"]]
    return before | {"ratings": untimed, "settings": before["settings"] | {"max_rounds": 10**9}}


@pytest.mark.parametrize("name", ["", "prod"])
def test_a_released_cluster_opens_whole(tmp_path, released, name):
    with Rig(tmp_path, 0, TRUSTMESH_CLUSTER=name) as rig:
        start_released(rig, 3, released)
        late = rig.nodes[0]
        with rig.client() as client:
            used, unused = write_some_of_everything(client)
            late.kill()
            rig.wait_whole()
            client.delete_user("user-5")
            before, epoch = everything(client), client.status().epoch
        assert any(link["learned"] for link in before["links"])
        for process in (rig.door, *rig.nodes):
            process.kill()
        assert files_holding(rig.folder, LEAVER)

        for process in (rig.door, *rig.nodes):
            process.launch(PYTHONPATH=rig.environment["PYTHONPATH"])
        for process in (rig.door, *rig.nodes):
            process.attach()
        rig.wait_whole()
        with late.client() as client:
            assert (everything(client), client.status().epoch) == (upgraded(before), epoch)
            with pytest.raises(Conflict, match="has been used"):
                client.feedback(used, 1)
            assert client.feedback(unused, 2)["via"] == "user-0"
        until(lambda: not files_holding(rig.folder, LEAVER))
        assert rig.unequal_partitions() == []
        assert not rig.crashes()
        files = [path for node in rig.nodes for path in node.folder.iterdir()]
        assert {path.stat().st_mode & 0o077 for path in files} == {0}


def test_a_migration_that_is_killed_half_way_can_be_run_again(bare_rig, released):
    rig = bare_rig
    start_released(rig, 1, released)
    (node,) = rig.nodes
    with rig.client() as client:
        write_some_of_everything(client)
        before = everything(client)
    stop_all([rig.door, node])
    current = {"PYTHONPATH": rig.environment["PYTHONPATH"]}

    left = []
    for step in ("60", "150"):
        node.launch(FAULT_MIGRATION=step, **current)
        node.wait(60)
        assert (node.running, node.events("migrated")) == (False, [])
        copy = shutil.copytree(node.folder, rig.folder / step)
        with closing(sqlite3.connect(copy / "rows.sqlite")) as db:
            left += db.execute("SELECT count(*) FROM rows").fetchone()
    assert 3000 > left[0] > left[1] > 0

    rig.door.restart(**current)
    node.restart(FAULT_MIGRATION="")
    rig.wait_whole()
    with rig.client() as client:
        assert everything(client) == upgraded(before)


def test_servers_of_two_protocols_refuse_each_other_and_change_nothing(bare_rig, released):
    rig = bare_rig
    start_released(rig, 1, released)
    (old,) = rig.nodes
    with rig.client() as client:
        store(client, ratings := {("user", "item"): 3})
    new = rig.spawn_node(TRUSTMESH_NEW="true").attach()
    until(lambda: "another version" in call(new.url, "GET", "/health/ready").json()["detail"])
    assert call(new.url, "GET", "/predict?item=item").status == 503
    assert (list(old.states()), exported(rig.door)) == ([old.id], ratings)
    assert not new.events("cluster founded")


def test_two_released_clusters_of_one_name_stay_apart(tmp_path, released):
    name = {"TRUSTMESH_CLUSTER": "prod", "TRUSTMESH_SECRET": os.urandom(12).hex()}
    with Rig(tmp_path / "one", 0, **name) as one, Rig(tmp_path / "other", 0, **name) as other:
        for rig in (one, other):
            start_released(rig, 1, released)
            with rig.client() as client:
                store(client, {(rig.folder.name, "item"): 3})
        (first,), (second,) = one.nodes, other.nodes
        first.restart(PYTHONPATH=one.environment["PYTHONPATH"])
        second.restart(PYTHONPATH=one.environment["PYTHONPATH"], TRUSTMESH_JOIN=first.link.address)
        until(lambda: "belong to different clusters" in second.whole_log())
        assert "peer protocol version" in first.whole_log()  # its front door is still the old one
        assert exported(first) == {("one", "item"): 3}
