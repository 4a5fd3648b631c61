"""The two ways of docs/backup.md."""

import shutil

import pytest

from loadgen.main import run
from loadgen.process import stop_all
from tests.support.cluster import until
from tests.support.faults import everything, fill, store

NODES = 3


@pytest.fixture
def before(rig):
    fill(rig, users=30)
    with rig.client() as client:
        client.configure(scale=[0, 10], neighbours=25)
        client.add_items([(f"item-{number}", f"Title {number}", ["films"]) for number in range(40)])
        client.add_links([("visitor", "user-0"), ("user-1", "user-2")])
        client.delete_user("user-3")
        client.wait_until_settled(60)
        client.feedback(client.ask("visitor", "films").ticket, 9)
        client.wait_until_settled(60)
        return everything(client)


def test_an_export_restores_everything_into_a_new_cluster(rig, before, tmp_path):
    copies = {node: node.copy_folder(tmp_path / node.name) for node in rig.nodes}
    ratings, options = tmp_path / "ratings.csv", ["--cluster", rig.door.url]
    options += ["--trust", str(tmp_path / "links.csv"), "--items", str(tmp_path / "items.csv")]
    assert run(["export", str(ratings), *options]) == 0
    for node in rig.nodes:
        node.stop()
        node.lose_disk()
    rig.restart(rig.nodes)
    rig.wait_whole()
    assert run(["load", "--ratings", str(ratings), *options, "--wait"]) == 0
    with rig.client() as client:
        assert everything(client) == before

        # The front door also goes back to the first cluster, if its folders turn up after all.
        client.rate("user-0", "in-the-second-cluster", 1)
        for node, copy in copies.items():
            node.restore_folder(copy)
        rig.restart(rig.nodes, moved=True)
        rig.wait_whole()
        assert everything(client) == before


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_copied_folders_restore_everything_under_a_front_door_that_saw_what_came_after(
    rig, before, tmp_path, ending
):
    nodes = list(rig.nodes)
    stop_all(nodes)
    copies = {node: shutil.copytree(node.folder, tmp_path / node.name) for node in nodes}
    rig.restart(nodes)
    rig.add()
    rig.wait_whole()
    with rig.client() as client:
        client.retire(nodes[0].id, 60)
        client.reset()
        store(client, {("after", "item"): 1})

    for node in rig.nodes:
        getattr(node, ending)()
    rig.nodes = nodes
    for node, copy in copies.items():
        node.restore_folder(copy)
    rig.restart(nodes)
    rig.wait_whole()
    until(lambda: rig.door.states() == {node.id: "alive" for node in nodes})
    with rig.client() as client:
        assert everything(client) == before
        client.rate("user-0", "new", 10)
    assert not list(rig.folder.glob("*/reset-*"))


def test_databases_that_are_put_back_after_a_reset_are_not_reset_again(rig, before, tmp_path):
    stop_all(rig.nodes)
    copies = {node: shutil.copy(node.database, tmp_path / node.name) for node in rig.nodes}
    rig.restart(rig.nodes)
    rig.wait_whole()
    with rig.client() as client:
        client.reset()
        stop_all(rig.nodes)
        for node, copy in copies.items():
            shutil.copy(copy, node.database)
        rig.restart(rig.nodes)
        rig.wait_whole()
        client.configure(neighbours=26)  # its ballot would finish any vote that is open
        assert everything(client) == before | {"settings": client.settings()}


def test_one_old_folder_is_brought_up_to_date_and_undoes_nothing(rig, before, tmp_path):
    node = rig.nodes[0]
    copy = node.copy_folder(tmp_path / "copy")
    with rig.client() as client:
        client.delete_user("user-2")
        client.rate("user-0", "new", 10)
        client.configure(neighbours=30)
        after = everything(client)
    node.restore_folder(copy)
    node.restart()
    rig.wait_whole()
    with node.client() as client:
        assert everything(client) == after != before
    assert rig.unequal_partitions() == []
    rig.restart(rig.nodes)
