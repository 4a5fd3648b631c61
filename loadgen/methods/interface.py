"""What a method is given, and what it gives back.

A method is a class that is built as `Method(training, **settings)` and is a `Predictor`, a `Ranker`
or both. Its settings are annotated keyword-only arguments with defaults.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self, runtime_checkable

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from loadgen.data.matrix import Indexed
from loadgen.data.ratings import Scale
from loadgen.methods.sparse import entry_rows, ratio, with_values
from node.arrays import Floats, Ints


class MissingLinksError(Exception):
    """The method follows declared links, and the data has none."""


@dataclass(frozen=True)
class Training:
    """All that a method may know. Users and items are codes: positions in `ids`."""

    ids: Indexed
    scale: Scale
    seed: int
    declared: csr_array
    """(users, users): 1 where the row's user has declared trust in the column's."""

    @classmethod
    def of(
        cls,
        train: pl.DataFrame,
        scale: Scale,
        *,
        links: pl.DataFrame | None = None,
        asked: pl.DataFrame | None = None,
        seed: int = 0,
    ) -> Self:
        """Ids found only in `links`, or in the pairs to be `asked`, get empty rows and columns."""
        rated = Indexed.of(train)
        links = pl.DataFrame(schema={"user": str, "friend": str}) if links is None else links
        asked = train.clear() if asked is None else asked
        users = _extended(rated.users, asked["user"], links["user"], links["friend"])
        items = _extended(rated.items, asked["item"])
        rated.matrix.resize((len(users), len(items)))
        ends = links.select("user", item="friend").filter(pl.col("user") != pl.col("item")).unique()
        cells = Indexed(users, users, rated.matrix).codes(ends)
        declared = csr_array((np.ones(ends.height), cells), shape=(len(users), len(users)))
        return cls(Indexed(users, items, rated.matrix), scale, seed, declared)

    @property
    def ratings(self) -> csr_array:
        """(users, items). A rating of 0 is an explicit entry."""
        return self.ids.matrix

    @property
    def links(self) -> csr_array:
        """`declared`, for a method that cannot work without it."""
        if not self.declared.nnz:
            raise MissingLinksError("needs links between users, and there are none")
        return self.declared

    @cached_property
    def by_item(self) -> csr_array:
        """(items, users). The user-based methods keep per-rating values in its entries' order."""
        return self.ratings.T.tocsr()

    @cached_property
    def profile_sizes(self) -> Ints:
        return np.diff(self.ratings.indptr)

    @cached_property
    def rater_counts(self) -> Ints:
        return np.diff(self.by_item.indptr)

    @cached_property
    def means(self) -> Floats:
        """Each user's mean rating; NaN for a user with none."""
        return ratio(self.ratings.sum(axis=1), self.profile_sizes)

    @cached_property
    def deviations(self) -> csr_array:
        """(items, users): each rating less its user's mean."""
        return with_values(self.by_item, self.by_item.data - self.means[self.by_item.indices])

    @property
    def shift(self) -> float:
        """What to add to ratings for the formulas that assume that they are positive."""
        return 1 - self.scale[0] if self.scale[0] <= 0 else 0.0

    @cached_property
    def positive(self) -> csr_array:
        """(users, items): `ratings` plus `shift`."""
        return with_values(self.ratings, self.ratings.data + self.shift)

    def frame(self) -> pl.DataFrame:
        """The ratings by id, as columns user, item and rating."""
        users = self.ids.users.gather(entry_rows(self.ratings))
        items = self.ids.items.gather(self.ratings.indices)
        return pl.DataFrame({"user": users, "item": items, "rating": self.ratings.data})


@dataclass(frozen=True)
class Answers:
    """Each array has one value for each pair asked."""

    rating: Floats
    """On the scale; NaN where the method has no answer."""

    confidence: Floats | None = None
    """From 0 to 1, if the method has such a measure."""

    typical: Floats | None = None
    """The median rating, if the method predicts a distribution; `rating` is then its mean."""


@runtime_checkable
class Predictor(Protocol):
    def predict(self, users: Ints, items: Ints) -> Answers:
        """Estimate the rating of `items[k]` by `users[k]`, for pairs that are not in training."""


@runtime_checkable
class Ranker(Protocol):
    def recommend(self, users: Ints, n: int) -> Ints:
        """(users, n): items that each user has not rated, best first, padded with -1."""


def _extended(known: pl.Series, *others: pl.Series) -> pl.Series:
    return pl.concat([known, pl.concat(others).unique().sort()]).unique(maintain_order=True)
