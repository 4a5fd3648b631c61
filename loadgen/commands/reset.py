from typing import Annotated

import typer

from loadgen import loader, options
from loadgen.errors import UserError


def command(
    cluster: options.ClusterOption = options.DEFAULT_CLUSTER,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Empty a cluster: its ratings, events, links, items, settings and all that it has learned."""
    client, status = loader.connect(cluster)
    kinds = "ratings", "events", "links", "items"
    counts = ", ".join(f"{getattr(status, kind):,} {kind}" for kind in kinds)
    amount = counts if status.complete else "not all of it is counted yet"
    question = f"Delete all {status.purpose} data in {client.url} ({amount})?"
    try:
        agreed = yes or typer.confirm(question, err=True)
    except typer.Abort:
        agreed = False
    if not agreed:
        raise UserError("nothing was deleted; answer y, or give --yes")
    client.reset()
    print(f"{client.url} is empty.")
