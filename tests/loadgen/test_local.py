import os
import socket
import stat

import psutil
import pytest

from loadgen.errors import UserError
from loadgen.local import HOST, LocalCluster, free_port
from loadgen.process import Server

STUBBORN = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.alarm(60)  # This ends a process that a failing test leaves behind.
print('{"event": "listening", "address": "nowhere"}', flush=True)
signal.pause()
"""


def environment(node):
    return psutil.Process(node.pid).environ()


def test_nodes_can_be_added_killed_and_restarted_and_none_is_left(monkeypatch):
    monkeypatch.setenv("TRUSTMESH_JOIN", "not an address")
    with LocalCluster(2) as cluster:
        cluster.wait_ready()
        first, second = cluster.nodes
        assert set(cluster.members()) == {first.address, second.address}
        assert environment(first)["TRUSTMESH_PARENT"] == str(os.getpid())
        assert "TRUSTMESH_JOIN" not in environment(first)
        pids = [cluster.bootstrap.pid, first.pid, second.pid]

        first.kill()
        second.restart()
        third = cluster.add({"EXTRA": "1"})
        cluster.wait_ready()
        assert {second.address, third.address} <= set(cluster.members())
        assert environment(third)["EXTRA"] == "1"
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
    assert cluster.nodes[0].exit_reason() == "node-0 ended with code 0: stopped"
    assert stat.S_IMODE((folder / "secret").stat().st_mode) == 0o600
    with LocalCluster(1, folder) as cluster:
        cluster.wait_ready()
        assert [environment(node)["TRUSTMESH_SECRET"] for node in cluster.nodes] == [secret] * 2


def test_a_node_that_dies_at_start_gives_its_last_words(tmp_path):
    (tmp_path / "node-0").mkdir()
    (tmp_path / "node-0" / "node.json").write_text("not JSON")
    cluster = LocalCluster(1, tmp_path)
    with pytest.raises(UserError, match=r"node-0 ended with code 1: .*json is damaged"), cluster:
        cluster.wait_ready()
    assert not psutil.pid_exists(cluster.bootstrap.pid)


def test_a_server_that_ignores_sigterm_is_killed(tmp_path, monkeypatch):
    monkeypatch.setattr("loadgen.process.STOP_SECONDS", 0.1)
    (tmp_path / "logs").mkdir()
    (tmp_path / "stubborn.py").write_text(STUBBORN)
    server = Server(tmp_path / "stubborn", ["stubborn"], os.environ | {"PYTHONPATH": str(tmp_path)})
    assert server.address == "nowhere"
    server.stop()
    assert server.exit_reason() == "stubborn ended with code -9: listening: nowhere"
    assert not psutil.pid_exists(server.pid)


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
