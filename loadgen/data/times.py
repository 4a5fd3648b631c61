"""Read a column of times without guessing between day and month."""

import math
from datetime import UTC, datetime

import polars as pl

from loadgen.data.table import shown
from node.wire.limits import MAX_TIME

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
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:(\d\d)(\d\d)(\d\d)?)?$"
"""A date such as 20240131, perhaps with its time of day."""
_UNITS = {1e17: 1e9, 1e14: 1e6, 1e11: 1e3}
"""A column whose median reaches a key is divided by that key's value, to give seconds."""
_EARLY = 1e8
"""A time below this many seconds, which is in 1973, is seldom meant as a date."""


def parse_times(text: pl.Series) -> tuple[pl.Series, str]:
    """Seconds since 1970, of numbers and of dates (UTC unless they name a zone).

    A cell that is blank or cannot be read becomes null. The second result explains the first that
    cannot be read, if there is one.
    """
    text, undecided = _with_separators(text), pl.Series(dtype=pl.String)
    times = text.cast(pl.Float64, strict=False).replace([math.inf, -math.inf, math.nan], None)
    median = times.to_frame().median().item() or 0
    unit = next((unit for least, unit in _UNITS.items() if median >= least), 1)
    times /= unit
    other_unit = (times < _EARLY).fill_null(False) & (unit > 1)
    if len(dates := text.filter(times.is_null() & (text != "")).unique()):
        seconds, undecided = _read_dates(dates)
        times = times.fill_null(text.replace_strict(dates, seconds, default=None))
    usable = times.is_between(0, MAX_TIME).fill_null(False) & ~other_unit
    cause = ""
    for at in (~usable & (text != "")).arg_true().head(1):
        cause = "is not a number or a date such as 2024-01-31"
        if other_unit[at]:
            cause = "is far smaller than the others, as if in another unit"
        elif times[at] is not None:
            cause = "is not in the years 1970 to 2099"
        elif (undecided == text[at]).any():
            cause = "could have the day or the month first"
        cause = f"the time {shown(text[at])} {cause}"
    return times.set(~usable, None), cause


def describe_times(times: pl.Series) -> list[str]:
    """A note of their range, which shows at a glance if the unit was misjudged."""
    if not times.count():
        return []
    ends = times.to_frame("time").select(first=pl.min("time"), last=pl.max("time")).row(0)
    first, last = (f"{datetime.fromtimestamp(end, UTC):%Y-%m-%d %H:%M}" for end in ends)
    blank = f", and {times.null_count():,} are blank" * times.has_nulls()
    doubt = "; numbers this small give an order, but no true dates" * (ends[1] < _EARLY)
    return [f"times are from {first} to {last} UTC{blank}{doubt}"]


def _with_separators(text: pl.Series) -> pl.Series:
    """A column of compact dates would otherwise be read as numbers."""
    given = text.filter(text != "")
    if not all(part.str.contains(_COMPACT).all() for part in (given.head(1), given)):
        return text
    return text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.strip_chars_end(" :")


def _read_dates(dates: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Their seconds, and the dates in which the day and the month cannot be told apart."""
    tidy = dates.str.strip_chars().str.replace(r"(\d)T(\d)", "$1 $2")
    tidy = tidy.str.replace(r" ?(UTC|GMT)$", "Z")
    seconds = _seconds(tidy, _DAYS)
    day_first, month_first = _seconds(tidy, _DAY_FIRST), _seconds(tidy, _MONTH_FIRST)
    only_day = (day_first.is_not_null() & month_first.is_null()).any()
    only_month = (month_first.is_not_null() & day_first.is_null()).any()
    if only_day == only_month:
        return seconds, dates.filter(day_first.is_not_null())
    return seconds.fill_null(day_first if only_day else month_first), dates.clear()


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
