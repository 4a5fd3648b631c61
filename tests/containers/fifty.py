"""The full run, `make cluster-50`: fifty replicas measured, then scaled from 5 to 50 to 3.

It wants the machine to itself. The exit status is 1 if a limit is missed.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import orjson
import polars as pl
import psutil

from loadgen import loader, options
from loadgen.data.matrix import Indexed
from loadgen.display import Stage, print_table
from loadgen.errors import UserError
from loadgen.evaluation.driver import Task
from loadgen.evaluation.scores import Scorer
from node.wire.limits import MAX_DEADLINE
from tests.containers.stack import NoEngine, Stack, build, ratings_of, wait_for

TTLS = (0, 1, 2)
BANDS = {"mae": 0.02, "coverage": 0.03}
"""How far `thesis` may be from its figures on four processes."""
BATCH = 10_000
"""Pairs that fifty nodes on two cores answer at ttl 2 within the longest deadline."""
SINGLE_PREDICTIONS = 200
IDLE_SECONDS = 60
"""Two whole periods of the health checks."""
MEMORY_PERIOD = 5
"""Seconds between readings, each of which costs the engine a call for every container."""
PATIENCE = 900


class Figures:
    def __init__(self):
        self.rows = {}
        self.details = {}

    def add(self, name, value, most=None):
        met = most is None or (value is not None and value <= most)
        self.rows[name] = {"value": value, "most": most, "met": bool(met)}

    def show(self):
        def text(number):
            return "" if number is None else f"{round(number, 3):,}"

        rows = [
            [name, text(row["value"]), text(row["most"]), "" if row["met"] else "MISSED"]
            for name, row in self.rows.items()
        ]
        print_table(["figure", "measured", "at most", ""], rows)


def evaluate(dataset, *arguments):
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        command = ["evaluate", "--dataset", dataset, "--timeout", PATIENCE, "--json", report]
        subprocess.run(
            map(str, [sys.executable, "-m", "loadgen", *command, *arguments]), check=True
        )
        return orjson.loads(report.read_bytes())


def count_faults(stack, figures, phase, most):
    events = stack.events()
    figures.details[f"log events, {phase}"] = counts = Counter(one["event"] for one in events)
    figures.add(f"live nodes declared dead, {phase}", counts["member dead"], most)
    errors = [one for one in events if one["level"] == "error"]
    figures.details[f"first errors, {phase}"] = errors[:5]
    figures.add(f"errors logged, {phase}", len(errors), 0)
    restarts = sum(container.attrs["RestartCount"] for container in stack.containers())
    figures.add(f"containers restarted, {phase}", restarts, 0)


def measure_evaluation(stack, figures, dataset, nodes):
    readings = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(evaluate, dataset, "--cluster", stack.url)
        while not running.done():
            wait([running], MEMORY_PERIOD)
            readings.append(stack.usage()[1])
    figures.details["evaluate"] = report = running.result()
    figures.add("evaluate: most memory, all containers, GiB", max(readings) / 2**30, 8)
    for step, seconds in report["seconds"].items():
        if step in ("load", "converge", "predict", "total"):
            figures.add(f"evaluate: {step}, s", seconds, 600 if step == "total" else None)
    figures.add("evaluate: ended unsettled", int(not report["settled"]), 0)
    figures.add("evaluate: nodes missing at the end", nodes - report["nodes_at_end"], 0)
    spoiled = sum(one["failed"] + one["partial"] for one in report["methods"].values())
    figures.add("evaluate: failed or partial answers", spoiled, 0)
    figures.add("overlay quality", report["overlay_quality"])
    figures.add("blend: RMSE", report["methods"]["blend"]["rmse"])
    figures.add("peer traffic a node, MiB", report["bytes"] / nodes / 2**20)
    figures.add("peer requests a node", report["messages"] // nodes)


def measure_thesis(client, figures, task, reference):
    scorer = Scorer(Indexed.of(task.train), task.test, task.scale)
    pairs = task.test.select("user", "item")
    for ttl in TTLS:
        with Stage(f"Predicting with thesis at ttl {ttl}"):
            asked = {"method": "thesis", "ttl": ttl, "deadline": MAX_DEADLINE, "keep_going": True}
            answers = pl.concat(
                client.predict_many(some, **asked) for some in pairs.iter_slices(BATCH)
            )
        figures.add(f"thesis ttl {ttl}: partial answers", answers["partial"].sum(), 0)
        scores, expected = scorer.predictions(answers), reference[f"thesis ttl={ttl}"]
        for name, band in BANDS.items():
            figures.add(f"thesis ttl {ttl}: {name}", scores[name])
            gap = abs(scores[name] - expected[name])
            figures.add(f"thesis ttl {ttl}: {name}, gap to 4 nodes", gap, band)


def measure_latency(client, figures, task):
    for ttl in TTLS:
        pairs = task.test.select("user", "item").sample(SINGLE_PREDICTIONS, seed=ttl)
        milliseconds, partial = [], 0
        for user, item in pairs.rows():
            started = time.perf_counter()
            partial += client.predict(user, item, method="thesis", ttl=ttl).partial
            milliseconds.append(1000 * (time.perf_counter() - started))
        for percent in (50, 95):
            value = np.percentile(milliseconds, percent)
            figures.add(f"one prediction at ttl {ttl}: p{percent}, ms", value)
        figures.add(f"one prediction at ttl {ttl}: partial answers", partial, 0)


def measure_rest(stack, figures):
    stack.client.wait_until_settled(PATIENCE)
    figures.add("neighbour (ARP) entries", stack.neighbour_entries(), 1024)
    with Stage("Idling"):
        (before, memory), started = stack.usage(), time.monotonic()
        machine = psutil.cpu_percent(IDLE_SECONDS) / 100 * psutil.cpu_count()
        (after, _), ended = stack.usage(), time.monotonic()
    figures.add("memory after the ttl 2 batch, all containers, GiB", memory / 2**30, 8)
    figures.add("idle CPU, all containers, cores", (after - before) / (ended - started), 0.4)
    figures.add("idle CPU, whole machine, cores", machine)


def measure(figures, dataset, nodes, task):
    ttls = ",".join(map(str, TTLS))
    reference = evaluate(dataset, "--nodes", 4, "--methods", "thesis", "--ttl", ttls)
    figures.details["four nodes"] = reference
    with Stack() as stack:
        with Stage(f"Starting {nodes} replicas") as stage:
            stack.up(nodes)
            wait_for(stack.client, nodes, seconds=PATIENCE)
        figures.add(f"from `up` to {nodes} ready, s", stage.seconds)
        try:
            measure_evaluation(stack, figures, dataset, nodes)
            measure_latency(stack.client, figures, task)
            measure_thesis(stack.client, figures, task, reference["methods"])
            measure_rest(stack, figures)
        finally:
            count_faults(stack, figures, "joining and evaluating", 0)


def scale(figures, nodes, task):
    loaded = task.train.select("user", "item", "rating").sort("user", "item")
    with Stack() as stack:
        stack.up(5)
        wait_for(stack.client, 5)
        stack.client.configure(scale=task.scale)
        loader.send(stack.client, task.train)
        stack.client.wait_until_settled(PATIENCE)
        for size in (5, nodes, 3):
            with Stage(f"Scaling to {size}") as stage:
                stack.up(size)
                wait_for(stack.client, size, loaded.height, PATIENCE)
            if size != 5:
                figures.add(f"scaling to {size}, until three copies are in place, s", stage.seconds)
                count_faults(stack, figures, f"scaling, at {size}", None)
            differing = set(ratings_of(stack.client).rows()) ^ set(loaded.rows())
            figures.add(f"ratings that differ from those loaded, at {size}", len(differing), 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="epinions")
    parser.add_argument("--nodes", type=int, default=50)
    parser.add_argument("--only", choices=["measure", "scale"], help="one half of the run")
    parser.add_argument("--json", type=Path, default=Path("cluster-50.json"))
    given = parser.parse_args()

    with Stage("Building the image"):
        build()
    source, parts = options.read_split(given.dataset, None, None, None, "leave-one-out")
    task, figures = Task.of(source, parts, None, with_links=False), Figures()
    try:
        if given.only != "scale":
            measure(figures, given.dataset, given.nodes, task)
        if given.only != "measure":
            scale(figures, given.nodes, task)
    finally:
        figures.show()
        options.write_json(given.json, {"figures": figures.rows, "details": figures.details})
    return 0 if all(row["met"] for row in figures.rows.values()) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (NoEngine, UserError) as error:
        sys.exit(str(error))
