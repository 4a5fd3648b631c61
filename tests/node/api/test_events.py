"""Events, and the times of events and ratings."""

import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest

from trustmesh import Event


def test_an_event_has_defaults_and_each_type_keeps_its_own_row(http, client):
    before = time.time()
    rows = [
        {"user": 1, "item": 2},
        {"user": 1, "item": 2, "type": "buy", "time": "2024-01-31T13:00:00+01:00", "value": 0},
        {"user": 1, "item": "a\tb", "type": "<Ω>", "time": None, "value": None},
    ]
    assert http("POST", "/events", rows).json() == {"stored": 3}
    unknown, bought, viewed = client.events(1)
    assert (unknown, bought) == (Event("a\tb", "<Ω>", None, 1), Event("2", "buy", 1706702400, 0))
    assert viewed == Event("2", "view", pytest.approx(before, abs=30), 1)
    status = client.wait_until_settled(60)
    assert (status.events, status.users, status.ratings, status.empty) == (3, 1, 0, False)


def test_events_are_deleted_by_type_by_item_and_with_their_user(client):
    client.add_events((u, i, kind) for u in "uv" for i in "ij" for kind in ("view", "buy"))
    client.rate("u", "i", 3)

    def left():
        return {(event.item, event.type) for event in client.events("u")}

    client.delete_events("u", "i", "buy")
    assert left() == {("i", "view"), ("j", "view"), ("j", "buy")}
    client.delete_events("u", "j")
    client.delete_events("nobody", "j")
    assert (left(), client.ratings("u")) == ({("i", "view")}, {"i": 3})
    client.delete_user("u")
    status = client.wait_until_settled(60)
    assert (left(), status.events, status.users) == (set(), 4, 1)


def test_the_latest_time_counts_among_writes_that_race(cluster, client):
    writes = [(f"user-{user}", moment) for user in range(20) for moment in range(1, 13)]
    Random(0).shuffle(writes)
    writes.sort(key=lambda write: write[0])

    def store(user, moment):
        client.record(user, "i", time=moment, value=moment)
        client.rate(user, "i", 1 + moment / 3, time=moment)

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(store, *zip(*writes, strict=True)))
    assert set(client.export("events")["time", "value"].rows()) == {(12, 12)}
    assert set(client.export()["time", "rating"].rows()) == {(12, 5)}


def test_a_rating_without_a_time_replaces_one_from_the_future(http, client):
    client.rate("u", "i", 1, time="2099-01-01")
    client.rate("u", "i", 2, time=5)
    assert client.ratings("u") == {"i": 1}
    client.rate("u", "i", 3)
    (rated,) = http("GET", "/ratings?user=u").json()["ratings"]
    assert rated == {"item": "i", "rating": 3, "time": pytest.approx(time.time(), abs=30)}


@pytest.mark.parametrize(
    "moment",
    [1706702400000, -1, True, "", "1706702400", "2024-01-31", "2024-01-31T12:00:00", [1]],
)
@pytest.mark.parametrize(("path", "more"), [("/events", {}), ("/ratings", {"rating": 3})])
def test_a_bad_time_is_refused_by_its_row(http, client, path, more, moment):
    row = {"user": "u", "item": "i", **more}
    response = http("POST", path, [row, row | {"time": moment}])
    assert response.json()["detail"].startswith("row 1: time: a time is Unix seconds")
    assert (response.status, client.status().empty) == (400, True)


@pytest.mark.parametrize(
    ("path", "fields", "name"),
    [
        ("/events", {"type": ""}, "type"),
        ("/events", {"type": "a\tb"}, "type"),
        ("/events", {"value": -1}, "value"),
        ("/events", {"value": "2"}, "value"),
        ("/events", {"rating": 3}, "rating"),
        ("/ratings", {"rating": 3, "timestamp": 1}, "timestamp"),
    ],
)
def test_a_bad_or_unknown_field_is_refused_by_its_name(http, path, fields, name):
    response = http("POST", path, [{"user": "u", "item": "i", **fields}])
    assert (response.status, response.json()["detail"].split(": ")[:2]) == (400, ["row 0", name])
