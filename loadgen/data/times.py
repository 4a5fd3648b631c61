"""Read a column of times without guessing between day and month."""

import polars as pl

from loadgen.data.table import shown

_CLOCKS = (
    "",
    " %H:%M:%S%.f",
    " %H:%M:%S%.f%#z",
    " %H:%M",
    " %H:%M%#z",
    " %I:%M:%S %p",
    " %I:%M %p",
)
_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y", "%B %d, %Y")
_DAY_FIRST, _MONTH_FIRST = ("%d/%m/%Y", "%d-%m-%Y"), ("%m/%d/%Y", "%m-%d-%Y")


def parse_times(text: pl.Series) -> tuple[pl.Series, str]:
    """Numbers as they stand, and dates as seconds since 1970 (UTC unless they name a zone).

    What cannot be read is null, and the second value says why of the first such cell.
    """
    times = text.cast(pl.Float64, strict=False).fill_nan(None)
    if not times.has_nulls():
        return times, ""
    dates = text.filter(times.is_null()).unique()
    tidy = dates.str.strip_chars().str.replace(r"(\d)T(\d)", "$1 $2")
    tidy = tidy.str.replace(r" ?(UTC|GMT)$", "Z")
    # A parser would take the 24 of 01/02/24 for a year long ago, and 01 for one as well.
    tidy = tidy.set(~tidy.str.contains(r"^[^:]*\b\d{4}\b[^:]|^[^:]*\b\d{4}$"), "")
    seconds = _seconds(tidy, _DAYS)
    unread = tidy.set(seconds.is_not_null(), "")
    day_first, month_first = _seconds(unread, _DAY_FIRST), _seconds(unread, _MONTH_FIRST)
    only_day = (day_first.is_not_null() & month_first.is_null()).any()
    only_month = (month_first.is_not_null() & day_first.is_null()).any()
    if only_day != only_month:
        seconds = seconds.fill_null(day_first if only_day else month_first)
    times = times.fill_null(text.replace_strict(dates, seconds, default=None))
    if not times.has_nulls():
        return times, ""
    first = text.filter(times.is_null())[0]
    if only_day == only_month and day_first.filter(dates == first).is_not_null().any():
        return times, f"the time {shown(first)} could have the day or the month first"
    return times, f"the time {shown(first)} is not a number or a date such as 2024-01-31"


def _seconds(text: pl.Series, days: tuple[str, ...]) -> pl.Series:
    seconds = pl.Series(dtype=pl.Float64).extend_constant(None, len(text))
    for form in (day + clock for day in days for clock in _CLOCKS):
        left = (seconds.is_null() & (text != "")).arg_true()
        if left.is_empty():
            break
        moments = text.gather(left).str.to_datetime(form, time_unit="us", strict=False)
        seconds.scatter(left, moments.dt.epoch("us") / 1e6)
    return seconds
