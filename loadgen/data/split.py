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
        case Protocol.TEMPORAL:
            if "time" not in frame.columns:
                raise UserError(f"the temporal protocol needs times, and {ratings.label} has none")
            times = frame["time"].to_numpy()
            # Ratings made at one instant stay together, so all of training precedes all of test.
            hidden = times > np.quantile(times, 1 - HIDDEN_SHARE, method="lower")
            if not hidden.any():
                raise UserError(f"{ratings.label} has too few different times to split by time")
    return Split(frame.filter(~hidden), frame.filter(hidden))
