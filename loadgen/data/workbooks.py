"""Spreadsheet workbooks: reading the sheet that holds a table, and writing one of text cells."""

import io
import re
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_cell_to_rowcol

from loadgen.data import limits
from loadgen.data.archives import matching
from loadgen.data.roles import Kind
from loadgen.data.table import SAMPLE, Table, frame_batches, shown
from loadgen.errors import UserError

EXPORTED = "trustmesh export"
"""The name of an export's sheet. In any other sheet, spaces around a cell are stripped."""

SHEET_ROWS = 2**20
_DECIMALS = 9  # the reader rounds a number cell to this many, and a sheet keeps 15 digits


def workbook_table(data: bytes, name: str, kind: Kind) -> Table:
    _check_extent(data, name)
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
    [title] = titles
    exported = title == EXPORTED
    frame = sheets[title] if exported else sheets[title].select(pl.all().str.strip_chars())
    return Table(f"workbook, sheet {title!r}", frame_batches(frame), unit="row", exported=exported)


def write_workbook(path: Path, names: list[str], frames: Iterable[pl.DataFrame]) -> int:
    """Text goes in text cells, which a spreadsheet neither evaluates nor converts."""
    row = 0
    with Workbook(path, {"constant_memory": True, "tmpdir": path.parent}) as book:
        sheet, as_text = book.add_worksheet(EXPORTED), book.add_format({"num_format": "@"})
        sheet.write_row(0, 0, names)
        for frame in frames:
            if row + frame.height >= SHEET_ROWS:
                raise UserError(f"a sheet holds {SHEET_ROWS - 1:,} rows at most; export as .csv")
            for values in frame.iter_rows():
                row += 1
                for column, value in enumerate(values):
                    if value is not None:
                        _write_cell(sheet, row, column, value, as_text)
    return row


def _write_cell(sheet: Any, row: int, column: int, value: str | float, as_text: Any) -> None:
    text = str(value)
    if isinstance(value, float) and float(f"{round(value, _DECIMALS):.15g}") == value:
        sheet.write_number(row, column, value)
    elif text.startswith("<r>"):  # in one piece, the writer would take it for its own markup
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], as_text)
    elif sheet.write_string(row, column, text, as_text):
        raise UserError(f"{shown(text)} is too long for a sheet's cell; export as .csv")


def _check_extent(data: bytes, name: str) -> None:
    """One stray cell in a far corner would make the reader abort for want of memory."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.namelist():
            with archive.open(member) as part:
                extent = re.search(rb'dimension ref="\w+:([A-Z]{1,3}\d{1,7})"', part.read(4096))
            row, column = xl_cell_to_rowcol(corner := extent[1].decode() if extent else "A1")
            if (row + 1) * (column + 1) > limits.MAX_SHEET_CELLS:
                raise UserError(
                    f"{name} has a sheet that reaches to {corner}: over "
                    f"{limits.MAX_SHEET_CELLS:,} cells, the limit; delete the stray ones"
                )
