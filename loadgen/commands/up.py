import time
from collections.abc import Collection
from pathlib import Path
from typing import Annotated

import typer
from platformdirs import user_data_path

from loadgen.display import Stage, say
from loadgen.errors import UserError
from loadgen.local import DEFAULT_NODES, MAX_NODES, LocalCluster, node_folders
from node.cluster.placement import Placement
from node.storage.folder import read_identities
from trustmesh import Member


def command(
    nodes: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_NODES,
            metavar="N",
            help=f"Default: as many as the data folder holds, or {DEFAULT_NODES} for a new one.",
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of the front door.")] = 8080,
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: trustmesh/cluster in the user's data folder."),
    ] = None,
) -> None:
    """Run a local cluster of processes until Ctrl-C. Its data is kept for the next start."""
    folder = data or user_data_path("trustmesh") / "cluster"
    say(f"Data and logs are in {folder}")
    for node in _without_folder(folder):
        say(
            f"Node {node} has no folder in {folder}. Put its folder back and start again, or, "
            f"if it is lost for good, run `loadgen retire {node}` while this runs."
        )
    with LocalCluster(nodes or len(node_folders(folder)) or DEFAULT_NODES, folder, port) as cluster:
        with Stage("Starting nodes", len(cluster.nodes)) as stage:
            members = cluster.wait_ready(progress=stage.reach)
        _resize(cluster, members, nodes)
        if missing := _missing_for_writes(cluster.members().values()):
            names = ", ".join(missing)
            print(f"{cluster.url} is running, but refuses writes without {names}.", flush=True)
        else:
            print(f"{cluster.url} is ready, with {len(cluster.nodes)} node(s).", flush=True)
            say("Load ratings with `loadgen load`. Ctrl-C stops the cluster.")
        try:
            _watch(cluster)
        except KeyboardInterrupt:
            say("Stopping.")


def _without_folder(folder: Path) -> list[str]:
    """The ids of unretired members that the stored nodes remember, but that have no folder."""
    identities = read_identities(node_folders(folder)).values()
    members = [member for identity in identities for member in identity.members]
    accounted = {one.id for one in identities} | {one.id for one in members if one.retired}
    return sorted({member.id for member in members} - accounted)


def _missing_for_writes(members: Collection[Member]) -> list[str]:
    """The dead nodes, if their absence leaves some partition without a write quorum."""
    placed = frozenset(member.id for member in members if member.state != "retired")
    dead = {member.id for member in members if member.state == "dead"}
    placement = Placement.of(placed, placed - dead)
    return sorted(dead) if min(map(len, placement.live_holders)) < placement.quorum else []


def _resize(cluster: LocalCluster, members: dict[str, Member], wanted: int | None) -> None:
    """End with `wanted` working nodes. One that is retired or spare first hands over its rows."""
    working = [node for node in cluster.nodes if members[node.address].state != "retired"]
    wanted = wanted or len(working) or DEFAULT_NODES
    leaving = [node for node in cluster.nodes if node not in working[:wanted]]
    if len(working) < wanted:
        for _ in range(wanted - len(working)):
            cluster.add()
        cluster.wait_ready()
    with cluster.client() as client:
        for node in leaving:
            with Stage(f"Retiring {node.name}, to leave {wanted}") as stage:
                member = members[node.address].id
                status = client.retire(member, progress=stage.watch)
            # A node that has gone quiet reports no count, and may still hold rows.
            if not any(one.id == member and one.stored_rows == 0 for one in status.members):
                raise UserError(f"{node.name} stopped answering while it retired; see {node.log}")
            cluster.set_aside(node)


def _watch(cluster: LocalCluster) -> None:
    alive = list(cluster.nodes)
    while cluster.bootstrap.running:
        for node in [node for node in alive if not node.running]:
            alive.remove(node)
            say(f"{node.exit_reason()} (see {node.log})")
        if not alive:
            raise UserError("every node has ended")
        time.sleep(0.5)
    raise UserError(cluster.bootstrap.exit_reason())
