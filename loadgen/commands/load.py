from typing import Annotated

import typer

from loadgen import loader, options, settings
from loadgen.data.events import read_events
from loadgen.data.files import NoRatings, read_items, read_links
from loadgen.data.ratings import Scale
from loadgen.display import Stage, say
from loadgen.errors import UserError
from trustmesh import Client


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    events: options.EventsOption = None,
    trust: options.TrustOption = None,
    items: options.ItemsOption = None,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    cluster: options.ClusterOption = options.DEFAULT_CLUSTER,
    wait: Annotated[bool, typer.Option("--wait", help="Return once it has settled.")] = False,
    json: options.JsonOption = None,
) -> None:
    """Send ratings, events, links and items to a cluster.

    Every file is checked before anything is sent, and an interrupted load can be run again.
    A named data set brings its links and items. --columns describes the ratings, or the one
    other file if there are none.
    """
    if not (dataset or ratings or events or trust or items):
        raise UserError(
            "give --dataset NAME, or a file with --ratings, --events, --trust or --items"
        )
    columns, other_columns = options.columns_by_file(
        columns, bool(dataset or ratings), events, trust, items
    )
    options.check_writable(json)
    client, status = loader.connect(cluster)
    status = loader.counted(client, status)
    if status.purpose == "evaluation":
        raise UserError(f"{client.url} holds an evaluation; empty it with `loadgen reset` first")

    has_ratings = status.ratings > 0
    first = ratings or events
    changes = settings.saved(first) if first and not has_ratings else {}
    if first and changes:
        say(f"Settings come from {settings.beside(first)}")
    if has_ratings:
        scale = _fixed_scale(client, scale)
    elif scale is None and "scale" in changes:
        scale = settings.check(changes).scale

    frame = links = catalogue = None
    if dataset or ratings:
        try:
            source = options.read_source(dataset, ratings, columns, skip_bad_rows, scale)
        except NoRatings:
            if not (events or trust or items):
                raise
        else:
            scale, frame = source.ratings.scale, source.ratings.frame
            links = None if trust else source.links
            catalogue = None if items else source.items
    happened = read_events(events, other_columns, skip_bad_rows) if events else None
    if trust:
        links = read_links(trust, other_columns, skip_bad_rows)
    if items:
        catalogue = read_items(items, other_columns, skip_bad_rows)

    if scale and not has_ratings:
        settings.check({"scale": scale})
        client.configure(**{**changes, "scale": scale})
    if scale and frame is not None:
        say(f"The scale is {scale[0]:g} to {scale[1]:g}.")
    stored = loader.send(client, frame, links, catalogue, happened)
    if wait:
        with Stage("Settling") as stage:
            client.wait_until_settled(progress=stage.watch)
    counts = ", ".join(f"{count:,} {kind}" for kind, count in reversed(stored.items()))
    print(f"Stored {counts} in {client.url}.")
    options.write_json(json, {**stored, "scale": scale})


def _fixed_scale(client: Client, asked: Scale | None) -> Scale:
    low, high = client.settings()["scale"]
    if asked not in (None, (low, high)):
        raise UserError(
            f"the cluster already holds ratings on the scale {low:g} to {high:g}; "
            "leave out --scale, or empty it with `loadgen reset`"
        )
    return low, high
