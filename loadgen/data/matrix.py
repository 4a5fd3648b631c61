"""Training ratings as a sparse matrix, for baselines and exact references."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse import csr_array

Codes = NDArray[np.int64]


@dataclass(frozen=True)
class Indexed:
    users: pl.Series
    """The id of each row, sorted."""

    items: pl.Series
    """The id of each column, sorted."""

    matrix: csr_array
    """(users, items), float64, sorted indices. A rating of 0 is an explicit entry."""

    @classmethod
    def of(cls, train: pl.DataFrame) -> Self:
        users, items = train["user"].unique().sort(), train["item"].unique().sort()
        cells = _codes(train["user"], users), _codes(train["item"], items)
        matrix = csr_array((train["rating"].to_numpy(), cells), shape=(len(users), len(items)))
        return cls(users, items, matrix)

    def codes(self, pairs: pl.DataFrame) -> tuple[Codes, Codes]:
        """The row and the column of each pair; -1 for an id that training lacks."""
        return _codes(pairs["user"], self.users), _codes(pairs["item"], self.items)


def _codes(ids: pl.Series, known: pl.Series) -> Codes:
    table = known.to_frame("id").with_row_index("code")
    found = ids.to_frame("id").join(table, on="id", how="left", maintain_order="left")
    return found["code"].cast(pl.Int64).fill_null(-1).to_numpy()
