"""The commands against real node processes."""

import signal
import subprocess
import sys

import orjson
import polars as pl
import psutil
import pytest

from loadgen.evaluation import driver
from loadgen.local import LocalCluster
from tests.support.cluster import until
from trustmesh import Client

SMALL = "synthetic:300:9000"


def test_evaluate_beats_the_baselines_and_leaves_its_training_ratings(
    cluster, client, loadgen, tmp_path
):
    result = tmp_path / "result.json"
    command = "evaluate", "--dataset", SMALL, "--cluster", cluster.url, "--top", 5, "--json", result
    code, out, _ = loadgen(*command)
    report = orjson.loads(result.read_bytes())
    blend, thesis = report["methods"]["blend"], report["methods"]["thesis"]
    assert (code, blend["coverage"], report["settled"]) == (0, 1, True)
    assert "synthetic" in out
    assert blend["rmse"] < report["baselines"]["biases"]["rmse"]
    assert thesis["rmse"] < report["baselines"]["global mean"]["rmse"]
    assert report["overlay_quality"] > 0.95
    assert client.status().ratings == report["train"]


def test_an_export_restores_ratings_events_items_links_and_learned_trust(
    cluster, client, loadgen, tmp_path
):
    ids = ["=1+1", "007", "a,b", '"q"', "日本", "<b>", " padded "]
    client.configure(scale=[-10, 10], neighbours=7)
    client.add_ratings((user, item, len(user + item) / 3) for user in ids[1:] for item in ids)
    client.add_ratings([("undated", "heat", 1, None)])
    client.add_events((name, name, name, at or None, at / 7) for at, name in enumerate(ids))
    client.record("now", "heat")
    client.add_items((item, f"@{item}", ["x|y", item]) for item in ids)
    client.add_items([("untitled", None, []), ("heat", "Heat, 1995", [])])
    client.add_links([(ids[0], ids[1]), (ids[1], ids[2]), (ids[4], ids[0], 0.1 + 0.2)])
    client.wait_until_settled(60)
    client.feedback(client.ask(ids[0], "x|y").ticket, 3.3)

    def everything():
        frames = (client.export(kind) for kind in ("ratings", "links", "items", "events"))
        return [sorted(frame.rows()) for frame in frames], client.settings()

    before = everything()
    assert before[0][1][1][2] is not None
    files = [tmp_path / name for name in ("ratings.csv", "links.csv", "items.csv")]
    rest = "--trust", files[1], "--items", files[2], "--cluster", cluster.url
    rest += "--events", tmp_path / "events.csv"
    assert loadgen("export", files[0], *rest)[0] == 0
    assert loadgen("reset", "--yes", "--cluster", cluster.url)[0] == 0
    assert loadgen("load", "--ratings", files[0], *rest, "--wait")[0] == 0
    assert everything() == before


@pytest.mark.parametrize("with_ratings_file", [False, True])
def test_a_cluster_of_events_alone_is_restored(
    cluster, client, loadgen, tmp_path, with_ratings_file
):
    client.configure(neighbours=7)
    client.record("u", "i", "purchase", time=5)
    rest = "--events", tmp_path / "events.csv", "--cluster", cluster.url
    ratings = [tmp_path / "ratings.csv"] * with_ratings_file
    assert loadgen("export", *ratings, *rest)[0] == 0
    client.reset()
    assert loadgen("load", *(f"--ratings={path}" for path in ratings), *rest)[0] == 0
    assert client.export("events").rows() == [("u", "i", "purchase", 5, 1)]
    assert client.settings()["neighbours"] == 7


def test_a_file_without_times_invents_none(cluster, client, loadgen, tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\nu,i,3\n")
    assert loadgen("load", "--ratings", tmp_path / "r.csv", "--cluster", cluster.url)[0] == 0
    assert client.export().rows() == [("u", "i", 3, None)]


def test_a_file_and_json_give_the_same_answers(cluster, client, loadgen, tmp_path):
    rows = [(u, i, 1 + (u * i + u) % 5) for u in range(15) for i in range(15) if (u + i) % 4]
    pairs = [(u, i) for u in range(15) for i in range(15) if not (u + i) % 4]
    pl.DataFrame(rows, ["user", "item", "rating"], orient="row").write_csv(tmp_path / "r.csv")

    def answers():
        client.wait_until_settled(60)
        both = (client.predict_many(pairs, method=method) for method in ("thesis", "blend"))
        return [frame["rating"].to_list() for frame in both]

    assert loadgen("load", "--ratings", tmp_path / "r.csv", "--cluster", cluster.url)[0] == 0
    thesis, blend = answers()
    client.reset()
    body = [{"user": user, "item": item, "rating": rating} for user, item, rating in rows]
    client.request("POST", "/ratings", body=body)
    assert answers() == [pytest.approx(thesis, abs=1e-4), pytest.approx(blend, abs=0.1)]


def test_a_node_that_dies_during_an_evaluation_stays_in_the_denominator(
    loadgen, tmp_path, monkeypatch
):
    with LocalCluster(2) as cluster:
        cluster.wait_ready()
        predict = driver._predict

        def kill_then_predict(*arguments):
            cluster.nodes[0].kill()
            return predict(*arguments)

        monkeypatch.setattr(driver, "_predict", kill_then_predict)
        monkeypatch.setattr(driver, "MAX_DEADLINE", 1)
        result = tmp_path / "result.json"
        options = "--methods", "thesis", "--cluster", cluster.url, "--json", result
        code, out, err = loadgen("evaluate", "--dataset", SMALL, *options)
    thesis = orjson.loads(result.read_bytes())["methods"]["thesis"]
    assert code == 0
    assert thesis["partial"] > 50
    assert thesis["coverage"] < 0.8
    assert "Warning: thesis" in out + err


def test_ctrl_c_leaves_no_process_and_the_ratings_are_there_at_the_next_start(tmp_path):
    command = [sys.executable, "-m", "loadgen", "up", "--port", "0", "--data", tmp_path, "--nodes"]
    for nodes, known in (("2", {}), ("1", {"2": 2})):
        with subprocess.Popen([*command, nodes], stdout=subprocess.PIPE, text=True) as up:
            try:
                client = Client(up.stdout.readline().split()[0])
                assert client.ratings("u") == known
                client.rate("u", nodes, int(nodes))
                children = psutil.Process(up.pid).children()
                assert len(children) == int(nodes) + 1
            finally:
                up.send_signal(signal.SIGINT)
        assert up.returncode == 0
        until(lambda children=children: not any(child.is_running() for child in children), 5)
