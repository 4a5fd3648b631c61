"""Named data sets: found in the user's folders, downloaded, or generated."""

import dataclasses
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl
from platformdirs import user_cache_path

from loadgen.data import synthetic
from loadgen.data.files import read_items, read_links, read_ratings
from loadgen.data.published import PUBLISHED, Published
from loadgen.data.ratings import Ratings
from loadgen.errors import UserError

NAMES = (*PUBLISHED, "synthetic")


@dataclass(frozen=True)
class Dataset:
    """Ratings, and the links and items that come with them, which are read when first used."""

    ratings: Ratings
    get_links: Callable[[], pl.DataFrame | None] = lambda: None
    get_items: Callable[[], pl.DataFrame | None] = lambda: None

    @cached_property
    def links(self) -> pl.DataFrame | None:
        return self.get_links()

    @cached_property
    def items(self) -> pl.DataFrame | None:
        return self.get_items()


def load_dataset(name: str) -> Dataset:
    """`name` is one of `NAMES`, or `synthetic:USERS[:RATINGS]`."""
    if sizes := re.fullmatch(r"synthetic(?::(\d{1,18})(?::(\d{1,18}))?)?", name):
        users = int(sizes[1] or synthetic.USERS)
        made = synthetic.generate(users, ratings=int(sizes[2]) if sizes[2] else None)
        return Dataset(
            made, lambda: synthetic.links(users), lambda: synthetic.catalogue(made.frame["item"])
        )
    if name not in PUBLISHED:
        choices = ", ".join([*NAMES, "synthetic:USERS[:RATINGS]"])
        raise UserError(f"no data set is called {name!r}; choose from {choices}")
    published = PUBLISHED[name]
    folder = _folder(name, published)
    ratings = read_ratings(folder / published.ratings, scale=published.scale)
    return Dataset(
        dataclasses.replace(ratings, label=name),
        lambda: _optional(folder, published.links, read_links),
        lambda: _optional(folder, published.items, read_items),
    )


def _folder(name: str, published: Published) -> Path:
    cache = user_cache_path("trustmesh") / "datasets" / name
    own = os.environ.get("TRUSTMESH_DATASETS")
    folders = [Path(own).expanduser() / name, cache] if own else [cache]
    for folder in folders:
        if (folder / published.ratings).is_file():
            return folder
    advice = f"put {published.ratings} in {folders[0]}, or try --dataset synthetic"
    if not published.archives:
        raise UserError(f"{name} is given out by agreement only; if you have a copy, {advice}")

    from loadgen.data.download import download  # its HTTP library is slow to import

    try:
        download(published, cache)
    except (UserError, OSError) as error:
        raise UserError(f"{error}; get {name} some other way and {advice}") from error
    return cache


def _optional(
    folder: Path, file: str | None, read: Callable[[Path], pl.DataFrame]
) -> pl.DataFrame | None:
    return read(folder / file) if file and (folder / file).is_file() else None
