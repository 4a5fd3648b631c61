"""Read ratings, links and items from a file, or refuse it by line and cause."""

from collections.abc import Callable
from pathlib import Path

import polars as pl

from loadgen.data.categories import category_separator, split_categories
from loadgen.data.ratings import Ratings, Scale
from loadgen.data.roles import ITEMS, LINKS, RATINGS
from loadgen.data.rows import BAD_ID, Rows, is_bad_id
from loadgen.data.scale import fit_scale
from loadgen.data.table import shown
from loadgen.data.times import describe_times, parse_times
from loadgen.display import say
from loadgen.errors import UserError
from node.wire.limits import MAX_CATEGORIES, MAX_TITLE

Show = Callable[[str], None]
"""A callback that receives the description of how a file was read."""


class NoRatings(UserError):
    """A file has only a header, as the export of a cluster without ratings does."""


def read_ratings(
    path: Path, columns: str | None = None, skip_bad_rows: bool = False, scale: Scale | None = None
) -> Ratings:
    """A rating off `scale`, or off the usual scale that most ratings fit, is a bad row."""
    rows = Rows.read(Path(path), RATINGS, columns)
    if rows.frame.is_empty():
        raise NoRatings(f"{rows.name} has a header but no ratings")
    rows.check_ids("user", "item")
    rows.parse_numbers("rating")
    scale = _check_scale(rows, scale)
    rows.drop_bad(skip_bad_rows)
    duplicates = _keep_latest(rows)
    frame = rows.frame.drop("line", "problem").rechunk()
    frame = frame.select(role for role in RATINGS.roles if role in frame.columns)
    return Ratings(frame, Path(rows.name).name, scale, duplicates, rows.skipped, rows.reading)


def read_links(
    path: Path, columns: str | None = None, skip_bad_rows: bool = False, show: Show = say
) -> pl.DataFrame:
    """user, friend and, if the file has it, learned."""
    rows = Rows.read(Path(path), LINKS, columns)
    rows.check_ids("user", "friend")
    if "weight" in rows.frame.columns:
        truth = pl.col("weight").str.replace("(?i)^(true|yes)$", "1")
        rows.frame = rows.frame.with_columns(truth.str.replace("(?i)^(false|no)$", "0"))
    for role in ("weight", "learned"):
        if role in rows.frame.columns:
            rows.parse_numbers(role, optional=True)
    rows.drop_bad(skip_bad_rows)
    key = ["user", "friend"]
    rows.keep_last(rows.repeated(*key), key, "the same link comes again later")
    rows.drop(pl.col("user") == pl.col("friend"), "a link to oneself")
    if "weight" in rows.frame.columns:
        rows.drop(pl.col("weight") <= 0, "a weight of 0 or less declares no trust")
    show(rows.reading)
    return rows.frame.select(role for role in (*key, "learned") if role in rows.frame.columns)


def read_items(
    path: Path, columns: str | None = None, skip_bad_rows: bool = False, show: Show = say
) -> pl.DataFrame:
    """item, title (null if none) and categories (a list)."""
    rows = Rows.read(Path(path), ITEMS, columns)
    absent = {role: pl.lit("") for role in ITEMS.roles if role not in rows.frame.columns}
    rows.frame = rows.frame.with_columns(**absent)
    rows.check_ids("item")
    title = pl.col("title")
    rows.flag(
        title.str.len_chars() > MAX_TITLE,
        f"the title {{}} has over {MAX_TITLE:,} characters",
        "title",
    )
    _parse_categories(rows)
    rows.drop_bad(skip_bad_rows)
    _keep_one_record(rows)
    show(rows.reading)
    return rows.frame.select("item", title.replace("", None), categories="listed")


def _check_scale(rows: Rows, given: Scale | None) -> Scale:
    values = rows.frame.filter(pl.col("problem").is_null())["rating"].to_numpy()
    low, high = given or fit_scale(values)
    off = ~pl.col("rating").is_between(low, high)
    cause = f"the rating {{}} is off the scale {low:g} to {high:g}"
    if given is None:
        cause += " (--scale LOW HIGH sets another)"
    rows.flag(off, cause, "rating")
    if given is None and 2 * ((values < low) | (values > high)).sum() > len(values):
        line, value = rows.frame.filter(off).select("line", "rating").row(0)
        raise UserError(
            f"{rows.name}, {rows.unit} {line}: the rating {value:g} and most others fit no usual "
            f"scale; give --scale LOW HIGH, or --columns if it is not true that {rows.notes[1]}. "
            "Counts, as of plays or clicks, are read with --events"
        )
    rows.notes.append(f"scale {low:g} to {high:g}" + ("" if given else ", judged from the ratings"))
    return low, high


def _keep_latest(rows: Rows) -> int:
    """Leave one row for each pair, and a time column only if every time is readable or blank."""
    key = ["user", "item"]
    if "time" not in rows.frame.columns:
        return rows.keep_last(rows.repeated(*key), key, "a pair's last rating counts")
    text = rows.frame.select("line", "time")
    times, cause = parse_times(text["time"])
    rows.frame = rows.frame.with_columns(times)
    repeated = rows.repeated(*key)
    disputed = repeated.filter(
        pl.col("time").is_null() & (pl.col("rating").n_unique().over(key) > 1)
    )
    if not disputed.is_empty():
        line = disputed["line"][0]
        raise UserError(
            f"{rows.name}, {rows.unit} {line}: this pair is rated again, and its time "
            f"{shown(text.filter(line=line)['time'][0])} does not tell which counts; write dates "
            "as 2024-01-31, from 1970 on, or let the last row count with --columns time=-"
        )
    ordered = repeated.sort("time", maintain_order=True)
    duplicates = rows.keep_last(ordered, key, "a pair's latest rating counts")
    if cause:
        line = text["line"].filter(times.is_null() & (text["time"] != ""))[0]
        rows.notes.append(f"times are not kept: on {rows.unit} {line} {cause}")
    if cause or not times.count():
        rows.frame = rows.frame.drop("time")
    else:
        rows.notes += describe_times(times)
    return duplicates


def _keep_one_record(rows: Rows) -> None:
    """An item's last row counts, unless the file has a row for each of an item's categories."""
    repeated, listed = rows.repeated("item"), pl.col("listed")
    reason = "the same item comes again later"
    if repeated.height and (rows.frame["listed"].list.len() == 1).all():
        gathered = listed.list.first().unique(maintain_order=True).implode().over("item")
        rows.frame = rows.frame.with_columns(gathered)
        if (rows.frame["listed"].list.len() > MAX_CATEGORIES).any():
            raise UserError(f"{rows.name} gives an item over {MAX_CATEGORIES} categories")
        reason += ", and gets the category of each of its rows"
    rows.keep_last(repeated, ["item"], reason)


def _parse_categories(rows: Rows) -> None:
    cells = rows.frame["categories"].to_list()
    separator = category_separator(cells)
    if separator != "|":
        rows.notes.append(f"categories are separated by {separator!r}")
    lists = [split_categories(cell, separator) for cell in cells]
    try:
        rows.frame = rows.frame.with_columns(listed=pl.Series(lists, dtype=pl.List(pl.String)))
    except UnicodeError as error:
        raise UserError(f"{rows.name} has a category that is not valid Unicode") from error
    listed = pl.col("listed").list
    rows.flag(
        listed.len() > MAX_CATEGORIES, f"{{}} is over {MAX_CATEGORIES} categories", "categories"
    )
    bad = listed.eval(is_bad_id(pl.element())).list.any()
    rows.flag(bad, f"a category in {{}} {BAD_ID}", "categories")
