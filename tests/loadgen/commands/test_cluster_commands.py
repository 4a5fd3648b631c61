import io
import json

import pytest

from loadgen.local import LocalCluster, free_port
from tests.support.cluster import until
from tests.support.proxy import Proxy, answer, edited, overwrite, overwritten


def test_status_shows_every_node_and_writes_the_same_as_json(proxy, client, loadgen, tmp_path):
    def markup_and_thousands(status):
        overwrite(status["members"][0], id="[red]a", users=1234)

    client.rate("u", "i", 3)
    members = client.wait_until_settled(60).members
    proxy.always["GET /status"] = edited(markup_and_thousands)
    code, out, _ = loadgen("status", "--cluster", proxy.url, "--json", tmp_path / "s.json")
    assert code == 0
    assert all(text in out for text in ("3 live node", "1 ratings", "[red]a", "1,234"))
    assert all(member.address in out for member in members)
    assert json.loads((tmp_path / "s.json").read_text()) == proxy.requests[-1].reply.body


def test_status_warns_of_counts_that_are_incomplete(proxy, loadgen):
    proxy.script["GET /status"] += [overwritten(complete=False), overwritten(complete=True)]
    assert "may be too low" in loadgen("status", "--cluster", proxy.url)[1]
    assert "may be too low" not in loadgen("status", "--cluster", proxy.url)[1]


@pytest.mark.parametrize(
    ("reply", "complaint"),
    [
        ((200, {"service": "other"}), "not a trustmesh cluster"),
        ((200, {"members": 3}), "trustmesh cluster"),
        ((404, b"<html>"), "trustmesh cluster"),
    ],
)
def test_the_wrong_server_gives_one_line(proxy, loadgen, reply, complaint):
    proxy.script["GET /status"].append(answer(*reply))
    code, _, err = loadgen("status", "--cluster", proxy.url)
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
def test_reset_needs_a_yes(client, loadgen, monkeypatch, typed, flags, emptied):
    client.rate("u", "i", 3)
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    code, _, _ = loadgen("reset", "--cluster", client.url, *flags)
    assert (code == 0, not client.ratings("u")) == (emptied, emptied)


def test_a_dead_node_is_listed_and_retire_takes_an_id_or_an_address_that_names_one_node(loadgen):
    with LocalCluster(3) as cluster, Proxy(cluster.url) as proxy:
        members = cluster.wait_ready()
        dying, spare = (members[node.address] for node in cluster.nodes[1:])

        def share_a_port(status):
            """A node takes the port of a dead one only by chance."""
            for member in status["members"]:
                if member["id"] == spare.id:
                    overwrite(member, address=dying.address)

        def retire(name):
            return loadgen("retire", name, "--cluster", proxy.url)

        proxy.always["GET /status"] = edited(share_a_port)
        assert "no node has" in retire("z")[2]
        assert "could be {} or {}".format(*sorted([dying.id, spare.id])) in retire(dying.address)[2]
        assert retire(spare.id)[0] == 0

        cluster.nodes[1].kill()
        until(lambda: cluster.members()[dying.address].state == "dead", period=0.2)
        code, out, _ = loadgen("status", "--cluster", cluster.url)
        (line,) = (line for line in out.splitlines() if line.lstrip().startswith(dying.id))
        assert (code, "1 live node" in out, "dead" in line.split()) == (0, True, True)

        assert retire(dying.address)[0] == 0
        states = {member.id: member.state for member in cluster.members().values()}
    assert [request.body["node"] for request in proxy.seen("POST /retire")] == [spare.id, dying.id]
    assert (states[spare.id], dying.id in states) == ("retired", False)
