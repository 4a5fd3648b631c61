"""Split text into cells. Polars splits the plain lines, and `csv` those with complex quoting.

Spaces around a cell are dropped unless they stand inside its quotes.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

import polars as pl

from loadgen.data import escaping, limits
from loadgen.data.roles import Kind
from loadgen.data.table import ROWS, SAMPLE, Table, with_progress
from loadgen.errors import UserError
from node.wire.limits import MAX_TITLE

_SEPARATORS = {"\t": "tabs", "::": "'::'", ";": "semicolons", ",": "commas", "|": "'|'"}
"""In order of preference: the earlier ones seldom occur inside a cell."""

_SPACES = " "
_PLACEHOLDER = "\x1f"  # `csv` takes separators of one character only
_SPACED_RATING = re.compile(r"\s*([^,;\s]+ +){2}-?\d+(,\d+)?\s*")
_RULE = r"^[-+=:| ]*---[-+=:| ]*$|^\(\d+ rows?\)$"  # of Markdown, and of database shells
_SAMPLE_WIDTH = 10_000
"""Characters of a line from which the separator is judged."""

_CHUNK = 2**21
"""Characters taken apart at a time, so that only the columns in use are held for the whole file."""

_MAX_QUOTED_LINES = MAX_TITLE
"""Further lines that one row may span. It bounds the search for a missing closing quote."""


def delimited_table(text: str, name: str, encoding: str, kind: Kind) -> Table:
    exported = escaping.is_marked(text)
    separator = ","
    if not exported:
        text = plain_line_ends(text)
        lines = filter(str.strip, (line[0][:_SAMPLE_WIDTH] for line in re.finditer(".+", text)))
        separator = _separator("\n".join(islice(lines, SAMPLE)), name, kind)
    description = f"{encoding} text separated by {_SEPARATORS.get(separator, 'spaces')}"
    batches = with_progress(_batches(text, name, separator), "line")
    return Table(description, batches, separator=separator, exported=exported)


def plain_line_ends(text: str) -> str:
    """Also drops the byte-order mark that each of several joined files brings."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def lines_of(text: str, offset: int = 0) -> Iterator[str]:
    """The lines from an offset on, one at a time."""
    while offset < len(text):
        end = _line_end(text, offset)
        yield text[offset:end]
        offset = end + 1


def _line_end(text: str, offset: int) -> int:
    end = text.find("\n", offset)
    return len(text) if end < 0 else end


def _separator(top: str, name: str, kind: Kind) -> str:
    """The separator that reveals a header, or else gives most lines one sufficient width."""
    shares = {}
    for separator in (*_SEPARATORS, _SPACES):
        rows = [row for batch in _batches(top, name, separator) for row in batch["cells"].to_list()]
        enough = [row for row in rows if len(row) >= max(2, len(kind.required))]
        widths = Counter(map(len, enough))
        shares[separator] = max(widths.values(), default=0) / max(len(rows), 1)
        # A sentence above the table may well contain the words "user", "item" and "rating".
        plausible = separator != _SPACES or shares[separator] > 0.5
        narrow = (row for row in enough if len(row) <= limits.MAX_COLUMNS)
        if plausible and any(map(kind.is_named_by, narrow)):
            return separator
    if all(map(_SPACED_RATING.fullmatch, lines_of(top))) and len(kind.required) > 1:
        return _SPACES  # any commas are decimal
    best = max(_SEPARATORS, key=shares.__getitem__)
    # Titles contain spaces, so items are never taken to be separated by them.
    if shares[best] < 0.5 and shares[_SPACES] > shares[best] and len(kind.required) > 1:
        return _SPACES
    return best if shares[best] else ","


def _batches(text: str, name: str, separator: str) -> Iterator[pl.DataFrame]:
    offset, number = 0, 1
    while offset < len(text):
        end = _line_end(text, offset + _CHUNK)
        lines = pl.Series("text", [text[offset:end]]).str.split("\n")[0]
        sizes = lines.str.len_chars().cast(pl.Int64)
        if (sizes > limits.MAX_LINE).any():
            raise UserError(f"{name} has a line of over {limits.MAX_LINE:,} characters, the limit")
        if separator in ("|", _SPACES):
            lines = lines.str.replace(_RULE, "")
        frame = lines.to_frame("text").with_row_index("line", number)
        quoted = lines.str.contains('"', literal=True)
        rows = frame.select(
            "line", cells=_split(lines, separator, quoted.any()), problem=pl.lit(None, pl.String)
        )
        number += len(lines)
        complex_lines = frame.with_columns(next=offset + (sizes + 1).cum_sum()).filter(quoted)
        complex_lines = complex_lines.filter(_needs_csv_parser(pl.col("text"), separator))
        if not complex_lines.is_empty():
            parsed, taken = _parse(text, complex_lines, separator)
            rows = pl.concat([rows.filter(~pl.col("line").is_in(taken)), parsed]).sort("line")
            while number <= taken[-1]:  # the last row runs on past the chunk
                end, number = _line_end(text, end + 1), number + 1
        offset = end + 1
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


def _needs_csv_parser(text: pl.Expr, separator: str) -> pl.Expr:
    """Whether a quoted cell holds a separator, a quote or a line end, or is malformed."""
    stop = r"\s" if separator == _SPACES else re.escape(separator[0])
    between = r"\s" if separator == _SPACES else re.escape(separator)
    cell = rf'\s*(?:"[^"{stop}]*"\s*|[^"\s{stop}][^{stop}]*)?'
    return ~text.str.contains(f"^{cell}(?:{between}{cell})*$")


def _parse(text: str, starts: pl.DataFrame, separator: str) -> tuple[pl.DataFrame, list[int]]:
    """The rows that begin on the given lines, and the numbers of all lines that they take."""
    rows: list[tuple[int, str, str | None]] = []  # one a cell: Polars builds lists slowly
    taken = [0]
    for number, line, offset in starts.iter_rows():
        if number <= taken[-1]:
            continue
        problem = None
        try:
            following = islice(lines_of(text, offset), _MAX_QUOTED_LINES)
            cells, spanned = _record(chain([line], following), separator)
        except csv.Error as error:
            cells, spanned = [cell.strip() for cell in line.split(separator)], 1
            # Tabs and '::' are chosen so as to need no quoting: there a stray quote is text.
            if separator not in ("\t", "::"):
                problem = f"its quotes do not pair up ({error})"
        rows.extend([(number, cell, problem) for cell in cells])
        taken.extend(range(number, number + spanned))
    flat = pl.DataFrame(rows, {**ROWS, "cells": pl.String}, orient="row")
    return flat.group_by("line").agg("cells", pl.col("problem").first()), taken


def _record(lines: Iterator[str], separator: str) -> tuple[list[str], int]:
    """The cells of the first row, and how many lines it spans."""
    delimiter = _PLACEHOLDER if len(separator) > 1 else separator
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
