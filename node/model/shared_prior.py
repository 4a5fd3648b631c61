"""The prior of `blend`, which all nodes share, and the messages that keep it so."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from node.cluster.settings import Scale
from node.model import blend
from node.wire.fields import Count, Doubles, PartitionSet, same_length

Side = Literal["users", "items"]


@dataclass(frozen=True)
class Totals:
    users: Doubles
    items: Doubles

    def __post_init__(self) -> None:
        same_length(self.users, range(blend.USER_TOTALS))
        same_length(self.items, range(blend.ITEM_TOTALS))

    def prior(self, scale: Scale) -> blend.Prior:
        return blend.Prior.of(self.users, self.items, scale)


@dataclass(frozen=True)
class TotalsReport:
    """From each node to the one that adds them up."""

    partitions: PartitionSet
    totals: Totals
    version: Count
    """Of the last update that the node has carried out."""
    sent: Count
    """The ratings behind the rows that moved in that step."""
    bulk: bool
    """It has so many new ratings that they are best fitted in step."""
    edits: Count
    """Rises whenever one of its ratings changes."""


@dataclass(frozen=True)
class PriorUpdate:
    version: Count
    totals: Totals
    step: Side | None
    """The rows that are to be refitted now, during a bulk fit."""
    everything: bool
    """Whether the prior has moved so far that every row is outdated."""


class SharedPrior:
    def __init__(self, scale: Scale) -> None:
        self.totals = Totals(np.zeros(blend.USER_TOTALS), np.zeros(blend.ITEM_TOTALS))
        self.value = self.anchor = self.totals.prior(scale)
        """The anchor is the prior under which all rows were last refitted."""
        self.known = False
        self.changes = 0
        self._scale = scale

    def set(self, totals: Totals, is_anchor: bool = False) -> None:
        self.totals, self.value = totals, totals.prior(self._scale)
        if is_anchor or not self.known:
            self.anchor = self.value
        self.known = True
        self.changes += 1
