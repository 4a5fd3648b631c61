from typing import Annotated

import typer

from loadgen import loader, options
from loadgen.display import Stage
from loadgen.errors import UserError
from trustmesh import Member, Status


def command(
    node: Annotated[str, typer.Argument(help="Its id or address, from `loadgen status`.")],
    cluster: options.ClusterOption = options.DEFAULT_CLUSTER,
) -> None:
    """Move a node's partitions away for good, and wait until that is done."""
    client, status = loader.connect(cluster)
    member = _find(status, node)
    with Stage(f"Retiring {member.id}") as stage:
        client.retire(member.id, progress=stage.watch)
    print(f"Node {member.id} at {member.address} is retired, and can be stopped.")


def _find(status: Status, name: str) -> Member:
    found = [member for member in status.members if name in (member.id, member.address)]
    found = [member for member in found if member.state != "retired"] or found
    if not found:
        raise UserError(f"no node has the id or address {name!r}; `loadgen status` lists them")
    if len(found) > 1:
        raise UserError(f"{name} could be {' or '.join(one.id for one in found)}; give the id")
    return found[0]
