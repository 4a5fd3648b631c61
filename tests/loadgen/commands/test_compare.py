import json
import os
import sys

import pytest
from pytest import approx

from loadgen.main import run
from loadgen.methods.registry import METHODS

OWN = """
import numpy as np
from loadgen.methods.interface import Answers

class Constant:
    def __init__(self, training, *, value: float = 3, bare=1):
        self.value, self.ids = value, training.ids

    def predict(self, users, items):
        rating = np.where(self.ids.items.gather(items) == "new", np.nan, self.value)
        return Answers(rating, confidence=users / 10)

    def recommend(self, users, n):
        return np.tile([self.ids.items.index_of("y")] + [-1] * (n - 1), (len(users), 1))

class Broken(Constant):
    def predict(self, users, items):
        return 1 / 0

class Short(Constant):
    def predict(self, users, items):
        return Answers(np.ones(1))

class Repeating(Constant):
    def recommend(self, users, n):
        return np.zeros((len(users), n), int)
"""


@pytest.fixture
def compare(tmp_path, monkeypatch, capsys):
    """Run the command in a folder with a small split; gives the exit code, output and JSON."""
    warm = "".join(f"a,i{k},{k}\n" for k in range(1, 6))
    (tmp_path / "train.csv").write_text(f"user,item,rating\n{warm}b,i1,2\nc,y,4\n")
    (tmp_path / "test.csv").write_text("user,item,rating\na,y,5\nb,i2,2\nb,new,1\nd,y,3\n")
    (tmp_path / "links.csv").write_text("user,friend\nd,c\n")
    (tmp_path / "own_methods.py").write_text(OWN)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def call(arguments, source="--train train.csv --test test.csv"):
        code = run(f"compare {source} {arguments} --json out.json".split())
        written = tmp_path / "out.json"
        return code, capsys.readouterr(), written.exists() and json.loads(written.read_text())

    yield call
    sys.modules.pop("own_methods", None)


def test_every_method_has_a_row_and_a_key(compare):
    code, output, report = compare("--protocol holdout", "--dataset synthetic:120")
    assert code == 0
    assert list(report["methods"]) == list(METHODS)
    assert "(in memory)" in output.out and "synthetic" in output.out
    for name, scores in report["methods"].items():
        assert f"\n{name} " in output.out
        assert scores["coverage"] or scores["precision_at_10"]


def test_the_figures_of_a_users_own_method(compare):
    _, _, report = compare("--methods own_methods:Constant@value=3")
    (scores,) = report["methods"].values()
    # The errors are 2 (a), 1 (b), no answer (b) and 0 (d); a alone is not cold.
    assert [scores[key] for key in ("mae", "rmse", "coverage")] == approx([1, (5 / 3) ** 0.5, 0.75])
    assert scores["cold"] == approx({"mae": 0.5, "rmse": 0.5**0.5, "coverage": 2 / 3})
    assert scores["precision_at_10"] == approx((0.1 + 0) / 2)
    assert scores["confidence"]["mae_upper_half"] == 0
    assert scores["confidence"]["mae_lower_half"] == 1.5


def test_a_sampled_ranking_is_labelled(compare):
    _, output, report = compare("--methods itemrank --ranked-users 1")
    assert "a seeded sample of 1 of the 2 users" in output.out
    assert (report["ranked_users"], report["rankable_users"]) == (1, 2)


def test_links_are_asked_for_and_then_used(compare):
    code, output, report = compare("--methods tidaltrust")
    assert code == 0 and "tidaltrust skipped: needs links" in output.out
    assert report["methods"]["tidaltrust"]["coverage"] is None
    _, _, report = compare("--methods tidaltrust --trust links.csv")
    assert [report["methods"]["tidaltrust"][key] for key in ("mae", "coverage")] == [1, 0.25]


@pytest.mark.parametrize(
    ("name", "cause"),
    [("Broken", "own_methods.py:"), ("Short", "for each pair"), ("Repeating", "twice")],
)
def test_a_failing_method_of_the_users_costs_no_other_row(compare, name, cause):
    code, output, report = compare(f"--methods own_methods:{name},pmf")
    assert code == 1 and cause in output.err.splitlines()[-1]
    assert report["methods"]["pmf"]["coverage"] == 0.5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--methods persons", "choose from"),
        ("--methods no_such_module:Thing", "PYTHONPATH"),
        ("--methods own_methods:Missing", "AttributeError"),
        ("--methods own_methods:Answers", "not a class with a predict"),
        ("--methods own_methods:Constant@bare=2", "must annotate 'bare'"),
        ("--methods moletrust@horizon=2", "it has depth, threshold, graded"),
        ("--methods moletrust@depth=0", "greater than 0"),
        ("--methods pmf@penalty=inf", "finite"),
        ("--methods odonovan@level=user", "'profile', 'item' or 'both'"),
        ("--published 5", "drop --methods, --train and --test"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(compare, arguments, cause):
    code, output, report = compare(arguments)
    assert code == 1 and not report
    assert len(output.err.splitlines()) == 1 and cause in output.err


def test_the_published_experiment_prints_both_sets_of_figures(compare):
    code, output, report = compare("--published 100 --trust links.csv", "--ratings train.csv")
    assert code == 0 and "0.843" in output.out
    assert report["test"] == 7
    assert report["methods"]["item mean"]["coverage"] == approx(2 / 7)


@pytest.mark.skipif("TRUSTMESH_DATASETS" not in os.environ, reason="TRUSTMESH_DATASETS is not set")
def test_filmtrust_accuracy_stays_in_its_bands(compare):
    names = "pearson,pmf,pocketlens,trustwalker"
    _, _, report = compare(f"--protocol holdout --methods {names}", "--dataset filmtrust")
    for scores in report["methods"].values():
        assert 0.60 < scores["mae"] < 0.67 and scores["coverage"] > 0.9
