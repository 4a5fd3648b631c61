"""What every file format is turned into: numbered rows of text cells."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import polars as pl

from loadgen.display import Stage

SAMPLE = 200
"""Rows at the top of a file from which its separator, header and columns are judged."""

BATCH = 250_000
"""Rows taken apart at a time, so that only the columns in use are held for the whole file."""

QUIET_BATCHES = 20
"""Progress is shown only once a file has taken more than this many batches."""

ROWS = pl.Schema({"line": pl.UInt32(), "cells": pl.List(pl.String), "problem": pl.String()})


@dataclass(frozen=True)
class Table:
    description: str

    batches: Iterator[pl.DataFrame]
    """Frames of `ROWS`. A row that could not be parsed has a problem; others have null there."""

    names: list[str] | None = None
    """Column names, in formats that keep them apart from the rows."""

    unit: str = "line"
    """What the `line` column counts, from 1: lines, rows or records."""

    separator: str | None = None

    exported: bool = False
    """Whether the file carries the mark of an export, so that every cell is meant as it stands."""


def frame_batches(frame: pl.DataFrame, first: int = 1) -> Iterator[pl.DataFrame]:
    """A frame of text columns as frames of `ROWS`, numbered from `first`."""
    for start in range(0, frame.height, BATCH):
        cells = frame.slice(start, BATCH).select(cells=pl.concat_list(pl.all().fill_null("")))
        yield cells.with_row_index("line", first + start).with_columns(
            problem=pl.lit(None, pl.String)
        )


def with_progress(batches: Iterator[pl.DataFrame], unit: str) -> Iterator[pl.DataFrame]:
    yield from islice(batches, QUIET_BATCHES)
    if (following := next(batches, None)) is not None:
        with Stage(f"Reading {unit}s") as stage:
            for batch in chain([following], batches):
                stage.reach(batch["line"][-1])
                yield batch


def shown(text: str) -> str:
    """Text from a file, made short and safe for a terminal."""
    return repr(text if len(text) <= 40 else text[:39] + "…")
