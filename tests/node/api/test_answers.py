"""Predictions and recommendations."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cluster import until


def test_an_empty_cluster_gives_labelled_answers(client):
    blend, thesis = client.predict("u", "i"), client.predict("u", "i", method="thesis")
    assert (blend.basis, blend.support, blend.method) == ("global", 0, "blend")
    assert 1 <= blend.interval[0] <= blend.rating <= blend.interval[1] <= 5
    assert (thesis.rating, thesis.basis, thesis.partial) == (None, "none", False)
    assert client.recommend("u").items == client.neighbours("u").neighbours == []


def test_both_methods_tell_two_tastes_apart(tastes):
    for method in ("blend", "thesis"):
        liked, disliked = (tastes.predict("a3", item, method=method) for item in ("a3", "b3"))
        if method == "blend":
            assert liked.rating > 4.5 > 1.5 > disliked.rating
            assert (liked.typical, disliked.typical) == (5, 1)
        assert (liked.basis, liked.partial) == ("neighbours", False)
    tastes.configure(neighbours=10)
    tastes.wait_until_settled(60)
    assert tastes.predict("a3", "a3", method="thesis").rating == pytest.approx(5, abs=0.01)
    neighbourhood = tastes.neighbours("a3")
    assert neighbourhood.stable
    assert [one.user[0] for one in neighbourhood.neighbours] == ["a"] * 10


def test_the_basis_says_what_is_unknown(tastes):
    pairs = [("a3", "a4"), ("new", "a4"), (None, "a4"), ("a3", "new"), ("new", "new")]
    assert [tastes.predict(*pair).basis for pair in pairs] == [
        "own",
        "item",
        "item",
        "user",
        "global",
    ]
    thesis = [tastes.predict(*pair, method="thesis") for pair in pairs]
    assert [one.basis for one in thesis] == ["own", "none", "item", "none", "none"]
    assert (thesis[2].rating, thesis[2].support) == (3, 38)


def test_single_concurrent_and_batch_calls_agree(tastes):
    pairs = [(f"{side}{n}", f"{kind}{n}") for side in "abc" for kind in "abc" for n in range(8)]
    batch = tastes.predict_many(pairs)
    with ThreadPoolExecutor(3) as pool:
        singles = list(pool.map(lambda pair: tastes.predict(*pair), pairs))
    assert [(one.user, one.item) for one in singles] == pairs
    assert [one.rating for one in singles] == pytest.approx(batch["rating"].to_list(), abs=1e-4)


@pytest.mark.parametrize("method", ["blend", "thesis"])
def test_an_explanation_adds_up_and_names_the_neighbours(tastes, method):
    tastes.rate("a3", "a4", 2)
    tastes.wait_until_settled(60)
    answer = tastes.predict("a3", "a3", method=method, explain=True)
    total = sum(answer.explanation["parts"].values())
    assert min(max(total, 1), 5) == pytest.approx(answer.rating, abs=1e-3)
    witnesses = answer.explanation["neighbours"]
    assert len(witnesses) == 38
    assert all(one["rating"] == tastes.ratings(one["user"])["a3"] for one in witnesses)


def test_a_rating_shapes_its_users_answers_at_once_and_others_soon(tastes):
    before = tastes.predict("new", "a3").rating
    tastes.add_ratings([("new", f"{k}{n}", 5 if k == "a" else 1) for k in "ab" for n in (0, 1, 2)])
    assert tastes.predict("new", "a3").rating > before + 0.5
    tastes.add_ratings((f"a{n}", "fresh", 5) for n in range(5))
    until(lambda: tastes.predict("a9", "fresh").basis == "neighbours", 30)


def test_recommendations_leave_out_what_is_rated_or_excluded(tastes, http):
    top = tastes.recommend("a3")
    assert (top.items[0].item, top.basis) == ("a3", "neighbours")
    tastes.rate("a3", "a3", 5)
    assert "a3" not in [one.item for one in tastes.recommend("a3").items]
    tastes.wait_until_settled(60)

    def items(query):
        return [one["item"] for one in http("GET", f"/recommend?{query}").json()["items"]]

    first, second, *rest = items("user=stranger&n=5")
    assert items(f"user=stranger&n=2&exclude={first}&exclude={second}") == rest[:2]
    assert items(f"user=stranger&n=2&exclude={first},{second}") == rest[:2]


def test_three_candidates_give_three_items_and_a_category_narrows_them(client):
    client.add_ratings([("u", item, 5) for item in ("x", "y", "x,y", "z")] + [("v", "z", 5)])
    client.add_items([("x", "Ex", ["letters"])])
    client.wait_until_settled(60)
    assert {one.item for one in client.recommend("v", 10).items} == {"x", "y", "x,y"}
    assert {one.item for one in client.recommend("v", exclude=["x,y"]).items} == {"x", "y"}
    assert [one.title for one in client.recommend("v", category="letters").items] == ["Ex"]
    assert client.recommend("v", category="unknown").items == []
    assert client.recommend_many(["v", "u", "new"], 2)["items"].list.len().to_list() == [2, 0, 2]


@pytest.mark.parametrize(
    ("target", "named"),
    [
        ("/predict", "item"),
        ("/predict?item=1&usr=2", "usr"),
        ("/predict?item=1&item=2", "item"),
        ("/predict?item=1&user=", "user"),
        ("/predict?item=1&ttl=4", "ttl"),
        ("/predict?item=1&method=svd", "method"),
        ("/predict?item=1&deadline=nan", "deadline"),
        ("/recommend?n=0", "n"),
        ("/recommend?n=1001", "n"),
        ("/ask?user=1", "category"),
        ("/export?cursor=x", "cursor"),
    ],
)
def test_a_bad_parameter_is_named(http, target, named):
    response = http("GET", target)
    assert (response.status, response.json()["detail"].split(":")[0]) == (400, named)


def test_a_settled_cluster_does_no_more_work(tastes):
    before = tastes.status()
    tastes.predict("a3", "a3")
    tastes.add_ratings([("a3", "a4", 5)])  # what it already was
    after = tastes.wait_until_settled(60)
    assert (after.rounds, after.sweeps) == (before.rounds, before.sweeps)
    assert (after.nodes, after.users, after.items, after.ratings) == (3, 40, 40, 40 * 38)


def test_every_user_of_a_bulk_load_is_known_at_once_whoever_is_asked_first(client):
    rows = [(f"u{user}", f"i{user % 50}", 1 + user % 5) for user in range(6_000)]
    client.add_ratings(rows)
    for user, item, rating in rows[::-1_000]:
        answer = client.predict(user, item)
        assert (answer.basis, answer.rating) == ("own", rating)
    answers = client.predict_many([row[:2] for row in rows])
    assert answers["rating"].to_list() == [row[2] for row in rows]
    assert client.wait_until_settled(60).ratings == len(rows)
