"""How long node processes take to settle over a slow network, and beside a silent node."""

import argparse
import tempfile
import time
from pathlib import Path

from loadgen import options
from loadgen.bench.job import fill
from loadgen.evaluation.driver import Task
from tests.chaos.rig import Rig
from tests.support.cluster import call, until

LATENCY, LATENCY_NODES = 0.02, 4
SILENCE_NODES, SWEEPS = 8, 10
_MODEL_MESSAGES = {"Feed", "Exchange", "Sample", "GetProfiles", "GetItemRows"}


def seconds_to_settle(rig, task):
    with rig.door.client(retries=12) as client:
        client.reset()
        fill(client, task)
        started = time.monotonic()
        client.wait_until_settled()
        return time.monotonic() - started


def seconds_to_sweep(rig, task, silent):
    """Until every other node has made `SWEEPS`. A silent node still gossips and stores rows."""

    def sweeps(node):
        lines = call(node.url, "GET", "/metrics").data.decode().splitlines()
        found = [line.split()[1] for line in lines if line.startswith("trustmesh_sweeps_total")]
        return float(found[0]) if found else 0

    with rig.door.client(retries=12) as client:
        client.reset()
        client.configure(scale=task.scale)
        client.wait_until_settled()
        rig.network.hold = lambda kind, *ends: kind in _MODEL_MESSAGES and silent in ends
        fill(client, task)
    started = time.monotonic()
    others = [node for node in rig.nodes if node.id != silent]
    until(lambda: all(sweeps(node) >= SWEEPS for node in others), seconds=900, period=0.25)
    rig.network.heal()
    return time.monotonic() - started


def main():
    parser = argparse.ArgumentParser("python -m tests.chaos.slow", description=__doc__)
    parser.add_argument("--dataset", default="epinions")
    source, parts = options.read_split(parser.parse_args().dataset, None, None, None, "holdout")
    task, ratios = Task.of(source, parts, None, with_links=False), []

    def report(title, slowed, usual):
        print(f"{title}: {slowed:.1f} s against {usual:.1f} s, {slowed / usual:.2f} times")
        ratios.append(slowed / usual)

    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), LATENCY_NODES) as rig:
        usual = seconds_to_settle(rig, task)
        rig.network.latency = LATENCY
        report(f"Settling with {LATENCY * 1000:g} ms added", seconds_to_settle(rig, task), usual)
    with tempfile.TemporaryDirectory() as folder, Rig(Path(folder), SILENCE_NODES) as rig:
        usual, (first, *_, last) = (
            seconds_to_sweep(rig, task, None),
            sorted(n.id for n in rig.nodes),
        )
        for title, node in (("the aggregator", first), ("another node", last)):
            report(f"{SWEEPS} sweeps, {title} silent", seconds_to_sweep(rig, task, node), usual)
    if max(ratios) > 2:
        raise SystemExit("Learning was more than twice as slow.")


main()
