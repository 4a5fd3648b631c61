import os
import subprocess
import sys
from dataclasses import asdict, fields

import pytest
import trustme

import trustmesh
from loadgen.local import LocalCluster, free_port
from loadgen.process import Server
from tests.support.keys import KEYS, variable
from tests.support.proxy import (
    Proxy,
    answer,
    edited,
    hang_up,
    lose_reply,
    overwrite,
    overwritten,
    problem,
)
from trustmesh import Client

ODD = 'a/b?c=d&e "<é>" +%20#'


@pytest.fixture
def proxied(proxy, client):
    """A client of the emptied cluster, through the proxy."""
    with Client(proxy.url) as proxied:
        yield proxied


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    """A lone node with TLS and keys: (its URL, the file of its certificate's authority)."""
    folder, authority = tmp_path_factory.mktemp("secure"), trustme.CA()
    ca_file, certificate = folder / "ca.pem", folder / "node.pem"
    authority.cert_pem.write_to_path(ca_file)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(certificate)
    (folder / "logs").mkdir()
    arguments = ["node", "--data", folder / "data", "--listen", "127.0.0.1:0"]
    tls = ["--tls-cert", certificate, "--tls-ca", ca_file]
    keys = {variable(kind): key for kind, key in KEYS.items()}
    node = Server(folder / "data", [*arguments, *tls], os.environ | keys)
    try:
        url = f"https://{node.address}"
        with Client(url, api_key=KEYS["read"], ca_file=ca_file) as client:
            client.wait_until_settled(60)
        yield url, ca_file
    finally:
        node.stop()


def test_importing_the_client_loads_no_array_library():
    code = "import sys, trustmesh; print({'numpy', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_prediction_is_typed_and_its_ids_travel_as_text(proxy, proxied):
    proxied.add_ratings([(ODD, "tea", 2), ("v", 242, 4)])
    proxied.wait_until_settled(60)
    prediction = proxied.predict(ODD, 242, ttl=0, explain=True)
    sent = proxy.requests[-1].reply.body
    assert asdict(prediction) == sent | {"interval": tuple(sent["interval"])}
    assert (prediction.user, prediction.item, prediction.explanation["ttl"]) == (ODD, "242", 0)
    anonymous = proxied.predict(None, "x")
    assert (anonymous.user, anonymous.explanation) == (None, None)
    assert [request.query for request in proxy.seen("GET /predict")] == [
        {"user": [ODD], "item": ["242"], "ttl": ["0"], "explain": ["true"]},
        {"item": ["x"]},
    ]


def test_a_field_that_a_newer_server_adds_is_ignored(proxy, proxied):
    proxy.script["GET /items"].append(edited(lambda item: item.update(new=1)))
    assert proxied.item("i") == trustmesh.Item("i", None, [], 0, None)


def test_the_status_has_the_fields_that_the_server_sends(proxy):
    assert asdict(Client(proxy.url).status()) == proxy.requests[-1].reply.body


def test_neighbours_recommendations_and_items_are_typed(proxy, proxied):
    unseen = ["a", 7, "b", "c", "d", "elsewhere"]
    proxied.add_items((item, f"Title {item}", ["drinks"]) for item in unseen[:-1])
    proxied.add_ratings([("u", "x", 5), ("u", "y", 1), ("v", "x", 5), ("v", "y", 1)])
    proxied.add_ratings(("v", item, 5) for item in unseen)
    proxied.wait_until_settled(60)

    found = proxied.neighbours("u")
    (sent,) = proxy.requests[-1].reply.body["neighbours"]
    assert found == trustmesh.Neighbourhood([trustmesh.Neighbour(**sent)], stable=True)
    assert found.neighbours[0].user == "v"

    best = proxied.recommend("u", 9, exclude=["a", 7], category="drinks")
    sent = proxy.requests[-1].reply.body
    items = [trustmesh.ScoredItem(**item) for item in sent["items"]]
    assert best == trustmesh.Recommendation(items, sent["basis"], partial=False)
    assert {one.item: one.title for one in best.items} == {name: f"Title {name}" for name in "bcd"}
    assert len(proxied.recommend("u", 2).items) == 2

    assert proxied.item(7) == trustmesh.Item("7", "Title 7", ["drinks"], ratings=1, mean=5)


