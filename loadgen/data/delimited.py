"""Split text into cells. Polars takes the plain lines, and `csv` those with intricate quotes.

Spaces around a cell are dropped unless they stand inside its quotes.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from loadgen.data import escaping
from loadgen.data.roles import Kind
from loadgen.data.table import BATCH, ROWS, SAMPLE, Table

_SEPARATORS = {"\t": "tabs", "::": "'::'", ";": "semicolons", ",": "commas", "|": "'|'"}
"""In order of preference: the earlier ones seldom occur inside a cell."""

_SPACES = " "
_STAND_IN = "\x1f"  # `csv` takes separators of one character only
_MAX_QUOTED_LINES = 200
"""Lines that one quoted cell may span. It bounds the search for a missing closing quote."""


def delimited_table(text: str, encoding: str, kind: Kind) -> Table:
    escaped = escaping.is_marked(text)
    lines = lines_of(text, keep_returns=escaped)
    separator = "," if escaped else _separator(lines, kind)
    description = f"{encoding} text separated by {_SEPARATORS.get(separator, 'spaces')}"
    return Table(description, _batches(lines, separator), escaped=escaped)


def lines_of(text: str, keep_returns: bool = False) -> pl.Series:
    if not keep_returns and "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return pl.Series("text", [text]).str.split("\n")[0]


def _separator(lines: pl.Series, kind: Kind) -> str:
    """The separator that reveals a header, or else gives most lines one sufficient width."""
    top = lines.filter(lines.str.contains(r"\S")).head(SAMPLE)
    shares = {}
    for separator in (*_SEPARATORS, _SPACES):
        rows = [row for batch in _batches(top, separator) for row in batch["cells"].to_list()]
        enough = [row for row in rows if len(row) >= max(2, len(kind.required))]
        widths = Counter(map(len, enough))
        shares[separator] = max(widths.values(), default=0) / max(len(rows), 1)
        # A sentence above the table may well contain the words "user", "item" and "rating".
        plausible = separator != _SPACES or shares[separator] > 0.5
        if plausible and any(map(kind.is_named_by, enough)):
            return separator
    best = max(_SEPARATORS, key=shares.__getitem__)
    # Titles contain spaces, so items are never taken to be separated by them.
    if shares[best] < 0.5 and shares[_SPACES] > shares[best] and len(kind.required) > 1:
        return _SPACES
    return best if shares[best] else ","


def _batches(lines: pl.Series, separator: str) -> Iterator[pl.DataFrame]:
    start = 0
    while start < len(lines):
        frame = lines.slice(start, BATCH).to_frame("text").with_row_index("line", start + 1)
        quoted = frame["text"].str.contains('"', literal=True)
        rows = frame.select(
            "line",
            cells=_split(frame["text"], separator, quoted.any()),
            problem=pl.lit(None, pl.String),
        )
        start += frame.height
        intricate = frame.filter(quoted).filter(_is_intricate(pl.col("text"), separator))
        if not intricate.is_empty():
            parsed, taken = _parse(lines, intricate["line"].to_list(), separator)
            rows = pl.concat([rows.filter(~pl.col("line").is_in(taken)), parsed]).sort("line")
            start = max(start, taken[-1])
        yield rows


def _split(text: pl.Series, separator: str, unquote: bool) -> pl.Series:
    if separator == _SPACES:
        text = text.str.strip_chars()
        if text.str.contains("\t|  ").any():
            text = text.str.replace_all("[ \t]+", " ")
    cells = text.str.split(separator)
    if separator != _SPACES and text.str.contains(r"\s").any():
        cells = cells.list.eval(pl.element().str.strip_chars())
    if unquote:
        cell = pl.element()
        bare = cell.str.strip_prefix('"').str.strip_suffix('"')
        cells = cells.list.eval(pl.when(cell.str.starts_with('"')).then(bare).otherwise(cell))
    return cells


def _is_intricate(text: pl.Expr, separator: str) -> pl.Expr:
    """Whether a quoted cell holds a separator, a quote or a line end, or is malformed."""
    stop = r"\s" if separator == _SPACES else re.escape(separator[0])
    between = r"\s" if separator == _SPACES else re.escape(separator)
    cell = rf'\s*(?:"[^"{stop}]*"\s*|[^"\s{stop}][^{stop}]*)?'
    return ~text.str.contains(f"^{cell}(?:{between}{cell})*$")


def _parse(lines: pl.Series, numbers: list[int], separator: str) -> tuple[pl.DataFrame, list[int]]:
    """The rows that start on the numbered lines, and the numbers of all lines that they take."""
    rows: list[tuple[int, list[str], str | None]] = []
    taken = [0]
    for number in numbers:
        if number <= taken[-1]:
            continue
        try:
            cells, spanned = _record(lines, number - 1, separator)
            rows.append((number, cells, None))
        except csv.Error as error:
            # Tabs and '::' are chosen so as to need no quoting: there a stray quote is text.
            problem = None if separator in ("\t", "::") else f"its quotes do not pair up ({error})"
            cells, spanned = [cell.strip() for cell in lines[number - 1].split(separator)], 1
            rows.append((number, cells, problem))
        taken.extend(range(number, number + spanned))
    return pl.DataFrame(rows, ROWS, orient="row"), taken


def _record(lines: pl.Series, first: int, separator: str) -> tuple[list[str], int]:
    delimiter = _STAND_IN if len(separator) > 1 else separator
    read: list[str] = []

    def feed() -> Iterator[str]:
        for at in range(first, min(first + _MAX_QUOTED_LINES, len(lines))):
            read.append(lines[at] + "\n")
            line = read[-1].replace(separator, delimiter)
            yield line.replace("\t", " ").strip() + "\n" if separator == _SPACES else line

    record = next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True))
    raw = "".join(read)
    cells = [cell.replace(delimiter, separator) for cell in record]
    return [
        cell if '"' + cell.replace('"', '""') + '"' in raw else cell.strip() for cell in cells
    ], len(read)
