"""JSON as a table: one object a line, an array of objects, or an object of columns."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, zip_longest
from typing import Any

import polars as pl

from loadgen.data import limits
from loadgen.data.delimited import lines_of, plain_line_ends
from loadgen.data.roles import Kind
from loadgen.data.table import BATCH, Table, frame_batches, with_progress
from loadgen.errors import UserError

# Whole numbers stay text, because an id may be longer than any integer type.
_JSON = json.JSONDecoder(parse_int=str)
_BAD_JSON = (json.JSONDecodeError, RecursionError)


def is_json(text: str) -> bool:
    return re.match(r'\s*(\[\s*[{\[\]]|\{\s*")', text) is not None


def json_table(text: str, name: str, encoding: str, kind: Kind) -> Table:
    try:
        records = _records_in(_JSON.decode(text), kind)
    except _BAD_JSON as error:
        if not re.match(r"\s*\{.*\S", text):  # a first line that could be a whole record
            raise UserError(f"{name} is not valid JSON: {error}") from error
        return _table(_lines(text), name, f"{encoding} JSON Lines", "line")
    if not any(isinstance(record, dict) for record in records) and records:
        raise UserError(f"{name} is JSON, but not a list of objects with named fields")
    return _table(enumerate(records, 1), name, f"{encoding} JSON", "record")


def _records_in(document: Any, kind: Kind) -> list[Any]:
    if isinstance(document, list):
        return document
    if not kind.is_named_by(list(document)):  # as in {"count": 2, "ratings": [{...}, {...}]}
        lists = [value for value in document.values() if isinstance(value, list)]
        tables = [one for one in lists if one and isinstance(one[0], dict)]
        return tables[0] if len(tables) == 1 else [document]
    if all(isinstance(column, dict) for column in document.values()):  # as pandas writes
        labels = dict.fromkeys(label for column in document.values() for label in column)
        return [{key: column.get(label) for key, column in document.items()} for label in labels]
    if all(isinstance(column, list) for column in document.values()):
        return [dict(zip(document, row, strict=True)) for row in zip_longest(*document.values())]
    return [document]


def _lines(text: str) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(lines_of(plain_line_ends(text)), 1):
        if line.strip():
            record = None
            with suppress(*_BAD_JSON):
                record = _JSON.decode(line)
            yield number, record


def _table(records: Iterator[tuple[int, object]], name: str, label: str, unit: str) -> Table:
    """Any record may bring a new key, so all are read before the columns are known."""
    names: dict[str, None] = {}
    batches = list(with_progress(_batches(records, name, names), unit))
    return Table(label, iter(batches), list(names), unit)


def _batches(
    records: Iterator[tuple[int, object]], name: str, names: dict[str, None]
) -> Iterator[pl.DataFrame]:
    """Adds each key that it meets to `names`."""
    while some := list(islice(records, BATCH // 10)):
        objects = [record if isinstance(record, dict) else {} for _, record in some]
        names.update(dict.fromkeys(key for record in objects for key in record))
        limits.check_shape(name, columns=len(names))
        cells = {key: [_cell(record.get(key)) for record in objects] for key in names or [""]}
        [rows] = frame_batches(pl.DataFrame(cells, dict.fromkeys(cells, pl.String)))
        problems = [None if isinstance(one, dict) else "it is not a JSON object" for _, one in some]
        yield rows.with_columns(
            line=pl.Series([line for line, _ in some], dtype=pl.UInt32),
            problem=pl.Series(problems, dtype=pl.String),
        )


def _cell(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return json.dumps(value, ensure_ascii=False)
