"""Split text into cells. Polars takes the plain lines, and `csv` those with intricate quotes.

Spaces around a cell are dropped unless they stand inside its quotes.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import polars as pl

from loadgen.data import escaping
from loadgen.data.roles import Kind
from loadgen.data.table import BATCH, ROWS, SAMPLE, Table
from node.limits import MAX_TITLE

_SEPARATORS = {"\t": "tabs", "::": "'::'", ";": "semicolons", ",": "commas", "|": "'|'"}
"""In order of preference: the earlier ones seldom occur inside a cell."""

_SPACES = " "
_STAND_IN = "\x1f"  # `csv` takes separators of one character only
_MAX_QUOTED_LINES = MAX_TITLE
"""Further lines that one row may span. It bounds the search for a missing closing quote."""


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
    if top.str.contains(r"^\s*([^,;\s]+ +){2}-?\d+(,\d+)?\s*$").all() and len(kind.required) > 1:
        return _SPACES  # any commas are decimal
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
            parsed, taken = _parse(lines, intricate, separator)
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


def _parse(
    lines: pl.Series, starts: pl.DataFrame, separator: str
) -> tuple[pl.DataFrame, list[int]]:
    """The rows that begin on the given lines, and the numbers of all lines that they take."""
    rows: list[tuple[int, str, str | None]] = []  # one a cell: Polars builds lists slowly
    taken = [0]
    for number, text in starts.iter_rows():
        if number <= taken[-1]:
            continue
        problem = None
        try:
            following = range(number, min(number + _MAX_QUOTED_LINES, len(lines)))
            cells, spanned = _record(chain([text], map(lines.item, following)), separator)
        except csv.Error as error:
            cells, spanned = [cell.strip() for cell in text.split(separator)], 1
            # Tabs and '::' are chosen so as to need no quoting: there a stray quote is text.
            if separator not in ("\t", "::"):
                problem = f"its quotes do not pair up ({error})"
        rows.extend([(number, cell, problem) for cell in cells])
        taken.extend(range(number, number + spanned))
    flat = pl.DataFrame(rows, {**ROWS, "cells": pl.String}, orient="row")
    return flat.group_by("line").agg("cells", pl.col("problem").first()), taken


def _record(lines: Iterator[str], separator: str) -> tuple[list[str], int]:
    """The cells of the first row, and how many lines it spans."""
    delimiter = _STAND_IN if len(separator) > 1 else separator
    read: list[str] = []

    def feed() -> Iterator[str]:
        for line in lines:
            read.append(line)
            tidy = line.replace("\t", " ").strip() if separator == _SPACES else line
            yield tidy.replace(separator, delimiter) + "\n"

    record = next(csv.reader(feed(), delimiter=delimiter, skipinitialspace=True, strict=True))
    raw = "\n".join(read)
    cells = [cell.replace(delimiter, separator) for cell in record]
    return [
        cell if '"' + cell.replace('"', '""') + '"' in raw else cell.strip() for cell in cells
    ], len(read)
