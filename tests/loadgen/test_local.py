import json
import os
import socket
import stat

import psutil
import pytest

from loadgen.errors import UserError
from loadgen.local import HOST, LocalCluster, free_port

pytestmark = pytest.mark.usefixtures("mock_servers")


def environment(node):
    return json.loads((node.folder / "environment").read_text())


def test_nodes_can_be_added_killed_and_restarted_and_none_is_left(monkeypatch):
    monkeypatch.setenv("TRUSTMESH_JOIN", "another-cluster:1")
    with LocalCluster(2) as cluster:
        cluster.wait_ready()
        first, second = cluster.nodes
        assert set(cluster.members()) == {first.address, second.address}
        assert environment(first)["TRUSTMESH_PARENT"] == str(os.getpid())
        assert "TRUSTMESH_JOIN" not in environment(first)
        pids = [cluster.bootstrap.pid, first.pid, second.pid]

        first.kill()
        second.restart()
        third = cluster.add({"MOCK_EXTRA": "1"})
        cluster.wait_ready()
        assert {second.address, third.address} <= set(cluster.members())
        assert environment(third)["MOCK_EXTRA"] == "1"
        pids += [second.pid, third.pid]
    assert len(set(pids)) == 5
    assert not any(map(psutil.pid_exists, pids))
    assert not cluster.folder.exists()


def test_a_folder_keeps_its_secret_and_all_its_nodes_and_has_one_owner(tmp_path):
    folder = tmp_path / "data"
    with LocalCluster(2, folder) as cluster:
        cluster.wait_ready()
        secret = environment(cluster.nodes[0])["TRUSTMESH_SECRET"]
        with pytest.raises(UserError, match="another cluster is using"), LocalCluster(1, folder):
            pass
    assert stat.S_IMODE((folder / "secret").stat().st_mode) == 0o600
    with LocalCluster(1, folder) as cluster:
        cluster.wait_ready()
        assert [environment(node)["TRUSTMESH_SECRET"] for node in cluster.nodes] == [secret] * 2


def test_a_node_that_dies_at_start_gives_its_last_words():
    cluster = LocalCluster(1, environment={"MOCK_CRASH": "disk full"})
    with pytest.raises(UserError, match="node-0 ended with code 3: failed: disk full"), cluster:
        cluster.wait_ready()
    assert not psutil.pid_exists(cluster.bootstrap.pid)


def test_a_node_that_ignores_sigterm_is_killed(monkeypatch):
    monkeypatch.setattr("loadgen.process.STOP_SECONDS", 0.1)
    with LocalCluster(1, environment={"MOCK_STUBBORN": "1"}) as cluster:
        cluster.wait_ready()
    assert not psutil.pid_exists(cluster.nodes[0].pid)


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(UserError, match=f"port {port}.*in use"), LocalCluster(1, port=port):
            pass


def test_a_free_port_is_kept_for_the_server_that_asks_for_it():
    port = free_port()
    for _ in range(30_000):  # without the reservation, about four of these get it
        with socket.create_server((HOST, 0)) as other:
            assert other.getsockname()[1] != port
    socket.create_server((HOST, port)).close()
