import ssl
import subprocess
import sys
from unittest.mock import ANY

import pytest
import trustme

import trustmesh
from loadgen.local import free_port
from tests.support.mock_api import HANG_UP, MockApi, member, problem
from trustmesh import Client

ODD = 'a/b?c=d&e "<é>" +%20#'


@pytest.fixture
def client(api, pauses):
    with Client(api.url) as client:
        yield client


def test_importing_the_client_loads_no_array_library():
    code = "import sys, trustmesh; print({'numpy', 'polars', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_prediction_is_typed_and_its_ids_travel_as_text(api, client):
    answer = {"item": "242", "rating": 3.7, "interval": [2, 5], "basis": "item", "new": 1}
    api.script["GET /predict"] += [(200, answer)] * 2
    prediction = client.predict(ODD, 242, ttl=0, explain=True)
    assert (prediction.rating, prediction.interval, prediction.typical) == (3.7, (2, 5), None)
    client.predict(None, "x")
    assert [request.query for request in api.requests] == [
        {"user": [ODD], "item": ["242"], "ttl": ["0"], "explain": ["true"]},
        {"item": ["x"]},
    ]


@pytest.mark.parametrize(
    ("call", "route", "query", "answer", "expected"),
    [
        (
            lambda c: c.recommend("u", 2, exclude=["a", 7], category="c").items,
            "GET /recommend",
            {"user": ["u"], "n": ["2"], "exclude": ["a", "7"], "category": ["c"]},
            {"items": [{"item": "i", "score": 1.5}]},
            [trustmesh.ScoredItem("i", 1.5, None)],
        ),
        (
            lambda c: c.neighbours("u").neighbours,
            "GET /neighbours",
            {"user": ["u"]},
            {"neighbours": [{"user": "v", "similarity": 0.5, "trust": 1}]},
            [trustmesh.Neighbour("v", 0.5, 1)],
        ),
        (
            lambda c: c.ratings("u"),
            "GET /ratings",
            {"user": ["u"]},
            {"ratings": [{"item": "i", "rating": 2}]},
            {"i": 2},
        ),
        (
            lambda c: c.links("u"),
            "GET /trust",
            {"user": ["u"]},
            {"links": [{"friend": "v", "trust": 0.5}]},
            {"v": 0.5},
        ),
        (lambda c: c.item("i").title, "GET /items", {"item": ["i"]}, {"title": "T"}, "T"),
        (
            lambda c: c.ask("u", "c"),
            "GET /ask",
            {"user": ["u"], "category": ["c"]},
            {"item": "i", "via": "v", "trust": 0.5, "ticket": "t"},
            trustmesh.Advice("i", "v", 0.5, "t"),
        ),
        (
            lambda c: c.ask(1, "c"),
            "GET /ask",
            {"user": ["1"], "category": ["c"]},
            {"item": None},
            None,
        ),
        (
            lambda c: c.delete_rating(1, 2),
            "DELETE /ratings",
            {"user": ["1"], "item": ["2"]},
            b"",
            None,
        ),
        (
            lambda c: c.delete_link(1, 2),
            "DELETE /trust",
            {"user": ["1"], "friend": ["2"]},
            {},
            None,
        ),
        (lambda c: c.delete_user(ODD), "DELETE /users", {"user": [ODD]}, {}, None),
        (lambda c: c.delete_item(""), "DELETE /items", {"item": [""]}, {}, None),
    ],
)
def test_each_call_reaches_its_route(api, client, call, route, query, answer, expected):
    api.script[route].append((200, answer))
    assert call(client) == expected
    assert [request.query for request in api.seen(route)] == [query]


def test_feedback_sends_the_ticket(api, client):
    api.script["POST /feedback"].append((200, {"trust": 0.9}))
    assert client.feedback("t", 4) == {"trust": 0.9}
    assert api.requests[0].body == {"ticket": "t", "rating": 4, "idempotency_key": ANY}


def test_a_missing_id_never_becomes_a_wider_delete(api, client):
    with pytest.raises(trustmesh.BadArgument):
        client.delete_rating("u", None)
    assert not api.requests


def test_a_write_is_retried_through_overload_and_a_dropped_connection(api, client, pauses):
    api.script["POST /ratings"] += [problem(503, "moving"), HANG_UP, problem(429, "busy")]
    client.rate("u", "i", 4)
    assert len(api.requests) == 4
    assert pauses[-1] == 7  # Retry-After
    assert list(api.rows["ratings"]) == [("u", "i")]


