"""Write a cluster's rows as UTF-8 CSV files that read back exactly.

Each writer takes batches of rows as `GET /export` gives them and returns the number of rows. A
file appears whole or not at all.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any, BinaryIO

import polars as pl
import polars.selectors as cs

from loadgen.data import escaping
from loadgen.data.categories import join_categories
from loadgen.errors import UserError

Batches = Iterable[Sequence[Mapping[str, Any]]]

_TEXT, _NUMBER = pl.String(), pl.Float64()


def write_ratings(path: Path, batches: Batches) -> int:
    return _write(path, {"user": _TEXT, "item": _TEXT, "rating": _NUMBER}, batches)


def write_links(path: Path, batches: Batches) -> int:
    return _write(path, {"user": _TEXT, "friend": _TEXT, "learned": _NUMBER}, batches)


def write_items(path: Path, batches: Batches) -> int:
    flat = (
        [{**row, "categories": join_categories(row.get("categories") or [])} for row in batch]
        for batch in batches
    )
    return _write(path, {"item": _TEXT, "title": _TEXT, "categories": _TEXT}, flat)


def _write(path: Path, schema: dict[str, pl.DataType], batches: Batches) -> int:
    rows, marked = 0, False
    # The header depends on every row, so the rows wait in a file of their own.
    with _replacing(path) as out, TemporaryFile(dir=Path(out.name).parent) as body:
        for batch in batches:
            frame = pl.DataFrame(
                {name: [row.get(name) for row in batch] for name in schema}, schema
            )
            rows += frame.height
            marked |= any(frame.select(escaping.needs_mark(cs.string()).any()).row(0))
            cells = frame.with_columns(_quoted(escaping.escape(cs.string())))
            body.write(cells.write_csv(include_header=False, quote_style="never").encode())
        out.write(escaping.header(list(schema), marked).encode())
        body.seek(0)
        shutil.copyfileobj(body, out)
    return rows


def _quoted(text: pl.Expr) -> pl.Expr:
    """Quotes beyond CSV's own need keep edge spaces, and keep a cell whole in any locale."""
    wrapped = pl.lit('"') + text.str.replace_all('"', '""', literal=True) + pl.lit('"')
    needed = text.str.contains(r'^\s|\s$|[",;\p{Cc}]')
    return pl.when(needed).then(wrapped).otherwise(text).name.keep()


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():
        raise UserError(f"cannot write {path}: it is not an ordinary file")
    target = path.resolve()
    try:
        folder = TemporaryDirectory(dir=target.parent, prefix=".export-")
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    with folder:
        draft = Path(folder.name) / target.name
        with draft.open("wb") as out:
            yield out
            out.flush()
            os.fsync(out.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
