"""Accuracy, ranking and overlay measures. A measure over no data is None, never 0 or NaN."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from node.arrays import Bools, Floats, Ints

LIKED_FROM = 0.75
"""A liked rating lies in the top quarter of the scale: 4 or 5 on 1 to 5."""


@dataclass(frozen=True)
class Accuracy:
    mae: float | None
    rmse: float | None
    coverage: float | None
    """The share of held-out ratings that were answered. MAE and RMSE cover only those."""


@dataclass(frozen=True)
class Ranking:
    precision: float | None
    recall: float | None
    ndcg: float | None
    precision_liked: float | None


def mean(values: Floats | Bools) -> float | None:
    return float(values.mean()) if len(values) else None


def accuracy(actual: Floats, predicted: Floats) -> Accuracy:
    """Both are (held-out ratings,); an unanswered one is predicted as NaN."""
    answered = ~np.isnan(predicted)
    errors = (predicted - actual)[answered]
    squared = mean(errors**2)
    return Accuracy(mean(np.abs(errors)), squared and squared**0.5, mean(answered))


def interval_quality(
    actual: Floats, low: Floats, high: Floats
) -> tuple[float | None, float | None]:
    """The share of ratings inside their interval, ends included, and the intervals' mean width.

    A missing interval is NaN, and counts as a miss.
    """
    widths = high - low
    return mean((low <= actual) & (actual <= high)), mean(widths[~np.isnan(widths)])


def liked(ratings: Floats, scale: tuple[float, float]) -> Bools:
    return ratings >= scale[0] + LIKED_FROM * (scale[1] - scale[0])


def ranking(recommended: Ints, held_out: csr_array, scale: tuple[float, float]) -> Ranking:
    """Means over users of the top-n measures, with every held-out item counted as relevant.

        precision = hits / n        recall = hits / held out
        nDCG = sum over hits of 1 / log2(rank + 1), over the same for a perfect list

    `recommended` is (users, n), best first, padded with -1; a short list still divides by n.
    `held_out` is (users, items) with explicit zeros kept, and has a rating in every row.
    """
    users, n = recommended.shape
    entries = held_out.tocoo()
    width = held_out.shape[1]
    relevant = entries.row.astype(np.int64) * width + entries.col
    offered = np.where(recommended < 0, -1, np.arange(users)[:, None] * width + recommended)
    hits = np.isin(offered, relevant)
    liked_hits = np.isin(offered, relevant[liked(entries.data, scale)])

    counts = np.diff(held_out.indptr)
    gains = 1 / np.log2(np.arange(n) + 2)
    perfect = np.cumsum(gains)[np.minimum(counts, n) - 1]
    return Ranking(
        precision=mean(hits.sum(axis=1) / n),
        recall=mean(hits.sum(axis=1) / counts),
        ndcg=mean(hits @ gains / perfect),
        precision_liked=mean(liked_hits.sum(axis=1) / n),
    )


def overlay_quality(found: Floats, exact: Floats) -> float | None:
    """The similarities of the neighbours found, summed, over those of the exact nearest."""
    best = float(exact.sum())
    return float(found.sum()) / best if best > 0 else None
