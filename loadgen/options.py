"""Options that several commands share, and the functions that turn them into data."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import orjson
import polars as pl
import typer

from loadgen import settings
from loadgen.data.datasets import NAMES, Dataset, load_dataset
from loadgen.data.files import read_links, read_ratings
from loadgen.data.ratings import Ratings, Scale
from loadgen.data.split import Protocol, Split, split
from loadgen.display import say
from loadgen.errors import UserError

DEFAULT_CLUSTER = "http://127.0.0.1:8080"

DatasetOption = Annotated[
    str | None,
    typer.Option(
        "--dataset",
        metavar="NAME",
        help=f"One of {', '.join(NAMES)}. synthetic:USERS:RATINGS sets a size.",
    ),
]
RatingsOption = Annotated[
    Path | None,
    typer.Option("--ratings", metavar="FILE", help="A file of ratings; - is standard input."),
]
EventsOption = Annotated[
    Path | None,
    typer.Option("--events", metavar="FILE", help="Events: user, item, type, time, value."),
]
TrustOption = Annotated[
    Path | None, typer.Option("--trust", metavar="FILE", help="Directed links: user, friend.")
]
ItemsOption = Annotated[
    Path | None,
    typer.Option("--items", metavar="FILE", help="Item records: item, title, categories."),
]
ColumnsOption = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="LIST",
        help="What the columns hold: in order (item,user,-,rating) or by name (user=Customer).",
    ),
]
SkipBadRowsOption = Annotated[
    bool, typer.Option("--skip-bad-rows", help="Count and drop bad rows instead of stopping.")
]
ScaleOption = Annotated[
    tuple[float, float] | None,
    typer.Option(
        "--scale",
        metavar="LOW HIGH",
        help="The rating scale. Default: the usual scale that the bulk of the ratings fits.",
    ),
]
TrainOption = Annotated[
    Path | None, typer.Option("--train", metavar="FILE", help="Ratings to learn from.")
]
TestOption = Annotated[
    Path | None, typer.Option("--test", metavar="FILE", help="Ratings to predict; needs --train.")
]
ProtocolOption = Annotated[Protocol, typer.Option("--protocol", help="Which ratings to hide.")]
SeedOption = Annotated[int, typer.Option("--seed", min=0, help="Seed of every random choice.")]
ClusterOption = Annotated[
    str, typer.Option("--cluster", metavar="URL", help="Any node, or the bootstrap service.")
]
JsonOption = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Also write the result as JSON.")
]


def read_source(
    dataset: str | None,
    ratings: Path | None,
    columns: str | None = None,
    skip_bad_rows: bool = False,
    scale: Scale | None = None,
    quiet: bool = False,
) -> Dataset:
    """The data that --dataset or --ratings names. Unless quiet, say on stderr how it was read."""
    _check_scale(scale)
    if ratings is not None and dataset is None:
        if scale is None and ratings.is_file() and "scale" in (saved := settings.saved(ratings)):
            scale = settings.check(saved).scale
        source = Dataset(read_ratings(ratings, columns, skip_bad_rows, scale))
    elif dataset is not None and ratings is None:
        if columns is not None:
            raise UserError("--columns describes a file; a named data set needs none")
        source = _rescaled(load_dataset(dataset), scale)
    else:
        raise UserError("give either --dataset NAME or --ratings FILE")
    if not quiet:
        say(source.ratings.reading)
    return source


def read_split(
    dataset: str | None,
    ratings: Path | None,
    train: Path | None,
    test: Path | None,
    protocol: str,
    seed: int = 0,
    columns: str | None = None,
    skip_bad_rows: bool = False,
    scale: Scale | None = None,
) -> tuple[Dataset, Split]:
    """A source and its split by protocol, or --train (as the source) and --test as they stand."""
    if train is None and test is None:
        source = read_source(dataset, ratings, columns, skip_bad_rows, scale)
        parts = split(source.ratings, protocol, seed)
    elif train is None or test is None or dataset is not None or ratings is not None:
        raise UserError("--train and --test go together, in place of --dataset or --ratings")
    else:
        source = read_source(None, train, columns, skip_bad_rows, scale)
        hidden = read_ratings(test, columns, skip_bad_rows, source.ratings.scale)
        say(hidden.reading)
        _check_disjoint(source.ratings, hidden)
        parts = Split(source.ratings.frame, hidden.frame)
    if parts.train.is_empty() or parts.test.is_empty():
        raise UserError(f"{source.ratings.label} has too few ratings for a {protocol} split")
    return source, parts


def links_of(source: Dataset, trust: Path | None, skip_bad_rows: bool) -> pl.DataFrame | None:
    """The links of --trust, or else those of the data set."""
    return source.links if trust is None else read_links(trust, skip_bad_rows=skip_bad_rows)


def columns_by_file(
    columns: str | None, has_ratings: bool, *others: Path | None
) -> tuple[str | None, str | None]:
    """--columns for the ratings, and for the other files. It describes one file only."""
    if has_ratings:
        return columns, None
    if columns and sum(path is not None for path in others) > 1:
        raise UserError("--columns describes one file; give the files one at a time")
    return None, columns


def check_writable(path: Path | None) -> None:
    """Check the output folder before a long run, so that its result is not lost at the end."""
    if path is not None and not path.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no folder {path.parent}")


def write_json(path: Path | None, report: object) -> None:
    """Write what --json asks for, if it was given. NaN becomes null."""
    if path is not None:
        style = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_APPEND_NEWLINE
        try:
            path.write_bytes(orjson.dumps(report, option=style))
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from error


def _check_scale(scale: Scale | None) -> None:
    if scale is not None and not -math.inf < scale[0] < scale[1] < math.inf:
        raise UserError("--scale takes two finite numbers, the lower first")


def _rescaled(source: Dataset, scale: Scale | None) -> Dataset:
    if scale is None:
        return source
    if not source.ratings.frame["rating"].is_between(*scale).all():
        low, high = scale
        raise UserError(f"{source.ratings.label} has ratings off the scale {low:g} to {high:g}")
    return replace(source, ratings=replace(source.ratings, scale=scale))


def _check_disjoint(train: Ratings, test: Ratings) -> None:
    shared = test.frame.join(train.frame, on=["user", "item"], how="semi", maintain_order="left")
    if not shared.is_empty():
        raise UserError(
            f"{shared.height:,} pairs of {test.label} are also in {train.label}, which would give "
            f"the answers away; the first is user {shared['user'][0]!r}, item {shared['item'][0]!r}"
        )
