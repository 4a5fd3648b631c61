"""`loadgen describe`: what was read, and what was skipped."""

from typing import Any

import polars as pl

from loadgen import options
from loadgen.data.events import read_events
from loadgen.data.files import read_items, read_links
from loadgen.data.ratings import Ratings


def command(
    dataset: options.DatasetOption = None,
    ratings: options.RatingsOption = None,
    events: options.EventsOption = None,
    trust: options.TrustOption = None,
    items: options.ItemsOption = None,
    columns: options.ColumnsOption = None,
    skip_bad_rows: options.SkipBadRowsOption = False,
    scale: options.ScaleOption = None,
    json: options.JsonOption = None,
) -> None:
    """Show how files or a data set are understood, and what they hold. Nothing is stored.

    --columns describes the ratings, or the one other file if there are none.
    """
    readings: list[str] = []
    report: dict[str, Any] = {}
    source, used = None, []
    has_ratings = bool(dataset or ratings or not (events or trust or items))
    columns, other_columns = options.columns_by_file(columns, has_ratings, events, trust, items)
    if has_ratings:
        source = options.read_source(
            dataset, ratings, columns, skip_bad_rows, scale, quiet=True
        ).ratings
        readings.append(source.reading)
        report = _summary(source)
        used.append(source.frame.select("user", "item"))
    if events:
        happened = read_events(events, other_columns, skip_bad_rows, readings.append)
        report["events"] = happened.height
        used.append(happened.select("user", "item"))
        report |= {f"{role}s": pl.concat(used)[role].n_unique() for role in ("user", "item")}
    # The counts of unused ids show at a glance when two files spell their ids differently.
    if trust:
        links = read_links(trust, other_columns, skip_bad_rows, readings.append)
        report["links"] = links.height
        if source:
            linked = pl.concat([links["user"], links["friend"]])
            report["linked_users_without_ratings"] = _absent(linked, source.frame["user"])
    if items:
        records = read_items(items, other_columns, skip_bad_rows, readings.append)
        report["item_records"] = records.height
        if used:
            report["items_without_record"] = _absent(pl.concat(used)["item"], records["item"])

    origin = {"scale": source.scale, "source": source.label} if source else {}
    options.write_json(json, report | origin)
    print(*readings, sep="\n", end="\n\n")
    width = max(map(len, report)) + 2
    for name, value in report.items():
        text = f"{value[0]:g} to {value[1]:g}" if name == "range" else f"{value:,}"
        print(f"{name.replace('_', ' '):<{width}}{text}")


def _summary(source: Ratings) -> dict[str, Any]:
    values = source.frame["rating"].to_numpy()
    return {
        "ratings": len(source),
        "users": source.frame["user"].n_unique(),
        "items": source.frame["item"].n_unique(),
        "range": [float(values.min()), float(values.max())],
        "mean": round(float(values.mean()), 3),
        "duplicates": source.duplicates,
        "skipped": source.skipped,
    }


def _absent(ids: pl.Series, known: pl.Series) -> int:
    return int((~ids.unique().is_in(known.unique().implode())).sum())
