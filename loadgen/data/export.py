"""Write a cluster's rows as UTF-8 CSV files, or as workbooks, that read back exactly.

Each writer takes batches of rows as `GET /export` gives them and returns the number of rows. A
file appears whole or not at all.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

import polars as pl
import polars.selectors as cs

from loadgen.data import escaping
from loadgen.data.categories import join_categories
from loadgen.data.workbooks import write_workbook
from loadgen.errors import UserError

Batches = Iterable[Sequence[Mapping[str, Any]]]

_TEXT, _NUMBER = pl.String(), pl.Float64()
_OTHER_FORMATS = (".tsv", ".json", ".jsonl", ".parquet", ".xls", ".gz", ".bz2", ".xz", ".zip")


def write_ratings(path: Path, batches: Batches) -> int:
    return _write(path, {"user": _TEXT, "item": _TEXT, "rating": _NUMBER, "time": _NUMBER}, batches)


def write_events(path: Path, batches: Batches) -> int:
    texts = dict.fromkeys(("user", "item", "type"), _TEXT)
    return _write(path, {**texts, "time": _NUMBER, "value": _NUMBER}, batches)


def write_links(path: Path, batches: Batches) -> int:
    return _write(path, {"user": _TEXT, "friend": _TEXT, "learned": _NUMBER}, batches)


def write_items(path: Path, batches: Batches) -> int:
    flat = (
        [{**row, "categories": join_categories(row.get("categories") or [])} for row in batch]
        for batch in batches
    )
    return _write(path, {"item": _TEXT, "title": _TEXT, "categories": _TEXT}, flat)


def _write(path: Path, schema: dict[str, pl.DataType], batches: Batches) -> int:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise UserError(f"cannot write {path}: an export is .csv or .xlsx")
    write = write_workbook if path.suffix.lower() == ".xlsx" else _write_csv
    frames = (
        pl.DataFrame({name: [row.get(name) for row in batch] for name in schema}, schema)
        for batch in batches
    )
    with _replacing(path) as draft:
        return write(draft, list(schema), frames)


def _write_csv(path: Path, names: list[str], frames: Iterable[pl.DataFrame]) -> int:
    rows, marked = 0, False
    # The header depends on every row, so the rows wait in a file of their own.
    with path.open("wb") as out, TemporaryFile(dir=path.parent) as body:
        for frame in frames:
            rows += frame.height
            marked |= any(frame.select(escaping.needs_mark(cs.string()).any()).row(0))
            cells = frame.with_columns(_quoted(escaping.escape(cs.string())))
            body.write(cells.write_csv(include_header=False, quote_style="never").encode())
        out.write(escaping.header(names, marked).encode())
        body.seek(0)
        shutil.copyfileobj(body, out)
    return rows


def _quoted(text: pl.Expr) -> pl.Expr:
    """Quote more than CSV requires, so that edge spaces survive and `;` is not the separator."""
    wrapped = pl.lit('"') + text.str.replace_all('"', '""', literal=True) + pl.lit('"')
    needed = text.str.contains(r'^\s|\s$|[",;\p{Cc}]')
    return pl.when(needed).then(wrapped).otherwise(text).name.keep()


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    if path.exists() and not path.is_file():
        raise UserError(f"cannot write {path}: it is not an ordinary file")
    target = path.resolve()
    try:
        folder = TemporaryDirectory(dir=target.parent, prefix=".export-")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    with folder:
        draft = Path(folder.name) / target.name
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        else:
            draft.chmod(0o600)
        draft.replace(target)
