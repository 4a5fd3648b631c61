import threading
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import trustmesh
from node.api.reads import PAGE
from tests.support.proxy import answer, edited, problem
from trustmesh import Client

COLUMNS = {"rating": [4, 2], "item": ["007", "7"], "user": [196, 5], "other": [0, 0]}
PAIRS = [(str(number), "i") for number in range(7)]
RATINGS = [(*pair, 1 + number / 2) for number, pair in enumerate(PAIRS)]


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
def test_every_form_of_rows_sends_the_same(proxy, client, rows):
    assert Client(proxy.url).add_ratings(rows) == 2
    assert proxy.requests[0].body == [
        {"user": "196", "item": "007", "rating": 4},
        {"user": "5", "item": "7", "rating": 2},
    ]
    assert (client.ratings(196), client.ratings(5)) == ({"007": 4}, {"7": 2})


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([("u", "i", 1)] * 5 + [("u", "j", float("nan"))], "row 5: rating is missing"),
        ([("u", "i", 1), ("u", "j", float("inf"))], "row 1: rating is not finite"),
        ([("u", "i", True)], "row 0: True is not a valid rating"),
        ([("u", "i", "4")], "row 0: '4' is not a valid rating"),
        ([(196.0, "i", 4)], "row 0: 196.0 is not a valid user"),
        ([("u", "i")], r"row 0: expected \(user, item, rating, time\)"),
        (("u", "i", 4), "row 0: expected"),
        (pl.DataFrame(COLUMNS).drop("item"), "no column 'item'"),
        (pl.DataFrame(COLUMNS).cast({"user": pl.Float64}), "'user' holds Float64"),
        (pl.DataFrame(COLUMNS | {"rating": [1.0, float("nan")]}), "row 1: rating is not finite"),
        (pd.DataFrame(COLUMNS | {"item": ["i", None]}), "row 1: item is missing"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_sent(proxy, rows, complaint):
    with pytest.raises(trustmesh.BadArgument, match=complaint):
        Client(proxy.url).add_ratings(rows)
    assert not proxy.requests


def test_any_id_survives_both_ways(cluster, client):
    client.configure(scale=[-1e6, 1e6])
    batching = Client(cluster.url, batch_size=4)
    ids = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1)

    @settings(max_examples=25)
    @given(st.dictionaries(st.tuples(ids, ids), st.floats(-1e6, 1e6), max_size=6))
    def check(ratings):
        rows = [(*pair, rating) for pair, rating in ratings.items()]
        assert batching.add_ratings(rows) == len(rows)
        stored.update(ratings)
        assert batching.predict_many(ratings)["basis"].to_list() == ["own"] * len(rows)

    # The examples add up, since a reset and an export for each would take most of the time.
    stored = {}
    check()
    assert {(user, item): rating for user, item, rating, _ in client.export().rows()} == stored


@pytest.mark.parametrize("user", ["", "a\0b"])
def test_text_that_is_no_id_reaches_the_server_unchanged_and_is_refused(proxy, user):
    with pytest.raises(trustmesh.Invalid, match="row 0: user: an id is text"):
        Client(proxy.url).add_ratings([(user, "i", 3)])
    assert proxy.requests[0].body[0]["user"] == user


@pytest.mark.parametrize(
    "times",
    [
        [1706659200, None],
        ["2024-01-31T01:00+01:00", None],
        [datetime(2024, 1, 31), None],
        [datetime(2024, 1, 31, tzinfo=UTC), None],
        [date(2024, 1, 31), None],
    ],
)
@pytest.mark.parametrize("form", [pl.DataFrame, pd.DataFrame, lambda it: pl.DataFrame(it).rows()])
def test_every_form_of_times_is_stored_the_same(client, form, times):
    client.add_events(form({"user": [1, 1], "item": [1, 2], "type": ["a", "a"], "time": times}))
    assert [(it.item, it.time) for it in client.events(1)] == [("2", None), ("1", 1706659200)]


def test_rows_without_the_time_column_are_as_of_now_and_a_bad_time_names_its_row(client):
    client.add_ratings([("now", "i", 3)])
    client.add_ratings([("unknown", "i", 3, None)])
    assert client.export().drop_nulls()["user"].to_list() == ["now"]
    with pytest.raises(trustmesh.BadArgument, match="row 1: 'soon' is not a valid time"):
        client.add_ratings([("u", "i", 3, 5), ("u", "j", 3, "soon")])


def test_optional_fields_round_trip(client):
    client.add_items([("a", "Title", ["x", "y"]), ("b",)])
    client.add_links([("u", "v"), {"user": "u", "friend": "w", "learned": -0.25}])
    assert sorted(client.export("items").rows()) == [("a", "Title", ["x", "y"]), ("b", None, [])]
    assert sorted(client.export("links").rows()) == [("u", "v", None), ("u", "w", -0.25)]


