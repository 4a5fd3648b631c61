import json

import polars as pl
import pytest

from loadgen.main import run
from loadgen.simulation.model import Model
from loadgen.simulation.studies import STUDIES, RunCache


def test_it_writes_plots_tables_and_json_that_agree(tmp_path, capsys):
    out, report = tmp_path / "new" / "out", tmp_path / "report.json"
    options = "--agents 12 --steps 4 --graph scale-free --study selfish --study network"
    assert run(["simulate", "--out", str(out), "--json", str(report), *options.split()]) == 0
    assert "in memory" in capsys.readouterr().out
    assert [path.read_bytes()[:4] for path in out.glob("*.png")] == [b"\x89PNG"] * 2
    result = json.loads(report.read_text())
    assert (result["model"]["agents"], result["model"]["graph"]) == (12, "scale-free")
    table = pl.read_csv(out / "selfish.csv").rename({"selfish": "value"})
    assert table.to_dicts() == result["studies"]["selfish"]
    within = pl.read_csv(out / "network.csv").filter(user_profile=pl.col("friend_profile"))
    assert within["trust"].mean() == pytest.approx(result["studies"]["network"]["within"])


@pytest.mark.parametrize("name", STUDIES)
def test_every_study_runs_on_the_smallest_society(name):
    points = RunCache(Model(agents=10, steps=2), seeds=[0, 1]).points(STUDIES[name])
    assert {point.value for point in points} == set(STUDIES[name].values)
    assert all(point.low <= point.utility <= point.high for point in points)


@pytest.mark.parametrize(
    "options",
    ["--known 11", "--products 3", "--beta nan", "--degree 100", "--selfish 1", "--study weather"],
)
def test_a_bad_setting_gets_one_line_and_writes_nothing(options, tmp_path, capsys):
    assert run(["simulate", "--out", str(tmp_path / "out"), *options.split()]) != 0
    (line,) = capsys.readouterr().err.splitlines()
    assert options.split()[0].lstrip("-") in line
    assert not (tmp_path / "out").exists()
