"""`loadgen describe`, and the source options that it shares with the other commands."""

import json

import pytest

from loadgen import settings
from loadgen.errors import UserError
from loadgen.main import run
from loadgen.options import read_source, read_split


def test_describe_reports_what_was_read_and_skipped(file, tmp_path, capsys):
    path, out = file("user;item;rating\na;x;1\na;x;4,5\nb;x;55\nb;y;2\n"), tmp_path / "out.json"
    assert run(["describe", "--ratings", str(path), "--skip-bad-rows", "--json", str(out)]) == 0
    assert json.loads(out.read_text()) == {
        "ratings": 2,
        "users": 2,
        "items": 2,
        "range": [2, 4.5],
        "mean": 3.25,
        "duplicates": 1,
        "skipped": 1,
        "scale": [0.5, 5],
        "source": path.name,
    }
    assert "the first is line 4" in capsys.readouterr().out


def test_describe_shows_how_links_and_items_meet_the_ratings(file, tmp_path, capsys):
    links, out = str(file("a,b\nb,c\n")), tmp_path / "out.json"
    others = ["--trust", links, "--items", str(file("x,Heat\n")), "--json", str(out)]
    assert run(["describe", "--ratings", str(file("a,x,4\nb,y,2\nb,z,2\n")), *others]) == 0
    report = json.loads(out.read_text())
    assert (report["links"], report["linked_users_without_ratings"]) == (2, 1)
    assert (report["item_records"], report["items_without_record"]) == (1, 2)
    assert run(["describe", "--trust", links, "--columns", "friend,user"]) == 0
    assert "reads as friend 'a', user 'b'" in capsys.readouterr().out


def test_synthetic_data_is_called_so_on_screen_and_in_json(tmp_path, capsys):
    assert run(["describe", "--dataset", "synthetic:7:30", "--json", str(tmp_path / "out")]) == 0
    report = json.loads((tmp_path / "out").read_text())
    assert (report["users"], report["ratings"], report["source"]) == (7, 30, "synthetic (7 users)")
    assert capsys.readouterr().out.startswith("synthetic")


def test_an_export_is_read_on_the_scale_saved_beside_it(file):
    path = file("a,x,4\nb,x,2\nc,x,7\n")
    settings.beside(path).write_text('{"scale": [1, 7]}')
    assert read_source(None, path).ratings.scale == (1, 7)


@pytest.mark.parametrize(
    "arguments",
    [
        "",
        "--ratings .",
        "--trust a --items b --columns user,friend",
        "--dataset synthetic:5 --ratings x",
        "--dataset synthetic:5 --columns user,item,rating",
        "--dataset synthetic:5 --scale 5 1",
        "--dataset synthetic:5 --scale nan 5",
        "--dataset synthetic:5 --scale 1 2",
        "--dataset synthetic:5 --json .",
    ],
)
def test_a_mistake_gives_one_line(arguments, capsys):
    assert run(["describe", *arguments.split()]) == 1
    out, err = capsys.readouterr()
    assert (out, len(err.splitlines())) == ("", 1)


def test_a_named_set_takes_a_wider_scale():
    assert read_source("synthetic:5", None, scale=(0, 10)).ratings.scale == (0, 10)


def test_train_and_test_files_stand_as_they_are_but_may_not_overlap(file):
    train = file("a,x,4\nb,x,2\n")
    _, parts = read_split(None, None, train, file("a,y,3\n"), "holdout")
    assert (parts.train.height, parts.test.rows()) == (2, [("a", "y", 3)])
    with pytest.raises(UserError, match="user 'b', item 'x'"):
        read_split(None, None, train, file("b,x,3\n"), "holdout")
    with pytest.raises(UserError, match="go together"):
        read_split(None, None, train, None, "holdout")
    with pytest.raises(UserError, match="too few ratings"):
        read_split(None, train, None, None, "leave-one-out")
