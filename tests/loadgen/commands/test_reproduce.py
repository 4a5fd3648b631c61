import json
import re

import polars as pl
import pytest
from pytest import approx

from loadgen import options
from loadgen.commands import reproduce as command
from loadgen.data.datasets import load_dataset
from loadgen.errors import UserError
from loadgen.main import run
from loadgen.reproduction import report, sweeps

SMALL = "--sizes 4 --neighbours 8 --rounds 3 --seeds 1"
SOURCE = "--dataset synthetic:100"
NUMBERS = ["3.2", "4.1", "4.2", "4.3", "4.4"]


@pytest.fixture
def reproduce(tmp_path, monkeypatch, capsys):
    """Run the command into ./out; gives the exit code and output. Drawing is slow, so optional."""
    monkeypatch.chdir(tmp_path)

    def call(arguments="", source=SOURCE, check=False, draw=False):
        flag = "--check" if check else "--no-check"
        with monkeypatch.context() as patch:
            if not draw:
                patch.setattr(report, "draw", lambda path, *_: path.write_bytes(b""))
            code = run(f"reproduce --out out {source} {SMALL} {flag} {arguments}".split())
        return code, capsys.readouterr()

    return call


def test_plots_tables_and_a_page_that_stands_alone(reproduce, tmp_path):
    name = r"<b>$\x$.csv"
    load_dataset("synthetic:100").ratings.frame.write_csv(tmp_path / name)
    code, output = reproduce("--seeds 2 --json out/all.json", f"--ratings {name}", draw=True)
    out = tmp_path / "out"
    assert code == 0 and "No point was checked" in output.out
    for number in NUMBERS:
        assert (out / f"figure-{number}.png").read_bytes().startswith(b"\x89PNG")
    page = (out / "report.html").read_text()
    assert re.findall(r'(?:src|href)="(.{14})', page) == ["data:image/png"] * len(NUMBERS)
    assert "<b>" not in page and "&lt;b&gt;" in page and "intervals over 2 seeds" in page

    points, sizes = pl.read_csv(out / "points.csv"), pl.read_csv(out / "figure-4.1.csv")
    assert sizes["curve"].n_unique() == 5 and (sizes["low"] < sizes["high"]).all()
    behind = points.filter(distance="thesis", trust="pearson", neighbours=8, rounds=3, ttl=1)
    shown = sizes.filter(curve="Pearson as trust", neighbours=8)
    assert behind.height == 2 and shown["mean"].item() == approx(behind["mae"].mean())
    assert list(json.loads((out / "all.json").read_text())["figures"]) == NUMBERS


def test_a_stopped_run_goes_on_to_the_same_result(reproduce, tmp_path, monkeypatch):
    reproduce("--out whole")
    sweep, started = sweeps.sweep, []

    def stop_the_second(fold, distance, size, progress):
        started.append((distance, size))
        if len(started) == 2:
            raise UserError("stopped")
        return sweep(fold, distance, size, progress)

    monkeypatch.setattr(sweeps, "sweep", stop_the_second)
    assert [reproduce()[0] for _ in range(3)] == [1, 0, 0]
    assert started == [("thesis", 4), ("thesis", 8), ("thesis", 8), ("pearson", 8)]
    assert (tmp_path / "out/points.csv").read_text() == (tmp_path / "whole/points.csv").read_text()


def test_a_folder_is_not_shared_between_experiments(reproduce, tmp_path):
    reproduce()
    before = (tmp_path / "out/points.csv").read_text()
    for change, cause in [
        ("--dataset synthetic:101", "other data"),
        ("--rounds 4", "--rounds 3, not 4"),
        ("--sample 10", "--sample 100, not 10"),
    ]:
        code, output = reproduce(change)
        assert code == 1 and cause in output.err.splitlines()[-1]
    (tmp_path / "out/parts/seed0-controls.json").write_text("[{")
    assert "seed0-controls.json is damaged" in reproduce()[1].err
    assert (tmp_path / "out/points.csv").read_text() == before


def test_node_processes_agree_with_the_in_memory_cluster(reproduce, tmp_path):
    code, output = reproduce("--rounds 15 --json all.json", "--dataset synthetic:300", check=True)
    check = json.loads((tmp_path / "all.json").read_text())["check"]
    assert code == 0 and check["agrees"] and "They agree" in output.out
    assert (check["processes"]["nodes"], check["processes"]["rounds"]) == (2, 15)


def test_the_report_is_written_even_if_no_process_starts(reproduce, tmp_path, monkeypatch):
    def refuse(_):
        raise UserError("no port")

    monkeypatch.setattr(command, "on_processes", refuse)
    code, output = reproduce(check=True)
    assert code == 1 and "no port" in output.err
    assert "No point was checked" in (tmp_path / "out/report.html").read_text()


def test_without_filmtrust_the_default_is_synthetic_and_says_so(reproduce, monkeypatch):
    def offline(name):
        if name == "filmtrust":
            raise UserError("no network")
        return load_dataset("synthetic:100")

    monkeypatch.setattr(options, "load_dataset", offline)
    code, output = reproduce(source="")
    assert code == 0 and "no network" in output.err and output.out.startswith("synthetic")


def test_data_in_which_nothing_can_be_predicted(reproduce, tmp_path):
    (tmp_path / "apart.csv").write_text("user,item,rating\na,x,1\na,y,2\nb,z,3\n")
    assert reproduce(source="--ratings apart.csv", draw=True)[0] == 0
    points = pl.read_csv(tmp_path / "out/points.csv")
    assert points["mae"].count() == 0 and points["coverage"].max() == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (f"{SOURCE} --sizes 10,0", "--sizes takes whole numbers"),
        (f"{SOURCE} --json missing/all.json", "there is no folder missing"),
        (f"{SOURCE} --out single.csv", "single.csv"),
        ("--ratings single.csv", "a second rating"),
        (f"{SOURCE} --scale 0 1e9", "setting scale"),
        ("--scale 1 5", "--scale goes with"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(reproduce, tmp_path, arguments, cause):
    (tmp_path / "single.csv").write_text("user,item,rating\na,x,1\nb,x,2\n")
    code, output = reproduce(arguments, source="")
    assert code == 1 and cause in output.err.splitlines()[-1]
    assert not (tmp_path / "out").exists()
