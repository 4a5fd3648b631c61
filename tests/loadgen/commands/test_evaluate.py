import json

import pytest

from loadgen.local import free_port
from tests.support.mock_api import problem
from trustmesh import Client

TRAIN = [("a", item, 4) for item in "vwxyz"] + [("b", "v", 4), ("b", "p", 4), ("c", "p", 4)]
TEST = [("a", "p", 5), ("b", "w", 2), ("b", "new", 4), ("stranger", "v", 1)]
ANSWERS = {
    ("a", "p"): {"rating": 4, "typical": 5, "interval": [4, 5], "basis": "neighbours"},
    ("b", "w"): {"rating": 5, "typical": 4, "interval": [3, 5], "basis": "item"},
    ("b", "new"): {"rating": None, "basis": "none", "partial": True},
    ("stranger", "v"): {"rating": 3, "typical": 2, "interval": [1, 4], "basis": "neighbours"},
}


@pytest.fixture
def evaluate(api, loadgen, tmp_path, monkeypatch, pauses):
    """Run with the stand-in at the default address: (exit code, report, all output)."""
    monkeypatch.setattr("loadgen.options.DEFAULT_CLUSTER", api.url)
    api.predict = lambda *pair: ANSWERS.get(pair, {"rating": 3, "basis": "item"})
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


def test_the_figures_are_those_worked_by_hand(api, evaluate):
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
    assert report["baselines"]["global mean"]["mae"] == 1.5
    assert {"load", "converge", "predict", "total"} <= set(report["seconds"])
    assert all(part in text for part in ("2.160", "MAE typical", f"cluster at {api.url}"))


def test_ranking_is_over_users_in_both_parts_and_counts_unseen_items(api, evaluate):
    api.recommend = {"a": ["p"], "b": ["x", "w"]}.get
    top = evaluate("--top", 2)[1]["top"]
    assert top["users"] == 2
    ours = top["recommend"]
    assert (ours["precision"], ours["recall"], ours["precision_liked"]) == (0.5, 0.75, 0.25)
    assert top["popular"]["ndcg"] > ours["ndcg"]


def test_overlay_quality_follows_the_similarities_found(api, evaluate):
    qualities = []
    for similarity in (0.1, 0.2):
        api.neighbours = lambda _, value=similarity: [{"user": "x", "similarity": value}]
        qualities.append(evaluate()[1]["overlay_quality"])
    assert qualities[1] == pytest.approx(2 * qualities[0])
    assert 0 < qualities[1] < 1


def test_no_hidden_rating_reaches_the_cluster(api, evaluate):
    _, report, text = evaluate("--protocol", "holdout", source=["--dataset", "synthetic:60"])
    asked = {tuple(pair) for request in api.seen("POST /predict") for pair in request.body["pairs"]}
    assert (len(asked), len(api.rows["ratings"])) == (report["test"], report["train"])
    assert not asked & set(api.rows["ratings"])
    assert len(api.rows["links"]) == report["links"] > 0
    assert "synthetic" in report["data"]
    assert report["data"] in text


def test_the_next_evaluation_starts_afresh(api, evaluate):
    evaluate("--set", "trust=equal", source=["--dataset", "synthetic:60"])
    assert api.settings["trust"] == "equal"
    evaluate("--no-links", "--neighbours", 9, source=["--dataset", "synthetic:30"])
    assert (api.purpose, api.rows["links"], api.settings["neighbours"]) == ("evaluation", {}, 9)
    assert "trust" not in api.settings
    assert all(request.body["keep_live_data"] for request in api.seen("POST /reset"))


def test_each_ttl_is_asked_and_named(api, evaluate):
    report = evaluate("--methods", "thesis", "--ttl", "0,2")[1]
    assert list(report["methods"]) == ["thesis ttl=0", "thesis ttl=2"]
    assert [request.body["ttl"] for request in api.seen("POST /predict")] == [0, 2]
    assert list(evaluate("--methods", "thesis", "--ttl", "2")[1]["methods"]) == ["thesis"]


def test_failures_are_reported_and_stay_in_the_denominator(api, evaluate):
    for route in ("POST /predict", "POST /recommend", "GET /neighbours"):
        api.script[route].append(problem(500, "a node died"))
    api.settled = False
    _, report, text = evaluate("--top", 2, "--timeout", 0)
    scores = report["methods"]["thesis"]
    assert (scores["failed"], scores["coverage"], scores["mae"]) == (4, 0, None)
    assert (report["top"]["failed"], report["top"]["recommend"]["precision"]) == (2, 0)
    assert (report["overlay_quality"], report["settled"]) == (None, False)
    assert all(part in text for part in ("a node died", "thesis: 4 failed", "had not settled"))


def test_a_reset_by_someone_else_voids_the_result(api, evaluate):
    api.neighbours = lambda _: api.clear("live") or []
    code, _, text = evaluate()
    assert code == 1
    assert "was reset" in text


def test_live_data_is_refused(api, evaluate):
    Client(api.url).add_links([("u", "v")])
    code, _, text = evaluate()
    assert (code, api.seen("POST /reset")) == (1, [])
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
def test_a_mistake_changes_nothing(api, evaluate, arguments, complaint):
    code, _, text = evaluate(*arguments)
    assert (code, api.seen("POST /reset")) == (1, [])
    assert complaint in text


def test_changed_settings_are_left_alone_unless_the_cluster_is_named(api, evaluate, mock_servers):
    Client(api.url).configure(neighbours=7)
    code, _, text = evaluate()
    assert (code, api.seen("POST /reset"), api.settings["neighbours"]) == (0, [], 7)
    assert "its settings were changed" in text
    evaluate("--cluster", api.url)
    assert api.settings["neighbours"] == 60


def test_with_no_cluster_there_it_starts_its_own(api, evaluate, mock_servers, monkeypatch):
    monkeypatch.setattr("loadgen.options.DEFAULT_CLUSTER", f"http://127.0.0.1:{free_port()}")
    _, report, text = evaluate()
    assert (report["nodes"], api.requests) == (4, [])
    assert "Starting a local cluster" in text
