"""Seeded division of ratings into a training part and a hidden part."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import polars as pl

from loadgen.data.ratings import Ratings
from loadgen.errors import UserError

HIDDEN_SHARE = 0.2


class Protocol(StrEnum):
    LEAVE_ONE_OUT = "leave-one-out"
    """Hide one rating of every user."""

    HOLDOUT = "holdout"
    """Hide each rating with probability 0.2."""

    LAST = "last"
    """Hide every user's latest rating. Of those made at one instant, the last in the file."""

    TEMPORAL = "temporal"
    """Hide the newest fifth of all ratings."""


@dataclass(frozen=True)
class Split:
    """Two frames shaped like `Ratings.frame`, with no pair in common."""

    train: pl.DataFrame
    test: pl.DataFrame


def split(ratings: Ratings, protocol: str, seed: int = 0) -> Split:
    frame = ratings.frame
    random = np.random.default_rng(seed)
    match Protocol(protocol):
        case Protocol.HOLDOUT:
            hidden = random.random(frame.height) < HIDDEN_SHARE
        case Protocol.LEAVE_ONE_OUT:
            order = random.permutation(frame.height)
            hidden = np.empty(frame.height, dtype=bool)
            hidden[order] = frame["user"].gather(order).is_first_distinct().to_numpy()
        case Protocol.LAST:
            order = _times(ratings, protocol).argsort(kind="stable")
            hidden = np.empty(frame.height, dtype=bool)
            hidden[order] = frame["user"].gather(order).is_last_distinct().to_numpy()
        case Protocol.TEMPORAL:
            times = _times(ratings, protocol)
            # Ratings made at one instant stay together, so all of training precedes all of test.
            hidden = times > np.quantile(times, 1 - HIDDEN_SHARE, method="lower")
            if not hidden.any():
                raise UserError(f"{ratings.label} has too few different times to split by time")
    return Split(frame.filter(~hidden), frame.filter(hidden))


def _times(ratings: Ratings, protocol: str) -> np.ndarray:
    frame = ratings.frame
    if "time" not in frame.columns or frame["time"].has_nulls():
        lacking = "lacks some" if "time" in frame.columns else "has none"
        raise UserError(f"the {protocol} protocol needs times, and {ratings.label} {lacking}")
    return frame["time"].to_numpy()
