"""Who may call, what a caller may hold, and what operators see."""

import select
import socket
from contextlib import ExitStack

import orjson
import pytest
from prometheus_client.parser import text_string_to_metric_families

from node.cluster.addresses import split
from node.wire.limits import MAX_BODY, MAX_BUFFERED
from tests.support.cluster import call, until
from tests.support.keys import KEYS, bearer

KEY = bearer("api")
ROW = [{"user": "u", "item": "i", "rating": 3}]


def test_logs_are_json_with_the_request_id_and_without_secrets(keyed):
    answer = call(keyed.url, "GET", "/ratings?user=u", headers=KEY | {"X-Request-Id": "trace-1"})
    assert answer.headers["X-Request-Id"] == "trace-1"
    forged = call(keyed.url, "GET", "/status", headers=KEY | {"X-Request-Id": '"} {"x'})
    assert forged.headers["X-Request-Id"].replace("-", "").isalnum()
    with socket.create_connection(split(keyed.bootstrap.address)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nAuthorization: Bearer open-sesame\x01\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    text = keyed.bootstrap.log.read_text()
    lines = [orjson.loads(line) for line in text.splitlines()]
    (line,) = [line for line in lines if line.get("request_id") == "trace-1"]
    assert (line["route"], line["status"]) == ("/ratings", 200)
    for secret in (*KEYS.values(), (keyed.folder / "secret").read_text().strip()):
        assert secret not in text + keyed.nodes[0].log.read_text()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://example.com", "Content-Type": "text/plain"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "example.com:8080", "Origin": "http://example.com:8080"},
        {"Host": "example.com"},
    ],
)
def test_a_page_of_another_site_can_neither_read_nor_write(http, client, headers):
    assert http("POST", "/ratings", ROW, headers).status == 403
    assert http("GET", "/export", headers=headers).status == 403
    assert http("POST", "/peer/Swap", b"", headers).status in (401, 403)
    assert client.status().empty


def test_the_clusters_own_page_and_local_names_may_call(cluster, http):
    own = {"Origin": cluster.url, "Sec-Fetch-Site": "same-origin"}
    for headers in (own, {"Host": "localhost:1"}, {"Host": "bootstrap"}, {"Host": "[::1]:80"}):
        assert http("POST", "/ratings", ROW, headers).status == 200


def test_unknown_routes_and_methods_get_problems(http):
    assert http("GET", "/predicts").json()["status"] == 404
    response = http("PUT", "/users")
    assert (response.status, response.headers["Allow"]) == (405, "DELETE")


def test_too_many_large_bodies_at_once_are_shed_and_the_rest_is_served(cluster, http):
    head = f"POST /ratings HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MAX_BODY}\r\n\r\n"
    address = split(cluster.bootstrap.address)
    with ExitStack() as stack:
        count = MAX_BUFFERED // MAX_BODY + 1
        stalled = [stack.enter_context(socket.create_connection(address)) for _ in range(count)]
        for connection in stalled:
            connection.sendall(head.encode() + b" " * (MAX_BODY - 1))
        (shed,), _, _ = select.select(stalled, [], [], 30)
        assert b" 429 " in shed.recv(100)
        assert http("POST", "/ratings", ROW).status == 200
        assert http("GET", "/predict?item=i").status == 200
    until(lambda: http("POST", "/ratings", ROW * 10_000).status == 200)


def test_metrics_count_requests_and_what_a_node_holds(cluster, client):
    def samples(server):
        families = text_string_to_metric_families(call(server.url, "GET", "/metrics").data.decode())
        return {(s.name, *s.labels.values()): s.value for one in families for s in one.samples}

    client.add_ratings((user, "i", 3) for user in range(30))
    client.wait_until_settled(60)
    name = "trustmesh_request_seconds_count", "POST /ratings", "200"
    before = samples(cluster.bootstrap)
    client.rate(0, "i", 3)
    assert samples(cluster.bootstrap)[name] == before[name] + 1
    assert before["trustmesh_members", "alive"] == 3
    assert sum(samples(node)["trustmesh_users",] for node in cluster.nodes) == 30
