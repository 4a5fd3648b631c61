from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from loadgen import loader, options, settings
from loadgen.data.export import write_items, write_links, write_ratings
from loadgen.display import Stage, say
from loadgen.errors import UserError
from trustmesh.client import Client, Kind


def command(
    out: Annotated[Path, typer.Argument(metavar="OUT.csv", help="For the ratings; or OUT.xlsx.")],
    trust: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write links and learned trust.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write item records.")
    ] = None,
    cluster: options.ClusterOption = options.DEFAULT_CLUSTER,
) -> None:
    """Write a cluster's data to files that `loadgen load` restores it from.

    The settings, the scale among them, go to OUT.csv.settings.json. For a spreadsheet, name the
    files .xlsx: opening a CSV file turns ids such as 007 into numbers.
    """
    paths = [path.resolve() for path in (out, settings.beside(out), trust, items) if path]
    if len(set(paths)) < len(paths):
        raise UserError("ratings, --trust and --items each need a file of their own")
    client, status = loader.connect(cluster)
    current = client.settings()
    with Stage("Exporting ratings", status.ratings) as stage:
        count = write_ratings(out, _pages(client, "ratings", stage))
    options.write_json(settings.beside(out), current)
    print(f"Wrote {count:,} ratings to {out}, and the settings to {settings.beside(out)}.")
    if trust:
        with Stage("Exporting links") as stage:
            count = write_links(trust, _pages(client, "links", stage))
        print(f"Wrote {count:,} links to {trust}.")
    elif status.links:
        say(f"The cluster also holds {status.links:,} links; --trust FILE writes them.")
    if items:
        with Stage("Exporting items") as stage:
            count = write_items(items, _pages(client, "items", stage))
        print(f"Wrote {count:,} items to {items}.")


def _pages(client: Client, kind: Kind, stage: Stage) -> Iterator[list[dict[str, Any]]]:
    for page in client.export_pages(kind):
        yield page
        stage.advance(len(page))
