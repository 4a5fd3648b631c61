"""Named data sets: where each is published, and how to find or fetch it."""

import dataclasses
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from loadgen.data import synthetic
from loadgen.data.files import read_items, read_links, read_ratings
from loadgen.data.ratings import Ratings
from loadgen.errors import UserError

FILES = {
    "epinions": ("ratings_data.txt", "trust_data.txt", ""),
    "filmtrust": ("ratings.txt", "trust.txt", ""),
    "ml-1m": ("ratings.dat", "", ""),
    "ml-latest-small": ("ratings.csv", "", "movies.csv"),
}
NAMES = (*FILES, "synthetic")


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
    kind, *sizes = name.split(":")
    if kind == "synthetic":
        users = int(sizes[0]) if sizes else synthetic.USERS
        made = synthetic.generate(users, ratings=int(sizes[1]) if sizes[1:] else None)
        return Dataset(
            made, lambda: synthetic.links(users), lambda: synthetic.catalogue(made.frame["item"])
        )
    if name not in FILES:
        raise UserError(f"no data set is called {name!r}; choose from {', '.join(NAMES)}")
    folder = Path(os.environ["TRUSTMESH_DATASETS"]) / name
    ratings, links, items = FILES[name]
    return Dataset(
        dataclasses.replace(read_ratings(folder / ratings), label=name),
        lambda: read_links(folder / links) if links else None,
        lambda: read_items(folder / items) if items else None,
    )
