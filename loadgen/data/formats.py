"""Recognise a file's format by its content, and open it as a table."""

import dataclasses
import io
import json
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import chardet
import fastexcel
import polars as pl
import polars.selectors as cs

from loadgen.data import limits
from loadgen.data.archives import matching, name_of, unpack
from loadgen.data.delimited import delimited_table, lines_of
from loadgen.data.roles import Kind
from loadgen.data.table import BATCH, ROWS, SAMPLE, Table, shown
from loadgen.errors import UserError

ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "cp1250", "cp1251", "cp932", "gb18030", "big5hkscs", "cp949"),
)
"""A table has few words to judge by, and given more choice the detector errs more often."""

# Whole numbers stay text, because an id may be longer than any integer type.
_JSON = json.JSONDecoder(parse_int=str)


def open_table(path: Path, kind: Kind) -> Table:
    name = name_of(path)
    data, layers = unpack(path, kind.file_names)
    try:
        if data.startswith(b"PAR1") and b"\0" in data:
            table = _parquet(data, name)
        elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            table = _workbook(data, name, kind)
        else:
            table = _text(data, name, kind)
    except (pl.exceptions.PolarsError, fastexcel.FastExcelError, UnicodeError) as error:
        raise UserError(f"cannot read {name}: {str(error).splitlines()[0]}") from error
    return dataclasses.replace(table, description=", ".join([*layers, table.description]))


def _text(data: bytes, name: str, kind: Kind) -> Table:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
    # A few control characters make a short file look binary; the row checks name them better.
    encoding = (found["encoding"] or "utf-8").upper()
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise UserError(f"{name} is not text, Parquet, a workbook or an archive of one") from error
    if not encoding.startswith("UTF") and (word := re.search(r"\w{0,9}[^\0-\x7f]\w*", text)):
        encoding += f" (a guess: if {shown(word[0])} looks wrong, save the file as UTF-8)"
    limits.check_shape(name, rows=text.count("\n") or text.count("\r"))
    if re.match(r"\s*\[\s*[{\]]", text):
        return _records(enumerate(_json_array(text, name), 1), name, f"{encoding} JSON", "record")
    if re.match(r'\s*\{\s*"', text):
        return _records(_json_lines(text), name, f"{encoding} JSON Lines", "line")
    return delimited_table(text, encoding, kind)


def _json_array(text: str, name: str) -> list[object]:
    try:
        return _JSON.decode(text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise UserError(f"{name} is not valid JSON: {error}") from error


def _json_lines(text: str) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(lines_of(text), 1):
        if line.strip():
            try:
                yield number, _JSON.decode(line)
            except (json.JSONDecodeError, RecursionError):
                yield number, None


def _records(records: Iterable[tuple[int, object]], name: str, label: str, unit: str) -> Table:
    """Any record may bring a new key, so all are read before the columns are known."""
    names: dict[str, None] = {}
    batches = []
    records = iter(records)
    while some := list(islice(records, BATCH // 10)):
        objects = [record if isinstance(record, dict) else {} for _, record in some]
        names.update(dict.fromkeys(key for record in objects for key in record))
        limits.check_shape(name, columns=len(names))
        cells = {key: [_cell(record.get(key)) for record in objects] for key in names or [""]}
        frame = pl.DataFrame(cells, dict.fromkeys(cells, pl.String))
        problems = [None if isinstance(one, dict) else "it is not a JSON object" for _, one in some]
        rows = {"line": [line for line, _ in some], "cells": _cells(frame), "problem": problems}
        batches.append(pl.DataFrame(rows, ROWS))
    return Table(label, iter(batches), list(names), unit)


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False)


def _parquet(data: bytes, name: str) -> Table:
    scan = pl.scan_parquet(io.BytesIO(data))
    schema = scan.collect_schema()
    limits.check_shape(name, scan.select(pl.len()).collect().item(), len(schema))
    frame = scan.select(_as_text(cs.by_name(key), dtype) for key, dtype in schema.items()).collect()
    return Table("Parquet", _batches(frame), frame.columns, "row")


def _as_text(column: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_float():  # pandas turns whole ids into floats when one is missing
        return column.cast(pl.String).str.strip_suffix(".0")
    if dtype.is_nested():
        encoded = pl.struct(column.alias("v")).struct.json_encode().str.slice(len('{"v":'))
        return pl.when(column.is_not_null()).then(encoded.str.head(-1)).name.keep()
    if dtype == pl.Duration:
        return column.dt.to_string()
    if dtype == pl.Binary:  # old writers store text so
        return column.map_elements(lambda raw: raw.decode(errors="backslashreplace"), pl.String)
    return column.cast(pl.String)


def _workbook(data: bytes, name: str, kind: Kind) -> Table:
    book = fastexcel.read_excel(data)
    sheets = {}
    for title in matching(book.sheet_names, kind.file_names):
        sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
        limits.check_shape(name, sheet.height, sheet.width)
        if sheet.width >= len(kind.required):
            sheets[title] = sheet.to_polars().fill_null("")
    headed = [
        title
        for title, frame in sheets.items()
        if any(kind.is_named_by(list(row)) for row in frame.head(SAMPLE).iter_rows())
    ]
    titles = headed or list(sheets)
    if len(titles) != 1:
        raise UserError(
            f"{name} has {len(titles)} sheets that could hold {kind.noun}, not one; "
            f"call the right one {kind.noun!r}, or save it alone"
        )
    return Table(f"workbook, sheet {titles[0]!r}", _batches(sheets[titles[0]]), unit="row")


def _batches(frame: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for start in range(0, frame.height, BATCH):
        rows = _cells(frame.slice(start, BATCH)).to_frame("cells").with_row_index("line", start + 1)
        yield rows.with_columns(problem=pl.lit(None, pl.String))


def _cells(frame: pl.DataFrame) -> pl.Series:
    return frame.select(pl.concat_list(pl.all().fill_null(""))).to_series()
