import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from loadgen import loader, options, settings
from loadgen.data.split import Protocol
from loadgen.display import Stage, say
from loadgen.errors import UserError
from loadgen.evaluation import driver
from loadgen.evaluation.report import print_report
from loadgen.local import DEFAULT_NODES, MAX_NODES, LocalCluster
from node.wire.limits import MAX_N, MAX_TTL
from trustmesh import Client


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    train: options.TrainOption = None,
    test: options.TestOption = None,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    protocol: options.ProtocolOption = Protocol.LEAVE_ONE_OUT,
    seed: options.SeedOption = 0,
    nodes: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_NODES, metavar="N", help="Start a local cluster this large."),
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="URL", help="Use this cluster; it must hold no live data.")
    ] = None,
    methods: Annotated[str, typer.Option(metavar="A,B")] = "thesis,blend",
    ttl: Annotated[
        str | None,
        typer.Option(metavar="T", help="One range, or a list: 0,1,2. Default: each method's own."),
    ] = None,
    neighbours: Annotated[
        int | None, typer.Option(metavar="K", help="Size of each neighbourhood.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting; may be repeated."),
    ] = None,
    links: Annotated[bool, typer.Option(help="Load a named set's declared links too.")] = True,
    top: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_N, metavar="N", help="Also measure top-N recommendations."),
    ] = None,
    timeout: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="Longest wait for settling.")
    ] = 3600,
    json: options.JsonOption = None,
) -> None:
    """Hide some ratings, and measure how well a cluster predicts them.

    With neither --nodes nor --cluster, it uses the cluster at 127.0.0.1:8080 if there is one whose
    settings nobody has changed, and else starts a local one. It refuses a cluster that holds live
    data.
    """
    started = time.monotonic()
    wanted = settings.parse(changes or [])
    if "scale" in wanted:
        raise UserError("give the scale as --scale LOW HIGH")
    if neighbours is not None:
        wanted["neighbours"] = neighbours
    settings.check(wanted)
    plan = driver.Plan(_methods(methods), _ttls(ttl), wanted, top, seed, timeout)
    options.check_writable(json)

    with _cluster(nodes, cluster) as (client, local):
        with Stage("Reading") as reading:  # while the nodes start
            source, parts = options.read_split(
                dataset, ratings, train, test, protocol, seed, columns, skip_bad_rows, scale
            )
            task = driver.Task.of(source, parts, scale, links)
        seconds = {"read": reading.seconds, "start": 0.0}
        if local:
            with Stage("Starting nodes", len(local.nodes)) as stage:
                local.wait_ready(progress=stage.reach)
            seconds["start"] = stage.seconds
        try:
            measured = driver.evaluate(client, task, plan)
        finally:
            # The logs are about to go with the temporary folder.
            for server in [local.bootstrap, *local.nodes] if local else []:
                if not server.running:
                    say(server.exit_reason())
        seconds |= {**measured["seconds"], "total": time.monotonic() - started}
        report = {
            "data": source.ratings.label,
            "protocol": "given files" if test else protocol.value,
            "seed": seed,
            **measured,
            "seconds": seconds,
        }
        print_report(report)
        options.write_json(json, report)
        if not local:
            say(f"The training ratings stay in {client.url}; `loadgen reset` empties it.")


@contextmanager
def _cluster(nodes: int | None, url: str | None) -> Iterator[tuple[Client, LocalCluster | None]]:
    if nodes and url:
        raise UserError("give --nodes or --cluster, not both")
    if not nodes:
        try:
            client, status = loader.connect(url or options.DEFAULT_CLUSTER)
        except loader.NoCluster as error:
            if url:
                raise
            say(f"No cluster to use ({error.cause}).")
        else:
            status = loader.counted(client, status)
            if status.purpose == "live" and not status.empty:
                raise UserError(
                    f"{client.url} holds live data; give --nodes N to evaluate on a local "
                    "cluster, or empty it with `loadgen reset`"
                )
            with client:
                if url or status.purpose == "evaluation" or settings.are_default(client.settings()):
                    say(f"Using the cluster at {client.url}, with {status.nodes} node(s).")
                    yield client, None
                    return
            say(f"Leaving {client.url} alone, as its settings were changed; --cluster resets it.")
    with LocalCluster(nodes or DEFAULT_NODES) as local, local.client() as client:
        say(f"Starting a local cluster at {local.url}, with {len(local.nodes)} node(s).")
        yield client, local


def _methods(text: str) -> list[str]:
    names = list(dict.fromkeys(text.replace(",", " ").split()))
    if not names or not set(names) <= set(driver.METHODS):
        raise UserError(
            f"--methods takes {' or '.join(driver.METHODS)}, not {text!r}; "
            "`loadgen compare` has the others"
        )
    return names


def _ttls(text: str | None) -> list[int | None]:
    if text is None:
        return [None]
    parts = text.replace(",", " ").split()
    if not parts or not set(parts) <= set(map(str, range(MAX_TTL + 1))):
        raise UserError(f"--ttl takes whole numbers from 0 to {MAX_TTL}, not {text!r}")
    return list(dict.fromkeys(map(int, parts)))
