import io
import json

import pytest

from loadgen.local import free_port
from tests.support.mock_api import member, problem
from trustmesh import Client


def test_status_lists_nodes_that_do_not_answer_too(api, loadgen, tmp_path):
    api.members = [member("[red]a") | {"users": 1234}, member("b", state="dead")]
    code, out, _ = loadgen("status", "--cluster", api.url, "--json", tmp_path / "s.json")
    assert code == 0
    assert all(text in out for text in ("1 live node", "[red]a", "1,234", "dead"))
    assert json.loads((tmp_path / "s.json").read_text())["members"][0]["users"] == 1234


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        (problem(401, "no key"), "TRUSTMESH_API_KEY"),
        ((200, {"service": "other"}), "not a trustmesh cluster"),
        ((200, {"members": 3}), "trustmesh cluster"),
        ((404, b"<html>"), "trustmesh cluster"),
    ],
)
def test_the_wrong_server_gives_one_line(api, loadgen, reply, complaint):
    api.script["GET /status"].append(reply)
    code, _, err = loadgen("status", "--cluster", api.url)
    assert (code, len(err.splitlines())) == (1, 1)
    assert complaint in err


def test_no_server_says_how_to_start_one(loadgen):
    code, _, err = loadgen("status", "--cluster", f"127.0.0.1:{free_port()}")
    assert (code, len(err.splitlines())) == (1, 1)
    assert "loadgen up" in err


@pytest.mark.parametrize(
    ("typed", "flags", "emptied"),
    [
        ("y\n", [], True),
        ("n\n", [], False),
        ("\n", [], False),
        ("", [], False),
        ("", ["--yes"], True),
    ],
)
def test_reset_needs_a_yes(api, loadgen, monkeypatch, typed, flags, emptied):
    Client(api.url).rate("u", "i", 3)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    code, _, _ = loadgen("reset", "--cluster", api.url, *flags)
    assert (code == 0, not api.rows["ratings"]) == (emptied, emptied)


def test_retire_takes_an_id_or_an_address_that_names_one_node(api, loadgen):
    api.members += [member("b", "h:2"), member("c", "h:2", "dead")]
    assert "no node has" in loadgen("retire", "z", "--cluster", api.url)[2]
    assert "could be b or c" in loadgen("retire", "h:2", "--cluster", api.url)[2]
    assert loadgen("retire", "c", "--cluster", api.url)[0] == 0
    assert loadgen("retire", "h:2", "--cluster", api.url)[0] == 0
    assert [request.body["node"] for request in api.seen("POST /retire")] == ["c", "b"]
