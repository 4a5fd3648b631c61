"""T-index (Zarghami, Fazeli, Dokoohaki and Matskin): the H-index of the trust that a user gets."""

import numpy as np
from pydantic import PositiveInt
from scipy.sparse import csr_array

from loadgen.methods.agreement import agreements
from loadgen.methods.interface import Answers, Training
from loadgen.methods.resnick import resnick
from loadgen.methods.sparse import Block, entry_rows, first_in_rows, with_values
from node.arrays import Floats, Ints
from node.arrays.ragged import ranks


class TIndex:
    """Equation 2.26 over the asker's neighbours and the item's top trustees, with w = T of 2.25.

    An item's top trustees are its raters of highest T-index. In each round a user keeps the most
    trusted of its neighbours and of its items' top trustees, and the T-indices are worked out anew.
    The graph starts empty and needs no declared links. Of equals, the larger profile wins.
    """

    def __init__(
        self,
        training: Training,
        *,
        neighbours: PositiveInt = 60,
        trustees: PositiveInt = 5,
        ceiling: PositiveInt = 100,
        rounds: PositiveInt = 3,
    ) -> None:
        self._training, self._trustees, self._ceiling = training, trustees, ceiling
        self._graph = csr_array(training.declared.shape)
        rated = with_values(training.ratings, 1)
        for _ in range(rounds):
            trust = self._trust_in(self._graph + rated @ self._top_trustees())
            sizes = training.profile_sizes[trust.indices]
            self._graph = first_in_rows(trust, neighbours, -trust.data, -sizes)

    def predict(self, users: Ints, items: Ints) -> Answers:
        training, top = self._training, self._top_trustees()
        asked = csr_array((np.ones(len(users)), (users, items)), shape=training.ratings.shape)
        trust = self._trust_in(self._graph + asked @ top)
        is_top = top[entry_rows(training.by_item), training.by_item.indices] > 0

        def weigh(block: Block) -> Floats:
            is_neighbour = block.pick(self._graph[block.keys].toarray()) > 0
            return block.pick(trust[block.keys].toarray()) * (is_neighbour | is_top[block.entry])

        return Answers(resnick(training, users, items, weigh))

    def _top_trustees(self) -> csr_array:
        """(items, users), 0 or 1."""
        raters = with_values(self._training.by_item, 1)
        index, sizes = t_index(self._graph, self._ceiling), self._training.profile_sizes
        return first_in_rows(raters, self._trustees, -index[raters.indices], -sizes[raters.indices])

    def _trust_in(self, candidates: csr_array) -> csr_array:
        trust = agreements(self._training, candidates)
        trust.data[entry_rows(trust) == trust.indices] = 0
        trust.eliminate_zeros()
        return trust


def t_index(trust: csr_array, ceiling: int) -> Ints:
    """For each user, the greatest t such that t incoming trusts, times `ceiling`, round to ≥ t."""
    incoming = trust.T.tocsr()
    users, values = entry_rows(incoming), np.floor(incoming.data * ceiling + 0.5)
    descending = values[np.lexsort((-values, users))]
    return np.bincount(users[descending > ranks(users)], minlength=incoming.shape[0])
