"""Crashes, and disks that are lost, full or damaged."""

from contextlib import suppress

import pytest

from tests.chaos.rig import Rig
from tests.support.cluster import until
from tests.support.faults import (
    exported,
    fill,
    repeatedly,
    store,
    user_held_by,
)
from trustmesh import Error, Unavailable

NODES = 3


def test_acknowledged_writes_survive_kill_9_of_every_node_and_the_loss_of_a_disk(rig):
    ratings = fill(rig)
    before = len(ratings)

    def write(number):
        with suppress(Error):
            client.rate(f"user-{number}", "new", 4)
            ratings[f"user-{number}", "new"] = 4

    with rig.nodes[0].client() as client, repeatedly(write, threads=8):
        until(lambda: len(ratings) > before + 100)
        for process in (*rig.nodes, rig.door):
            process.kill()
    lost = rig.nodes[0].id
    rig.nodes[0].lose_disk()
    rig.restart([rig.door, *rig.nodes])
    rig.wait_whole()
    assert exported(rig.door).items() >= ratings.items()

    assert rig.door.states()[lost] == "dead"
    with rig.client() as client:
        client.retire(lost, 60)
    assert rig.unequal_partitions() == []
    rig.restart(rig.nodes)


def test_a_batch_that_is_sent_again_duplicates_nothing(rig):
    ratings = fill(rig)
    for node in rig.nodes:
        with node.client() as client:
            store(client, ratings)
    with rig.client() as client:
        assert client.wait_until_settled(60).ratings == len(ratings)
        assert client.item("item-0").ratings == sum(item == "item-0" for _, item in ratings)
    assert exported(rig.door) == ratings


def test_a_full_disk_gives_an_error_and_loses_nothing(rig):
    ratings = fill(rig)
    full, other, _ = rig.nodes
    own, copied = user_held_by(rig.nodes, full), user_held_by(rig.nodes, other, full)
    full.fill_disk()
    with rig.client() as client:
        client.rate(copied, "new", 1)
        with pytest.raises(Unavailable, match="storage failed"):
            client.rate(own, "new", 2)
        assert exported(rig.door).items() > ratings.items()
        full.fill_disk(False)
        client.rate(own, "new", 3)
        until(lambda: {m.stored_rows for m in client.status().members} == {len(ratings) + 2})
    assert exported(rig.door) == ratings | {(copied, "new"): 1, (own, "new"): 3}


def test_a_damaged_database_is_set_aside_and_refilled_and_goes_when_a_user_is_deleted(rig):
    node = rig.nodes[1]
    ratings = fill(rig)
    node.damage_database()
    node.restart()
    rig.wait_whole()
    (aside,) = node.folder.glob("damaged-*/rows.sqlite")
    assert exported(node) == ratings

    with rig.client() as client:
        client.delete_user("user-0")
        client.wait_until_settled(60)
    assert not aside.parent.exists()
    assert rig.unequal_partitions() == []
    rig.restart(rig.nodes)


@pytest.mark.long
def test_damage_that_a_running_node_meets_is_mended_too(rig):
    node = rig.nodes[1]
    # More than its page cache holds, or the node would never read the damaged part.
    ratings = fill(rig) | {(f"user-{n % 200}", f"{n:x>250}"): 3.0 for n in range(80_000)}
    with rig.client() as client:
        store(client, ratings)
        client.wait_until_settled(300)
    with node.database.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xa5" * (node.database.stat().st_size - 4096))
    assert exported(rig.door) == ratings
    assert list(node.folder.glob("damaged-*"))
    rig.wait_whole()
    assert rig.unequal_partitions() == []
    rig.restart(rig.nodes)


def test_a_damaged_database_that_has_no_copies_is_left_alone(bare_rig):
    (node,) = bare_rig.add(TRUSTMESH_NEW="true")
    bare_rig.wait_whole()
    fill(bare_rig)
    node.damage_database()
    content = node.database.read_bytes()
    node.launch()
    node.wait(30)
    assert "cannot open" in node.exit_reason()
    assert node.database.read_bytes() == content


def test_a_write_that_cannot_be_stored_is_refused_without_retries(tmp_path):
    with Rig(tmp_path, 2) as rig, rig.client() as client:
        owner, other = rig.nodes
        user = user_held_by(rig.nodes, owner)
        client.rate(user, "item", 1)

        def refused(reason):
            before = rig.network.requests["Write"]
            with pytest.raises(Unavailable, match=reason):
                client.rate(user, "item", 2)
            return rig.network.requests["Write"] - before

        for node in rig.nodes:
            node.fill_disk()
            assert refused("storage failed") == 1
            node.fill_disk(False)
        other.stop()
        assert refused("too few holders") == 1


def test_files_are_the_owners_alone_in_a_folder_that_others_may_read(bare_rig):
    folder = bare_rig.folder / "open"
    folder.mkdir()
    folder.chmod(0o755)
    bare_rig.add(TRUSTMESH_NEW="true", TRUSTMESH_DATA=str(folder))
    bare_rig.wait_whole()
    fill(bare_rig, users=5)
    modes = {path.name: path.stat().st_mode & 0o777 for path in folder.iterdir()}
    assert modes == dict.fromkeys(["node.json", "rows.sqlite", "rows.sqlite-wal"], 0o600)
