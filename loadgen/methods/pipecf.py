"""PipeCF (Han, Xie, Yang and Shen): neighbours come from buckets of ⟨item, rating⟩."""

import numpy as np
from pydantic import NonNegativeInt, PositiveFloat
from scipy.sparse import csr_array

from loadgen.methods.interface import Answers, Training
from loadgen.methods.pearson import Correlations
from loadgen.methods.resnick import resnick
from loadgen.methods.sparse import Block, first_in_rows
from node.arrays import Floats, Ints


class PipeCF:
    """Equation 2.26 over the users that the asker's buckets return, with w = max(sim, 0).

    Significance refinement: a bucket returns only `per_bucket` of its users, drawn once at random;
    0 returns them all. Unanimous amplification (equation 2.16): w is multiplied by `alpha` for a
    user who shares up to `gamma` buckets with the asker, and by `beta` for one who shares more.
    """

    def __init__(
        self,
        training: Training,
        *,
        per_bucket: NonNegativeInt = 5,
        alpha: PositiveFloat = 2,
        beta: PositiveFloat = 4,
        gamma: NonNegativeInt = 4,
    ) -> None:
        self._training, self._correlations = training, Correlations(training)
        self._alpha, self._beta, self._gamma = alpha, beta, gamma
        ratings = training.ratings
        values, value_of = np.unique(ratings.data, return_inverse=True)
        names = ratings.indices.astype(np.int64) * len(values) + value_of
        _, bucket_of = np.unique(names, return_inverse=True)
        self._buckets = csr_array((np.ones(ratings.nnz), bucket_of, ratings.indptr))
        self._members = self._buckets.T.tocsr()
        draw = np.random.default_rng(training.seed).random(ratings.nnz)
        self._returned = first_in_rows(self._members, per_bucket or ratings.nnz, draw)

    def predict(self, users: Ints, items: Ints) -> Answers:
        return Answers(resnick(self._training, users, items, self._weigh))

    def _weigh(self, block: Block) -> Floats:
        own = self._buckets[block.keys]
        returned = block.pick((own @ self._returned).toarray()) > 0
        shared = block.pick((own @ self._members).toarray())
        similarity = np.maximum(block.pick(self._correlations.of(block.keys)), 0)
        return similarity * returned * np.where(shared > self._gamma, self._beta, self._alpha)
