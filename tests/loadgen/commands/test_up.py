import signal
import subprocess
import sys

import psutil
import pytest

from loadgen.local import LocalCluster, node_folders


@pytest.fixture
def up(loadgen, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("loadgen.commands.up._watch", interrupt)
    return lambda *arguments: loadgen("up", "--port", 0, *arguments)


def names(folder):
    return [path.name for path in node_folders(folder)]


def test_the_default_folder_is_kept_and_named(up, tmp_path, monkeypatch):
    monkeypatch.setattr("loadgen.commands.up.user_data_path", lambda name: tmp_path / name)
    folder = tmp_path / "trustmesh" / "cluster"
    code, _, err = up("--nodes", 1)
    assert (code, names(folder)) == (0, ["node-0"])
    assert str(folder) in err
    assert "with 1 node" in up()[1]


def test_spare_and_retired_nodes_hand_over_and_are_set_aside(up, tmp_path, monkeypatch):
    rows = [(str(user), "i", 3, user) for user in range(10, 40)]
    with LocalCluster(3, tmp_path) as cluster, cluster.client() as client:
        first = cluster.wait_ready()[cluster.nodes[0].address].id
        client.add_ratings(rows)
        client.retire(first, 60)
    kept = []

    def export(cluster):
        with cluster.client() as client:
            kept.extend(client.export().rows())

    monkeypatch.setattr("loadgen.commands.up._watch", export)
    code, out, err = up("--data", tmp_path, "--nodes", 1)
    assert (code, names(tmp_path)) == (0, ["node-1"])
    assert "with 1 node" in out
    assert "Retiring node-2" in err
    assert len(list(tmp_path.glob("retired-*/node.json"))) == 2
    assert sorted(kept) == rows


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_no_process_behind(tmp_path, number):
    # A shell starts a background job with SIGINT ignored, and children inherit that.
    code = (
        "import signal;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from loadgen.main import main; main()"
    )
    arguments = ["up", "--nodes", "1", "--port", "0", "--data", tmp_path]
    with subprocess.Popen(
        [sys.executable, "-c", code, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
    ) as process:
        try:
            assert b"is ready" in process.stdout.readline()
            children = psutil.Process(process.pid).children()
        finally:
            process.send_signal(number)
        _, err = process.communicate(timeout=60)
    assert len(children) == 2
    assert not any(child.is_running() for child in children)
    assert b"Traceback" not in err
