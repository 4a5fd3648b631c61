"""Read a log of events, and fold its repeats into counts."""

from pathlib import Path

import polars as pl

from loadgen.data.files import Show
from loadgen.data.roles import EVENTS, is_orders_table
from loadgen.data.rows import BAD_ID, Rows, counted, is_bad_id
from loadgen.data.table import shown
from loadgen.data.times import describe_times, parse_times
from loadgen.display import say
from loadgen.errors import UserError
from node.wire.limits import MAX_EVENT_VALUE

MAX_TYPES = 100
"""A column with more different values is taken for the types only if it is called `type`."""
_KEY = "user", "item", "type"


def read_events(
    path: Path, columns: str | None = None, skip_bad_rows: bool = False, show: Show = say
) -> pl.DataFrame:
    """user, item, type, time (null if unknown) and value, in one row for each of the first three.

    That row has the latest time and the sum of the values, so the order of a file does not matter.
    """
    rows = Rows.read(Path(path), EVENTS, columns)
    absent = {role: pl.lit("") for role in EVENTS.roles if role not in rows.frame.columns}
    rows.frame = rows.frame.with_columns(**absent)
    rows.check_ids("user", "item")
    rows.flag(is_bad_id(pl.col("type")), f"the type {{}} {BAD_ID}", "type")
    grouped = pl.col("value").str.contains(r"^[1-9]\d{0,2},\d{3}$")
    rows.flag(grouped, "the comma in the value {} could mark thousands or decimals", "value")
    rows.parse_numbers("value", optional=True)
    outside = ~pl.col("value").is_between(0, MAX_EVENT_VALUE)
    rows.flag(outside, f"the value {{}} is not from 0 to {MAX_EVENT_VALUE:,.0f}", "value")
    times, cause = parse_times(rows.frame["time"])
    unreadable = pl.lit(times).is_null() & (pl.col("time") != "")
    rows.flag(unreadable, f"{cause} (--columns time=- leaves the times out)", "time")
    rows.frame = rows.frame.with_columns(times)
    rows.drop_bad(skip_bad_rows)

    default = "purchase" if "type" in absent and is_orders_table(rows.header) else "view"
    filled = rows.frame.with_columns(
        pl.col("type").replace("", default), pl.col("value").fill_null(1)
    )
    if "type" not in (columns or "") and "type" not in rows.header:
        _check_types(rows.name, filled["type"])
    rows.notes += _describe_types(filled["type"])
    events = filled.group_by(_KEY, maintain_order=True).agg(
        pl.col("time").max(), pl.col("value").sum().clip(upper_bound=MAX_EVENT_VALUE)
    )
    if repeats := filled.height - events.height:
        rows.notes.append(f"{counted(repeats, 'repeat')} added to the value of the latest event")
    rows.notes += describe_times(events["time"])
    show(rows.reading)
    return events


def _check_types(name: str, types: pl.Series) -> None:
    if (count := types.n_unique()) > MAX_TYPES:
        raise UserError(
            f"{name} would have {count:,} types of event, such as {shown(types[0])}; "
            "name their column with --columns type=NAME, or none with --columns type=-"
        )


def _describe_types(types: pl.Series) -> list[str]:
    counts = types.value_counts().sort("count", "type", descending=[True, False])
    listed = [f"{count:,} {shown(name)}" for name, count in counts.head(8).rows()]
    return [f"types: {', '.join(listed)}{', …' * (counts.height > 8)}"] if listed else []
