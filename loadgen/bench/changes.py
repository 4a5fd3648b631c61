"""What a restart, a failover and a join do to a settled cluster's answers, and what they cost."""

import time
from collections.abc import Callable, Iterator

from loadgen.bench.job import settled_cluster, spent
from loadgen.bench.quality import Quality, QualityProbe
from loadgen.bench.results import SECONDS, Measure
from loadgen.evaluation.driver import Task
from loadgen.local import LocalCluster

RESTART_NODES, FAILOVER_NODES = 4, 8


def restart(task: Task, python: str) -> Iterator[Measure]:
    with settled_cluster(task, RESTART_NODES, python) as cluster:
        probe = QualityProbe(cluster.client(retries=0), task.test)
        for node in cluster.nodes:
            node.kill()

        def start_all() -> None:
            for node in cluster.nodes:
                node.restart()

        yield _watch(f"all {RESTART_NODES} nodes killed and started", cluster, probe, start_all)


def failover(task: Task, python: str) -> Iterator[Measure]:
    with settled_cluster(task, FAILOVER_NODES, python) as cluster:
        client, probe = cluster.client(), QualityProbe(cluster.client(retries=0), task.test)
        lost = cluster.nodes[0]

        def kill() -> None:
            lost.kill()
            while client.status().nodes == FAILOVER_NODES:
                time.sleep(0.2)

        changes: dict[str, Callable[[], object]] = {
            f"one of {FAILOVER_NODES} nodes killed": kill,
            "that node started again": lost.restart,
            "one node added": cluster.add,
        }
        for name, change in changes.items():
            before = client.status()
            measure = _watch(name, cluster, probe, change)
            after = client.status()
            if any(member.fed_ratings is not None for member in after.members):
                fed = spent(before, after, "fed_ratings")
                measure.beside["ratings fed again, over all"] = fed / task.train.height
            measure.beside["MiB moved"] = spent(before, after, "bytes") / 2**20
            yield measure


def _watch(
    name: str, cluster: LocalCluster, probe: QualityProbe, change: Callable[[], object]
) -> Measure:
    """The figure is the time from the change until no answer is refused or partial.

    If none was, it is the longest wait for one, since a server retries for its caller.
    """
    started = time.perf_counter()
    with probe.watching() as quality:
        change()
        cluster.wait_ready()
        cluster.client().wait_until_settled()
        settled = time.perf_counter() - started
    beside = quality.figures() | {"s until settled": settled}
    return Measure(name, SECONDS, [_disturbed(quality, started)], beside)


def _disturbed(quality: Quality, started: float) -> float:
    if not (quality.refused or quality.partial):
        return quality.slowest
    return quality.whole_since - started if quality.whole_since else float("inf")
