"""Read a column of times without guessing between day and month."""

import math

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

# Each date format has a pattern that guards it, because the parser alone would read 01/02/24 as the
# year 1.
_DAYS = {
    "%Y-%m-%d": r"\d{4}-",
    "%Y/%m/%d": r"\d{4}/",
    "%d.%m.%Y": r"\d\d?\.\d\d?\.\d{4}",
    "%d %B %Y": r"\d\d? [A-Za-z]+ \d{4}",
    "%d-%B-%Y": r"\d\d?-[A-Za-z]+-\d{4}",
    "%B %d, %Y": r"[A-Za-z]+ \d\d?, \d{4}",
}
_SLASHES, _DASHES = r"\d\d?/\d\d?/\d{4}", r"\d\d?-\d\d?-\d{4}"
_DAY_FIRST = {"%d/%m/%Y": _SLASHES, "%d-%m-%Y": _DASHES}
_MONTH_FIRST = {"%m/%d/%Y": _SLASHES, "%m-%d-%Y": _DASHES}


def parse_times(text: pl.Series) -> tuple[pl.Series, str]:
    """Numbers as they stand, and dates as seconds since 1970 (UTC unless they name a zone).

    A cell that cannot be read becomes null. The second result explains the first such cell.
    """
    times = text.cast(pl.Float64, strict=False).replace([math.inf, -math.inf, math.nan], None)
    if not times.has_nulls():
        return times, ""
    dates = text.filter(times.is_null()).unique()
    tidy = dates.str.strip_chars().str.replace(r"(\d)T(\d)", "$1 $2")
    tidy = tidy.str.replace(r" ?(UTC|GMT)$", "Z")
    seconds = _seconds(tidy, _DAYS)
    day_first, month_first = _seconds(tidy, _DAY_FIRST), _seconds(tidy, _MONTH_FIRST)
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


def _seconds(text: pl.Series, days: dict[str, str]) -> pl.Series:
    seconds = pl.Series(dtype=pl.Float64).extend_constant(None, len(text))
    for day, shape in days.items():
        left = text.str.contains(f"^{shape}").arg_true()
        for clock in _CLOCKS:
            if left.is_empty():
                break
            moments = text.gather(left).str.to_datetime(
                day + clock, time_unit="us", strict=False, cache=False
            )
            seconds.scatter(left, moments.dt.epoch("us") / 1e6)
            left = left.filter(moments.is_null())
    return seconds
