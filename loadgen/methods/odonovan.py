"""O'Donovan and Smyth: trust is the share of a producer's past predictions that were correct."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from loadgen.methods.interface import Answers, Training
from loadgen.methods.pearson import ROUNDING, Correlations
from loadgen.methods.resnick import resnick
from loadgen.methods.sparse import Block, blocks, entry_rows, ratio
from node.arrays import Floats, Ints

Level = Literal["profile", "item", "both"]

TOLERANCE = 0.45
"""ε as a share of the scale's width: 1.8 stars on a scale of 1 to 5."""

THRESHOLD = 0.7


@dataclass(frozen=True)
class Trust:
    profile: Floats
    """(users,); 0 for a user who could predict nothing."""

    item: Floats
    """One for each entry of `Training.by_item`; the profile's where the rating was never tried."""


def odonovan_trust(training: Training, tolerance: float = TOLERANCE) -> Trust:
    """Equations 2.27 and 2.28. Producer p alone predicts each rating of each consumer c.

    With one producer equation 2.26 is mean(c) ± (r(p, i) - mean(p)), by the sign of sim(c, p), and
    gives nothing where that is 0. A prediction is correct if it errs by less than ε.
    """
    table, correlations = training.deviations, Correlations(training)
    epsilon = (tolerance - ROUNDING) * (training.scale[1] - training.scale[0])
    producers = table.indices
    tried, correct = np.zeros(table.nnz), np.zeros(table.nnz)
    for block in blocks(producers, entry_rows(table), table):
        similarity = correlations.of(block.keys)
        similarity[np.arange(len(block.keys)), block.keys] = 0
        sign = np.sign(block.pick(similarity))
        error = sign * table.data[block.queries][block.query] - table.data[block.entry]
        tried[block.queries] = block.total(sign != 0)
        correct[block.queries] = block.total((sign != 0) & (np.abs(error) < epsilon))
    users = table.shape[1]
    profile = ratio(np.bincount(producers, correct, users), np.bincount(producers, tried, users), 0)
    return Trust(profile, np.where(tried > 0, ratio(correct, tried), profile[producers]))


def predict_odonovan(
    training: Training,
    users: Ints,
    items: Ints,
    trust: Trust,
    level: Level = "both",
    threshold: float = THRESHOLD,
) -> Floats:
    """Equation 2.26 with w = 2·sim·trust / (sim + trust), over raters with sim > 0.

    "both" weighs by item-level trust and drops raters whose profile-level trust is not above the
    threshold. The other levels weigh by that one trust and drop nobody.
    """
    profile = trust.profile[training.by_item.indices]
    trusts = {"profile": profile, "item": trust.item, "both": trust.item * (profile > threshold)}
    correlations = Correlations(training)

    def weigh(block: Block) -> Floats:
        similarity = np.maximum(block.pick(correlations.of(block.keys)), 0)
        trusted = trusts[level][block.entry]
        return ratio(2 * similarity * trusted, similarity + trusted, 0)

    return resnick(training, users, items, weigh)


class ODonovan:
    def __init__(
        self,
        training: Training,
        *,
        level: Level = "both",
        tolerance: PositiveFloat = TOLERANCE,
        threshold: Annotated[float, Field(ge=0, lt=1)] = THRESHOLD,
    ) -> None:
        self._training, self._trust = training, odonovan_trust(training, tolerance)
        self._level, self._threshold = level, threshold

    def predict(self, users: Ints, items: Ints) -> Answers:
        return Answers(
            predict_odonovan(
                self._training, users, items, self._trust, self._level, self._threshold
            )
        )
