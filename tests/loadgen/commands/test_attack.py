import json

import pytest

from loadgen.main import run
from tests.support.blend import real


def attack(tmp_path, *arguments):
    assert run(["attack", *arguments, "--json", str(tmp_path / "out.json")]) == 0
    return json.loads((tmp_path / "out.json").read_text())


def test_every_kind_aim_and_size_is_reported_and_moves_pearson_its_way(tmp_path, capsys):
    report = attack(tmp_path, "--dataset", "synthetic:100", "--methods", "pearson", "--users", "20")
    assert len({(it["kind"], it["aim"], it["percent"]) for it in report["attacks"]}) == 18
    assert {it["profiles"] for it in report["attacks"]} == {1, 5, 10}
    for it in report["attacks"]:
        assert (it["methods"]["pearson"]["shift"] > 0) == (it["aim"] == "push")
    assert capsys.readouterr().out.count("pearson") == 18


def test_a_method_that_needs_links_is_skipped_without_them(tmp_path):
    rows = "".join(f"u{u},i{i},{1 + (u + i) % 5}\n" for u in range(9) for i in range(3) if u != i)
    (tmp_path / "r.csv").write_text(f"user,item,rating\n{rows}")
    options = "--methods", "moletrust,pearson", "--sizes", "10"
    report = attack(tmp_path, "--ratings", str(tmp_path / "r.csv"), *options)
    assert list(report["skipped"]) == ["moletrust"]
    assert list(report["attacks"][0]["methods"]) == ["pearson"]


@pytest.mark.parametrize(
    ("option", "value"), [("--sizes", "0"), ("--sizes", "nan"), ("--kinds", "x"), ("--aims", "")]
)
def test_a_bad_list_gets_one_line(option, value, capsys):
    assert run(["attack", "--dataset", "synthetic:100", option, value]) == 1
    assert capsys.readouterr().err.startswith(f"loadgen: {option} takes")


@pytest.mark.parametrize(
    "name", ["filmtrust", pytest.param("ml-latest-small", marks=pytest.mark.long)]
)
def test_an_average_attack_shifts_blend_under_half_as_far_as_pearson(name, tmp_path):
    real(name)
    options = "--methods", "pearson,blend@nodes=1", "--kinds", "average", "--sizes", "5"
    for it in attack(tmp_path, "--dataset", name, "--users", "100", *options)["attacks"]:
        pearson, blend = (abs(found["shift"]) for found in it["methods"].values())
        assert blend < pearson / 2
