"""The benchmark's arithmetic and its load generator. Nothing here depends on speed."""

import sys

import orjson
import pytest

from loadgen.bench import peers
from loadgen.bench.results import Measure
from loadgen.bench.traffic import Traffic, request


def test_a_ratio_is_above_one_when_ours_is_better_and_spans_worst_to_best():
    ours, theirs = Measure("ours", "s", [1, 2, 4]), Measure("theirs", "s", [8, 10, 12])
    assert ours.over(theirs).document() == {"unit": "x", "median": 5, "least": 2, "most": 12}
    ours, theirs = Measure("ours", "calls/s", [30]), Measure("theirs", "calls/s", [60])
    assert ours.over(theirs).document()["median"] == 0.5


def test_refusals_count_as_errors_and_not_as_throughput(cluster, client):
    traffic, address = Traffic(seconds=0.2, repeats=2), cluster.bootstrap.address
    good = traffic.measure("good", address, [request("GET", "/predict", {"item": "a b"})], 4)
    bad = traffic.measure("bad", address, [request("GET", "/predict", {})], 4)
    assert (good.beside["errors"], bad.values) == (0, [0, 0])
    assert min(good.values) > 0
    assert bad.beside["errors"] >= 8


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--parts=all", "--parts takes"),
        ("--peers=Gorse", "--peers takes"),
        ("--nodes=0", "--nodes"),
    ],
)
def test_a_mistake_is_named(loadgen, option, complaint):
    code, _, err = loadgen("bench", option)
    assert code == 1
    assert complaint in err


def test_the_parts_run_on_small_data_without_errors(loadgen, tmp_path, monkeypatch):
    monkeypatch.setattr(peers, "installed", lambda name: False)
    monkeypatch.setattr("loadgen.bench.friends.QUERIES", 20)
    monkeypatch.setattr("loadgen.bench.serving.SAMPLE", 200)
    result = tmp_path / "bench.json"
    options = "--repeats", 1, "--seconds", 0.02, "--parts", "job,direct,ask", "--json", result
    code, out, err = loadgen("bench", "--dataset", "synthetic:100:2000", *options)
    parts = orjson.loads(result.read_bytes())["parts"]
    assert code == 0
    assert "synthetic" in out
    assert "not installed" in err
    assert parts["job"]["whole job"]["coverage"] == 1
    assert parts["ask"]["GET /ask, one caller"]["answered"] > 0
    assert {one["errors"] for one in parts["direct"].values() if "errors" in one} == {0}


def test_changes_and_writes_are_measured_beside_a_baseline(loadgen, tmp_path, monkeypatch):
    for name, value in {
        "changes.RESTART_NODES": 1,
        "changes.FAILOVER_NODES": 2,
        "writes.WRITES": 2,
        "writes.STREAM_NODES": 1,
        "writes.STREAM_RATE": 20,
        "writes.STREAM_SECONDS": 1,
    }.items():
        monkeypatch.setattr(f"loadgen.bench.{name}", value)

    def measure(*options):
        options += "--dataset", "synthetic:100:2000", "--nodes", 2, "--json", tmp_path / "out.json"
        assert loadgen("bench", *options)[0] == 0
        return orjson.loads((tmp_path / "out.json").read_bytes())["parts"]

    restarts = measure("--parts", "restart", "--baseline", sys.executable)["restart"]
    assert [name.endswith("baseline") for name in restarts] == [False, True]
    assert all(0 < one["median"] < 60 for one in restarts.values())
    parts = measure("--parts", "failover,write,stream")
    assert parts["failover"]["one node added"]["ratings fed again, over all"] > 0
    assert parts["write"]["one rating on 2 node(s)"]["messages"] > 0
    assert parts["stream"]["settling after 1 s of writes"]["errors"] == 0
