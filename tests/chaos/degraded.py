"""Accuracy and coverage of ten node processes while messages are lost or a node is down."""

import argparse
import tempfile
from pathlib import Path

from loadgen import options
from loadgen.display import figure, print_table, say
from loadgen.evaluation import driver
from tests.chaos.rig import Rig

NODES = 10
SETTLE_SECONDS = 120


def measure(rig, task, title):
    say(f"== {title}")
    plan = driver.Plan(list(driver.METHODS), [None], {}, None, 0, SETTLE_SECONDS)
    with rig.door.client(retries=12) as client:
        report = driver.evaluate(client, task, plan)
    return [
        [
            title,
            method,
            *(figure(scores[name]) for name in ("mae", "rmse", "coverage", "personalised")),
            figure(scores["partial"] / report["test"]),
            figure(report["seconds"]["converge"], ".0f") if report["settled"] else "never",
        ]
        for method, scores in report["methods"].items()
    ]


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos.degraded", description=__doc__)
    parser.add_argument("--dataset", default="filmtrust")
    source, parts = options.read_split(parser.parse_args().dataset, None, None, None, "holdout")
    task = driver.Task.of(source, parts, None, with_links=True)
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), NODES) as rig:
        rows = measure(rig, task, "no fault")
        for rig.network.loss in (0.1, 0.3):
            rows += measure(rig, task, f"{rig.network.loss:.0%} of messages lost")
        rig.network.loss = 0
        rig.nodes[0].kill()
        rig.wait_whole()
        rows += measure(rig, task, f"1 of {NODES} nodes down")
        assert not rig.crashes(), rig.crashes()[0]
    headings = "fault", "method", "MAE", "RMSE", "coverage", "personalised", "partial", "settled, s"
    print_table(headings, rows, names=2)


main()