@pytest.mark.parametrize(
    ("status", "kind", "attempts"),
    [
        (400, trustmesh.Invalid, 1),
        (401, trustmesh.Unauthorised, 1),
        (403, trustmesh.Unauthorised, 1),
        (404, trustmesh.NotFound, 1),
        (409, trustmesh.Conflict, 1),
        (500, trustmesh.Refused, 1),
        (503, trustmesh.Unavailable, 3),
    ],
)
def test_a_problem_is_raised_with_its_detail(api, pauses, status, kind, attempts):
    api.script["GET /status"] += [problem(status, "the cause")] * 9
    with pytest.raises(kind, match="the cause") as caught:
        Client(api.url, retries=2).status()
    assert (caught.value.status, caught.value.detail) == (status, "the cause")
    assert len(api.requests) == attempts


@pytest.mark.parametrize("reply", [(200, b"<html>"), (200, [1]), (502, b"<html>"), (404, [])])
def test_another_kind_of_server_gives_a_client_error(api, client, reply):
    api.script["GET /status"].append(reply)
    with pytest.raises(trustmesh.Error):
        client.status()


def test_a_closed_port_is_named(pauses):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(trustmesh.Unreachable, match=f"from {url}: Failed.*refused"):
        Client(url).status()
    assert 0 < sum(pauses) < 5


@pytest.mark.parametrize("url", ["", "ftp://host", "http://", "host:port", "http://host/?q"])
def test_a_bad_address_is_refused(url):
    with pytest.raises(trustmesh.BadArgument, match="not an address"):
        Client(url)


def test_the_key_is_sent_and_no_proxy_sees_it(api, monkeypatch):
    with MockApi() as proxy:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("TRUSTMESH_API_KEY", "from-environment")
        Client(api.address).status()
        Client(api.url + "/", api_key="given").status()
    keys = [request.headers["Authorization"] for request in api.seen("GET /status")]
    assert keys == ["Bearer from-environment", "Bearer given"]
    assert not proxy.requests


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
def test_the_strongest_key_in_the_environment_is_used(api, monkeypatch, variables, given, sent):
    for kind in ("READ", "WRITE", "API"):
        monkeypatch.delenv(f"TRUSTMESH_{kind}_KEY", raising=False)
    for kind, key in variables.items():
        monkeypatch.setenv(f"TRUSTMESH_{kind}_KEY", key)
    Client(api.url, api_key=given).status()
    assert api.requests[0].headers.get("Authorization") == sent


def test_https_needs_the_right_authority(tmp_path, pauses):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    api = MockApi()
    api.server.socket = context.wrap_socket(api.server.socket, server_side=True)
    with api:
        with pytest.raises(trustmesh.Unreachable, match="certificate verify failed"):
            Client(f"https://{api.address}").status()
        assert (api.requests, pauses) == ([], [])
        assert Client(f"https://{api.address}", ca_file=tmp_path / "ca.pem").status().nodes == 1


def test_a_key_that_no_header_can_carry_is_refused_unseen():
    with pytest.raises(trustmesh.BadArgument) as caught:
        Client(api_key="sec\nret")
    assert "sec" not in str(caught.value)


def test_only_the_evaluating_client_can_write_until_the_next_reset(api, client):
    client.reset(purpose="evaluation")
    client.rate("u", "i", 4)
    with pytest.raises(trustmesh.Conflict):
        Client(api.url).rate("u", "j", 4)
    client.reset()
    client.rate("u", "i", 4)
    assert "Trustmesh-Evaluation" not in api.requests[-1].headers


def test_waiting_ends_when_settled_or_out_of_time(api, client):
    api.settled = False
    with pytest.raises(trustmesh.NotSettled, match="7 profiles"):
        client.wait_until_settled(0)
    assert client.wait_until_settled(progress=lambda _: setattr(api, "settled", True)).settled


def test_retiring_waits_until_the_node_holds_nothing(api, client):
    api.members.append(member("b") | {"stored_rows": 5})
    status = client.retire("b", progress=lambda _: api.members[1].update(stored_rows=0))
    assert (status.members[1].state, status.members[1].stored_rows) == ("retired", 0)
