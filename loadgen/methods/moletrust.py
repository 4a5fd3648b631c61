"""MoleTrust (Massa and Avesani): trust spreads from the asker along links, ring by ring."""

from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
from scipy.sparse import csr_array

from loadgen.methods.interface import Answers, Training
from loadgen.methods.links import graded_links, hops
from loadgen.methods.resnick import resnick
from loadgen.methods.sparse import Block, with_values
from node.arrays import Floats, Ints


class MoleTrust:
    """Equation 2.26 with w = trust · (depth - distance + 1) / depth.

    The second factor is the authors' linear decay. Without it, links of strength 1 would give every
    reachable user a trust of 1. `graded` gives links the strengths of equation 2.25.
    """

    def __init__(
        self,
        training: Training,
        *,
        depth: PositiveInt = 2,
        threshold: Annotated[float, Field(ge=0, le=1)] = 0.6,
        graded: bool = False,
    ) -> None:
        self._training, self._depth, self._threshold = training, depth, threshold
        self._links = graded_links(training) if graded else training.links
        self._linked, self._incoming = with_values(self._links, 1), self._links.T.tocsr()

    def predict(self, users: Ints, items: Ints) -> Answers:
        return Answers(resnick(self._training, users, items, self._weigh))

    def trust(self, sources: Ints) -> tuple[Floats, Ints]:
        """Each source's trust in every user (equation 2.24), and their distance: (sources, users).

            trust(v) = Σ trust(p) · link(p, v) / Σ trust(p)

        p runs over the users one step nearer to the source whose trust reaches the threshold.
        """
        distance = hops(self._incoming, sources, self._depth)
        trust = np.zeros(distance.shape)
        rows, ring, values = np.arange(len(sources)), sources, np.ones(len(sources))
        for step in range(1, self._depth + 1):
            trusted = values >= self._threshold
            front = csr_array((values[trusted], (rows[trusted], ring[trusted])), shape=trust.shape)
            passed = (front @ self._links).tocoo()
            outward = distance[passed.row, passed.col] == step
            rows, ring = passed.row[outward], passed.col[outward]
            values = passed.data[outward] / (front @ self._linked).toarray()[rows, ring]
            trust[rows, ring] = values
        return trust, distance

    def _weigh(self, block: Block) -> Floats:
        trust, distance = self.trust(block.keys)
        return block.pick(trust) * (self._depth - block.pick(distance) + 1) / self._depth
