from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from loadgen import loader, options, settings
from loadgen.data.export import Batches, write_events, write_items, write_links, write_ratings
from loadgen.display import Stage, say
from loadgen.errors import UserError
from trustmesh.client import Client, Kind


def command(
    out: Annotated[
        Path | None, typer.Argument(metavar="[OUT.csv]", help="For the ratings; or OUT.xlsx.")
    ] = None,
    events: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write events.")] = None,
    trust: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write links and learned trust.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write item records.")
    ] = None,
    cluster: options.ClusterOption = options.DEFAULT_CLUSTER,
) -> None:
    """Write a cluster's data to files that `loadgen load` restores it from.

    The settings, the scale among them, go to OUT.csv.settings.json, or beside the events if there
    is no OUT. For a spreadsheet, name the files .xlsx: opening a CSV file turns ids such as
    007 into numbers.
    """
    if not (first := out or events):
        raise typer.BadParameter("give a file for the ratings, or --events FILE")
    given = out, events, trust, items, settings.beside(first)
    paths = [path.resolve() for path in given if path]
    if len(set(paths)) < len(paths):
        raise UserError("ratings, --events, --trust and --items each need a file of their own")
    client, status = loader.connect(cluster)
    current = client.settings()
    kinds: list[tuple[Kind, Path | None, Callable[[Path, Batches], int], int | None, str]] = [
        ("ratings", out, write_ratings, status.ratings, "OUT.csv"),
        ("events", events, write_events, status.events, "--events FILE"),
        ("links", trust, write_links, status.links, "--trust FILE"),
        ("items", items, write_items, None, "--items FILE"),
    ]
    for kind, path, write, held, option in kinds:
        if path:
            with Stage(f"Exporting {kind}", held) as stage:
                count = write(path, _pages(client, kind, stage))
            print(f"Wrote {count:,} {kind} to {path}.")
        elif held:
            say(f"The cluster also holds {held:,} {kind}; {option} writes them.")
        if path is first:
            options.write_json(settings.beside(first), current)
            print(f"Wrote the settings to {settings.beside(first)}.")


def _pages(client: Client, kind: Kind, stage: Stage) -> Iterator[list[dict[str, Any]]]:
    for page in client.export_pages(kind):
        yield page
        stage.advance(len(page))
