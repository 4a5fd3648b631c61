import json

import pytest

from loadgen.local import free_port
from tests.support.proxy import edited, overwrite, overwritten, problem

TRAIN = [("a", item, 4) for item in "vwxyz"] + [("b", "v", 4), ("b", "p", 4), ("c", "p", 4)]
TEST = [("a", "p", 5), ("b", "w", 2), ("b", "new", 4), ("stranger", "v", 1)]
ANSWERS = {
    ("a", "p"): {"rating": 4, "typical": 5, "interval": [4, 5], "basis": "neighbours"},
    ("b", "w"): {"rating": 5, "typical": 4, "interval": [3, 5], "basis": "item"},
    ("b", "new"): {
        "rating": None,
        "typical": None,
        "interval": None,
        "basis": "none",
        "partial": True,
    },
    ("stranger", "v"): {"rating": 3, "typical": 2, "interval": [1, 4], "basis": "neighbours"},
}


@pytest.fixture
def evaluate(proxy, client, loadgen, tmp_path, monkeypatch):
    """Run with the emptied cluster at the default address: (exit code, report, all output)."""
    monkeypatch.setattr("loadgen.options.DEFAULT_CLUSTER", proxy.url)
    files = []
    for name, rows in (("train", TRAIN), ("test", TEST)):
        lines = ["user,item,rating", *(",".join(map(str, row)) for row in rows)]
        (tmp_path / name).write_text("\n".join(lines))
        files += [f"--{name}", tmp_path / name]

    def evaluate(*arguments, source=files):
        path = tmp_path / "report.json"
        code, out, err = loadgen("evaluate", *source, "--json", path, *arguments)
        return code, json.loads(path.read_text()) if code == 0 else None, out + err

    return evaluate


def test_the_figures_are_those_worked_by_hand(proxy, evaluate):
    def known_answers(reply):
        for one in reply["predictions"]:
            overwrite(one, **ANSWERS[one["user"], one["item"]])

    proxy.always["POST /predict"] = edited(known_answers)
    _, report, text = evaluate()
    assert list(report["methods"]) == ["thesis", "blend"]
    scores = report["methods"]["blend"]
    expected = {
        "mae": 2,
        "rmse": (14 / 3) ** 0.5,
        "mae_typical": 1,
        "coverage": 3 / 4,
        "personalised": 1 / 4,  # the stranger never counts, whatever the basis says
        "interval_coverage": 2 / 4,
        "interval_width": 2,
        "partial": 1,
        "failed": 0,
    }
    assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert scores["basis"] == {"neighbours": 0.5, "item": 0.25, "none": 0.25}
    few = scores["few_ratings"]
    assert (few["held_out"], few["mae"], few["coverage"]) == (3, 2.5, 2 / 3)
    assert report["overlay_quality"] == pytest.approx(1, abs=1e-4)
    assert report["baselines"]["global mean"]["mae"] == 1.5
    assert {"load", "converge", "predict", "total"} <= set(report["seconds"])
    assert all(part in text for part in ("2.160", "MAE typical", f"cluster at {proxy.url}"))


def test_ranking_is_over_users_in_both_parts_and_counts_unseen_items(proxy, evaluate):
    def known_lists(reply):
        for one in reply["recommendations"]:
            items = {"a": ["p"], "b": ["x", "w"]}[one["user"]]
            overwrite(one, items=[{"item": item, "score": 1} for item in items])

    proxy.always["POST /recommend"] = edited(known_lists)
    top = evaluate("--top", 2)[1]["top"]
    assert top["users"] == 2
    ours = top["recommend"]
    assert (ours["precision"], ours["recall"], ours["precision_liked"]) == (0.5, 0.75, 0.25)
    assert top["popular"]["ndcg"] > ours["ndcg"]


def test_overlay_quality_follows_the_similarities_found(proxy, evaluate):
    def halve(reply):
        for one in reply["neighbours"]:
            one["similarity"] /= 2

    proxy.always["GET /neighbours"] = edited(halve)
    assert evaluate()[1]["overlay_quality"] == pytest.approx(0.5, abs=1e-4)


