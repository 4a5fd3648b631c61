"""Sums over the items that two users have both rated, for many pairs at once.

A block of users is spread into a small dense table, over just the items that they rated. Each
partner's row then points into that table, so a sum over common items is one sparse product whose
cost is the length of the partner's profile.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Floats, Ints
from node.arrays.profiles import sparse
from node.arrays.ragged import chunks, distinct, row_numbers


@dataclass(frozen=True)
class Common:
    """One entry for each item that a pair shares, pair by pair."""

    counts: Ints  # of each pair
    mine: Ints  # position in `Overlap.mine`
    theirs: Ints  # position in `Overlap.theirs`


class Overlap:
    """Row p of `partners` is paired with row `owners[p]` of `users`; both have the same columns."""

    def __init__(self, users: csr_array, owners: Ints, partners: csr_array) -> None:
        self.users = users
        self.owners = owners
        self.partners = partners
        self.mine: Floats = users.data
        self.theirs: Floats = partners.data
        rated = distinct(users.indices)
        width = len(rated) + 1  # column 0 stays empty, for items that no user of the block rated
        local_column = np.zeros(users.shape[1], np.int32)
        local_column[rated] = np.arange(1, width)
        self._size = users.shape[0] * width
        self._my_cells = row_numbers(np.diff(users.indptr)) * width + local_column[users.indices]
        cells = local_column.take(partners.indices)
        cells += np.repeat((owners * width).astype(np.int32), np.diff(partners.indptr))
        self._partner_matrix = sparse(self.theirs, cells, partners.indptr, self._size)

    def total(self, mine: Floats | None, theirs: Floats | None) -> Floats:
        """For each pair, the sum over common items of mine * theirs; None stands for ones."""
        table = np.zeros(self._size, self.mine.dtype)
        table[self._my_cells] = 1 if mine is None else mine
        self._partner_matrix.data = np.ones_like(self.theirs) if theirs is None else theirs
        return self._partner_matrix @ table

    def common(self) -> Common:
        table = np.zeros(self._size, np.int32)
        table[self._my_cells] = np.arange(1, len(self.mine) + 1)
        mine = table.take(self._partner_matrix.indices)
        theirs = np.flatnonzero(mine != 0)
        counts = np.diff(theirs.searchsorted(self.partners.indptr))
        return Common(counts, mine.take(theirs) - 1, theirs)


def blocks(lengths: Ints, partner_lengths: Ints) -> list[slice]:
    """Cut users into blocks that suit `Overlap`, given their own and their partners' entries.

    A block has up to 256 users, 4,096 entries of their own or 400,000 of their partners'.
    """
    return chunks(1_600 + 100 * lengths.astype(np.int64) + partner_lengths, 409_600)