def test_each_delete_removes_only_what_it_names(client):
    client.add_ratings([(1, 2, 4), (1, 3, 2), (ODD, 2, 5)])
    client.add_links([(1, 2), (1, 3)])
    client.add_items([(2, "Tea"), (3, "Coffee")])
    assert (client.ratings(ODD), set(client.links(1))) == ({"2": 5}, {"2", "3"})
    client.delete_rating(1, 2)
    client.delete_link(1, 2)
    client.delete_user(ODD)
    client.delete_item(2)
    assert (client.ratings(1), client.ratings(ODD), list(client.links(1))) == ({"3": 2}, {}, ["3"])
    assert (client.item(2).title, client.item(3).title) == (None, "Coffee")


def test_an_empty_body_counts_as_success(proxy):
    proxy.script["DELETE /items"].append(answer(200, b""))
    assert Client(proxy.url).request("DELETE", "/items", {"item": "i"}) == {}


def test_feedback_on_advice_counts_once_though_its_reply_is_lost(proxy, proxied):
    proxied.add_items([("i", "Tea", ["c"])])
    proxied.add_links([("u", "v"), ("twin", "v")])
    proxied.rate("v", "i", 5)
    proxied.wait_until_settled(60)
    assert proxied.ask(1, "c") is None
    advice = proxied.ask("u", "c")
    sent = proxy.requests[-1].reply.body
    assert asdict(advice) == {field.name: sent[field.name] for field in fields(advice)}
    assert (advice.item, advice.via, advice.trust) == ("i", "v", proxied.links("u")["v"])

    once = proxied.feedback(proxied.ask("twin", "c").ticket, 4)["trust"]
    proxy.script["POST /feedback"].append(lose_reply)
    assert proxied.feedback(advice.ticket, 4)["trust"] == once != advice.trust
    assert len(proxy.seen("POST /feedback")) == 3
    assert (proxied.ratings("u"), proxied.links("u")) == ({"i": 4}, {"v": once})


def test_a_missing_id_never_becomes_a_wider_delete(proxy):
    with pytest.raises(trustmesh.BadArgument):
        Client(proxy.url).delete_rating("u", None)
    assert not proxy.requests


def test_a_write_is_retried_through_overload_and_a_dropped_connection(proxy, proxied, pauses):
    busy = problem(429, "busy", {"Retry-After": "7"})
    proxy.script["POST /ratings"] += [problem(503, "moving"), hang_up, busy]
    proxied.rate("u", "i", 4)
    assert len(proxy.requests) == 4
    assert pauses[-1] == 7
    assert proxied.ratings("u") == {"i": 4}


@pytest.mark.parametrize(
    ("call", "status", "kind", "cause"),
    [
        (lambda c: c.delete_item(""), 400, trustmesh.Invalid, "item: .*at least 1 character"),
        (lambda c: c.retire("0" * 12), 404, trustmesh.NotFound, "there is no node"),
        (lambda c: c.reset(keep_live_data=True), 409, trustmesh.Conflict, "holds live data"),
    ],
)
def test_a_refusal_is_raised_at_once_with_its_detail(proxy, client, call, status, kind, cause):
    client.rate("u", "i", 4)
    with pytest.raises(kind, match=cause) as caught:
        call(Client(proxy.url))
    (request,) = proxy.requests
    assert (caught.value.status, caught.value.detail) == (status, request.reply.body["detail"])


@pytest.mark.parametrize(
    ("key", "status", "cause"),
    [("wrong", 401, "not one of this server's"), (KEYS["read"], 403, "needs the write key")],
)
def test_a_wrong_or_weak_key_is_refused_without_a_retry(secure, pauses, key, status, cause):
    url, ca_file = secure
    with pytest.raises(trustmesh.Unauthorised, match=cause) as caught:
        Client(url, api_key=key, ca_file=ca_file).rate("u", "i", 4)
    assert (caught.value.status, pauses) == (status, [])


@pytest.mark.parametrize(
    ("status", "kind", "attempts"), [(500, trustmesh.Refused, 1), (503, trustmesh.Unavailable, 3)]
)
def test_a_server_failure_is_raised_with_its_detail(proxy, pauses, status, kind, attempts):
    proxy.always["GET /status"] = problem(status, "the cause")
    with pytest.raises(kind, match="the cause") as caught:
        Client(proxy.url, retries=2).status()
    assert (caught.value.status, caught.value.detail) == (status, "the cause")
    assert len(proxy.requests) == attempts


