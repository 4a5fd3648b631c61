"""Samples a cluster's answers while it changes, and compares them with its answers from before."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from threading import Event
from typing import Any

import numpy as np
import polars as pl

from trustmesh import Client, Error

PAIRS, USERS, TOP = 1_000, 100, 10
METHODS = "blend", "thesis"
_PAUSE = 0.1


@dataclass(frozen=True)
class _Answers:
    predictions: dict[str, list[dict[str, Any]]]
    """By method."""
    lists: list[dict[str, Any]]


@dataclass
class Quality:
    """The worst of all samples. Answers that are marked partial are counted, and not judged."""

    samples: int = 0
    refused: int = 0
    partial: int = 0
    slowest: float = 0.0
    rmse_rise: float = 0.0
    overlap: float = 1.0
    """The mean share of a user's former top items that are still in the list."""
    whole_since: float | None = field(default=None, repr=False)
    """On `time.perf_counter`: the end of the first sample after the last one that was not whole."""

    def figures(self) -> dict[str, float | None]:
        return {
            "worst RMSE rise": self.rmse_rise,
            f"worst top-{TOP} overlap": self.overlap,
            "slowest sample s": self.slowest,
            "samples": self.samples,
            "refused": self.refused,
            "partial answers": self.partial,
        }


class QualityProbe:
    """It takes its reference answers when it is made. The client should make no retries."""

    def __init__(self, client: Client, hidden: pl.DataFrame) -> None:
        sample = hidden.sample(min(PAIRS, hidden.height), seed=0, shuffle=True)
        self._client = client
        self._pairs = sample["user", "item"].rows()
        self._actual = sample["rating"].to_numpy()
        self._users = sample["user"].unique(maintain_order=True).head(USERS).to_list()
        self._reference = self._ask()

    @contextmanager
    def watching(self) -> Iterator[Quality]:
        """Sample in the background, and once more on leaving."""
        quality, stop = Quality(), Event()

        def watch() -> None:
            while not stop.wait(_PAUSE):
                self._sample(quality)

        with ThreadPoolExecutor(1) as pool:
            watcher = pool.submit(watch)
            try:
                yield quality
            finally:
                stop.set()
        watcher.result()
        self._sample(quality)

    def _ask(self) -> _Answers:
        predicted = {
            method: self._client.request(
                "POST", "/predict", body={"pairs": self._pairs, "method": method, "ttl": 0}
            )["predictions"]
            for method in METHODS
        }
        listed = self._client.request("POST", "/recommend", body={"users": self._users, "n": TOP})
        return _Answers(predicted, listed["recommendations"])

    def _sample(self, quality: Quality) -> None:
        quality.samples += 1
        started = time.perf_counter()
        try:
            now, before = self._ask(), self._reference
        except Error:
            quality.refused += 1
            quality.whole_since = None
            return
        quality.slowest = max(quality.slowest, time.perf_counter() - started)
        partial = sum(answer["partial"] for answer in chain(now.lists, *now.predictions.values()))
        quality.partial += partial
        quality.whole_since = None if partial else quality.whole_since or time.perf_counter()
        for method in METHODS:
            new, old = now.predictions[method], before.predictions[method]
            if whole := [at for at, answer in enumerate(new) if not answer["partial"]]:
                rise = self._rmse(new, whole) - self._rmse(old, whole)
                quality.rmse_rise = max(quality.rmse_rise, rise)
        if shares := [
            len(_items(new) & _items(old)) / len(_items(old))
            for new, old in zip(now.lists, before.lists, strict=True)
            if old["items"] and not new["partial"]
        ]:
            quality.overlap = min(quality.overlap, float(np.mean(shares)))

    def _rmse(self, answers: list[dict[str, Any]], chosen: list[int]) -> float:
        """A pair that has no prediction counts as predicted by the mean."""
        predicted = np.array([answers[at]["rating"] for at in chosen], float)
        predicted[np.isnan(predicted)] = self._actual.mean()
        return float(np.sqrt(np.mean((predicted - self._actual[chosen]) ** 2)))


def _items(recommendation: dict[str, Any]) -> set[str]:
    return {entry["item"] for entry in recommendation["items"]}
