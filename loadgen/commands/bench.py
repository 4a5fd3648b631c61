import os
import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from loadgen import options
from loadgen.bench import changes, extremes, friends, growth, job, peers, serving, writes
from loadgen.bench.results import Measure, show
from loadgen.bench.traffic import Traffic
from loadgen.data.split import Protocol
from loadgen.display import say
from loadgen.errors import UserError
from loadgen.evaluation.driver import Task
from loadgen.local import MAX_NODES

USUAL = ("job", "direct", "door", "ask")
PARTS = (
    *USUAL,
    "extremes",
    "nodes",
    "together",
    "tenfold",
    "restart",
    "failover",
    "write",
    "stream",
)


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    columns: options.ColumnsOption = None,
    parts: Annotated[
        str, typer.Option(metavar="A,B", help=f"Any of {', '.join(PARTS)}.")
    ] = ",".join(USUAL),
    libraries: Annotated[
        str | None,
        typer.Option(
            "--peers",
            metavar="A,B",
            help=f"Any of {', '.join(peers.WAYS)}. Default: all installed.",
        ),
    ] = None,
    nodes: Annotated[
        str, typer.Option(metavar="N,M", help="Cluster sizes for `nodes`, `together` and `write`.")
    ] = "1,4,16",
    baseline: Annotated[
        Path | None,
        typer.Option(
            metavar="PYTHON",
            exists=True,
            dir_okay=False,
            help="The interpreter of another installation, whose servers are measured too in "
            "`nodes`, `restart`, `failover`, `write` and `stream`.",
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, max=100)] = 3,
    seconds: Annotated[float, typer.Option(min=0.01, max=600, help="Of each burst of calls.")] = 1,
    seed: options.SeedOption = 0,
    json: options.JsonOption = None,
) -> None:
    """Measure speed and memory on local node processes, beside the central libraries.

    With no source it uses synthetic data. The libraries come with `pip install 'trustmesh[bench]'`.
    """
    wanted, counts = _chosen("--parts", parts, PARTS), _counts(nodes)
    names = list(peers.WAYS) if libraries is None else _chosen("--peers", libraries, peers.WAYS)
    if "job" in wanted and (absent := [name for name in names if not peers.installed(name)]):
        advice = f"not installed: {', '.join(absent)}; they come with the `bench` extra"
        if libraries is not None:
            raise UserError(advice)
        say(f"Left out, as {advice}.")
    options.check_writable(json)
    dataset = dataset or (None if ratings else "synthetic")
    source, split = options.read_split(
        dataset, ratings, None, None, Protocol.HOLDOUT, seed, columns
    )
    task, traffic = Task.of(source, split, None, with_links=False), Traffic(seconds, repeats)

    def compared(measure: Callable[[str], Iterable[Measure]]) -> Iterable[Measure]:
        yield from measure(sys.executable)
        for one in measure(str(baseline.absolute())) if baseline else ():
            yield replace(one, name=f"{one.name}, baseline")

    work: dict[str, Callable[[], Iterable[Measure]]] = {
        "job": lambda: job.measure(task, list(filter(peers.installed, names)), repeats),
        "direct": lambda: serving.measure(task, 1, traffic),
        "door": lambda: serving.measure(task, 3, traffic),
        "ask": lambda: () if source.links is None else friends.measure(task, source.links, traffic),
        "extremes": lambda: extremes.measure(task, traffic),
        "nodes": lambda: compared(partial(growth.by_nodes, task, counts)),
        "together": lambda: growth.together(counts),
        "tenfold": lambda: growth.by_data(task),
        "restart": lambda: compared(partial(changes.restart, task)),
        "failover": lambda: compared(partial(changes.failover, task)),
        "write": lambda: compared(partial(writes.one_write, task, counts)),
        "stream": lambda: compared(partial(writes.stream, task)),
    }
    label, cores = source.ratings.label, os.cpu_count()
    print(f"{label}: {task.train.height:,} ratings, {task.test.height:,} hidden; {cores} cores\n")
    report = {}
    for part in wanted:
        say(f"Measuring `{part}`.")
        if measures := list(work[part]()):
            show(part, measures)
        else:
            say(f"{label} has no links to ask through.")
        report[part] = {one.name: one.document() for one in measures}
        options.write_json(json, {"data": label, "cores": cores, "parts": report})


def _chosen(option: str, text: str, known: Iterable[str]) -> list[str]:
    names = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if not set(names) <= set(known):
        raise UserError(f"{option} takes any of {', '.join(known)}, not {text!r}")
    return names


def _counts(text: str) -> list[int]:
    parts = text.replace(",", " ").split()
    if not parts or not set(parts) <= set(map(str, range(1, MAX_NODES + 1))):
        raise UserError(f"--nodes takes whole numbers from 1 to {MAX_NODES}, not {text!r}")
    return list(map(int, parts))
