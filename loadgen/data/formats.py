"""Recognise a file's format by its content, and open it as a table."""

import dataclasses
import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet
import fastexcel
import polars as pl
import polars.selectors as cs

from loadgen.data import limits
from loadgen.data.archives import name_of, unpack
from loadgen.data.delimited import delimited_table
from loadgen.data.records import is_json, json_table
from loadgen.data.roles import Kind
from loadgen.data.table import BATCH, Table, frame_batches, shown, with_progress
from loadgen.errors import UserError

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"),
    *("cp932", "gb18030", "big5hkscs", "cp949"),
)
"""The encodings to detect. A table has little text, so a longer list causes more wrong guesses."""

_READ_ERRORS = (
    *(pl.exceptions.PolarsError, fastexcel.FastExcelError, UnicodeError),
    *(zipfile.BadZipFile, zlib.error),
)


def open_table(path: Path, kind: Kind) -> Table:
    name = name_of(path)
    data, layers = unpack(path, kind.file_names)
    with _reading(name):
        if data.startswith(b"PAR1") and b"\0" in data:
            table = _parquet(data, name)
        elif data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from loadgen.data.workbooks import workbook_table  # its libraries are slow to import

            table = workbook_table(data, name, kind)
        else:
            table = _text(data, name, kind)
    return dataclasses.replace(table, description=", ".join([*layers, table.description]))


def _text(data: bytes, name: str, kind: Kind) -> Table:
    found = chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)
    # A few control characters make a short file look binary; the row checks name them better.
    encoding = (found["encoding"] or "utf-8").upper()
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise UserError(f"{name} is not text, Parquet, a workbook or an archive of one") from error
    if not encoding.startswith(("UTF", "ASCII")) and (odd := re.search(r"[^\0-\x7f]", text)):
        word = text[max(odd.start() - 9, 0) : odd.end() + 9]
        encoding += f" (a guess: if {shown(word)} looks wrong, save the file as UTF-8)"
    limits.check_shape(name, rows=text.count("\n") or text.count("\r"))
    return (json_table if is_json(text) else delimited_table)(text, name, encoding, kind)


def _parquet(data: bytes, name: str) -> Table:
    scan = pl.scan_parquet(io.BytesIO(data))
    schema = scan.collect_schema()
    height = scan.select(pl.len()).collect().item()
    limits.check_shape(name, height, len(schema))
    # As text, each cell takes at least a byte.
    limits.check_bytes(name, height * len(schema), len(data))
    texts = scan.select(_as_text(cs.by_name(key), dtype) for key, dtype in schema.items())

    def batches() -> Iterator[pl.DataFrame]:
        first = 1
        with _reading(name):
            for frame in texts.collect_batches(chunk_size=BATCH):
                yield from frame_batches(frame, first)
                first += frame.height

    return Table("Parquet", with_progress(batches(), "row"), schema.names(), "row")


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


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except _READ_ERRORS as error:
        raise UserError(f"cannot read {name}: {str(error).splitlines()[0]}") from error
