"""Starting a server by hand."""

import os
import subprocess
import sys

import pytest

from loadgen.process import Server
from trustmesh import Client

SECRET = {"TRUSTMESH_SECRET": "a secret of some length"}


@pytest.mark.parametrize(
    ("arguments", "environment", "complaint"),
    [
        ("node", {}, "--data: Field required"),
        ("node --data d --listen 8080", {}, "--listen: expected HOST:PORT"),
        ("node --data d", {"TRUSTMESH_JOIN": "a:1,b"}, "--join: expected HOST:PORT"),
        ("node --data d", {"TRUSTMESH_SECRET": "hush"}, "at least 16 characters"),
        ("node --data d --listen 0.0.0.0:0 --open", {}, "needs a cluster secret"),
        ("bootstrap --listen 0.0.0.0:0", SECRET, "needs TRUSTMESH_API_KEY, or --open"),
        ("bootstrap --listen 127.0.0.1:0 --tls-cert none.pem", {}, "TLS certificate"),
        ("node --data /dev/null/d --listen 127.0.0.1:0", {}, "/dev/null/d: Not a directory"),
    ],
)
def test_a_mistake_gives_one_line_and_makes_nothing(tmp_path, arguments, environment, complaint):
    run = subprocess.run(
        [sys.executable, "-m", *arguments.split()],
        env=os.environ | environment,
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=60,
    )
    (line,) = run.stderr.splitlines()
    assert (run.returncode, list(tmp_path.iterdir())) == (1, [])
    assert complaint in line
    assert "hush" not in line


def test_a_lone_node_serves_its_own_user_and_keeps_its_folder_to_itself(tmp_path):
    (tmp_path / "logs").mkdir()
    arguments = ["node", "--data", str(tmp_path / "data"), "--listen", "127.0.0.1:0"]
    node = Server(tmp_path / "first", arguments, os.environ | {"TRUSTMESH_USER": "me"})
    try:
        Client(node.url).rate("me", "tea", 4)
        second = Server(tmp_path / "second", arguments, os.environ)
        second.wait(60)
        assert "another node is using" in second.exit_reason()
        node.kill()
        node.restart()
        answer = Client(node.url).predict(None, "tea")
        assert (answer.user, answer.rating, answer.basis) == ("me", 4, "own")
    finally:
        node.stop()