def test_no_hidden_rating_reaches_the_cluster(proxy, client, evaluate):
    _, report, text = evaluate("--protocol", "holdout", source=["--dataset", "synthetic:60"])
    asked = {
        tuple(pair) for request in proxy.seen("POST /predict") for pair in request.body["pairs"]
    }
    stored = set(client.export().select("user", "item").rows())
    assert (len(asked), len(stored)) == (report["test"], report["train"])
    assert not asked & stored
    assert client.export("links").height == report["links"] > 0
    assert "synthetic" in report["data"]
    assert report["data"] in text


def test_the_next_evaluation_starts_afresh(proxy, client, evaluate):
    evaluate("--set", "trust=equal", source=["--dataset", "synthetic:60"])
    assert client.settings()["trust"] == "equal"
    evaluate("--no-links", "--neighbours", 9, source=["--dataset", "synthetic:30"])
    status, settings = client.status(), client.settings()
    assert (status.purpose, status.links) == ("evaluation", 0)
    assert (settings["neighbours"], settings["trust"]) == (9, "thesis")
    assert all(request.body["keep_live_data"] for request in proxy.seen("POST /reset"))


def test_each_ttl_is_asked_and_named(proxy, evaluate):
    report = evaluate("--methods", "thesis", "--ttl", "0,2")[1]
    assert list(report["methods"]) == ["thesis ttl=0", "thesis ttl=2"]
    assert [request.body["ttl"] for request in proxy.seen("POST /predict")] == [0, 2]
    assert list(evaluate("--methods", "thesis", "--ttl", "2")[1]["methods"]) == ["thesis"]


def test_failures_are_reported_and_stay_in_the_denominator(proxy, evaluate):
    for route in ("POST /predict", "POST /recommend", "GET /neighbours"):
        proxy.script[route].append(problem(500, "a node died"))
    proxy.always["GET /status"] = overwritten(settled=False)
    _, report, text = evaluate("--top", 2, "--timeout", 0)
    scores = report["methods"]["thesis"]
    assert (scores["failed"], scores["coverage"], scores["mae"]) == (4, 0, None)
    assert (report["top"]["failed"], report["top"]["recommend"]["precision"]) == (2, 0)
    assert (report["overlay_quality"], report["settled"]) == (None, False)
    assert all(part in text for part in ("a node died", "thesis: 4 failed", "had not settled"))


def test_a_reset_by_someone_else_voids_the_result(proxy, client, evaluate):
    def reset_first(request):
        client.reset()
        return request.forward()

    proxy.script["GET /neighbours"].append(reset_first)
    code, _, text = evaluate()
    assert code == 1
    assert "was reset" in text


def test_live_data_is_refused(proxy, client, evaluate):
    client.add_links([("u", "v")])
    code, _, text = evaluate()
    assert (code, proxy.seen("POST /reset")) == (1, [])
    assert "holds live data" in text


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--methods", "svd"], "--methods takes"),
        (["--ttl", "9"], "--ttl takes"),
        (["--set", "trust"], "NAME=VALUE"),
        (["--set", "colour=red"], "no such setting"),
        (["--set", "trust=blind"], "setting trust"),
        (["--neighbours", 0], "setting neighbours"),
        (["--nodes", 2, "--cluster", "127.0.0.1:1"], "not both"),
        (["--dataset", "synthetic"], "go together"),
    ],
)
def test_a_mistake_changes_nothing(proxy, evaluate, arguments, complaint):
    code, _, text = evaluate(*arguments)
    assert (code, proxy.seen("POST /reset")) == (1, [])
    assert complaint in text


def test_changed_settings_are_left_alone_unless_the_cluster_is_named(
    proxy, client, evaluate, monkeypatch
):
    monkeypatch.setattr("loadgen.commands.evaluate.DEFAULT_NODES", 1)
    client.configure(neighbours=7)
    code, _, text = evaluate()
    assert (code, proxy.seen("POST /reset"), client.settings()["neighbours"]) == (0, [], 7)
    assert "its settings were changed" in text
    evaluate("--cluster", proxy.url)
    assert client.settings()["neighbours"] == 60


def test_with_no_cluster_there_it_starts_its_own(proxy, evaluate, monkeypatch):
    monkeypatch.setattr("loadgen.options.DEFAULT_CLUSTER", f"http://127.0.0.1:{free_port()}")
    _, report, text = evaluate()
    assert (report["nodes"], proxy.requests) == (4, [])
    assert "Starting a local cluster" in text
