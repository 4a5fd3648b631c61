"""Read ratings, links and items from a file."""

from pathlib import Path

import polars as pl

from loadgen.data.ratings import Ratings, Scale
from loadgen.data.scale import fit_scale


def _fields(path: Path, names: list[str]) -> pl.DataFrame:
    lines = pl.Series("line", path.read_text().splitlines())
    parts = lines.str.strip_chars().str.replace_all(r"::|[,\s]+", " ").str.split(" ")
    frame = pl.DataFrame({name: parts.list.get(at) for at, name in enumerate(names)})
    return frame.slice(int(frame.item(0, 1).isalpha()))


def read_ratings(
    path: Path, columns: str | None = None, skip_bad_rows: bool = False, scale: Scale | None = None
) -> Ratings:
    rows = _fields(Path(path), ["user", "item", "rating"]).cast({"rating": pl.Float64})
    frame = rows.unique(["user", "item"], keep="last", maintain_order=True)
    scale = scale or fit_scale(frame["rating"].to_numpy())
    return Ratings(frame, Path(path).name, scale, rows.height - frame.height)


def read_links(path: Path, columns: str | None = None, skip_bad_rows: bool = False) -> pl.DataFrame:
    return _fields(Path(path), ["user", "friend"]).filter(pl.col("user") != pl.col("friend"))


def read_items(path: Path, columns: str | None = None, skip_bad_rows: bool = False) -> pl.DataFrame:
    frame = pl.read_csv(path, infer_schema=False, new_columns=["item", "title", "categories"])
    return frame.with_columns(pl.col("categories").str.split("|"))
