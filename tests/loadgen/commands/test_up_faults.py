"""`loadgen up` on real servers, when something is wrong with its folder."""

import shutil
import subprocess
import sys

import pytest

from loadgen.errors import UserError
from loadgen.local import LocalCluster
from tests.support.disks import fill_up


def test_a_full_disk_is_named(loadgen, small_disk):
    fill_up(small_disk)
    code, _, err = loadgen("up", "--port", 0, "--data", small_disk / "cluster")
    assert code == 1
    assert "No space left on device" in err


def test_a_disk_that_fills_while_the_nodes_start_is_named(small_disk):
    with LocalCluster(1, small_disk) as cluster:
        fill_up(small_disk)
        with pytest.raises(UserError, match="No space left on device"):
            cluster.wait_ready(30)


def test_a_lost_folder_is_named_and_retiring_its_node_mends_it(loadgen, tmp_path, monkeypatch):
    with LocalCluster(2, tmp_path) as cluster, cluster.client() as client:
        lost = cluster.wait_ready()[cluster.nodes[1].address].id
        client.rate("user", "before", 3)
    shutil.rmtree(tmp_path / "node-1")

    def mend(cluster):
        status = [sys.executable, "-m", "loadgen", "status", "--cluster", cluster.url]
        assert f"`loadgen retire {lost}`" in subprocess.check_output(status, text=True)
        with cluster.client() as client:
            client.retire(lost, 60)
            client.rate("user", "after", 4)
            assert client.ratings("user") == {"before": 3, "after": 4}

    monkeypatch.setattr("loadgen.commands.up._watch", mend)
    code, out, err = loadgen("up", "--port", 0, "--data", tmp_path)
    assert (code, "is ready" in out) == (0, False)
    assert f"refuses writes without {lost}" in out
    assert f"`loadgen retire {lost}`" in err