def test_an_export_gathers_every_page(proxy, client):
    items = [str(number) for number in range(PAGE * 3 // 2)]
    client.add_items(pl.DataFrame({"item": items}))
    assert sorted(Client(proxy.url).export("items")["item"]) == sorted(items)
    assert len(proxy.requests) > 1


def test_batches_fly_together_and_answers_keep_their_order(proxy, client):
    client.add_ratings(RATINGS)
    together = threading.Barrier(3)

    def held_until_all_arrive(request):
        together.wait(timeout=20)
        return request.forward()

    proxy.always["POST /predict"] = held_until_all_arrive
    done = []
    batching = Client(proxy.url, batch_size=3)
    answers = batching.predict_many(PAIRS, method="thesis", ttl=0, progress=done.append)
    assert answers.select("user", "item", "rating").rows() == RATINGS
    assert done == [3, 3, 1]
    assert {"pairs": [["6", "i"]], "method": "thesis", "ttl": 0} in [r.body for r in proxy.requests]


def test_a_row_of_answers_says_what_a_single_prediction_does(client):
    client.add_ratings(RATINGS)
    client.wait_until_settled(60)
    one = client.predict("stranger", "i")
    assert one.interval[0] < one.interval[1]
    assert client.predict_many([("stranger", "i")]).rows() == [
        (
            "stranger",
            "i",
            one.rating,
            one.typical,
            *one.interval,
            one.basis,
            one.support,
            False,
            None,
        )
    ]


def test_the_last_of_a_repeated_pair_counts_across_batches(proxy, client):
    second_stored = threading.Event()

    def first_is_slow(request):
        if request.body[0]["rating"] == 1:
            second_stored.wait(0.5)
        reply = request.forward()
        second_stored.set()
        return reply

    proxy.always["POST /ratings"] = first_is_slow
    Client(proxy.url, batch_size=1).add_ratings([("u", "i", 1), ("u", "i", 2)])
    assert client.ratings("u") == {"i": 2}


def test_long_ids_make_smaller_batches(proxy, client, monkeypatch):
    monkeypatch.setattr("trustmesh.bulk.MAX_BODY", 1_000)
    assert Client(proxy.url).add_ratings([("é" * 100, item, 3) for item in range(20)]) == 20
    assert max(len(request.raw) for request in proxy.requests) <= 1_000
    assert len(client.ratings("é" * 100)) == 20


def test_a_refusal_says_where_its_batch_starts(proxy, client):
    rows = [(user, item, 9 if user == "4" else 3) for user, item in PAIRS]
    with pytest.raises(trustmesh.Invalid, match=r"starts at row 3: row 1: rating 9\S* is off the"):
        Client(proxy.url, batch_size=3, in_flight=1).add_ratings(rows)
    assert len(proxy.requests) == 2
    assert sorted(client.export().drop("time").rows()) == rows[:3]


def test_keep_going_keeps_failed_rows_but_not_mistakes(proxy, client):
    client.add_ratings(RATINGS)
    batching = Client(proxy.url, batch_size=3, in_flight=1, retries=0)
    proxy.script["POST /predict"] += [problem(503, "node down")] * 2
    with pytest.raises(trustmesh.Unavailable):
        batching.predict_many(PAIRS)
    answers = batching.predict_many(PAIRS, keep_going=True)
    assert answers["rating"].to_list() == [None] * 3 + [2.5, 3, 3.5, 4]
    assert answers["error"].to_list() == ["node down (HTTP 503)"] * 3 + [None] * 4
    with pytest.raises(trustmesh.Invalid, match="method"):
        batching.predict_many(PAIRS, method="svd", keep_going=True)


@pytest.mark.parametrize(
    "step",
    [edited(lambda reply: reply["predictions"].pop()), answer(200, {}), answer(200, b"<html>")],
    ids=["short", "empty", "html"],
)
def test_a_short_or_foreign_answer_is_an_error(proxy, step):
    proxy.script["POST /predict"].append(step)
    with pytest.raises(trustmesh.Error):
        Client(proxy.url).predict_many(PAIRS[:2])


def test_recommendations_stay_under_the_limit_on_users(proxy, client):
    client.add_ratings([(1, "a", 5), (1, "b", 4)])
    client.wait_until_settled(60)
    lists = Client(proxy.url).recommend_many(range(1_001), 2)
    assert sorted(len(request.body["users"]) for request in proxy.requests) == [1, 1_000]
    best = client.recommend(0, 2).items
    assert {one.item for one in best} == {"a", "b"}
    assert lists.select("user", "items", "scores").head(2).rows() == [
        ("0", [one.item for one in best], pytest.approx([one.score for one in best])),
        ("1", [], []),
    ]
