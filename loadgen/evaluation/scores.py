"""Scores a cluster's answers. Failed requests count as unanswered, and are not left out."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from loadgen.data.matrix import Indexed
from loadgen.data.ratings import Scale
from loadgen.evaluation import metrics
from loadgen.evaluation.baselines import BASELINES, popular
from node.arrays import Floats, Ints
from node.arrays.ragged import row_numbers, spans

FEW_RATINGS = 5
"""Users with fewer training ratings than this, or none, are also reported apart."""

PERSONAL_BASES = ("own", "neighbours", "recursive")


class Scorer:
    def __init__(self, train: Indexed, test: pl.DataFrame, scale: Scale) -> None:
        self._train = train
        self._scale = scale
        self._actual = test["rating"].to_numpy()
        self._users, self._items = train.codes(test)
        counts = np.diff(train.matrix.indptr)
        self._few = (self._users < 0) | (counts[self._users] < FEW_RATINGS)

    def predictions(self, answers: pl.DataFrame) -> dict[str, Any]:
        """`answers` is what `Client.predict_many` gives for the test pairs, in their order."""
        rating, typical, low, high = (
            answers[name].to_numpy() for name in ("rating", "typical", "low", "high")
        )
        basis = answers["basis"].fill_null("failed")
        known = (self._users >= 0) & (self._items >= 0)
        personal = basis.is_in(PERSONAL_BASES).to_numpy() & known & ~np.isnan(rating)
        scores = self._accuracy(rating, typical)
        if not np.isnan(low).all():
            inside, width = metrics.interval_quality(self._actual, low, high)
            scores |= {"interval_coverage": inside, "interval_width": width}
        return scores | {
            "personalised": metrics.mean(personal),
            "basis": {
                name: count / len(basis)
                for name, count in basis.value_counts().sort("basis").rows()
            },
            **_failure_counts(answers),
        }

    def baselines(self) -> dict[str, dict[str, Any]]:
        return {
            name: self._accuracy(predict(self._train.matrix, self._users, self._items))
            for name, predict in BASELINES.items()
        }

    @cached_property
    def ranked_users(self) -> pl.Series:
        """The users with ratings in both parts. The ranking measures are means over them."""
        return self._train.users.gather(self._ranked_codes)

    def recommendations(self, answers: pl.DataFrame, n: int) -> dict[str, Any]:
        """`answers` is what `Client.recommend_many` gives for `ranked_users`."""
        lists = answers.select("user", item=pl.col("items").fill_null([]).list.head(n))
        lengths = lists["item"].list.len().cast(pl.Int64).to_numpy()
        _, items = self._train.codes(lists.filter(lengths > 0).explode("item"))
        offered = np.full((lists.height, n), -1)
        offered[row_numbers(lengths), spans(np.zeros_like(lengths), lengths)] = items
        most_popular = popular(self._train.matrix, self._ranked_codes, n)
        held_out = self._held_out()
        return {
            "n": n,
            "users": lists.height,
            "recommend": asdict(metrics.ranking(offered, held_out, self._scale)),
            "popular": asdict(metrics.ranking(most_popular, held_out, self._scale)),
            **_failure_counts(answers),
        }

    @cached_property
    def _ranked_codes(self) -> Ints:
        return np.unique(self._users[self._users >= 0])

    def _held_out(self) -> csr_array:
        """(ranked users, items). An item that training lacks counts, in a column of its own."""
        known = self._users >= 0
        items = self._items[known]
        width, unseen = len(self._train.items), items < 0
        items[unseen] = width + np.arange(unseen.sum())
        rows = np.searchsorted(self._ranked_codes, self._users[known])
        shape = len(self._ranked_codes), width + unseen.sum()
        return csr_array((self._actual[known], (rows, items)), shape=shape)

    def _accuracy(self, rating: Floats, typical: Floats | None = None) -> dict[str, Any]:
        def over(part: Any) -> dict[str, Any]:
            actual = self._actual[part]
            scores = asdict(metrics.accuracy(actual, rating[part]))
            if typical is not None and not np.isnan(typical).all():
                scores["mae_typical"] = metrics.accuracy(actual, typical[part]).mae
            return scores

        few = {"held_out": int(self._few.sum()), **over(self._few)}
        return {**over(slice(None)), "few_ratings": few}


def _failure_counts(answers: pl.DataFrame) -> dict[str, int]:
    return {"partial": int(answers["partial"].sum()), "failed": answers["error"].count()}
