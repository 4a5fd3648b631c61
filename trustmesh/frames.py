"""Rows to and from polars frames, so that bulk JSON is written and read without Python objects.

The client imports this only for a bulk call, as polars takes a while to load.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from numbers import Integral, Real
from typing import Any, TypeAlias

import polars as pl

from trustmesh.errors import BadArgument, Error
from trustmesh.times import seconds_of

Rows: TypeAlias = pl.DataFrame | Iterable[Any]
"""A polars or pandas frame, or tuples in the order of the columns, or dictionaries."""

Schema: TypeAlias = Mapping[str, pl.DataType]

TEXT, NUMBER, TEXTS = pl.String(), pl.Float64(), pl.List(pl.String)


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of row. The first `required` may not be missing."""

    schema: Schema
    required: int

    @property
    def ids(self) -> list[str]:
        return [name for name in list(self.schema)[: self.required] if self.schema[name] == TEXT]

    def frame(self, rows: Rows) -> pl.DataFrame:
        """The rows with these columns and types. A fault names its row, from 0.

        Rows that have no `time` get none, since a null there would say that the time is unknown.
        """
        given = self._columns(rows)
        columns: list[pl.Series] = []
        for position, (name, kind) in enumerate(self.schema.items()):
            if name == "time":
                if name not in given:
                    continue
                column = _times(given[name])
            elif name in given:
                column = _column(name, given[name], kind)
            elif position < self.required:
                raise BadArgument(f"the frame has no column {name!r}")
            else:
                column = pl.Series(name, dtype=kind).clear(len(columns[0]))
            if position < self.required and column.has_nulls():
                raise BadArgument(f"row {column.is_null().arg_max()}: {name} is missing")
            if kind == NUMBER and not column.is_finite().all():
                raise BadArgument(f"row {column.is_finite().arg_min()}: {name} is not finite")
            columns.append(column)
        return pl.DataFrame(columns)

    def _columns(self, rows: Any) -> Mapping[str, pl.Series | list[Any]]:
        names = list(self.schema)
        if isinstance(rows, pl.DataFrame):
            return rows.to_dict()
        if hasattr(rows, "columns"):  # pandas; polars' own conversion would need pyarrow
            return rows[[name for name in names if name in rows.columns]].to_dict("list")
        columns: dict[str, list[Any]] = {name: [] for name in names}
        timed = False
        for number, row in enumerate(rows):
            if not isinstance(row, Mapping):
                whole = isinstance(row, str) or not isinstance(row, Iterable)
                values = [row] if whole else list(row)
                if not self.required <= len(values) <= len(names):
                    raise BadArgument(f"row {number}: expected ({', '.join(names)}), not {row!r}")
                row = dict(zip(names, values, strict=False))
            for name, column in columns.items():
                column.append(row.get(name))
            timed |= "time" in row
        return {name: column for name, column in columns.items() if timed or name != "time"}


USERS = Layout({"user": TEXT}, 1)
PAIRS = Layout({"user": TEXT, "item": TEXT}, 2)
STORED = {
    "ratings": Layout({"user": TEXT, "item": TEXT, "rating": NUMBER, "time": NUMBER}, 3),
    "events": Layout(
        {"user": TEXT, "item": TEXT, "type": TEXT, "time": NUMBER, "value": NUMBER}, 2
    ),
    "links": Layout({"user": TEXT, "friend": TEXT, "learned": NUMBER}, 2),
    "items": Layout({"item": TEXT, "title": TEXT, "categories": TEXTS}, 1),
}

PREDICTION: Schema = {
    "rating": NUMBER,
    "typical": NUMBER,
    "interval": pl.List(NUMBER),
    "basis": TEXT,
    "support": pl.Int64(),
    "partial": pl.Boolean(),
}
RECOMMENDATION: Schema = {
    "items": pl.List(pl.Struct({"item": TEXT, "score": NUMBER})),
    "basis": TEXT,
    "partial": pl.Boolean(),
}


def as_objects(frame: pl.DataFrame) -> bytes:
    """A JSON array with an object for each row."""
    if "categories" in frame.columns:
        frame = frame.with_columns(pl.col("categories").fill_null([]))
    used = [column.name for column in frame if column.name == "time" or column.count()]
    return frame.select(used).write_json().encode()


def as_arrays(frame: pl.DataFrame) -> bytes:
    """A JSON array with an array for each row, or with bare values if there is one column."""
    row = pl.concat_list(pl.all()) if frame.width > 1 else pl.first()
    document = frame.select(row.implode().alias("rows")).write_ndjson()
    return document.removeprefix('{"rows":').removesuffix("}\n").encode()


def read(body: bytes, field: str, schema: Schema) -> pl.DataFrame:
    """The array of objects under `field` of a JSON document."""
    try:
        rows = pl.read_json(body, schema={field: pl.List(pl.Struct(schema))})[field][0]
    except pl.exceptions.PolarsError as error:
        raise Error(f"the answer's {field} cannot be read") from error
    if rows is None:
        raise Error(f"the answer has no {field}")
    return rows.struct.unnest()


def _column(name: str, values: pl.Series | list[Any], kind: pl.DataType) -> pl.Series:
    if not isinstance(values, pl.Series):
        cells = [_cell(value, kind, name, row) for row, value in enumerate(values)]
        return pl.Series(name, cells, kind)
    given = values.dtype
    # Floats are refused as ids: 196.0 would become "196.0", which is not the user "196".
    textual = given.is_integer() or isinstance(given, pl.Categorical | pl.Enum)
    convertible = textual if kind == TEXT else kind == NUMBER and given.is_numeric()
    if not (convertible or given in (kind, pl.Null, pl.List(pl.Null))):
        raise BadArgument(f"column {name!r} holds {given}, where {kind} is expected")
    return values.cast(kind)


def _times(values: pl.Series | list[Any]) -> pl.Series:
    if isinstance(values, pl.Series) and values.dtype in (pl.Datetime, pl.Date):
        return values.dt.epoch("us") / 1e6
    if isinstance(values, pl.Series) and values.dtype.is_numeric():
        return values.cast(NUMBER)
    cells = [
        None if _is_missing(value) else seconds_of(value, f"row {row}: ")
        for row, value in enumerate(values)
    ]
    return pl.Series("time", cells, NUMBER)


def _is_missing(value: object) -> bool:
    """NaN and pandas' NaT differ from themselves."""
    return value is None or (isinstance(value, float | date) and value != value)


def _cell(value: Any, kind: pl.DataType, name: str, row: int) -> Any:
    if type(value) is str and kind is TEXT:
        return value
    if _is_missing(value):
        return None
    if not isinstance(value, bool):
        if kind is NUMBER and isinstance(value, Real):
            return float(value)
        if kind is TEXT and isinstance(value, str | Integral):
            return str(value)
        if kind is TEXTS and isinstance(value, Iterable) and not isinstance(value, str):
            return [_cell(one, TEXT, name, row) for one in value]
    raise BadArgument(f"row {row}: {value!r} is not a valid {name}")
