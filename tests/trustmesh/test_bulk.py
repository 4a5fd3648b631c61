import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import trustmesh
from tests.support.mock_api import MockApi, problem
from trustmesh import Client

COLUMNS = {"rating": [4, 2], "item": ["007", "7"], "user": [196, 5], "other": [0, 0]}
PAIRS = [(str(number), "i") for number in range(7)]


@pytest.fixture
def client(api, pauses):
    api.predict = lambda user, item: {"rating": int(user), "basis": "item", "interval": [1, 2.5]}
    with Client(api.url, batch_size=3, retries=0) as client:
        yield client


@pytest.mark.parametrize(
    "rows",
    [
        pl.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS).cast({"item": pl.Categorical}),
        pd.DataFrame(COLUMNS),
        pd.DataFrame(COLUMNS).astype({"item": "category", "user": "Int64"}),
        [(196, "007", 4), ("5", np.int64(7), np.float32(2))],
        iter([{"user": 196, "item": "007", "rating": 4}, {"rating": 2, "user": 5, "item": 7}]),
    ],
)
def test_every_form_of_rows_sends_the_same(api, client, rows):
    assert client.add_ratings(rows) == 2
    assert api.requests[0].body == [
        {"user": "196", "item": "007", "rating": 4},
        {"user": "5", "item": "7", "rating": 2},
    ]


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([("u", "i", 1)] * 5 + [("u", "j", float("nan"))], "row 5: rating is missing"),
        ([("u", "i", 1), ("u", "j", float("inf"))], "row 1: rating is not finite"),
        ([("u", "i", True)], "row 0: True is not a valid rating"),
        ([("u", "i", "4")], "row 0: '4' is not a valid rating"),
        ([(196.0, "i", 4)], "row 0: 196.0 is not a valid user"),
        ([("u", "i")], r"row 0: expected \(user, item, rating\)"),
        (("u", "i", 4), "row 0: expected"),
        (pl.DataFrame(COLUMNS).drop("item"), "no column 'item'"),
        (pl.DataFrame(COLUMNS).cast({"user": pl.Float64}), "'user' holds Float64"),
        (pl.DataFrame(COLUMNS | {"rating": [1.0, float("nan")]}), "row 1: rating is not finite"),
        (pd.DataFrame(COLUMNS | {"item": ["i", None]}), "row 1: item is missing"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_sent(api, client, rows, complaint):
    with pytest.raises(trustmesh.BadArgument, match=complaint):
        client.add_ratings(rows)
    assert not api.requests


def test_any_text_survives_both_ways():
    with MockApi() as api, Client(api.url, batch_size=4) as client:
        api.predict = lambda user, item: {"basis": user + item}

        @given(st.dictionaries(st.tuples(st.text(), st.text()), st.floats(-1e6, 1e6), max_size=6))
        def check(ratings):
            api.clear("live")
            rows = [(*pair, rating) for pair, rating in ratings.items()]
            assert client.add_ratings(rows) == len(rows)
            assert sorted(client.export().rows()) == sorted(rows)
            echoed = client.predict_many(ratings)["basis"].to_list()
            assert echoed == [user + item for user, item in ratings]

        check()


def test_optional_fields_round_trip(client):
    client.add_items([("a", "Title", ["x", "y"]), ("b",)])
    client.add_links([("u", "v"), {"user": "u", "friend": "w", "learned": -0.25}])
    assert client.export("items").rows() == [("a", "Title", ["x", "y"]), ("b", None, [])]
    assert client.export("links").rows() == [("u", "v", None), ("u", "w", -0.25)]


def test_batches_fly_together_and_answers_keep_their_order(api, client):
    together, answer = threading.Barrier(3), api.post_predict

    def held_until_all_arrive(request):
        together.wait(timeout=20)
        return answer(request)

    api.post_predict = held_until_all_arrive
    done = []
    answers = client.predict_many(PAIRS, method="thesis", ttl=0, progress=done.append)
    assert answers.select("user", "rating", "low", "high").rows() == [
        (str(number), number, 1, 2.5) for number in range(7)
    ]
    assert done == [3, 3, 1]
    assert {"pairs": [["6", "i"]], "method": "thesis", "ttl": 0} in [r.body for r in api.requests]


def test_the_last_of_a_repeated_pair_counts_across_batches(api):
    second_arrived, answer = threading.Event(), api.answer

    def first_is_slow(request):
        if request.body[0]["rating"] == 1:
            second_arrived.wait(0.2)
        reply = answer(request)
        second_arrived.set()
        return reply

    api.answer = first_is_slow
    Client(api.url, batch_size=1).add_ratings([("u", "i", 1), ("u", "i", 2)])
    assert api.rows["ratings"]["u", "i"]["rating"] == 2


def test_long_ids_make_smaller_batches(api, monkeypatch):
    monkeypatch.setattr("trustmesh.bulk.MAX_BODY", 1_000)
    assert Client(api.url).add_ratings([("é" * 100, item, 3) for item in range(20)]) == 20
    assert max(len(request.raw) for request in api.requests) <= 1_000
    assert len(api.rows["ratings"]) == 20


def test_a_refusal_says_where_its_batch_starts(api):
    api.script["POST /ratings"] += [(200, {"stored": 3}), problem(400, "row 1: off the scale")]
    with pytest.raises(trustmesh.Invalid, match="starts at row 3: row 1: off the scale"):
        Client(api.url, batch_size=3, in_flight=1).add_ratings([(*pair, 3) for pair in PAIRS])
    assert len(api.requests) == 2


def test_keep_going_keeps_failed_rows_but_not_mistakes(api):
    client = Client(api.url, batch_size=3, in_flight=1, retries=0)
    api.script["POST /predict"] += [problem(503, "node down"), problem(503, "node down")]
    with pytest.raises(trustmesh.Unavailable):
        client.predict_many(PAIRS)
    answers = client.predict_many(PAIRS, keep_going=True)
    assert answers["rating"].to_list() == [None] * 3 + [3] * 4
    assert answers["error"].to_list() == ["node down (HTTP 503)"] * 3 + [None] * 4
    api.script["POST /predict"].append(problem(400, "no such method"))
    with pytest.raises(trustmesh.Invalid):
        client.predict_many(PAIRS, keep_going=True)


@pytest.mark.parametrize("reply", [{"predictions": [{"rating": 1}]}, {}, b"<html>"])
def test_a_short_or_foreign_answer_is_an_error(api, client, reply):
    api.script["POST /predict"].append((200, reply))
    with pytest.raises(trustmesh.Error):
        client.predict_many(PAIRS[:2])


def test_recommendations_stay_under_the_limit_on_users(api):
    api.recommend = lambda user: ["a", "b"] if user == "0" else []
    lists = Client(api.url).recommend_many(range(1_001), 2)
    assert sorted(len(request.body["users"]) for request in api.requests) == [1, 1_000]
    assert lists.select("user", "items", "scores").head(2).rows() == [
        ("0", ["a", "b"], [1, 1]),
        ("1", [], []),
    ]