@pytest.mark.parametrize("reply", [(200, b"<html>"), (200, [1]), (502, b"<html>"), (404, [])])
def test_another_kind_of_server_gives_a_client_error(proxy, reply):
    proxy.script["GET /status"].append(answer(*reply))
    with pytest.raises(trustmesh.Error):
        Client(proxy.url).status()


def test_a_closed_port_is_named(pauses):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(trustmesh.Unreachable, match=f"from {url}: Failed.*refused"):
        Client(url).status()
    assert 0 < sum(pauses) < 5


@pytest.mark.parametrize("url", ["", "ftp://host", "http://", "host:port", "http://host/?q"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(trustmesh.BadArgument, match="not an address"):
        Client(url)


def test_the_key_is_sent_and_proxy_variables_are_ignored(proxy, monkeypatch):
    with Proxy(proxy.upstream) as bystander:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, bystander.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("TRUSTMESH_API_KEY", "from-environment")
        Client(proxy.address).status()
        Client(proxy.url + "/", api_key="given").status()
    keys = [request.headers["Authorization"] for request in proxy.seen("GET /status")]
    assert keys == ["Bearer from-environment", "Bearer given"]
    assert not bystander.requests


@pytest.mark.parametrize(
    ("variables", "given", "sent"),
    [
        ({"READ": "r"}, None, "Bearer r"),
        ({"READ": "r", "WRITE": "w"}, None, "Bearer w"),
        ({"READ": "r", "WRITE": "w", "API": "a"}, None, "Bearer a"),
        ({"WRITE": "w", "API": ""}, None, "Bearer w"),
        ({"WRITE": "w"}, "", None),
        ({}, None, None),
    ],
)
def test_the_strongest_key_in_the_environment_is_used(proxy, monkeypatch, variables, given, sent):
    for kind in ("READ", "WRITE", "API"):
        monkeypatch.delenv(f"TRUSTMESH_{kind}_KEY", raising=False)
    for kind, key in variables.items():
        monkeypatch.setenv(f"TRUSTMESH_{kind}_KEY", key)
    Client(proxy.url, api_key=given).status()
    assert proxy.requests[0].headers.get("Authorization") == sent


def test_https_needs_the_right_authority(secure, pauses):
    url, ca_file = secure
    with pytest.raises(trustmesh.Unreachable, match="certificate verify failed"):
        Client(url, api_key=KEYS["read"]).status()
    assert pauses == []
    assert Client(url, api_key=KEYS["read"], ca_file=ca_file).status().nodes == 1


def test_a_key_that_no_header_can_carry_is_refused_unseen():
    with pytest.raises(trustmesh.BadArgument) as caught:
        Client(api_key="sec\nret")
    assert "sec" not in str(caught.value)


def test_only_the_evaluating_client_can_write_until_the_next_reset(proxy, proxied, client):
    proxied.reset(purpose="evaluation")
    proxied.rate("u", "i", 4)
    with pytest.raises(trustmesh.Conflict):
        client.rate("u", "j", 4)
    proxied.reset()
    proxied.rate("u", "k", 4)
    assert "Trustmesh-Evaluation" not in proxy.requests[-1].headers
    assert client.ratings("u") == {"k": 4}


def test_waiting_ends_when_settled_or_out_of_time(proxy, proxied):
    proxy.script["GET /status"] += [overwritten(settled=False, pending=7)] * 2
    with pytest.raises(trustmesh.NotSettled, match="7 profiles"):
        proxied.wait_until_settled(0)
    seen = []
    assert proxied.wait_until_settled(60, progress=seen.append).settled
    assert (seen[0].settled, seen[-1].settled) == (False, True)


def test_retiring_waits_until_the_node_holds_nothing():
    def still_holding_rows(status):
        overwrite(status, settled=True)
        for member in status["members"]:
            overwrite(member, stored_rows=5)

    with LocalCluster(2) as cluster, Proxy(cluster.url) as proxy, Client(proxy.url) as client:
        leaving = cluster.wait_ready()[cluster.nodes[1].address].id
        client.add_ratings((user, "i", 3) for user in range(20))
        # So few rows could move before the first question, and then nothing would need a wait.
        proxy.script["GET /status"].append(edited(still_holding_rows))
        seen = []
        status = client.retire(leaving, 60, progress=seen.append)
    (member,) = (member for member in status.members if member.id == leaving)
    assert (member.state, member.stored_rows, status.ratings) == ("retired", 0, 20)
    assert len(seen) > 1
