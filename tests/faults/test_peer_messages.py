"""Unsigned, and signed but malformed, messages to running nodes."""

import http.client
import secrets
from contextlib import closing

import orjson
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import node.server.node  # noqa: F401  (it defines every kind of request)
from node.arrays.keys import key_of, partitions_of
from node.storage.messages import Copy, Write
from node.storage.rows import ERASED, EVENT, ITEM, LINK, RATING
from node.wire.codec import BadMessage, Request, decode, encode
from node.wire.signature import sign
from tests.support.cluster import call
from tests.support.faults import exported, fill, user_held_by
from tests.support.mutants import mutant

NODES = 2
DURABLE = {"Write", "Copy", "RedeemTicket", "Swap", "Prepare", "Accept", "Configure", "Reset"}
"""A mutant of these that is still well formed is an order, which a node rightly obeys."""


def signed(rig, kind, body, secret=None, seconds=5):
    """The headers of a request to any node."""
    identity = orjson.loads((rig.nodes[0].folder / "node.json").read_bytes())
    envelope = f"- - {identity['cluster']['id']} {rig.epoch} {seconds} - 0"
    signature = sign((secret or rig.secret).encode(), f"{kind} {envelope}", body)
    return {"Trustmesh-Envelope": envelope, "Trustmesh-Seal": signature}


def send(rig, node, kind, body):
    return call(node.url, "POST", f"/peer/{kind}", body, signed(rig, kind, body)).status


@pytest.fixture(scope="module")
def ratings(shared_rig):
    """Besides, this makes the nodes send one another every usual kind of message."""
    rig = shared_rig
    ratings = fill(rig, users=40)
    with rig.client() as client:
        client.configure(scale=[0, 5])
        client.add_items([(f"item-{number}", "A title", ["films"]) for number in range(40)])
        client.add_links([("visitor", "user-0")])
        client.wait_until_settled(60)
        advice = client.ask("visitor", "films")
        rig.nodes[1].restart()
        rig.wait_whole()
        client.feedback(advice.ticket, 4)
        rig.epoch = client.wait_until_settled(60).epoch
        client.predict_many([(user, "unrated") for user, _ in ratings], method="thesis", ttl=3)
        client.recommend("user-0", category="films")
        client.recommend(None)
        client.neighbours("user-0")
    return exported(rig.door)


def test_only_a_holder_of_the_secret_is_obeyed(rig, ratings):
    node = rig.nodes[0]
    user = user_held_by(rig.nodes, node)
    order, other = (
        encode(Write(1, [partitions_of(key_of(user))], [user], [RATING], ["new"], [value], [None]))
        for value in (None, 5.0)
    )
    stranger = signed(rig, "Write", other, secrets.token_hex(16))
    for headers in ({}, stranger, signed(rig, "Write", order), signed(rig, "Copy", other)):
        assert call(node.url, "POST", "/peer/Write", other, headers).status == 401
    assert exported(rig.door) == ratings


@pytest.mark.parametrize(("secret", "status"), [("a stranger's secret", 401), (None, 400)])
def test_a_body_that_never_comes_is_not_waited_for(rig, ratings, secret, status):
    headers = signed(rig, "Copy", bytes(1000), secret, seconds=0.2) | {"Content-Length": "1000"}
    with closing(http.client.HTTPConnection(rig.nodes[0].address, timeout=30)) as connection:
        connection.request("POST", "/peer/Copy", headers=headers)
        assert connection.getresponse().status == status


@pytest.mark.parametrize(
    ("shift", "kind", "value"),
    [
        (1, RATING, 3.0),
        (0, RATING, "text"),
        (0, RATING, 1e300),
        (0, EVENT, -1.0),
        (0, EVENT, "text"),
        (0, LINK, "text"),
        (0, ERASED, 1.0),
        (0, ITEM, 1.0),
        (0, ITEM, "not JSON"),
        (0, ITEM, "[1, 2]"),
    ],
)
def test_rows_that_no_gateway_could_make_are_refused(rig, ratings, shift, kind, value):
    node = rig.nodes[0]
    user = user_held_by(rig.nodes, node)
    row = partitions_of(key_of(user) + shift), user, kind, "key", value
    assert send(rig, node, "Copy", encode(Copy([(*row, 1, None)]))) == 400
    assert send(rig, node, "Write", encode(Write(1, *([field] for field in (*row, None))))) == 400
    assert exported(rig.door) == ratings


def test_mutants_of_real_messages_crash_nothing_and_change_nothing(rig, ratings):
    nodes = {node.id: node for node in rig.nodes}
    samples = {kind: found for kind, found in rig.network.samples.items() if found[0] in nodes}
    samples["Swap"] = rig.nodes[0].id, rig.network.samples["Swap"][1]
    assert samples.keys() > DURABLE | {"Predict", "Feed", "GetProfiles", "Exchange", "Compare"}

    @settings(max_examples=1000, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(sorted(samples)), st.data())
    def fuzz(kind, data):
        receiver, body = samples[kind]
        body = mutant(body, data.draw)
        try:
            decode(Request.by_name[kind], body)
        except BadMessage:
            assert send(rig, nodes[receiver], kind, body) == 400
        else:
            if kind not in DURABLE:  # 421 is the answer about a user who lives elsewhere
                assert send(rig, nodes[receiver], kind, body) in (200, 400, 421, 503)

    fuzz()
    assert send(rig, rig.nodes[0], "Unknown", encode({})) == 404
    assert rig.door.states() == dict.fromkeys(nodes, "alive")
    assert exported(rig.door) == ratings
