"""Storing, reading and deleting rows."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from node.wire.limits import MAX_BATCH, MAX_BODY, MAX_ID
from trustmesh import Conflict

AWKWARD = [
    "<b>x</b>",
    "a/b?c=d&e#f",
    'it\'s "so"',
    "=1+1",
    " 7 ",
    "007",
    "7",
    "Ωμέγα 日本 🎬",
    "a\nb",
]


def row(user="u", item="i", rating=3):
    return {"user": user, "item": item, "rating": rating}


def test_a_json_number_is_the_same_id_as_its_text_and_zeros_count(http, client):
    assert http("POST", "/ratings", [row(196, 1, 4), row("007"), row("7", "j")]).json() == {
        "stored": 3
    }
    assert http("POST", "/ratings", [row(196.0, 1, 2)]).status == 200
    assert client.ratings("196") == {"1": 2}
    assert (client.ratings("007"), client.ratings(7)) == ({"i": 3}, {"j": 3})


def test_single_writes_that_come_together_are_each_stored_or_refused(http, client):
    rows = [row(number % 7, number, 1 + number % 6) for number in range(300)]
    with ThreadPoolExecutor(30) as pool:
        statuses = list(pool.map(lambda one: http("POST", "/ratings", [one]).status, rows))
    assert statuses == [400 if one["rating"] == 6 else 200 for one in rows]
    expected = [(str(u), str(i), r) for u, i, r in map(dict.values, rows) if r < 6]
    assert sorted(client.export().drop("time").rows()) == sorted(expected)


def test_every_server_answers_for_every_user(cluster, client):
    client.add_ratings((user, "i", 1 + user % 5) for user in range(12))
    for node in cluster.nodes:
        with cluster.client(node) as direct:
            assert [direct.ratings(user)["i"] for user in range(12)] == [
                1 + user % 5 for user in range(12)
            ]


def test_awkward_ids_stay_text_in_every_route(client):
    client.add_ratings((u, i, 5) for u in AWKWARD for i in AWKWARD if u != i)
    client.add_items((item, f"<i>{item}", [item]) for item in AWKWARD)
    client.add_links(zip(AWKWARD, AWKWARD[1:] + AWKWARD[:1], strict=True))
    client.wait_until_settled(60)
    for name, friend in zip(AWKWARD, AWKWARD[1:] + AWKWARD[:1], strict=True):
        others = set(AWKWARD) - {name}
        assert set(client.ratings(name)) == others
        assert {one.user for one in client.neighbours(name).neighbours} == others
        assert [(it.item, it.title) for it in client.recommend(name).items] == [
            (name, f"<i>{name}")
        ]
        assert client.recommend(name, exclude=[name]).items == []
        assert client.predict(name, name).basis == "neighbours"
        assert client.item(name).categories == [name]
        advice = client.ask(name, name)
        assert (advice.item, advice.via) == (name, friend)
    assert set(client.export()["user"]) == set(AWKWARD)
    client.delete_user(AWKWARD[1])
    assert set(client.export()["user"]) == set(AWKWARD) - {AWKWARD[1]}


@pytest.mark.parametrize("rating", ["NaN", "1e999", "true", '""', '"4"', "null", "55", "0.99"])
def test_a_bad_rating_is_refused_by_its_row_and_nothing_is_stored(http, client, rating):
    good = '{"user": "u", "item": "i", "rating": 3}'
    body = f'[{good}, {good}, {{"user": "v", "item": "i", "rating": {rating}}}]'
    response = http("POST", "/ratings", body.encode())
    assert (response.status, response.headers["Content-Type"]) == (400, "application/problem+json")
    assert response.json()["detail"].startswith("row 2: rating")
    assert client.status().empty


@pytest.mark.parametrize("user", ["", "x" * (MAX_ID + 1), "a\0b", 1.5, 1e17, True, None, ["u"]])
def test_a_bad_id_is_refused_by_its_row(http, user):
    response = http("POST", "/ratings", [row(), row(user)])
    assert response.status == 400
    assert response.json()["detail"].startswith("row 1: user: an id is text")


def test_a_body_may_start_with_a_byte_order_mark_but_must_be_json(http):
    assert http("POST", "/ratings", b'\xef\xbb\xbf[{"user":1,"item":1,"rating":1}]').status == 200
    for body in (b"", b"user=1", b'["\xff"]', b'[{"user":"\\ud800","item":1,"rating":1}]'):
        assert "Invalid JSON" in http("POST", "/ratings", body).json()["detail"]


def test_batches_past_the_limits_are_refused(http, client):
    assert http("POST", "/ratings", [row()] * (MAX_BATCH + 1)).status == 413
    assert http("POST", "/ratings", b" " * (MAX_BODY + 1)).status == 413
    assert client.status().empty
    assert http("POST", "/ratings", []).json() == {"stored": 0}


def test_the_store_behaves_as_a_dictionary(client):
    users, items = st.sampled_from("abc"), st.sampled_from("xyz")
    batches = st.lists(st.tuples(users, items, st.floats(1, 5)), max_size=4)
    model = {}

    @settings(max_examples=15)
    @given(st.lists(batches | st.tuples(users, items) | users, max_size=6))
    def play(steps):
        for step in steps:
            if isinstance(step, list):
                client.add_ratings(step)
                model.update({(user, item): rating for user, item, rating in step})
            elif isinstance(step, tuple):
                client.delete_rating(*step)
                model.pop(step, None)
            else:
                client.delete_user(step)
                for item in "xyz":
                    model.pop((step, item), None)
        assert {(u, i): r for u in "abc" for i, r in client.ratings(u).items()} == model
        answers = client.predict_many([(user, item) for user in "abc" for item in "xyz"])
        assert {(u, i) for u, i, b in answers["user", "item", "basis"].rows() if b == "own"} == set(
            model
        )

    play()


def test_an_item_has_a_record_and_statistics_and_deleting_it_keeps_its_ratings(client):
    client.add_ratings([("u", "i", 2), ("v", "i", 5)])
    client.add_items([("i", "Title", ["x", "y"])])
    client.wait_until_settled(60)
    it = client.item("i")
    assert (it.title, it.categories, it.ratings, it.mean) == ("Title", ["x", "y"], 2, 3.5)
    client.delete_item("i")
    assert (client.item("i").title, client.item("i").ratings) == (None, 2)


def test_deleting_a_user_keeps_an_item_of_the_same_id(client):
    client.add_items([(1, "One")])
    client.add_links([(1, 2)])
    client.delete_user(1)
    assert (client.item(1).title, client.links(1)) == ("One", {})


def test_an_export_comes_in_pages_that_hold_each_row_once(client):
    rows = {
        (str(user), str(item), 1.0 + item % 5, item) for user in range(500) for item in range(60)
    }
    client.add_ratings(rows)
    pages = list(client.export_pages())
    assert len(pages) > 1
    assert sorted(tuple(row.values()) for page in pages for row in page) == sorted(rows)


def test_settings_change_in_part_and_reach_every_node(cluster, client, http):
    client.configure(view=40, swap=15)
    client.configure(healing=4)
    for node in cluster.nodes:
        with cluster.client(node) as direct:
            assert [direct.settings()[name] for name in ("view", "swap", "healing")] == [40, 15, 4]
    for change in ({"view": 8}, {"scale": [5, 1]}, {"neighbors": 3}, {"ttl": 9}, {"ttl": True}):
        assert http("PUT", "/settings", change).status == 400
    assert http("PUT", "/settings", client.settings()).json() == client.settings()


def test_a_query_that_is_not_utf_8_is_refused_and_not_taken_for_another_id(client, http):
    client.rate("José", "i", 5)
    assert http("DELETE", "/users?user=Jos%E9").status == 400
    assert http("DELETE", "/users?user=Jos%C3%A9").status == 200
    assert client.ratings("José") == {}


def test_the_scale_may_change_only_so_that_all_ratings_fit(client):
    client.rate("u", "i", 5)
    with pytest.raises(Conflict, match="rating of 5"):
        client.configure(scale=[0, 4])
    client.configure(scale=[-10, 10])
    client.rate("u", "j", -7.25)
    assert [client.predict("u", item).rating for item in "ij"] == [5, -7.25]


def test_live_data_and_an_evaluation_never_mix(cluster, client):
    client.rate("u", "i", 5)
    with cluster.client() as evaluator:
        with pytest.raises(Conflict, match="live data"):
            evaluator.reset(purpose="evaluation", keep_live_data=True)
        evaluator.reset(purpose="evaluation")
        evaluator.rate("v", "i", 1)
        with pytest.raises(Conflict, match="loadgen reset"):
            client.rate("u", "j", 5)
        assert client.export().drop("time").rows() == [("v", "i", 1)]
        client.reset()
        with pytest.raises(Conflict, match="has been reset"):
            evaluator.rate("v", "i", 1)
    assert client.status().empty
